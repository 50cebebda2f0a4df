//! Keys and their expiry, as a client sees them.
