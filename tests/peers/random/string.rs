//! Random commands of the string family.

use super::{Family, Gen};
use crate::support::Mark::Exact;
use crate::support::{Command, cmd};

#[rustfmt::skip]
pub const FAMILY: Family = Family { name: "string", wrong_type: "RPUSH other item", rules: &[
    (6, Exact, |g| cmd!["SET", g.key(), value(g)]),
    (8, Exact, |g| cmd![
        "SET", g.key(), value(g), g.sometimes(condition), g.maybe("GET"), g.sometimes(expiry), g.maybe("KEEPTTL"),
    ]),
    (3, Exact, |g| cmd![g.one_of("SETNX|GETSET|APPEND"), g.key(), value(g)]),
    (1, Exact, |g| cmd!["SETEX", g.key(), g.ttl_seconds(), value(g)]),
    (1, Exact, |g| cmd!["PSETEX", g.key(), g.ttl_seconds() * 1000, value(g)]),
    (6, Exact, |g| cmd![g.one_of("GET|GET|STRLEN|GETDEL|DIGEST|DELEX"), g.key()]),
    (2, Exact, |g| cmd!["DELEX", g.key(), g.one_of("IFEQ|IFNE|IFDEQ"), g.member()]),
    (3, Exact, |g| cmd!["GETEX", g.key(), g.sometimes(expiry), g.maybe("PERSIST")]),
    (2, Exact, |g| cmd!["MGET", g.many(1..=4, Gen::key)]),
    (2, Exact, |g| cmd![g.one_of("MSET|MSETNX"), g.many(1..=3, pair)]),
    (2, Exact, |g| cmd!["MSETEX", g.counted(1..=3, pair), g.maybe("NX|XX"), g.sometimes(expiry), g.maybe("KEEPTTL")]),
    (4, Exact, |g| cmd![g.one_of("GETRANGE|SUBSTR"), g.key(), g.index(), g.index()]),
    (3, Exact, |g| cmd!["SETRANGE", g.key(), g.pick(&[-1, 0, 3, 190, 510, 8190, 16_380]), value(g)]),
    (4, Exact, |g| cmd![g.one_of("INCR|DECR"), g.key()]),
    (4, Exact, |g| cmd![g.one_of("INCRBY|DECRBY"), g.key(), g.index()]),
    (6, Exact, |g| cmd!["INCRBYFLOAT", g.key(), g.float()]),
    (4, Exact, |g| cmd!["INCREX", g.key(), g.sometimes(|g| cmd!["BYINT", g.index()]), limits(g, |g| g.index().to_string())]),
    (3, Exact, |g| cmd!["INCREX", g.key(), "BYFLOAT", g.float(), limits(g, Gen::float)]),
    (2, Exact, |g| {
        let [left, right] = [(); 2].map(|()| (0..g.int(0..=150)).map(|_| g.rng.char('a'..='d')).collect::<String>());
        g.emit(Exact, cmd!["MSET", "string:0", left, "string:1", right]);
        cmd!["LCS", "string:0", "string:1", g.one_of("|LEN|IDX|IDX"), g.maybe("MINMATCHLEN 2"), g.maybe("WITHMATCHLEN")]
    }),
]};

fn value(g: &mut Gen) -> Vec<u8> {
    match g.rng.u8(..30) {
        0 => g.bytes(150..=600),
        1 => vec![g.pick(&[0, b'7', 0xff]); g.pick(&[600, 16_384, 20_000])],
        2..12 => g.index().to_string().into_bytes(),
        _ => g.member(),
    }
}

fn pair(g: &mut Gen) -> Command {
    cmd![g.key(), value(g)]
}

fn condition(g: &mut Gen) -> Command {
    if g.chance(50) { g.one_of("NX|XX") } else { cmd![g.one_of("IFEQ|IFNE"), g.member()] }
}

fn expiry(g: &mut Gen) -> Command {
    match g.rng.u8(..5) {
        0 => cmd!["EX", g.ttl_seconds()],
        1 => cmd!["PX", g.ttl_seconds() * 1000],
        2 => cmd!["EXAT", g.deadline_seconds()],
        3 => cmd!["PXAT", g.deadline_seconds() * 1000],
        _ => cmd![g.one_of("EX|PX|EXAT"), g.pick(&[0, -1, i64::MAX])],
    }
}

/// What may follow the increment of `INCREX`.
fn limits(g: &mut Gen, bound: fn(&mut Gen) -> String) -> Command {
    let [lower, upper] = ["LBOUND", "UBOUND"].map(|name| g.sometimes(|g| cmd![name, bound(g)]));
    cmd![lower, upper, g.maybe("SATURATE"), g.sometimes(expiry), g.maybe("ENX|PERSIST|")]
}
