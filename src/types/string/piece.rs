//! Strings as streams of runs and literal bytes, so that a thin bitmap can be saved, compared
//! and loaded without ever being laid out in full.

use std::ops::Range;

use super::part::Content;
use super::{Chunked, MAX_LEN, Str, StrRef, bits};

/// Some bytes of a string.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Piece<'a> {
    /// This many `0x00` bytes.
    Zeros(usize),
    /// This many `0xff` bytes.
    Ones(usize),
    Bytes(&'a [u8]),
}

impl<'a> Piece<'a> {
    fn run(bit: bool, len: usize) -> Piece<'a> {
        if bit { Piece::Ones(len) } else { Piece::Zeros(len) }
    }

    #[inline]
    pub fn len(self) -> usize {
        match self {
            Piece::Zeros(len) | Piece::Ones(len) => len,
            Piece::Bytes(bytes) => bytes.len(),
        }
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn slice(self, range: Range<usize>) -> Piece<'a> {
        match self {
            Piece::Bytes(bytes) => Piece::Bytes(&bytes[range]),
            run => Piece::run(matches!(run, Piece::Ones(_)), range.len()),
        }
    }

    /// Fills `out`, which is as long as the piece.
    #[inline]
    pub fn copy_to(self, out: &mut [u8]) {
        match self {
            Piece::Bytes(bytes) => out.copy_from_slice(bytes),
            run => out.fill(bits::fill_byte(matches!(run, Piece::Ones(_)))),
        }
    }

    pub(super) fn ones(self) -> u64 {
        match self {
            Piece::Zeros(_) => 0,
            Piece::Ones(len) => len as u64 * 8,
            Piece::Bytes(bytes) => bits::count(bytes),
        }
    }
}

/// Every byte value, to lend as a piece of one byte.
static BYTE_VALUES: [u8; 256] = {
    let (mut values, mut value) = ([0; 256], 0);
    while value < 256 {
        values[value] = value as u8;
        value += 1;
    }
    values
};

impl<'a> StrRef<'a> {
    /// The whole string in order. No piece is empty; a run may follow one of its own kind, and
    /// literal bytes may hold runs of up to 16 KiB.
    pub fn pieces(self) -> impl Iterator<Item = Piece<'a>> {
        self.parts(0..self.bit_len()).flat_map(|(part, share)| {
            let (mut at, end) = ((share.start / 8) as usize, (share.end / 8) as usize);
            let mut content = part.content;
            std::iter::from_fn(move || {
                let piece = match &mut content {
                    _ if at == end => return None,
                    Content::Bytes(bytes) => Piece::Bytes(&bytes[..end - at]),
                    Content::List { background, flips } => next_listed(*background, flips, at..end),
                };
                at += piece.len();
                Some(piece)
            })
        })
    }

    /// Whether the string holds exactly these bytes.
    pub fn equals(self, mut other: &[u8]) -> bool {
        self.len() == other.len()
            && self.pieces().all(|piece| {
                let share = other.split_off(..piece.len()).unwrap_or_default();
                match piece {
                    Piece::Bytes(bytes) => bytes == share,
                    run => bits::count(share) == run.ones(),
                }
            })
    }
}

/// The first piece of a range of a list's bytes. It takes the flips that it covers.
fn next_listed(background: bool, flips: &mut &[u32], range: Range<usize>) -> Piece<'static> {
    let flipped_byte = flips.first().map_or(range.end, |&flip| range.end.min(flip as usize / 8));
    if flipped_byte > range.start {
        return Piece::run(background, flipped_byte - range.start);
    }
    let mut byte = [bits::fill_byte(background)];
    while let [flip, later @ ..] = *flips
        && *flip as usize / 8 == range.start
    {
        bits::flip(&mut byte, *flip as usize % 8);
        *flips = later;
    }
    Piece::Bytes(std::slice::from_ref(&BYTE_VALUES[usize::from(byte[0])]))
}

/// Makes a string from pieces, in memory that follows its contents and not its length.
#[derive(Default)]
pub struct Builder(Chunked);

impl Builder {
    /// Appends a piece, unless that would make the string longer than [`MAX_LEN`].
    #[must_use]
    pub fn push(&mut self, piece: Piece) -> bool {
        let fits = piece.len() <= MAX_LEN - self.0.len();
        if fits {
            self.0.append(piece);
        }
        fits
    }

    /// What has been pushed so far, for a decompressor's references to earlier output.
    pub fn view(&self) -> StrRef<'_> {
        StrRef::Chunked(&self.0)
    }

    pub fn finish(self) -> Str {
        Str::from_chunked(self.0)
    }
}
