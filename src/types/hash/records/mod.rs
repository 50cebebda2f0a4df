//! Records found by key: what a hash is made of, and a set that is not all integers.
//!
//! They start [`Flat`], and become a [`Table`] for good when they pass the limits in
//! the settings. A table costs a few hundred bytes however little it holds, so a handful of
//! records that are merely too long stay flat, and only their encoding's name changes.

mod deadlines;
mod flat;
mod pages;
mod record;
mod table;

use smallvec::SmallVec;
use triomphe::Arc;

use crate::types::packed::{Item, Packed};
use crate::types::{CompactLimits, Stored};
use flat::Flat;
use pages::Runs;
pub use record::{NOTHING, NewDeadline, Record, Shape};
use table::Table;

const MAX_OUTGROWN_RECORDS: usize = 32;
const MAX_OUTGROWN_BYTES: usize = 8 << 10;

/// Whether `item` is too long for a listpack.
#[inline]
fn is_long(item: Item, limits: CompactLimits) -> bool {
    const MAX_INT_TEXT_BYTES: usize = 20;
    match item {
        Item::Text(text) => text.len() > limits.value_bytes,
        Item::Int(_) => {
            limits.value_bytes < MAX_INT_TEXT_BYTES && item.text_len() > limits.value_bytes
        }
    }
}

/// The one rule for which form to use.
#[inline]
fn stays_flat(len: usize, bytes: usize, outgrown: bool, limits: CompactLimits) -> bool {
    len <= limits.entries
        && bytes <= Packed::MAX_BYTES
        && (!outgrown || len <= MAX_OUTGROWN_RECORDS && bytes <= MAX_OUTGROWN_BYTES)
}

#[derive(Clone)]
pub enum Records {
    Flat(Flat),
    Table(Arc<Table>),
}

impl Records {
    pub fn new(shape: Shape) -> Records {
        Records::Flat(Flat::new(shape))
    }

    /// The form that suits `records`, whose keys are distinct. They are in a flat form's order.
    pub fn from_distinct<'a>(
        shape: Shape,
        records: impl ExactSizeIterator<Item = Record<'a>> + Clone,
        limits: CompactLimits,
    ) -> Records {
        if records.len() <= limits.entries {
            let is_long = |item| is_long(item, limits);
            let outgrown = records.clone().any(|it| is_long(it.key) || is_long(it.value));
            let bytes = records.clone().map(Record::packed_bytes).sum();
            if stays_flat(records.len(), bytes, outgrown, limits) {
                let mut flat = Flat::of(shape, records);
                flat.outgrown = outgrown;
                return Records::Flat(flat);
            }
        }
        Records::table(records)
    }

    pub fn table<'a>(records: impl ExactSizeIterator<Item = Record<'a>>) -> Records {
        let capacity = records.len();
        Records::Table(Arc::new(Table::build(records, capacity)))
    }

    #[cold]
    fn become_table(&mut self) {
        *self = Records::table(self.iter());
    }

    /// Leaves the compact form ahead of a write of more `records` than it may hold. As in Redis,
    /// that happens even if they turn out to be repeats.
    #[inline]
    pub fn expect(&mut self, records: usize, limits: CompactLimits) {
        if records > limits.entries && self.is_flat() {
            self.become_table();
        }
    }

    #[inline]
    pub fn is_flat(&self) -> bool {
        matches!(self, Records::Flat(_))
    }

    #[inline]
    pub fn len(&self) -> usize {
        match self {
            Records::Flat(flat) => flat.len(),
            Records::Table(table) => table.len(),
        }
    }

    #[inline]
    pub fn iter(&self) -> Iter<'_> {
        match self {
            Records::Flat(flat) => Iter::of_flat(flat),
            Records::Table(table) => Iter::of_table(table),
        }
    }

    #[inline]
    pub fn get(&self, key: Item) -> Option<Record<'_>> {
        match self {
            Records::Flat(flat) => flat.get(key),
            Records::Table(table) => table.get(key),
        }
    }

    /// Starts loading what a search for `key` reads first.
    #[inline]
    pub fn prefetch(&self, key: Item) {
        match self {
            Records::Flat(flat) => flat.prefetch(),
            Records::Table(table) => table.prefetch(key),
        }
    }

    /// Starts loading what the search reads next.
    #[inline]
    pub fn prefetch_record(&self, key: Item) {
        if let Records::Table(table) = self {
            table.prefetch_present(key);
        }
    }

    /// A record chosen uniformly.
    pub fn random(&self, rng: &mut fastrand::Rng) -> Option<Record<'_>> {
        match self {
            Records::Flat(flat) => self.iter().nth(rng.usize(..flat.len().max(1))),
            Records::Table(table) => table.random(rng),
        }
    }

    /// Visits a few records, or all of a flat form, and returns the next cursor.
    pub fn scan<'a>(&'a self, cursor: u64, visit: impl FnMut(Record<'a>)) -> u64 {
        if let Records::Table(table) = self {
            return table.scan(cursor, visit);
        }
        self.iter().for_each(visit);
        0
    }

    /// Returns whether the key is new.
    #[inline]
    pub fn put(
        &mut self,
        key: Item,
        value: Item,
        deadline: NewDeadline,
        limits: CompactLimits,
    ) -> bool {
        let flat = match self {
            Records::Flat(flat) => flat,
            Records::Table(table) => return Arc::make_mut(table).put(key, value, deadline),
        };
        // As in Redis, the limits apply to every write of a field, but only to a new member.
        if flat.shape() == Shape::Key && flat.get(key).is_some() {
            return false;
        }
        flat.outgrown |= is_long(key, limits) || is_long(value, limits);
        let most_bytes = flat.run().len() + key.packed_bytes() + value.packed_bytes();
        if !stays_flat(flat.len(), most_bytes, flat.outgrown, limits) {
            self.become_table();
            return self.put(key, value, deadline, limits);
        }
        let is_new = if flat.shape() == Shape::Key {
            flat.add(Record::member(key));
            true
        } else {
            flat.put(key, value, deadline)
        };
        if !stays_flat(flat.len(), flat.run().len(), flat.outgrown, limits) {
            self.become_table();
        }
        is_new
    }

    /// Does nothing if there is no such key.
    pub fn set_deadline(&mut self, key: Item, deadline_ms: Option<i64>) {
        if let (Records::Table(table), Some(deadline_ms)) = (&mut *self, deadline_ms)
            && Arc::make_mut(table).try_move_deadline(key, deadline_ms).is_some()
        {
            return;
        }
        let Some(old) = self.get(key) else { return };
        let mut copy = SmallVec::<u8, 128>::new();
        copy.resize(old.value.packed_bytes(), 0);
        old.value.write(&mut copy);
        let value = Item::read(&copy).0;
        match self {
            Records::Flat(flat) => flat.put(key, value, deadline_ms.into()),
            Records::Table(table) => Arc::make_mut(table).put(key, value, deadline_ms.into()),
        };
    }

    #[inline]
    pub fn remove(&mut self, key: Item) -> bool {
        match self {
            Records::Flat(flat) => flat.remove(key),
            Records::Table(table) => Arc::make_mut(table).remove(key),
        }
    }

    /// Removes a record chosen uniformly, showing it to `removed` first.
    pub fn remove_random(&mut self, rng: &mut fastrand::Rng, removed: impl FnMut(Record)) {
        match self {
            Records::Flat(flat) if flat.len() == 0 => {}
            Records::Flat(flat) => flat.remove_range(rng.usize(..flat.len()), 1, removed),
            Records::Table(table) => Arc::make_mut(table).remove_random(rng, removed),
        }
    }

    #[inline]
    pub fn next_deadline_ms(&self) -> Option<i64> {
        match self {
            Records::Flat(flat) => flat.next_deadline_ms(),
            Records::Table(table) => table.next_deadline_ms(),
        }
    }

    pub fn remove_expired(&mut self, now_ms: i64, limit: usize, mut removed: impl FnMut(Record)) {
        let is_past = |deadline_ms: Option<i64>| deadline_ms.is_some_and(|ms| ms < now_ms);
        match self {
            Records::Flat(flat) => {
                let expired = Iter::of_flat(flat).take_while(|record| is_past(record.deadline_ms));
                flat.remove_range(0, expired.take(limit).count(), removed);
            }
            Records::Table(table) => {
                for _ in 0..limit {
                    if !is_past(table.next_deadline_ms()) {
                        break;
                    }
                    Arc::make_mut(table).remove_soonest(&mut removed);
                }
            }
        }
    }
}

impl Stored for Records {
    #[inline]
    fn is_vacant(&self) -> bool {
        self.len() == 0
    }

    fn encoding(&self) -> &'static str {
        match self {
            Records::Flat(flat) if !flat.outgrown && flat.shape() == Shape::Timed => "listpackex",
            Records::Flat(flat) if !flat.outgrown => "listpack",
            _ => "hashtable",
        }
    }

    fn heap_bytes(&self) -> usize {
        match self {
            Records::Flat(flat) => flat.heap_bytes(),
            Records::Table(table) => table.heap_bytes(),
        }
    }

    fn drop_cost(&self) -> usize {
        match self {
            Records::Flat(_) => 1,
            Records::Table(table) => 4 + table.page_count() + table.len() / 512,
        }
    }

    fn compact(&mut self) {
        if let Records::Flat(flat) = self {
            flat.compact();
        }
    }
}

/// Every record, in the order of its bytes.
#[derive(Clone)]
pub struct Iter<'a> {
    run: &'a [u8],
    /// `None` in a table, where each record gives its own.
    shape: Option<Shape>,
    later_runs: Runs<'a>,
    left: usize,
}

impl<'a> Iter<'a> {
    #[inline]
    fn of_flat(flat: &'a Flat) -> Iter<'a> {
        let shape = Some(flat.shape());
        Iter { run: flat.run(), shape, later_runs: Runs::default(), left: flat.len() }
    }

    #[inline]
    fn of_table(table: &'a Table) -> Iter<'a> {
        Iter { run: &[], shape: None, later_runs: table.runs(), left: table.len() }
    }
}

impl<'a> Iterator for Iter<'a> {
    type Item = Record<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Record<'a>> {
        self.left = self.left.checked_sub(1)?;
        if let Some(shape) = self.shape {
            let (record, bytes) = Record::read(self.run, shape.items());
            self.run = &self.run[bytes..];
            return Some(record);
        }
        loop {
            while self.run.is_empty() {
                self.run = self.later_runs.next()?;
            }
            let (record, bytes) = pages::read(self.run);
            self.run = &self.run[bytes..];
            if record.is_some() {
                return record;
            }
        }
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

impl ExactSizeIterator for Iter<'_> {}
