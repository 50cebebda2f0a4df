//! Writes that depend on chance or on the clock. Two servers would not agree on them, but the
//! log of one must.

use crate::random::{Family, Gen};
use crate::support::Mark::Any;
use crate::support::{Command, cmd};

#[rustfmt::skip]
pub const FAMILY: Family = Family { name: "set", wrong_type: "SET other text", rules: &[
    (6, Any, |g| cmd!["SPOP", g.key(), g.sometimes(|g| g.int(1..=4))]),
    (4, Any, |g| cmd!["XADD", g.key_of("clocked"), g.maybe("MAXLEN ~ 3|MAXLEN 5|MINID ~ 9"), "*", "f", g.member()]),
    (4, Any, |g| cmd![
        "SORT", g.key(), g.maybe("BY nosort|BY string:*"), g.maybe("LIMIT 1 3"), "ALPHA", "STORE", g.key_of("list"),
    ]),
    (2, Any, |g| cmd!["RESTORE-ASKING", g.key(), g.pick(&[0, 900_000_000]), PAYLOAD, "REPLACE"]),
]};

/// What DUMP gives for the string `v`.
const PAYLOAD: &[u8] = b"\x00\x01\x76\x0b\x00\xf8\xd7\x73\xc1\xe4\xa7\x63\x47";

#[rustfmt::skip]
pub const SCRIPTS: Family = Family { name: "script", wrong_type: "SET other text", rules: &[
    (8, Any, |g| cmd!["EVAL", g.pick(&BODIES), 2, g.key_of("set"), g.key_of("list")]),
    (4, Any, |g| {
        let (number, body) = (g.int(0..=2), g.pick(&BODIES));
        let code = format!("#!lua name=l{number}\nredis.register_function('f{number}', function(KEYS) {body} end)");
        cmd!["FUNCTION", "LOAD", g.maybe("REPLACE"), code]
    }),
    (4, Any, |g| cmd!["FCALL", g.one_of("f0|f1|f2"), 2, g.key_of("set"), g.key_of("list")]),
    (2, Any, |g| cmd!["FUNCTION", g.one_of("DELETE l0|DELETE l1|FLUSH")]),
    (1, Any, |g| cmd!["FUNCTION", "RESTORE", NO_FUNCTIONS, g.maybe("FLUSH")]),
]};

const BODIES: [&str; 3] = [
    "redis.call('RPUSH', KEYS[2], redis.call('SPOP', KEYS[1]) or redis.call('TIME')[2])",
    "redis.call('SADD', KEYS[1], 'before') error('the first write stays')",
    "redis.call('SELECT', 1) redis.call('SADD', KEYS[1], math.random(9)) redis.call('SPOP', KEYS[1])",
];

/// What FUNCTION DUMP gives when there is no library.
const NO_FUNCTIONS: &[u8] = b"\x0b\x00\x34\x44\xe1\x33\xf2\xe0\x4b\x53";

/// Deadlines that pass during a run, on the keys of every family.
#[rustfmt::skip]
pub const TIME: Family = Family { name: "hash", wrong_type: "SET other text", rules: &[
    (40, Any, |g| cmd!["EXPIRE", g.foreign_keys(1), soon(g)]),
    (20, Any, |g| cmd!["HEXPIRE", g.key(), soon(g), "FIELDS", g.counted(1..=9, Gen::member)]),
    (10, Any, |g| cmd!["HSETEX", g.key(), "EX", soon(g), "FIELDS", 1, g.member(), 1]),
    (10, Any, |g| intact(g, "DEBUG ADVANCE-CLOCK 1000000")),
    (10, Any, |g| cmd!["DEBUG", "SET-ACTIVE-EXPIRE", g.int(0..=1)]),
    (2, Any, |g| cmd![g.one_of("FLUSHDB|FLUSHALL")]),
]};

/// Halfway between two steps of the clock, so that nothing expires between two digests.
fn soon(g: &mut Gen) -> i64 {
    g.int(0..=2) * 1000 + 500
}

fn intact(g: &mut Gen, line: &str) -> Command {
    g.intact(line.into())
}
