//! Tests of the built server over a socket. They need no other server.

#[path = "../support/mod.rs"]
mod support;

#[path = "../peers/random/mod.rs"]
mod random;

mod access;
mod benchmark;
mod bitmap;
mod bloom;
mod cases;
mod config;
mod connection;
mod dump;
mod eviction;
mod geo;
mod hash;
mod hll;
mod keys;
mod list;
mod manual;
mod notation;
mod ops;
mod persistence;
mod process;
mod pubsub;
mod replication;
mod scripting;
mod server;
mod set;
mod stream;
mod string;
mod sweep;
mod tls;
mod transactions;
mod zset;
