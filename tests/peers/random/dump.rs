//! Random RESTOREs, of payloads put together here so that no server has to make them.

use super::{Family, Gen};
use crate::support::Mark::{Exact, Shape};
use crate::support::{Command, cmd};

#[rustfmt::skip]
pub const FAMILY: Family = Family { name: "dump", wrong_type: "SET other text", rules: &[
    (6, Exact, |g| cmd!["RESTORE", g.key(), g.pick(&[0, 0, 0, -1]), payload(g), options(g)]),
    (2, Exact, |g| cmd!["RESTORE", g.key(), g.ttl_seconds() * 1000, payload(g), options(g)]),
    (2, Exact, |g| cmd![
        "RESTORE", g.key(), g.deadline_seconds() * 1000, payload(g), "ABSTTL", options(g),
    ]),
    (1, Exact, |g| cmd!["RESTORE", g.key(), 0, g.bytes(0..=20), "REPLACE"]),
    (2, Shape, |g| cmd!["DUMP", g.key()]),
    (1, Exact, |g| cmd!["DEL", g.key()]),
]};

fn options(g: &mut Gen) -> Command {
    let usage = g.maybe("IDLETIME 5|IDLETIME -1|FREQ 7|FREQ 256|FREQ 1 IDLETIME 1");
    cmd![g.one_of("REPLACE|REPLACE|replace|"), usage]
}

/// Adds version 11 and a checksum to a type byte and a value.
pub fn seal(body: &[u8]) -> Vec<u8> {
    let covered = [body, &[11, 0]].concat();
    let checksum = crc_fast::checksum(crc_fast::CrcAlgorithm::Crc64Redis, &covered);
    [&covered[..], &checksum.to_le_bytes()].concat()
}

/// With a length of 14 bits.
fn string(bytes: &[u8]) -> Vec<u8> {
    [&(0x4000 | bytes.len() as u16).to_be_bytes(), bytes].concat()
}

fn payload(g: &mut Gen) -> Vec<u8> {
    const STRING: u8 = 0;
    const LIST: u8 = 1;
    const SET: u8 = 2;
    const HASH: u8 = 4;
    const SORTED_SET: u8 = 5;
    let kind = g.pick(&[STRING, LIST, SET, HASH, SORTED_SET]);
    if kind == STRING {
        return seal(&[vec![kind], string(&g.member())].concat());
    }
    let mut members = g.many(1..=12, Gen::member).0;
    members.sort();
    members.dedup();
    g.rng.shuffle(&mut members);
    let mut body = vec![kind, members.len() as u8];
    for member in members {
        body.extend(string(&member));
        match kind {
            HASH => body.extend(string(&g.member())),
            SORTED_SET => body.extend(g.float().parse::<f64>().unwrap().to_le_bytes()),
            _ => {}
        }
    }
    seal(&body)
}
