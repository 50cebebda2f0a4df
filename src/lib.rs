//! Tessera: a Redis-protocol in-memory server, built for bitmaps, HyperLogLog and geo search.
//!
//! Each layer uses only those declared before it. `docs/architecture.md` is the map.

pub mod base;

pub mod protocol;

pub mod config;

pub mod types;

pub mod keyspace;

pub mod persistence;

pub mod commands;

pub mod engine;

pub mod server;
