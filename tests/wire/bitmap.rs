//! Bitmaps, as a client sees them.
