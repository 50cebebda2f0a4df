//! Sorted sets.

use std::time::Duration;

use super::{MILLION, any, name};
use crate::support::{Command, cmd};
use crate::workload::{Dataset, Row};

#[rustfmt::skip]
pub fn datasets() -> Vec<Dataset> {
    vec![
        Dataset::new(|load| load.items("ZADD board", 100_000, |r, i| cmd![r.usize(..MILLION), name("m", i)]), [
            Row::rate("zset/zadd", "ZADD, rescoring members of a 100k leaderboard", |r| {
                cmd!["ZADD", "board", r.usize(..MILLION), any(r, "m", 100_000)]
            }).target(2.0),
            Row::rate("zset/zrevrange", "ZREVRANGE of 10 from any rank of it, with scores", |r| {
                let start = r.usize(..99_990);
                cmd!["ZREVRANGE", "board", start, start + 9, "WITHSCORES"]
            }).target(2.0),
        ]),
        Dataset::new(|load| load.each(100_000, |r, i| {
            cmd!["ZADD", name("z:", i), (0..10).map(|m| cmd![r.usize(..MILLION), name("m", m)]).collect::<Command>()]
        }), [
            Row::rate("zset/zadd-small", "ZADD over 100k sorted sets of 10", |r| {
                cmd!["ZADD", any(r, "z:", 100_000), r.usize(..MILLION), any(r, "m", 10)]
            }).target(2.0),
            Row::memory("zset/memory-small", "A sorted set of 10, of 100k", 100_000),
        ]),
        Dataset::new(|load| load.items("ZADD huge", 10 * MILLION, |_, i| cmd![i, name("m", i)]), [
            Row::pause("zset/pause-delete", "DEL of a 10M-member sorted set", |load| {
                load.run("DEL huge");
                load.idle(Duration::from_secs(1));
            }),
        ]),
    ]
}
