//! Memory limits, as a client sees them.
