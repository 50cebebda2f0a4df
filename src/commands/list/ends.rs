//! Pushing and popping, with and without waiting.

use super::{ENDS, pop_event, prefetch_back, prefetch_front, push_event, reply_elements};
use crate::commands::common::{MultiPop, timeout_seconds};
use crate::commands::elements::write_item;
use crate::commands::table::{GROW_FAST, WRITE, WRITE_FAST};
use crate::commands::{Args, Command, Context, Error, Flags, KeyUse, Keys, Result};
use crate::keyspace::{Guard, Type};
use crate::protocol::Reply;
use crate::types::limits;
use crate::types::list::End::{self, Back, Front};
use crate::types::list::{List, ListLimit};
use crate::types::packed::Item;

pub const COMMANDS: &[Command] = &[
    Command::new("lpush", -3, GROW_FAST, |ctx, args| push(ctx, args, Front))
        .key(KeyUse::INSERTS)
        .prefetch(prefetch_front)
        .doc("key element [element ...]", "Adds elements at the head of a list, one by one."),
    Command::new("rpush", -3, GROW_FAST, |ctx, args| push(ctx, args, Back))
        .key(KeyUse::INSERTS)
        .prefetch(prefetch_back)
        .doc("key element [element ...]", "Adds elements at the tail of a list."),
    Command::new("lpushx", -3, GROW_FAST, |ctx, args| push_if_exists(ctx, args, Front))
        .key(KeyUse::INSERTS)
        .prefetch(prefetch_front)
        .doc("key element [element ...]", "Adds elements at the head of a list that exists."),
    Command::new("rpushx", -3, GROW_FAST, |ctx, args| push_if_exists(ctx, args, Back))
        .key(KeyUse::INSERTS)
        .prefetch(prefetch_back)
        .doc("key element [element ...]", "Adds elements at the tail of a list that exists."),
    Command::new("lpop", -2, WRITE_FAST, |ctx, args| pop(ctx, args, Front))
        .key(KeyUse::POPS)
        .prefetch(prefetch_front)
        .doc("key [count]", "Takes elements from the head of a list."),
    Command::new("rpop", -2, WRITE_FAST, |ctx, args| pop(ctx, args, Back))
        .key(KeyUse::POPS)
        .prefetch(prefetch_back)
        .doc("key [count]", "Takes elements from the tail of a list."),
    Command::new("blpop", -3, WRITE, |ctx, args| blocking_pop(ctx, args, Front))
        .also(Flags::BLOCKING)
        .keys(Keys::BEFORE_TIMEOUT, KeyUse::POPS)
        .doc("key [key ...] timeout", "Takes the head of the first list there is, or waits."),
    Command::new("brpop", -3, WRITE, |ctx, args| blocking_pop(ctx, args, Back))
        .also(Flags::BLOCKING)
        .keys(Keys::BEFORE_TIMEOUT, KeyUse::POPS)
        .doc("key [key ...] timeout", "Takes the tail of the first list there is, or waits."),
    Command::new("lmpop", -4, WRITE, lmpop).keys(Keys::Counted(1), KeyUse::POPS).doc(
        "numkeys key [key ...] <LEFT | RIGHT> [COUNT count]",
        "Takes elements from one end of the first list there is.",
    ),
    Command::new("blmpop", -5, WRITE, blmpop)
        .also(Flags::BLOCKING)
        .keys(Keys::Counted(2), KeyUse::POPS)
        .doc(
            "timeout numkeys key [key ...] <LEFT | RIGHT> [COUNT count]",
            "Takes elements from one end of the first list there is, or waits.",
        ),
];

#[inline(always)]
fn push_all(guard: &mut Guard<List>, end: End, elements: Args, limit: ListLimit) -> usize {
    guard.changed_items(elements.len());
    let list = &mut **guard;
    for element in elements.rest() {
        list.push(end, Item::new(element), limit);
    }
    list.len()
}

#[inline(always)]
fn push(ctx: &mut Context, mut args: Args, end: End) -> Result {
    let limit = limits::list(ctx.config);
    let mut list = ctx.db.write_or_create::<List>(args.word()?, push_event(end))?;
    ctx.reply.count(push_all(&mut list, end, args, limit));
    Ok(())
}

fn push_if_exists(ctx: &mut Context, mut args: Args, end: End) -> Result {
    let limit = limits::list(ctx.config);
    let list = ctx.db.write::<List>(args.word()?, push_event(end))?;
    ctx.reply.count(list.map_or(0, |mut list| push_all(&mut list, end, args, limit)));
    Ok(())
}

#[inline(always)]
fn pop_one(reply: &mut Reply, list: &mut List, end: End, limit: ListLimit) {
    write_item(reply, list.outermost(end));
    list.discard(end, 1, limit);
}

/// Says how many there were to pop.
fn pop_many(
    reply: &mut Reply,
    list: &mut Guard<List>,
    end: End,
    most: usize,
    limit: ListLimit,
) -> usize {
    let count = most.min(list.len());
    reply_elements(reply, list.walk(end, 0), count);
    list.discard(end, count, limit);
    list.changed_items(count);
    count
}

#[inline(always)]
fn pop(ctx: &mut Context, mut args: Args, end: End) -> Result {
    let (key, limit) = (args.word()?, limits::list(ctx.config));
    let count = match args.len() {
        0 => None,
        1 => Some(args.count()?),
        _ => return Err(Error::arity(pop_event(end))),
    };
    match (ctx.db.write::<List>(key, pop_event(end))?.as_mut(), count) {
        (Some(list), None) => pop_one(ctx.reply, list, end, limit),
        (Some(_), Some(0)) => ctx.reply.array(0),
        (Some(list), Some(count)) => _ = pop_many(ctx.reply, list, end, count, limit),
        (None, None) => ctx.reply.null(),
        (None, Some(_)) => ctx.reply.null_array(),
    }
    Ok(())
}

/// Pops from the first of `keys` that exists, and says whether one did. With a `count` the
/// elements come as an array.
fn pop_first(ctx: &mut Context, keys: &[&[u8]], end: End, count: Option<usize>) -> Result<bool> {
    let (limit, command) = (limits::list(ctx.config), end.pick(b"LPOP", b"RPOP"));
    for &key in keys {
        let Some(mut list) = ctx.db.write::<List>(key, pop_event(end))? else { continue };
        ctx.reply.array(2);
        ctx.reply.bulk(key);
        if let Some(count) = count {
            let popped = pop_many(ctx.reply, &mut list, end, count, limit);
            ctx.log.record(&[command, key, itoa::Buffer::new().format(popped).as_bytes()]);
        } else {
            pop_one(ctx.reply, &mut list, end, limit);
            ctx.log.record(&[command, key]);
        }
        return Ok(true);
    }
    Ok(false)
}

fn blocking_pop(ctx: &mut Context, mut args: Args, end: End) -> Result {
    let keys = args.words(args.len() - 1)?;
    let timeout = timeout_seconds(args.word()?, ctx.db.now_ms())?;
    if !pop_first(ctx, keys, end, None)? {
        ctx.block(keys, Type::List, timeout);
    }
    Ok(())
}

fn lmpop(ctx: &mut Context, mut args: Args) -> Result {
    let MultiPop { keys, end, count } = MultiPop::parse(&mut args, ENDS)?;
    if !pop_first(ctx, keys, end, Some(count))? {
        ctx.reply.null_array();
    }
    Ok(())
}

fn blmpop(ctx: &mut Context, mut args: Args) -> Result {
    let timeout = args.word()?;
    let MultiPop { keys, end, count } = MultiPop::parse(&mut args, ENDS)?;
    let timeout = timeout_seconds(timeout, ctx.db.now_ms())?;
    if !pop_first(ctx, keys, end, Some(count))? {
        ctx.block(keys, Type::List, timeout);
    }
    Ok(())
}
