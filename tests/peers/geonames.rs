//! Searches over the cities of GeoNames, beside Redis.
