//! Server commands, as a client sees them.
