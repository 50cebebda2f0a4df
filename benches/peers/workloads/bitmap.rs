//! Bitmaps: many small ones, a few dense ones, and a few thin ones.

use fastrand::Rng;

use super::persistence::dense_bitmap;
use super::{MILLION, any, name, noise};
use crate::load::Load;
use crate::support::{Command, cmd};
use crate::workload::{Dataset, Row};

const SMALL_KEYS: usize = 100_000;
const SMALL_BITS: usize = 1024;
const DENSE_BITS: usize = 100 * MILLION;
const THIN_RANGE: usize = 1000 * MILLION;

#[rustfmt::skip]
pub fn datasets() -> Vec<Dataset> {
    vec![
        Dataset::new(small_bitmaps, [
            Row::rate("bitmap/setbit", "SETBIT over 100k keys", setbit).target(3.0).headline("SETBIT"),
            Row::rate("bitmap/getbit", "GETBIT over 100k keys", getbit).target(3.0),
            Row::rate("bitmap/bitfield", "BITFIELD INCRBY over 100k keys", bitfield).target(3.0),
            Row::rate("bitmap/setbit-unpipelined", "SETBIT, no pipeline", setbit).unpipelined().target(1.1),
            Row::rate("bitmap/getbit-unpipelined", "GETBIT, no pipeline", getbit).unpipelined().target(1.1),
            Row::rate("bitmap/bitfield-unpipelined", "BITFIELD INCRBY, no pipeline", bitfield).unpipelined().target(1.1),
        ]),
        Dataset::new(dense_days, [
            Row::time("bitmap/dense-count", "SETBIT, then BITCOUNT of 100M dense bits", |r| {
                let [clear, set] = change_dense(r, 1);
                [clear, set, cmd!["BITCOUNT", name("day:", 0)]]
            }).target(5.0).headline("BITCOUNT, 100M bits"),
            Row::slow("bitmap/dense-and", "BITOP AND of 2 such bitmaps, then BITCOUNT", |r| {
                combine(change_dense(r, 2), "AND", 2)
            }).target(5.0).headline("BITOP AND, 2 dense bitmaps"),
            Row::slow("bitmap/dense-or", "BITOP OR of 7 such bitmaps, then BITCOUNT", |r| {
                combine(change_dense(r, 7), "OR", 7)
            }).target(2.0),
            Row::slow("bitmap/dense-opcount", "BITOPCOUNT AND of 2 such bitmaps", |r| {
                let [clear, set] = change_dense(r, 2);
                [clear, set, cmd!["BITOPCOUNT", "AND", name("day:", 0), name("day:", 1)]]
            }).alone(),
            Row::rate("bitmap/dense-setbit", "SETBIT in 7 such bitmaps", |r| {
                cmd!["SETBIT", any(r, "day:", 7), r.usize(..DENSE_BITS), r.u8(..2)]
            }),
            // The peers hold just the bytes, and the counts of ones may add 2% to those.
            Row::memory("bitmap/dense-memory", "A dense bitmap of 12.5 MB, of 7", 7).target(0.98),
        ]),
        Dataset::new(dense_days, [
            Row::slow("bitmap/dense-and-avx2", "BITOP AND of 2 dense bitmaps, then BITCOUNT, with AVX2 only", |r| {
                combine(change_dense(r, 2), "AND", 2)
            }),
        ]).our_environment("TESSERA_SIMD=avx2"),
        Dataset::new(|load| load.each(7 * 50_000, |r, i| set_thin(r, i % 7)), [
            Row::slow("bitmap/thin-or", "BITOP OR of 7 thin bitmaps (50k bits in 1e9), then BITCOUNT", |r| {
                let day = r.usize(..7);
                combine([set_thin(r, day)], "OR", 7)
            }).target(20.0).headline("BITOP OR, 7 thin bitmaps"),
            Row::memory("bitmap/thin-memory", "The 7 thin bitmaps", 1).target(100.0).headline("Memory: thin bitmaps"),
        ]),
        Dataset::new(|load| load.each(MILLION, |r, i| cmd!["SETBIT", format!("sign:{i:06}:202606"), r.u8(24..31), 1]), [
            Row::memory("bitmap/sign-in-memory", "A month of sign-ins (18-byte key, 4 bytes), of 1M", MILLION)
                .target(1.4).headline("Memory: sign-in bitmaps"),
        ]),
        Dataset::new(|load| load.each(SMALL_KEYS, |r, i| cmd!["SET", name("month:", i), noise(r, 4)]), [
            Row::rate("bitmap/month-count", "BITCOUNT of a 4-byte bitmap", |r| cmd!["BITCOUNT", any(r, "month:", SMALL_KEYS)]),
            Row::rate("bitmap/month-and", "BITOP AND of two 4-byte bitmaps", |r| {
                cmd!["BITOP", "AND", "out", any(r, "month:", SMALL_KEYS), any(r, "month:", SMALL_KEYS)]
            }),
        ]),
        Dataset::new(|load| load.each(MILLION, |r, _| set_scattered(r)), [
            Row::rate("bitmap/scattered-setbit", "SETBIT over 10k thin bitmaps of 1M bits", set_scattered),
        ]),
        // The density at which listing the bits gains least over reading cached bytes.
        Dataset::new(|load| load.each(7 * 25_000, |r, i| cmd!["SETBIT", name("day:", i % 7), r.usize(..8 * MILLION), 1]), [
            Row::time("bitmap/middling-or", "BITOP OR of 7 bitmaps of 1 MB with 0.3% set, then BITCOUNT", |r| {
                combine([cmd!["SETBIT", any(r, "day:", 7), r.usize(..8 * MILLION), 0]], "OR", 7)
            }),
        ]),
        Dataset::new(|load| load.each(2, |_, i| cmd!["SETBIT", name("day:", i), DENSE_BITS - 1 - i, 1]), [
            Row::slow("bitmap/one-bit-or", "BITOP OR of 2 bitmaps with one bit of 100M set, then BITCOUNT", |r| {
                combine(flip_and_restore(r, 0), "OR", 2)
            }),
        ]),
        Dataset::new(|load| load.each(2, |_, i| cmd!["SET", name("day:", i), vec![0xff; DENSE_BITS / 8]]), [
            Row::slow("bitmap/all-bits-and", "BITOP AND of 2 bitmaps with all 100M bits set, then BITCOUNT", |r| {
                combine(flip_and_restore(r, 1), "AND", 2)
            }),
        ]),
        Dataset::new(dense_bitmap, [
            Row::slow("bitmap/longest-count", "SETBIT, then BITCOUNT of a dense 512 MB bitmap", |r| {
                [cmd!["SETBIT", "dense", r.u32(..), r.u8(..2)], cmd!["BITCOUNT", "dense"]]
            }),
            Row::slow("bitmap/longest-not", "SETBIT, then BITOP NOT of that bitmap", |r| {
                [cmd!["SETBIT", "dense", r.u32(..), r.u8(..2)], cmd!["BITOP", "NOT", "out", "dense"]]
            }),
        ]),
    ]
}

pub(super) fn small_bitmaps(load: &mut Load) {
    load.each(SMALL_KEYS, |r, i| cmd!["SET", name("bits:", i), noise(r, SMALL_BITS / 8)]);
}

pub(super) fn setbit(r: &mut Rng) -> Command {
    cmd!["SETBIT", any(r, "bits:", SMALL_KEYS), r.usize(..SMALL_BITS), r.u8(..2)]
}

fn getbit(r: &mut Rng) -> Command {
    cmd!["GETBIT", any(r, "bits:", SMALL_KEYS), r.usize(..SMALL_BITS)]
}

fn bitfield(r: &mut Rng) -> Command {
    cmd![
        "BITFIELD",
        any(r, "bits:", SMALL_KEYS),
        "INCRBY",
        "u16",
        16 * r.usize(..SMALL_BITS / 16),
        1
    ]
}

/// In small requests, so that no server is left with a large buffer. The end of each bitmap comes
/// first, so that none is left with room to grow either.
fn dense_days(load: &mut Load) {
    const PIECE: usize = 4000;
    const PIECES: usize = DENSE_BITS / 8 / PIECE;
    load.each(7 * PIECES, |r, i| {
        cmd![
            "SETRANGE",
            name("day:", i / PIECES),
            (PIECES - 1 - i % PIECES) * PIECE,
            noise(r, PIECE)
        ]
    });
}

/// Writes both values to one bit, so that one of the writes is sure to change it.
fn change_dense(r: &mut Rng, days: usize) -> [Command; 2] {
    let (key, offset, last) = (any(r, "day:", days), r.usize(..DENSE_BITS), r.u8(..2));
    [1 - last, last].map(|bit| cmd!["SETBIT", &key, offset, bit])
}

/// Changes a bitmap but keeps its density.
fn flip_and_restore(r: &mut Rng, usual_bit: u8) -> [Command; 2] {
    let (key, offset) = (any(r, "day:", 2), r.usize(..DENSE_BITS - 2));
    [1 - usual_bit, usual_bit].map(|bit| cmd!["SETBIT", &key, offset, bit])
}

fn set_thin(r: &mut Rng, day: usize) -> Command {
    cmd!["SETBIT", name("day:", day), r.usize(..THIN_RANGE), 1]
}

/// Each key uses 200 offsets of its own, so that the bitmaps stay thin however long a run is.
fn set_scattered(r: &mut Rng) -> Command {
    let key = r.usize(..10_000);
    let offset = Rng::with_seed((key * 200 + r.usize(..200)) as u64).usize(..MILLION);
    cmd!["SETBIT", name("user:", key), offset, r.u8(..2)]
}

fn combine(writes: impl IntoIterator<Item = Command>, operator: &str, days: usize) -> Vec<Command> {
    let sources: Command = (0..days).map(|day| name("day:", day)).collect();
    let query = [cmd!["BITOP", operator, "out", sources], cmd!["BITCOUNT", "out"]];
    writes.into_iter().chain(query).collect()
}
