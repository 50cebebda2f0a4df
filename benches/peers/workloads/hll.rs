//! HyperLogLogs.

use fastrand::Rng;

use super::{MILLION, any, name, text};
use crate::load::Load;
use crate::support::{Command, cmd};
use crate::workload::{Dataset, Row};

const KEYS: usize = 500;
/// Elements in a key.
const DENSE: usize = 5000;
const SPARSE: usize = 500;

#[rustfmt::skip]
pub fn datasets() -> Vec<Dataset> {
    vec![
        Dataset::empty([
            Row::rate("hll/pfadd-sparse", "PFADD to 10k sparse keys, growing to 100 elements each", |r| {
                cmd!["PFADD", any(r, "uv:", 10_000), text(r, 12)]
            }).fixed_run(MILLION, |load| load.run("FLUSHALL SYNC")).target(3.0),
        ]),
        Dataset::empty([
            Row::rate("hll/pfadd-filling", "PFADD to 300 sparse keys, growing to 1,500 elements each", |r| {
                cmd!["PFADD", any(r, "uv:", 300), text(r, 12)]
            }).fixed_run(450_000, |load| load.run("FLUSHALL SYNC")).target(3.0),
        ]),
        Dataset::new(|load| sketches(load, KEYS, DENSE), [
            Row::rate("hll/pfadd-dense", "PFADD to 500 dense keys", pfadd).target(3.0).headline("PFADD"),
            Row::time("hll/pfcount-30", "PFADD, then PFCOUNT of 30 dense keys", |r| count(r, 30))
                .target(3.0).headline("PFCOUNT, 30 keys"),
            Row::time("hll/pfmerge-7", "PFADD, then PFMERGE of 7 dense keys", merge).target(2.0),
            Row::time("hll/pfcount-stale", "PFCOUNT of a dense key, its cached count marked stale", recount),
            Row::time("hll/pfadd-100", "PFADD of 100 elements to a dense key", |r| {
                cmd!["PFADD", any(r, "uv:", KEYS), (0..100).map(|_| text(r, 12)).collect::<Command>()]
            }),
            Row::time("hll/pfintercount", "PFINTERCOUNT of two dense keys", |r| {
                cmd!["PFINTERCOUNT", any(r, "uv:", KEYS), any(r, "uv:", KEYS)]
            }).alone(),
        ]),
        Dataset::new(|load| sketches(load, KEYS, DENSE), [
            Row::time("hll/pfcount-30-avx2", "PFADD, then PFCOUNT of 30 dense keys, AVX2 only", |r| count(r, 30)),
        ]).our_environment("TESSERA_SIMD=avx2"),
        Dataset::new(|load| sketches(load, KEYS, SPARSE), [
            Row::time("hll/pfcount-30-sparse", "PFCOUNT of 30 sparse keys of 500 elements", |r| {
                cmd!["PFCOUNT", write_to_one_of(r, 30).1]
            }),
            Row::time("hll/pfmerge-sparse", "PFMERGE of 2 such keys into a new one", |r| {
                [cmd!["DEL", "both"], cmd!["PFMERGE", "both", write_to_one_of(r, 2).1]]
            }).clients(4, 1),
        ]),
        Dataset::new(|load| sketches(load, 20_000, 100), [
            Row::memory("hll/memory-sparse", "Sketches of 100 elements", 20_000),
        ]),
        Dataset::new(|load| sketches(load, 2_000, 2_000), [
            Row::memory("hll/memory-dense", "Dense sketches", 2_000),
        ]),
    ]
}

fn sketches(load: &mut Load, keys: usize, elements: usize) {
    load.each(keys * elements / 100, |r, i| {
        cmd!["PFADD", name("uv:", i % keys), (0..100).map(|_| text(r, 12)).collect::<Command>()]
    });
}

fn pfadd(r: &mut Rng) -> Command {
    cmd!["PFADD", any(r, "uv:", KEYS), text(r, 12)]
}

fn count(r: &mut Rng, keys: usize) -> [Command; 2] {
    let (write, keys) = write_to_one_of(r, keys);
    [write, cmd!["PFCOUNT", keys]]
}

fn merge(r: &mut Rng) -> [Command; 2] {
    let (write, keys) = write_to_one_of(r, 7);
    [write, cmd!["PFMERGE", any(r, "week:", 10), keys]]
}

/// A PFADD to a full sketch seldom changes it, so the header's stale bit is set directly.
fn recount(r: &mut Rng) -> [Command; 2] {
    let key = any(r, "uv:", KEYS);
    [cmd!["SETBIT", &key, 120, 1], cmd!["PFCOUNT", key]]
}

/// A PFADD to one of `count` neighbouring keys, and those keys.
fn write_to_one_of(r: &mut Rng, count: usize) -> (Command, Command) {
    let first = r.usize(..=KEYS - count);
    let write = cmd!["PFADD", name("uv:", first + r.usize(..count)), text(r, 12)];
    (write, (first..first + count).map(|key| name("uv:", key)).collect())
}
