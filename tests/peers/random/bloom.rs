//! Random commands of the bloom family.

use super::{Family, Gen};
use crate::support::Mark::Exact;
use crate::support::{Command, cmd};

#[rustfmt::skip]
pub const FAMILY: Family = Family { name: "bloom", wrong_type: "SET other text", rules: &[
    (3, Exact, |g| cmd![
        "BF.RESERVE", g.key(), error_rate(g), capacity(g),
        g.maybe("NONSCALING|EXPANSION 0|EXPANSION 1|EXPANSION 4"),
    ]),
    (8, Exact, |g| cmd!["BF.ADD", g.key(), item(g)]),
    (5, Exact, |g| cmd!["BF.MADD", g.key(), g.many(1..=30, item)]),
    (5, Exact, |g| cmd![
        "BF.INSERT", g.key(),
        g.sometimes(|g| cmd!["CAPACITY", capacity(g)]), g.sometimes(|g| cmd!["ERROR", error_rate(g)]),
        g.maybe("NOCREATE|NONSCALING|EXPANSION 1|EXPANSION 3"), "ITEMS", g.many(1..=5, item),
    ]),
    (4, Exact, |g| cmd!["BF.EXISTS", g.key(), item(g)]),
    (3, Exact, |g| cmd!["BF.MEXISTS", g.key(), g.many(1..=30, item)]),
    (2, Exact, |g| cmd!["BF.CARD", g.key()]),
    (2, Exact, |g| cmd!["BF.INFO", g.key(), g.maybe("CAPACITY|SIZE|FILTERS|ITEMS|EXPANSION")]),
    (3, Exact, |g| cmd!["DEL", g.key()]),
]};

fn item(g: &mut Gen) -> Command {
    if g.chance(30) { cmd![g.member()] } else { cmd![g.int(0..=2000)] }
}

fn error_rate(g: &mut Gen) -> Command {
    g.one_of("0.5|0.01|0.001|1e-9|0|1")
}

fn capacity(g: &mut Gen) -> i64 {
    g.pick(&[0, 1, 5, 50, 100_000])
}
