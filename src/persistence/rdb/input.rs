//! Reading lengths and strings.
//!
//! Bytes are copied from the source a block at a time, so that most reads are a bounds check
//! and the checksum runs over long stretches. The source is told of a block only once the next
//! is needed, which lets the last one be taken in part.

use std::io::{BufRead, ErrorKind};

use crc_fast::Digest;

use super::error::{Problem, Result, damaged, ensure, unsupported};
use super::format::{CHECKSUM, lead, signed};
use super::lzf::{Decompressor, LongString, Target};
use crate::types::string::{Builder, MAX_LEN, Piece, Str};

const BLOCK_BYTES: usize = 64 << 10;

pub struct Reader<R: ?Sized> {
    buffer: Vec<u8>,
    at: usize,
    /// The bytes that went before the buffer, and their checksum.
    passed: u64,
    digest: Digest,
    /// How many bytes at the end of the buffer the source still holds.
    peeked: usize,
    source: R,
}

pub type Input<'a> = Reader<dyn BufRead + 'a>;

/// How a string is stored, which its first bytes say.
#[derive(Clone, Copy)]
pub enum Stored {
    Int(i64),
    Plain { len: usize },
    Compressed { stored_len: u64, len: usize },
}

impl<R: BufRead> Reader<R> {
    pub fn new(source: R) -> Reader<R> {
        let digest = Digest::new(CHECKSUM);
        Reader { buffer: Vec::new(), at: 0, passed: 0, digest, peeked: 0, source }
    }
}

impl<R: BufRead + ?Sized> Reader<R> {
    pub fn offset(&self) -> u64 {
        self.passed + self.at as u64
    }

    /// The checksum of all that has been read.
    pub fn checksum(&mut self) -> u64 {
        self.digest.update(&self.buffer[..self.at]);
        self.buffer.drain(..self.at);
        self.passed += std::mem::take(&mut self.at) as u64;
        self.digest.finalize()
    }

    /// Leaves the source just past what has been read.
    pub fn release(&mut self) {
        self.source.consume(std::mem::take(&mut self.peeked) - (self.buffer.len() - self.at));
        self.buffer.truncate(self.at);
    }

    #[cold]
    fn refill(&mut self, len: usize) -> Result {
        self.checksum();
        while self.buffer.len() < len {
            self.source.consume(std::mem::take(&mut self.peeked));
            match self.source.fill_buf() {
                Ok([]) => return Err(Problem::Truncated.into()),
                Ok(block) => {
                    self.peeked = block.len().min(BLOCK_BYTES);
                    self.buffer.extend_from_slice(&block[..self.peeked]);
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(Problem::Io(error).into()),
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn peek(&mut self, len: usize) -> Result<&[u8]> {
        if self.buffer.len() - self.at < len {
            self.refill(len)?;
        }
        Ok(&self.buffer[self.at..][..len])
    }

    #[inline(always)]
    pub fn take(&mut self, len: usize) -> Result<&[u8]> {
        self.peek(len)?;
        self.at += len;
        Ok(&self.buffer[self.at - len..self.at])
    }

    #[inline(always)]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        Ok(self.take(N)?.try_into().expect("that many bytes were taken"))
    }

    #[inline(always)]
    pub fn byte(&mut self) -> Result<u8> {
        Ok(self.take(1)?[0])
    }

    #[inline]
    pub fn time_ms(&mut self) -> Result<i64> {
        self.array().map(i64::from_le_bytes)
    }

    #[inline]
    pub fn double(&mut self) -> Result<f64> {
        self.array().map(f64::from_le_bytes)
    }

    #[inline]
    pub fn number(&mut self) -> Result<u64> {
        let first = self.byte()?;
        self.number_after(first)
    }

    #[inline]
    fn number_after(&mut self, first: u8) -> Result<u64> {
        Ok(match first {
            ..lead::LEN_14 => first.into(),
            lead::LEN_14..lead::LEN_32 => u16::from_be_bytes([first & 0x3f, self.byte()?]).into(),
            lead::LEN_32 => u32::from_be_bytes(self.array()?).into(),
            lead::LEN_64 => u64::from_be_bytes(self.array()?),
            _ => return Err(damaged("a length of no known form")),
        })
    }

    /// Reads the start of a string. Unless it is an integer, its body must be read next.
    #[inline(always)]
    pub fn string_start(&mut self) -> Result<Stored> {
        self.string_start_within(MAX_LEN)
    }

    /// The same for a string that is no value of a user's, and so may be longer.
    #[inline(always)]
    pub fn string_start_within(&mut self, max_len: usize) -> Result<Stored> {
        let checked = |len: u64| match usize::try_from(len) {
            Ok(len) if len <= max_len => Ok(len),
            _ => Err(unsupported("a string of over 512 MB")),
        };
        Ok(match self.byte()? {
            len @ ..lead::LEN_14 => Stored::Plain { len: len.into() },
            first @ lead::INT_8..=lead::INT_32 => {
                Stored::Int(signed(self.take(1 << (first - lead::INT_8))?))
            }
            lead::LZF => {
                Stored::Compressed { stored_len: self.number()?, len: checked(self.number()?)? }
            }
            first => Stored::Plain { len: checked(self.number_after(first)?)? },
        })
    }

    #[inline(always)]
    pub fn append_body(&mut self, stored: Stored, out: &mut Vec<u8>) -> Result {
        match stored {
            Stored::Int(int) => out.extend_from_slice(itoa::Buffer::new().format(int).as_bytes()),
            Stored::Plain { len: len @ ..BLOCK_BYTES } => out.extend_from_slice(self.take(len)?),
            Stored::Plain { len } => self.blocks(len, |block| out.extend_from_slice(block))?,
            Stored::Compressed { stored_len, len } => self.decompress(stored_len, len, out)?,
        }
        Ok(())
    }

    /// Reads a string into `out`, in place of what that held.
    #[inline]
    pub fn string_into(&mut self, out: &mut Vec<u8>) -> Result {
        out.clear();
        let stored = self.string_start()?;
        self.append_body(stored, out)
    }

    pub fn string(&mut self) -> Result<Vec<u8>> {
        let mut string = Vec::new();
        self.string_into(&mut string)?;
        Ok(string)
    }

    /// The body of a plain string, which is never held whole.
    pub fn long_plain(&mut self, len: usize) -> Result<Str> {
        let mut builder = Builder::default();
        self.blocks(len, |block| {
            assert!(builder.push(Piece::Bytes(block)), "a string's length is checked first");
        })?;
        Ok(builder.finish())
    }

    /// The body of a compressed string, which is never held whole.
    pub fn long_compressed(&mut self, stored_len: u64, len: usize) -> Result<Str> {
        let mut string = LongString::default();
        self.decompress(stored_len, len, &mut string)?;
        Ok(string.finish())
    }

    fn blocks(&mut self, len: usize, mut visit: impl FnMut(&[u8])) -> Result {
        for start in (0..len).step_by(BLOCK_BYTES) {
            visit(self.take(BLOCK_BYTES.min(len - start))?);
        }
        Ok(())
    }

    fn decompress(&mut self, mut left: u64, len: usize, target: &mut impl Target) -> Result {
        let mut decompressor = Decompressor { written: 0, len };
        while left > 0 {
            let block = self.peek(left.min(BLOCK_BYTES as u64) as usize)?;
            let used = decompressor.feed(block, target)?;
            ensure(used > 0, "a compressed string ends inside an instruction")?;
            self.at += used;
            left -= used as u64;
        }
        ensure(decompressor.written == len, "a compressed string is shorter than it says")
    }
}
