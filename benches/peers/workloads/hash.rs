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
            Row::rate("hash/hexpire-large", "HEXPIRE in that hash", |r| {
                cmd!["HEXPIRE", "big", r.usize(1000..100_000), "FIELDS", 1, any(r, "f", MILLION)]
            }).target(2.0),
        ]),
        Dataset::new(|load| load.each(2000, |r, i| cmd!["HSET", name("stats:", i), (0..400).map(|f| counter(r, f)).collect::<Command>()]), [
            Row::memory("hash/memory-integers", "A hash of 400 integers by integer, of 2,000", 2000),
            Row::rate("hash/hincrby-wide", "HINCRBY in those", |r| {
                cmd!["HINCRBY", any(r, "stats:", 2000), r.usize(..400), 1]
            }).target(2.0),
            Row::time("hash/hgetall-wide", "HGETALL of those", |r| cmd!["HGETALL", any(r, "stats:", 2000)]).target(2.0),
        ]),
        Dataset::new(|load| load.each(1000, |r, i| cmd!["HSET", name("page:", i), (0..50).map(|f| document(r, f)).collect::<Command>()]), [
            Row::memory("hash/memory-long", "A hash of 50 values of up to 1,000 bytes, of 1,000", 1000),
            Row::rate("hash/hset-long", "HSET in those, to another length", |r| {
                let field = r.usize(..50);
                cmd!["HSET", any(r, "page:", 1000), document(r, field)]
            }).target(2.0),
        ]),
        Dataset::new(|load| load.each(KEYS, |r, i| cmd!["HSET", name("post:", i), field(r, 0), field(r, 1), document(r, 2)]), [
            Row::memory("hash/memory-one-long", "A hash of 3 fields, one of them long, of 100k", KEYS),
        ]),
    ]
}

fn field(r: &mut Rng, index: usize) -> Command {
    cmd![name("f", index), text(r, 12)]
}

fn counter(r: &mut Rng, index: usize) -> Command {
    cmd![index, r.u64(..) >> r.u32(20..64)]
}

fn document(r: &mut Rng, index: usize) -> Command {
    let len = r.usize(100..=1000);
    cmd![name("f", index), text(r, len)]
}

fn hgetall(r: &mut Rng) -> Command {
    cmd!["HGETALL", any(r, "user:", KEYS)]
}
