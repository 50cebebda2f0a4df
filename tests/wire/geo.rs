//! Geo commands, as a client sees them.
