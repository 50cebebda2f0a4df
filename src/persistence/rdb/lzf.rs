//! LZF, the format's compression, as a stream: a thin bitmap passes through in either direction
//! without being laid out. The LZF libraries work only from one whole buffer into another.
//!
//! | Bytes | Meaning |
//! | --- | --- |
//! | `000nnnnn`, then n + 1 bytes | those bytes |
//! | `nnnddddd dddddddd` | n + 2 bytes, copied from d + 1 bytes back; the copy may overlap itself |
//! | `111ddddd nnnnnnnn dddddddd` | the same, of n + 9 bytes |
//!
//! So three bytes stand for 264 at most, and nothing shrinks more than 88-fold.

use super::error::{Result, ensure};
use super::output::Spill;
use crate::types::string::{Builder, Piece, Str, StrRef};

const MAX_LITERAL: usize = 32;
const MIN_COPY: usize = 3;
const MIN_LONG_COPY: usize = 9;
const MAX_COPY: usize = 264;
const MAX_DISTANCE: usize = 8192;
/// Repeats are sought within blocks whose positions fit 16 bits.
const BLOCK_BYTES: usize = 1 << 16;
const TABLE_BITS: u32 = 12;

#[derive(Default)]
pub struct Compressor {
    out: Vec<u8>,
    /// The length of the literal that `out` ends with.
    literal_len: usize,
}

impl Compressor {
    /// Gives `emit` the compressed form, a part at a time. Unless it `searches` for repeats, it
    /// shortens only the runs that the string knows of.
    pub fn run(string: StrRef, searches: bool, emit: Spill) {
        let mut this = Compressor::default();
        for piece in string.pieces() {
            let step =
                if matches!(piece, Piece::Bytes(_)) { BLOCK_BYTES } else { 64 * BLOCK_BYTES };
            for start in (0..piece.len()).step_by(step) {
                match piece.slice(start..piece.len().min(start + step)) {
                    Piece::Zeros(len) => this.repeat(0, len),
                    Piece::Ones(len) => this.repeat(0xff, len),
                    Piece::Bytes(bytes) if searches && bytes.len() > MAX_LITERAL => {
                        this.search(bytes);
                    }
                    Piece::Bytes(bytes) => this.literal(bytes),
                }
                if this.out.len() >= BLOCK_BYTES {
                    emit(&this.out);
                    this.out.clear();
                    this.literal_len = 0;
                }
            }
        }
        emit(&this.out);
    }

    fn literal(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            if self.literal_len.is_multiple_of(MAX_LITERAL) {
                self.literal_len = 0;
                self.out.push(0);
            }
            let (now, later) = bytes.split_at(bytes.len().min(MAX_LITERAL - self.literal_len));
            let lead = self.out.len() - self.literal_len - 1;
            self.literal_len += now.len();
            self.out[lead] = self.literal_len as u8 - 1;
            self.out.extend_from_slice(now);
            bytes = later;
        }
    }

    /// Copies `len` bytes, at least [`MIN_COPY`].
    fn copy(&mut self, distance: usize, mut len: usize) {
        let [high, low] = (distance as u16 - 1).to_be_bytes();
        while len > 0 {
            let now = if len <= MAX_COPY { len } else { MAX_COPY.min(len - MIN_COPY) };
            match now.checked_sub(MIN_LONG_COPY) {
                Some(extra) => self.out.extend([0xe0 | high, extra as u8, low]),
                None => self.out.extend([(now as u8 - 2) << 5 | high, low]),
            }
            len -= now;
        }
        self.literal_len = 0;
    }

    fn repeat(&mut self, byte: u8, len: usize) {
        if len <= MIN_COPY {
            return self.literal(&[byte; MIN_COPY][..len]);
        }
        self.literal(&[byte]);
        self.copy(1, len - 1);
    }

    /// Takes the first repeat of four bytes that it meets. The stride grows while it meets none,
    /// so noise costs little.
    fn search(&mut self, block: &[u8]) {
        let mut last_seen = [0u16; 1 << TABLE_BITS];
        let (mut written, mut at) = (0, 1);
        while let Some(&word) = block.get(at..).and_then(<[u8]>::first_chunk::<4>) {
            let hash = u32::from_le_bytes(word).wrapping_mul(0x9e37_79b1) >> (32 - TABLE_BITS);
            let from = usize::from(std::mem::replace(&mut last_seen[hash as usize], at as u16));
            if at - from > MAX_DISTANCE || block[from..from + 4] != word {
                at += 1 + (at - written) / 32;
                continue;
            }
            let len = common_prefix(&block[from..], &block[at..]);
            self.literal(&block[written..at]);
            self.copy(at - from, len);
            at += len;
            written = at;
        }
        self.literal(&block[written..]);
    }
}

#[inline]
fn common_prefix(a: &[u8], b: &[u8]) -> usize {
    let words = a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0);
    let whole = 8 * words.take_while(|(a, b)| a == b).count();
    whole + a[whole..].iter().zip(&b[whole..]).take_while(|(a, b)| a == b).count()
}

/// Where decompressed bytes go.
pub trait Target {
    fn literal(&mut self, bytes: &[u8]);

    /// `distance` reaches no further back than what has been written.
    fn copy(&mut self, distance: usize, len: usize);
}

/// The progress of one string's decompression.
pub struct Decompressor {
    pub written: usize,
    pub len: usize,
}

impl Decompressor {
    /// Carries out the whole instructions in `input`, and returns the bytes that they took.
    pub fn feed(&mut self, input: &[u8], target: &mut impl Target) -> Result<usize> {
        let mut rest = input;
        loop {
            let (high, low, len, size) = match *rest {
                [lead @ ..0x20, ref tail @ ..] if tail.len() > lead.into() => {
                    let (bytes, later) = tail.split_at(usize::from(lead) + 1);
                    self.advance(bytes.len())?;
                    target.literal(bytes);
                    rest = later;
                    continue;
                }
                [lead @ 0x20..0xe0, low, ..] => (lead, low, usize::from(lead >> 5) + 2, 2),
                [lead @ 0xe0..=0xff, extra, low, ..] => {
                    (lead, low, usize::from(extra) + MIN_LONG_COPY, 3)
                }
                _ => return Ok(input.len() - rest.len()),
            };
            let distance = usize::from(u16::from_be_bytes([high & 0x1f, low])) + 1;
            ensure(distance <= self.written, "a compressed string refers to before its start")?;
            self.advance(len)?;
            target.copy(distance, len);
            rest = &rest[size..];
        }
    }

    #[inline]
    fn advance(&mut self, len: usize) -> Result {
        self.written += len;
        ensure(self.written <= self.len, "a compressed string is longer than it says")
    }
}

impl Target for Vec<u8> {
    #[inline]
    fn literal(&mut self, bytes: &[u8]) {
        self.extend_from_slice(bytes);
    }

    #[inline]
    fn copy(&mut self, distance: usize, len: usize) {
        let (from, end) = (self.len() - distance, self.len() + len);
        while self.len() < end {
            self.extend_from_within(from..self.len().min(from + end - self.len()));
        }
    }
}

/// Builds a long string, and only counts its long runs of zeros or ones.
///
/// What has been written is the builder's string, then `window[built..]`, then the run.
#[derive(Default)]
pub struct LongString {
    builder: Builder,
    /// Reaches back as far as a copy can.
    window: Vec<u8>,
    built: usize,
    run_len: usize,
    run_byte: u8,
}

impl LongString {
    fn build(&mut self) {
        let run = if self.run_byte == 0 { Piece::Zeros } else { Piece::Ones }(self.run_len);
        for piece in [Piece::Bytes(&self.window[self.built..]), run] {
            let fits = piece.is_empty() || self.builder.push(piece);
            assert!(fits, "a string's length is checked first");
        }
    }

    /// Brings the window up to date, and keeps it short.
    #[inline]
    fn settle(&mut self) {
        if self.run_len >= MAX_DISTANCE || self.window.len() >= 4 * BLOCK_BYTES {
            self.build();
            self.run_len = self.run_len.min(MAX_DISTANCE);
            self.window.drain(..self.window.len().saturating_sub(MAX_DISTANCE - self.run_len));
            self.built = self.window.len() + self.run_len;
        }
        self.window.resize(self.window.len() + std::mem::take(&mut self.run_len), self.run_byte);
    }

    pub fn finish(mut self) -> Str {
        self.build();
        self.builder.finish()
    }
}

impl Target for LongString {
    #[inline]
    fn literal(&mut self, bytes: &[u8]) {
        self.settle();
        self.window.literal(bytes);
    }

    #[inline]
    fn copy(&mut self, distance: usize, len: usize) {
        // The part of the source that lies before the run.
        let source = &self.window[self.window.len() - distance.saturating_sub(self.run_len)..];
        if self.run_len == 0 {
            self.run_byte = if source[0] == 0xff { 0xff } else { 0 };
        }
        if source.iter().take(len).all(|&byte| byte == self.run_byte) {
            self.run_len += len;
        } else {
            self.settle();
            self.window.copy(distance, len);
        }
    }
}
