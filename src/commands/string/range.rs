//! Reading and writing parts of a string.

use std::ops::Range;

use super::get::reply_range;
use crate::commands::table::{GROW, GROW_FAST, READ};
use crate::commands::{Args, Command, Context, Error, KeyUse, Result};
use crate::keyspace::Expiry;

pub const COMMANDS: &[Command] = &[
    Command::new("getrange", 4, READ, getrange)
        .key(KeyUse::READS)
        .doc("key start end", "Gives the bytes of a string from one index to another."),
    Command::new("substr", 4, READ, getrange)
        .key(KeyUse::READS)
        .doc("key start end", "An older name for GETRANGE."),
    Command::new("setrange", 4, GROW, setrange)
        .key(KeyUse::UPDATES)
        .doc("key offset value", "Overwrites part of a string, padding it with zeros if need be."),
    Command::new("append", 3, GROW_FAST, append)
        .key(KeyUse::INSERTS)
        .doc("key value", "Adds bytes to the end of a string."),
];

/// The positions from `start` to `end` inclusive, where -1 is the last of `len`. Unlike in a
/// list, an end before the first position means the first position.
#[inline]
pub fn window(start: i64, end: i64, len: u64) -> Range<u64> {
    let from_start =
        |index: i64| if index < 0 { len.saturating_add_signed(index) } else { index as u64 };
    let (start, end) = (from_start(start), len.min(from_start(end) + 1));
    if start < end { start..end } else { 0..0 }
}

/// Whether two indexes from the end are in the wrong order, which [`window`] may hide.
#[inline]
pub fn is_reversed(start: i64, end: i64) -> bool {
    end < start && start < 0
}

fn getrange(ctx: &mut Context, mut args: Args) -> Result {
    let (key, start, end) = (args.word()?, args.int()?, args.int()?);
    let string = ctx.db.string(key)?.unwrap_or_default();
    let range =
        if is_reversed(start, end) { 0..0 } else { window(start, end, string.len() as u64) };
    reply_range(ctx.reply, string, range.start as usize..range.end as usize);
    Ok(())
}

/// Where `bytes` end if written at `offset`, unless that is past `limit`.
#[inline]
fn end_within(offset: usize, bytes: &[u8], limit: usize) -> Result<usize> {
    offset.checked_add(bytes.len()).filter(|&end| end <= limit).ok_or(Error::TOO_LONG)
}

fn setrange(ctx: &mut Context, mut args: Args) -> Result {
    let (key, offset, bytes) = (args.word()?, args.int()?, args.word()?);
    let offset = usize::try_from(offset).map_err(|_| Error::new("ERR offset is out of range"))?;
    let limit = ctx.max_string_len();
    let mut string = ctx.db.write_string(key, "setrange")?;
    if !bytes.is_empty() {
        string.grow(end_within(offset, bytes, limit)?).write(offset, bytes);
    }
    ctx.reply.count(string.view().unwrap_or_default().len());
    Ok(())
}

fn append(ctx: &mut Context, mut args: Args) -> Result {
    let (key, bytes, limit) = (args.word()?, args.word()?, ctx.max_string_len());
    let mut slot = ctx.db.slot(key);
    let old_len = slot.string()?.map(|string| string.len());
    let len = end_within(old_len.unwrap_or(0), bytes, limit)?;
    match old_len {
        Some(old_len) => slot.write_string("append")?.grow(len).write(old_len, bytes),
        None => slot.set_string(bytes, Expiry::Never, "append"),
    }
    ctx.reply.count(len);
    Ok(())
}
