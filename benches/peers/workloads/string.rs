//! Plain strings.

use fastrand::Rng;

use super::{MILLION, any, name, noise, text};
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
            Row::rate("string/set-ex", "SET with NX and EX, as for a lock", |r| cmd![set(r), "NX", "EX", 1000]),
            Row::rate("string/mget", "MGET of 10 keys", |r| cmd!["MGET", (0..10).map(|_| any(r, "key:", MILLION)).collect::<Command>()]),
            Row::memory("string/memory", "A 10-byte key with a 24-byte value, of 1M", MILLION)
                .target(1.2).headline("Memory: small strings"),
        ]),
        Dataset::empty([
            Row::rate("string/incr", "INCR over 100k keys", |r| cmd!["INCR", any(r, "count:", 100_000)]),
            Row::rate("string/incrbyfloat", "INCRBYFLOAT over 100k keys", |r| {
                cmd!["INCRBYFLOAT", any(r, "sum:", 100_000), format!("{:.2}", r.f64() * 100.0)]
            }),
            Row::rate("string/append", "APPEND of 20 bytes over 1,000 keys", |r| cmd!["APPEND", any(r, "log:", 1000), text(r, 20)])
                .fixed_run(MILLION, |load| load.run("FLUSHALL SYNC")),
        ]),
        sized("4kb", "4 KB", 4000, 10_000, 16),
        sized("50kb", "50 KB", 50_000, 1000, 16),
        sized("200kb", "200 KB", 200_000, 250, 4),
        sized("1mb", "1 MB", 1 << 20, 64, 1),
        Dataset::new(|load| load.each(100, |r, i| cmd!["SET", name("text:", i), text(r, 1000)]), [
            Row::slow("string/lcs", "LCS of two 1 KB strings", |r| cmd!["LCS", any(r, "text:", 100), any(r, "text:", 100)]),
        ]),
    ]
}

fn set(r: &mut Rng) -> Command {
    cmd!["SET", any(r, "key:", MILLION), text(r, 24)]
}

fn get(r: &mut Rng) -> Command {
    cmd!["GET", any(r, "key:", MILLION)]
}

/// SET and GET of `keys` values of `len` bytes.
#[rustfmt::skip]
fn sized(id: &str, size: &str, len: usize, keys: usize, pipeline: usize) -> Dataset {
    Dataset::new(move |load| load.each(keys, |r, i| cmd!["SET", name("key:", i), noise(r, len)]), [
        Row::time(&format!("string/set-{id}"), &format!("SET of {size}"), move |r| cmd!["SET", any(r, "key:", keys), noise(r, len)])
            .clients(4, pipeline),
        Row::time(&format!("string/get-{id}"), &format!("GET of {size}"), move |r| cmd!["GET", any(r, "key:", keys)])
            .clients(4, pipeline),
    ])
}
