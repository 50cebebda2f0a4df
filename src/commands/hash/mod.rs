//! The hash commands.

mod deadline_args;
mod deadlines;
mod fields;
mod listing;

use super::Command;
use crate::keyspace::ValueRef;
use crate::types::packed::Item;

pub const COMMANDS: &[&[Command]] = &[fields::COMMANDS, listing::COMMANDS, deadlines::COMMANDS];

/// For a command whose first field, if it has any, follows the key.
fn prefetch(value: ValueRef, words: &[&[u8]]) {
    if let ValueRef::Hash(hash) = value {
        hash.prefetch(Item::new(words.get(2).copied().unwrap_or_default()));
    }
}

/// Follows [`prefetch`], for a command that has one.
fn prefetch_record(value: ValueRef, words: &[&[u8]]) {
    if let (ValueRef::Hash(hash), Some(word)) = (value, words.get(2)) {
        hash.prefetch_record(Item::new(word));
    }
}
