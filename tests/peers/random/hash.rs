//! Random commands of the hash family.

use super::{Family, Gen};
use crate::support::Mark::{Exact, Near, Pairs, Shape, Unordered};
use crate::support::{Command, cmd};

#[rustfmt::skip]
pub const FAMILY: Family = Family { name: "hash", wrong_type: "SET other text", rules: &[
    (14, Exact, |g| cmd![g.one_of("HSET|HSET|HMSET"), g.key(), g.many(1..=4, pair)]),
    (3, Exact, |g| cmd!["HSETNX", g.key(), pair(g)]),
    (6, Exact, |g| cmd![g.one_of("HGET|HEXISTS|HSTRLEN"), g.key(), g.member()]),
    (3, Exact, |g| cmd!["HMGET", g.key(), g.many(1..=4, Gen::member)]),
    (6, Exact, |g| cmd!["HDEL", g.key(), g.many(1..=8, Gen::member)]),
    (1, Exact, |g| cmd!["DEL", g.key()]),
    (2, Exact, |g| cmd!["HLEN", g.key()]),
    (2, Unordered, |g| cmd![g.one_of("HKEYS|HVALS"), g.key()]),
    (2, Pairs, |g| cmd!["HGETALL", g.key()]),
    (4, Exact, |g| cmd!["HINCRBY", g.key(), g.member(), g.index()]),
    (4, Exact, |g| cmd!["HINCRBYFLOAT", g.key(), g.member(), g.float()]),
    (1, Shape, |g| cmd!["HRANDFIELD", g.key()]),
    (2, Shape, |g| cmd!["HRANDFIELD", g.key(), g.int(-30..=30), g.maybe("WITHVALUES")]),
    (1, Pairs, |g| cmd!["HRANDFIELD", g.key(), 100_000, "WITHVALUES"]),
    (1, Pairs, |g| cmd!["HSCAN", g.key(), 0, "COUNT", 100_000, g.maybe("MATCH [a-f]|MATCH *1*")]),
    (1, Unordered, |g| cmd!["HSCAN", g.key(), 0, "NOVALUES", "COUNT", 100_000, g.maybe("MATCH ?")]),
    (2, Exact, |g| cmd!["HEXPIRE", g.key(), g.ttl_seconds(), conditional_fields(g)]),
    (1, Exact, |g| cmd!["HPEXPIRE", g.key(), g.ttl_seconds() * 1000, conditional_fields(g)]),
    (4, Exact, |g| cmd!["HEXPIREAT", g.key(), g.deadline_seconds(), conditional_fields(g)]),
    (3, Exact, |g| cmd!["HPEXPIREAT", g.key(), g.deadline_seconds() * 1000, conditional_fields(g)]),
    (1, Exact, |g| cmd![
        g.one_of("HEXPIRE|HPEXPIRE|HEXPIREAT"), g.key(), g.pick(&[0, -1, 1 << 46, i64::MAX]),
        conditional_fields(g),
    ]),
    (3, Near(30.0), |g| cmd![g.one_of("HTTL|HEXPIRETIME"), g.key(), fields(g)]),
    (3, Near(30_000.0), |g| cmd![g.one_of("HPTTL|HPEXPIRETIME"), g.key(), fields(g)]),
    (4, Exact, |g| cmd![g.one_of("HPERSIST|HGETDEL"), g.key(), fields(g)]),
    (4, Exact, |g| cmd!["HGETEX", g.key(), expiry(g, "PERSIST"), fields(g), g.chance(5).then_some("PERSIST")]),
    (5, Exact, |g| cmd![
        "HSETEX", g.key(), g.maybe("FNX|FXX"), expiry(g, "KEEPTTL"), "FIELDS", g.counted(1..=3, pair),
    ]),
]};

fn pair(g: &mut Gen) -> Command {
    cmd![g.member(), g.member()]
}

fn fields(g: &mut Gen) -> Command {
    cmd!["FIELDS", g.counted(1..=5, Gen::member)]
}

fn conditional_fields(g: &mut Gen) -> Command {
    cmd![g.maybe("NX|XX|GT|LT"), fields(g), g.chance(10).then(|| g.one_of("nx|gt"))]
}

fn expiry(g: &mut Gen, other_choice: &str) -> Command {
    match g.int(0..=5) {
        0 => cmd!["EX", g.ttl_seconds()],
        1 => cmd!["PX", g.ttl_seconds() * 1000],
        2 => cmd!["EXAT", g.deadline_seconds()],
        3 => cmd!["PXAT", g.deadline_seconds() * 1000],
        4 => other_choice.into(),
        _ => "".into(),
    }
}
