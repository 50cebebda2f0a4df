//! Plain strings.

use fastrand::Rng;

use super::{MILLION, any, name, text};
use crate::support::{Command, cmd};
use crate::workload::{Dataset, Row};

#[rustfmt::skip]
pub fn datasets() -> Vec<Dataset> {
    vec![
        Dataset::new(|load| load.each(MILLION, |r, i| cmd!["SET", name("key:", i), text(r, 24)]), [
            Row::rate("string/set", "SET over 1M keys", set).target(3.0).headline("SET"),
            Row::rate("string/get", "GET over 1M keys", get).target(3.0).headline("GET"),
            Row::rate("string/get-resp3", "GET in RESP3", get).resp3().target(3.0),
            Row::rate("string/set-unpipelined", "SET, no pipeline", set).unpipelined().target(1.1),
            Row::rate("string/get-unpipelined", "GET, no pipeline", get).unpipelined().target(1.1),
            Row::memory("string/memory", "A 10-byte key with a 24-byte value, of 1M", MILLION)
                .target(1.2).headline("Memory: small strings"),
        ]),
    ]
}

fn set(r: &mut Rng) -> Command {
    cmd!["SET", any(r, "key:", MILLION), text(r, 24)]
}

fn get(r: &mut Rng) -> Command {
    cmd!["GET", any(r, "key:", MILLION)]
}
