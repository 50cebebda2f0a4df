//! Adding, finding, listing and removing the members of one set.

use super::{prefetch, write_set};
use crate::commands::common::{Scan, Scanned};
use crate::commands::elements::{
    sample_count, write_item, write_or_null, write_page, write_sample,
};
use crate::commands::table::{GROW_FAST, Handler, READ, READ_FAST, WRITE_FAST};
use crate::commands::{Args, Command, Context, Flags, KeyUse, Keys, Result};
use crate::types::hash::Population;
use crate::types::limits;
use crate::types::packed::Item;
use crate::types::set::Set;

const fn row(
    name: &'static str,
    arity: i32,
    flags: Flags,
    usage: KeyUse,
    handler: Handler,
) -> Command {
    Command::new(name, arity, flags, handler)
        .key(usage)
        .prefetch(prefetch)
        .prefetch(super::prefetch_record)
}

const MEMBERS: &str = "key member [member ...]";

pub const COMMANDS: &[Command] = &[
    row("sadd", -3, GROW_FAST, KeyUse::INSERTS, sadd)
        .doc(MEMBERS, "Adds members, and counts the new ones."),
    row("srem", -3, WRITE_FAST, KeyUse::DELETES_FROM, srem).doc(MEMBERS, "Removes members."),
    row("smove", 4, WRITE_FAST, KeyUse::POPS, smove)
        .keys(Keys::at(2), KeyUse::INSERTS)
        .doc("source destination member", "Moves a member from one set to another."),
    row("spop", -2, WRITE_FAST, KeyUse::POPS, spop)
        .doc("key [count]", "Removes members chosen at random, and names them."),
    row("scard", 2, READ_FAST, KeyUse::PEEKS, scard).doc("key", "Counts the members of a set."),
    row("sismember", 3, READ_FAST, KeyUse::PEEKS, sismember)
        .doc("key member", "Says whether a set has a member."),
    row("smismember", -3, READ_FAST, KeyUse::READS, smismember)
        .doc(MEMBERS, "Says of each member whether a set has it."),
    row("smembers", 2, READ, KeyUse::READS, smembers).doc("key", "Lists the members of a set."),
    row("srandmember", -2, READ, KeyUse::READS, srandmember)
        .doc("key [count]", "Picks members at random; a negative count allows repeats."),
    row("sscan", -3, READ, KeyUse::READS, sscan).doc(
        "key cursor [MATCH pattern] [COUNT count]",
        "Walks the members of a set a page at a time.",
    ),
];

/// Returns how many of `members` are new.
#[inline(always)]
fn add(ctx: &mut Context, key: &[u8], members: &[&[u8]]) -> Result<usize> {
    let limits = limits::set(ctx.config);
    let mut guard = ctx.db.write_or_create::<Set>(key, "sadd")?;
    let added = guard.insert_all(members.iter().map(|member| Item::new(member)), limits);
    guard.changed_items(added);
    Ok(added)
}

fn sadd(ctx: &mut Context, mut args: Args) -> Result {
    add(ctx, args.word()?, args.rest()).map(|added| ctx.reply.count(added))
}

fn remove(ctx: &mut Context, key: &[u8], members: &[&[u8]]) -> Result<usize> {
    let Some(mut set) = ctx.db.write::<Set>(key, "srem")? else { return Ok(0) };
    let removed = members.iter().filter(|member| set.remove(Item::new(member))).count();
    set.changed_items(removed);
    Ok(removed)
}

fn srem(ctx: &mut Context, mut args: Args) -> Result {
    remove(ctx, args.word()?, args.rest()).map(|removed| ctx.reply.count(removed))
}

fn smove(ctx: &mut Context, mut args: Args) -> Result {
    let (source, destination, member) = (args.word()?, args.word()?, args.word()?);
    let is_there = ctx.db.write::<Set>(source, "")?.map(|set| set.contains(Item::new(member)));
    if is_there.is_some() {
        ctx.db.write::<Set>(destination, "")?;
    }
    if is_there == Some(true) && source != destination {
        remove(ctx, source, &[member])?;
        add(ctx, destination, &[member])?;
    }
    ctx.reply.flag(is_there == Some(true));
    Ok(())
}

fn spop(ctx: &mut Context, mut args: Args) -> Result {
    /// Keeps each logged command far below any limit on a request's length.
    const MEMBERS_PER_EFFECT: usize = 1024;
    let key = args.word()?;
    let count = (args.len() == 1).then(|| args.count()).transpose()?;
    args.finish()?;
    match (ctx.db.write::<Set>(key, "spop")?, count) {
        (None, None) => ctx.reply.null(),
        (None, Some(_)) | (_, Some(0)) => ctx.reply.set(0),
        (Some(mut set), None) => set.remove_random(ctx.rng, |member| {
            member.with_bytes(|member| {
                ctx.reply.bulk(member);
                ctx.log.record(&[b"SREM", key, member]);
            })
        }),
        (Some(mut set), Some(count)) if count >= set.len() => {
            let members = std::mem::take(&mut *set);
            write_set(ctx.reply, members.iter());
            set.changed_items(members.len());
            ctx.log.record(&[b"DEL", key]);
        }
        (Some(mut set), Some(count)) => {
            ctx.reply.set(count);
            let mut popped = Vec::new();
            for _ in 0..count {
                set.remove_random(ctx.rng, |member| {
                    write_item(ctx.reply, member);
                    popped.extend(ctx.log.wanted.then(|| member.to_vec()));
                });
            }
            set.changed_items(count);
            for members in popped.chunks(MEMBERS_PER_EFFECT) {
                let words = [b"SREM", key].into_iter().chain(members.iter().map(Vec::as_slice));
                ctx.log.record(&words.collect::<Vec<_>>());
            }
        }
    }
    Ok(())
}

fn scard(ctx: &mut Context, mut args: Args) -> Result {
    ctx.reply.count(ctx.db.read::<Set>(args.word()?)?.map_or(0, Set::len));
    Ok(())
}

fn sismember(ctx: &mut Context, mut args: Args) -> Result {
    let (set, member) = (ctx.db.read::<Set>(args.word()?)?, Item::new(args.word()?));
    ctx.reply.flag(set.is_some_and(|set| set.contains(member)));
    Ok(())
}

fn smismember(ctx: &mut Context, mut args: Args) -> Result {
    let set = ctx.db.read::<Set>(args.word()?)?;
    ctx.reply.array(args.len());
    for member in args.rest() {
        ctx.reply.flag(set.is_some_and(|set| set.contains(Item::new(member))));
    }
    Ok(())
}

fn smembers(ctx: &mut Context, mut args: Args) -> Result {
    match ctx.db.read::<Set>(args.word()?)? {
        Some(set) => write_set(ctx.reply, set.iter()),
        None => ctx.reply.set(0),
    }
    Ok(())
}

fn srandmember(ctx: &mut Context, mut args: Args) -> Result {
    let key = args.word()?;
    let count = (args.len() == 1).then(|| sample_count(&mut args)).transpose()?;
    args.finish()?;
    let set = ctx.db.read::<Set>(key)?;
    if let Some(count) = count {
        return write_sample(ctx.reply, ctx.rng, set, count, false);
    }
    write_or_null(ctx.reply, set.and_then(|set| set.random(ctx.rng)).map(|record| record.key));
    Ok(())
}

fn sscan(ctx: &mut Context, mut args: Args) -> Result {
    let (key, cursor) = (args.word()?, Scan::cursor(args.word()?)?);
    write_page(ctx.reply, ctx.db.read::<Set>(key)?, cursor, args, Scanned::Members)
}
