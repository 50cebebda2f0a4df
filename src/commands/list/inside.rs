//! Reading and changing a list by position or by value.

use super::{prefetch_front, reply_elements};
use crate::commands::common::rank_range;
use crate::commands::elements::write_or_null;
use crate::commands::table::{GROW, READ, READ_FAST, WRITE};
use crate::commands::{Args, Command, Context, Error, KeyUse, Result};
use crate::types::limits;
use crate::types::list::{End, List};
use crate::types::packed::Item;

pub const COMMANDS: &[Command] = &[
    Command::new("llen", 2, READ_FAST, llen)
        .key(KeyUse::PEEKS)
        .doc("key", "Counts the elements of a list."),
    Command::new("lindex", 3, READ, lindex)
        .key(KeyUse::READS)
        .prefetch(prefetch_front)
        .doc("key index", "Reads the element at a position."),
    Command::new("lrange", 4, READ, lrange)
        .key(KeyUse::READS)
        .prefetch(prefetch_front)
        .doc("key start stop", "Reads the elements between two positions."),
    Command::new("lpos", -3, READ, lpos).key(KeyUse::READS).doc(
        "key element [RANK rank] [COUNT num-matches] [MAXLEN len]",
        "Finds the positions of an element.",
    ),
    Command::new("lset", 4, GROW, lset)
        .key(KeyUse::UPDATES)
        .doc("key index element", "Replaces the element at a position."),
    Command::new("linsert", 5, GROW, linsert).key(KeyUse::INSERTS).doc(
        "key <BEFORE | AFTER> pivot element",
        "Adds an element beside the first one that equals a pivot.",
    ),
    Command::new("lrem", 4, WRITE, lrem)
        .key(KeyUse::DELETES_FROM)
        .doc("key count element", "Removes the first, the last or all copies of an element."),
    Command::new("ltrim", 4, WRITE, ltrim)
        .key(KeyUse::DELETES_FROM)
        .doc("key start stop", "Keeps only the elements between two positions."),
];

const ZERO_RANK: Error = Error::new(
    "ERR RANK can't be zero: use 1 to start from the first match, 2 from the second ... \
     or use negative to start from the end of the list",
);

/// The place of the element at `index`, where -1 is the last.
fn position(list: &List, index: i64) -> Option<usize> {
    let from_front = if index < 0 { index + list.len() as i64 } else { index };
    usize::try_from(from_front).ok().filter(|&index| index < list.len())
}

/// A number whose sign says which end to start from.
fn directed_count(args: &mut Args) -> Result<(End, usize)> {
    let count = args.int_in(-i64::MAX..=i64::MAX)?;
    Ok((if count < 0 { End::Back } else { End::Front }, count.unsigned_abs() as usize))
}

fn zero_is_unlimited(count: usize) -> usize {
    if count == 0 { usize::MAX } else { count }
}

fn llen(ctx: &mut Context, mut args: Args) -> Result {
    ctx.reply.count(ctx.db.read::<List>(args.word()?)?.map_or(0, List::len));
    Ok(())
}

fn lindex(ctx: &mut Context, mut args: Args) -> Result {
    let item = match ctx.db.read::<List>(args.word()?)? {
        Some(list) => position(list, args.int()?).and_then(|at| list.walk(End::Front, at).next()),
        None => None,
    };
    write_or_null(ctx.reply, item);
    Ok(())
}

fn lrange(ctx: &mut Context, mut args: Args) -> Result {
    let (key, start, stop) = (args.word()?, args.int()?, args.int()?);
    match ctx.db.read::<List>(key)? {
        Some(list) => {
            let range = rank_range(start, stop, list.len());
            reply_elements(ctx.reply, list.walk(End::Front, range.start), range.len());
        }
        None => ctx.reply.array(0),
    }
    Ok(())
}

fn lpos(ctx: &mut Context, mut args: Args) -> Result {
    let (key, needle) = (args.word()?, Item::new(args.word()?));
    let (mut from, mut rank, mut count, mut most_compared) = (End::Front, 1, None, usize::MAX);
    let bound = |args: &mut Args, error| -> Result<usize> {
        Ok(zero_is_unlimited(args.int_or(0..=i64::MAX, Error::new(error))? as usize))
    };
    while let Some(option) = args.keyword() {
        match option.as_bytes() {
            b"RANK" => match directed_count(&mut args)? {
                (_, 0) => return Err(ZERO_RANK),
                directed => (from, rank) = directed,
            },
            b"COUNT" => count = Some(bound(&mut args, "ERR COUNT can't be negative")?),
            b"MAXLEN" => most_compared = bound(&mut args, "ERR MAXLEN can't be negative")?,
            _ => return Err(Error::SYNTAX),
        }
    }
    let empty = List::default();
    let list = ctx.db.read::<List>(key)?.unwrap_or(&empty);
    let steps = list.walk(from, 0).positions(needle, most_compared).skip(rank - 1);
    let mut positions = steps.map(|steps| from.pick(steps, list.len() - 1 - steps));
    if let Some(count) = count {
        let header = ctx.reply.defer();
        let found = positions.take(count).inspect(|&at| ctx.reply.count(at)).count();
        ctx.reply.resolve(header, |reply| reply.array(found));
    } else if let Some(at) = positions.next() {
        ctx.reply.count(at);
    } else {
        ctx.reply.null();
    }
    Ok(())
}

fn lset(ctx: &mut Context, mut args: Args) -> Result {
    let limit = limits::list(ctx.config);
    let mut list = ctx.db.write::<List>(args.word()?, "lset")?.ok_or(Error::NO_SUCH_KEY)?;
    let at = position(&list, args.int()?).ok_or(Error::new("ERR index out of range"))?;
    list.set(at, Item::new(args.word()?), limit);
    ctx.reply.ok();
    Ok(())
}

fn linsert(ctx: &mut Context, mut args: Args) -> Result {
    let (key, past_pivot) = (args.word()?, args.one_of(&[("BEFORE", 0), ("AFTER", 1)])?);
    let (pivot, element, limit) =
        (Item::new(args.word()?), Item::new(args.word()?), limits::list(ctx.config));
    let Some(mut list) = ctx.db.write::<List>(key, "linsert")? else {
        ctx.reply.count(0);
        return Ok(());
    };
    let found = list.iter().positions(pivot, usize::MAX).next();
    if let Some(at) = found {
        list.insert(at + past_pivot, element, limit);
        ctx.reply.count(list.len());
    } else {
        ctx.reply.int(-1);
    }
    Ok(())
}

fn lrem(ctx: &mut Context, mut args: Args) -> Result {
    let (key, (from, most)) = (args.word()?, directed_count(&mut args)?);
    let (needle, limit) = (Item::new(args.word()?), limits::list(ctx.config));
    let mut removed = 0;
    if let Some(mut list) = ctx.db.write::<List>(key, "lrem")? {
        removed = list.remove(needle, from, zero_is_unlimited(most), limit);
        list.changed_items(removed);
    }
    ctx.reply.count(removed);
    Ok(())
}

/// As in Redis, a trim that removes nothing is still announced.
fn ltrim(ctx: &mut Context, mut args: Args) -> Result {
    let (key, start, stop, limit) =
        (args.word()?, args.int()?, args.int()?, limits::list(ctx.config));
    if let Some(mut guard) = ctx.db.write::<List>(key, "ltrim")? {
        let list = &mut *guard;
        let kept = rank_range(start, stop, list.len());
        let removed = list.len() - kept.len();
        list.discard(End::Back, list.len() - kept.end, limit);
        list.discard(End::Front, kept.start, limit);
        guard.changed_items(removed.max(1));
    }
    ctx.reply.ok();
    Ok(())
}
