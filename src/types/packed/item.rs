//! One element, and its bytes in a packed run.
//!
//! | First byte | What follows |
//! | --- | --- |
//! | 0 to 246 | that many bytes of text |
//! | 247 | a 4-byte length, then that much text |
//! | 248 to 255 | an integer in 1 to 8 bytes, two's complement |
//!
//! Numbers are little-endian. Text that spells an integer canonically is always stored as one,
//! in the fewest bytes, so equal elements have equal bytes.

use crate::base::number::parse_i64;
use crate::types::slices::{read_le, write_le};

const LONG_TEXT: u8 = 247;
const LONG_TEXT_HEAD_BYTES: usize = 5;

/// A byte string, held as an integer if it spells one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Item<'a> {
    /// Never the canonical spelling of an `i64`, if it is to be compared: use [`Item::new`].
    Text(&'a [u8]),
    Int(i64),
}

#[inline]
fn int_bytes(value: i64) -> usize {
    8 - ((value ^ (value >> 63)).leading_zeros() as usize - 1) / 8
}

/// The length of the packed item that `run` starts with.
#[inline]
pub fn item_bytes(run: &[u8]) -> usize {
    match run[0] {
        len @ ..LONG_TEXT => 1 + usize::from(len),
        LONG_TEXT => {
            let len = run[1..].first_chunk().expect("a long text starts with its length");
            LONG_TEXT_HEAD_BYTES + u32::from_le_bytes(*len) as usize
        }
        first => 1 + usize::from(first - LONG_TEXT),
    }
}

impl<'a> Item<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Item<'a> {
        parse_i64(bytes).map_or(Item::Text(bytes), Item::Int)
    }

    /// The item that `run` starts with, and its packed length.
    #[inline(always)]
    pub fn read(run: &'a [u8]) -> (Item<'a>, usize) {
        let end = item_bytes(run);
        let item = match run[0] {
            ..LONG_TEXT => Item::Text(&run[1..end]),
            LONG_TEXT => Item::Text(&run[LONG_TEXT_HEAD_BYTES..end]),
            _ => {
                let word = match run[1..].first_chunk() {
                    Some(word) => i64::from_le_bytes(*word),
                    None => read_le(&run[1..end]) as i64,
                };
                let spare_bits = 8 * (9 - end);
                Item::Int(word << spare_bits >> spare_bits)
            }
        };
        (item, end)
    }

    #[inline]
    pub fn packed_bytes(self) -> usize {
        match self {
            Item::Text(text) if text.len() < LONG_TEXT.into() => 1 + text.len(),
            Item::Text(text) => LONG_TEXT_HEAD_BYTES + text.len(),
            Item::Int(value) => 1 + int_bytes(value),
        }
    }

    #[inline]
    fn first_byte(self) -> u8 {
        match self {
            Item::Text(text) => text.len().min(LONG_TEXT.into()) as u8,
            Item::Int(value) => LONG_TEXT + int_bytes(value) as u8,
        }
    }

    /// Packs the item at the start of `out`, and returns the rest of `out`.
    #[inline]
    pub fn write(self, out: &mut [u8]) -> &mut [u8] {
        let (out, rest) = out.split_at_mut(self.packed_bytes());
        out[0] = self.first_byte();
        match self {
            Item::Text(text) if out[0] < LONG_TEXT => out[1..].copy_from_slice(text),
            Item::Text(text) => {
                let len = u32::try_from(text.len()).expect("an element is under 4 GiB");
                out[1..LONG_TEXT_HEAD_BYTES].copy_from_slice(&len.to_le_bytes());
                out[LONG_TEXT_HEAD_BYTES..].copy_from_slice(text);
            }
            Item::Int(value) => write_le(&mut out[1..], value as u64),
        }
        rest
    }

    /// The bytes that a client sees. An integer is spelled into `digits`.
    #[inline]
    pub fn bytes<'b>(self, digits: &'b mut itoa::Buffer) -> &'b [u8]
    where
        'a: 'b,
    {
        match self {
            Item::Text(text) => text,
            Item::Int(value) => digits.format(value).as_bytes(),
        }
    }

    /// Lends the bytes that a client sees to `then`.
    #[inline]
    pub fn with_bytes<R>(self, then: impl FnOnce(&[u8]) -> R) -> R {
        then(self.bytes(&mut itoa::Buffer::new()))
    }

    pub fn to_vec(self) -> Vec<u8> {
        self.with_bytes(<[u8]>::to_vec)
    }

    /// The length that a client sees.
    #[inline]
    pub fn text_len(self) -> usize {
        self.with_bytes(<[u8]>::len)
    }
}

/// Where `needle` is in a run of records of `stride` items each, looking only at each record's
/// first item.
#[inline]
pub fn find(run: &[u8], needle: Item, stride: usize) -> Option<usize> {
    let word;
    let body = match needle {
        Item::Text(text) => text,
        Item::Int(value) => {
            word = value.to_le_bytes();
            &word[..int_bytes(value)]
        }
    };
    let (first, packed_bytes) = (needle.first_byte(), needle.packed_bytes());
    // Text tends to differ at its end and integers in their low byte, which saves most compares.
    let (probe_at, probe) = match needle {
        Item::Text(text) => (packed_bytes - 1, text.last().copied().unwrap_or(first)),
        Item::Int(value) => (1, value as u8),
    };
    let mut rest = run;
    while let Some(&candidate) = rest.first() {
        if candidate == first
            && rest.get(probe_at) == Some(&probe)
            && item_bytes(rest) == packed_bytes
            && rest[..packed_bytes].ends_with(body)
        {
            return Some(run.len() - rest.len());
        }
        for _ in 0..stride {
            rest = &rest[item_bytes(rest)..];
        }
    }
    None
}

/// The items of a packed run, in order.
#[derive(Clone)]
pub struct Items<'a>(&'a [u8]);

impl<'a> Items<'a> {
    #[inline]
    pub fn new(run: &'a [u8]) -> Items<'a> {
        Items(run)
    }
}

impl<'a> Iterator for Items<'a> {
    type Item = Item<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Item<'a>> {
        if self.0.is_empty() {
            return None;
        }
        let (item, packed_bytes) = Item::read(self.0);
        self.0 = &self.0[packed_bytes..];
        Some(item)
    }
}
