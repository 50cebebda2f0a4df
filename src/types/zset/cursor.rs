//! Ways to walk a sorted set: by rank, an entry at a time, and by score, a block at a time.

use std::ops::Range;

use super::block::View;
use super::{Entry, Form, SortedSet};

/// The entries in a range of ranks.
#[derive(Clone)]
pub struct Entries<'a> {
    set: &'a SortedSet,
    ranks: Range<usize>,
    /// The block last read, and the rank of its first entry.
    block: View<'a>,
    block_rank: usize,
}

impl<'a> Entries<'a> {
    pub(super) fn new(set: &'a SortedSet, ranks: Range<usize>) -> Self {
        Entries { set, ranks, block: View::EMPTY, block_rank: 0 }
    }

    #[inline]
    fn read(&mut self, rank: usize) -> Entry<'a> {
        if rank.wrapping_sub(self.block_rank) >= self.block.len() {
            (self.block, self.block_rank) = self.set.block_of_rank(rank);
        }
        self.block.entry(rank - self.block_rank)
    }
}

impl<'a> Iterator for Entries<'a> {
    type Item = Entry<'a>;

    #[inline]
    fn next(&mut self) -> Option<Entry<'a>> {
        self.ranks.next().map(|rank| self.read(rank))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.ranks.size_hint()
    }
}

impl DoubleEndedIterator for Entries<'_> {
    #[inline]
    fn next_back(&mut self) -> Option<Self::Item> {
        self.ranks.next_back().map(|rank| self.read(rank))
    }
}

impl ExactSizeIterator for Entries<'_> {}

/// A place in a set from which scores are read in contiguous runs.
#[derive(Clone)]
pub struct Cursor<'a> {
    set: &'a SortedSet,
    block: View<'a>,
    block_rank: usize,
    /// Within the block, except at the end of the set.
    position: usize,
    /// The scores of a flat set that stores them as integers.
    widened: Vec<f64>,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(set: &'a SortedSet) -> Self {
        let (block, block_rank) = set.block_of_rank(0);
        let widened = match block.doubles() {
            Some(_) => Vec::new(),
            None => set.iter().map(|(_, score)| score).collect(),
        };
        Cursor { set, block, block_rank, position: 0, widened }
    }

    #[inline]
    fn block_scores(&self) -> &[f64] {
        self.block.doubles().unwrap_or(&self.widened)
    }

    /// Moves to the first score that is at least `min`, in either direction.
    #[inline]
    pub fn seek(&mut self, min: f64) {
        if !matches!(self.block_scores(), [first, .., last] if *first < min && min <= *last) {
            (self.block, self.block_rank) = self.set.block_of_entry((b"", min));
        }
        self.position = self.block.count_below(min);
        if self.position == self.block.len() {
            self.next_run();
        }
    }

    /// Asks for the scores that [`Cursor::seek`] would search, so that several seeks can wait for
    /// memory together.
    #[inline]
    pub fn prefetch(&self, min: f64) {
        if let Form::Skiplist(list) = &self.set.0 {
            list.prefetch_score(min);
        }
    }

    /// The number of entries before the cursor.
    #[inline]
    pub fn rank(&self) -> usize {
        self.block_rank + self.position
    }

    /// The scores from the cursor to the end of its block. Empty only at the end of the set.
    #[inline]
    pub fn scores(&self) -> &[f64] {
        &self.block_scores()[self.position..]
    }

    /// The member that has `self.scores()[offset]`.
    #[inline]
    pub fn member(&self, offset: usize) -> &'a [u8] {
        self.block.member(self.position + offset)
    }

    /// Moves past all of [`Cursor::scores`].
    pub fn next_run(&mut self) {
        let rank = self.block_rank + self.block.len();
        if rank < self.set.len() {
            (self.block, self.block_rank) = self.set.block_of_rank(rank);
        }
        self.position = rank - self.block_rank;
    }
}
