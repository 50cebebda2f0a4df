//! Argument grammars that several families share.

use std::ops::Range;

use super::{Args, Error, Result, Timeout};
use crate::base::glob;
use crate::base::number::parse_f64;
use crate::protocol::Reply;

/// The most elements that a negative count may ask a random-member command to repeat.
pub const MAX_REPEATED_DRAWS: u64 = 1 << 24;

/// The most that one reply may hold when a small request could ask for far more, as MGET of
/// thin bitmaps can.
pub const MAX_REPLY_BYTES: usize = 2 << 30;

pub const REPLY_TOO_LONG: Error = Error::new("ERR reply would exceed 2 GB");

/// The positions from `start` to `stop` inclusive, where -1 is the last of `len` elements.
#[inline]
pub fn rank_range(start: i64, stop: i64, len: usize) -> Range<usize> {
    let from_start = |rank: i64| if rank < 0 { rank + len as i64 } else { rank };
    let (start, end) = (from_start(start).max(0), from_start(stop).min(len as i64 - 1) + 1);
    if start < end { start as usize..end as usize } else { 0..0 }
}

/// A glob pattern that will be matched against users' data.
pub fn pattern(word: &[u8]) -> Result<&[u8]> {
    let too_long = Error::new("ERR pattern has more than 4096 bytes in a row after a '*'");
    if glob::is_bounded(word) { Ok(word) } else { Err(too_long) }
}

/// A blocking command's timeout, in seconds with a fraction.
pub fn timeout_seconds(word: &[u8], now_ms: i64) -> Result<Timeout> {
    let seconds =
        parse_f64(word).ok_or(Error::new("ERR timeout is not a float or out of range"))?;
    timeout_ms((seconds * 1000.0).ceil() as i64, now_ms)
}

pub fn timeout_ms(ms: i64, now_ms: i64) -> Result<Timeout> {
    match ms {
        ..0 => Err(Error::new("ERR timeout is negative")),
        0 => Ok(Timeout::Never),
        _ => now_ms
            .checked_add(ms)
            .map(Timeout::AtMs)
            .ok_or(Error::new("ERR timeout is out of range")),
    }
}

/// How a command spells a deadline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeUnit {
    Seconds,
    Millis,
    UnixSeconds,
    UnixMillis,
}

impl TimeUnit {
    /// For an upper-case option such as `EX`.
    #[inline]
    pub fn of_option(keyword: &[u8]) -> Option<TimeUnit> {
        match keyword {
            b"EX" => Some(TimeUnit::Seconds),
            b"PX" => Some(TimeUnit::Millis),
            b"EXAT" => Some(TimeUnit::UnixSeconds),
            b"PXAT" => Some(TimeUnit::UnixMillis),
            _ => None,
        }
    }

    /// `None` on overflow.
    #[inline]
    pub fn deadline_ms(self, amount: i64, now_ms: i64) -> Option<i64> {
        match self {
            TimeUnit::Seconds => amount.checked_mul(1000)?.checked_add(now_ms),
            TimeUnit::Millis => amount.checked_add(now_ms),
            TimeUnit::UnixSeconds => amount.checked_mul(1000),
            TimeUnit::UnixMillis => Some(amount),
        }
    }
}

/// The arguments of LMPOP and ZMPOP: `numkeys key [key ...] end [COUNT count]`.
pub struct MultiPop<'a, End> {
    pub keys: &'a [&'a [u8]],
    pub end: End,
    pub count: usize,
}

impl<'a, End: Copy> MultiPop<'a, End> {
    pub fn parse(args: &mut Args<'a>, ends: &[(&str, End)]) -> Result<Self> {
        let key_count = args.int_or(1..=i64::MAX, Error::NO_KEYS)?;
        let (keys, end) = (args.words(key_count as usize)?, args.one_of(ends)?);
        let mut count = 1;
        if args.take("COUNT") {
            count = args.int_or(1..=i64::MAX, Error::new("ERR count should be greater than 0"))?;
        }
        args.finish()?;
        Ok(MultiPop { keys, end, count: count as usize })
    }
}

/// The options of the SCAN family.
pub struct Scan<'a> {
    pub count: usize,
    pattern: Option<&'a [u8]>,
    pub type_name: Option<&'a [u8]>,
    pub no_values: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scanned {
    Keys,
    Hash,
    /// A set or a sorted set.
    Members,
}

impl<'a> Scan<'a> {
    /// Redis reads the cursor before it looks the key up, and the options after.
    pub fn cursor(word: &[u8]) -> Result<u64> {
        let digits = str::from_utf8(word.trim_ascii_start()).unwrap_or_default();
        digits
            .parse()
            .or_else(|_| if digits == "-0" { Ok(0) } else { Err(Error::new("ERR invalid cursor")) })
    }

    pub fn parse(mut args: Args<'a>, scanned: Scanned) -> Result<Scan<'a>> {
        let mut scan = Scan { count: 10, pattern: None, type_name: None, no_values: false };
        while let Some(option) = args.keyword() {
            match (option.as_bytes(), scanned) {
                (b"COUNT", _) => match args.int()? {
                    count @ 1.. => scan.count = count as usize,
                    _ => return Err(Error::SYNTAX),
                },
                (b"MATCH", _) => scan.pattern = Some(pattern(args.word()?)?),
                (b"TYPE", Scanned::Keys) => scan.type_name = Some(args.word()?),
                (b"NOVALUES", Scanned::Hash) => scan.no_values = true,
                (b"NOVALUES", _) => {
                    return Err(Error::new("ERR NOVALUES option can only be used in HSCAN"));
                }
                _ => return Err(Error::SYNTAX),
            }
        }
        Ok(scan)
    }

    #[inline]
    pub fn matches(&self, name: &[u8]) -> bool {
        self.pattern.is_none_or(|pattern| glob::matches(pattern, name))
    }

    /// Writes a page. `step` visits a few elements from a cursor: it writes those that match,
    /// adds to the tally, and returns the next cursor. A compact value does all in one step.
    pub fn reply(
        &self,
        reply: &mut Reply,
        mut cursor: u64,
        mut step: impl FnMut(u64, &mut Reply, &mut Tally) -> u64,
    ) {
        let (place, mut tally) = (reply.defer(), Tally::default());
        loop {
            cursor = step(cursor, reply, &mut tally);
            if cursor == 0 || tally.visited >= self.count {
                break;
            }
        }
        reply.resolve(place, |reply| Scan::header(reply, cursor, tally.written));
    }

    /// Opens a page of `len` replies. With zeros, it is the whole page for a missing key.
    pub fn header(reply: &mut Reply, cursor: u64, len: usize) {
        reply.array(2);
        reply.bulk_int(cursor);
        reply.array(len);
    }
}

#[derive(Default)]
pub struct Tally {
    /// Elements looked at, matching or not.
    pub visited: usize,
    /// Replies written: two for a field and its value.
    pub written: usize,
}
