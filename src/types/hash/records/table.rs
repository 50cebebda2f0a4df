//! The large form of hashes and sets: an index over pages of records.

use smallvec::SmallVec;

use super::deadlines::Deadlines;
use super::pages::{Pages, Runs};
use super::record::{NewDeadline, Record};
use crate::types::index::{self, Index, Position};
use crate::types::packed::Item;

/// How many lookups have their cache misses overlapped.
const BATCH: usize = 32;

/// A table of this few pages is likely to be in the cache.
const MAX_CACHED_PAGES: usize = 128;

#[inline(always)]
fn hash_of(key: Item) -> u64 {
    match key {
        Item::Text(text) => index::hash(text),
        Item::Int(value) => index::hash(&value.to_le_bytes()),
    }
}

#[derive(Clone, Default)]
pub struct Table {
    index: Index,
    pages: Pages,
    deadlines: Option<Box<Deadlines>>,
}

impl Table {
    /// A table of `records`, with an index sized for `capacity`. Of equal keys the last wins.
    pub fn build<'a>(mut records: impl Iterator<Item = Record<'a>>, capacity: usize) -> Table {
        let index = Index::with_capacity(capacity);
        let mut table = Table { index, pages: Pages::default(), deadlines: None };
        let mut batch = SmallVec::<_, BATCH>::new();
        loop {
            batch.extend(records.by_ref().take(BATCH).map(|record| (hash_of(record.key), record)));
            if batch.is_empty() {
                return table;
            }
            batch.iter().for_each(|&(hash, _)| table.index.prefetch(hash));
            for (hash, record) in batch.drain(..) {
                table.put_hashed(hash, record.key, record.value, record.deadline_ms.into());
            }
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.index.len()
    }

    pub fn page_count(&self) -> usize {
        self.pages.in_use()
    }

    pub fn heap_bytes(&self) -> usize {
        size_of::<Table>()
            + self.index.heap_bytes()
            + self.pages.heap_bytes()
            + self.deadlines.as_deref().map_or(0, Deadlines::heap_bytes)
    }

    pub fn runs(&self) -> Runs<'_> {
        self.pages.runs()
    }

    #[inline(always)]
    fn find(&self, hash: u64, key: Item) -> Option<(Position, u64)> {
        self.index.find(hash, |address| self.pages.key(address) == key)
    }

    #[inline]
    pub fn get(&self, key: Item) -> Option<Record<'_>> {
        self.find(hash_of(key), key).map(|(_, address)| self.pages.record(address))
    }

    /// Starts loading the record of `key`, or else what adding it touches. It waits for the bucket.
    #[inline]
    pub fn prefetch_present(&self, key: Item) {
        let hash = hash_of(key);
        match self.index.find(hash, |_| true) {
            Some((_, address)) => self.pages.prefetch_for_write(address),
            None => self.index.prefetch_insertion(hash),
        }
    }

    /// Starts loading the bucket of `key`, and the place where it would be added.
    #[inline]
    pub fn prefetch(&self, key: Item) {
        self.index.prefetch(hash_of(key));
        self.pages.prefetch_end();
    }

    #[inline]
    fn prefetch_record(&self, hash: u64) {
        if let Some((_, address)) = self.index.find(hash, |_| true) {
            self.pages.prefetch(address);
        }
    }

    /// Keeps those `keys` whose presence here is `wanted`.
    pub fn retain(&self, keys: &mut Vec<Item>, wanted: bool) {
        let mut kept = 0;
        for start in (0..keys.len()).step_by(BATCH) {
            let batch = start..keys.len().min(start + BATCH);
            let hashes = &mut [0; BATCH][..batch.len()];
            for (hash, &key) in hashes.iter_mut().zip(&keys[batch.clone()]) {
                *hash = hash_of(key);
                self.index.prefetch(*hash);
            }
            if self.page_count() > MAX_CACHED_PAGES {
                hashes.iter().for_each(|&hash| self.prefetch_record(hash));
            }
            for (at, &hash) in batch.zip(&*hashes) {
                keys[kept] = keys[at];
                kept += usize::from(self.find(hash, keys[at]).is_some() == wanted);
            }
        }
        keys.truncate(kept);
    }

    pub fn scan<'a>(&'a self, cursor: u64, mut visit: impl FnMut(Record<'a>)) -> u64 {
        self.index.scan(cursor, |address| visit(self.pages.record(address)))
    }

    pub fn random(&self, rng: &mut fastrand::Rng) -> Option<Record<'_>> {
        self.index.random(rng).map(|address| self.pages.record(address))
    }

    /// Returns whether the key is new.
    #[inline]
    pub fn put(&mut self, key: Item, value: Item, deadline: NewDeadline) -> bool {
        self.put_hashed(hash_of(key), key, value, deadline)
    }

    #[inline]
    fn put_hashed(&mut self, hash: u64, key: Item, value: Item, deadline: NewDeadline) -> bool {
        let Some((position, address)) = self.find(hash, key) else {
            let deadline_ms = deadline.after(None);
            let address = self.pages.add(Record { key, value, deadline_ms });
            self.index.insert(hash, address, |address| hash_of(self.pages.key(address)));
            self.reschedule(hash, None, deadline_ms);
            return true;
        };
        let old = self.pages.record(address);
        let old_deadline_ms = old.deadline_ms;
        let new = Record { key, value, deadline_ms: deadline.after(old_deadline_ms) };
        if new.packed_bytes() != old.packed_bytes() {
            self.index.replace(position, self.pages.add_resized(new));
            self.discard(address);
        } else if new != old {
            self.pages.overwrite(address, new);
        }
        self.reschedule(hash, old_deadline_ms, new.deadline_ms);
        false
    }

    /// Moves a deadline without copying the value, if the record keeps its length that way.
    pub fn try_move_deadline(&mut self, key: Item, new_ms: i64) -> Option<()> {
        let hash = hash_of(key);
        let (_, address) = self.find(hash, key)?;
        let old = self.pages.record(address);
        let fits =
            |&old_ms: &i64| Item::Int(old_ms).packed_bytes() == Item::Int(new_ms).packed_bytes();
        let old_ms = old.deadline_ms.filter(fits)?;
        let skipped_bytes = key.packed_bytes() + old.value.packed_bytes();
        self.pages.overwrite_item(address, skipped_bytes, Item::Int(new_ms));
        self.reschedule(hash, Some(old_ms), Some(new_ms));
        Some(())
    }

    #[inline]
    pub fn remove(&mut self, key: Item) -> bool {
        let hash = hash_of(key);
        self.find(hash, key).map(|found| self.remove_found(hash, found)).is_some()
    }

    /// Removes a record chosen uniformly, showing it to `removed` first.
    pub fn remove_random(&mut self, rng: &mut fastrand::Rng, removed: impl FnOnce(Record)) {
        let Some(address) = self.index.random(rng) else { return };
        let record = self.pages.record(address);
        let hash = hash_of(record.key);
        removed(record);
        let found = self.index.find(hash, |other| other == address);
        self.remove_found(hash, found.expect("a record is indexed under its key"));
    }

    #[inline]
    pub fn next_deadline_ms(&self) -> Option<i64> {
        Some(self.deadlines.as_ref()?.first()?.0)
    }

    /// Removes the record with the soonest deadline, showing it to `removed` first.
    pub fn remove_soonest(&mut self, removed: impl FnOnce(Record)) {
        let Some((deadline_ms, hash)) = self.deadlines.as_deref().and_then(Deadlines::first) else {
            return;
        };
        let found = self.index.find(hash, |address| {
            let record = self.pages.record(address);
            record.deadline_ms == Some(deadline_ms) && hash_of(record.key) == hash
        });
        let found = found.expect("every deadline has its record");
        removed(self.pages.record(found.1));
        self.remove_found(hash, found);
    }

    fn remove_found(&mut self, hash: u64, (position, address): (Position, u64)) {
        self.reschedule(hash, self.pages.record(address).deadline_ms, None);
        self.index.remove(position);
        self.discard(address);
        if self.pages.is_due_a_rebuild(self.len()) {
            self.rebuild();
        }
    }

    #[cold]
    fn rebuild(&mut self) {
        *self = Table::build(super::Iter::of_table(self), self.len());
    }

    /// Frees a record that the index no longer points at.
    fn discard(&mut self, address: u64) {
        let index = &mut self.index;
        self.pages.remove(address, |moves| {
            for batch in moves.chunks(BATCH) {
                batch.iter().for_each(|&(key, ..)| index.prefetch(hash_of(key)));
                for &(key, from, to) in batch {
                    let found = index.find(hash_of(key), |address| address == from);
                    index.replace(found.expect("a record is indexed under its key").0, to);
                }
            }
        });
    }

    #[inline]
    fn reschedule(&mut self, hash: u64, old_ms: Option<i64>, new_ms: Option<i64>) {
        if old_ms != new_ms {
            let deadlines = self.deadlines.get_or_insert_default();
            new_ms.inspect(|&new_ms| deadlines.insert((new_ms, hash)));
            old_ms.inspect(|&old_ms| deadlines.remove((old_ms, hash)));
        }
    }
}
