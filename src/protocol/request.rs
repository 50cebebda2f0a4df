//! The request parser. It yields slices of the read buffer and allocates nothing per request.
//!
//! When a request is cut short, the parser remembers how far it checked and resumes there. It
//! reads the request once more when the last byte has come, so the work is linear however the
//! bytes are split, and a declared length reserves nothing.

use smallvec::SmallVec;

use crate::base::number::parse_i64;
use crate::base::words;

/// The longest inline request or length line.
const MAX_LINE: usize = 64 * 1024;

/// The words of a batch of requests, end to end.
pub type Words<'a> = SmallVec<&'a [u8], 512>;

#[derive(Clone, Copy)]
pub struct Limits {
    pub max_words: usize,
    pub max_word_bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProtocolError {
    BadCount,
    BadLength,
    CountLineTooLong,
    LengthLineTooLong,
    ExpectedBulk(u8),
    InlineTooLong,
    UnbalancedQuotes,
}

impl ProtocolError {
    pub fn message(self, unauthenticated: bool) -> Vec<u8> {
        let reason: &[u8] = match self {
            ProtocolError::BadCount if unauthenticated => b"unauthenticated multibulk length",
            ProtocolError::BadLength if unauthenticated => b"unauthenticated bulk length",
            ProtocolError::BadCount => b"invalid multibulk length",
            ProtocolError::BadLength => b"invalid bulk length",
            ProtocolError::CountLineTooLong => b"too big mbulk count string",
            ProtocolError::LengthLineTooLong => b"too big bulk count string",
            ProtocolError::ExpectedBulk(got) => {
                &[b"expected '$', got '", &[got][..], b"'"].concat()
            }
            ProtocolError::InlineTooLong => b"too big inline request",
            ProtocolError::UnbalancedQuotes => b"unbalanced quotes in request",
        };
        [b"ERR Protocol error: ", reason].concat()
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Parsed {
    /// A request of this many bytes, whose words (perhaps none) have been appended.
    Request(usize),
    /// An inline request of this many bytes. Unquoting changes bytes, so its words are copies.
    Inline(usize, Vec<Vec<u8>>),
    Incomplete,
}

#[derive(Default)]
pub struct Parser {
    /// How many bytes of the unfinished request are whole words, or hold no line end if inline.
    checked: usize,
    /// How many of its words lie beyond them.
    missing_words: usize,
}

/// A length line's number, if it is one, and where the next line starts.
type Line = (Option<i64>, usize);

/// Reads the number after the type byte at `at`; `None` if the line has not ended yet.
#[inline(always)]
fn length_line(
    input: &[u8],
    at: usize,
    too_long: ProtocolError,
) -> Result<Option<Line>, ProtocolError> {
    match input[at + 1..] {
        [ones @ b'0'..=b'9', b'\r', _, ..] => Ok(Some((Some((ones - b'0').into()), at + 4))),
        [tens @ b'1'..=b'9', ones @ b'0'..=b'9', b'\r', _, ..] => {
            Ok(Some((Some(((tens - b'0') * 10 + (ones - b'0')).into()), at + 5)))
        }
        _ => any_length_line(input, at, too_long),
    }
}

fn any_length_line(
    input: &[u8],
    at: usize,
    too_long: ProtocolError,
) -> Result<Option<Line>, ProtocolError> {
    let line = &input[at + 1..];
    match memchr::memchr(b'\r', line) {
        Some(end) if end + 1 < line.len() => Ok(Some((parse_i64(&line[..end]), at + end + 3))),
        None if line.len() >= MAX_LINE => Err(too_long),
        _ => Ok(None),
    }
}

impl Parser {
    /// Parses the request that starts `input`. After `Incomplete`, call again with the same
    /// start and more bytes.
    #[inline(always)]
    pub fn parse<'a>(
        &mut self,
        input: &'a [u8],
        limits: Limits,
        words: &mut Words<'a>,
    ) -> Result<Parsed, ProtocolError> {
        match input.first() {
            Some(b'*') => {}
            Some(_) => return self.parse_inline(input),
            None => return Ok(Parsed::Incomplete),
        }
        if self.missing_words > 0 && !self.read_words(input, limits, |_| ())? {
            return Ok(Parsed::Incomplete);
        }
        let Some((count, at)) = length_line(input, 0, ProtocolError::CountLineTooLong)? else {
            return Ok(Parsed::Incomplete);
        };
        let count = count.map(|count| count.max(0) as usize).filter(|&n| n <= limits.max_words);
        (self.checked, self.missing_words) = (at, count.ok_or(ProtocolError::BadCount)?);
        let before = words.len();
        if self.read_words(input, limits, |word| words.push(word))? {
            return Ok(Parsed::Request(std::mem::take(&mut self.checked)));
        }
        words.truncate(before);
        Ok(Parsed::Incomplete)
    }

    /// Moves past the words that are whole, and says whether that was all of them.
    #[inline(always)]
    fn read_words<'a>(
        &mut self,
        input: &'a [u8],
        limits: Limits,
        mut found: impl FnMut(&'a [u8]),
    ) -> Result<bool, ProtocolError> {
        let (mut at, mut missing) = (self.checked, self.missing_words);
        while missing > 0 && at < input.len() {
            let Some((len, start)) = length_line(input, at, ProtocolError::LengthLineTooLong)?
            else {
                break;
            };
            if input[at] != b'$' {
                return Err(ProtocolError::ExpectedBulk(input[at]));
            }
            let len = len.filter(|&len| len as u64 <= limits.max_word_bytes as u64);
            let end = start + len.ok_or(ProtocolError::BadLength)? as usize;
            // Like Redis, skip the two bytes after a word without looking at them.
            if end + 2 > input.len() {
                break;
            }
            found(&input[start..end]);
            (at, missing) = (end + 2, missing - 1);
        }
        (self.checked, self.missing_words) = (at, missing);
        Ok(missing == 0)
    }

    #[cold]
    fn parse_inline(&mut self, input: &[u8]) -> Result<Parsed, ProtocolError> {
        let Some(beyond) = memchr::memchr(b'\n', &input[self.checked..]) else {
            self.checked = input.len();
            let too_long = input.len() > MAX_LINE;
            return if too_long {
                Err(ProtocolError::InlineTooLong)
            } else {
                Ok(Parsed::Incomplete)
            };
        };
        let end = std::mem::take(&mut self.checked) + beyond;
        let words = words::split(&input[..end]).ok_or(ProtocolError::UnbalancedQuotes)?;
        Ok(Parsed::Inline(end + 1, words))
    }
}
