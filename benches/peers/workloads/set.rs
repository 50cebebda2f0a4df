//! Sets.

use std::time::Duration;

use super::{MILLION, any, name};
use crate::support::{Command, cmd};
use crate::workload::{Dataset, Row};

const KEYS: usize = 10_000;

#[rustfmt::skip]
pub fn datasets() -> Vec<Dataset> {
    vec![
        Dataset::empty([
            Row::rate("set/sadd", "SADD to 1,000 sets, growing to 1,000 members each", |r| {
                cmd!["SADD", any(r, "tags:", 1000), any(r, "m", MILLION)]
            }).fixed_run(MILLION, |load| load.run("FLUSHALL SYNC")).target(2.0),
        ]),
        Dataset::new(|load| load.each(KEYS, |r, i| cmd!["SADD", name("tags:", i), (0..50).map(|_| any(r, "m", 250)).collect::<Command>()]), [
            Row::rate("set/sinter", "SINTER of 2 of 10k sets of about 45", |r| {
                cmd!["SINTER", any(r, "tags:", KEYS), any(r, "tags:", KEYS)]
            }).clients(8, 64).target(2.0),
            Row::memory("set/memory-small", "A set of about 45, of 10k", KEYS),
        ]),
        Dataset::new(|load| load.items("SADD big", MILLION, |_, i| cmd![name("m", i)]), [
            Row::memory("set/memory-large", "A 7-byte member of a set of 1M", MILLION),
            Row::rate("set/sismember-large", "SISMEMBER in that set, half of them hits", |r| {
                cmd!["SISMEMBER", "big", any(r, "m", 2 * MILLION)]
            }).target(2.0),
            Row::rate("set/spop-large", "SPOP and SADD in that set", |r| {
                [cmd!["SPOP", "big"], cmd!["SADD", "big", any(r, "n", 1000 * MILLION)]]
            }).target(2.0),
        ]),
        Dataset::new(|load| load.each(KEYS, |r, i| cmd!["SADD", name("ids:", i), (0..300).map(|_| r.usize(..3000) * 100).collect::<Command>()]), [
            Row::memory("set/memory-integers", "A set of about 285 integers, of 10k", KEYS),
            Row::time("set/sinter-integers", "SINTER of 2 of those", |r| {
                cmd!["SINTER", any(r, "ids:", KEYS), any(r, "ids:", KEYS)]
            }).target(2.0),
            Row::time("set/sunion-integers", "SUNION of 2 of those", |r| {
                cmd!["SUNION", any(r, "ids:", KEYS), any(r, "ids:", KEYS)]
            }).target(2.0),
        ]),
        Dataset::new(|load| for key in ["SADD a", "SADD b"] { load.items(key, MILLION / 2, |r, _| cmd![r.usize(..5 * MILLION)]) }, [
            Row::memory("set/memory-large-integers", "An integer added to one of 2 sets of 500k", MILLION),
            Row::slow("set/sinter-large", "SINTER of those", |_| cmd!["SINTER", "a", "b"]).target(2.0),
        ]),
        Dataset::new(|load| load.items("SADD huge", 10 * MILLION, |_, i| cmd![name("m", i)]), [
            Row::pause("set/pause-delete", "DEL of a 10M-member set", |load| {
                load.run("DEL huge");
                load.idle(Duration::from_secs(1));
            }),
        ]),
    ]
}
