//! The dump tests.
