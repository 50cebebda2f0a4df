//! Tests that need Redis or Valkey: `cargo test --test peers -- --ignored`.

#[path = "../support/mod.rs"]
mod support;

mod comparison;
mod geonames;
mod hll;
mod random;
mod recordings;
