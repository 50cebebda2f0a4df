//! Listpacks, the packed runs of Redis 7 and later.
//!
//! ```text
//! | total bytes: 4 | count: 2, or 65535 for many | entries | 0xff |
//! ```
//!
//! An entry starts in one of the ways below, and ends with its own length so far, 7 bits to a
//! byte, for reading backwards.
//!
//! | First byte | Entry |
//! | --- | --- |
//! | `0iiiiiii` | an integer of 7 bits |
//! | `10nnnnnn` | text of n bytes |
//! | `110iiiii` | a signed integer of 13 bits, with the next byte |
//! | `1110nnnn` | text whose length has 12 bits, with the next byte |
//! | `0xf0` | text whose length is in the next 4 bytes |
//! | `0xf1` to `0xf4` | an integer in the next 2, 3, 4 or 8 bytes |

use super::elements::Cell;
use super::format::signed;
use crate::types::packed::Item;

const HEADER_BYTES: usize = 6;
const END: u8 = 0xff;
const INT_WIDTHS: [usize; 4] = [2, 3, 4, 8];

#[inline]
fn back_length_bytes(len: usize) -> usize {
    (len | 1).ilog2() as usize / 7 + 1
}

#[inline]
fn back_length(len: usize, bytes: usize) -> impl Iterator<Item = u8> {
    (1..=bytes).map(move |nth| (len >> (7 * (bytes - nth))) as u8 & 0x7f | u8::from(nth > 1) << 7)
}

/// Whether a header's count suits a run of `len` entries.
pub fn counts(count: [u8; 2], len: usize) -> bool {
    count == [0xff; 2] || usize::from(u16::from_le_bytes(count)) == len
}

pub fn unpack(text: &[u8], start: usize, cells: &mut Vec<Cell>) -> Option<()> {
    let [a, b, c, d, count @ ..] = *text[start..].first_chunk::<HEADER_BYTES>()?;
    (u32::from_le_bytes([a, b, c, d]) as usize == text.len() - start).then_some(())?;
    let (mut at, cells_before) = (start + HEADER_BYTES, cells.len());
    loop {
        let string = |skip: usize, len: usize| (Cell::Text(at + skip..at + skip + len), skip + len);
        let (cell, len) = match text[at..] {
            [int @ ..0x80, ..] => (Cell::Int(int.into()), 1),
            [lead @ 0x80..0xc0, ..] => string(1, usize::from(lead & 0x3f)),
            [lead @ 0xc0..0xe0, low, ..] => {
                (Cell::Int((i16::from_be_bytes([lead, low]) << 3 >> 3).into()), 2)
            }
            [lead @ 0xe0..=0xef, low, ..] => string(2, u16::from_be_bytes([lead & 15, low]).into()),
            [0xf0, a, b, c, d, ..] => string(5, u32::from_le_bytes([a, b, c, d]) as usize),
            [lead @ 0xf1..=0xf4, ref rest @ ..] => {
                let width = INT_WIDTHS[usize::from(lead - 0xf1)];
                (Cell::Int(signed(rest.get(..width)?)), 1 + width)
            }
            [END] => return counts(count, cells.len() - cells_before).then_some(()),
            _ => return None,
        };
        let after = text.get(at + len..)?;
        // Older releases lead with a needless zero where the length just fills its bytes.
        let back = after.get(..back_length_bytes(len) + usize::from(*after.first()? == 0))?;
        back_length(len, back.len()).eq(back.iter().copied()).then(|| cells.push(cell))?;
        at += len + back.len();
    }
}

/// A listpack in the making.
#[derive(Default)]
pub struct Listpack {
    bytes: Vec<u8>,
    count: usize,
}

impl Listpack {
    pub fn start(&mut self) {
        self.bytes.clear();
        self.bytes.resize(HEADER_BYTES, 0);
        self.count = 0;
    }

    #[inline]
    pub fn push_int(&mut self, int: i64) {
        self.push(Item::Int(int));
    }

    #[inline]
    pub fn push(&mut self, item: Item) {
        let (start, out) = (self.bytes.len(), &mut self.bytes);
        match item {
            Item::Int(int @ 0..128) => out.push(int as u8),
            Item::Int(int @ -4096..4096) => {
                out.extend((int as u16 & 0x1fff | 0xc000).to_be_bytes());
            }
            Item::Int(int) => {
                let bytes = int.to_le_bytes();
                let nth = INT_WIDTHS.partition_point(|&width| signed(&bytes[..width]) != int);
                out.push(0xf1 + nth as u8);
                out.extend_from_slice(&bytes[..INT_WIDTHS[nth]]);
            }
            Item::Text(text) => {
                match text.len() {
                    len @ ..64 => out.push(0x80 | len as u8),
                    len @ 64..4096 => out.extend((0xe000 | len as u16).to_be_bytes()),
                    len => out.extend([0xf0].into_iter().chain((len as u32).to_le_bytes())),
                }
                out.extend_from_slice(text);
            }
        }
        let len = out.len() - start;
        out.extend(back_length(len, back_length_bytes(len)));
        self.count += 1;
    }

    pub fn finish(&mut self) -> &[u8] {
        self.bytes.push(END);
        let (total, count) = (self.bytes.len() as u32, self.count.try_into().unwrap_or(u16::MAX));
        self.bytes[..4].copy_from_slice(&total.to_le_bytes());
        self.bytes[4..HEADER_BYTES].copy_from_slice(&count.to_le_bytes());
        &self.bytes
    }
}
