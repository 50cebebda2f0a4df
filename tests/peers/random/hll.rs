//! Random commands of the hll family.

use super::{Family, Gen};
use crate::support::Mark::Exact;
use crate::support::{Command, cmd};

#[rustfmt::skip]
pub const FAMILY: Family = Family { name: "hll", wrong_type: "RPUSH other item", rules: &[
    (8, Exact, |g| cmd!["PFADD", g.key(), g.many(0..=3, Gen::member)]),
    (20, Exact, |g| cmd!["PFADD", g.key(), g.many(1..=4, |g| g.pick(&NEIGHBOURS))]),
    (8, Exact, |g| cmd!["PFADD", g.key(), g.many(1..=20, |g| g.bytes(0..=20))]),
    (2, Exact, |g| cmd!["PFADD", g.key(), g.many(100..=1200, |g| g.int(0..=1_000_000))]),
    (8, Exact, |g| cmd!["PFCOUNT", g.key()]),
    (5, Exact, |g| cmd!["PFCOUNT", keys(g)]),
    (8, Exact, |g| cmd!["PFMERGE", keys(g)]),
    (4, Exact, |g| cmd!["PFDEBUG", g.one_of("ENCODING|DECODE|decode|other"), g.key()]),
    (1, Exact, |g| cmd!["PFDEBUG", "TODENSE", g.key()]),
    (10, Exact, |g| cmd!["GET", g.key()]),
    (10, Exact, |g| cmd!["DEL", g.key()]),
    (1, Exact, |g| cmd!["SET", g.key(), g.member()]),
    (1, Exact, |g| {
        let limit = g.pick(&[0, 19, 22, 25, 60, 500, 3000, 3000, 3000, 20_000]);
        g.intact(cmd!["CONFIG", "SET", "hll-sparse-max-bytes", limit])
    }),
]};

/// Elements that raise the first eight registers to 1, and to 2, so that runs split and join.
const NEIGHBOURS: [u32; 16] = [
    11332, 15508, 1706, 19342, 34752, 44664, 37870, 18343, 45081, 2219, 95816, 6882, 11768, 22309,
    255237, 38766,
];

fn keys(g: &mut Gen) -> Command {
    g.many(1..=4, Gen::key)
}
