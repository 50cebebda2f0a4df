//! Field deadlines, and the commands that read or write a field together with its deadline.
//!
//! Effects are logged as HSET, HDEL, HPEXPIREAT and HPERSIST, which is all that Redis 7.4 knows.

use smallvec::SmallVec;

use super::deadline_args::{
    Extended, Extending, Words, conditional_fields, deadline_ms, only_fields,
};
use super::fields::write_values;
use crate::commands::common::TimeUnit::{self, Millis, Seconds, UnixMillis, UnixSeconds};
use crate::commands::elements::write_or_null;
use crate::commands::table::{GROW_FAST, Handler, READ_FAST, WRITE_FAST};
use crate::commands::{Args, Command, Context, Effects, Flags, KeyUse, Result};
use crate::keyspace::{Guard, ValueRef};
use crate::protocol::Reply;
use crate::types::hash::{Hash, NewDeadline};
use crate::types::limits;
use crate::types::packed::Item;

const fn row(
    name: &'static str,
    arity: i32,
    flags: Flags,
    usage: KeyUse,
    handler: Handler,
) -> Command {
    Command::new(name, arity, flags, handler).key(usage).prefetch(prefetch_last)
}

const fn setter(name: &'static str, handler: Handler) -> Command {
    row(name, -6, WRITE_FAST, KeyUse::UPDATES, handler)
}

const fn getter(name: &'static str, handler: Handler, summary: &'static str) -> Command {
    row(name, -5, READ_FAST, KeyUse::READS, handler).doc(ONLY_FIELDS, summary)
}

const ONLY_FIELDS: &str = "key FIELDS numfields field [field ...]";

pub const COMMANDS: &[Command] = &[
    setter("hexpire", |ctx, args| hexpire(ctx, args, Seconds, "hexpire")).doc(
        "key seconds [NX | XX | GT | LT] FIELDS numfields field [field ...]",
        "Makes fields expire after so many seconds.",
    ),
    setter("hpexpire", |ctx, args| hexpire(ctx, args, Millis, "hpexpire")).doc(
        "key milliseconds [NX | XX | GT | LT] FIELDS numfields field [field ...]",
        "Makes fields expire after so many milliseconds.",
    ),
    setter("hexpireat", |ctx, args| hexpire(ctx, args, UnixSeconds, "hexpireat")).doc(
        "key unix-time-seconds [NX | XX | GT | LT] FIELDS numfields field [field ...]",
        "Makes fields expire at a Unix time.",
    ),
    setter("hpexpireat", |ctx, args| hexpire(ctx, args, UnixMillis, "hpexpireat")).doc(
        "key unix-time-milliseconds [NX | XX | GT | LT] FIELDS numfields field [field ...]",
        "Makes fields expire at a Unix time in milliseconds.",
    ),
    getter(
        "httl",
        |ctx, args| httl(ctx, args, Seconds),
        "Gives the seconds that fields have left.",
    ),
    getter(
        "hpttl",
        |ctx, args| httl(ctx, args, Millis),
        "Gives the milliseconds that fields have left.",
    ),
    getter(
        "hexpiretime",
        |ctx, args| httl(ctx, args, UnixSeconds),
        "Gives fields' deadlines as Unix times.",
    ),
    getter(
        "hpexpiretime",
        |ctx, args| httl(ctx, args, UnixMillis),
        "Gives fields' deadlines in Unix milliseconds.",
    ),
    row("hpersist", -5, WRITE_FAST, KeyUse::UPDATES, hpersist)
        .doc(ONLY_FIELDS, "Clears fields' deadlines."),
    row("hgetdel", -5, WRITE_FAST, KeyUse::POPS, hgetdel)
        .doc(ONLY_FIELDS, "Removes fields and gives their values."),
    row("hgetex", -5, WRITE_FAST, KeyUse::READS_AND_UPDATES, hgetex).doc(
        "key [EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT unix-time-milliseconds \
         | PERSIST] FIELDS numfields field [field ...]",
        "Gives fields' values and changes their deadlines.",
    ),
    row("hsetex", -6, GROW_FAST, KeyUse::UPDATES, hsetex)
        .prefetch(|value, words| prefetch_last(value, &words[..words.len() - 1]))
        .doc(
            "key [FNX | FXX] [EX seconds | PX milliseconds | EXAT unix-time-seconds \
         | PXAT unix-time-milliseconds | KEEPTTL] FIELDS numfields field value [field value ...]",
            "Sets fields together with their deadlines.",
        ),
];

/// What is said of each field.
const NO_FIELD: i64 = -2;
const NO_DEADLINE: i64 = -1;
const CONDITION_UNMET: i64 = 0;
const DONE: i64 = 1;
const DELETED: i64 = 2;

type Fields<'a> = SmallVec<&'a [u8], 8>;

fn prefetch_last(value: ValueRef, words: &[&[u8]]) {
    if let (ValueRef::Hash(hash), Some(field)) = (value, words.last()) {
        hash.prefetch(Item::new(field));
        hash.prefetch_record(Item::new(field));
    }
}

/// Logs the words of `head`, then those of `tail`, unless there are none of these.
fn record_all(log: &mut Effects, head: &[&[u8]], tail: Words) {
    if log.wanted && !tail.is_empty() {
        log.record(&head.iter().chain(tail).copied().collect::<Fields>());
    }
}

fn record_deadline(log: &mut Effects, key: &[u8], deadline_ms: Option<i64>, fields: Words) {
    if !log.wanted {
        return;
    }
    let (mut count, mut time) = (itoa::Buffer::new(), itoa::Buffer::new());
    let count = count.format(fields.len()).as_bytes();
    match deadline_ms.map(|ms| time.format(ms).as_bytes()) {
        Some(time) => record_all(log, &[b"HPEXPIREAT", key, time, b"FIELDS", count], fields),
        None => record_all(log, &[b"HPERSIST", key, b"FIELDS", count], fields),
    }
}

/// Logs fields that have just been set, with the deadlines that they now have.
pub fn record_set(log: &mut Effects, key: &[u8], hash: &Hash, pairs: &[[&[u8]; 2]]) {
    record_all(log, &[b"HSET", key], pairs.as_flattened());
    if !log.wanted || hash.next_deadline_ms().is_none() {
        return;
    }
    let deadline_of = |field: &[u8]| hash.record(Item::new(field))?.deadline_ms;
    let fields: Fields = pairs.iter().map(|[field, _]| *field).collect();
    for alike in fields.chunk_by(|a, b| deadline_of(a) == deadline_of(b)) {
        if let Some(deadline_ms) = deadline_of(alike[0]) {
            record_deadline(log, key, Some(deadline_ms), alike);
        }
    }
}

/// Replies with the `outcome` for each field, and lists those that it changed.
fn answer_each<'a>(
    reply: &mut Reply,
    mut hash: Option<&mut Guard<Hash>>,
    fields: Words<'a>,
    mut outcome: impl FnMut(&mut Hash, Item, Option<i64>) -> i64,
) -> Fields<'a> {
    let mut changed = Fields::new();
    reply.array(fields.len());
    for &field in fields {
        let item = Item::new(field);
        let answer = hash.as_mut().and_then(|hash| {
            let old_ms = hash.record(item)?.deadline_ms;
            Some(outcome(hash, item, old_ms))
        });
        reply.int(answer.unwrap_or(NO_FIELD));
        changed.extend(answer.filter(|&answer| answer >= DONE).map(|_| field));
    }
    if let Some(hash) = hash {
        hash.changed(!changed.is_empty());
    }
    changed
}

fn hexpire(ctx: &mut Context, mut args: Args, unit: TimeUnit, command: &str) -> Result {
    let key = args.word()?;
    // A key of the wrong type is reported ahead of any fault in the arguments.
    let new_ms = deadline_ms(&mut args, unit, ctx, command);
    let is_past = new_ms.as_ref().is_ok_and(|&ms| ctx.db.is_past(ms));
    let mut hash = ctx.db.write::<Hash>(key, if is_past { "hdel" } else { "hexpire" })?;
    let (new_ms, (condition, fields)) = (new_ms?, conditional_fields(args)?);
    if let Some(hash) = &mut hash {
        hash.expect_deadlines();
    }
    let changed = answer_each(ctx.reply, hash.as_mut(), fields, |hash, field, old_ms| {
        if condition.is_some_and(|condition| !condition.allows(old_ms, new_ms)) {
            CONDITION_UNMET
        } else if is_past {
            hash.remove(field);
            DELETED
        } else {
            hash.set_deadline(field, Some(new_ms));
            DONE
        }
    });
    if is_past {
        record_all(ctx.log, &[b"HDEL", key], &changed);
    } else {
        record_deadline(ctx.log, key, Some(new_ms), &changed);
    }
    Ok(())
}

fn hpersist(ctx: &mut Context, mut args: Args) -> Result {
    let mut hash = ctx.db.write::<Hash>(args.word()?, "hpersist")?;
    answer_each(ctx.reply, hash.as_mut(), only_fields(args)?, |hash, field, old_ms| {
        old_ms.map_or(NO_DEADLINE, |_| {
            hash.set_deadline(field, None);
            DONE
        })
    });
    Ok(())
}

fn httl(ctx: &mut Context, mut args: Args, unit: TimeUnit) -> Result {
    let since_ms = if matches!(unit, Seconds | Millis) { ctx.db.now_ms() } else { 0 };
    let unit_ms = if matches!(unit, Seconds | UnixSeconds) { 1000 } else { 1 };
    let (hash, fields) = (ctx.db.hash(args.word()?)?, only_fields(args)?);
    ctx.reply.array(fields.len());
    // Unlike TTL, these round up.
    let in_units = |deadline_ms: i64| (deadline_ms - since_ms + unit_ms - 1).max(0) / unit_ms;
    for field in fields {
        let record = hash.and_then(|hash| hash.record(Item::new(field)));
        ctx.reply.int(record.map_or(NO_FIELD, |it| it.deadline_ms.map_or(NO_DEADLINE, in_units)));
    }
    Ok(())
}

/// Replies with the values of `fields`, and removes them.
fn take(reply: &mut Reply, log: &mut Effects, key: &[u8], hash: &mut Guard<Hash>, fields: Words) {
    let mut removed = Fields::new();
    reply.array(fields.len());
    for &field in fields {
        write_or_null(reply, hash.get(Item::new(field)));
        removed.extend(hash.remove(Item::new(field)).then_some(field));
    }
    hash.changed_items(removed.len());
    record_all(log, &[b"HDEL", key], &removed);
}

fn hgetdel(ctx: &mut Context, mut args: Args) -> Result {
    let key = args.word()?;
    let (hash, fields) = (ctx.db.write::<Hash>(key, "hdel")?, only_fields(args)?);
    let Some(mut hash) = hash else { return write_values(ctx.reply, None, fields) };
    take(ctx.reply, ctx.log, key, &mut hash, fields);
    Ok(())
}

fn hgetex(ctx: &mut Context, mut args: Args) -> Result {
    let key = args.word()?;
    // A key of the wrong type is reported ahead of any fault in the arguments.
    let options = Extended::parse(args, Extending::Get, ctx);
    let new_ms = options.as_ref().ok().and_then(|options| options.deadline_ms);
    let is_past = new_ms.is_some_and(|ms| ctx.db.is_past(ms));
    let hash = ctx.db.write::<Hash>(key, if new_ms.is_some() { "hexpire" } else { "hpersist" })?;
    let Extended { fields, is_reversed: persists, .. } = options?;
    if !is_past || hash.is_none() {
        write_values(ctx.reply, hash.as_deref(), fields)?;
    }
    let Some(mut hash) = hash.filter(|_| persists || new_ms.is_some()) else { return Ok(()) };
    hash.expect_deadlines();
    if is_past {
        hash.set_event("hdel");
        take(ctx.reply, ctx.log, key, &mut hash, fields);
        return Ok(());
    }
    let mut changed = Fields::new();
    for &field in fields {
        let item = Item::new(field);
        if hash.record(item).is_some_and(|old| old.deadline_ms.or(new_ms).is_some()) {
            hash.set_deadline(item, new_ms);
            changed.push(field);
        }
    }
    hash.changed(!changed.is_empty());
    record_deadline(ctx.log, key, new_ms, &changed);
    Ok(())
}

fn hsetex(ctx: &mut Context, mut args: Args) -> Result {
    let key = args.word()?;
    let options = Extended::parse(args, Extending::Set, ctx)?;
    let (pairs, limits) = (options.fields.as_chunks().0, limits::hash(ctx.config));
    let is_past = options.deadline_ms.is_some_and(|ms| ctx.db.is_past(ms));
    let mut hash = ctx.db.write_or_create::<Hash>(key, "hset")?;
    let exists = |[field, _]: &[&[u8]; 2]| hash.get(Item::new(field)).is_some();
    if options.must_exist.is_some_and(|wanted| pairs.iter().any(|pair| exists(pair) != wanted)) {
        ctx.reply.flag(false);
        return Ok(());
    }
    let deadline = if options.is_reversed { NewDeadline::Keep } else { options.deadline_ms.into() };
    hash.expect(pairs.len(), limits);
    for [field, value] in pairs {
        hash.set(Item::new(field), Item::new(value), deadline, limits);
    }
    if options.deadline_ms.is_some() {
        hash.announce("hset");
        hash.set_event(if is_past { "hdel" } else { "hexpire" });
    }
    if is_past {
        let fields = pairs.iter().map(|[field, _]| *field);
        let removed: Fields = fields.filter(|field| hash.remove(Item::new(field))).collect();
        record_all(ctx.log, &[b"HDEL", key], &removed);
    } else {
        record_set(ctx.log, key, &hash, pairs);
    }
    ctx.reply.flag(true);
    Ok(())
}
