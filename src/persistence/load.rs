//! Filling a keyspace from an RDB.
//!
//! Each new key costs a cache miss in the table, so keys wait in a batch while their buckets load.

use std::io::BufRead;
use std::ops::Range;

use super::rdb::{Decoded, Loaded, Loader, Record};
use crate::base::words::quote;
use crate::config::Config;
use crate::keyspace::{Among, Deadlines, Expiry, Keyspace, Value};
use crate::types::index;

const BATCH: usize = 32;

/// The size that an RDB claims for a table is believed once this share of the keys has come.
const BELIEVED_AT: u64 = 32;
const LEAST_HINT: u64 = 10_000;
const MOST_HINTS: usize = 32;

/// Named notes, which any server may ignore.
pub type Aux = Vec<(Vec<u8>, Vec<u8>)>;

/// What an RDB holds besides its keys.
#[derive(Default)]
pub struct Extras {
    pub aux: Aux,
    pub functions: Vec<Vec<u8>>,
    pub keys_loaded: u64,
    pub keys_expired: u64,
    /// The length of the RDB.
    pub bytes: u64,
}

struct Waiting {
    db: usize,
    hash: u64,
    /// Places in the batch's bytes.
    key: Range<usize>,
    value: Result<Range<usize>, Value>,
    expiry: Expiry,
    idle_seconds: Option<u64>,
    use_count: Option<u8>,
}

#[derive(Default)]
struct Batch {
    bytes: Vec<u8>,
    waiting: Vec<Waiting>,
}

impl Batch {
    fn keep(&mut self, bytes: &[u8]) -> Range<usize> {
        self.bytes.extend_from_slice(bytes);
        self.bytes.len() - bytes.len()..self.bytes.len()
    }

    fn add(&mut self, loaded: Loaded) {
        let Loaded { db, key, value, deadline_ms, idle_seconds, use_count } = loaded;
        let hash = index::hash(key);
        let key = self.keep(key);
        let value = match value {
            Decoded::Short(string) => Ok(self.keep(string)),
            Decoded::Value(value) => Err(value),
        };
        let expiry = deadline_ms.map_or(Expiry::Never, Expiry::AtMs);
        self.waiting.push(Waiting { db, hash, key, value, expiry, idle_seconds, use_count });
    }

    fn store(&mut self, keyspace: &mut Keyspace) -> Result<(), String> {
        for Waiting { db, hash, expiry, .. } in &self.waiting {
            keyspace.dbs()[*db].table.prefetch_insertion(*hash, *expiry != Expiry::Never);
        }
        for Waiting { db, key, value, expiry, idle_seconds, use_count, .. } in
            self.waiting.drain(..)
        {
            let key = &self.bytes[key];
            keyspace.select(db, false);
            let mut slot = keyspace.slot(key);
            if slot.exists() {
                return Err(format!("the key {} appears twice in database {db}", quote(key)));
            }
            match value {
                Ok(string) => slot.set_string(&self.bytes[string], expiry, ""),
                Err(value) => slot.restore(value, expiry),
            }
            if idle_seconds.is_some() || use_count.is_some() {
                slot.set_usage(idle_seconds, use_count);
            }
        }
        self.bytes.clear();
        Ok(())
    }
}

/// A database, one of its indexes, and how many keys that is said to get.
type Hint = (usize, Among, u64);

/// Makes room for the hinted keys if enough of them are there. Says whether the hint is spent.
fn follow_hint(keyspace: &mut Keyspace, (db, among, total): Hint) -> bool {
    let len = keyspace.dbs()[db].table.len(among) as u64;
    let is_due = len >= total / BELIEVED_AT;
    if is_due && len < total / 2 {
        keyspace.reserve(db, among, total as usize);
    }
    is_due
}

/// An empty keyspace to load into: nothing in it expires, and it publishes no events.
pub fn blank_keyspace(config: &Config, now_ms: i64) -> Keyspace {
    let mut config = config.clone();
    config.notify_keyspace_events = Default::default();
    let mut keyspace = Keyspace::new(&config);
    keyspace.set_time(now_ms);
    keyspace.set_deadlines(Deadlines::Ignored);
    keyspace
}

/// Reads an RDB into a [`blank_keyspace`], and leaves `input` just past it.
///
/// Keys due before `expired_before_ms` are left out, unless the RDB is part of a replication
/// history, whose replicas must hear of each removal. `go_on` is given the offset now and then,
/// and stops the load by returning false.
pub fn read_rdb(
    input: &mut impl BufRead,
    keyspace: &mut Keyspace,
    config: &Config,
    mut expired_before_ms: Option<i64>,
    go_on: &mut dyn FnMut(u64) -> bool,
) -> Result<Extras, String> {
    let mut loader = Loader::new(input, config).map_err(|error| error.to_string())?;
    let (mut extras, mut batch) = (Extras::default(), Batch::default());
    let mut hints = Vec::new();
    while let Some(record) = loader.read().map_err(|error| error.to_string())? {
        match record {
            Record::Aux { name, value } => {
                expired_before_ms.take_if(|_| name == b"repl-id");
                extras.aux.push((name.into(), value.into()));
            }
            Record::Sizes { db, keys, with_deadlines } => {
                let new = [(db, Among::All, keys), (db, Among::Expiring, with_deadlines)];
                hints.extend(new.into_iter().filter(|hint| hint.2 >= LEAST_HINT));
                hints.truncate(MOST_HINTS);
            }
            Record::Function(source) => extras.functions.push(source.into()),
            Record::Entry(Loaded { deadline_ms: Some(deadline_ms), .. })
                if expired_before_ms.is_some_and(|now_ms| deadline_ms < now_ms) =>
            {
                extras.keys_expired += 1;
            }
            Record::Entry(loaded) => {
                extras.keys_loaded += 1;
                batch.add(loaded);
            }
        }
        let offset = loader.offset();
        if batch.waiting.len() == BATCH || offset - extras.bytes > 1 << 20 {
            extras.bytes = offset;
            batch.store(keyspace).map_err(|why| format!("{why}, before offset {offset}"))?;
            hints.retain(|&hint| !follow_hint(keyspace, hint));
            if !go_on(offset) {
                return Err("the load was stopped".into());
            }
        }
    }
    extras.bytes = loader.offset();
    batch.store(keyspace)?;
    Ok(extras)
}
