//! Reading a string as bytes or as bits. Past its end a string reads as zeros.

use std::borrow::Cow;
use std::ops::{ControlFlow, Range};

use super::node::PAGE_BYTES;
use super::part::{Content, Part};
use super::{StrRef, bits};
use crate::base::cpu::prefetch;

/// A missing key reads as this.
impl Default for StrRef<'_> {
    fn default() -> Self {
        StrRef::Flat(&[])
    }
}

impl<'a> StrRef<'a> {
    #[inline]
    pub fn len(self) -> usize {
        match self {
            StrRef::Flat(bytes) => bytes.len(),
            StrRef::Chunked(chunked) => chunked.len(),
        }
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn bit_len(self) -> u64 {
        self.len() as u64 * 8
    }

    /// The bytes, if they are stored in one piece. Strings of up to 512 bytes always are.
    #[inline]
    pub fn as_flat(self) -> Option<&'a [u8]> {
        match self {
            StrRef::Flat(bytes) => Some(bytes),
            StrRef::Chunked(_) => None,
        }
    }

    /// The bytes in one piece, copied only if they are not stored that way.
    #[inline]
    pub fn to_bytes(self) -> Cow<'a, [u8]> {
        self.as_flat().map(Cow::Borrowed).unwrap_or_else(|| {
            let mut bytes = Vec::new();
            self.append_to(0..self.len(), &mut bytes);
            bytes.into()
        })
    }

    #[inline]
    fn part_at(self, offset: u64) -> Part<'a> {
        match self {
            StrRef::Flat(bytes) => Part::of_bytes(bytes, 0..u64::MAX, offset),
            StrRef::Chunked(chunked) => chunked.part_at(offset),
        }
    }

    /// The parts that a range of bits touches, each with its share of the range.
    #[inline]
    pub(super) fn parts(
        self,
        mut range: Range<u64>,
    ) -> impl Iterator<Item = (Part<'a>, Range<u64>)> {
        std::iter::from_fn(move || {
            let part = (!range.is_empty()).then(|| self.part_at(range.start))?;
            let share = range.start..range.end.min(part.bits.end);
            range.start = share.end;
            Some((part, share))
        })
    }

    #[inline]
    pub(super) fn byte_parts(
        self,
        range: Range<usize>,
    ) -> impl Iterator<Item = (Part<'a>, Range<usize>)> {
        self.parts(range.start as u64 * 8..range.end as u64 * 8)
            .map(|(part, share)| (part, (share.start / 8) as usize..(share.end / 8) as usize))
    }

    /// Appends a range of the bytes to `out`.
    pub fn append_to(self, range: Range<usize>, out: &mut Vec<u8>) {
        out.reserve(range.len());
        self.byte_parts(range).for_each(|(part, share)| part.append_to(share, out));
    }

    /// Visits all the bytes in order, in slices of no more than a flat string's length.
    pub fn for_each_slice(self, mut visit: impl FnMut(&[u8])) {
        let mut laid_out = Vec::new();
        for (part, share) in self.byte_parts(0..self.len()) {
            if let Content::Bytes(bytes) = part.content {
                visit(&bytes[..share.len()]);
                continue;
            }
            for start in share.clone().step_by(PAGE_BYTES) {
                laid_out.clear();
                part.append_to(start..share.end.min(start + PAGE_BYTES), &mut laid_out);
                visit(&laid_out);
            }
        }
    }

    /// Starts loading the memory that holds the bit at `offset`, which may be anything.
    #[inline]
    pub fn prefetch(self, offset: u64) {
        let part = self.part_at(offset);
        let inside = offset - part.bits.start;
        match part.content {
            Content::Bytes(bytes) => prefetch(bytes.as_ptr().wrapping_add(inside as usize / 8)),
            // The lines that a binary search starts with, which are all those of a short list.
            Content::List { flips, .. } => {
                (0..=4)
                    .for_each(|step| prefetch(flips.as_ptr().wrapping_add(flips.len() * step / 4)));
            }
        }
    }

    /// Fills `out` with the bytes from `at` on.
    #[inline]
    pub fn copy_to(self, at: usize, out: &mut [u8]) {
        for (part, share) in self.byte_parts(at..at + out.len()) {
            part.copy_to(share.start, &mut out[share.start - at..share.end - at]);
        }
    }

    #[inline]
    pub fn bit(self, offset: u64) -> bool {
        match self {
            StrRef::Flat(bytes) => bits::get(bytes, offset as usize),
            StrRef::Chunked(chunked) => {
                offset < self.bit_len() && chunked.part_at(offset).bit(offset)
            }
        }
    }

    /// The set bits in a range, in the time it takes to read one page.
    #[inline]
    pub fn count_ones(self, range: Range<u64>) -> u64 {
        const COUNTED_DIRECTLY: u64 = 4096 * 8;
        match self {
            StrRef::Chunked(chunked)
                if range.end.saturating_sub(range.start) > COUNTED_DIRECTLY =>
            {
                chunked.rank(range.end) - chunked.rank(range.start)
            }
            _ => self.parts(range).map(|(part, share)| part.count(share)).sum(),
        }
    }

    /// The first offset in a range whose bit equals `bit`.
    #[inline]
    pub fn find(self, range: Range<u64>, bit: bool) -> Option<u64> {
        let end = range.end;
        let found = self
            .parts(range)
            .try_for_each(|(part, share)| part.each(share, bit, ControlFlow::Break));
        found.break_value().filter(|&offset| offset < end)
    }

    /// Visits the offsets of the set bits from `start` on, in order.
    #[inline]
    pub fn each_one<B>(
        self,
        start: u64,
        mut visit: impl FnMut(u64) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        self.parts(start..self.bit_len())
            .try_for_each(|(part, share)| part.each(share, true, &mut visit))
    }

    /// The length of the run of ones that ends at `offset`.
    pub fn streak(self, offset: u64) -> u64 {
        let mut unread = offset + 1;
        while unread > 0 {
            let part = self.part_at(unread - 1);
            match part.last_zero(unread - 1) {
                Some(zero) => return offset - zero,
                None => unread = part.bits.start,
            }
        }
        offset + 1
    }
}
