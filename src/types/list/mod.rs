//! Lists: one block of packed elements when small, and a chain of blocks when large.

mod block;
mod chain;
mod entry;
#[cfg(test)]
mod tests;

use triomphe::Arc;

use self::block::Block;
use self::chain::{Chain, Place};
use self::entry::{Entries, Entry, same};
use super::Stored;
use super::packed::Item;

/// One end of a list. Commands call the front LEFT.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Front,
    Back,
}

impl End {
    #[inline(always)]
    pub fn pick<T>(self, front: T, back: T) -> T {
        match self {
            End::Front => front,
            End::Back => back,
        }
    }

    pub fn opposite(self) -> End {
        self.pick(End::Back, End::Front)
    }
}

/// The size up to which a list is one block.
#[derive(Clone, Copy, Debug)]
pub struct ListLimit {
    entries: usize,
    bytes: usize,
}

impl ListLimit {
    /// From `list-max-listpack-size`: a number of elements (within 8 KiB), or -1 to -5 for 4 to
    /// 64 KiB.
    #[inline]
    pub fn from_setting(setting: i64) -> ListLimit {
        match usize::try_from(setting) {
            Ok(entries) => ListLimit { entries: entries.max(1), bytes: 8192 },
            Err(_) => {
                let bytes = 2048 << setting.unsigned_abs().min(5);
                ListLimit { entries: usize::MAX, bytes: block::MAX_BYTES.min(bytes) }
            }
        }
    }

    /// What Redis's listpack would take, which is what the setting speaks of.
    #[inline]
    fn listpack_bytes(len: usize, bytes: usize) -> usize {
        7 + bytes + len
    }

    /// Like Redis, counts the new element without its overhead.
    #[inline]
    fn admits_another(self, block: &Block, entry: Entry) -> bool {
        let bytes = Self::listpack_bytes(block.len(), block.bytes()) + entry.bytes - 1;
        block.len() < self.entries && bytes <= self.bytes
    }

    /// A chain goes back at half the limit, so that a list near the limit does not flap.
    #[inline]
    fn takes_back(self, chain: &Chain) -> bool {
        let bytes = if self.entries == usize::MAX { self.bytes / 2 } else { self.bytes };
        chain.len() <= self.entries / 2 && Self::listpack_bytes(chain.len(), chain.bytes()) <= bytes
    }
}

#[derive(Clone)]
enum Form {
    Small(Block),
    Large(Arc<Chain>),
}

/// A sequence of byte strings, each under 4 GiB.
#[derive(Clone)]
pub struct List(Form);

impl Default for List {
    #[inline]
    fn default() -> List {
        List(Form::Small(Block::default()))
    }
}

impl List {
    #[inline]
    pub fn len(&self) -> usize {
        match &self.0 {
            Form::Small(block) => block.len(),
            Form::Large(chain) => chain.len(),
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Starts loading what a command at `end` reads first.
    #[inline]
    pub fn prefetch(&self, end: End) {
        match &self.0 {
            Form::Small(block) => block.prefetch(end),
            Form::Large(chain) => chain.prefetch(end),
        }
    }

    /// The element at `end` of a list that is not empty.
    #[inline(always)]
    pub fn outermost(&self, end: End) -> Item<'_> {
        let mut entries = match &self.0 {
            Form::Small(block) => block.entries(end),
            Form::Large(chain) => chain.walk(end, 0).1,
        };
        entries.next().expect("a stored list is not empty")
    }

    pub fn iter(&self) -> Walk<'_> {
        self.walk(End::Front, 0)
    }

    /// The elements from one end to the other, but for the first `skip`.
    #[inline(always)]
    pub fn walk(&self, from: End, skip: usize) -> Walk<'_> {
        match &self.0 {
            _ if skip >= self.len() => Walk { entries: Entries::new(&[], from), rest: None },
            Form::Small(block) => Walk { entries: block.walk(from, skip), rest: None },
            Form::Large(chain) => {
                let (place, entries) = chain.walk(from, skip);
                Walk { entries, rest: Some((chain, place)) }
            }
        }
    }

    #[inline(always)]
    pub fn push(&mut self, end: End, item: Item, limit: ListLimit) {
        let entry = Entry::new(item);
        self.grow_for(entry, limit);
        match &mut self.0 {
            Form::Small(block) => block.push(end, entry),
            Form::Large(chain) => Arc::make_mut(chain).push(end, entry),
        }
    }

    /// Removes `count` elements at `end`, or all if there are no more.
    #[inline(always)]
    pub fn discard(&mut self, end: End, count: usize, limit: ListLimit) {
        match &mut self.0 {
            Form::Small(block) => block.discard(end, count),
            Form::Large(chain) => Arc::make_mut(chain).discard(end, count),
        }
        self.shrink(limit);
    }

    /// Puts `item` where it will have `index`, which is at most the length.
    pub fn insert(&mut self, index: usize, item: Item, limit: ListLimit) {
        if index == self.len() {
            self.push(End::Back, item, limit);
        } else {
            self.put(index, item, false, limit);
        }
    }

    /// Replaces the element at `index`, which must exist.
    pub fn set(&mut self, index: usize, item: Item, limit: ListLimit) {
        self.put(index, item, true, limit);
        self.shrink(limit);
    }

    /// Removes the first `most` elements from `from` that equal `needle`, and says how many.
    pub fn remove(&mut self, needle: Item, from: End, most: usize, limit: ListLimit) -> usize {
        let old_len = self.len();
        match &mut self.0 {
            Form::Small(block) => block.remove(&block.find(needle, from, most)),
            Form::Large(chain) => Arc::make_mut(chain).remove_matching(needle, from, most),
        }
        if self.len() < old_len {
            self.shrink(limit);
        }
        old_len - self.len()
    }

    fn put(&mut self, index: usize, item: Item, replacing: bool, limit: ListLimit) {
        let entry = Entry::new(item);
        self.grow_for(entry, limit);
        match &mut self.0 {
            Form::Small(block) => block.put(index, entry, replacing),
            Form::Large(chain) => Arc::make_mut(chain).put(index, entry, replacing),
        }
    }

    #[inline(always)]
    fn grow_for(&mut self, entry: Entry, limit: ListLimit) {
        if let Form::Small(block) = &mut self.0
            && !limit.admits_another(block, entry)
        {
            self.0 = Form::Large(Arc::new(std::mem::take(block).into()));
        }
    }

    #[inline(always)]
    fn shrink(&mut self, limit: ListLimit) {
        match &mut self.0 {
            Form::Small(block) => block.release_room(),
            Form::Large(chain) if limit.takes_back(chain) => self.0 = Form::Small(chain.to_block()),
            Form::Large(_) => {}
        }
    }
}

impl Stored for List {
    #[inline]
    fn is_vacant(&self) -> bool {
        self.is_empty()
    }

    fn encoding(&self) -> &'static str {
        match self.0 {
            Form::Small(_) => "listpack",
            Form::Large(_) => "quicklist",
        }
    }

    fn heap_bytes(&self) -> usize {
        match &self.0 {
            Form::Small(block) => block.heap_bytes(),
            Form::Large(chain) => chain.heap_bytes(),
        }
    }

    fn drop_cost(&self) -> usize {
        match &self.0 {
            Form::Small(_) => 1,
            Form::Large(chain) => 2 * chain.blocks(),
        }
    }

    fn compact(&mut self) {
        if let Form::Small(block) = &mut self.0 {
            block.compact();
        }
    }
}

/// The elements of a list, in one direction.
#[derive(Clone)]
pub struct Walk<'a> {
    entries: Entries<'a>,
    rest: Option<(&'a Chain, Place)>,
}

impl<'a> Walk<'a> {
    /// How many steps into the walk `needle` is found, each time, looking at `most` elements.
    #[inline]
    pub fn positions(self, needle: Item<'a>, most: usize) -> impl Iterator<Item = usize> + 'a {
        self.take(most).enumerate().filter(move |&(_, item)| same(item, needle)).map(|(at, _)| at)
    }
}

impl<'a> Iterator for Walk<'a> {
    type Item = Item<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Item<'a>> {
        loop {
            if let Some(item) = self.entries.next() {
                return Some(item);
            }
            let (chain, place) = self.rest?;
            let (place, entries) = chain.walk_on(place, self.entries.from)?;
            (self.entries, self.rest) = (entries, Some((chain, place)));
        }
    }
}
