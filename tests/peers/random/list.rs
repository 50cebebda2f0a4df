//! Random commands on lists, and SORT.

use super::{Family, Gen};
use crate::support::Mark::Exact;
use crate::support::{Command, cmd};

#[rustfmt::skip]
pub const FAMILY: Family = Family { name: "list", wrong_type: "SET other text", rules: &[
    (24, Exact, |g| cmd![g.one_of("LPUSH|RPUSH"), g.key(), g.many(1..=5, element)]),
    (3, Exact, |g| cmd![g.one_of("LPUSHX|RPUSHX"), g.key(), g.many(1..=3, element)]),
    (8, Exact, |g| cmd![g.one_of("LPOP|RPOP"), g.key(), g.sometimes(|g| g.int(-1..=4))]),
    (2, Exact, |g| cmd!["LLEN", g.key()]),
    (4, Exact, |g| cmd!["LINDEX", g.key(), g.index()]),
    (5, Exact, |g| cmd!["LRANGE", g.key(), g.index(), g.index()]),
    // Redis cuts the index of LSET to 32 bits.
    (5, Exact, |g| cmd!["LSET", g.key(), g.index().clamp(-1000, 1000), element(g)]),
    (1, Exact, |g| cmd!["LTRIM", g.key(), g.index(), g.index()]),
    (1, Exact, |g| cmd!["LTRIM", g.key(), g.int(0..=2), g.int(-3..=-1)]),
    (6, Exact, |g| cmd!["LINSERT", g.key(), g.one_of("BEFORE|after"), g.member(), element(g)]),
    (6, Exact, |g| cmd!["LREM", g.key(), g.index() / 4, element(g)]),
    (6, Exact, |g| cmd![
        "LPOS", g.key(), g.member(),
        g.many(0..=3, |g| cmd![g.one_of("RANK|COUNT|MAXLEN"), g.index() / 3]),
    ]),
    (4, Exact, |g| cmd!["LMOVE", g.key(), g.key(), end(g), end(g)]),
    (2, Exact, |g| cmd!["RPOPLPUSH", g.key(), g.key()]),
    (3, Exact, |g| cmd!["LMPOP", multi_pop(g)]),
    (2, Exact, |g| {
        let pop = cmd![g.one_of("BLPOP|BRPOP"), g.many(1..=3, Gen::key)];
        briefly(g, pop)
    }),
    (2, Exact, |g| {
        let shift = cmd!["BLMOVE", g.key(), g.key(), end(g), end(g)];
        briefly(g, shift)
    }),
    (1, Exact, |g| {
        let shift = cmd!["BRPOPLPUSH", g.key(), g.key()];
        briefly(g, shift)
    }),
    (1, Exact, |g| cmd!["BLMPOP", 0.001, multi_pop(g)]),
    (3, Exact, |g| cmd![g.one_of("SORT|SORT_RO"), g.key(), g.one_of("|BY nosort|BY weight:*"), sort_options(g)]),
    // Redis's ALPHA stops at a zero byte unless it stores.
    (2, Exact, |g| {
        let sort = cmd!["SORT", g.key(), "ALPHA", g.maybe("DESC"), limit(g), "STORE", g.key()];
        g.intact(sort)
    }),
    (1, Exact, |g| cmd!["SET", weight_key(g), g.float()]),
]};

/// Now and then long enough for a few to fill a block.
fn element(g: &mut Gen) -> Vec<u8> {
    if g.chance(8) { vec![b'y'; g.pick(&[1000, 3000, 9000])] } else { g.member() }
}

fn end(g: &mut Gen) -> Command {
    g.one_of("LEFT|RIGHT|left")
}

fn multi_pop(g: &mut Gen) -> Command {
    cmd![g.counted(1..=3, Gen::key), end(g), g.sometimes(|g| cmd!["COUNT", g.int(0..=4)])]
}

fn briefly(g: &mut Gen, command: Command) -> Command {
    g.intact(cmd![command, 0.001])
}

fn limit(g: &mut Gen) -> Option<Command> {
    g.sometimes(|g| cmd!["LIMIT", g.int(-1..=6), g.index()])
}

fn sort_options(g: &mut Gen) -> Command {
    cmd![g.maybe("ASC|DESC"), limit(g), g.many(0..=2, |g| g.one_of("GET #|GET weight:*|GET none"))]
}

fn weight_key(g: &mut Gen) -> String {
    format!("weight:{}", g.pick(&["a", "b", "c", "d", "e", "1", "2"]))
}
