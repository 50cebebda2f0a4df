//! A run of entries with room on both sides, so that it grows and shrinks at either end in place.
//!
//! ```text
//! | room | entries | closing link | room |
//!        ^ start   ^ end
//! ```
//!
//! The buffer always fills one of the allocator's size classes. A block of several elements is
//! under 64 KiB; only a block of one may be larger.

use std::ops::Range;

use smallvec::SmallVec;

use super::End;
use super::entry::{Entries, Entry, LONG_SEEK, same};
use crate::base::cpu::prefetch;
use crate::types::packed::{Buffer, Item};

/// The most that the entries of a block of several elements may take.
pub const MAX_BYTES: usize = 65_500;

/// The allocation that a block in a chain fills before the next is started.
const FULL_BYTES: usize = 8192;

/// A block of this many elements is full at the next power of two, which keeps seeks short.
const CROWDED: usize = 192;

/// What an allocation holds besides entries: the buffer's header and the closing link.
const OVERHEAD_BYTES: usize = 9;

#[derive(Clone, Default)]
pub struct Block {
    buffer: Buffer,
    end: u32,
    start: u16,
    len: u16,
}

/// The place between two elements.
#[derive(Clone, Copy)]
struct Seam {
    /// Where its link is, counted from the first link.
    offset: usize,
    tag_before: u8,
}

impl Block {
    /// A block of one element, with room for `bytes` of entries in all, as it grows at `end`.
    pub fn starting_with(entry: Entry, end: End, bytes: usize) -> Block {
        let mut block = Block::default();
        let bytes = bytes.min(FULL_BYTES - OVERHEAD_BYTES);
        let end = if entry.bytes < bytes { end } else { End::Back };
        block.reallocate(bytes.max(entry.bytes), end);
        block.push(end, entry);
        block
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len.into()
    }

    /// The size of the entries.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.span().len()
    }

    #[inline]
    pub fn heap_bytes(&self) -> usize {
        self.buffer.heap_bytes()
    }

    pub fn compact(&mut self) {
        self.buffer.compact();
    }

    #[inline]
    pub fn prefetch(&self, end: End) {
        self.buffer.prefetch();
        prefetch(self.buffer.as_ptr().wrapping_add(end.pick(self.span().start, self.span().end)));
    }

    /// Whether, as part of a chain, the block should take `more_bytes` of entries.
    #[inline]
    pub fn has_room(&self, more_bytes: usize) -> bool {
        let used = self.bytes() + OVERHEAD_BYTES;
        let limit = if self.len() < CROWDED { FULL_BYTES } else { used.next_power_of_two() };
        used + more_bytes <= limit.min(FULL_BYTES)
    }

    #[inline]
    fn span(&self) -> Range<usize> {
        self.start.into()..self.end as usize
    }

    #[inline]
    fn set_span(&mut self, span: Range<usize>) {
        debug_assert!(span.start <= u16::MAX.into());
        (self.start, self.end) = (span.start as u16, span.end as u32);
    }

    /// The entries and the closing link, or nothing if there is no buffer.
    #[inline]
    fn run(&self) -> &[u8] {
        self.buffer.get(self.span().start..self.span().end + 1).unwrap_or_default()
    }

    #[inline]
    pub fn entries(&self, from: End) -> Entries<'_> {
        Entries::new(self.run(), from)
    }

    /// The elements that are left after skipping `skip` of them at `from`.
    #[inline(always)]
    pub fn walk(&self, from: End, skip: usize) -> Entries<'_> {
        if skip == 0 {
            return self.entries(from);
        }
        let Seam { offset, tag_before } = self.seek(from.pick(skip, self.len() - skip));
        let run = self.run();
        match from {
            End::Front => Entries { rest: &run[offset..], tag_passed: tag_before, from },
            End::Back => {
                Entries { rest: &run[..=offset], tag_passed: run[offset] ^ tag_before, from }
            }
        }
    }

    /// Where a reader of this block has got to, counted from the first link.
    #[inline]
    fn offset_of(&self, entries: &Entries) -> usize {
        let unread = entries.rest.len().saturating_sub(1);
        entries.from.pick(self.bytes() - unread, unread)
    }

    /// Asks for all the cache lines on the way at once, instead of missing them one by one.
    #[inline(always)]
    fn seek_from(&self, from: End, count: usize) -> Entries<'_> {
        const LINE_BYTES: usize = 64;
        let entries = self.entries(from);
        if count >= LONG_SEEK {
            for passed in (0..self.bytes() * count / self.len()).step_by(LINE_BYTES) {
                prefetch(
                    entries.rest.as_ptr().wrapping_add(from.pick(passed, self.bytes() - passed)),
                );
            }
        }
        entries.passing(count)
    }

    /// The seam before the element at `index`, found from the nearer end.
    fn seek(&self, index: usize) -> Seam {
        if index <= self.len() / 2 {
            let entries = self.seek_from(End::Front, index);
            Seam { offset: self.offset_of(&entries), tag_before: entries.tag_passed }
        } else {
            let entries = self.seek_from(End::Back, self.len() - index);
            let offset = self.offset_of(&entries);
            Seam { offset, tag_before: entries.rest[offset] ^ entries.tag_passed }
        }
    }

    /// Moves to the smallest buffer that holds `bytes` of entries, with all its room at `end`.
    fn reallocate(&mut self, bytes: usize, end: End) {
        let capacity = Buffer::capacity_for(bytes + 1);
        let start = end.pick(capacity - 1 - self.bytes(), 0);
        let mut buffer = Buffer::default();
        let run = self.run();
        buffer.splice(0..0, capacity, 0)[start..][..run.len()].copy_from_slice(run);
        self.buffer = buffer;
        self.set_span(start..start + self.bytes());
    }

    #[inline(always)]
    fn reserve(&mut self, end: End, more_bytes: usize) {
        let Range { start, end: last } = self.span();
        if end.pick(start, self.buffer.len().saturating_sub(last + 1)) < more_bytes {
            self.make_room(end, more_bytes);
        }
    }

    /// Slides the run only if that frees a fair share of the buffer, so that the bytes moved per
    /// byte pushed stay constant.
    fn make_room(&mut self, end: End, more_bytes: usize) {
        let (capacity, bytes) = (self.buffer.len(), self.bytes());
        let needed = bytes + more_bytes;
        if capacity <= needed + needed / 16 {
            return self.reallocate(needed.max(capacity.min(MAX_BYTES)), end);
        }
        let spare = capacity - 1 - needed;
        let start = end.pick(more_bytes + spare - spare / 4, spare / 4);
        let span = self.span();
        self.buffer.copy_within(span.start..=span.end, start);
        self.set_span(start..start + bytes);
    }

    /// Gives back all the room that the allocator would take back.
    pub fn shrink_to_fit(&mut self) {
        if Buffer::capacity_for(self.bytes() + 1) < self.buffer.len() {
            self.reallocate(self.bytes(), End::Back);
        }
    }

    /// Shrinks the buffer if most of it is unused.
    #[inline]
    pub fn release_room(&mut self) {
        if self.buffer.len() > 2 * self.bytes() + 64 {
            self.shrink_to_fit();
        }
    }

    #[inline(always)]
    pub fn push(&mut self, end: End, entry: Entry) {
        self.reserve(end, entry.bytes);
        let Range { start, end: last } = self.span();
        match end {
            End::Front => {
                entry.write(&mut self.buffer[start - entry.bytes..], 0);
                self.set_span(start - entry.bytes..last);
            }
            End::Back => {
                let out = &mut self.buffer[last..];
                let closing_link = out[0];
                out[entry.bytes] = closing_link;
                entry.write(out, closing_link);
                self.set_span(start..last + entry.bytes);
            }
        }
        self.len += 1;
    }

    /// Removes `count` elements at `end`, or all if there are no more.
    #[inline(always)]
    pub fn discard(&mut self, end: End, count: usize) {
        if count >= self.len() {
            return *self = Block::default();
        }
        let entries = self.entries(end).passing(count);
        let (at, tag_passed) = (self.span().start + self.offset_of(&entries), entries.tag_passed);
        self.buffer[at] ^= tag_passed;
        self.set_span(end.pick(at..self.span().end, self.span().start..at));
        self.len -= count as u16;
    }

    /// Puts `entry` before the element at `index`, or in its place if `replacing`.
    pub fn put(&mut self, index: usize, entry: Entry, replacing: bool) {
        let seam = self.seek(index);
        if replacing {
            let rest = &self.run()[seam.offset..];
            let old = Entries { rest, tag_passed: seam.tag_before, from: End::Front };
            let old = seam.offset..self.offset_of(&old.passing(1));
            if old.len() == entry.bytes {
                let at = self.span().start + seam.offset;
                let out = &mut self.buffer[at..];
                out[entry.bytes] ^= out[0];
                return entry.write(out, seam.tag_before);
            }
            self.cut(old);
        }
        self.insert(seam, entry);
    }

    /// Makes way by moving the shorter side.
    fn insert(&mut self, seam: Seam, entry: Entry) {
        let side = if seam.offset < self.bytes() / 2 { End::Front } else { End::Back };
        self.reserve(side, entry.bytes);
        let Range { start, end } = self.span();
        let at = start + seam.offset;
        match side {
            End::Front => self.buffer.copy_within(start..at, start - entry.bytes),
            End::Back => self.buffer.copy_within(at..=end, at + entry.bytes),
        }
        self.set_span(match side {
            End::Front => start - entry.bytes..end,
            End::Back => start..end + entry.bytes,
        });
        let at = self.span().start + seam.offset;
        entry.write(&mut self.buffer[at..], seam.tag_before);
        self.len += 1;
    }

    /// Removes the entry at `offsets` by moving the shorter side over it.
    fn cut(&mut self, offsets: Range<usize>) {
        let Range { start, end } = self.span();
        let (at, next) = (start + offsets.start, start + offsets.end);
        self.buffer[next] ^= self.buffer[at];
        if at - start < end - next {
            self.buffer.copy_within(start..at, start + offsets.len());
            self.set_span(start + offsets.len()..end);
        } else {
            self.buffer.copy_within(next..=end, at);
            self.set_span(start..end - offsets.len());
        }
        self.len -= 1;
    }

    /// The first `limit` elements from `from` that equal `needle`, for [`Block::remove`].
    pub fn find(&self, needle: Item, from: End, limit: usize) -> Matches {
        let entry_bytes = Entry::new(needle).bytes;
        let mut offsets = SmallVec::new();
        let mut entries = self.entries(from);
        while offsets.len() < limit && entries.any(|item| same(item, needle)) {
            offsets.push((self.offset_of(&entries) - from.pick(entry_bytes, 0)) as u32);
        }
        if from == End::Front {
            offsets.reverse();
        }
        Matches { offsets, entry_bytes }
    }

    pub fn remove(&mut self, matches: &Matches) {
        for &offset in &matches.offsets {
            self.cut(offset as usize..offset as usize + matches.entry_bytes);
        }
    }

    /// Adds a copy of the elements of `other`, which has some, at the back.
    pub fn append(&mut self, other: &Block) {
        self.reserve(End::Back, other.bytes());
        let Range { start, end } = self.span();
        let out = &mut self.buffer[end..=end + other.bytes()];
        let closing_link = out[0];
        out.copy_from_slice(other.run());
        out[0] ^= closing_link;
        self.set_span(start..end + other.bytes());
        self.len += other.len;
    }

    /// A tight copy of the `count` elements at `end`.
    pub fn part(&self, end: End, count: usize) -> Block {
        if count == 0 {
            return Block::default();
        }
        let mut part = self.clone();
        part.discard(end.opposite(), self.len() - count);
        part.shrink_to_fit();
        part
    }
}

/// Equal entries of one block.
pub struct Matches {
    /// Last first, so that removing one does not move those still to go.
    offsets: SmallVec<u32, 8>,
    entry_bytes: usize,
}

impl Matches {
    pub fn count(&self) -> usize {
        self.offsets.len()
    }
}
