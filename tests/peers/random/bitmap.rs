//! Random commands of the bitmap family.

use super::{Family, Gen};
use crate::support::Mark::Exact;
use crate::support::{Command, cmd};

#[rustfmt::skip]
pub const FAMILY: Family = Family { name: "bitmap", wrong_type: "RPUSH other item", rules: &[
    (12, Exact, |g| cmd!["SETBIT", g.key(), bit_offset(g), g.one_of("0|1|1")]),
    (4, Exact, |g| cmd!["GETBIT", g.key(), bit_offset(g)]),
    (3, Exact, |g| cmd!["SETRANGE", g.key(), bit_offset(g) / 8, stretch(g)]),
    (3, Exact, |g| cmd!["SET", g.key(), stretch(g)]),
    (3, Exact, |g| cmd![g.one_of("DEL|DEL|DIGEST|BITCOUNT"), g.key()]),
    (6, Exact, |g| cmd!["BITCOUNT", g.key(), position(g), position(g), g.one_of("|BYTE|BIT")]),
    (3, Exact, |g| cmd!["BITPOS", g.key(), g.int(0..=1), g.sometimes(position)]),
    (6, Exact, |g| cmd!["BITPOS", g.key(), g.int(0..=1), position(g), position(g), g.one_of("|BYTE|BIT")]),
    (6, Exact, |g| cmd!["BITOP", g.one_of("AND|OR|XOR|DIFF|DIFF1|ANDOR|ONE"), g.many(2..=5, Gen::key)]),
    (2, Exact, |g| cmd!["BITOP", "NOT", g.key(), g.key()]),
    (10, Exact, |g| cmd!["BITFIELD", g.key(), g.many(0..=3, field_operation)]),
    (2, Exact, |g| cmd!["BITFIELD_RO", g.key(), g.many(0..=2, |g| cmd!["GET", field(g)])]),
]};

/// Near the start, or near a length at which strings change form.
fn bit_offset(g: &mut Gen) -> i64 {
    g.pick(&[0, 0, 0, 0, 0, 0, 195, 508, 8188, 16_380, 131_068]) * 8 + g.int(0..=70)
}

fn position(g: &mut Gen) -> i64 {
    // Redis overflows when it turns the very lowest byte index into bits.
    if g.chance(50) { g.index().max(-1 << 40) } else { bit_offset(g) / g.pick(&[1, 8, -1]) }
}

fn stretch(g: &mut Gen) -> Vec<u8> {
    let len = g.pick(&[1, 5, 30, 70, 600, 17_000]);
    if g.chance(50) { g.bytes(len..=len) } else { vec![g.pick(&[0, 0xff]); len] }
}

fn field(g: &mut Gen) -> Command {
    let kind = format!("{}{}", g.pick(&["i", "u"]), g.pick(&[1, 5, 8, 16, 31, 63, 64]));
    if g.chance(20) { cmd![kind, format!("#{}", g.int(0..=9))] } else { cmd![kind, bit_offset(g)] }
}

fn field_operation(g: &mut Gen) -> Command {
    let number = g.rng.i64(..) >> g.rng.u32(..64);
    match g.rng.u8(..4) {
        0 => cmd!["GET", field(g)],
        // Redis can saturate a negative value to the upper bound, which we do not copy.
        1 => cmd!["OVERFLOW", "SAT", "SET", field(g), number & i64::MAX],
        2 => cmd!["OVERFLOW", g.one_of("WRAP|FAIL"), "SET", field(g), number],
        _ => cmd![g.maybe("OVERFLOW WRAP|OVERFLOW SAT|OVERFLOW FAIL"), "INCRBY", field(g), number],
    }
}
