//! Connections, as a client sees them.
