//! The scripting tests.
