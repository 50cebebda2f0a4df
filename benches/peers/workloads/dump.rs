//! Serializing values, and building them again.

use fastrand::Rng;
use tessera_server::config::Config;
use tessera_server::keyspace::ValueRef;
use tessera_server::persistence::rdb::payload;
use tessera_server::types::CompactLimits;
use tessera_server::types::hash::{Hash, Record};
use tessera_server::types::packed::Item;

use super::{MILLION, any, name, text};
use crate::support::{Command, cmd};
use crate::workload::{Dataset, Row};

const KEYS: usize = 100_000;

#[rustfmt::skip]
pub fn datasets() -> Vec<Dataset> {
    let payload = small_hash();
    let restore = move |key| cmd!["RESTORE", key, 0, &payload, "REPLACE"];
    let fill = restore.clone();
    vec![
        Dataset::new(move |load| load.each(KEYS, |_, i| fill(name("user:", i))), [
            Row::rate("dump/dump", "DUMP over 100k hashes of 10 fields", |r| cmd!["DUMP", any(r, "user:", KEYS)]),
            Row::rate("dump/restore", "RESTORE of those", move |r| restore(any(r, "user:", KEYS))),
        ]),
        reload("zset", "a sorted set", "ZADD big", |r, i| cmd![r.u64(..1 << 52), name("m", i)]),
        reload("hash", "a hash", "HSET big", |r, i| cmd![name("f", i), text(r, 12)]),
        reload("set", "a set", "SADD big", |_, i| cmd![name("m", i)]),
    ]
}

fn reload(
    id: &str,
    what: &str,
    adding: &'static str,
    element: fn(&mut Rng, usize) -> Command,
) -> Dataset {
    let (id, title) = (format!("dump/reload-{id}"), format!("Saving and loading {what} of 1M"));
    let row = Row::slow(&id, &title, |_| cmd!["DEBUG", "RELOAD"]).target(2.0);
    Dataset::new(move |load| load.items(adding, MILLION, element), [row])
}

fn small_hash() -> Vec<u8> {
    let fields: Vec<_> = (0..10).map(|nth| name("f", nth)).collect();
    let value = Item::new(b"twelve bytes");
    let records = fields.iter().map(|field| Item::new(field.as_bytes()));
    let records: Vec<_> = records.map(|key| Record { key, value, deadline_ms: None }).collect();
    let hash = Hash::from_records(&records, CompactLimits { entries: 128, value_bytes: 64 });
    payload::of_value(ValueRef::Hash(&hash.unwrap()), &Config::default(), usize::MAX).unwrap()
}
