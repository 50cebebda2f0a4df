//! Random transactions, watched and not.

use super::{Family, Gen};
use crate::support::Mark::Exact;
use crate::support::{Command, cmd};

#[rustfmt::skip]
pub const FAMILY: Family = Family { name: "transactions", wrong_type: "SET other text", rules: &[
    (6, Exact, simple),
    (4, Exact, |g| cmd!["WATCH", g.many(1..=2, |g| cmd![g.key()])]),
    (1, Exact, |g| cmd![g.one_of("UNWATCH|EXEC|DISCARD")]),
    (6, Exact, transaction),
]};

fn simple(g: &mut Gen) -> Command {
    match g.int(0..=6) {
        0 => cmd!["SET", g.key(), g.int(0..=3), g.maybe("NX|XX")],
        1 => cmd![g.one_of("INCR|GET|DEL|LPOP|PERSIST"), g.key()],
        2 => cmd![g.one_of("RPUSH|SADD|SREM|APPEND|PFADD"), g.key(), g.int(0..=3)],
        3 => cmd!["ZADD", g.key(), g.maybe("NX|XX|GT"), g.int(0..=2), g.int(0..=2)],
        4 => cmd!["SETBIT", g.key(), g.int(0..=9), g.int(0..=1)],
        5 => cmd![g.one_of("RENAME|RENAMENX|COPY"), g.key(), g.key()],
        _ => cmd!["EXPIRE", g.key(), g.pick(&[-1, 100_000])],
    }
}

fn transaction(g: &mut Gen) -> Command {
    g.emit(Exact, cmd!["MULTI"]);
    for _ in 0..g.int(0..=4) {
        let command = match g.int(0..=20) {
            0 => cmd![g.one_of("MULTI|NOTHING|GET|UNWATCH|SHUTDOWN NOSAVE")],
            1 => cmd!["WATCH", g.key()],
            2 => cmd!["BLPOP", g.key(), 0],
            _ => simple(g),
        };
        g.emit(Exact, command);
    }
    let ending = cmd![g.one_of("EXEC|EXEC|EXEC|DISCARD")];
    g.intact(ending)
}
