//! Ziplists, the packed runs of Redis 6 and earlier.
//!
//! ```text
//! | total bytes: 4 | offset of the last entry: 4 | count: 2, or 65535 for many | entries | 0xff |
//! ```
//!
//! An entry is the length of the one before it (a byte, or 254 and 4 bytes), then a byte that
//! starts a big-endian length of text, or gives an integer's width, or is a small integer itself.

use super::elements::Cell;
use super::format::signed;
use super::listpack::counts;

const HEADER_BYTES: usize = 10;

pub fn unpack(text: &[u8], start: usize, cells: &mut Vec<Cell>) -> Option<()> {
    let header = text[start..].first_chunk::<HEADER_BYTES>()?;
    (signed(&header[..4]) == (text.len() - start) as i64).then_some(())?;
    let (mut at, mut previous_len, cells_before) = (start + HEADER_BYTES, 0, cells.len());
    loop {
        let (stated_len, body) = match *text.get(at..)? {
            [len @ ..=253, ..] => (len.into(), at + 1),
            [254, a, b, c, d, ..] => (u32::from_le_bytes([a, b, c, d]) as usize, at + 5),
            [0xff] => break,
            _ => return None,
        };
        let string = |from: usize, len: usize| (Cell::Text(from..from + len), from + len);
        let int = |width: usize| {
            let end = body + 1 + width;
            Some((Cell::Int(signed(text.get(body + 1..end)?)), end))
        };
        let (cell, end) = match text[body..] {
            [len @ ..0x40, ..] => string(body + 1, len.into()),
            [lead @ 0x40..0x80, low, ..] => {
                string(body + 2, u16::from_be_bytes([lead & 0x3f, low]).into())
            }
            [0x80, a, b, c, d, ..] => string(body + 5, u32::from_be_bytes([a, b, c, d]) as usize),
            [0xc0, ..] => int(2)?,
            [0xd0, ..] => int(4)?,
            [0xe0, ..] => int(8)?,
            [0xf0, ..] => int(3)?,
            [0xfe, ..] => int(1)?,
            [lead @ 0xf1..0xfe, ..] => (Cell::Int((lead - 0xf1).into()), body + 1),
            _ => return None,
        };
        (stated_len == previous_len).then(|| cells.push(cell))?;
        (previous_len, at) = (end - at, end);
    }
    let finds_last = signed(&header[4..8]) == (at - previous_len - start) as i64;
    (finds_last && counts([header[8], header[9]], cells.len() - cells_before)).then_some(())
}
