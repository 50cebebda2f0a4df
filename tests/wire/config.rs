//! The config tests.
