//! Bloom filters, as a client sees them.
