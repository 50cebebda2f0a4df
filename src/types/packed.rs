//! Byte strings packed end to end: the compact form of small collections.
