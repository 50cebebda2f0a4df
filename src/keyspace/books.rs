//! What the keyspace notes down as keys are read and written.

use std::cell::Cell;

use smallvec::SmallVec;

use super::reaper::Reaper;
use super::snapshot::Sink;
use super::table::Entry;
use super::usage::Usage;
use crate::config::Events;

pub type Key = SmallVec<u8, 32>;

#[derive(Debug, PartialEq, Eq)]
pub enum What {
    Written,
    /// A write that no watcher, waiter or caching client is told of, such as a group's progress.
    WrittenQuietly,
    /// Only an event to publish.
    Announced,
    /// The keyspace itself removed the key, which expired or was evicted.
    Removed,
    FieldsExpired(Vec<Key>),
    /// The whole database was emptied. There is no key.
    Flushed,
    /// The whole database was exchanged with another. There is no key.
    Swapped,
}

/// Something that happened, for the engine to tell watchers, waiters, subscribers and the log.
pub struct Change {
    pub what: What,
    pub db: usize,
    pub key: Key,
    pub class: Events,
    /// The name of the keyspace event; empty for none.
    pub event: &'static str,
}

#[derive(Default)]
pub struct Stats {
    pub hits: Cell<u64>,
    pub misses: Cell<u64>,
    pub expired_keys: u64,
    pub expired_fields: u64,
    pub evicted_keys: u64,
}

/// What becomes of a key whose deadline has passed.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Deadlines {
    #[default]
    Enforced,
    /// Reads miss it, but only a write removes it: during a pause, and on a replica.
    Hidden,
    /// It lives on. Commands that are replayed must find what they found when they first ran.
    Ignored,
}

#[derive(Default)]
pub struct Books {
    pub now_ms: i64,
    pub deadlines: Deadlines,
    pub sink: Option<Box<dyn Sink>>,
    pub db: usize,
    pub usage: Usage,
    /// Whether a use counts towards a key's recency or frequency.
    pub touching: bool,
    /// Writes made by commands, ever.
    pub writes: u64,
    /// Whether anyone wants to hear of ordinary writes.
    pub recording: bool,
    pub published: Events,
    pub changes: Vec<Change>,
    pub stats: Stats,
    pub reaper: Reaper,
}

impl Books {
    #[inline(always)]
    pub fn has_expired(&self, entry: Entry) -> bool {
        entry.deadline_ms().is_some_and(|deadline_ms| self.has_passed(deadline_ms))
    }

    #[inline(always)]
    pub fn has_passed(&self, deadline_ms: i64) -> bool {
        deadline_ms < self.now_ms && self.deadlines != Deadlines::Ignored
    }

    #[inline(always)]
    pub fn touch(&self, entry: Entry) {
        if self.touching {
            entry.set_usage(self.usage.after_use(entry.usage()));
        }
    }

    /// Notes a write by a command.
    #[inline(always)]
    pub fn wrote(&mut self, what: What, key: &[u8], class: Events, event: &'static str) {
        self.writes += 1;
        if self.recording {
            self.record(what, key, class, event);
        }
    }

    #[inline(always)]
    pub fn announce(&mut self, key: &[u8], class: Events, event: &'static str) {
        if self.published.intersects(class) {
            self.record(What::Announced, key, class, event);
        }
    }

    pub fn record(&mut self, what: What, key: &[u8], class: Events, event: &'static str) {
        self.changes.push(Change { what, db: self.db, key: Key::from(key), class, event });
    }
}
