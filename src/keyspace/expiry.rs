//! Active expiry: finding the keys and hash fields that nobody asks for after their deadline.
//!
//! Keys are found by walking the index of expiring keys, quickly while the walk finds expired
//! ones and at a trickle otherwise. Hashes with field deadlines are far fewer, and wait in a
//! queue ordered by time.

use std::collections::{BTreeMap, BTreeSet};

use super::books::{Deadlines, Key, What};
use super::table::{Among, Entry};
use super::value::{Value, WrongType};
use super::{Keyspace, Slot};
use crate::config::Events;
use crate::types::Stored;
use crate::types::hash::Hash;

/// Keys or fields looked at in one step, which then takes well under a millisecond.
const STEP: usize = 256;

#[derive(Default)]
pub struct Sweep {
    cursor: u64,
    /// A running estimate of the time that expiring keys have left.
    pub average_ttl_ms: i64,
}

/// When to look next at each hash that has field deadlines.
#[derive(Default)]
pub struct FieldDeadlines {
    by_key: BTreeMap<Key, i64>,
    by_time: BTreeSet<(i64, Key)>,
}

impl FieldDeadlines {
    pub fn len(&self) -> usize {
        self.by_key.len()
    }

    /// Follows a change to what `key` holds.
    #[inline]
    pub fn note(&mut self, key: &[u8], value: &Value) {
        let Value::Hash(hash) = value else { return };
        let deadline_ms = hash.next_deadline_ms();
        if deadline_ms.is_some() || !self.by_key.is_empty() {
            self.schedule(key, deadline_ms);
        }
    }

    /// Follows the removal of what `key` held.
    #[inline(always)]
    pub fn forget(&mut self, key: &[u8], old: &Option<Value>) {
        if matches!(old, Some(Value::Hash(_))) {
            self.schedule(key, None);
        }
    }

    pub fn schedule(&mut self, key: &[u8], deadline_ms: Option<i64>) {
        let before = self.by_key.get(key).copied();
        if before == deadline_ms {
            return;
        }
        if let Some(before) = before {
            self.by_key.remove(key);
            self.by_time.remove(&(before, key.into()));
        }
        if let Some(deadline_ms) = deadline_ms {
            self.by_key.insert(key.into(), deadline_ms);
            self.by_time.insert((deadline_ms, key.into()));
        }
    }
}

impl Slot<'_> {
    /// Removes up to `limit` expired fields if the key holds a hash, and returns how many.
    #[inline]
    pub(super) fn expire_fields(&mut self, limit: usize) -> usize {
        match self.entry().and_then(|entry| entry.stored()) {
            Some(Value::Hash(hash))
                if hash.next_deadline_ms().is_some_and(|ms| self.books.has_passed(ms)) =>
            {
                self.remove_expired_fields(limit)
            }
            _ => 0,
        }
    }

    #[cold]
    fn remove_expired_fields(&mut self, limit: usize) -> usize {
        let key = self.place.key();
        let Some(Err(Value::Hash(hash))) = self.place.content_mut() else { return 0 };
        let mut fields = Vec::new();
        hash.remove_expired(self.books.now_ms, limit, |field| fields.push(Key::from(field)));
        self.field_deadlines.schedule(key, hash.next_deadline_ms());
        let (count, is_vacant) = (fields.len(), hash.is_vacant());
        if count > 0 {
            self.books.stats.expired_fields += count as u64;
            self.books.record(What::FieldsExpired(fields), key, Events::HASH, "hexpired");
        }
        if is_vacant {
            self.discard();
            self.announce(Events::GENERIC, "del");
        }
        count
    }
}

impl Keyspace {
    /// Reads a hash as it will be once its expired fields are removed. A copy shares its pages.
    #[cold]
    pub(super) fn without_expired_fields(
        &mut self,
        key: &[u8],
    ) -> Result<Option<&Hash>, WrongType> {
        let is_stale =
            |hash: &&Hash| hash.next_deadline_ms().is_some_and(|ms| self.books.has_passed(ms));
        let Some(stale) = self.peek(key).map(super::as_collection).transpose()?.filter(is_stale)
        else {
            return self.read(key);
        };
        self.visible_hash = stale.clone();
        self.visible_hash.remove_expired(self.books.now_ms, usize::MAX, |_| ());
        self.get(key);
        Ok(Some(&self.visible_hash).filter(|hash| !hash.is_empty()))
    }

    /// Says whether a field of the hash under `key`, with this deadline, has yet to expire.
    pub fn is_field_live(&self, key: &[u8], deadline_ms: Option<i64>) -> bool {
        let expired = deadline_ms.is_some_and(|ms| self.books.has_passed(ms));
        if expired && self.books.deadlines == Deadlines::Enforced {
            self.note_miss(key, false);
        }
        !expired
    }

    /// One short step of active expiry in the selected database. Says whether it found enough
    /// that another should follow soon.
    pub fn expire_some(&mut self) -> bool {
        self.expire_some_keys() | self.expire_some_fields()
    }

    fn expire_some_keys(&mut self) -> bool {
        let (db, books) = (&mut self.dbs[self.books.db], &self.books);
        let mut sample = Vec::new();
        while sample.len() < STEP.min(db.table.len(Among::Expiring)) {
            db.sweep.cursor =
                db.table.scan(Among::Expiring, db.sweep.cursor, |entry| sample.push(entry));
        }
        let (expired, alive): (Vec<Entry>, Vec<Entry>) =
            sample.iter().partition(|&&entry| books.has_expired(entry));
        let ttls = alive
            .iter()
            .filter_map(|entry| entry.deadline_ms())
            .map(|ms| ms.saturating_sub(books.now_ms));
        let average = (ttls.map(i128::from).sum::<i128>() / alive.len().max(1) as i128) as i64;
        db.sweep.average_ttl_ms = match db.sweep.average_ttl_ms {
            before if before == 0 || alive.is_empty() => average,
            before => before - before / 8 + average / 8,
        };
        let found_many = expired.len() * 32 > sample.len();
        let expired: Vec<Key> = expired.iter().map(|entry| entry.key().into()).collect();
        for key in expired {
            self.open(&key);
        }
        found_many
    }

    fn expire_some_fields(&mut self) -> bool {
        let mut budget = STEP;
        while budget > 0 {
            let queue = &mut self.dbs[self.books.db].field_deadlines;
            let Some((_, key)) =
                queue.by_time.first().filter(|due| due.0 < self.books.now_ms).cloned()
            else {
                return false;
            };
            queue.schedule(&key, None);
            let mut slot = self.open(&key);
            budget -= slot.expire_fields(budget).max(1);
            slot.note_field_deadlines();
        }
        true
    }
}
