//! The large form: a skiplist whose nodes are blocks of entries, beside an index of members.
//!
//! A member is stored once, in its block. The index maps its hash to an [`Address`]: the block's
//! id and a tag that no other entry of that block has. So entries shift within a block without
//! the index knowing, and only a move from one block to another updates it.
//!
//! An entry costs its member, 11 bytes in the block and about 10 in the index. A member too long
//! for a block has one to itself. No block is empty, except the only one.

use std::ops::Range;

use smallvec::SmallVec;

use super::block::{Block, ENTRY_BYTES, NODE_ROOM, SCORES, View, WHOLE, Width};
use super::lanes::{Fence, Lanes, Pair, Path};
use super::pages::Pages;
use super::{AddRule, Entry, Outcome};
use crate::base::short;
use crate::types::index::{self, Index, Position};
use crate::types::rebuild;

const MAX_ENTRIES: usize = NODE_ROOM / ENTRY_BYTES;
const _: () = assert!(MAX_ENTRIES < 256, "every entry of a block needs a tag of its own");

/// A block with at most `SHORT_LOAD` joins a neighbour if both come to at most `JOIN_LOAD`.
const SHORT_LOAD: usize = NODE_ROOM / 3;
const JOIN_LOAD: usize = NODE_ROOM * 7 / 8;

/// A set of this few blocks is likely to be in the cache, where loading a whole block for one
/// member costs more than it saves.
const MAX_CACHED_BLOCKS: usize = 128;

fn load_of((member, _): Entry) -> usize {
    ENTRY_BYTES + member.len()
}

#[derive(Clone, Copy)]
struct Address {
    block: u32,
    tag: u8,
}

impl Address {
    fn payload(self) -> u64 {
        u64::from(self.block) << 8 | u64::from(self.tag)
    }

    fn from_payload(payload: u64) -> Address {
        Address { block: (payload >> 8) as u32, tag: payload as u8 }
    }

    #[inline]
    fn locate(self, blocks: &Pages<Block>) -> (View<'_>, usize) {
        let view = blocks[self.block].view();
        (view, memchr::memchr(self.tag, view.tags).expect("an indexed tag is in its block"))
    }

    fn entry(self, blocks: &Pages<Block>) -> Entry<'_> {
        let (view, position) = self.locate(blocks);
        view.entry(position)
    }
}

/// A member that is in the set.
struct Found {
    in_index: Position,
    block: u32,
    position: usize,
    score: f64,
}

#[derive(Clone)]
pub struct Skiplist {
    blocks: Pages<Block>,
    lanes: Lanes,
    index: Index,
    member_bytes: usize,
}

impl Skiplist {
    pub fn from_sorted(entries: &[Entry]) -> Skiplist {
        let mut blocks = Pages::new();
        let lanes = Lanes::new(blocks.insert(Block::new(Width::Double)), 0);
        let index = Index::with_capacity(entries.len());
        let mut list = Skiplist { blocks, lanes, index, member_bytes: 0 };
        while list.len() < entries.len() {
            let (done, rest) = entries.split_at(list.len());
            let mut load = 0;
            let fitting = rest.iter().take_while(|&&entry| {
                load += load_of(entry);
                load <= NODE_ROOM
            });
            list.push_block(done.last().copied(), &rest[..fitting.count().max(1)]);
        }
        list
    }

    /// Adds a block of entries that all follow `last`, the last entry so far.
    fn push_block(&mut self, last: Option<Entry>, entries: &[Entry]) {
        let mut block = Block::new(Width::Double);
        block.insert_run(0, entries.iter().copied().zip(0..));
        self.member_bytes += block.member_bytes();
        let (path, _) = self.lanes.path_to_rank(self.len());
        self.lanes.resize(&path, entries.len() as isize);
        let mut id = path.block;
        if let Some(last) = last {
            id = self.blocks.insert(block);
            self.lanes.split(&path, Fence::between(last, entries[0]), entries.len(), id);
        } else {
            self.blocks[id] = block;
        }
        let hashes = prefetched_hashes(&self.index, entries.iter().map(|entry| entry.0));
        for (hash, tag) in hashes.into_iter().zip(0..) {
            self.enter(hash, Address { block: id, tag });
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.index.len()
    }

    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    /// An estimate: blocks are taken to waste an eighth of their size.
    pub fn heap_bytes(&self) -> usize {
        let in_blocks = self.member_bytes + ENTRY_BYTES * self.len() + 16 * self.block_count();
        size_of::<Skiplist>()
            + in_blocks * 8 / 7
            + self.blocks.heap_bytes()
            + self.lanes.heap_bytes(self.block_count())
            + self.index.heap_bytes()
    }

    #[inline]
    fn find(&self, member: &[u8], hash: u64) -> Option<Found> {
        let (mut position, mut score) = (0, 0.0);
        let (in_index, payload) = self.index.find(hash, |payload| {
            let address = Address::from_payload(payload);
            if self.block_count() > MAX_CACHED_BLOCKS {
                self.blocks[address.block].prefetch(WHOLE);
            }
            let view;
            (view, position) = address.locate(&self.blocks);
            score = view.score(position);
            short::equal(view.member(position), member)
        })?;
        Some(Found { in_index, block: Address::from_payload(payload).block, position, score })
    }

    #[inline]
    pub fn prefetch(&self, member: &[u8]) {
        self.index.prefetch(index::hash(member));
    }

    /// Starts loading the block of `member`, once its bucket has arrived.
    #[inline]
    pub fn prefetch_block(&self, member: &[u8]) {
        if let Some((_, payload)) = self.index.find(index::hash(member), |_| true) {
            self.blocks[Address::from_payload(payload).block].prefetch(WHOLE);
        }
    }

    pub fn score(&self, member: &[u8]) -> Option<f64> {
        self.find(member, index::hash(member)).map(|found| found.score)
    }

    pub fn rank(&self, member: &[u8]) -> Option<(usize, f64)> {
        let Found { position, score, .. } = self.find(member, index::hash(member))?;
        Some((self.lanes.rank(&self.lanes.path_to_entry((member, score))) + position, score))
    }

    pub fn block_of_rank(&self, rank: usize) -> (View<'_>, usize) {
        let (path, position) = self.lanes.path_to_rank(rank);
        let block = &self.blocks[path.block];
        block.prefetch(WHOLE);
        (block.view(), rank - position)
    }

    pub fn block_of_entry(&self, entry: Entry) -> (View<'_>, usize) {
        let path = self.lanes.path_to_entry(entry);
        let block = &self.blocks[path.block];
        block.prefetch(SCORES);
        let rank = self.lanes.rank(&path);
        (block.view(), rank)
    }

    pub fn prefetch_score(&self, score: f64) {
        self.blocks[self.lanes.path_to_entry((b"", score)).block].prefetch(SCORES);
    }

    pub fn scan<'a>(&'a self, cursor: u64, mut visit: impl FnMut(Entry<'a>)) -> u64 {
        self.index.scan(cursor, |payload| visit(Address::from_payload(payload).entry(&self.blocks)))
    }

    pub fn add(&mut self, member: &[u8], score: f64, rule: AddRule) -> Outcome {
        let hash = index::hash(member);
        self.index.prefetch(hash);
        // The way to the new place is found while the index is on its way from memory.
        let early = (!rule.increment).then(|| self.approach((member, score)));
        let found = self.find(member, hash);
        let outcome = rule.decide(found.as_ref().map(|found| found.score), score);
        let (Outcome::Added(score) | Outcome::Changed(score)) = outcome else {
            return outcome;
        };
        let entry = (member, score);
        let mut path = early.unwrap_or_else(|| self.approach(entry));
        let Some(found) = found else {
            let address = self.insert(path, entry, hash);
            self.enter(hash, address);
            return outcome;
        };
        if path.block == found.block && self.blocks[found.block].rescore(found.position, score) {
            return outcome;
        }
        // The member keeps its place in the index, under a payload that is nobody's address.
        self.index.replace(found.in_index, index::MAX_PAYLOAD);
        if self.take(member, &found) {
            path = self.approach(entry);
        }
        let address = self.insert(path, entry, hash);
        self.index.replace(found.in_index, address.payload());
        outcome
    }

    /// The way to the block where `entry` belongs, which starts loading.
    #[inline]
    fn approach(&self, entry: Entry) -> Path {
        let path = self.lanes.path_to_entry(entry);
        self.blocks[path.block].prefetch(WHOLE);
        path
    }

    /// Puts an entry in its block, and gives its address for the index.
    fn insert(&mut self, mut path: Path, entry: Entry, hash: u64) -> Address {
        let is_full = |block: &Block| block.len() > 0 && block.load() + load_of(entry) > NODE_ROOM;
        while is_full(&self.blocks[path.block]) {
            self.split(&path, entry);
            path = self.lanes.path_to_entry(entry);
        }
        let block = &mut self.blocks[path.block];
        let view = block.view();
        let tag = unused_tag(view.tags, hash);
        block.insert(view.count_before(entry), entry, tag);
        self.lanes.resize(&path, 1);
        self.member_bytes += entry.0.len();
        Address { block: path.block, tag }
    }

    #[inline]
    fn enter(&mut self, hash: u64, address: Address) {
        let hash_of = |payload| index::hash(Address::from_payload(payload).entry(&self.blocks).0);
        self.index.insert(hash, address.payload(), hash_of);
    }

    /// Moves the entries at `positions` of one block to the end of another, under new tags.
    fn transfer(&mut self, from: u32, positions: Range<usize>, to: u32) {
        let mut taken = [false; 256];
        self.blocks[to].view().tags.iter().for_each(|&tag| taken[usize::from(tag)] = true);
        let mut tags = (0..=u8::MAX).filter(|&tag| !taken[usize::from(tag)]);
        let source = self.blocks[from].clone();
        let view = source.view();
        let end = self.blocks[to].len();
        self.blocks[to].insert_run(end, view.entries(positions.clone()).zip(tags.clone()));
        for_each_indexed(&mut self.index, from, view, positions.clone(), |index, at| {
            let tag = tags.next().expect("a block has fewer entries than there are tags");
            index.replace(at, Address { block: to, tag }.payload());
        });
        drop(source);
        self.blocks[from].remove(positions);
    }

    /// Splits a block that has no room for `entry`.
    #[cold]
    fn split(&mut self, path: &Path, entry: Entry) {
        let view = self.blocks[path.block].view();
        let (len, position) = (view.len(), view.count_before(entry));
        let rank = self.lanes.rank(path) + position;
        // Entries that arrive in order, as timestamps do, leave full blocks behind them.
        if len == 1 || rank == 0 || rank == self.len() {
            let fence = match position {
                0 => Fence::between(entry, view.entry(0)),
                _ => Fence::between(view.entry(len - 1), entry),
            };
            // Beside a long member, they must not each start a block.
            let side = usize::from(position == 0);
            let has_room = |pair: &Pair| {
                pair.targets[side] == path.block
                    && self.blocks[pair.targets[1 - side]].load() + load_of(entry) <= NODE_ROOM
            };
            if let Some(pair) = { self.lanes.pairs(path, 0).find(has_room) } {
                return self.lanes.move_fence(&pair, fence);
            }
            let empty = self.blocks.insert(Block::new(Width::Double));
            if position == 0 {
                self.lanes.retarget(path, empty);
                self.lanes.split(path, fence, len, path.block);
            } else {
                self.lanes.split(path, fence, 0, empty);
            }
            return;
        }
        let fence = Fence::between(view.entry(len / 2 - 1), view.entry(len / 2));
        let right = self.blocks.insert(Block::new(Width::Double));
        self.transfer(path.block, len / 2..len, right);
        self.lanes.split(path, fence, len - len / 2, right);
    }

    pub fn remove(&mut self, member: &[u8]) -> bool {
        let Some(found) = self.find(member, index::hash(member)) else { return false };
        self.index.remove(found.in_index);
        if self.take(member, &found) {
            self.rebuild_if_due();
        }
        true
    }

    /// Takes a member from its block, and says whether that changed the lanes' links.
    fn take(&mut self, member: &[u8], found: &Found) -> bool {
        let path = self.lanes.path_to_entry((member, found.score));
        self.cut(&path, found.position..found.position + 1)
    }

    pub fn remove_range(&mut self, ranks: Range<usize>) {
        let (mut left, mut lost_blocks) = (ranks.len(), false);
        while left > 0 {
            let (path, first) = self.lanes.path_to_rank(ranks.start);
            let view = self.blocks[path.block].view();
            let positions = first..view.len().min(first + left);
            left -= positions.len();
            for_each_indexed(&mut self.index, path.block, view, positions.clone(), Index::remove);
            lost_blocks |= self.cut(&path, positions);
        }
        if lost_blocks {
            self.rebuild_if_due();
        }
    }

    #[cold]
    fn rebuild_if_due(&mut self) {
        if rebuild::is_due(self.len(), self.member_bytes, self.block_count(), self.blocks.slots()) {
            let mut entries = Vec::with_capacity(self.len());
            while entries.len() < self.len() {
                let (block, _) = self.block_of_rank(entries.len());
                entries.extend(block.entries(0..block.len()));
            }
            *self = Skiplist::from_sorted(&entries);
        }
    }

    /// Removes entries that the index has forgotten, and says whether the lanes' links changed.
    fn cut(&mut self, path: &Path, positions: Range<usize>) -> bool {
        self.lanes.resize(path, -(positions.len() as isize));
        let block = &mut self.blocks[path.block];
        self.member_bytes -= block.member_bytes();
        block.remove(positions);
        self.member_bytes += block.member_bytes();
        block.load() <= SHORT_LOAD && self.settle(path)
    }

    /// Drops a short block or joins it to a neighbour if it can, and says whether it did.
    fn settle(&mut self, path: &Path) -> bool {
        let (len, load) = (self.blocks[path.block].len(), self.blocks[path.block].load());
        if len == 0 && self.block_count() > 1 {
            self.lanes.unlink(path);
            self.blocks.remove(path.block);
            return true;
        }
        // The span rules most pairs out without a cache miss on the neighbour.
        let fits = |pair: &Pair| {
            pair.span * load <= JOIN_LOAD * len
                && pair.targets.iter().map(|&id| self.blocks[id].load()).sum::<usize>() <= JOIN_LOAD
        };
        let Some(pair) = self.lanes.pairs(path, 0).find(fits) else { return false };
        let [left, right] = pair.targets;
        self.transfer(right, 0..self.blocks[right].len(), left);
        self.blocks.remove(right);
        self.lanes.join(path, &pair);
        true
    }
}

/// A tag that is not among `tags`. The odd stride reaches every byte.
#[inline]
fn unused_tag(tags: &[u8], hash: u64) -> u8 {
    let (mut tag, stride) = (hash as u8, (hash >> 8) as u8 | 1);
    while memchr::memchr(tag, tags).is_some() {
        tag = tag.wrapping_add(stride);
    }
    tag
}

/// The hashes of at most a block's worth of members, whose places in the index start loading.
#[inline]
fn prefetched_hashes<'a>(
    index: &Index,
    members: impl Iterator<Item = &'a [u8]>,
) -> SmallVec<u64, MAX_ENTRIES> {
    members.map(index::hash).inspect(|&hash| index.prefetch(hash)).collect()
}

/// Calls `change` with the place in the index of each entry at `positions` of `view`, which the
/// index knows as being in `block`.
fn for_each_indexed(
    index: &mut Index,
    block: u32,
    view: View,
    positions: Range<usize>,
    mut change: impl FnMut(&mut Index, Position),
) {
    let hashes = prefetched_hashes(index, positions.clone().map(|position| view.member(position)));
    for (hash, position) in hashes.into_iter().zip(positions) {
        let payload = Address { block, tag: view.tags[position] }.payload();
        let (at, _) = index.find(hash, |other| other == payload).expect("every entry is indexed");
        change(index, at);
    }
}
