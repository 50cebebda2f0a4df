//! Sets, as a client sees them.
