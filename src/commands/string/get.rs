//! Reading whole strings.

use std::ops::Range;

use smallvec::SmallVec;

use super::options::{Grammar, Options};
use crate::commands::common::{MAX_REPLY_BYTES, REPLY_TOO_LONG};
use crate::commands::table::{READ_FAST, WRITE_FAST};
use crate::commands::{Args, Command, Context, KeyUse, Keys, Result};
use crate::keyspace::{Expiry, ValueRef};
use crate::protocol::Reply;
use crate::types::string::StrRef;

pub const COMMANDS: &[Command] = &[
    Command::new("get", 2, READ_FAST, get)
        .key(KeyUse::READS)
        .prefetch(prefetch_start)
        .doc("key", "Gives a string."),
    Command::new("mget", -2, READ_FAST, mget)
        .keys(Keys::from(1), KeyUse::READS)
        .doc("key [key ...]", "Gives several strings, with null for a key that holds none."),
    Command::new("getdel", 2, WRITE_FAST, getdel)
        .key(KeyUse::POPS)
        .doc("key", "Gives a string and deletes its key."),
    Command::new("getex", -2, WRITE_FAST, getex).key(KeyUse::READS_AND_UPDATES).doc(
        "key [EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT unix-time-milliseconds | PERSIST]",
        "Gives a string and sets or clears its deadline.",
    ),
    Command::new("strlen", 2, READ_FAST, strlen)
        .key(KeyUse::PEEKS)
        .doc("key", "Gives the length of a string in bytes."),
];

fn prefetch_start(value: ValueRef, _: &[&[u8]]) {
    if let ValueRef::Str(string) = value {
        string.prefetch(0);
    }
}

#[inline]
pub fn reply_range(reply: &mut Reply, string: StrRef, range: Range<usize>) {
    match string {
        StrRef::Flat(bytes) => reply.bulk(&bytes[range]),
        StrRef::Chunked(chunked) if reply.takes_loans && chunked.is_worth_lending(range.len()) => {
            reply.bulk_lent(chunked.reader(range));
        }
        _ => reply.bulk_with(range.len(), |out| string.append_to(range, out)),
    }
}

#[inline]
pub fn reply_string(reply: &mut Reply, string: Option<StrRef>) {
    match string {
        Some(string) => reply_range(reply, string, 0..string.len()),
        None => reply.null(),
    }
}

fn get(ctx: &mut Context, mut args: Args) -> Result {
    reply_string(ctx.reply, ctx.db.string(args.word()?)?);
    Ok(())
}

fn mget(ctx: &mut Context, args: Args) -> Result {
    let keys = args.rest();
    keys[1..].iter().for_each(|key| ctx.db.prefetch(key));
    let strings: SmallVec<_, 16> =
        keys.iter().map(|key| ctx.db.string(key).ok().flatten()).collect();
    if strings.iter().flatten().map(|string| string.len()).sum::<usize>() > MAX_REPLY_BYTES {
        return Err(REPLY_TOO_LONG);
    }
    ctx.reply.array(strings.len());
    strings.iter().for_each(|&string| reply_string(ctx.reply, string));
    Ok(())
}

fn getdel(ctx: &mut Context, mut args: Args) -> Result {
    let key = args.word()?;
    reply_string(ctx.reply, ctx.db.string(key)?);
    ctx.db.slot(key).remove("del");
    Ok(())
}

fn getex(ctx: &mut Context, mut args: Args) -> Result {
    let key = args.word()?;
    let options = Options::parse(args, Grammar::GetEx)?;
    let string = ctx.db.string(key)?;
    let expiry = match options.lifetime.filter(|_| string.is_some()) {
        Some(lifetime) => lifetime.resolve(ctx.db.now_ms(), "getex")?,
        None => Expiry::Keep,
    };
    reply_string(ctx.reply, string);
    match expiry {
        Expiry::Keep => {}
        Expiry::Never => {
            let mut slot = ctx.db.slot(key);
            if slot.deadline_ms().is_some() {
                slot.set_deadline(None);
                ctx.log.record(&[b"PERSIST", key]);
            }
        }
        Expiry::AtMs(deadline_ms) if ctx.db.is_past(deadline_ms) => {
            ctx.db.slot(key).remove("del");
            ctx.log.record(&[b"DEL", key]);
        }
        Expiry::AtMs(deadline_ms) => {
            ctx.db.slot(key).set_deadline(Some(deadline_ms));
            ctx.log.record(&[
                b"PEXPIREAT",
                key,
                itoa::Buffer::new().format(deadline_ms).as_bytes(),
            ]);
        }
    }
    Ok(())
}

fn strlen(ctx: &mut Context, mut args: Args) -> Result {
    ctx.reply.count(ctx.db.string(args.word()?)?.unwrap_or_default().len());
    Ok(())
}
