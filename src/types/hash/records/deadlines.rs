//! The field deadlines of a large hash, soonest first.
//!
//! An entry names its field by hash, so records may move without notice. The entries are one
//! sorted sequence, cut into blocks that are shared copy-on-write. Deadlines mostly come at the
//! back and go from the front, where a block needs no shifting.

use std::collections::VecDeque;

use triomphe::Arc;

const BLOCK_ENTRIES: usize = 1024;

/// A deadline in milliseconds, and the hash of its field.
pub type Entry = (i64, u64);

#[derive(Clone)]
struct Block {
    /// A copy of the last entry, so that a search reads only the block it ends in.
    last: Entry,
    entries: Arc<VecDeque<Entry>>,
}

impl Block {
    fn new(entries: VecDeque<Entry>) -> Block {
        Block { last: entries[entries.len() - 1], entries: Arc::new(entries) }
    }
}

/// No block is empty. Equal entries are allowed.
#[derive(Clone, Default)]
pub struct Deadlines {
    blocks: VecDeque<Block>,
}

impl Deadlines {
    #[inline]
    pub fn first(&self) -> Option<Entry> {
        self.blocks.front().map(|block| block.entries[0])
    }

    pub fn heap_bytes(&self) -> usize {
        let entries: usize = self.blocks.iter().map(|block| block.entries.capacity()).sum();
        entries * size_of::<Entry>() + self.blocks.capacity() * size_of::<Block>()
    }

    pub fn insert(&mut self, entry: Entry) {
        let Some(last_block) = self.blocks.len().checked_sub(1) else {
            self.blocks.reserve_exact(1);
            return self.blocks.push_back(Block::new([entry].into()));
        };
        let at = self.blocks.partition_point(|block| block.last < entry).min(last_block);
        let block = &mut self.blocks[at];
        let entries = Arc::make_mut(&mut block.entries);
        if entries.len() == entries.capacity() {
            entries.reserve_exact(1 + entries.len() / 4);
        }
        entries.insert(entries.partition_point(|other| *other < entry), entry);
        block.last = block.last.max(entry);
        if entries.len() == BLOCK_ENTRIES {
            let upper = entries.split_off(BLOCK_ENTRIES / 2);
            entries.shrink_to_fit();
            block.last = entries[entries.len() - 1];
            self.blocks.insert(at + 1, Block::new(upper));
        }
    }

    pub fn remove(&mut self, entry: Entry) {
        let at = self.blocks.partition_point(|block| block.last < entry);
        let block = &mut self.blocks[at];
        let entries = Arc::make_mut(&mut block.entries);
        let removed = entries.remove(entries.partition_point(|other| *other < entry));
        assert_eq!(removed, Some(entry), "every deadline has its entry");
        match entries.back() {
            Some(&last) => {
                block.last = last;
                if entries.len() < entries.capacity() / 2 {
                    entries.shrink_to_fit();
                }
            }
            None => {
                self.blocks.remove(at);
                if self.blocks.len() <= self.blocks.capacity() / 4 {
                    self.blocks.shrink_to_fit();
                }
            }
        }
    }
}
