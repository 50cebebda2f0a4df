//! Sorted sets: distinct members in the order of their scores, then of their bytes.
//!
//! A small set is one [`Block`], searched by a byte of each member's hash. A large one is a
//! [`Skiplist`] of such blocks. A score is never NaN.

pub mod algebra;
mod block;
mod cursor;
mod lanes;
mod pages;
mod skiplist;
#[cfg(test)]
mod tests;

use std::cmp::Ordering;
use std::ops::Range;

use triomphe::Arc;

use self::block::{ADDRESSABLE, Block, View, WHOLE, Width};
pub use self::cursor::{Cursor, Entries};
use self::skiplist::Skiplist;
use super::slices::partition_point;
use super::{CompactLimits, Stored, index};

/// A member and its score.
pub type Entry<'a> = (&'a [u8], f64);

/// The order of a sorted set.
#[inline]
pub fn compare(a: &Entry, b: &Entry) -> Ordering {
    a.1.partial_cmp(&b.1).unwrap_or(Ordering::Equal).then_with(|| a.0.cmp(b.0))
}

/// The conditions of `ZADD`. The default adds or overwrites.
#[derive(Clone, Copy, Debug, Default)]
pub struct AddRule {
    pub only_new: bool,
    pub only_existing: bool,
    /// Holds back a change of score, but not a new member. So does `only_less`.
    pub only_greater: bool,
    pub only_less: bool,
    /// The number given is added to the member's score.
    pub increment: bool,
}

/// What [`SortedSet::add`] did, with the member's score afterwards.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Added(f64),
    Changed(f64),
    Unchanged(f64),
    Refused,
    /// The increment would add opposite infinities.
    NotANumber,
}

impl AddRule {
    #[inline]
    fn decide(self, current: Option<f64>, given: f64) -> Outcome {
        let Some(current) = current else {
            return if self.only_existing { Outcome::Refused } else { Outcome::Added(given) };
        };
        let score = if self.increment { current + given } else { given };
        if self.only_new {
            Outcome::Refused
        } else if score.is_nan() {
            Outcome::NotANumber
        } else if (self.only_greater && score <= current) || (self.only_less && score >= current) {
            Outcome::Refused
        } else if score == current {
            Outcome::Unchanged(score)
        } else {
            Outcome::Changed(score)
        }
    }
}

#[derive(Clone)]
pub struct SortedSet(Form);

#[derive(Clone)]
enum Form {
    Flat(Block),
    Skiplist(Arc<Skiplist>),
}

impl Default for SortedSet {
    fn default() -> Self {
        SortedSet(Form::Flat(Block::new(Width::Short)))
    }
}

/// Whether a set of this size keeps the flat form, which has bounds of its own.
fn is_small(len: usize, member_bytes: usize, longest: usize, limits: CompactLimits) -> bool {
    len <= limits.entries && longest <= limits.value_bytes && member_bytes < ADDRESSABLE
}

#[inline]
fn flat_tag(member: &[u8]) -> u8 {
    index::hash(member) as u8
}

/// The score as the flat form keeps it: like Redis's, it drops the sign of a zero.
#[inline]
fn flat_score(score: f64) -> f64 {
    score + 0.0
}

impl SortedSet {
    /// A set of entries in any order, whose members are distinct.
    pub fn from_entries(mut entries: Vec<Entry>, limits: CompactLimits) -> SortedSet {
        entries.sort_unstable_by(compare);
        let lengths = entries.iter().map(|(member, _)| member.len());
        let (member_bytes, longest) = (lengths.clone().sum(), lengths.max().unwrap_or(0));
        if !is_small(entries.len(), member_bytes, longest, limits) {
            return SortedSet(Form::Skiplist(Arc::new(Skiplist::from_sorted(&entries))));
        }
        let entries = entries.iter().map(|&(member, score)| (member, flat_score(score)));
        let width = entries.clone().map(|(_, score)| Width::of(score)).max();
        let mut block = Block::new(width.unwrap_or(Width::Short));
        block.insert_run(0, entries.map(|entry| (entry, flat_tag(entry.0))));
        SortedSet(Form::Flat(block))
    }

    #[inline]
    pub fn len(&self) -> usize {
        match &self.0 {
            Form::Flat(block) => block.len(),
            Form::Skiplist(list) => list.len(),
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn is_flat(&self) -> bool {
        matches!(self.0, Form::Flat(_))
    }

    #[inline]
    pub fn score(&self, member: &[u8]) -> Option<f64> {
        match &self.0 {
            Form::Flat(block) => find_flat(block, member, flat_tag(member)).map(|(_, score)| score),
            Form::Skiplist(list) => list.score(member),
        }
    }

    /// Starts loading what a search for `member` reads first.
    #[inline]
    pub fn prefetch(&self, member: &[u8]) {
        match &self.0 {
            Form::Flat(_) => self.prefetch_flat(),
            Form::Skiplist(list) => list.prefetch(member),
        }
    }

    /// Starts loading what the search reads next.
    #[inline]
    pub fn prefetch_entry(&self, member: &[u8]) {
        if let Form::Skiplist(list) = &self.0 {
            list.prefetch_block(member);
        }
    }

    /// Starts loading a flat set.
    #[inline]
    pub fn prefetch_flat(&self) {
        if let Form::Flat(block) = &self.0 {
            block.prefetch(WHOLE);
        }
    }

    /// The number of entries before `member`, and its score.
    #[inline]
    pub fn rank(&self, member: &[u8]) -> Option<(usize, f64)> {
        match &self.0 {
            Form::Flat(block) => find_flat(block, member, flat_tag(member)),
            Form::Skiplist(list) => list.rank(member),
        }
    }

    /// Prepares for `count` members at once: too many for the flat form end it, as in Redis.
    #[inline]
    pub fn expect(&mut self, count: usize, limits: CompactLimits) {
        if count > limits.entries && self.is_flat() {
            self.leave_flat_form();
        }
    }

    #[cold]
    fn leave_flat_form(&mut self) {
        let list = Skiplist::from_sorted(&self.iter().collect::<Vec<_>>());
        self.0 = Form::Skiplist(Arc::new(list));
    }

    /// Adds `member` or changes its score, as far as `rule` allows.
    pub fn add(
        &mut self,
        member: &[u8],
        score: f64,
        rule: AddRule,
        limits: CompactLimits,
    ) -> Outcome {
        let block = match &mut self.0 {
            Form::Flat(block) => block,
            Form::Skiplist(list) => return Arc::make_mut(list).add(member, score, rule),
        };
        let tag = flat_tag(member);
        let found = find_flat(block, member, tag);
        let outcome = rule.decide(found.map(|(_, current)| current), score);
        let (Outcome::Added(score) | Outcome::Changed(score)) = outcome else {
            return outcome;
        };
        let entry = (member, flat_score(score));
        if let Some((position, _)) = found {
            if block.rescore(position, entry.1) {
                return outcome;
            }
            block.remove(position..position + 1);
        } else if !is_small(
            block.len() + 1,
            block.member_bytes() + member.len(),
            member.len(),
            limits,
        ) {
            self.leave_flat_form();
            return self.add(member, score, AddRule::default(), limits);
        }
        block.insert(block.view().count_before(entry), entry, tag);
        outcome
    }

    /// Removes `member`, and says whether it was there.
    pub fn remove(&mut self, member: &[u8]) -> bool {
        match &mut self.0 {
            Form::Flat(block) => find_flat(block, member, flat_tag(member))
                .map(|(position, _)| block.remove(position..position + 1))
                .is_some(),
            Form::Skiplist(list) => Arc::make_mut(list).remove(member),
        }
    }

    /// Removes the entries at `ranks`, which lie within the set.
    pub fn remove_range(&mut self, ranks: Range<usize>) {
        match &mut self.0 {
            Form::Flat(block) => block.remove(ranks),
            Form::Skiplist(list) if ranks.len() == list.len() => *self = SortedSet::default(),
            Form::Skiplist(list) => Arc::make_mut(list).remove_range(ranks),
        }
    }

    pub fn iter(&self) -> Entries<'_> {
        self.range(0..self.len())
    }

    /// The entries at `ranks`, which lie within the set.
    #[inline]
    pub fn range(&self, ranks: Range<usize>) -> Entries<'_> {
        Entries::new(self, ranks)
    }

    /// The entry at `rank`, which lies within the set.
    pub fn at(&self, rank: usize) -> Entry<'_> {
        let (block, block_rank) = self.block_of_rank(rank);
        block.entry(rank - block_rank)
    }

    /// A cursor at the first entry.
    pub fn cursor(&self) -> Cursor<'_> {
        Cursor::new(self)
    }

    /// How many scores are below `score`, or with `or_equal` not above it.
    pub fn count_below(&self, score: f64, or_equal: bool) -> usize {
        if or_equal && score == f64::INFINITY {
            return self.len();
        }
        let score = if or_equal { score.next_up() } else { score };
        let (block, block_rank) = self.block_of_entry((b"", score));
        block_rank + block.count_below(score)
    }

    /// How many members are before `member`, or with `or_equal` not after it. The answer has a
    /// meaning only if the members are in order, as they are when all scores are equal.
    pub fn count_before_member(&self, member: &[u8], or_equal: bool) -> usize {
        let before = |other: &[u8]| if or_equal { other <= member } else { other < member };
        let mut scores = self.iter().map(|(_, score)| score);
        let Some(score) = scores.next() else { return 0 };
        if scores.next_back() != Some(score) {
            return partition_point(0..self.len(), |rank| before(self.at(rank).0));
        }
        let (block, block_rank) = self.block_of_entry((member, score));
        block_rank + partition_point(0..block.len(), |position| before(block.member(position)))
    }

    /// Visits some entries and gives the cursor to go on from, 0 at the end. A scan from 0 to 0
    /// visits every member that is present throughout. A flat set is visited whole.
    pub fn scan<'a>(&'a self, cursor: u64, visit: impl FnMut(Entry<'a>)) -> u64 {
        match &self.0 {
            Form::Flat(_) => {
                self.iter().for_each(visit);
                0
            }
            Form::Skiplist(list) => list.scan(cursor, visit),
        }
    }

    /// The block that has `rank`, and the rank of its first entry.
    fn block_of_rank(&self, rank: usize) -> (View<'_>, usize) {
        match &self.0 {
            Form::Flat(block) => (block.view(), 0),
            Form::Skiplist(list) => list.block_of_rank(rank),
        }
    }

    /// The block where `entry` is or belongs, and the rank of its first entry.
    #[inline]
    fn block_of_entry(&self, entry: Entry) -> (View<'_>, usize) {
        match &self.0 {
            Form::Flat(block) => (block.view(), 0),
            Form::Skiplist(list) => list.block_of_entry(entry),
        }
    }
}

/// The position and score of `member` in a flat set.
#[inline]
fn find_flat(block: &Block, member: &[u8], tag: u8) -> Option<(usize, f64)> {
    let view = block.view();
    view.find(member, tag).map(|position| (position, view.score(position)))
}

impl Stored for SortedSet {
    fn is_vacant(&self) -> bool {
        self.is_empty()
    }

    fn encoding(&self) -> &'static str {
        match self.0 {
            Form::Flat(_) => "listpack",
            Form::Skiplist(_) => "skiplist",
        }
    }

    fn heap_bytes(&self) -> usize {
        match &self.0 {
            Form::Flat(block) => block.heap_bytes(),
            Form::Skiplist(list) => list.heap_bytes(),
        }
    }

    fn drop_cost(&self) -> usize {
        match &self.0 {
            Form::Flat(_) => 1,
            Form::Skiplist(list) => list.block_count(),
        }
    }

    fn compact(&mut self) {
        if let Form::Flat(block) = &mut self.0 {
            block.compact();
        }
    }
}
