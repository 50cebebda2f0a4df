//! The ops tests.
