//! Cursors over, and fair samples of, a hash or a set.

use ahash::AHashSet;
use fastrand::Rng;

use super::Record;

/// A collection to draw from. Every record is equally likely in every draw.
pub trait Population {
    fn records(&self) -> impl ExactSizeIterator<Item = Record<'_>>;

    /// Visits a few records, or all of a compact form, and returns the next cursor.
    fn scan<'a>(&'a self, cursor: u64, visit: impl FnMut(Record<'a>)) -> u64;

    /// `None` only if there are no records.
    fn random(&self, rng: &mut Rng) -> Option<Record<'_>>;

    /// Whether [`Population::random`] takes constant time.
    fn has_random_access(&self) -> bool;

    /// Visits `count` different records, or all if there are no more than that.
    fn sample_distinct(&self, count: usize, rng: &mut Rng, mut visit: impl FnMut(Record)) {
        let records = self.records();
        if self.has_random_access() && count < records.len() / 8 {
            let mut seen = AHashSet::with_capacity(count);
            let draws = std::iter::from_fn(|| self.random(rng));
            return draws.filter(|record| seen.insert(record.key)).take(count).for_each(visit);
        }
        // Selection sampling: Knuth, The Art of Computer Programming, 3.4.2, algorithm S.
        let mut wanted = count;
        for (left, record) in (1..=records.len()).rev().zip(records) {
            if wanted == 0 {
                break;
            }
            if wanted >= left || rng.usize(..left) < wanted {
                wanted -= 1;
                visit(record);
            }
        }
    }

    /// An endless run of independent draws, made ready for about `count` of them.
    fn draws(&self, count: usize, mut rng: Rng) -> impl Iterator<Item = Record<'_>> + Clone {
        let records = self.records();
        let is_worth_listing = count > if self.has_random_access() { records.len() } else { 2 };
        let listed: Vec<_> = if is_worth_listing { records.collect() } else { Vec::new() };
        std::iter::from_fn(move || rng.choice(&listed).copied().or_else(|| self.random(&mut rng)))
    }
}
