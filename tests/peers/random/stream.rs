//! Random commands of the stream family.
//!
//! No rule lets the server choose a time, and every idle threshold is zero or out of reach.

use super::{Family, Gen};
use crate::support::Mark::{Exact, Near, Shape};
use crate::support::{Command, cmd};

/// How far apart the two servers' clocks may be when they run one command.
const SLACK_MS: f64 = 30_000.0;

#[rustfmt::skip]
pub const FAMILY: Family = Family { name: "stream", wrong_type: "SET other text", rules: &[
    (2, Exact, refill),
    (1, Exact, |g| cmd!["DEL", g.key()]),
    (20, Exact, |g| cmd![
        "XADD", g.key(), g.maybe("NOMKSTREAM"), g.chance(15).then(|| trim(g)), new_id(g), fields(g),
    ]),
    (3, Exact, |g| cmd!["XTRIM", g.key(), trim(g)]),
    (6, Exact, |g| cmd!["XDEL", g.key(), g.many(1..=3, id)]),
    (2, Exact, |g| cmd!["XLEN", g.key()]),
    (6, Exact, |g| cmd![g.one_of("XRANGE|XREVRANGE"), g.key(), bound(g), bound(g), count(g)]),
    (2, Exact, |g| cmd![
        "XSETID", g.key(), id(g),
        g.sometimes(|g| cmd!["ENTRIESADDED", g.int(-1..=60)]), g.sometimes(|g| cmd!["MAXDELETEDID", id(g)]),
    ]),
    (5, Exact, |g| cmd!["XREAD", count(g), streams(g, "$|+|+|0|>")]),
    (4, Exact, |g| cmd![
        "XGROUP", "CREATE", g.key(), group(g), position(g),
        g.maybe("MKSTREAM"), entries_read(g),
    ]),
    (3, Exact, |g| cmd!["XGROUP", "SETID", g.key(), group(g), position(g), entries_read(g)]),
    (1, Exact, |g| cmd!["XGROUP", "DESTROY", g.key(), group(g)]),
    (2, Exact, |g| cmd!["XGROUP", g.one_of("CREATECONSUMER|DELCONSUMER"), g.key(), group(g), consumer(g)]),
    (20, Exact, |g| cmd![
        "XREADGROUP", "GROUP", group(g), consumer(g), "COUNT", g.int(0..=3), g.maybe("NOACK||"),
        streams(g, ">|>|>|>|>|>|>|>|0|0|$"),
    ]),
    (6, Exact, |g| cmd!["XACK", g.key(), group(g), g.many(1..=4, id)]),
    (2, Exact, |g| cmd!["XPENDING", g.key(), group(g)]),
    (4, Shape, |g| cmd![
        "XPENDING", g.key(), group(g), g.maybe("IDLE 0|IDLE -1|IDLE 9000000000000"),
        bound(g), bound(g), g.int(-1..=9), g.sometimes(consumer),
    ]),
    (6, Exact, |g| cmd![
        "XCLAIM", g.key(), group(g), consumer(g), min_idle(g), g.many(1..=4, id),
        g.maybe("IDLE 5|IDLE -5|TIME 1000|TIME -1"), g.maybe("RETRYCOUNT 7|RETRYCOUNT -1|RETRYCOUNT 0"),
        g.maybe("FORCE"), g.maybe("JUSTID"), g.chance(10).then(|| cmd!["LASTID", id(g)]),
    ]),
    (5, Exact, |g| cmd![
        "XAUTOCLAIM", g.key(), group(g), consumer(g), min_idle(g), bound(g), count(g), g.maybe("JUSTID"),
    ]),
    (8, Exact, |g| cmd!["XINFO", "GROUPS", g.key()]),
    (2, Near(SLACK_MS), |g| cmd!["XINFO", "CONSUMERS", g.key(), group(g)]),
    (3, Near(SLACK_MS), |g| cmd!["XINFO", "STREAM", g.key(), g.maybe("FULL|FULL COUNT 0|FULL COUNT 2")]),
]};

/// Starts a key afresh with low ids, since ids only rise.
fn refill(g: &mut Gen) -> Command {
    let key = g.key_of("stream");
    g.emit(Exact, cmd!["DEL", &key]);
    g.emit(Exact, cmd!["XGROUP", "CREATE", &key, "g", "$", "MKSTREAM"]);
    for ms in 1..g.int(2..=10) {
        let adds = (0..g.int(0..=3)).map(|_| cmd!["XADD", &key, format!("{ms}-*"), fields(g)]);
        adds.collect::<Vec<_>>().into_iter().for_each(|add| g.emit(Exact, add));
    }
    cmd!["XGROUP", "CREATE", key, "h", position(g)]
}

fn id(g: &mut Gen) -> String {
    match g.rng.u8(..4) {
        0 => g.int(0..=14).to_string(),
        _ => format!("{}-{}", g.int(0..=14), g.pick(&[0, 0, 0, 1, 1, 2])),
    }
}

fn new_id(g: &mut Gen) -> String {
    if g.chance(75) { format!("{}-*", g.int(8..=14)) } else { id(g) }
}

fn bound(g: &mut Gen) -> String {
    match g.rng.u8(..4) {
        0 => g.pick(&["-", "+"]).to_owned(),
        1 => format!("({}", id(g)),
        _ => id(g),
    }
}

fn position(g: &mut Gen) -> String {
    if g.chance(60) { g.pick(&["0", "0", "$"]).to_owned() } else { id(g) }
}

/// Now and then large, so that blocks are cut by size.
fn fields(g: &mut Gen) -> Command {
    let value = if g.chance(10) { vec![b'v'; g.rng.usize(..3000)] } else { g.member() };
    cmd!["f", value, g.sometimes(|g| cmd![g.member(), g.member()])]
}

fn trim(g: &mut Gen) -> Command {
    let precision = g.one_of("~|~|=|");
    let limit = g.chance(20).then(|| cmd!["LIMIT", g.int(0..=6)]);
    match g.chance(50) {
        true => cmd!["MAXLEN", precision, g.int(0..=15), limit],
        false => cmd!["MINID", precision, id(g), limit],
    }
}

fn streams(g: &mut Gen, special_ids: &str) -> Command {
    let count = g.pick(&[1, 1, 1, 2]);
    let keys = g.many(count..=count, Gen::key);
    let from = |g: &mut Gen| if g.chance(75) { g.one_of(special_ids) } else { cmd![id(g)] };
    cmd!["STREAMS", keys, g.many(count..=count, from)]
}

fn count(g: &mut Gen) -> Option<Command> {
    g.sometimes(|g| cmd!["COUNT", g.int(-1..=4)])
}

fn entries_read(g: &mut Gen) -> Option<Command> {
    g.sometimes(|g| cmd!["ENTRIESREAD", g.int(-2..=20)])
}

fn group(g: &mut Gen) -> &'static str {
    g.pick(&["g", "g", "h"])
}

fn consumer(g: &mut Gen) -> &'static str {
    g.pick(&["ann", "bo", ""])
}

fn min_idle(g: &mut Gen) -> i64 {
    g.pick(&[0, 0, 0, -1, 9_000_000_000_000])
}
