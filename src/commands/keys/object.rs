//! How a key is stored, and how it has been used.

use crate::base::number::parse_i64;
use crate::commands::table::{Handler, READ};
use crate::commands::{Args, Command, Context, Error, KeyUse, Keys, Result};
use crate::keyspace::{Entry, Keyspace, ValueRef};
use crate::protocol::Reply;
use crate::types::string::StrRef;

const fn row(name: &'static str, arity: i32, handler: Handler) -> Command {
    Command::new(name, arity, READ, handler).keys(Keys::at(2), KeyUse::PEEKS)
}

pub const COMMANDS: &[Command] = &[
    row("object|encoding", 3, |ctx, args| describe(ctx, args, encoding))
        .doc("key", "Names the form that a value is stored in, in Redis's words."),
    row("object|freq", 3, |ctx, args| describe(ctx, args, frequency))
        .doc("key", "Gives a key's use counter, under an LFU policy."),
    row("object|idletime", 3, |ctx, args| describe(ctx, args, idle_time))
        .doc("key", "Gives the seconds since a key was last used."),
    row("object|refcount", 3, |ctx, args| describe(ctx, args, refcount))
        .doc("key", "Gives 1 for a key that exists, as keys never share a value."),
];

pub const MEMORY_COMMANDS: &[Command] = &[row("memory|usage", -3, memory_usage)
    .doc("key [SAMPLES count]", "Gives the bytes that a key and its value take.")];

/// A key's share of the index.
const INDEX_BYTES: usize = 10;

fn describe(
    ctx: &mut Context,
    mut args: Args,
    answer: fn(&Keyspace, Entry, &mut Reply) -> Result,
) -> Result {
    match ctx.db.inspect(args.word()?) {
        Some(entry) => answer(ctx.db, entry, ctx.reply)?,
        None => ctx.reply.null(),
    }
    Ok(())
}

pub fn encoding_of(entry: Entry) -> &'static str {
    match (entry.stored(), entry.value()) {
        (Some(value), _) => value.encoding(),
        _ if entry.is_edited() => "raw",
        (_, ValueRef::Str(StrRef::Flat(text))) if parse_i64(text).is_some() => "int",
        (_, ValueRef::Str(string)) if string.len() <= 44 => "embstr",
        _ => "raw",
    }
}

fn encoding(_: &Keyspace, entry: Entry, reply: &mut Reply) -> Result {
    reply.bulk(encoding_of(entry));
    Ok(())
}

fn untracked(reason: &str) -> Error {
    format!(
        "ERR An LFU maxmemory policy is {reason} not tracked. Please note that when switching \
         between policies at runtime LRU and LFU data will take some time to adjust."
    )
    .into()
}

fn frequency(db: &Keyspace, entry: Entry, reply: &mut Reply) -> Result {
    reply.int(
        db.use_count(entry).ok_or_else(|| untracked("not selected, access frequency"))?.into(),
    );
    Ok(())
}

fn idle_time(db: &Keyspace, entry: Entry, reply: &mut Reply) -> Result {
    reply.int(db.idle_ms(entry).ok_or_else(|| untracked("selected, idle time"))? as i64 / 1000);
    Ok(())
}

fn refcount(_: &Keyspace, _: Entry, reply: &mut Reply) -> Result {
    reply.int(1);
    Ok(())
}

fn memory_usage(ctx: &mut Context, mut args: Args) -> Result {
    let key = args.word()?;
    // Values know their size, so the number of samples is only checked.
    while !args.is_empty() {
        if !args.take("SAMPLES") || args.int()? < 0 {
            return Err(Error::SYNTAX);
        }
    }
    match ctx.db.peek(key) {
        Some(entry) => {
            let index_bytes = INDEX_BYTES * (1 + usize::from(entry.has_deadline()));
            ctx.reply
                .count(index_bytes + entry.size() + entry.stored().map_or(0, |v| v.heap_bytes()));
        }
        None => ctx.reply.null(),
    }
    Ok(())
}
