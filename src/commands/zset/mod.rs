//! The sorted-set commands.

mod combine;
mod members;
mod pop;
mod range;
mod sample;

use super::{Command, Context, Result};
use crate::keyspace::{Expiry, ValueRef};
use crate::protocol::Reply;
use crate::types::limits;
use crate::types::zset::{AddRule, Entry, Outcome, SortedSet};

pub const COMMANDS: &[&[Command]] =
    &[members::COMMANDS, range::COMMANDS, pop::COMMANDS, sample::COMMANDS, combine::COMMANDS];

/// How far ahead of the member in hand a command with many members prefetches.
const LOOKAHEAD: usize = 4;

/// The write and the reply of ZADD without INCR.
pub fn add_entries<'a>(
    ctx: &mut Context,
    key: &[u8],
    entries: impl ExactSizeIterator<Item = Entry<'a>> + Clone,
    rule: AddRule,
    count_changed: bool,
) -> Result {
    let limits = limits::zset(ctx.config);
    let mut guard = ctx.db.write_or_create::<SortedSet>(key, "zadd")?;
    let set = &mut *guard;
    set.expect(entries.len(), limits);
    let (mut added, mut changed) = (0, 0);
    let mut ahead = entries.clone().skip(LOOKAHEAD);
    for (member, score) in entries {
        ahead.next().inspect(|(member, _)| set.prefetch(member));
        match set.add(member, score, rule, limits) {
            Outcome::Added(_) => added += 1,
            Outcome::Changed(_) => changed += 1,
            _ => {}
        }
    }
    guard.changed_items(added + changed);
    ctx.reply.count(if count_changed { added + changed } else { added });
    Ok(())
}

/// Ends a STORE command: an empty result deletes the destination, and the reply is the size.
pub fn store(ctx: &mut Context, destination: &[u8], set: SortedSet, event: &'static str) {
    ctx.reply.count(set.len());
    ctx.db.slot(destination).set(set, Expiry::Never, event);
}

/// For a command that ends with a member.
pub fn prefetch_last_member(value: ValueRef, words: &[&[u8]]) {
    if let ValueRef::SortedSet(set) = value {
        set.prefetch(words[words.len() - 1]);
    }
}

/// Follows [`prefetch_last_member`].
pub fn prefetch_last_entry(value: ValueRef, words: &[&[u8]]) {
    if let ValueRef::SortedSet(set) = value {
        set.prefetch_entry(words[words.len() - 1]);
    }
}

/// For a command that reads a small set whole.
fn prefetch_flat(value: ValueRef, _: &[&[u8]]) {
    if let ValueRef::SortedSet(set) = value {
        set.prefetch_flat();
    }
}

#[inline]
fn reply_entry(reply: &mut Reply, (member, score): Entry) {
    reply.bulk(member);
    reply.double(score);
}

#[inline]
fn reply_entries<'a>(
    reply: &mut Reply,
    entries: impl ExactSizeIterator<Item = Entry<'a>>,
    with_scores: bool,
) {
    open_entries(reply, entries.len(), with_scores);
    entries.for_each(|entry| reply_listed(reply, entry, with_scores));
}

#[inline]
fn open_entries(reply: &mut Reply, len: usize, with_scores: bool) {
    if with_scores { reply.pairs(len) } else { reply.array(len) }
}

/// One of the entries after [`open_entries`].
#[inline(always)]
fn reply_listed(reply: &mut Reply, entry: Entry, with_scores: bool) {
    if with_scores {
        reply.pair();
        reply_entry(reply, entry);
    } else {
        reply.bulk(entry.0);
    }
}
