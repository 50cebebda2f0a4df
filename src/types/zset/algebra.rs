//! Unions, intersections and differences of sorted sets and plain sets.
//!
//! Sums of doubles depend on their order, so inputs are folded from the smallest up, as in Redis.

use std::ops::{ControlFlow, Range};

use super::{Entry, SortedSet};
use crate::types::index::{self, Index};
use crate::types::packed::Item;
use crate::types::set::Set;

/// How many members are looked up together, so that they wait for memory together.
const BATCH: usize = 16;

/// The index of a set this small is soon in the cache, and is not worth prefetching.
const MAX_CACHED_LEN: usize = 8192;

#[derive(Clone, Copy)]
pub enum Source<'a> {
    Missing,
    Sorted(&'a SortedSet),
    /// Each member scores 1.
    Plain(&'a Set),
}

impl Source<'_> {
    fn len(self) -> usize {
        match self {
            Source::Missing => 0,
            Source::Sorted(set) => set.len(),
            Source::Plain(set) => set.len(),
        }
    }

    fn score(self, member: &[u8]) -> Option<f64> {
        match self {
            Source::Missing => None,
            Source::Sorted(set) => set.score(member),
            Source::Plain(set) => set.contains(Item::new(member)).then_some(1.0),
        }
    }

    fn prefetch(self, member: &[u8]) {
        match self {
            Source::Missing => {}
            Source::Sorted(set) => set.prefetch(member),
            Source::Plain(set) => set.prefetch(Item::new(member)),
        }
    }

    /// Hands over the entries a few at a time, until `visit` breaks.
    fn in_batches(self, mut visit: impl FnMut(&[Entry]) -> ControlFlow<()>) {
        let mut sizes = (0..self.len()).step_by(BATCH).map(|done| BATCH.min(self.len() - done));
        _ = match self {
            Source::Missing => return,
            Source::Sorted(set) => {
                let mut entries = set.iter();
                sizes.try_for_each(|size| {
                    let batch: [Entry; BATCH] =
                        std::array::from_fn(|_| entries.next().unwrap_or_default());
                    visit(&batch[..size])
                })
            }
            Source::Plain(set) => {
                let (mut members, mut digits) = (set.iter(), [itoa::Buffer::new(); BATCH]);
                sizes.try_for_each(|size| {
                    let batch = digits.each_mut().map(|digits| {
                        (members.next().map_or(&[][..], |member| member.bytes(digits)), 1.0)
                    });
                    visit(&batch[..size])
                })
            }
        };
    }
}

#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub source: Source<'a>,
    pub weight: f64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Aggregate {
    Sum,
    Min,
    Max,
    /// The sum of the weights alone.
    Count,
}

impl Aggregate {
    /// NaN where an infinity meets a zero.
    fn weigh(self, score: f64, weight: f64) -> f64 {
        if self == Aggregate::Count { weight } else { score * weight }
    }

    fn fold(self, total: f64, next: f64) -> f64 {
        match self {
            Aggregate::Sum | Aggregate::Count => or_zero(total + next),
            Aggregate::Min if next < total => next,
            Aggregate::Max if next > total => next,
            _ => total,
        }
    }
}

fn or_zero(score: f64) -> f64 {
    if score.is_nan() { 0.0 } else { score }
}

/// The entries of a result, in no order. They are copies, so a result may replace its input.
#[derive(Default)]
pub struct Combined {
    members: Vec<u8>,
    entries: Vec<(Range<usize>, f64)>,
}

impl Combined {
    fn push(&mut self, (member, score): Entry) {
        self.entries.push((self.members.len()..self.members.len() + member.len(), score));
        self.members.extend_from_slice(member);
    }

    fn member(&self, number: u64) -> &[u8] {
        &self.members[self.entries[number as usize].0.clone()]
    }

    pub fn entries(&self) -> Vec<Entry<'_>> {
        self.entries.iter().map(|(bytes, score)| (&self.members[bytes.clone()], *score)).collect()
    }
}

/// A union in the making.
struct Tally {
    combined: Combined,
    index: Index,
}

impl Tally {
    fn of(inputs: &[Input], aggregate: Aggregate) -> Tally {
        let largest = inputs.iter().map(|input| input.source.len()).max().unwrap_or(0);
        let mut tally =
            Tally { combined: Combined::default(), index: Index::with_capacity(largest) };
        for input in inputs {
            input.source.in_batches(|batch| {
                batch.iter().for_each(|entry| tally.index.prefetch(index::hash(entry.0)));
                for &(member, score) in batch {
                    tally.add((member, or_zero(aggregate.weigh(score, input.weight))), aggregate);
                }
                ControlFlow::Continue(())
            });
        }
        tally
    }

    fn find(&self, member: &[u8], hash: u64) -> Option<usize> {
        let found = self.index.find(hash, |number| self.combined.member(number) == member);
        found.map(|(_, number)| number as usize)
    }

    fn add(&mut self, (member, score): Entry, aggregate: Aggregate) {
        let hash = index::hash(member);
        if let Some(number) = self.find(member, hash) {
            let total = &mut self.combined.entries[number].1;
            *total = aggregate.fold(*total, score);
        } else {
            let hash_of = |number| index::hash(self.combined.member(number));
            self.index.insert(hash, self.combined.entries.len() as u64, hash_of);
            self.combined.push((member, score));
        }
    }
}

pub fn union(inputs: &mut [Input], aggregate: Aggregate) -> Combined {
    inputs.sort_by_key(|input| input.source.len());
    Tally::of(inputs, aggregate).combined
}

/// Hands over each entry of the intersection, until `visit` breaks.
fn intersect(
    inputs: &mut [Input],
    aggregate: Aggregate,
    mut visit: impl FnMut(Entry) -> ControlFlow<()>,
) {
    inputs.sort_by_key(|input| input.source.len());
    let Some((smallest, others)) = inputs.split_first() else { return };
    smallest.source.in_batches(|batch| {
        prefetch(others, batch);
        batch.iter().try_for_each(|&(member, score)| {
            let first = or_zero(aggregate.weigh(score, smallest.weight));
            let total = others.iter().try_fold(first, |total, other| {
                let next = aggregate.weigh(other.source.score(member)?, other.weight);
                Some(aggregate.fold(total, next))
            });
            total.map_or(ControlFlow::Continue(()), |total| visit((member, total)))
        })
    });
}

/// Prepares the first of `others`, the only one that is sure to be asked about every entry.
fn prefetch(others: &[Input], batch: &[Entry]) {
    if let Some(first) = others.first().filter(|first| first.source.len() > MAX_CACHED_LEN) {
        batch.iter().for_each(|entry| first.source.prefetch(entry.0));
    }
}

pub fn intersection(inputs: &mut [Input], aggregate: Aggregate) -> Combined {
    let mut combined = Combined::default();
    intersect(inputs, aggregate, |entry| {
        combined.push(entry);
        ControlFlow::Continue(())
    });
    combined
}

/// The size of the intersection, or `limit` if that is less.
pub fn intersection_len(inputs: &mut [Input], limit: usize) -> usize {
    let mut len = 0;
    intersect(inputs, Aggregate::Count, |_| {
        len += 1;
        if len < limit { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    len.min(limit)
}

/// The entries of the first input whose members are in no other.
pub fn difference(inputs: &[Input]) -> Combined {
    let mut combined = Combined::default();
    let Some((first, others)) = inputs.split_first() else { return combined };
    // Many small inputs are merged first, or the work would be their number times the first's size.
    let merge_cost = others.iter().map(|input| input.source.len()).sum::<usize>() * 2;
    let saved_lookups = first.source.len().saturating_mul(others.len().saturating_sub(1));
    let merged = (merge_cost < saved_lookups).then(|| Tally::of(others, Aggregate::Count));
    let is_elsewhere = |member: &[u8]| match &merged {
        Some(merged) => merged.find(member, index::hash(member)).is_some(),
        None => others.iter().any(|other| other.source.score(member).is_some()),
    };
    first.source.in_batches(|batch| {
        prefetch(others, batch);
        batch.iter().filter(|entry| !is_elsewhere(entry.0)).for_each(|&entry| combined.push(entry));
        ControlFlow::Continue(())
    });
    combined
}
