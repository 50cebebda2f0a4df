//! A stretch of a string that is stored one way. Every read is a walk over parts, so it is
//! written once for flat and chunked strings.

use std::ops::{ControlFlow, Range};

use super::bits;
use super::node::within;

pub struct Part<'a> {
    /// Starts and ends on a byte boundary, except that the zeros after a string have no end.
    pub bits: Range<u64>,
    pub content: Content<'a>,
}

#[derive(Clone, Copy)]
pub enum Content<'a> {
    Bytes(&'a [u8]),
    List { background: bool, flips: &'a [u32] },
}

impl<'a> Part<'a> {
    #[inline]
    pub fn zeros(bits: Range<u64>) -> Part<'a> {
        Part { bits, content: Content::List { background: false, flips: &[] } }
    }

    /// The part at `offset` of a range that starts with `bytes` and goes on with zeros.
    #[inline]
    pub fn of_bytes(bytes: &'a [u8], range: Range<u64>, offset: u64) -> Part<'a> {
        let end = range.start + bytes.len() as u64 * 8;
        if offset < end {
            Part { bits: range.start..end, content: Content::Bytes(bytes) }
        } else {
            Part::zeros(end..range.end)
        }
    }

    #[inline]
    fn inside(&self, offset: u64) -> usize {
        (offset - self.bits.start) as usize
    }

    #[inline]
    pub fn bit(&self, offset: u64) -> bool {
        match self.content {
            Content::Bytes(bytes) => bits::get(bytes, self.inside(offset)),
            Content::List { background, flips } => {
                background != flips.binary_search(&(offset as u32)).is_ok()
            }
        }
    }

    /// The length of the part without its trailing zero bytes, where that is known at a glance.
    pub fn used_bytes(&self) -> usize {
        match self.content {
            Content::List { background: false, flips } => {
                flips.last().map_or(0, |&last| self.inside(last.into()) / 8 + 1)
            }
            _ => self.inside(self.bits.end) / 8,
        }
    }

    /// The set bits in a range that starts in or after the part, as far as the part goes.
    #[inline]
    pub fn count(&self, range: Range<u64>) -> u64 {
        let range = range.start..range.end.min(self.bits.end);
        match self.content {
            _ if range.is_empty() => 0,
            Content::Bytes(bytes) => {
                bits::count_range(bytes, self.inside(range.start)..self.inside(range.end))
            }
            Content::List { background, flips } => {
                let flipped = within(flips, range.clone()).len() as u64;
                if background { range.end - range.start - flipped } else { flipped }
            }
        }
    }

    /// Visits, in order, the offsets in `range` whose bit equals `bit`. It may go on to the end
    /// of the last byte.
    #[inline]
    pub fn each<B>(
        &self,
        mut range: Range<u64>,
        bit: bool,
        mut visit: impl FnMut(u64) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        match self.content {
            Content::Bytes(bytes) => {
                let bytes = &bytes[..self.inside(range.end).div_ceil(8)];
                let start = self.inside(range.start);
                bits::each(bytes, start, bit, |inside| visit(self.bits.start + inside as u64))
            }
            Content::List { background, flips } => {
                let mut flips =
                    flips[within(flips, range.clone())].iter().map(|&flip| u64::from(flip));
                if background != bit {
                    return flips.try_for_each(visit);
                }
                let mut flips = flips.peekable();
                range.try_for_each(|offset| match flips.next_if_eq(&offset) {
                    Some(_) => ControlFlow::Continue(()),
                    None => visit(offset),
                })
            }
        }
    }

    /// The last clear bit of the part at or before `offset`.
    pub fn last_zero(&self, offset: u64) -> Option<u64> {
        match self.content {
            Content::Bytes(bytes) => bits::last_zero(bytes, self.inside(offset))
                .map(|inside| self.bits.start + inside as u64),
            Content::List { background, flips } => {
                let earlier = &flips[within(flips, 0..offset + 1)];
                let mut flips = earlier.iter().rev().map(|&flip| u64::from(flip));
                if background {
                    return flips.next();
                }
                (self.bits.start..=offset).rev().find(|&offset| flips.next() != Some(offset))
            }
        }
    }

    /// Fills `out` with the bytes from byte `at` of the string, all of which are in the part.
    #[inline]
    pub fn copy_to(&self, at: usize, out: &mut [u8]) {
        match self.content {
            Content::Bytes(bytes) => {
                out.copy_from_slice(&bytes[self.inside(at as u64 * 8) / 8..][..out.len()]);
            }
            Content::List { background, flips } => {
                out.fill(bits::fill_byte(background));
                apply_flips(flips, at, out);
            }
        }
    }

    /// Appends a range of the string's bytes, all of which are in the part.
    #[inline]
    pub fn append_to(&self, range: Range<usize>, out: &mut Vec<u8>) {
        match self.content {
            Content::Bytes(bytes) => {
                out.extend_from_slice(
                    &bytes[self.inside(range.start as u64 * 8) / 8..][..range.len()],
                );
            }
            Content::List { background, flips } => {
                let old_len = out.len();
                out.resize(old_len + range.len(), bits::fill_byte(background));
                apply_flips(flips, range.start, &mut out[old_len..]);
            }
        }
    }
}

/// Flips the listed bits that fall in `bytes`, which start at byte `at` of the string.
fn apply_flips(flips: &[u32], at: usize, bytes: &mut [u8]) {
    let start = at as u64 * 8;
    for &flip in &flips[within(flips, start..start + bytes.len() as u64 * 8)] {
        bits::flip(bytes, (u64::from(flip) - start) as usize);
    }
}
