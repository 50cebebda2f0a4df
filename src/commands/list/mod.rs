//! The list commands.

mod ends;
mod inside;
mod moving;

use super::Command;
use super::elements::write_item;
use crate::keyspace::ValueRef;
use crate::protocol::Reply;
use crate::types::list::{End, Walk};

pub const COMMANDS: &[&[Command]] = &[ends::COMMANDS, moving::COMMANDS, inside::COMMANDS];

const ENDS: &[(&str, End)] = &[("LEFT", End::Front), ("RIGHT", End::Back)];

fn push_event(end: End) -> &'static str {
    end.pick("lpush", "rpush")
}

fn pop_event(end: End) -> &'static str {
    end.pick("lpop", "rpop")
}

fn prefetch_front(value: ValueRef, _: &[&[u8]]) {
    if let ValueRef::List(list) = value {
        list.prefetch(End::Front);
    }
}

fn prefetch_back(value: ValueRef, _: &[&[u8]]) {
    if let ValueRef::List(list) = value {
        list.prefetch(End::Back);
    }
}

/// Writes an array of the first `count` elements of a walk that has that many.
fn reply_elements(reply: &mut Reply, walk: Walk, count: usize) {
    reply.array(count);
    for item in walk.take(count) {
        write_item(reply, item);
    }
}
