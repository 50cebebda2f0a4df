//! The set commands.

mod algebra;
mod members;

use super::Command;
use super::elements::write_item;
use crate::keyspace::ValueRef;
use crate::protocol::Reply;
use crate::types::packed::Item;

pub const COMMANDS: &[&[Command]] = &[members::COMMANDS, algebra::COMMANDS];

/// For a command whose first member, if it has any, follows the key.
fn prefetch(value: ValueRef, words: &[&[u8]]) {
    if let ValueRef::Set(set) = value {
        set.prefetch(Item::new(words.get(2).copied().unwrap_or_default()));
    }
}

#[inline]
fn write_set<'a>(reply: &mut Reply, members: impl ExactSizeIterator<Item = Item<'a>>) {
    reply.set(members.len());
    members.for_each(|member| write_item(reply, member));
}

/// Follows [`prefetch`], for a command that has one.
fn prefetch_record(value: ValueRef, words: &[&[u8]]) {
    if let (ValueRef::Set(set), Some(word)) = (value, words.get(2)) {
        set.prefetch_record(Item::new(word));
    }
}
