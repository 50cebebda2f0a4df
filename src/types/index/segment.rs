//! One segment of an index: a small open-addressed table of cache-line buckets.
//!
//! A slot holds a 16-bit tag (0 when empty) and a 48-bit payload. The tag alone decides an
//! item's home bucket, so a segment changes size without looking at any key. An item lives in
//! its home bucket or, if that is full, in the next one with room; a removal pulls displaced
//! items back, so a search may stop at the first bucket that has an empty slot.

use triomphe::Arc;
use wide::i16x8;

use crate::base::cpu::prefetch;
use crate::types::slices::unshare;

const SLOTS: usize = 8;

/// Bucket counts that fill an allocator size class, with room for the header and alignment.
const SIZES: [usize; 16] = [1, 2, 4, 6, 10, 14, 22, 30, 38, 46, 54, 62, 78, 94, 110, 126];

pub const MAX_SLOTS: usize = SIZES[SIZES.len() - 1] * SLOTS;
pub const MAX_LEN: usize = limit(SIZES[SIZES.len() - 1]);

/// How many items fit: seven eighths of the slots, past which probe runs grow quickly.
const fn limit(buckets: usize) -> usize {
    buckets * (SLOTS - 1)
}

#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
struct Bucket {
    tags: [u16; SLOTS],
    high: [u16; SLOTS],
    low: [u32; SLOTS],
}

impl Bucket {
    /// One bit for each slot that holds `tag`.
    #[inline(always)]
    fn matching(&self, tag: u16) -> u32 {
        bytemuck::cast::<_, i16x8>(self.tags).simd_eq(i16x8::splat(tag as i16)).to_bitmask()
    }

    #[inline(always)]
    fn payload(&self, slot: usize) -> u64 {
        u64::from(self.high[slot]) << 32 | u64::from(self.low[slot])
    }

    #[inline(always)]
    fn set(&mut self, slot: usize, tag: u16, payload: u64) {
        self.tags[slot] = tag;
        self.high[slot] = (payload >> 32) as u16;
        self.low[slot] = payload as u32;
    }

    #[inline(always)]
    fn items(&self) -> impl Iterator<Item = (u16, u64)> {
        let mut used = !self.matching(0) & ((1 << SLOTS) - 1);
        (0..used.count_ones()).map(move |_| {
            let slot = lowest(used);
            used &= used - 1;
            (self.tags[slot], self.payload(slot))
        })
    }
}

#[inline(always)]
fn home(tag: u16, buckets: usize) -> usize {
    (usize::from(tag) * buckets) >> 16
}

#[inline(always)]
fn next(bucket: usize, buckets: usize) -> usize {
    if bucket + 1 == buckets { 0 } else { bucket + 1 }
}

#[inline(always)]
fn lowest(mask: u32) -> usize {
    mask.trailing_zeros() as usize % SLOTS
}

#[inline]
fn place(buckets: &mut [Bucket], tag: u16, payload: u64) -> usize {
    let mut at = home(tag, buckets.len());
    loop {
        let free = buckets[at].matching(0);
        if free != 0 {
            buckets[at].set(lowest(free), tag, payload);
            return at * SLOTS + lowest(free);
        }
        at = next(at, buckets.len());
    }
}

#[derive(Clone)]
pub struct Segment {
    buckets: Arc<[Bucket]>,
    /// The leading `depth` bits that all hashes in this segment share.
    pub prefix: u32,
    len: u16,
    pub depth: u8,
}

impl Segment {
    /// A segment of `items`, with room for `capacity` in all.
    pub fn build(
        prefix: u32,
        depth: u8,
        items: impl Iterator<Item = (u16, u64)>,
        capacity: usize,
    ) -> Segment {
        let size = SIZES[SIZES.partition_point(|&size| limit(size) < capacity.min(MAX_LEN))];
        let buckets = std::iter::repeat_n(Bucket::default(), size).collect();
        let mut segment = Segment { buckets, prefix, len: 0, depth };
        // Counting is quicker than searching tags that were only just stored.
        let (buckets, mut filled, mut len) = (segment.buckets_mut(), [0u8; MAX_SLOTS / SLOTS], 0);
        items.for_each(|(tag, payload)| {
            let mut at = home(tag, size);
            while usize::from(filled[at]) == SLOTS {
                at = next(at, size);
            }
            buckets[at].set(filled[at].into(), tag, payload);
            filled[at] += 1;
            len += 1;
        });
        segment.len = len;
        segment
    }

    #[inline]
    fn buckets_mut(&mut self) -> &mut [Bucket] {
        unshare(&mut self.buckets)
    }

    /// The 16 bits of `hash` that follow the prefix. Zero would read as empty, so it becomes one.
    #[inline(always)]
    pub fn tag(&self, hash: u64) -> u16 {
        (((hash << self.depth) >> 48) as u16).max(1)
    }

    pub fn len(&self) -> usize {
        self.len.into()
    }

    pub fn slots(&self) -> usize {
        self.buckets.len() * SLOTS
    }

    pub fn is_full(&self) -> bool {
        self.len() == limit(self.buckets.len())
    }

    pub fn heap_bytes(&self) -> usize {
        (self.buckets.len() + 2) * size_of::<Bucket>()
    }

    /// The home bucket and the next, which a search often needs when the segment is nearly full.
    #[inline(always)]
    pub fn prefetch(&self, hash: u64) {
        let home = self.buckets.as_ptr().cast::<Bucket>().wrapping_add(self.home_of(hash));
        prefetch(home);
        prefetch(home.wrapping_add(1));
    }

    /// A write also reads the count of owners, which is in the line before the first bucket.
    #[inline(always)]
    pub fn prefetch_insertion(&self, hash: u64) {
        prefetch(self.buckets.as_ptr().cast::<Bucket>().wrapping_sub(1));
        self.prefetch(hash);
    }

    #[inline(always)]
    fn home_of(&self, hash: u64) -> usize {
        home(self.tag(hash), self.buckets.len())
    }

    /// The slot and payload of the first item with this hash's tag that `accept` takes.
    #[inline(always)]
    pub fn find(&self, hash: u64, mut accept: impl FnMut(u64) -> bool) -> Option<(usize, u64)> {
        let (tag, mut at) = (self.tag(hash), self.home_of(hash));
        loop {
            let bucket = &self.buckets[at];
            let mut matches = bucket.matching(tag);
            while matches != 0 {
                let payload = bucket.payload(lowest(matches));
                if accept(payload) {
                    return Some((at * SLOTS + lowest(matches), payload));
                }
                matches &= matches - 1;
            }
            if bucket.matching(0) != 0 {
                return None;
            }
            at = next(at, self.buckets.len());
        }
    }

    /// The payload in `slot`, if there is such a slot and it is in use.
    #[inline(always)]
    pub fn get(&self, slot: usize) -> Option<u64> {
        let bucket = self.buckets.get(slot / SLOTS)?;
        (bucket.tags[slot % SLOTS] != 0).then(|| bucket.payload(slot % SLOTS))
    }

    #[inline]
    pub fn insert(&mut self, hash: u64, payload: u64) -> usize {
        let tag = self.tag(hash);
        self.len += 1;
        place(self.buckets_mut(), tag, payload)
    }

    #[inline]
    pub fn replace(&mut self, slot: usize, payload: u64) {
        let bucket = &mut self.buckets_mut()[slot / SLOTS];
        bucket.set(slot % SLOTS, bucket.tags[slot % SLOTS], payload);
    }

    pub fn remove(&mut self, slot: usize) {
        self.len -= 1;
        let buckets = self.buckets_mut();
        let count = buckets.len();
        let distance =
            |from: usize, to: usize| if to < from { to + count - from } else { to - from };
        let (mut hole_bucket, mut hole) = (slot / SLOTS, slot % SLOTS);
        let mut at = hole_bucket;
        let mut overflowed = buckets[at].matching(0) == 0;
        buckets[at].tags[hole] = 0;
        while overflowed {
            at = next(at, count);
            let bucket = buckets[at];
            overflowed = bucket.matching(0) == 0;
            let passed_the_hole = |&tag: &u16| {
                tag != 0 && distance(home(tag, count), at) >= distance(hole_bucket, at)
            };
            if let Some(moved) = bucket.tags.iter().position(passed_the_hole) {
                buckets[at].tags[moved] = 0;
                buckets[hole_bucket].set(hole, bucket.tags[moved], bucket.payload(moved));
                (hole_bucket, hole) = (at, moved);
            }
        }
    }

    /// Visits the items with tags from `first` up to the end of its home bucket's range, and
    /// returns that end, which is 65536 after the last bucket.
    pub fn scan(&self, first: u16, mut visit: impl FnMut(u64)) -> u64 {
        let count = self.buckets.len();
        let mut at = home(first, count);
        let end = ((at + 1) << 16).div_ceil(count);
        loop {
            let bucket = &self.buckets[at];
            for (tag, payload) in bucket.items() {
                if (usize::from(first)..end).contains(&tag.into()) {
                    visit(payload);
                }
            }
            if bucket.matching(0) != 0 {
                return end as u64;
            }
            at = next(at, count);
        }
    }

    pub fn items(&self) -> impl Iterator<Item = (u16, u64)> {
        self.buckets.iter().flat_map(Bucket::items)
    }
}
