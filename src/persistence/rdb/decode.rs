//! Reading a value.

use smallvec::SmallVec;

use super::elements::{Elements, Unpack, unpack_intset};
use super::error::{Result, damaged, ensure, unsupported};
use super::format::{Dialect, kind};
use super::input::{Input, Stored};
use super::{bloom, listpack, stream, ziplist};
use crate::base::number::parse_f64_lenient;
use crate::config::Config;
use crate::keyspace::Value;
use crate::types::hash::{Hash, Record};
use crate::types::list::{End, List, ListLimit};
use crate::types::packed::{Item, are_distinct};
use crate::types::set::{Set, SetLimits};
use crate::types::string::Str;
use crate::types::zset::SortedSet;
use crate::types::{CompactLimits, limits};

/// A string up to this length is read whole.
const SHORT_BYTES: usize = 16 << 10;
/// The latest deadline that a hash field can have.
pub const MAX_FIELD_DEADLINE_MS: i64 = (1 << 48) - 1;

/// Holds a small value's elements without allocating.
type Few<T> = SmallVec<T, 32>;

pub enum Decoded<'a> {
    /// A short string.
    Short(&'a [u8]),
    Value(Value),
}

impl Decoded<'_> {
    pub fn into_value(self) -> Value {
        match self {
            Decoded::Short(bytes) => Str::from_bytes(bytes).into(),
            Decoded::Value(value) => value,
        }
    }
}

pub struct Decoder {
    dialect: Dialect,
    hash_limits: CompactLimits,
    set_limits: SetLimits,
    zset_limits: CompactLimits,
    list_limit: ListLimit,
    short: Vec<u8>,
    elements: Elements,
}

impl Decoder {
    pub fn new(dialect: Dialect, config: &Config) -> Decoder {
        Decoder {
            dialect,
            hash_limits: limits::hash(config),
            set_limits: limits::set(config),
            zset_limits: limits::zset(config),
            list_limit: limits::list(config),
            short: Vec::new(),
            elements: Elements::default(),
        }
    }

    pub fn dialect(&self) -> Dialect {
        self.dialect
    }

    /// Reads a value of type `kind`. `None` stands for a string that is now in [`Decoder::short`].
    #[inline]
    pub fn read(&mut self, input: &mut Input, kind: u8) -> Result<Option<Value>> {
        if kind != kind::STRING {
            return self.collection(input, kind).map(Some);
        }
        let string = match input.string_start()? {
            Stored::Plain { len } if len > SHORT_BYTES => input.long_plain(len)?,
            Stored::Compressed { stored_len, len } if len > SHORT_BYTES => {
                input.long_compressed(stored_len, len)?
            }
            stored => {
                self.short.clear();
                return input.append_body(stored, &mut self.short).map(|()| None);
            }
        };
        Ok(Some(string.into()))
    }

    #[inline]
    pub fn short(&self) -> &[u8] {
        &self.short
    }

    fn collection(&mut self, input: &mut Input, kind: u8) -> Result<Value> {
        let is_valkey = self.dialect == Dialect::Valkey;
        let value = match kind {
            kind::VALKEY_TIMED_HASH if is_valkey => self.valkey_timed_hash(input)?.into(),
            kind::VALKEY_TIMED_HASH.. if is_valkey => return Err(unknown(kind)),
            kind::LIST | kind::LIST_ZIPLIST | kind::LIST_OF_ZIPLISTS | kind::LIST_OF_LISTPACKS => {
                self.list(input, kind)?.into()
            }
            kind::SET => self.plain(input, 1)?.set()?.into(),
            kind::SET_INTSET => self.packed(input, unpack_intset)?.set()?.into(),
            kind::SET_LISTPACK => self.packed(input, listpack::unpack)?.set()?.into(),
            kind::HASH => self.plain(input, 2)?.hash(2)?.into(),
            kind::HASH_ZIPLIST => self.packed(input, ziplist::unpack)?.hash(2)?.into(),
            kind::HASH_LISTPACK => self.packed(input, listpack::unpack)?.hash(2)?.into(),
            kind::TIMED_HASH => self.timed_hash(input)?.into(),
            kind::TIMED_HASH_LISTPACK => {
                input.time_ms()?;
                self.packed(input, listpack::unpack)?.hash(3)?.into()
            }
            kind::ZSET => self.plain_zset(input, |input| input.double())?.into(),
            kind::ZSET_TEXT_SCORES => self.plain_zset(input, text_score)?.into(),
            kind::ZSET_ZIPLIST => self.packed(input, ziplist::unpack)?.packed_zset()?.into(),
            kind::ZSET_LISTPACK => self.packed(input, listpack::unpack)?.packed_zset()?.into(),
            kind::STREAM
            | kind::STREAM_WITH_HISTORY
            | kind::STREAM_WITH_ACTIVE_TIMES
            | kind::STREAM_WITH_PRODUCERS
            | kind::STREAM_WITH_RELEASED => stream::decode(input, kind, &mut self.elements)?.into(),
            kind::MODULE => bloom::decode(input)?.into(),
            _ => return Err(unknown(kind)),
        };
        self.elements.clear();
        ensure(!Value::is_vacant(&value), "an empty collection")?;
        Ok(value)
    }

    /// Gathers a count of groups, each of `group` strings.
    fn plain(&mut self, input: &mut Input, group: u64) -> Result<&mut Self> {
        for _ in 0..input.number()?.saturating_mul(group) {
            self.elements.read(input)?;
        }
        Ok(self)
    }

    fn packed(&mut self, input: &mut Input, unpack: Unpack) -> Result<&mut Self> {
        self.elements.read_packed(input, unpack)?;
        Ok(self)
    }

    fn list(&mut self, input: &mut Input, kind: u8) -> Result<List> {
        const PLAIN_NODE: u64 = 1;
        const PACKED_NODE: u64 = 2;
        let (mut list, node) = (List::default(), &mut self.elements);
        for _ in 0..if kind == kind::LIST_ZIPLIST { 1 } else { input.number()? } {
            match kind {
                kind::LIST => node.read(input)?,
                kind::LIST_OF_LISTPACKS => match input.number()? {
                    PLAIN_NODE => node.read(input)?,
                    PACKED_NODE => node.read_packed(input, listpack::unpack)?,
                    _ => return Err(damaged("a list node of no known form")),
                },
                _ => node.read_packed(input, ziplist::unpack)?,
            }
            node.items().for_each(|item| list.push(End::Back, item, self.list_limit));
            node.clear();
        }
        Ok(list)
    }

    fn set(&self) -> Result<Set> {
        let members: Few<Item> = self.elements.items().collect();
        Set::from_members(&members, self.set_limits)
            .ok_or_else(|| damaged("a set member appears twice"))
    }

    /// The elements are fields and values, and with a `stride` of 3 deadlines, 0 for none.
    fn hash(&self, stride: usize) -> Result<Hash> {
        let elements = &self.elements;
        ensure(elements.len().is_multiple_of(stride), "a hash field lacks its value")?;
        let mut records = Few::with_capacity(elements.len() / stride);
        for at in (0..elements.len()).step_by(stride) {
            let deadline_ms = match if stride == 3 { elements.int(at + 2) } else { Some(0) } {
                Some(0) => None,
                Some(deadline_ms @ 1..=MAX_FIELD_DEADLINE_MS) => Some(deadline_ms),
                Some(1..) => return Err(unsupported("a hash field's deadline past 2^48 ms")),
                _ => return Err(damaged("a hash field's deadline is not a time")),
            };
            let (key, value) = (elements.item(at), elements.item(at + 1));
            records.push(Record { key, value, deadline_ms });
        }
        Hash::from_records(&records, self.hash_limits)
            .ok_or_else(|| damaged("a hash field appears twice"))
    }

    fn timed_hash(&mut self, input: &mut Input) -> Result<Hash> {
        let earliest_ms = input.time_ms()?;
        for _ in 0..input.number()? {
            let later_ms = input.number()?.checked_sub(1);
            self.timed_field(input, |_| {
                Ok(later_ms.map(|later_ms| earliest_ms.saturating_add_unsigned(later_ms)))
            })?;
        }
        self.hash(3)
    }

    fn valkey_timed_hash(&mut self, input: &mut Input) -> Result<Hash> {
        for _ in 0..input.number()? {
            self.timed_field(input, |input| Ok(Some(input.time_ms()?).filter(|&ms| ms != -1)))?;
        }
        self.hash(3)
    }

    fn timed_field(
        &mut self,
        input: &mut Input,
        deadline_ms: impl FnOnce(&mut Input) -> Result<Option<i64>>,
    ) -> Result {
        self.elements.read(input)?;
        self.elements.read(input)?;
        // A deadline of 0 has passed just as surely at 1, where it cannot be taken for none.
        self.elements.push_int(deadline_ms(input)?.map_or(0, |ms| ms + i64::from(ms == 0)));
        Ok(())
    }

    fn plain_zset(
        &mut self,
        input: &mut Input,
        score: impl Fn(&mut Input) -> Result<f64>,
    ) -> Result<SortedSet> {
        let mut scores = Few::new();
        for _ in 0..input.number()? {
            self.elements.read(input)?;
            self.elements.spell(scores.len());
            scores.push(score(input)?);
        }
        self.zset(scores.iter().enumerate().map(|(nth, &score)| (self.elements.text(nth), score)))
    }

    fn packed_zset(&mut self) -> Result<SortedSet> {
        ensure(self.elements.len().is_multiple_of(2), "a member lacks its score")?;
        let members = (0..self.elements.len()).step_by(2);
        members.clone().for_each(|at| self.elements.spell(at));
        let score = |at| match self.elements.item(at) {
            Item::Int(int) => int as f64,
            Item::Text(text) => parse_f64_lenient(text).unwrap_or(f64::NAN),
        };
        self.zset(members.map(|at| (self.elements.text(at), score(at + 1))))
    }

    fn zset<'a>(&self, entries: impl Iterator<Item = (&'a [u8], f64)>) -> Result<SortedSet> {
        let entries: Vec<_> = entries.collect();
        ensure(!entries.iter().any(|entry| entry.1.is_nan()), "a score is not a number")?;
        let members = entries.iter().map(|entry| Item::Text(entry.0));
        ensure(are_distinct(members), "a sorted set's member appears twice")?;
        Ok(SortedSet::from_entries(entries, self.zset_limits))
    }
}

/// A score as versions before 8 wrote it: a length and digits, or one of three special lengths.
fn text_score(input: &mut Input) -> Result<f64> {
    Ok(match input.byte()? {
        253 => f64::NAN,
        254 => f64::INFINITY,
        255 => f64::NEG_INFINITY,
        len => parse_f64_lenient(input.take(len.into())?).unwrap_or(f64::NAN),
    })
}

fn unknown(kind: u8) -> Box<super::Problem> {
    match kind {
        kind::ARRAY => unsupported("an array"),
        kind::HASH_ZIPMAP => unsupported("a hash in the form of Redis 2.4"),
        kind::PRERELEASE_MODULE => unsupported("a module's value"),
        22 | 23 => unsupported("a hash in the form of a Redis 7.4 release candidate"),
        _ => damaged("a value of no known type"),
    }
}
