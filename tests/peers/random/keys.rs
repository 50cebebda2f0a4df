//! Random commands on keys of any type.

use super::{Family, Gen};
use crate::support::Mark::{Any, Exact, Near, Unordered};
use crate::support::{Command, cmd};

#[rustfmt::skip]
pub const FAMILY: Family = Family { name: "keys", wrong_type: "SET other text", rules: &[
    (12, Exact, |g| cmd!["SET", g.key(), g.member()]),
    (2, Exact, |g| cmd![g.one_of("DEL|UNLINK"), g.many(1..=2, key)]),
    (3, Exact, |g| cmd![g.one_of("EXISTS|TOUCH"), g.many(1..=4, key)]),
    (3, Exact, |g| cmd!["TYPE", key(g)]),
    (4, Exact, |g| cmd![g.one_of("RENAME|RENAMENX"), g.foreign_keys(2)]),
    (4, Exact, |g| cmd!["COPY", g.foreign_keys(2), g.maybe("DB 0|DB 1|DB 16"), g.maybe("REPLACE")]),
    (2, Exact, |g| cmd!["MOVE", key(g), g.int(-1..=1)]),
    (1, Exact, |g| cmd!["SWAPDB", g.int(0..=1), g.one_of("0|1|16")]),
    (1, Exact, |g| cmd!["SELECT", g.one_of("0|0|0|1|16|-1")]),
    (1, Exact, |_| cmd!["DBSIZE"]),
    (1, Any, |_| cmd!["RANDOMKEY"]),
    (2, Unordered, |g| cmd!["KEYS", pattern(g)]),
    (2, Unordered, |g| cmd![
        "SCAN", 0, "COUNT", 100_000,
        g.sometimes(|g| cmd!["MATCH", pattern(g)]), g.maybe("TYPE string|TYPE ZSET|TYPE list"),
    ]),
    (3, Exact, |g| cmd!["EXPIRE", key(g), g.ttl_seconds(), condition(g)]),
    (2, Exact, |g| cmd!["PEXPIRE", key(g), g.ttl_seconds() * 1000, condition(g)]),
    (3, Exact, |g| cmd!["EXPIREAT", key(g), g.deadline_seconds(), condition(g)]),
    (2, Exact, |g| cmd!["PEXPIREAT", key(g), g.deadline_seconds() * 1000, condition(g)]),
    (1, Exact, |g| cmd![
        g.one_of("EXPIRE|PEXPIRE|EXPIREAT"), key(g), g.pick(&[0, -1, i64::MIN, i64::MAX]), condition(g),
    ]),
    (3, Exact, |g| cmd!["PERSIST", key(g)]),
    (2, Exact, |g| cmd![g.one_of("TTL|PTTL|EXPIRETIME|PEXPIRETIME"), "missing"]),
    (3, Near(30.0), |g| cmd![g.one_of("TTL|EXPIRETIME"), key(g)]),
    (3, Near(30_000.0), |g| cmd![g.one_of("PTTL|PEXPIRETIME"), key(g)]),
]};

fn key(g: &mut Gen) -> Command {
    g.foreign_keys(1)
}

fn condition(g: &mut Gen) -> Command {
    g.many(0..=2, |g| g.maybe("NX|XX|GT|LT|gt"))
}

fn pattern(g: &mut Gen) -> &'static str {
    g.pick(&["*", "*:1", "k?ys:*", "*:[0-2]", "*:[^1]", "*s*:*", "keys\\:3", "[", "", "*:[2-0]"])
}
