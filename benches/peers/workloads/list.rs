//! Lists.

use super::{MILLION, any, name, text};
use crate::load::Load;
use crate::support::cmd;
use crate::workload::{Dataset, Row};

const QUEUES: usize = 1000;

#[rustfmt::skip]
pub fn datasets() -> Vec<Dataset> {
    vec![
        Dataset::new(queues, [
            Row::rate("list/lrange", "LRANGE of 10 from anywhere in 1,000 lists of 1,000", |r| {
                let start = r.usize(..990);
                cmd!["LRANGE", any(r, "queue:", QUEUES), start, start + 9]
            }).target(2.0),
            Row::rate("list/lrange-100", "LRANGE of the first 100 of those", |r| {
                cmd!["LRANGE", any(r, "queue:", QUEUES), 0, 99]
            }).target(2.0),
            Row::memory("list/memory", "A 16-byte element of those lists", MILLION),
        ]),
        Dataset::empty([
            Row::rate("list/lpush", "LPUSH to 1,000 lists", |r| cmd!["LPUSH", any(r, "queue:", QUEUES), text(r, 16)])
                .fixed_run(MILLION, |load| load.run("FLUSHALL SYNC")).target(2.0),
            Row::rate("list/lpop", "LPOP from 1,000 lists", |r| cmd!["LPOP", any(r, "queue:", QUEUES)])
                .fixed_run(800_000, queues).target(2.0),
        ]),
    ]
}

fn queues(load: &mut Load) {
    load.run("FLUSHALL SYNC");
    for queue in 0..QUEUES {
        load.items(&format!("RPUSH {}", name("queue:", queue)), 1000, |r, _| cmd![text(r, 16)]);
    }
}
