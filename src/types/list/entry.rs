//! Elements packed so that they can be read from either end, at one byte of overhead each.
//!
//! ```text
//! | 0 ^ t1 | body 1 | t1 ^ t2 | body 2 | ... | body n | tn ^ 0 |
//! ```
//!
//! Each element has a one-byte tag. The *link* between two bodies is the XOR of their tags, so a
//! reader that knows the tag it has just passed learns the next, whichever way it goes. An
//! *entry* is a body with the link before it.
//!
//! | Tag | Body |
//! | --- | --- |
//! | 0 to 245 | that many bytes of text |
//! | 246 | text between two copies of its 2-byte length |
//! | 247 | text between two copies of its 4-byte length |
//! | 248 to 255 | an integer in 1 to 8 bytes, two's complement |
//!
//! Numbers are little-endian.

use super::End;
use crate::types::packed::Item;
use crate::types::slices::{read_le, write_le};

const MEDIUM_TEXT: u8 = 246;
const LONG_TEXT: u8 = 247;

/// From this many entries on, a seek is worth setting up.
pub const LONG_SEEK: usize = 8;

/// An element that is ready to be written.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    item: Item<'a>,
    tag: u8,
    /// The size of the link and the body.
    pub bytes: usize,
}

/// The width of the length on either side of a medium or long text.
fn length_bytes(tag: u8) -> usize {
    if tag == MEDIUM_TEXT { 2 } else { 4 }
}

impl<'a> Entry<'a> {
    #[inline(always)]
    pub fn new(item: Item<'a>) -> Entry<'a> {
        let (tag, body_bytes) = match item {
            Item::Text(text) if text.len() < MEDIUM_TEXT.into() => (text.len() as u8, text.len()),
            Item::Text(text) => {
                let tag = if text.len() <= u16::MAX.into() { MEDIUM_TEXT } else { LONG_TEXT };
                (tag, text.len() + 2 * length_bytes(tag))
            }
            Item::Int(_) => {
                let width = item.packed_bytes() - 1;
                (LONG_TEXT + width as u8, width)
            }
        };
        Entry { item, tag, bytes: 1 + body_bytes }
    }

    /// Writes the entry at the start of `out`, after an element whose tag is `tag_before`. The
    /// byte that follows it must hold the link that the entry goes in place of.
    #[inline(always)]
    pub fn write(self, out: &mut [u8], tag_before: u8) {
        let link = tag_before ^ self.tag;
        out[self.bytes] ^= link;
        out[0] = link;
        let body = &mut out[1..self.bytes];
        match self.item {
            Item::Text(text) if self.tag < MEDIUM_TEXT => body.copy_from_slice(text),
            Item::Text(text) => {
                let (before, rest) = body.split_at_mut(length_bytes(self.tag));
                let (middle, after) = rest.split_at_mut(text.len());
                write_le(before, text.len() as u64);
                middle.copy_from_slice(text);
                after.copy_from_slice(before);
            }
            Item::Int(value) => write_le(body, value as u64),
        }
    }
}

/// Equality that settles most unequal texts by their last byte, without a call.
#[inline(always)]
pub fn same(a: Item, b: Item) -> bool {
    match (a, b) {
        (Item::Text(a), Item::Text(b)) => a.last() == b.last() && a == b,
        _ => a == b,
    }
}

/// Reads a run of entries from one end.
#[derive(Clone)]
pub struct Entries<'a> {
    /// What is still to read, with a link at both ends.
    pub rest: &'a [u8],
    pub tag_passed: u8,
    pub from: End,
}

impl<'a> Entries<'a> {
    #[inline]
    pub fn new(run: &'a [u8], from: End) -> Entries<'a> {
        Entries { rest: run, tag_passed: 0, from }
    }

    /// Passes the next entry, which must exist, and returns its body.
    #[inline(always)]
    fn step(&mut self) -> &'a [u8] {
        let rest = self.rest;
        let tag = self.tag_passed ^ rest[self.from.pick(0, rest.len() - 1)];
        let body_bytes = match tag {
            ..MEDIUM_TEXT => usize::from(tag),
            MEDIUM_TEXT | LONG_TEXT => {
                let width = length_bytes(tag);
                let at = self.from.pick(1, rest.len() - 1 - width);
                read_le(&rest[at..at + width]) as usize + 2 * width
            }
            _ => usize::from(tag - LONG_TEXT),
        };
        self.tag_passed = tag;
        match self.from {
            End::Front => {
                let (entry, after) = rest.split_at(1 + body_bytes);
                self.rest = after;
                &entry[1..]
            }
            End::Back => {
                let (before, entry) = rest.split_at(rest.len() - 1 - body_bytes);
                self.rest = before;
                &entry[..body_bytes]
            }
        }
    }

    /// Passes `count` entries, which must exist.
    #[inline(always)]
    pub fn passing(mut self, mut count: usize) -> Entries<'a> {
        if count >= LONG_SEEK {
            count -= self.pass_alike(count);
        }
        for _ in 0..count {
            self.step();
        }
        self
    }

    /// Passes up to `most` entries, as long as they are of one size, and says how many. A zero
    /// link repeats the tag, so no load here waits for the one before it.
    #[inline(always)]
    fn pass_alike(&mut self, most: usize) -> usize {
        let (rest, stride) = (self.rest, 1 + self.step().len());
        if matches!(self.tag_passed, MEDIUM_TEXT | LONG_TEXT) {
            return 1;
        }
        let link = |passed: usize| rest[self.from.pick(passed, rest.len() - 1 - passed)];
        let count = (1..most).find(|count| link(count * stride) != 0).unwrap_or(most);
        self.rest = self.from.pick(&rest[count * stride..], &rest[..rest.len() - count * stride]);
        count
    }
}

impl<'a> Iterator for Entries<'a> {
    type Item = Item<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Item<'a>> {
        if self.rest.len() <= 1 {
            return None;
        }
        let body = self.step();
        Some(match self.tag_passed {
            ..MEDIUM_TEXT => Item::Text(body),
            tag @ (MEDIUM_TEXT | LONG_TEXT) => {
                Item::Text(&body[length_bytes(tag)..body.len() - length_bytes(tag)])
            }
            _ => {
                let spare_bits = 64 - 8 * body.len();
                Item::Int((read_le(body) << spare_bits) as i64 >> spare_bits)
            }
        })
    }
}
