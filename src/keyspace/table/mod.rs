//! The key table of one database: entries, and the indexes that find them by address.
//!
//! This folder holds all of the keyspace's unsafe code. It rests on one invariant: each payload
//! in `keys` and `expiring` is the address of a live entry that this table owns.
#![allow(unsafe_code)]

mod entry;
mod slab;
#[cfg(test)]
mod tests;

pub use entry::{Content, Entry, MAX_INLINE};

use super::value::Value;
use crate::base::short;

use crate::types::index::{self, Index, Position};
use slab::Slab;

/// Which keys to walk or sample.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Among {
    All,
    Expiring,
}

/// How to find a key: its hash, and where it seemed to be when it was last looked for. A look
/// there is quicker than a search, and is checked, so a clue cannot go stale.
#[derive(Clone, Copy)]
pub struct Clue {
    pub hash: u64,
    position: Position,
}

impl Clue {
    #[inline(always)]
    pub fn of(key: &[u8]) -> Clue {
        Clue { hash: index::hash(key), position: Position::NOWHERE }
    }
}

pub struct Table {
    keys: Index,
    /// The entries that have a deadline.
    expiring: Index,
    slab: Slab,
    /// The mark of the entries that no snapshot is owed.
    mark: bool,
}

/// # Safety
/// `address` is that of a live entry.
unsafe fn hash_at(address: u64) -> u64 {
    // SAFETY: the caller's promise.
    index::hash(unsafe { Entry::at(address) }.key())
}

impl Default for Table {
    fn default() -> Table {
        Table { keys: Index::default(), expiring: Index::default(), slab: Slab::new(), mark: false }
    }
}

impl Table {
    fn index(&self, among: Among) -> &Index {
        match among {
            Among::All => &self.keys,
            Among::Expiring => &self.expiring,
        }
    }

    /// `address` must be a payload of one of the indexes.
    #[inline(always)]
    fn entry(&self, address: u64) -> Entry<'_> {
        // SAFETY: the invariant; and entries change only through `&mut self`.
        unsafe { Entry::at(address) }
    }

    pub fn len(&self, among: Among) -> usize {
        self.index(among).len()
    }

    /// See [`Index::reserve`].
    pub fn reserve(&mut self, among: Among, total: usize) {
        let index = if among == Among::All { &mut self.keys } else { &mut self.expiring };
        // SAFETY: the invariant.
        index.reserve(total, |address| unsafe { hash_at(address) });
    }

    /// Bytes that the table holds ready for new entries.
    pub fn idle_bytes(&self) -> usize {
        self.slab.idle_bytes()
    }

    pub fn index_bytes(&self, among: Among) -> usize {
        self.index(among).heap_bytes()
    }

    #[inline]
    pub fn prefetch_bucket(&self, hash: u64) {
        self.keys.prefetch(hash);
    }

    /// Starts loading what adding a key with this hash touches.
    #[inline]
    pub fn prefetch_insertion(&self, hash: u64, has_deadline: bool) {
        self.keys.prefetch_insertion(hash);
        if has_deadline {
            self.expiring.prefetch_insertion(hash);
        }
    }

    /// Starts loading the entry that most likely has this hash, notes where it is, and says whether
    /// it holds a value.
    #[inline(always)]
    pub fn prefetch_entry(&self, clue: &mut Clue) -> bool {
        let Some((position, address)) = self.keys.find(clue.hash, |_| true) else { return false };
        clue.position = position;
        entry::prefetch_at(address)
    }

    /// The value of that entry. Now and then it is another key's, so it is good only for prefetching.
    #[inline(always)]
    pub fn likely_value(&self, clue: Clue) -> Option<&Value> {
        self.entry(self.keys.get(clue.position)?).stored()
    }

    #[inline(always)]
    fn find(&self, clue: Clue, key: &[u8]) -> Option<(Position, u64)> {
        let has_key = |address| short::equal(self.entry(address).key(), key);
        match self.keys.get(clue.position) {
            Some(address) if has_key(address) => Some((clue.position, address)),
            _ => self.search(clue.hash, key),
        }
    }

    /// Apart from [`Table::find`], which every handler has a copy of.
    #[inline(never)]
    fn search(&self, hash: u64, key: &[u8]) -> Option<(Position, u64)> {
        self.keys.find(hash, |address| short::equal(self.entry(address).key(), key))
    }

    #[inline(always)]
    pub fn get(&self, clue: Clue, key: &[u8]) -> Option<Entry<'_>> {
        self.find(clue, key).map(|(_, address)| self.entry(address))
    }

    /// The place of `key`, whether or not it is there.
    #[inline(always)]
    pub fn place<'a>(&'a mut self, clue: Clue, key: &'a [u8]) -> Place<'a> {
        Place { found: self.find(clue, key), table: self, key, hash: clue.hash }
    }

    /// Makes every entry owed to a snapshot. None may be owed already.
    pub fn owe_all(&mut self) {
        self.mark = !self.mark;
    }

    /// Says whether the entry was owed, which it no longer is.
    #[inline(always)]
    pub fn claim(&self, entry: Entry) -> bool {
        entry.set_mark(self.mark)
    }

    /// See [`Index::scan`].
    pub fn scan<'a>(&'a self, among: Among, cursor: u64, mut visit: impl FnMut(Entry<'a>)) -> u64 {
        self.index(among).scan(cursor, |address| visit(self.entry(address)))
    }

    pub fn random(&self, among: Among, rng: &mut fastrand::Rng) -> Option<Entry<'_>> {
        self.index(among).random(rng).map(|address| self.entry(address))
    }

    /// Moves the next few entries of a scan, and their values, out of part-empty pages. Returns
    /// how many it looked at.
    pub fn compact(&mut self, cursor: &mut u64) -> usize {
        /// A value of more allocations than this would take too long, and fills its own pages.
        const MOST_PARTS: usize = 256;
        let mut addresses = Vec::new();
        while addresses.len() < 32 {
            *cursor = self.keys.scan(*cursor, |address| {
                entry::prefetch_at(address);
                addresses.push(address);
            });
            if *cursor == 0 {
                break;
            }
        }
        let Table { keys, expiring, slab, .. } = self;
        // SAFETY: the scan gave live entries, and `self` has them to itself. Each copy that the
        // slab reports takes the place of its original in both indexes, and finding a payload by
        // its address reads no entry.
        unsafe {
            let entries = addresses.iter().map(|&address| Entry::at(address));
            let values = entries.clone().filter_map(|entry| entry.content_part().err());
            let values = values.map(|mut value| value.as_mut());
            values.filter(|value| value.drop_cost() <= MOST_PARTS).for_each(Value::compact);
            slab.compact(entries.map(|e| (e.block(), e.size())).collect(), |old, new| {
                let [old, new] = [old, new].map(|block| block.expose_provenance().get() as u64);
                let hash = hash_at(new);
                let found = keys.find(hash, |address| address & !entry::HINTS == old);
                let (position, old) = found.expect("every entry is in the index");
                let new = new | old & entry::HINTS;
                keys.replace(position, new);
                if Entry::at(new).has_deadline() {
                    relist(expiring, hash, Some(old), Some(new));
                }
            });
        }
        addresses.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = Entry<'_>> {
        self.keys.iter().map(|address| self.entry(address))
    }
}

impl Drop for Table {
    fn drop(&mut self) {
        for address in self.keys.iter() {
            // SAFETY: each entry is live, is met once, and is never looked at again.
            unsafe {
                let entry = Entry::at(address);
                if let Err(value) = entry.content_part() {
                    value.drop_in_place();
                }
                self.slab.free(entry.block(), entry.size());
            }
        }
    }
}

/// Sole access to a table, at one key.
pub struct Place<'a> {
    table: &'a mut Table,
    key: &'a [u8],
    hash: u64,
    found: Option<(Position, u64)>,
}

impl<'a> Place<'a> {
    #[inline(always)]
    pub fn key(&self) -> &'a [u8] {
        self.key
    }

    #[inline(always)]
    pub fn entry(&self) -> Option<Entry<'_>> {
        self.found.map(|(_, address)| self.table.entry(address))
    }

    /// Gives rare work a place of its own. Lending this one would keep it out of registers.
    #[inline(always)]
    pub fn lend(&mut self, work: impl FnOnce(Place)) {
        work(Place { table: self.table, ..*self });
        self.found = self.table.search(self.hash, self.key);
    }

    /// The entry, if it was owed to a snapshot, which it no longer is.
    #[inline(always)]
    pub fn claim(&self) -> Option<Entry<'_>> {
        self.entry().filter(|&entry| self.table.claim(entry))
    }

    /// The inline string, to change in place; or else the value.
    #[inline(always)]
    pub fn content_mut(&mut self) -> Option<Result<&mut [u8], &mut Value>> {
        let entry = self.entry()?;
        entry.mark_edited();
        // SAFETY: the result borrows `self`, which has the table to itself.
        unsafe { Some(entry.content_part().map(|mut b| b.as_mut()).map_err(|mut v| v.as_mut())) }
    }

    /// Creates or overwrites the entry, and returns the value that it held unless that was inline.
    #[inline(always)]
    pub fn put(&mut self, content: Content, deadline_ms: Option<i64>, usage: u32) -> Option<Value> {
        let inline_len = match content {
            Content::Inline { bytes, .. } => Some(bytes.len()),
            Content::Value(_) => None,
        };
        assert!(inline_len <= Some(MAX_INLINE));
        let size = entry::size_for(self.key.len(), deadline_ms.is_some(), inline_len);
        let Table { keys, expiring, slab, mark } = &mut *self.table;
        // SAFETY: the old value is moved out before its block is reused or freed. The block
        // that is written has the right size, and both indexes get its address.
        unsafe {
            let old = self.found.map(|(_, address)| Entry::at(address));
            let old_value = old.and_then(|old| old.content_part().err()).map(|value| value.read());
            let listed = self.found.filter(|_| old.is_some_and(Entry::has_deadline));
            let reused = old.filter(|old| old.size() == size).map(Entry::block);
            let block = reused.unwrap_or_else(|| {
                old.inspect(|old| slab.free(old.block(), old.size()));
                slab.allocate(size)
            });
            let address = Entry::write(
                block,
                self.key,
                reused.is_some(),
                deadline_ms,
                content,
                (usage, *mark),
            );
            let position = match self.found {
                Some((position, old)) if old == address => position,
                Some((position, _)) => {
                    keys.replace(position, address);
                    position
                }
                None => keys.insert(self.hash, address, |other| hash_at(other)),
            };
            self.found = Some((position, address));
            let (before, after) = (listed.map(|(_, old)| old), deadline_ms.map(|_| address));
            if before != after {
                relist(expiring, self.hash, before, after);
            }
            old_value
        }
    }

    /// Cuts or zero-pads the inline string if its entry keeps its size that way, and says whether it did.
    #[inline(always)]
    pub fn resize_in_place(&mut self, len: usize) -> bool {
        // SAFETY: `self` has the table to itself, so no reference covers the string.
        self.entry().is_some_and(|entry| unsafe { entry.resize_in_place(len) })
    }

    /// Removes the entry, and returns its value unless that was inline.
    pub fn remove(&mut self) -> Option<Value> {
        let (position, address) = self.found.take()?;
        self.table.keys.remove(position);
        // SAFETY: the entry leaves both indexes, and its value is moved out before it is freed.
        unsafe {
            let entry = Entry::at(address);
            if entry.has_deadline() {
                relist(&mut self.table.expiring, self.hash, Some(address), None);
            }
            let value = entry.content_part().err().map(|value| value.read());
            self.table.slab.free(entry.block(), entry.size());
            value
        }
    }

    /// Changes the deadline of the entry, if there is one.
    pub fn set_deadline(&mut self, deadline_ms: Option<i64>) {
        let Some(entry) = self.entry() else { return };
        let (usage, edited) = (entry.usage(), entry.is_edited());
        if entry.has_deadline() == deadline_ms.is_some() {
            // SAFETY: the entry has room for a deadline, and no reference covers it.
            deadline_ms.inspect(|&ms| unsafe { entry.deadline_part().write_unaligned(ms) });
            return;
        }
        let mut copy = [0; MAX_INLINE];
        let content = match self.content_mut().expect("the entry was just seen") {
            Ok(bytes) => {
                copy[..bytes.len()].copy_from_slice(bytes);
                Content::Inline { bytes: &copy[..bytes.len()], edited }
            }
            Err(value) => Content::Value(std::mem::replace(value, Value::List(Default::default()))),
        };
        self.put(content, deadline_ms, usage);
    }
}

/// Replaces, adds or removes an entry's address in the index of expiring keys.
///
/// # Safety
/// Every address in `expiring` but `before` is that of a live entry.
unsafe fn relist(expiring: &mut Index, hash: u64, before: Option<u64>, after: Option<u64>) {
    let listed = before.and_then(|before| expiring.find(hash, |address| address == before));
    match (listed, after) {
        (Some((position, _)), Some(after)) => expiring.replace(position, after),
        (Some((position, _)), None) => expiring.remove(position),
        // SAFETY: the caller's promise.
        (None, Some(after)) => _ = expiring.insert(hash, after, |other| unsafe { hash_at(other) }),
        (None, None) => {}
    }
}
