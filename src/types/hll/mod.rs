//! HyperLogLog sketches, in the bytes of a string.
