//! Entry ids as commands spell them.

use smallvec::SmallVec;

use crate::base::number::parse_i64;
use crate::commands::{Error, Result};
use crate::types::stream::Id;

const INVALID: Error = Error::new("ERR Invalid stream ID specified as stream command argument");
const MAX_TEXT_BYTES: usize = 127;

/// Redis reads each half of an id as C's `strtoull` does, so it takes leading spaces, a plus sign
/// and leading zeros, and wraps any negative number that is not a plain `i64`.
#[inline]
fn half(text: &[u8]) -> Option<u64> {
    let (negative, digits) = match text.trim_ascii_start() {
        [b'-', digits @ ..] => (true, digits),
        [b'+', digits @ ..] | digits => (false, digits),
    };
    if digits.is_empty() || (negative && parse_i64(text).is_some()) {
        return None;
    }
    let number = digits.iter().try_fold(0u64, |number, &byte| {
        number.checked_mul(10)?.checked_add(char::from(byte).to_digit(10)?.into())
    })?;
    Some(if negative { number.wrapping_neg() } else { number })
}

#[inline]
fn halves(word: &[u8], missing_seq: u64) -> Option<Id> {
    if word.len() > MAX_TEXT_BYTES {
        return None;
    }
    let mut parts = word.splitn(2, |&byte| byte == b'-');
    let ms = half(parts.next()?)?;
    Some(Id { ms, seq: parts.next().map_or(Some(missing_seq), half)? })
}

/// `ms-seq`, or `ms` for `ms-0`.
#[inline]
pub fn exact(word: &[u8]) -> Result<Id> {
    halves(word, 0).ok_or(INVALID)
}

/// Checks every id before any is used.
#[inline]
pub fn all_exact(words: &[&[u8]]) -> Result<SmallVec<Id, 8>> {
    words.iter().map(|word| exact(word)).collect()
}

/// Also `-` and `+`, for the least and the greatest id.
#[inline]
pub fn or_extreme(word: &[u8], missing_seq: u64) -> Result<Id> {
    match word {
        b"-" => Ok(Id::MIN),
        b"+" => Ok(Id::MAX),
        _ => halves(word, missing_seq).ok_or(INVALID),
    }
}

/// The first id of a range. A leading `(` leaves out the one named.
#[inline]
pub fn range_start(word: &[u8]) -> Result<Id> {
    let Some(excluded) = word.strip_prefix(b"(") else { return or_extreme(word, 0) };
    exact(excluded)?.successor().ok_or(Error::new("ERR invalid start ID for the interval"))
}

/// The last id of a range, where `ms` alone reaches to the end of that millisecond.
#[inline]
pub fn range_end(word: &[u8]) -> Result<Id> {
    let Some(excluded) = word.strip_prefix(b"(") else { return or_extreme(word, u64::MAX) };
    let excluded = halves(excluded, u64::MAX).ok_or(INVALID)?;
    excluded.predecessor().ok_or(Error::new("ERR invalid end ID for the interval"))
}

/// The id that XADD is asked to use.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NewId {
    FromClock,
    NextIn { ms: u64 },
    Exact(Id),
}

impl NewId {
    #[inline]
    pub fn parse(word: &[u8]) -> Result<NewId> {
        match word {
            b"*" => Ok(NewId::FromClock),
            [ms @ .., b'-', b'*'] if !ms.contains(&b'-') && word.len() <= MAX_TEXT_BYTES => {
                Ok(NewId::NextIn { ms: exact(ms)?.ms })
            }
            _ => exact(word).map(NewId::Exact),
        }
    }

    /// The id for the entry that follows `last`.
    #[inline]
    pub fn after(self, last: Id, now_ms: i64) -> Result<Id> {
        let next = last.successor().ok_or(Error::new(
            "ERR The stream has exhausted the last possible ID, unable to add more items",
        ))?;
        match self {
            NewId::FromClock => Ok(next.max(Id { ms: now_ms as u64, seq: 0 })),
            NewId::NextIn { ms } if ms >= next.ms => Ok(next.max(Id { ms, seq: 0 })),
            NewId::Exact(id) if id >= next => Ok(id),
            _ => Err(Error::new(
                "ERR The ID specified in XADD is equal or smaller than the target stream top item",
            )),
        }
    }
}
