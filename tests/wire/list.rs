//! Lists, as a client sees them.
