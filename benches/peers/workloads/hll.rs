//! HyperLogLogs.

use fastrand::Rng;

use super::{MILLION, any, name, text};
use crate::load::Load;
use crate::support::{Command, cmd};
use crate::workload::{Dataset, Row};

const DENSE_KEYS: usize = 500;

#[rustfmt::skip]
pub fn datasets() -> Vec<Dataset> {
    vec![
        Dataset::empty([
            Row::rate("hll/pfadd-sparse", "PFADD to 10k sparse keys, growing to 100 elements each", |r| {
                cmd!["PFADD", any(r, "uv:", 10_000), text(r, 12)]
            }).fixed_run(MILLION, |load| load.run("FLUSHALL SYNC")).target(3.0),
        ]),
        Dataset::new(dense_sketches, [
            Row::rate("hll/pfadd-dense", "PFADD to 500 dense keys", |r| {
                cmd!["PFADD", any(r, "uv:", DENSE_KEYS), text(r, 12)]
            }).target(3.0).headline("PFADD"),
            Row::time("hll/pfcount-30", "PFADD, then PFCOUNT of 30 dense keys", |r| {
                let (write, keys) = write_to_one_of(r, 30);
                [write, cmd!["PFCOUNT", keys]]
            }).target(3.0).headline("PFCOUNT, 30 keys"),
            Row::time("hll/pfmerge-7", "PFADD, then PFMERGE of 7 dense keys", |r| {
                let (write, keys) = write_to_one_of(r, 7);
                [write, cmd!["PFMERGE", any(r, "week:", 10), keys]]
            }).target(2.0),
        ]),
    ]
}

fn dense_sketches(load: &mut Load) {
    for key in 0..DENSE_KEYS {
        load.items(&format!("PFADD {}", name("uv:", key)), 5000, |r, _| cmd![text(r, 12)]);
    }
}

/// A PFADD to one of `count` neighbouring keys, and those keys.
fn write_to_one_of(r: &mut Rng, count: usize) -> (Command, Command) {
    let first = r.usize(..=DENSE_KEYS - count);
    let write = cmd!["PFADD", name("uv:", first + r.usize(..count)), text(r, 12)];
    (write, (first..first + count).map(|key| name("uv:", key)).collect())
}
