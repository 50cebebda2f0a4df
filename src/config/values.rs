//! Values with a grammar of their own.

use super::kinds::{Kind, Lines, OneOf, Shape, WordList, parse_size, spaced};
use crate::base::number::{parse_f64, parse_i64};

/// Who may do something dangerous.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Access {
    #[default]
    Nobody,
    Local,
    Anyone,
}

pub const ACCESS: OneOf<Access> =
    OneOf(&[("no", Access::Nobody), ("yes", Access::Anyone), ("local", Access::Local)]);

pub type LogLevel = Option<tracing::Level>;

pub const LOG_LEVEL: OneOf<LogLevel> = OneOf(&[
    ("debug", Some(tracing::Level::TRACE)),
    ("verbose", Some(tracing::Level::DEBUG)),
    ("notice", Some(tracing::Level::INFO)),
    ("warning", Some(tracing::Level::WARN)),
    ("nothing", None),
]);

/// What is told that the server is ready.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Supervisor {
    #[default]
    Nobody,
    Systemd,
    /// systemd, if it started the server.
    Detected,
}

pub const SUPERVISOR: OneOf<Supervisor> = OneOf(&[
    ("systemd", Supervisor::Systemd),
    ("auto", Supervisor::Detected),
    ("no", Supervisor::Nobody),
]);

/// A host and a port, or nothing.
pub struct HostAndPort;

impl Kind<Vec<String>> for HostAndPort {
    const SHAPE: Shape = Shape::List;

    fn parse(&self, words: &[Vec<u8>], old: &Vec<String>) -> Result<Vec<String>, String> {
        let words = WordList.parse(words, old)?;
        match &words[..] {
            [] => Ok(words),
            [_, port] if port.parse::<u16>().is_ok() => Ok(words),
            _ if words.join(" ").eq_ignore_ascii_case("no one") => Ok(Vec::new()),
            _ => Err("arguments must be a host and a port".into()),
        }
    }

    fn render(&self, value: &Vec<String>) -> Vec<u8> {
        WordList.render(value)
    }

    fn lines(&self, value: &Vec<String>) -> Lines {
        if value.is_empty() { Vec::new() } else { WordList.lines(value) }
    }
}

/// Numbers from 0 to 100, each in its shortest spelling.
pub struct Percentiles;

impl Kind<Vec<String>> for Percentiles {
    const SHAPE: Shape = Shape::List;

    fn parse(&self, words: &[Vec<u8>], _: &Vec<String>) -> Result<Vec<String>, String> {
        let percentile = |word: &Vec<u8>| match parse_f64(word) {
            Some(number @ 0.0..=100.0) => Ok(number.abs().to_string()),
            Some(_) => {
                Err("latency-tracking-info-percentiles parameters should sit between [0.0,100.0]")
            }
            None => Err("Invalid latency-tracking-info-percentiles parameters"),
        };
        Ok(words.iter().map(percentile).collect::<Result<_, _>>()?)
    }

    fn render(&self, value: &Vec<String>) -> Vec<u8> {
        WordList.render(value)
    }
}

/// When the log is forced to disk.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Fsync {
    Always,
    #[default]
    EverySecond,
    Never,
}

pub const FSYNC: OneOf<Fsync> =
    OneOf(&[("everysec", Fsync::EverySecond), ("always", Fsync::Always), ("no", Fsync::Never)]);

/// Whether a TLS client must show a certificate.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Certificates {
    #[default]
    Required,
    Optional,
    Unasked,
}

pub const CERTIFICATES: OneOf<Certificates> = OneOf(&[
    ("no", Certificates::Unasked),
    ("yes", Certificates::Required),
    ("optional", Certificates::Optional),
]);

/// Save after this many seconds if there have been this many writes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SaveRule {
    pub seconds: i64,
    pub writes: u64,
}

pub struct SaveRules;

impl Kind<Vec<SaveRule>> for SaveRules {
    const SHAPE: Shape = Shape::Growing;

    fn parse(&self, words: &[Vec<u8>], old: &Vec<SaveRule>) -> Result<Vec<SaveRule>, String> {
        let rule = |pair: &[Vec<u8>]| {
            let seconds = parse_i64(&pair[0]).filter(|&seconds| seconds > 0)?;
            Some(SaveRule { seconds, writes: parse_i64(pair.get(1)?)?.try_into().ok()? })
        };
        let kept = old.iter().copied().filter(|_| !words.is_empty()).map(Some);
        kept.chain(words.chunks(2).map(rule))
            .collect::<Option<_>>()
            .ok_or("Invalid save parameters".into())
    }

    fn render(&self, rules: &Vec<SaveRule>) -> Vec<u8> {
        let pairs: Vec<_> =
            rules.iter().map(|rule| format!("{} {}", rule.seconds, rule.writes)).collect();
        pairs.join(" ").into()
    }

    fn lines(&self, rules: &Vec<SaveRule>) -> Lines {
        spaced(&self.render(rules)).chunks(2).map(Vec::from).collect()
    }
}

/// Which key goes first when memory is short.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Victim {
    LeastRecent,
    LeastFrequent,
    Random,
    SoonestToExpire,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Eviction {
    #[default]
    Never,
    AnyKey(Victim),
    /// Only keys that have a deadline.
    Volatile(Victim),
}

impl Eviction {
    pub fn victim(self) -> Option<Victim> {
        match self {
            Eviction::Never => None,
            Eviction::AnyKey(victim) | Eviction::Volatile(victim) => Some(victim),
        }
    }
}

pub const EVICTION: OneOf<Eviction> = OneOf(&[
    ("volatile-lru", Eviction::Volatile(Victim::LeastRecent)),
    ("volatile-lfu", Eviction::Volatile(Victim::LeastFrequent)),
    ("volatile-random", Eviction::Volatile(Victim::Random)),
    ("volatile-ttl", Eviction::Volatile(Victim::SoonestToExpire)),
    ("allkeys-lru", Eviction::AnyKey(Victim::LeastRecent)),
    ("allkeys-lfu", Eviction::AnyKey(Victim::LeastFrequent)),
    ("allkeys-random", Eviction::AnyKey(Victim::Random)),
    ("noeviction", Eviction::Never),
]);

bitflags::bitflags! {
    /// Classes of keyspace event, and the two kinds of channel that carry them.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Events: u16 {
        const GENERIC = 1;
        const STRING = 1 << 1;
        const LIST = 1 << 2;
        const SET = 1 << 3;
        const HASH = 1 << 4;
        const SORTED_SET = 1 << 5;
        const EXPIRED = 1 << 6;
        const EVICTED = 1 << 7;
        const STREAM = 1 << 8;
        const MODULE = 1 << 9;
        const USUAL = (1 << 10) - 1;
        const NEW = 1 << 10;
        const KEYSPACE = 1 << 11;
        const KEYEVENT = 1 << 12;
        const MISS = 1 << 13;
    }
}

const EVENT_LETTERS: [(u8, Events); 15] = [
    (b'A', Events::USUAL),
    (b'g', Events::GENERIC),
    (b'$', Events::STRING),
    (b'l', Events::LIST),
    (b's', Events::SET),
    (b'h', Events::HASH),
    (b'z', Events::SORTED_SET),
    (b'x', Events::EXPIRED),
    (b'e', Events::EVICTED),
    (b't', Events::STREAM),
    (b'd', Events::MODULE),
    (b'n', Events::NEW),
    (b'K', Events::KEYSPACE),
    (b'E', Events::KEYEVENT),
    (b'm', Events::MISS),
];

pub struct EventLetters;

impl Kind<Events> for EventLetters {
    fn parse(&self, words: &[Vec<u8>], _: &Events) -> Result<Events, String> {
        let class =
            |letter: &u8| EVENT_LETTERS.iter().find(|row| row.0 == *letter).map(|row| row.1);
        let classes = words[0].iter().map(class).collect::<Option<Events>>();
        classes.ok_or("Invalid event class character. Use 'Ag$lshzxeKEtmdn'.".into())
    }

    fn render(&self, value: &Events) -> Vec<u8> {
        let (mut left, mut letters) = (*value, Vec::new());
        for (letter, class) in EVENT_LETTERS {
            if left.contains(class) {
                left.remove(class);
                letters.push(letter);
            }
        }
        letters
    }
}

/// How much unsent output a client may have. Zero is no limit.
#[derive(Clone, Copy, Default)]
pub struct BufferLimit {
    pub hard_bytes: usize,
    pub soft_bytes: usize,
    pub soft_seconds: i64,
}

#[derive(Clone, Copy, Default)]
pub struct BufferLimits {
    pub normal: BufferLimit,
    pub replica: BufferLimit,
    pub pubsub: BufferLimit,
}

pub struct BufferClasses;

impl Kind<BufferLimits> for BufferClasses {
    const SHAPE: Shape = Shape::List;

    fn parse(&self, words: &[Vec<u8>], old: &BufferLimits) -> Result<BufferLimits, String> {
        let (rows, []) = words.as_chunks::<4>() else {
            return Err("Wrong number of arguments in buffer limit configuration.".into());
        };
        let mut limits = *old;
        for [class, hard, soft, seconds] in rows {
            let limit = match &class.to_ascii_lowercase()[..] {
                b"normal" => &mut limits.normal,
                b"replica" | b"slave" => &mut limits.replica,
                b"pubsub" => &mut limits.pubsub,
                _ => {
                    return Err(
                        "Invalid client class specified in buffer limit configuration.".into()
                    );
                }
            };
            let (Some(hard), Some(soft), Some(soft_seconds @ 0..)) =
                (parse_size(hard), parse_size(soft), parse_i64(seconds))
            else {
                return Err(
                    "Error in hard, soft or soft_seconds setting in buffer limit configuration."
                        .into(),
                );
            };
            *limit =
                BufferLimit { hard_bytes: hard as usize, soft_bytes: soft as usize, soft_seconds };
        }
        Ok(limits)
    }

    fn render(&self, value: &BufferLimits) -> Vec<u8> {
        [("normal", value.normal), ("slave", value.replica), ("pubsub", value.pubsub)]
            .map(|(class, l)| {
                format!("{class} {} {} {}", l.hard_bytes, l.soft_bytes, l.soft_seconds)
            })
            .join(" ")
            .into()
    }

    fn lines(&self, value: &BufferLimits) -> Lines {
        spaced(&self.render(value)).chunks(4).map(Vec::from).collect()
    }
}

/// An amount of memory, which may be given as a part of another.
#[derive(Clone, Copy, Default)]
pub struct Portion {
    number: usize,
    is_percent: bool,
}

impl Portion {
    pub fn of(self, whole_bytes: usize) -> usize {
        if self.is_percent { whole_bytes / 100 * self.number } else { self.number }
    }
}

pub struct SizeOrPercent;

impl Kind<Portion> for SizeOrPercent {
    fn parse(&self, words: &[Vec<u8>], _: &Portion) -> Result<Portion, String> {
        let percent = words[0].strip_suffix(b"%");
        match percent.map_or_else(|| parse_size(&words[0]), parse_i64) {
            Some(101..) if percent.is_some() => {
                Err("percentage argument must be less or equal to 100".into())
            }
            Some(number @ 0..) => {
                Ok(Portion { number: number as usize, is_percent: percent.is_some() })
            }
            _ => Err("argument must be a memory or percent value".into()),
        }
    }

    fn render(&self, portion: &Portion) -> Vec<u8> {
        format!("{}{}", portion.number, if portion.is_percent { "%" } else { "" }).into()
    }
}
