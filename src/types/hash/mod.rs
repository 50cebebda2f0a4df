//! Hashes, whose fields may each have a deadline.

pub(super) mod records;
mod sample;
#[cfg(test)]
mod tests;

use super::packed::{Item, are_distinct};
use super::{CompactLimits, Stored};
pub use records::{NewDeadline, Record};
use records::{Records, Shape};
pub use sample::Population;

#[derive(Clone)]
pub struct Hash(Records);

impl Default for Hash {
    fn default() -> Hash {
        Hash(Records::new(Shape::Pair))
    }
}

impl Hash {
    /// A hash of `records`, in the form that suits them. `None` if a field is repeated.
    pub fn from_records(records: &[Record], limits: CompactLimits) -> Option<Hash> {
        let all = records.iter().copied();
        let built = if records.len() > limits.entries {
            Records::table(all)
        } else if !are_distinct(all.clone().map(|record| record.key)) {
            return None;
        } else if all.clone().all(|record| record.deadline_ms.is_none()) {
            Records::from_distinct(Shape::Pair, all, limits)
        } else {
            let mut soonest_first = records.to_vec();
            soonest_first.sort_by_key(|record| record.deadline_ms.unwrap_or(i64::MAX));
            Records::from_distinct(Shape::Timed, soonest_first.into_iter(), limits)
        };
        (built.len() == records.len()).then_some(Hash(built))
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn get(&self, field: Item) -> Option<Item<'_>> {
        self.record(field).map(|record| record.value)
    }

    #[inline]
    pub fn record(&self, field: Item) -> Option<Record<'_>> {
        self.0.get(field)
    }

    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Record<'_>> + Clone {
        self.0.iter()
    }

    /// Starts loading what a search for `field` reads first.
    #[inline]
    pub fn prefetch(&self, field: Item) {
        self.0.prefetch(field);
    }

    /// Starts loading what it reads next.
    #[inline]
    pub fn prefetch_record(&self, field: Item) {
        self.0.prefetch_record(field);
    }

    /// Prepares for one command's write of this many `fields`.
    #[inline]
    pub fn expect(&mut self, fields: usize, limits: CompactLimits) {
        self.0.expect(fields, limits);
    }

    /// Prepares for a command that deals in deadlines, which Redis shows in the encoding's name.
    pub fn expect_deadlines(&mut self) {
        if let Records::Flat(flat) = &mut self.0 {
            flat.allow_deadlines();
        }
    }

    /// Returns whether the field is new.
    #[inline]
    pub fn set(
        &mut self,
        field: Item,
        value: Item,
        deadline: NewDeadline,
        limits: CompactLimits,
    ) -> bool {
        self.0.put(field, value, deadline, limits)
    }

    /// Does nothing if there is no such field.
    pub fn set_deadline(&mut self, field: Item, deadline_ms: Option<i64>) {
        self.0.set_deadline(field, deadline_ms);
    }

    #[inline]
    pub fn remove(&mut self, field: Item) -> bool {
        self.0.remove(field)
    }

    /// The earliest field deadline; `None` if no field has one. Constant time.
    #[inline]
    pub fn next_deadline_ms(&self) -> Option<i64> {
        self.0.next_deadline_ms()
    }

    /// Removes up to `limit` fields whose deadline is before `now_ms`, naming each to `removed`.
    pub fn remove_expired(&mut self, now_ms: i64, limit: usize, mut removed: impl FnMut(&[u8])) {
        self.0.remove_expired(now_ms, limit, |record| record.key.with_bytes(&mut removed));
    }
}

impl Population for Hash {
    fn records(&self) -> impl ExactSizeIterator<Item = Record<'_>> {
        self.iter()
    }

    fn scan<'a>(&'a self, cursor: u64, visit: impl FnMut(Record<'a>)) -> u64 {
        self.0.scan(cursor, visit)
    }

    fn random(&self, rng: &mut fastrand::Rng) -> Option<Record<'_>> {
        self.0.random(rng)
    }

    fn has_random_access(&self) -> bool {
        !self.0.is_flat()
    }
}

impl Stored for Hash {
    #[inline]
    fn is_vacant(&self) -> bool {
        self.is_empty()
    }

    fn encoding(&self) -> &'static str {
        self.0.encoding()
    }

    fn heap_bytes(&self) -> usize {
        self.0.heap_bytes()
    }

    fn drop_cost(&self) -> usize {
        self.0.drop_cost()
    }

    fn compact(&mut self) {
        self.0.compact();
    }
}
