//! The access tests.
