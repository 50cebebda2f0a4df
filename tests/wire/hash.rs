//! Hashes, as a client sees them.
