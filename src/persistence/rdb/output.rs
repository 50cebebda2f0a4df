//! Writing lengths and strings.

use super::format::lead;
use super::lzf::Compressor;
use crate::base::short;
use crate::types::packed::Item;
use crate::types::string::StrRef;

/// How much gathers before it is passed on.
pub const SPILL_BYTES: usize = 256 << 10;
/// A string up to this length is written as it is: compressing would cost more than it saves.
pub const UNCOMPRESSED_BYTES: usize = 512;
/// A compressed form's length comes first. One longer than this is made twice rather than held.
const MAX_HELD_BYTES: usize = 8 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Compression {
    Off,
    /// Only the runs that a bitmap does not store.
    Runs,
    Full,
}

pub type Spill<'a> = &'a mut dyn FnMut(&[u8]);

pub struct Output<'a> {
    pub buffer: &'a mut Vec<u8>,
    pub compression: Compression,
    /// Where the buffer goes when it is full. With nowhere, it grows.
    pub spill: Option<Spill<'a>>,
}

impl Output<'_> {
    #[inline]
    pub fn byte(&mut self, byte: u8) {
        self.buffer.push(byte);
    }

    #[inline(always)]
    pub fn raw(&mut self, bytes: &[u8]) {
        if self.buffer.len() + bytes.len() >= SPILL_BYTES {
            return self.overflow(bytes);
        }
        short::append(self.buffer, [bytes]);
    }

    #[cold]
    fn overflow(&mut self, bytes: &[u8]) {
        let Some(spill) = &mut self.spill else { return self.buffer.extend_from_slice(bytes) };
        spill(self.buffer);
        self.buffer.clear();
        if bytes.len() < SPILL_BYTES / 8 {
            self.buffer.extend_from_slice(bytes);
        } else {
            spill(bytes);
        }
    }

    #[inline]
    fn after<const N: usize>(&mut self, lead: u8, bytes: [u8; N]) {
        self.byte(lead);
        self.raw(&bytes);
    }

    #[inline(always)]
    pub fn number(&mut self, number: u64) {
        match number {
            ..0x40 => self.byte(number as u8),
            0x40..0x4000 => self.after(lead::LEN_14 | (number >> 8) as u8, [number as u8]),
            0x4000..=0xffff_ffff => self.after(lead::LEN_32, (number as u32).to_be_bytes()),
            _ => self.after(lead::LEN_64, number.to_be_bytes()),
        }
    }

    #[inline]
    pub fn count(&mut self, count: usize) {
        self.number(count as u64);
    }

    #[inline]
    pub fn time_ms(&mut self, time_ms: i64) {
        self.raw(&time_ms.to_le_bytes());
    }

    #[inline(always)]
    pub fn bytes(&mut self, bytes: &[u8]) {
        if bytes.len() < 0x40 && self.buffer.len() < SPILL_BYTES {
            return short::append(self.buffer, [&[bytes.len() as u8], bytes]);
        }
        self.any_bytes(bytes);
    }

    fn any_bytes(&mut self, bytes: &[u8]) {
        if bytes.len() <= UNCOMPRESSED_BYTES || !self.compressed(StrRef::Flat(bytes)) {
            self.count(bytes.len());
            self.raw(bytes);
        }
    }

    #[inline(always)]
    pub fn item(&mut self, item: Item) {
        match item {
            Item::Text(text) => self.bytes(text),
            Item::Int(int) => self.int(int),
        }
    }

    fn int(&mut self, int: i64) {
        if let Ok(int) = i8::try_from(int) {
            self.after(lead::INT_8, int.to_le_bytes());
        } else if let Ok(int) = i16::try_from(int) {
            self.after(lead::INT_16, int.to_le_bytes());
        } else if let Ok(int) = i32::try_from(int) {
            self.after(lead::INT_32, int.to_le_bytes());
        } else {
            self.bytes(itoa::Buffer::new().format(int).as_bytes());
        }
    }

    #[inline]
    pub fn string(&mut self, string: StrRef) {
        match string {
            StrRef::Flat(bytes) => self.item(Item::new(bytes)),
            _ if self.compressed(string) => {}
            _ => {
                self.count(string.len());
                string.for_each_slice(|bytes| self.raw(bytes));
            }
        }
    }

    /// Writes `string` compressed if that is allowed and saves enough, and says whether it did.
    fn compressed(&mut self, string: StrRef) -> bool {
        let searches = self.compression == Compression::Full;
        let may_have_runs = matches!(string, StrRef::Chunked(_));
        if !(searches || may_have_runs && self.compression == Compression::Runs) {
            return false;
        }
        let (mut held, mut len) = (Vec::new(), 0);
        Compressor::run(string, searches, &mut |bytes| {
            len += bytes.len();
            if len <= MAX_HELD_BYTES {
                held.extend_from_slice(bytes);
            }
        });
        if len >= string.len() - string.len() / 16 {
            return false;
        }
        self.byte(lead::LZF);
        self.count(len);
        self.count(string.len());
        if held.len() == len {
            self.raw(&held);
        } else {
            Compressor::run(string, searches, &mut |bytes| self.raw(bytes));
        }
        true
    }
}
