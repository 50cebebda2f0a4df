//! Writing, reading and removing named fields.

use super::deadlines::record_set;
use super::prefetch;
use crate::commands::elements::{write_bounded, write_or_null};
use crate::commands::table::{GROW_FAST, Handler, READ_FAST, WRITE_FAST};
use crate::commands::{Args, Command, Context, Error, KeyUse, Result};
use crate::keyspace::Keyspace;
use crate::protocol::Reply;
use crate::types::hash::{Hash, NewDeadline};
use crate::types::limits;
use crate::types::packed::Item;
use crate::types::string::float::LongDouble;

const fn writer(name: &'static str, arity: i32, usage: KeyUse, handler: Handler) -> Command {
    Command::new(name, arity, GROW_FAST, handler)
        .key(usage)
        .prefetch(prefetch)
        .prefetch(super::prefetch_record)
}

const fn reader(name: &'static str, arity: i32, usage: KeyUse, handler: Handler) -> Command {
    Command::new(name, arity, READ_FAST, handler)
        .key(usage)
        .prefetch(prefetch)
        .prefetch(super::prefetch_record)
}

const PAIRS: &str = "key field value [field value ...]";

pub const COMMANDS: &[Command] = &[
    writer("hset", -4, KeyUse::UPDATES, hset).doc(PAIRS, "Sets fields, and counts the new ones."),
    writer("hmset", -4, KeyUse::UPDATES, hmset).doc(PAIRS, "Sets fields; the older form of HSET."),
    writer("hsetnx", 4, KeyUse::INSERTS, hsetnx)
        .doc("key field value", "Sets a field unless it exists."),
    writer("hincrby", 4, KeyUse::READS_AND_UPDATES, hincrby)
        .doc("key field increment", "Adds an integer to a field, which starts at zero."),
    writer("hincrbyfloat", 4, KeyUse::READS_AND_UPDATES, hincrbyfloat)
        .doc("key field increment", "Adds a fraction to a field, which starts at zero."),
    reader("hget", 3, KeyUse::READS, hget).doc("key field", "Gives a field's value."),
    reader("hmget", -3, KeyUse::READS, hmget)
        .doc("key field [field ...]", "Gives the values of several fields."),
    reader("hexists", 3, KeyUse::PEEKS, hexists).doc("key field", "Says whether a field exists."),
    reader("hstrlen", 3, KeyUse::PEEKS, hstrlen)
        .doc("key field", "Gives the length of a field's value."),
    reader("hlen", 2, KeyUse::PEEKS, hlen).doc("key", "Counts the fields of a hash."),
    Command::new("hdel", -3, WRITE_FAST, hdel)
        .key(KeyUse::DELETES_FROM)
        .prefetch(prefetch)
        .prefetch(super::prefetch_record)
        .doc("key field [field ...]", "Removes fields."),
];

/// Returns how many of the fields are new.
#[inline(always)]
fn set_pairs(ctx: &mut Context, mut args: Args, command: &str) -> Result<usize> {
    let key = args.word()?;
    let (pairs, []) = args.rest().as_chunks() else { return Err(Error::arity(command)) };
    let limits = limits::hash(ctx.config);
    let mut guard = ctx.db.write_or_create::<Hash>(key, "hset")?;
    guard.changed_items(pairs.len());
    let hash = &mut *guard;
    hash.expect(pairs.len(), limits);
    let is_new = |[field, value]: &&[&[u8]; 2]| {
        hash.set(Item::new(field), Item::new(value), NewDeadline::Clear, limits)
    };
    Ok(pairs.iter().filter(is_new).count())
}

fn hset(ctx: &mut Context, args: Args) -> Result {
    set_pairs(ctx, args, "hset").map(|added| ctx.reply.count(added))
}

fn hmset(ctx: &mut Context, args: Args) -> Result {
    set_pairs(ctx, args, "hmset").map(|_| ctx.reply.ok())
}

fn hsetnx(ctx: &mut Context, mut args: Args) -> Result {
    let (key, field, value) = (args.word()?, Item::new(args.word()?), Item::new(args.word()?));
    let mut hash = ctx.db.write_or_create::<Hash>(key, "hset")?;
    let is_new = hash.get(field).is_none();
    if is_new {
        hash.set(field, value, NewDeadline::Clear, limits::hash(ctx.config));
    }
    ctx.reply.flag(is_new);
    Ok(())
}

fn hincrby(ctx: &mut Context, mut args: Args) -> Result {
    let (key, field, increment) = (args.word()?, Item::new(args.word()?), args.int()?);
    let mut hash = ctx.db.write_or_create::<Hash>(key, "hincrby")?;
    let Item::Int(old) = hash.get(field).unwrap_or(Item::Int(0)) else {
        return Err(Error::new("ERR hash value is not an integer"));
    };
    let sum = old.checked_add(increment).ok_or(Error::OVERFLOW)?;
    hash.set(field, Item::Int(sum), NewDeadline::Keep, limits::hash(ctx.config));
    ctx.reply.int(sum);
    Ok(())
}

fn hincrbyfloat(ctx: &mut Context, mut args: Args) -> Result {
    let (key, field) = (args.word()?, args.word()?);
    let increment = LongDouble::parse(args.word()?).ok_or(Error::NOT_FLOAT)?;
    if !increment.is_finite() {
        return Err(Error::new("ERR value is NaN or Infinity"));
    }
    let mut hash = ctx.db.write_or_create::<Hash>(key, "hincrbyfloat")?;
    let old = hash.get(Item::new(field));
    let old = old.map_or(Some(LongDouble::ZERO), |old| old.with_bytes(LongDouble::parse));
    let old = old.ok_or(Error::new("ERR hash value is not a float"))?;
    let sum = old.checked_add(increment).ok_or(Error::NAN_OR_INFINITY)?.to_text();
    hash.set(Item::new(field), Item::new(&sum), NewDeadline::Keep, limits::hash(ctx.config));
    // The sum is logged, as another machine may round differently.
    record_set(ctx.log, key, &hash, &[[field, &sum]]);
    ctx.reply.bulk(&*sum);
    Ok(())
}

/// The value that `key field` names.
#[inline(always)]
fn named<'a>(db: &'a mut Keyspace, mut args: Args) -> Result<Option<Item<'a>>> {
    let (key, field) = (args.word()?, Item::new(args.word()?));
    Ok(db.hash(key)?.and_then(|hash| hash.get(field)))
}

fn hget(ctx: &mut Context, args: Args) -> Result {
    named(ctx.db, args).map(|value| write_or_null(ctx.reply, value))
}

fn hexists(ctx: &mut Context, args: Args) -> Result {
    named(ctx.db, args).map(|value| ctx.reply.flag(value.is_some()))
}

fn hstrlen(ctx: &mut Context, args: Args) -> Result {
    named(ctx.db, args).map(|value| ctx.reply.count(value.map_or(0, Item::text_len)))
}

pub fn write_values(reply: &mut Reply, hash: Option<&Hash>, fields: &[&[u8]]) -> Result {
    reply.array(fields.len());
    let values = fields.iter().map(|field| hash?.get(Item::new(field)));
    write_bounded(reply, values, |value| value.map_or(0, Item::text_len), write_or_null)
}

fn hmget(ctx: &mut Context, mut args: Args) -> Result {
    write_values(ctx.reply, ctx.db.hash(args.word()?)?, args.rest())
}

fn hlen(ctx: &mut Context, mut args: Args) -> Result {
    ctx.reply.count(ctx.db.hash(args.word()?)?.map_or(0, Hash::len));
    Ok(())
}

fn hdel(ctx: &mut Context, mut args: Args) -> Result {
    let mut removed = 0;
    if let Some(mut hash) = ctx.db.write::<Hash>(args.word()?, "hdel")? {
        removed = args.rest().iter().filter(|field| hash.remove(Item::new(field))).count();
        hash.changed_items(removed);
    }
    ctx.reply.count(removed);
    Ok(())
}
