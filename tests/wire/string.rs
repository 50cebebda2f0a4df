//! Strings, as a client sees them.
