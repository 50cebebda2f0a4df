//! SORT and SORT_RO, as a client sees them.
