//! The stream commands.

mod add;
mod claim;
mod group;
mod ids;
mod info;
mod pending;
mod range;
mod read;
mod session;

use super::common::{MAX_REPLY_BYTES, REPLY_TOO_LONG};
use super::{Command, Error, Result};
use crate::protocol::Reply;
use crate::types::stream::{Delivery, Entry, Id};

pub const COMMANDS: &[&[Command]] = &[
    add::COMMANDS,
    claim::COMMANDS,
    group::COMMANDS,
    info::COMMANDS,
    pending::COMMANDS,
    range::COMMANDS,
    read::COMMANDS,
];

/// Refuses an option that came after Redis 7.4.
#[cold]
fn unsupported(option: &[u8]) -> Error {
    Error::quoting("ERR the ", &option.to_ascii_uppercase(), " option is not supported")
}

/// A COUNT or a LIMIT where zero or less asks for everything.
#[inline]
fn limit_or_all(count: i64) -> usize {
    if count > 0 { count as usize } else { usize::MAX }
}

#[inline]
fn write_id(reply: &mut Reply, id: Id) {
    reply.bulk(&*id.text());
}

#[inline]
fn write_entry(reply: &mut Reply, entry: Entry) {
    reply.array(2);
    write_id(reply, entry.id);
    reply.array(2 * entry.field_count);
    for (name, value) in entry.fields() {
        name.with_bytes(|bytes| reply.bulk(bytes));
        value.with_bytes(|bytes| reply.bulk(bytes));
    }
}

/// Writes an array whose length is known only at its end, and returns that length.
#[inline]
fn write_array<T>(
    reply: &mut Reply,
    items: impl Iterator<Item = T>,
    mut write: impl FnMut(&mut Reply, T),
) -> usize {
    let header = reply.defer();
    let len = items.map(|item| write(reply, item)).count();
    reply.resolve(header, |reply| reply.array(len));
    len
}

/// Refuses a reply that a request would inflate by naming the same stream or entry again and
/// again. A few `names` cannot multiply the data by much, so then nothing is measured.
#[inline]
fn check_reply_size<'a>(names: usize, entries: impl Iterator<Item = Entry<'a>>) -> Result {
    const FEW_NAMES: usize = 16;
    const LEAST_ENTRY_BYTES: usize = 17;
    const LEAST_FIELD_BYTES: usize = 12;
    if names <= FEW_NAMES {
        return Ok(());
    }
    let mut bytes = 0;
    for entry in entries {
        let texts = entry.fields().map(|(name, value)| name.text_len() + value.text_len());
        bytes += LEAST_ENTRY_BYTES + entry.field_count * LEAST_FIELD_BYTES + texts.sum::<usize>();
        if bytes > MAX_REPLY_BYTES {
            return Err(REPLY_TOO_LONG);
        }
    }
    Ok(())
}

/// Refuses a list of pending entries that would repeat a long consumer's name too often.
fn check_owner_names<'a>(deliveries: impl Iterator<Item = &'a Delivery>) -> Result {
    let bytes: usize = deliveries.map(|delivery| delivery.consumer.len()).sum();
    if bytes <= MAX_REPLY_BYTES { Ok(()) } else { Err(REPLY_TOO_LONG) }
}
