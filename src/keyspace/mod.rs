//! The databases: keys, deadlines and eviction. They know nothing of commands.
//!
//! Reads take `&self`, so a command may hold many values at once; a read that meets an expired
//! key reports it missing and leaves it for [`Keyspace::take_changes`] to remove. Writes go
//! through a [`Slot`], which does the bookkeeping.

mod books;
mod compaction;
mod digest;
mod eviction;
mod expiry;
mod guard;
mod reaper;
mod slot;
mod snapshot;
mod table;
mod usage;
mod value;

use std::cell::RefCell;

pub use books::{Change, Deadlines, Key, Stats, What};
pub use compaction::Pass;
pub use guard::{Guard, StringGuard};
pub use slot::{Expiry, Parcel, Slot};
pub use snapshot::Sink;
pub use table::{Among, Clue, Entry};
pub use value::{Collection, Type, Value, ValueRef, WrongType};

use crate::base::memory;
use crate::config::{Config, Events};
use crate::types::hash::Hash;
use crate::types::index;
use crate::types::string::StrRef;
use books::Books;
use table::Table;

#[derive(Default)]
pub struct Db {
    pub table: Table,
    sweep: expiry::Sweep,
    walk: Option<snapshot::Walk>,
    field_deadlines: expiry::FieldDeadlines,
}

impl Db {
    pub fn average_ttl_ms(&self) -> i64 {
        self.sweep.average_ttl_ms
    }

    pub fn hashes_with_deadlines(&self) -> usize {
        self.field_deadlines.len()
    }
}

/// A key that a read did not find, and that needs attention afterwards.
struct Miss {
    db: usize,
    key: Key,
    to_announce: bool,
}

/// All databases, one of which is selected.
pub struct Keyspace {
    dbs: Vec<Db>,
    /// Databases that were flushed before a snapshot had walked them.
    flushed: Vec<Db>,
    books: Books,
    misses: RefCell<Vec<Miss>>,
    pool: eviction::Pool,
    /// The address and length of a key, and its clue. See [`Keyspace::expect`].
    expected: ((usize, usize), Clue),
    /// What the latest read saw of a hash whose expired fields are only hidden.
    visible_hash: Hash,
    /// FLUSHALL has run, and the snapshot on disk has yet to follow.
    pub emptied: bool,
}

#[inline(always)]
fn as_string(entry: Entry<'_>) -> Result<StrRef<'_>, WrongType> {
    if let ValueRef::Str(string) = entry.value() { Ok(string) } else { Err(WrongType) }
}

#[inline(always)]
fn as_collection<T: Collection>(entry: Entry<'_>) -> Result<&T, WrongType> {
    entry.stored().and_then(T::of).ok_or(WrongType)
}

/// Reading.
impl Keyspace {
    /// The time of the running command. It stands still throughout a transaction or script.
    #[inline]
    pub fn now_ms(&self) -> i64 {
        self.books.now_ms
    }

    /// Whether a command that sets this deadline should delete at once instead.
    #[inline]
    pub fn is_past(&self, deadline_ms: i64) -> bool {
        self.books.has_passed(deadline_ms.saturating_sub(1))
    }

    #[inline(always)]
    fn clue_to(&self, key: &[u8]) -> Clue {
        let (place, clue) = self.expected;
        if place == (key.as_ptr().addr(), key.len()) { clue } else { Clue::of(key) }
    }

    /// Looks at a key without counting a use, a hit or a miss.
    #[inline(always)]
    pub fn peek(&self, key: &[u8]) -> Option<Entry<'_>> {
        self.db().table.get(self.clue_to(key), key).filter(|&entry| self.is_live(entry))
    }

    /// Says whether `entry`, of the selected database, has yet to expire.
    #[inline(always)]
    pub fn is_live(&self, entry: Entry) -> bool {
        let expired = self.books.has_expired(entry);
        if expired && self.books.deadlines == Deadlines::Enforced {
            self.note_miss(entry.key(), false);
        }
        !expired
    }

    #[cold]
    fn note_miss(&self, key: &[u8], to_announce: bool) {
        self.misses.borrow_mut().push(Miss { db: self.books.db, key: key.into(), to_announce });
    }

    /// Looks at a key, counting a hit or a miss but not a use.
    #[inline(always)]
    pub fn inspect(&self, key: &[u8]) -> Option<Entry<'_>> {
        let (entry, stats) = (self.peek(key), &self.books.stats);
        if entry.is_some() { &stats.hits } else { &stats.misses }.update(|count| count + 1);
        if entry.is_none() && self.books.published.contains(Events::MISS) {
            self.note_miss(key, true);
        }
        entry
    }

    /// Reads a key of any type.
    #[inline(always)]
    pub fn get(&self, key: &[u8]) -> Option<Entry<'_>> {
        self.inspect(key).inspect(|&entry| self.books.touch(entry))
    }

    #[inline(always)]
    pub fn string(&self, key: &[u8]) -> Result<Option<StrRef<'_>>, WrongType> {
        self.get(key).map(as_string).transpose()
    }

    /// Reads a collection. For a hash, [`Keyspace::hash`] first removes expired fields.
    #[inline]
    pub fn read<T: Collection>(&self, key: &[u8]) -> Result<Option<&T>, WrongType> {
        self.get(key).map(as_collection).transpose()
    }

    #[inline]
    pub fn hash(&mut self, key: &[u8]) -> Result<Option<&Hash>, WrongType> {
        self.expire_fields(key);
        if self.books.deadlines == Deadlines::Hidden && self.db().field_deadlines.len() > 0 {
            return self.without_expired_fields(key);
        }
        self.read(key)
    }

    /// Starts loading a key's bucket. Do so for all of a command's keys before reading any.
    #[inline]
    pub fn prefetch(&self, key: &[u8]) {
        self.db().table.prefetch_bucket(index::hash(key));
    }

    #[inline(always)]
    pub fn db(&self) -> &Db {
        &self.dbs[self.books.db]
    }

    pub fn dbs(&self) -> &[Db] {
        &self.dbs
    }

    pub fn idle_ms(&self, entry: Entry) -> Option<u64> {
        (!self.books.usage.counts_uses).then(|| self.books.usage.idle_ms(entry.usage()))
    }

    pub fn use_count(&self, entry: Entry) -> Option<u8> {
        self.books.usage.counts_uses.then(|| self.books.usage.count(entry.usage()))
    }
}

/// Writing. `event` names the keyspace event that a change publishes.
impl Keyspace {
    /// Opens a key without counting a use, and removes it if it has expired.
    #[inline(always)]
    fn open<'a>(&'a mut self, key: &'a [u8]) -> Slot<'a> {
        let clue = self.clue_to(key);
        let Db { table, field_deadlines, walk, .. } = &mut self.dbs[self.books.db];
        let (mut place, books) = (table.place(clue, key), &mut self.books);
        if let Some(walk) = walk
            && let Some(entry) = place.claim()
        {
            books.sink.as_mut().expect("a walk has a sink").take(walk.number, entry);
        }
        if place.entry().is_some_and(|entry| books.has_expired(entry)) {
            place.lend(|place| Slot { place, books, field_deadlines }.drop_expired_key());
        }
        Slot { place, books, field_deadlines }
    }

    #[inline(always)]
    pub fn slot<'a>(&'a mut self, key: &'a [u8]) -> Slot<'a> {
        let slot = self.open(key);
        slot.entry().inspect(|&entry| slot.books.touch(entry));
        slot
    }

    /// Removes the expired fields of `key`, if it holds a hash.
    #[inline(always)]
    pub fn expire_fields(&mut self, key: &[u8]) {
        if self.db().field_deadlines.len() > 0 && self.books.deadlines == Deadlines::Enforced {
            self.open(key).expire_fields(usize::MAX);
        }
    }

    #[inline(always)]
    fn slot_for<'a, T: Collection>(&'a mut self, key: &'a [u8]) -> Slot<'a> {
        let mut slot = self.slot(key);
        if T::TYPE == Type::Hash {
            slot.expire_fields(usize::MAX);
        }
        slot
    }

    /// Opens a collection for changes, if the key exists.
    #[inline(always)]
    pub fn write<'a, T: Collection>(
        &'a mut self,
        key: &'a [u8],
        event: &'static str,
    ) -> Result<Option<Guard<'a, T>>, WrongType> {
        self.slot_for::<T>(key).write(event)
    }

    /// Opens a collection for changes, creating it if need be. If it is left vacant, the key
    /// is as if it had never been.
    #[inline(always)]
    pub fn write_or_create<'a, T: Collection + Default>(
        &'a mut self,
        key: &'a [u8],
        event: &'static str,
    ) -> Result<Guard<'a, T>, WrongType> {
        self.slot_for::<T>(key).write_or(event, T::default)
    }

    #[inline(always)]
    pub fn write_string<'a>(
        &'a mut self,
        key: &'a [u8],
        event: &'static str,
    ) -> Result<StringGuard<'a>, WrongType> {
        self.slot(key).write_string(event)
    }

    /// Publishes a further keyspace event.
    pub fn announce(&mut self, key: &[u8], class: Events, event: &'static str) {
        self.books.announce(key, class, event);
    }

    /// Empties the selected database, and frees its memory now or on another thread. Each key
    /// counts as a write.
    pub fn flush(&mut self, in_background: bool) {
        let db = &mut self.dbs[self.books.db];
        let keys = db.table.len(Among::All);
        let writes = self.books.writes + keys as u64;
        if db.walk.is_some() {
            self.flushed.push(std::mem::take(db));
        } else if keys > 0 && in_background {
            self.books.reaper.send(Box::new(std::mem::take(db)));
        } else if keys > 0 {
            *db = Db::default();
        }
        self.books.wrote(What::Flushed, b"", Events::empty(), "");
        self.books.writes = writes;
    }

    /// Replaces all data with that of `other`, which has as many databases.
    pub fn adopt(&mut self, other: Keyspace) {
        (0..self.dbs.len()).for_each(|db| self.in_db(db, |keyspace| keyspace.flush(true)));
        self.dbs = other.dbs;
    }

    pub fn swap(&mut self, a: usize, b: usize) {
        self.dbs.swap(a, b);
        for db in [a, b] {
            self.in_db(db, |keyspace| {
                keyspace.books.wrote(What::Swapped, b"", Events::empty(), "")
            });
        }
    }

    /// Runs `work` with another database selected.
    pub fn in_db<R>(&mut self, db: usize, work: impl FnOnce(&mut Keyspace) -> R) -> R {
        let selected = std::mem::replace(&mut self.books.db, db);
        let result = work(self);
        self.books.db = selected;
        result
    }
}

/// For the engine.
impl Keyspace {
    pub fn new(config: &Config) -> Keyspace {
        let mut keyspace = Keyspace {
            dbs: std::iter::repeat_with(Db::default).take(config.databases).collect(),
            flushed: Vec::new(),
            books: Books::default(),
            misses: RefCell::default(),
            pool: eviction::Pool::default(),
            visible_hash: Hash::default(),
            expected: ((0, 0), Clue::of(b"")),
            emptied: false,
        };
        keyspace.configure(config);
        keyspace
    }

    /// Readies a database that is being loaded for so many keys in all.
    pub fn reserve(&mut self, db: usize, among: Among, total: usize) {
        self.dbs[db].table.reserve(among, total);
    }

    pub fn configure(&mut self, config: &Config) {
        self.books.usage.configure(config);
        let events = config.notify_keyspace_events;
        let has_channel = events.intersects(Events::KEYSPACE | Events::KEYEVENT);
        self.books.published = if has_channel { events } else { Events::empty() };
        self.pool = eviction::Pool::default();
    }

    #[inline]
    pub fn set_time(&mut self, now_ms: i64) {
        self.books.now_ms = now_ms;
        self.books.usage.set_time(now_ms);
    }

    pub fn deadlines(&self) -> Deadlines {
        self.books.deadlines
    }

    /// Returns the rule that held before.
    pub fn set_deadlines(&mut self, rule: Deadlines) -> Deadlines {
        std::mem::replace(&mut self.books.deadlines, rule)
    }

    #[inline]
    pub fn selected(&self) -> usize {
        self.books.db
    }

    /// Spares a lookup of this very slice the hashing and the search. Call this again, or
    /// [`Keyspace::expect_nothing`], before its memory can hold other bytes.
    #[inline(always)]
    pub fn expect(&mut self, key: &[u8], clue: Clue) {
        debug_assert_eq!(clue.hash, index::hash(key));
        self.expected = ((key.as_ptr().addr(), key.len()), clue);
    }

    #[inline(always)]
    pub fn expect_nothing(&mut self) {
        self.expected.0 = (0, 0);
    }

    /// Selects a database, and says whether uses of its keys are to count.
    #[inline]
    pub fn select(&mut self, db: usize, touching: bool) {
        (self.books.db, self.books.touching) = (db, touching);
    }

    /// Says whether anyone but subscribers wants to hear of ordinary writes.
    #[inline]
    pub fn record_writes(&mut self, wanted: bool) {
        self.books.recording = wanted || !self.books.published.is_empty();
    }

    /// Counts a write to something that is saved with the keys.
    pub fn count_write(&mut self) {
        self.books.writes += 1;
    }

    /// Counts the two writes just made as one.
    pub fn count_as_one_write(&mut self) {
        self.books.writes -= 1;
    }

    /// How many writes commands have made, ever.
    #[inline]
    pub fn writes(&self) -> u64 {
        self.books.writes
    }

    #[inline]
    pub fn has_changes(&mut self) -> bool {
        !self.books.changes.is_empty() || !self.misses.get_mut().is_empty()
    }

    /// Removes the expired keys that reads have met, and moves all that has happened into the
    /// empty `changes`.
    pub fn take_changes(&mut self, changes: &mut Vec<Change>) {
        for Miss { db, key, to_announce } in self.misses.take() {
            self.in_db(db, |keyspace| {
                if to_announce {
                    keyspace.announce(&key, Events::MISS, "keymiss");
                } else {
                    keyspace.open(&key).expire_fields(usize::MAX);
                }
            });
        }
        std::mem::swap(changes, &mut self.books.changes);
    }

    pub fn stats(&self) -> &Stats {
        &self.books.stats
    }

    pub fn reset_stats(&mut self) {
        self.books.stats = Stats::default();
        self.books.reaper.received = self.pending_frees();
    }

    /// Bytes in use in the whole process, less the room that tables hold ready for new keys.
    pub fn used_bytes(&self) -> usize {
        memory::used_bytes().saturating_sub(self.dbs.iter().map(|db| db.table.idle_bytes()).sum())
    }

    /// Lets go of the copy that the latest read of a partly expired hash left.
    pub fn drop_visible_hash(&mut self) {
        self.books.reaper.discard(Some(std::mem::take(&mut self.visible_hash).into()));
    }

    /// Has another thread give free memory back to the system, which can take a while.
    pub fn release_memory(&self) {
        self.books.reaper.release_memory();
    }

    /// Values that another thread has yet to free.
    pub fn pending_frees(&self) -> usize {
        self.books.reaper.pending()
    }

    pub fn finished_frees(&self) -> usize {
        self.books.reaper.received - self.pending_frees()
    }
}
