//! Streams.

use fastrand::Rng;

use super::{MILLION, any, name, text};
use crate::load::Load;
use crate::support::{Command, cmd};
use crate::workload::{Dataset, Row};

const STREAMS: usize = 100;
const PENDING: usize = 250_000;

#[rustfmt::skip]
pub fn datasets() -> Vec<Dataset> {
    vec![
        Dataset::empty([
            Row::rate("stream/xadd", "XADD of 2 fields to 100 streams", |r| {
                let stream = r.usize(..STREAMS);
                xadd(r, stream)
            }).fixed_run(500_000, |load| load.run("FLUSHALL SYNC")).target(2.0),
        ]),
        Dataset::new(|load| load.each(MILLION, |r, i| xadd(r, i % STREAMS)), [
            Row::rate("stream/xreadgroup", "XREADGROUP of one new entry from 100 streams", |r| {
                cmd!["XREADGROUP", "GROUP", "g", any(r, "c", 4), "COUNT", 1, "STREAMS", any(r, "events:", STREAMS), ">"]
            }).fixed_run(400_000, fresh_groups).target(2.0),
            Row::memory("stream/memory", "An entry of 2 fields, of 1M", MILLION),
        ]),
        Dataset::new(fill_and_deliver, [
            Row::memory("stream/memory-pending", "A pending entry of 2 fields, of 250K", PENDING),
        ]),
        Dataset::new(|load| load.each(MILLION, |r, i| cmd!["XADD", "log", i + 1, "n", r.usize(..MILLION)]), [
            Row::rate("stream/long-xrange", "XRANGE of 10 entries anywhere in 1M", |r| {
                cmd!["XRANGE", "log", r.usize(..MILLION), "+", "COUNT", 10]
            }),
            Row::rate("stream/long-capped", "XADD MAXLEN to a stream of 1M", |r| {
                cmd!["XADD", "log", "MAXLEN", MILLION, "*", "n", r.usize(..MILLION)]
            }),
        ]),
    ]
}

fn xadd(r: &mut Rng, stream: usize) -> Command {
    cmd!["XADD", name("events:", stream), "*", "user", r.usize(..MILLION), "action", text(r, 12)]
}

fn fresh_groups(load: &mut Load) {
    load.each(STREAMS, |_, stream| {
        let key = name("events:", stream);
        [cmd!["XGROUP", "DESTROY", &key, "g"], cmd!["XGROUP", "CREATE", &key, "g", 0]]
    });
}

fn fill_and_deliver(load: &mut Load) {
    load.each(STREAMS, |_, i| cmd!["XGROUP", "CREATE", name("events:", i), "g", 0, "MKSTREAM"]);
    load.each(PENDING, |r, i| {
        let (key, consumer) = (name("events:", i % STREAMS), any(r, "c", 4));
        [xadd(r, i % STREAMS), cmd!["XREADGROUP", "GROUP", "g", consumer, "STREAMS", key, ">"]]
    });
}
