//! The hash table under the keyspace and every large hashed collection.
//!
//! It maps a 64-bit hash to a 48-bit payload, such as an address or a record's position, and
//! leaves keys to its caller. It has what `HashMap` lacks: growth in small steps, a cursor that
//! survives growth, uniform sampling, prefetch, and a clone that shares its memory.
//!
//! This is extendible hashing. The leading bits of a hash pick a segment through a directory,
//! and the next 16 are the item's tag inside it, so the whole table is in hash order and a
//! cursor is just a position in the hash space. A segment grows by about a fifth at a time up
//! to 8 KiB and then splits in two, which keeps it 70 to 88% full: 10 to 11 bytes an item, and
//! no step moves more than 882 of them. Segments shrink and merge again as items go.

mod segment;
#[cfg(test)]
mod tests;

use std::hash::{BuildHasher, Hasher};
use std::sync::LazyLock;

use segment::{MAX_LEN, MAX_SLOTS, Segment};

pub const MAX_PAYLOAD: u64 = (1 << 48) - 1;

/// A cursor holds the leading 48 bits of a hash, so it is exact in clients that read a double.
const CURSOR_SHIFT: u32 = 16;

/// Two sibling segments merge when they hold this few together.
const MERGE_LEN: usize = MAX_LEN / 3;

/// The hash of a key, field or member. It is seeded afresh in each process.
#[inline(always)]
pub fn hash(bytes: &[u8]) -> u64 {
    static SEED: LazyLock<ahash::RandomState> = LazyLock::new(ahash::RandomState::new);
    let mut hasher = SEED.build_hasher();
    hasher.write(bytes);
    // Were hashes uniform, all segments would grow at the same moment. Making them twice as
    // dense at one end spreads the segments over their sizes, and growth over time.
    let uniform = hasher.finish();
    uniform - (uniform >> 32) * (!uniform >> 32) / 3
}

/// Where an item is. It holds until the next insertion or removal.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    segment: u32,
    slot: u32,
}

impl Position {
    pub const NOWHERE: Position = Position { segment: u32::MAX, slot: 0 };
}

#[derive(Clone)]
pub struct Index {
    /// The segment for each value of a hash's leading `depth` bits.
    directory: Vec<u32>,
    segments: Vec<Segment>,
    len: usize,
    /// How many segments use all `depth` bits. At none, the directory halves.
    deepest: u32,
    depth: u8,
}

impl Default for Index {
    fn default() -> Index {
        Index::with_capacity(0)
    }
}

impl Index {
    /// An index that takes about `capacity` items without growing.
    pub fn with_capacity(capacity: usize) -> Index {
        let count = capacity.div_ceil(MAX_LEN * 9 / 10).next_power_of_two() as u32;
        let (depth, each) = (count.ilog2() as u8, capacity / count as usize);
        Index {
            directory: (0..count).collect(),
            segments: (0..count)
                .map(|prefix| Segment::build(prefix, depth, [].into_iter(), each))
                .collect(),
            len: 0,
            deepest: count,
            depth,
        }
    }

    /// Lays the index out for `total` items in all, so that adding them splits next to nothing.
    pub fn reserve(&mut self, total: usize, mut hash_of: impl FnMut(u64) -> u64) {
        // The share of items before a point in the hash space: the inverse of the skew in `hash`.
        let before =
            |prefix: u64, depth: u8| (1.0 + 3.0 * prefix as f64 / (1u64 << depth) as f64).sqrt();
        let (mut segments, mut open) = (Vec::new(), vec![(0, 0)]);
        while let Some((prefix, depth)) = open.pop() {
            let expected = total as f64 * (before(prefix + 1, depth) - before(prefix, depth));
            match (expected + expected.sqrt()) as usize {
                room @ ..=MAX_LEN => {
                    segments.push(Segment::build(prefix as u32, depth, [].into_iter(), room));
                }
                _ => open.extend([(2 * prefix + 1, depth + 1), (2 * prefix, depth + 1)]),
            }
        }
        let depth = segments.iter().map(|segment| segment.depth).max().unwrap_or(0);
        let deepest = segments.iter().filter(|segment| segment.depth == depth).count() as u32;
        let laid_out = Index { directory: vec![0; 1 << depth], segments, len: 0, deepest, depth };
        let old = std::mem::replace(self, laid_out);
        (0..self.segments.len()).for_each(|id| self.enter(id));
        for payload in old.iter() {
            self.insert(hash_of(payload), payload, &mut hash_of);
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn heap_bytes(&self) -> usize {
        self.segments.iter().map(Segment::heap_bytes).sum::<usize>()
            + self.segments.capacity() * size_of::<Segment>()
            + self.directory.capacity() * size_of::<u32>()
    }

    #[inline(always)]
    fn segment_of(&self, hash: u64) -> u32 {
        self.directory[(hash >> 32 >> (32 - self.depth)) as usize]
    }

    /// Starts loading the bucket that a search for `hash` reads first.
    #[inline]
    pub fn prefetch(&self, hash: u64) {
        self.segments[self.segment_of(hash) as usize].prefetch(hash);
    }

    #[inline]
    pub fn prefetch_insertion(&self, hash: u64) {
        self.segments[self.segment_of(hash) as usize].prefetch_insertion(hash);
    }

    /// Offers `is_wanted` the payloads that may have this hash, until it takes one. About one
    /// search in a hundred offers a stranger.
    #[inline(always)]
    pub fn find(&self, hash: u64, is_wanted: impl FnMut(u64) -> bool) -> Option<(Position, u64)> {
        let segment = self.segment_of(hash);
        let (slot, payload) = self.segments[segment as usize].find(hash, is_wanted)?;
        Some((Position { segment, slot: slot as u32 }, payload))
    }

    /// The payload that is at a position now, which may have been found long ago.
    #[inline(always)]
    pub fn get(&self, at: Position) -> Option<u64> {
        self.segments.get(at.segment as usize)?.get(at.slot as usize)
    }

    /// Adds an item without looking for an equal one. When a segment splits, `hash_of` gives
    /// the hashes of the payloads that were there before.
    #[inline]
    pub fn insert(
        &mut self,
        hash: u64,
        payload: u64,
        mut hash_of: impl FnMut(u64) -> u64,
    ) -> Position {
        debug_assert!(payload <= MAX_PAYLOAD);
        let mut segment = self.segment_of(hash);
        while self.segments[segment as usize].is_full() {
            self.grow(segment as usize, &mut hash_of);
            segment = self.segment_of(hash);
        }
        self.len += 1;
        Position { segment, slot: self.segments[segment as usize].insert(hash, payload) as u32 }
    }

    #[inline]
    pub fn replace(&mut self, at: Position, payload: u64) {
        debug_assert!(payload <= MAX_PAYLOAD);
        self.segments[at.segment as usize].replace(at.slot as usize, payload);
    }

    pub fn remove(&mut self, at: Position) {
        let segment = &mut self.segments[at.segment as usize];
        segment.remove(at.slot as usize);
        self.len -= 1;
        if segment.len() < segment.slots() / 3 && segment.slots() > 16 {
            self.resize(at.segment as usize);
        }
        let mut id = at.segment as usize;
        while let Some(sibling) = self.sibling_to_merge(id) {
            id = self.merge(id, sibling);
        }
    }

    /// Visits a bucket's worth of items (about six) and returns the next cursor. A walk from 0
    /// back to 0 sees every item that was there throughout, and repeats one only if the table
    /// shrank meanwhile.
    pub fn scan(&self, cursor: u64, visit: impl FnMut(u64)) -> u64 {
        let hash = cursor << CURSOR_SHIFT;
        let segment = &self.segments[self.segment_of(hash) as usize];
        let end = segment.scan(((hash << segment.depth) >> 48) as u16, visit);
        let position = (u64::from(segment.prefix) << 16) + end;
        position << (48 - segment.depth) >> CURSOR_SHIFT
    }

    /// A payload chosen uniformly.
    pub fn random(&self, rng: &mut fastrand::Rng) -> Option<u64> {
        let slots = if let [only] = &self.segments[..] { only.slots() } else { MAX_SLOTS };
        while !self.is_empty() {
            let segment = &self.segments[rng.usize(..self.segments.len())];
            if let Some(payload) = segment.get(rng.usize(..slots)) {
                return Some(payload);
            }
        }
        None
    }

    /// Every payload, in no useful order.
    pub fn iter(&self) -> impl Iterator<Item = u64> {
        self.segments.iter().flat_map(Segment::items).map(|(_, payload)| payload)
    }

    fn resize(&mut self, id: usize) {
        let segment = &self.segments[id];
        // A small segment takes larger steps: its spare room is little, and its steps come often.
        let capacity = segment.len() + 1 + (segment.len() / 16).max(segment.len().min(128) / 2);
        self.segments[id] =
            Segment::build(segment.prefix, segment.depth, segment.items(), capacity);
    }

    #[cold]
    fn grow(&mut self, id: usize, hash_of: &mut dyn FnMut(u64) -> u64) {
        let segment = &self.segments[id];
        if segment.len() < MAX_LEN {
            return self.resize(id);
        }
        let (prefix, depth) = (segment.prefix << 1, segment.depth + 1);
        assert!(depth <= 32, "an index holds too many items with the same hash");
        // Hashing in a loop of its own lets the processor overlap the misses on the keys.
        let payloads: Vec<u64> = segment.items().map(|(_, payload)| payload).collect();
        let hashes: Vec<u64> = payloads.iter().map(|&payload| hash_of(payload)).collect();
        let mut halves = [Vec::with_capacity(MAX_LEN), Vec::with_capacity(MAX_LEN)];
        for (hash, payload) in hashes.into_iter().zip(payloads) {
            let tag = (((hash << depth) >> 48) as u16).max(1);
            halves[(hash >> (64 - depth)) as usize & 1].push((tag, payload));
        }
        if depth > self.depth {
            self.directory = self.directory.iter().flat_map(|&id| [id, id]).collect();
            (self.depth, self.deepest) = (depth, 0);
        }
        if depth == self.depth {
            self.deepest += 2;
        }
        let [low, high] = [0, 1].map(|bit| {
            Segment::build(
                prefix | bit as u32,
                depth,
                halves[bit].iter().copied(),
                halves[bit].len() + 16,
            )
        });
        self.segments[id] = low;
        self.segments.push(high);
        self.enter(self.segments.len() - 1);
    }

    /// Points the directory at segment `id` for all of its hashes.
    fn enter(&mut self, id: usize) {
        let segment = &self.segments[id];
        let unused_bits = self.depth - segment.depth;
        let first = (segment.prefix as usize) << unused_bits;
        self.directory[first..first + (1 << unused_bits)].fill(id as u32);
    }

    fn sibling_to_merge(&self, id: usize) -> Option<usize> {
        let segment = &self.segments[id];
        if segment.depth == 0 || segment.len() > MERGE_LEN {
            return None;
        }
        let other = self.segment_of(u64::from(segment.prefix ^ 1) << (64 - segment.depth)) as usize;
        let sibling = &self.segments[other];
        (sibling.depth == segment.depth && segment.len() + sibling.len() <= MERGE_LEN)
            .then_some(other)
    }

    /// Joins two siblings and returns the result's id. The bit that told them apart moves from
    /// the prefix into the tags, so no key is read.
    fn merge(&mut self, a: usize, b: usize) -> usize {
        let (kept, gone) = (a.min(b), a.max(b));
        let mut items = Vec::with_capacity(MERGE_LEN);
        for half in [&self.segments[a], &self.segments[b]] {
            let top = (half.prefix as u16 & 1) << 15;
            items.extend(half.items().map(|(tag, payload)| ((top | tag >> 1).max(1), payload)));
        }
        let Segment { prefix, depth, .. } = self.segments.swap_remove(gone);
        self.segments[kept] =
            Segment::build(prefix >> 1, depth - 1, items.iter().copied(), items.len() * 5 / 4);
        self.enter(kept);
        if gone < self.segments.len() {
            self.enter(gone);
        }
        if depth == self.depth {
            self.deepest -= 2;
        }
        if self.deepest == 0 {
            self.directory = self.directory.iter().step_by(2).copied().collect();
            self.depth -= 1;
            self.deepest = self.segments.iter().filter(|s| s.depth == self.depth).count() as u32;
            self.segments.shrink_to_fit();
        }
        kept
    }
}
