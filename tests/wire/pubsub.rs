//! Channels, as a client sees them.
