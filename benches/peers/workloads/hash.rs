//! Hashes.

use fastrand::Rng;

use super::{MILLION, any, name, text};
use crate::support::{Command, cmd};
use crate::workload::{Dataset, Row};

const KEYS: usize = 100_000;

#[rustfmt::skip]
pub fn datasets() -> Vec<Dataset> {
    vec![
        Dataset::new(|load| load.each(KEYS, |r, i| cmd!["HSET", name("user:", i), (0..10).map(|f| field(r, f)).collect::<Command>()]), [
            Row::rate("hash/hset", "HSET over 100k hashes of 10 fields", |r| {
                cmd!["HSET", any(r, "user:", KEYS), any(r, "f", 10), text(r, 12)]
            }).target(2.0),
            Row::rate("hash/hgetall", "HGETALL of those", hgetall).target(2.0),
            Row::rate("hash/hgetall-resp3", "HGETALL in RESP3", hgetall).resp3().target(2.0),
            Row::memory("hash/memory-small", "A hash of 10 fields, of 100k", KEYS),
        ]),
        Dataset::new(|load| load.items("HSET big", MILLION, field), [
            Row::rate("hash/hset-large", "HSET in a hash of 1M fields", |r| {
                cmd!["HSET", "big", any(r, "f", MILLION), text(r, 12)]
            }).target(2.0),
            Row::memory("hash/memory-large", "A field of that hash", MILLION),
        ]),
    ]
}

fn field(r: &mut Rng, index: usize) -> Command {
    cmd![name("f", index), text(r, 12)]
}

fn hgetall(r: &mut Rng) -> Command {
    cmd!["HGETALL", any(r, "user:", KEYS)]
}
