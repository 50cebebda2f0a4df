//! Geohashes, distances and searches over a sorted set.
