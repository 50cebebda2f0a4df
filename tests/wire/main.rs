//! Tests of the built server over a socket. They need no other server.

#[path = "../support/mod.rs"]
mod support;

mod benchmark;
mod bitmap;
mod bloom;
mod cases;
mod connection;
mod eviction;
mod geo;
mod hash;
mod hll;
mod keys;
mod list;
mod notation;
mod pubsub;
mod server;
mod set;
mod sort;
mod stream;
mod string;
mod transactions;
mod zset;
