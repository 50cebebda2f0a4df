//! The persistence tests.
