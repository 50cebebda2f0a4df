//! Sorted sets.

use std::time::Duration;

use super::{MILLION, any, name, text};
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
            Row::rate("zset/zincrby", "ZINCRBY in it", |r| cmd!["ZINCRBY", "board", r.usize(..100), any(r, "m", 100_000)]),
            Row::rate("zset/zscore", "ZSCORE in it", |r| cmd!["ZSCORE", "board", any(r, "m", 100_000)]),
            Row::rate("zset/by-score", "ZRANGEBYSCORE in it, with LIMIT 0 10", |r| {
                cmd!["ZRANGEBYSCORE", "board", r.usize(..MILLION), "+inf", "LIMIT", 0, 10]
            }),
            Row::rate("zset/queue", "ZADD of a new member to it, then ZPOPMIN", |r| {
                [cmd!["ZADD", "board", MILLION as f64 * r.f64(), text(r, 12)], cmd!["ZPOPMIN", "board"]]
            }),
        ]),
        Dataset::new(|load| {
            load.items("ZADD words", 300_000, |r, _| cmd![0, text(r, 20)]);
            load.items("ZADD a", 50_000, |r, i| cmd![r.f64(), name("m", 2 * i)]);
            load.items("ZADD b", 50_000, |r, i| cmd![r.f64(), name("m", 3 * i)]);
        }, [
            Row::rate("zset/by-lex", "ZRANGEBYLEX of 10 among 300k equal scores", |r| {
                cmd!["ZRANGEBYLEX", "words", [b"[".to_vec(), text(r, 4)].concat(), "+", "LIMIT", 0, 10]
            }),
            Row::slow("zset/union", "ZUNIONSTORE of two sets of 50k", |r| cmd!["ZUNIONSTORE", "out", 2, "a", "b", "WEIGHTS", 1, r.f64()]),
            Row::slow("zset/intersection", "ZINTERSTORE of them", |r| cmd!["ZINTERSTORE", "out", 2, "a", "b", "WEIGHTS", 1, r.f64()]),
        ]),
        Dataset::new(|load| load.items("ZADD pages", 200_000, |r, _| {
            let len = r.usize(50..400);
            cmd![r.f64(), text(r, len)]
        }), [
            Row::memory("zset/memory-long", "A member of 50 to 400 bytes, of 200k", 200_000),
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
