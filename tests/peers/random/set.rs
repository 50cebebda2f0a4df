//! Random commands of the set family.

use super::{Family, Gen};
use crate::support::Mark::{Exact, Shape, Unordered};
use crate::support::cmd;

#[rustfmt::skip]
pub const FAMILY: Family = Family { name: "set", wrong_type: "SET other text", rules: &[
    (10, Exact, |g| cmd!["SADD", g.key(), g.many(1..=8, Gen::member)]),
    (8, Exact, |g| cmd!["SADD", g.key(), g.many(1..=6, Gen::index)]),
    (5, Exact, |g| cmd!["SREM", g.key(), g.many(1..=6, Gen::member)]),
    (3, Exact, |g| cmd!["SMOVE", g.key(), g.key(), g.member()]),
    (3, Exact, |g| cmd!["SISMEMBER", g.key(), g.member()]),
    (2, Exact, |g| cmd!["SMISMEMBER", g.key(), g.many(1..=4, Gen::member)]),
    (2, Exact, |g| cmd!["SCARD", g.key()]),
    (2, Unordered, |g| cmd!["SMEMBERS", g.key()]),
    (2, Unordered, |g| {
        // Any other count would leave the two servers with different members.
        let command = cmd!["SPOP", g.key(), g.one_of("0|-1|x|100000|100000")];
        g.intact(command)
    }),
    (2, Shape, |g| cmd!["SRANDMEMBER", g.key(), g.chance(80).then(|| g.int(-30..=30))]),
    (1, Unordered, |g| cmd!["SRANDMEMBER", g.key(), 100_000]),
    (1, Unordered, |g| cmd!["SSCAN", g.key(), 0, "COUNT", 100_000, g.maybe("MATCH [a-f]|MATCH *1*")]),
    (8, Unordered, |g| cmd![g.one_of("SINTER|SUNION|SDIFF"), g.many(1..=4, Gen::key)]),
    (6, Exact, |g| cmd![g.one_of("SINTERSTORE|SUNIONSTORE|SDIFFSTORE"), g.many(2..=4, Gen::key)]),
    (3, Exact, |g| cmd![
        "SINTERCARD", g.counted(1..=3, Gen::key), g.sometimes(|g| cmd!["LIMIT", g.int(-1..=5)]),
    ]),
]};
