//! The rows of the benchmark, a file for each family.
//!
//! Keys, offsets and centres are random, and a write goes before each bulk query, so that no
//! remembered answer can serve.

use fastrand::Rng;

use crate::workload::Dataset;

mod bitmap;
mod bloom;
mod connections;
mod dump;
pub mod geo;
mod hash;
mod hll;
mod keys;
mod list;
mod persistence;
mod pubsub;
mod replication;
mod scripting;
mod set;
mod sort;
mod stream;
mod string;
mod tls;
mod transactions;
mod zset;

pub const MILLION: usize = 1_000_000;

pub fn all() -> Vec<Dataset> {
    let families = [
        string::datasets,
        connections::datasets,
        bitmap::datasets,
        hll::datasets,
        geo::datasets,
        zset::datasets,
        hash::datasets,
        list::datasets,
        set::datasets,
        sort::datasets,
        stream::datasets,
        bloom::datasets,
        keys::datasets,
        transactions::datasets,
        pubsub::datasets,
        dump::datasets,
        persistence::datasets,
        replication::datasets,
        scripting::datasets,
        tls::datasets,
    ];
    families.into_iter().flat_map(|datasets| datasets()).collect()
}

/// `prefix` and then at least six digits.
pub fn name(prefix: &str, index: usize) -> String {
    // `format!` would take most of the time that rendering does.
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(index);
    [prefix, &"000000"[digits.len().min(6)..], digits].concat()
}

/// One of the first `count` [`name`]s.
pub fn any(rng: &mut Rng, prefix: &str, count: usize) -> String {
    name(prefix, rng.usize(..count))
}

/// Random lower-case letters.
pub fn text(rng: &mut Rng, len: usize) -> Vec<u8> {
    noise(rng, len).into_iter().map(|byte| b'a' + byte % 26).collect()
}

/// Random bytes.
fn noise(rng: &mut Rng, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    rng.fill(&mut bytes);
    bytes
}
