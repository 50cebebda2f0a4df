//! A stream's entries, and the counters that remember those it no longer has.

use super::Id;
use super::block::{Block, BlockLimits, Entry, NewFields};
use super::tree::Tree;

/// What a stream remembers of its past.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct History {
    /// Every new id must be above this one, which is at least that of any entry.
    pub last_id: Id,
    /// The greatest id deleted by name. Trimming does not count.
    pub max_deleted_id: Id,
    pub entries_added: u64,
}

/// Which entries a trim keeps.
#[derive(Clone, Copy, Debug)]
pub enum Keep {
    Newest(usize),
    From(Id),
}

#[derive(Clone, Copy, Debug)]
pub enum Precision {
    Exact,
    /// Removes only whole blocks, and no more than `limit` entries.
    WholeBlocks {
        limit: usize,
    },
}

#[derive(Clone, Default)]
pub struct Entries {
    /// Keyed by base id. Every block has a live entry.
    blocks: Tree<Id, Block>,
    len: usize,
    block_bytes: usize,
    pub history: History,
}

impl Entries {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    /// The blocks, and about as many more as the index over them has nodes.
    pub fn node_count(&self) -> usize {
        self.blocks.len() + self.blocks.nodes().max(1)
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.block_bytes + self.blocks.heap_bytes()
    }

    /// The id of the oldest entry, or 0-0 if there is none.
    #[inline]
    pub fn first_id(&self) -> Id {
        self.blocks.first().map_or(Id::MIN, |(base, block)| block.first_live_id(*base))
    }

    pub fn last(&self) -> Option<Entry<'_>> {
        self.range_reversed(Id::MIN, Id::MAX).next()
    }

    #[inline]
    pub fn get(&self, id: Id) -> Option<Entry<'_>> {
        let (base, block) = self.blocks.floor(&id)?;
        block.entry(*base, block.find(*base, id)?)
    }

    /// The entries from `start` to `end`, both included, oldest first.
    #[inline]
    pub fn range(&self, start: Id, end: Id) -> impl Iterator<Item = Entry<'_>> {
        let first_base = self.blocks.floor(&start).map_or(start, |(base, _)| *base);
        let blocks = self.blocks.iter_from(first_base).take_while(move |(base, _)| *base <= end);
        blocks.flat_map(move |slot| within(slot, start, end))
    }

    /// The entries from `start` to `end`, both included, newest first.
    pub fn range_reversed(&self, start: Id, end: Id) -> impl Iterator<Item = Entry<'_>> {
        let blocks = self.blocks.iter_down_from(end);
        let blocks = blocks.take_while(move |(base, block)| block.last_id(*base) >= start);
        blocks.flat_map(move |slot| within(slot, start, end).rev())
    }

    /// Every entry, block by block.
    pub fn blocks(&self) -> impl Iterator<Item = impl Iterator<Item = Entry<'_>> + Clone> {
        self.blocks.iter().map(|slot| within(slot, Id::MIN, Id::MAX))
    }

    /// Adds an entry, whose id must be above the last.
    #[inline]
    pub fn append<'a>(
        &mut self,
        id: Id,
        fields: &NewFields<impl Iterator<Item = &'a [u8]> + Clone>,
        limits: BlockLimits,
    ) {
        assert!(id > self.history.last_id, "stream ids only rise");
        self.history.last_id = id;
        self.history.entries_added = self.history.entries_added.saturating_add(1);
        self.len += 1;
        let mut previous_bytes = 0;
        if let Some((&base, tail)) = self.blocks.last_mut() {
            // The last id can be set back to below the deleted entries that end this block.
            if tail.last_id(base) >= id {
                tail.forget_deleted_from(base, id);
            }
            let is_full = tail.is_full_for(fields, limits);
            previous_bytes = tail.heap_bytes();
            if is_full {
                tail.shrink();
            } else {
                tail.push(base, id, fields);
            }
            self.block_bytes = self.block_bytes + tail.heap_bytes() - previous_bytes;
            if !is_full {
                return;
            }
            previous_bytes = tail.heap_bytes() * 9 / 8;
        }
        let mut block = Block::new(fields, previous_bytes);
        block.push(id, id, fields);
        self.block_bytes += block.heap_bytes();
        self.blocks.insert(id, block);
    }

    /// Deletes an entry, and says whether it was there.
    pub fn delete(&mut self, id: Id) -> bool {
        let Some(&(base, ref block)) = self.blocks.floor(&id) else { return false };
        let Some(index) = block.find(base, id) else { return false };
        if block.live() == 1 {
            self.remove_block(base);
        } else {
            self.blocks.get_mut(&base).expect("the block was just found").delete(index);
            self.len -= 1;
        }
        self.history.max_deleted_id = self.history.max_deleted_id.max(id);
        true
    }

    fn remove_block(&mut self, base: Id) {
        let block = self.blocks.remove(&base).expect("the block was just found");
        self.len -= block.live();
        self.block_bytes -= block.heap_bytes();
    }

    /// Removes old entries, and returns how many.
    #[inline]
    pub fn trim(&mut self, keep: Keep, precision: Precision) -> usize {
        let old_len = self.len;
        while let Some(&(base, ref block)) = self.blocks.first() {
            let goes = match keep {
                Keep::Newest(len) => self.len - block.live() >= len,
                Keep::From(id) => block.last_id(base) < id,
            };
            let removed = old_len - self.len + block.live();
            if !goes || matches!(precision, Precision::WholeBlocks { limit } if removed > limit) {
                break;
            }
            self.remove_block(base);
        }
        if let Precision::Exact = precision {
            self.trim_first_block(keep);
        }
        old_len - self.len
    }

    fn trim_first_block(&mut self, keep: Keep) {
        let Some((&base, block)) = self.blocks.first_mut() else { return };
        while match keep {
            Keep::Newest(len) => self.len > len,
            Keep::From(id) => block.first_live_id(base) < id,
        } {
            if block.live() == 1 {
                return self.remove_block(base);
            }
            block.delete_first();
            self.len -= 1;
        }
    }
}

#[inline]
fn within(
    &(base, ref block): &(Id, Block),
    start: Id,
    end: Id,
) -> impl DoubleEndedIterator<Item = Entry<'_>> + Clone {
    block.indexes(base, start, end).filter_map(move |index| block.entry(base, index))
}
