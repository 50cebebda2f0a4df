//! The large form of a list: a deque of pages, each a deque of blocks.
//!
//! Pages and blocks are shared copy-on-write, so the first write after a snapshot copies the page
//! directory, one page and one block. Each is listed beside its number of elements, so an index is
//! found by two short scans of adjacent counts. No page or block is empty.

use std::collections::VecDeque;

use triomphe::Arc;

use super::End;
use super::block::Block;
use super::entry::{Entries, Entry};
use crate::types::packed::Item;

const PAGE_BLOCKS: usize = if cfg!(test) { 4 } else { 128 };

/// From this size on, a new block is allocated whole, as its room is a small share of the list.
const LONG_BYTES: usize = 256 * 1024;

#[derive(Clone, Default)]
struct Counted<T> {
    len: usize,
    shared: Arc<T>,
}

type Page = VecDeque<Counted<Block>>;

#[derive(Clone, Default)]
pub struct Chain {
    pages: VecDeque<Counted<Page>>,
    len: usize,
    bytes: usize,
}

/// Where a block is.
#[derive(Clone, Copy, Default)]
pub struct Place {
    page: usize,
    slot: usize,
}

/// Which of `parts`, which hold `len` elements, has the one at `index`, and its index there.
fn locate<T>(parts: &VecDeque<Counted<T>>, len: usize, index: usize) -> (usize, usize) {
    fn scan(lens: impl Iterator<Item = usize>, mut skip: usize) -> (usize, usize) {
        for (passed, len) in lens.enumerate() {
            if skip < len {
                return (passed, skip);
            }
            skip -= len;
        }
        unreachable!("the counts of a list's parts add up to its length")
    }
    let lens = parts.iter().map(|part| part.len);
    if index <= len / 2 {
        return scan(lens, index);
    }
    let (passed, skip) = scan(lens.rev(), len - 1 - index);
    let at = parts.len() - 1 - passed;
    (at, parts[at].len - 1 - skip)
}

fn push_at<T>(deque: &mut VecDeque<T>, end: End, value: T) {
    match end {
        End::Front => deque.push_front(value),
        End::Back => deque.push_back(value),
    }
}

impl From<Block> for Counted<Block> {
    fn from(block: Block) -> Counted<Block> {
        Counted { len: block.len(), shared: Arc::new(block) }
    }
}

impl From<Block> for Chain {
    fn from(mut block: Block) -> Chain {
        let mut chain = Chain { pages: VecDeque::with_capacity(1), len: 0, bytes: 0 };
        if block.len() > 0 {
            block.shrink_to_fit();
            chain.push_block(End::Back, block);
        }
        chain
    }
}

impl Chain {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// The size of the entries.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// An estimate that takes every page to be as the middle one.
    pub fn blocks(&self) -> usize {
        self.pages.get(self.pages.len() / 2).map_or(0, |page| page.shared.len()) * self.pages.len()
    }

    /// The entries are counted exactly, and what surrounds them is estimated from a few blocks.
    pub fn heap_bytes(&self) -> usize {
        const SAMPLES: usize = 16;
        const BLOCK_LISTING_BYTES: usize = 48;
        let blocks: usize = self.pages.iter().map(|page| page.shared.len()).sum();
        let Some(page) = self.pages.get(self.pages.len() / 2) else { return size_of::<Chain>() };
        let sample = page.shared.iter().step_by(page.shared.len().div_ceil(SAMPLES));
        let sampled = sample.len();
        // Only a lone huge element leaves more unused, in pages that say nothing of its neighbours.
        let unused = |block: &Block| (block.heap_bytes() - block.bytes()).min(8192);
        let unused: usize = sample.map(|block| unused(&block.shared)).sum();
        size_of::<Chain>() + self.bytes + blocks * (unused / sampled + BLOCK_LISTING_BYTES)
    }

    #[inline]
    pub fn prefetch(&self, end: End) {
        if let Some(place) = self.outermost(end) {
            self.block(place).prefetch(end);
        }
    }

    #[inline]
    fn block(&self, place: Place) -> &Block {
        &self.pages[place.page].shared[place.slot].shared
    }

    /// The place of the block at `end`, if there is one.
    #[inline]
    fn outermost(&self, end: End) -> Option<Place> {
        let page = end.pick(0, self.pages.len().checked_sub(1)?);
        Some(Place { page, slot: end.pick(0, self.pages[page].shared.len() - 1) })
    }

    /// The block that has the element at `index`, and its index there.
    fn locate(&self, index: usize) -> (Place, usize) {
        let (page, index) = locate(&self.pages, self.len, index);
        let (slot, index) = locate(&self.pages[page].shared, self.pages[page].len, index);
        (Place { page, slot }, index)
    }

    /// The next block for a walk that started at `from`.
    fn following(&self, Place { page, slot }: Place, from: End) -> Option<Place> {
        Some(match from {
            End::Front if slot + 1 < self.pages[page].shared.len() => {
                Place { page, slot: slot + 1 }
            }
            End::Front if page + 1 < self.pages.len() => Place { page: page + 1, slot: 0 },
            End::Back if slot > 0 => Place { page, slot: slot - 1 },
            End::Back if page > 0 => {
                Place { page: page - 1, slot: self.pages[page - 1].shared.len() - 1 }
            }
            _ => return None,
        })
    }

    /// Starts a walk `skip` elements from `from`, which must leave some.
    #[inline(always)]
    pub fn walk(&self, from: End, skip: usize) -> (Place, Entries<'_>) {
        if let (0, Some(place)) = (skip, self.outermost(from)) {
            return (place, self.block(place).entries(from));
        }
        let (place, index) = self.locate(from.pick(skip, self.len - 1 - skip));
        let block = self.block(place);
        (place, block.walk(from, from.pick(index, block.len() - 1 - index)))
    }

    /// Carries a walk on into the block after the one at `place`.
    pub fn walk_on(&self, place: Place, from: End) -> Option<(Place, Entries<'_>)> {
        let place = self.following(place, from)?;
        Some((place, self.block(place).entries(from)))
    }

    /// Changes one block, and brings every count up to date.
    #[inline(always)]
    fn edit(&mut self, place: Place, change: impl FnOnce(&mut Block)) {
        let page = &mut self.pages[place.page];
        let listed = &mut Arc::make_mut(&mut page.shared)[place.slot];
        let block = Arc::make_mut(&mut listed.shared);
        let old_bytes = block.bytes();
        change(block);
        self.bytes = self.bytes - old_bytes + block.bytes();
        self.len = self.len - listed.len + block.len();
        page.len = page.len - listed.len + block.len();
        listed.len = block.len();
    }

    fn insert_block(&mut self, place: Place, block: Block) {
        let page = &mut self.pages[place.page];
        page.len += block.len();
        self.len += block.len();
        self.bytes += block.bytes();
        Arc::make_mut(&mut page.shared).insert(place.slot, block.into());
    }

    /// Leaves the page in place even if it is now empty.
    fn remove_block(&mut self, place: Place) -> Arc<Block> {
        let page = &mut self.pages[place.page];
        let listed = Arc::make_mut(&mut page.shared).remove(place.slot).expect("a listed block");
        page.len -= listed.len;
        self.len -= listed.len;
        self.bytes -= listed.shared.bytes();
        listed.shared
    }

    fn push_block(&mut self, end: End, block: Block) {
        let outer = self.outermost(end);
        if outer.is_none_or(|place| self.pages[place.page].shared.len() >= PAGE_BLOCKS) {
            push_at(&mut self.pages, end, Counted::default());
        }
        let page = end.pick(0, self.pages.len() - 1);
        self.insert_block(Place { page, slot: end.pick(0, self.pages[page].shared.len()) }, block);
    }

    #[inline(always)]
    pub fn push(&mut self, end: End, entry: Entry) {
        match self.outermost(end) {
            Some(place) if self.block(place).has_room(entry.bytes) => {
                self.edit(place, |block| block.push(end, entry));
            }
            _ => self.push_in_new_block(end, entry),
        }
    }

    fn push_in_new_block(&mut self, end: End, entry: Entry) {
        let mut expected_bytes = 0;
        if let Some(full) = self.outermost(end) {
            if self.bytes >= LONG_BYTES {
                expected_bytes = self.block(full).bytes();
            }
            // A block of one was made to measure, and may be too large to copy.
            if self.block(full).len() > 1 || self.block(full).has_room(0) {
                self.edit(full, Block::shrink_to_fit);
            }
        }
        self.push_block(end, Block::starting_with(entry, end, expected_bytes));
    }

    /// Removes `count` elements at `end`, or all if there are no more.
    #[inline(always)]
    pub fn discard(&mut self, end: End, mut count: usize) {
        while let (1.., Some(place)) = (count, self.outermost(end)) {
            if count < self.block(place).len() {
                return self.edit(place, |block| block.discard(end, count));
            }
            count -= self.remove_block(place).len();
            if self.pages[place.page].len == 0 {
                self.pages.remove(place.page);
            }
        }
    }

    /// Puts `entry` before the element at `index`, or in its place if `replacing`.
    pub fn put(&mut self, index: usize, entry: Entry, replacing: bool) {
        let (place, index) = self.locate(index);
        let block = self.block(place);
        let replaced = replacing.then(|| block.walk(End::Front, index).next()).flatten();
        let growth = entry.bytes.saturating_sub(replaced.map_or(0, |old| Entry::new(old).bytes));
        if block.has_room(growth) {
            return self.edit(place, |block| {
                block.put(index, entry, replacing);
                block.release_room();
            });
        }
        let alone = Block::starting_with(entry, End::Back, 0);
        if index == 0 && !replacing {
            self.insert_block(place, alone);
        } else {
            let old = self.remove_block(place);
            let after = old.part(End::Back, old.len() - index - usize::from(replacing));
            for part in [after, alone, old.part(End::Front, index)] {
                if part.len() > 0 {
                    self.insert_block(place, part);
                }
            }
        }
        self.merge_neighbours(place.page, place.slot.saturating_sub(1), 4);
        self.split_if_long(place.page);
    }

    /// Tries `pairs` adjacent pairs of a page's blocks, from `slot` on, and joins those that fit.
    /// A page that is left with few blocks gives back its room.
    fn merge_neighbours(&mut self, page: usize, mut slot: usize, pairs: usize) {
        for _ in 0..pairs {
            if slot + 1 >= self.pages[page].shared.len() {
                break;
            }
            let (first, second) = (Place { page, slot }, Place { page, slot: slot + 1 });
            if self.block(first).has_room(self.block(second).bytes()) {
                let second = self.remove_block(second);
                self.edit(first, |block| block.append(&second));
            } else {
                slot += 1;
            }
        }
        let blocks = &mut self.pages[page].shared;
        if blocks.len() <= blocks.capacity() / 4 {
            Arc::make_mut(blocks).shrink_to_fit();
        }
    }

    fn split_if_long(&mut self, page: usize) {
        let first = &mut self.pages[page];
        if first.shared.len() > PAGE_BLOCKS {
            let blocks = Arc::make_mut(&mut first.shared);
            let second = blocks.split_off(blocks.len() / 2);
            blocks.shrink_to_fit();
            let len = second.iter().map(|block| block.len).sum();
            first.len -= len;
            self.pages.insert(page + 1, Counted { len, shared: Arc::new(second) });
        }
    }

    /// Removes the first `limit` elements from `from` that equal `needle`.
    pub fn remove_matching(&mut self, needle: Item, from: End, limit: usize) {
        let stop_len = self.len.saturating_sub(limit);
        let mut pages_passed = 0;
        while self.len > stop_len && pages_passed < self.pages.len() {
            let page = from.pick(pages_passed, self.pages.len() - 1 - pages_passed);
            self.remove_matching_in(page, needle, from, stop_len);
            if self.pages[page].len == 0 {
                self.pages.remove(page);
            } else {
                pages_passed += 1;
            }
        }
    }

    fn remove_matching_in(&mut self, page: usize, needle: Item, from: End, stop_len: usize) {
        let (mut passed, mut passed_at_first_match) = (0, None);
        while self.len > stop_len && passed < self.pages[page].shared.len() {
            let slot = from.pick(passed, self.pages[page].shared.len() - 1 - passed);
            let place = Place { page, slot };
            let matches = self.block(place).find(needle, from, self.len - stop_len);
            if matches.count() > 0 {
                passed_at_first_match.get_or_insert(passed);
            }
            if matches.count() == self.block(place).len() {
                self.remove_block(place);
                continue;
            }
            if matches.count() > 0 {
                self.edit(place, |block| {
                    block.remove(&matches);
                    block.release_room();
                });
            }
            passed += 1;
        }
        if let Some(first) = passed_at_first_match {
            let slot = from.pick(first, self.pages[page].shared.len() - passed);
            self.merge_neighbours(page, slot.saturating_sub(1), passed - first + 1);
        }
    }

    /// All the elements in one block, which they must fit.
    pub fn to_block(&self) -> Block {
        let mut joined = Block::default();
        for block in self.pages.iter().flat_map(|page| page.shared.iter()) {
            joined.append(&block.shared);
        }
        joined
    }

    /// How many blocks the pages have room for.
    #[cfg(test)]
    pub fn block_slots(&self) -> usize {
        self.pages.iter().map(|page| page.shared.capacity()).sum()
    }

    #[cfg(test)]
    pub fn check_counts(&self) {
        let mut bytes = 0;
        for page in &self.pages {
            assert!((1..=PAGE_BLOCKS).contains(&page.shared.len()));
            assert_eq!(page.len, page.shared.iter().map(|block| block.len).sum::<usize>());
            for block in page.shared.iter() {
                assert!(block.len > 0 && block.len == block.shared.len());
                bytes += block.shared.bytes();
            }
        }
        assert_eq!((self.len, self.bytes), (self.pages.iter().map(|page| page.len).sum(), bytes));
    }
}
