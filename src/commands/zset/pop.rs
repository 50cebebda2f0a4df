//! Commands that take members from either end, at once or when there are some.

use super::{prefetch_flat, reply_entry};
use crate::commands::common::{MultiPop, timeout_seconds};
use crate::commands::table::{WRITE, WRITE_FAST};
use crate::commands::{Args, Command, Context, Error, Flags, KeyUse, Keys, Result};
use crate::keyspace::Type;
use crate::protocol::Reply;
use crate::types::zset::SortedSet;

#[rustfmt::skip]
pub const COMMANDS: &[Command] = &[
    Command::new("zpopmin", -2, WRITE_FAST, |ctx, args| zpop(ctx, args, End::Min))
        .key(KeyUse::POPS).prefetch(prefetch_flat)
        .doc("key [count]", "Removes and gives the members with the lowest scores."),
    Command::new("zpopmax", -2, WRITE_FAST, |ctx, args| zpop(ctx, args, End::Max))
        .key(KeyUse::POPS).prefetch(prefetch_flat)
        .doc("key [count]", "Removes and gives the members with the highest scores."),
    Command::new("bzpopmin", -3, WRITE_FAST, |ctx, args| bzpop(ctx, args, End::Min))
        .also(Flags::BLOCKING).keys(Keys::BEFORE_TIMEOUT, KeyUse::POPS)
        .doc("key [key ...] timeout", "Pops the lowest member of the first sorted set that has one, waiting if none does."),
    Command::new("bzpopmax", -3, WRITE_FAST, |ctx, args| bzpop(ctx, args, End::Max))
        .also(Flags::BLOCKING).keys(Keys::BEFORE_TIMEOUT, KeyUse::POPS)
        .doc("key [key ...] timeout", "Pops the highest member of the first sorted set that has one, waiting if none does."),
    Command::new("zmpop", -4, WRITE, zmpop)
        .keys(Keys::Counted(1), KeyUse::POPS)
        .doc("numkeys key [key ...] <MIN | MAX> [COUNT count]", "Pops members from the first sorted set that has any."),
    Command::new("bzmpop", -5, WRITE, bzmpop)
        .also(Flags::BLOCKING).keys(Keys::Counted(2), KeyUse::POPS)
        .doc("timeout numkeys key [key ...] <MIN | MAX> [COUNT count]", "Pops members from the first sorted set that has any, waiting if none does."),
];

#[derive(Clone, Copy)]
enum End {
    Min,
    Max,
}

const ENDS: [(&str, End); 2] = [("MIN", End::Min), ("MAX", End::Max)];

/// The shape of a pop's reply.
#[derive(Clone, Copy)]
enum Shape {
    Entry,
    Entries,
    KeyAndEntry,
    KeyAndEntries,
}

impl Shape {
    fn open(self, reply: &mut Reply, key: &[u8], count: usize) {
        match self {
            Shape::Entry => reply.array(2),
            Shape::Entries => reply.pairs(count),
            Shape::KeyAndEntry => {
                reply.array(3);
                reply.bulk(key);
            }
            Shape::KeyAndEntries => {
                reply.array(2);
                reply.bulk(key);
                reply.array(count);
            }
        }
    }

    fn open_entry(self, reply: &mut Reply) {
        match self {
            Shape::Entry | Shape::KeyAndEntry => {}
            Shape::Entries => reply.pair(),
            Shape::KeyAndEntries => reply.array(2),
        }
    }
}

/// Pops from the first of the keys that exists and replies, or says that none does.
fn pop(ctx: &mut Context, request: &MultiPop<End>, shape: Shape) -> Result<bool> {
    let name = match request.end {
        End::Min => "zpopmin",
        End::Max => "zpopmax",
    };
    for key in request.keys {
        let Some(mut set) = ctx.db.write::<SortedSet>(key, name)? else { continue };
        let (len, count) = (set.len(), request.count.min(set.len()));
        shape.open(ctx.reply, key, count);
        let write = |entry| {
            shape.open_entry(ctx.reply);
            reply_entry(ctx.reply, entry);
        };
        let ranks = match request.end {
            End::Min => 0..count,
            End::Max => len - count..len,
        };
        match request.end {
            End::Min => set.range(ranks.clone()).for_each(write),
            End::Max => set.range(ranks.clone()).rev().for_each(write),
        }
        if count > 0 {
            set.remove_range(ranks);
            set.changed_items(count);
            ctx.log.record(&[name.as_bytes(), key, itoa::Buffer::new().format(count).as_bytes()]);
        }
        return Ok(true);
    }
    Ok(false)
}

fn zpop(ctx: &mut Context, mut args: Args, end: End) -> Result {
    let keys = args.words(1)?;
    let (count, shape) = match args.len() {
        0 => (1, Shape::Entry),
        1 => (args.count()?, Shape::Entries),
        _ => return Err(Error::SYNTAX),
    };
    if !pop(ctx, &MultiPop { keys, end, count }, shape)? {
        ctx.reply.array(0);
    }
    Ok(())
}

fn zmpop(ctx: &mut Context, mut args: Args) -> Result {
    if !pop(ctx, &MultiPop::parse(&mut args, &ENDS)?, Shape::KeyAndEntries)? {
        ctx.reply.null_array();
    }
    Ok(())
}

fn pop_or_wait(ctx: &mut Context, request: &MultiPop<End>, shape: Shape, timeout: &[u8]) -> Result {
    let timeout = timeout_seconds(timeout, ctx.db.now_ms())?;
    if !pop(ctx, request, shape)? {
        ctx.block(request.keys, Type::SortedSet, timeout);
    }
    Ok(())
}

fn bzpop(ctx: &mut Context, mut args: Args, end: End) -> Result {
    let keys = args.words(args.len() - 1)?;
    pop_or_wait(ctx, &MultiPop { keys, end, count: 1 }, Shape::KeyAndEntry, args.word()?)
}

fn bzmpop(ctx: &mut Context, mut args: Args) -> Result {
    let timeout = args.word()?;
    pop_or_wait(ctx, &MultiPop::parse(&mut args, &ENDS)?, Shape::KeyAndEntries, timeout)
}
