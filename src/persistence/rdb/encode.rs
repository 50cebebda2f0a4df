//! Writing a value.

use super::format::kind;
use super::output::Output;
use super::{bloom, stream};
use crate::keyspace::ValueRef;
use crate::types::hash::Hash;

#[inline]
pub fn kind_of(value: ValueRef) -> u8 {
    match value {
        ValueRef::Str(_) => kind::STRING,
        ValueRef::List(_) => kind::LIST,
        ValueRef::Set(_) => kind::SET,
        ValueRef::SortedSet(_) => kind::ZSET,
        ValueRef::Hash(hash) if hash.next_deadline_ms().is_some() => kind::TIMED_HASH,
        ValueRef::Hash(_) => kind::HASH,
        ValueRef::Stream(_) => kind::STREAM_WITH_ACTIVE_TIMES,
        ValueRef::Bloom(_) => kind::MODULE,
    }
}

pub fn value(out: &mut Output, value: ValueRef) {
    match value {
        ValueRef::Str(string) => out.string(string),
        ValueRef::List(list) => {
            out.count(list.len());
            list.iter().for_each(|item| out.item(item));
        }
        ValueRef::Set(set) => {
            out.count(set.len());
            set.iter().for_each(|member| out.item(member));
        }
        ValueRef::SortedSet(set) => {
            out.count(set.len());
            // Redis builds its skiplist fastest from the top down.
            for (member, score) in set.iter().rev() {
                out.bytes(member);
                out.raw(&score.to_le_bytes());
            }
        }
        ValueRef::Hash(fields) => hash(out, fields),
        ValueRef::Stream(value) => stream::encode(out, value),
        ValueRef::Bloom(filter) => bloom::encode(out, filter),
    }
}

fn hash(out: &mut Output, hash: &Hash) {
    let earliest_ms = hash.next_deadline_ms();
    earliest_ms.inspect(|&earliest_ms| out.time_ms(earliest_ms));
    out.count(hash.len());
    for record in hash.iter() {
        if let Some(earliest_ms) = earliest_ms {
            out.number(record.deadline_ms.map_or(0, |at_ms| at_ms.abs_diff(earliest_ms) + 1));
        }
        out.item(record.key);
        out.item(record.value);
    }
}
