//! Tests that need Redis or Valkey: `cargo test --test peers -- --ignored`.

#[path = "../support/mod.rs"]
mod support;

mod access;
mod comparison;
mod dump;
mod eviction;
mod geonames;
mod hll;
mod persistence;
mod random;
mod recordings;
mod replication;
mod scripting;
