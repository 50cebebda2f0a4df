//! Sorted sets, as a client sees them.
