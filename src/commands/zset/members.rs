//! Commands that name their members: adding, removing, and asking for a score or a rank.

use smallvec::SmallVec;

use super::{LOOKAHEAD, add_entries, prefetch_flat, prefetch_last_entry, prefetch_last_member};
use crate::commands::args::float;
use crate::commands::table::{GROW_FAST, READ_FAST, WRITE_FAST};
use crate::commands::{Args, Command, Context, Error, KeyUse, Result};
use crate::protocol::Reply;
use crate::types::limits;
use crate::types::zset::{AddRule, Entry, Outcome, SortedSet};

#[rustfmt::skip]
pub const COMMANDS: &[Command] = &[
    Command::new("zadd", -4, GROW_FAST, |ctx, args| add(ctx, args, false))
        .key(KeyUse::UPDATES).prefetch(prefetch_last_member).prefetch(prefetch_last_entry)
        .doc("key [NX | XX] [GT | LT] [CH] [INCR] score member [score member ...]", "Adds members to a sorted set, or changes their scores."),
    Command::new("zincrby", 4, GROW_FAST, |ctx, args| add(ctx, args, true))
        .key(KeyUse::READS_AND_UPDATES).prefetch(prefetch_last_member).prefetch(prefetch_last_entry)
        .doc("key increment member", "Adds a number to a member's score, which starts from zero."),
    Command::new("zrem", -3, WRITE_FAST, zrem)
        .key(KeyUse::DELETES_FROM).prefetch(prefetch_last_member).prefetch(prefetch_last_entry)
        .doc("key member [member ...]", "Removes members from a sorted set."),
    Command::new("zcard", 2, READ_FAST, zcard)
        .key(KeyUse::PEEKS).prefetch(prefetch_flat)
        .doc("key", "Counts the members of a sorted set."),
    Command::new("zscore", 3, READ_FAST, zscore)
        .key(KeyUse::READS).prefetch(prefetch_last_member).prefetch(prefetch_last_entry)
        .doc("key member", "Gives a member's score."),
    Command::new("zmscore", -3, READ_FAST, zmscore)
        .key(KeyUse::READS).prefetch(prefetch_last_member).prefetch(prefetch_last_entry)
        .doc("key member [member ...]", "Gives the score of each of several members."),
    Command::new("zrank", -3, READ_FAST, |ctx, args| rank(ctx, args, false))
        .key(KeyUse::READS).prefetch(prefetch_last_member).prefetch(prefetch_last_entry)
        .doc("key member [WITHSCORE]", "Gives a member's position, counting from the lowest score."),
    Command::new("zrevrank", -3, READ_FAST, |ctx, args| rank(ctx, args, true))
        .key(KeyUse::READS).prefetch(prefetch_last_member).prefetch(prefetch_last_entry)
        .doc("key member [WITHSCORE]", "Gives a member's position, counting from the highest score."),
];

const NX_WITH_XX: Error = Error::new("ERR XX and NX options at the same time are not compatible");
const CONFLICTING_CONDITIONS: Error =
    Error::new("ERR GT, LT, and/or NX options at the same time are not compatible");
const SEVERAL_INCREMENTS: Error =
    Error::new("ERR INCR option supports a single increment-element pair");
const NAN_SCORE: Error = Error::new("ERR resulting score is not a number (NaN)");

/// ZINCRBY is ZADD with INCR, down to the error that it gives for an option's name as a number.
fn add(ctx: &mut Context, mut args: Args, increment: bool) -> Result {
    let key = args.word()?;
    let (mut rule, mut count_changed) = (AddRule { increment, ..AddRule::default() }, false);
    while args.peek().is_some_and(|word| word.first().is_some_and(u8::is_ascii_alphabetic)) {
        let options = [
            ("NX", &mut rule.only_new),
            ("XX", &mut rule.only_existing),
            ("GT", &mut rule.only_greater),
            ("LT", &mut rule.only_less),
            ("CH", &mut count_changed),
            ("INCR", &mut rule.increment),
        ];
        let Some((_, option)) = options.into_iter().find(|option| args.take(option.0)) else {
            break;
        };
        *option = true;
    }
    let (pairs @ [_, ..], []) = args.rest().as_chunks() else { return Err(Error::SYNTAX) };
    if rule.only_new && rule.only_existing {
        return Err(NX_WITH_XX);
    }
    if u8::from(rule.only_new) + u8::from(rule.only_greater) + u8::from(rule.only_less) > 1 {
        return Err(CONFLICTING_CONDITIONS);
    }
    if rule.increment {
        let &[[amount, member]] = pairs else { return Err(SEVERAL_INCREMENTS) };
        return add_to_score(ctx, key, (member, float(amount)?), rule);
    }
    let mut entries = SmallVec::<Entry, 8>::with_capacity(pairs.len());
    for &[score, member] in pairs {
        entries.push((member, float(score)?));
    }
    add_entries(ctx, key, entries.iter().copied(), rule, count_changed)
}

fn add_to_score(ctx: &mut Context, key: &[u8], (member, amount): Entry, rule: AddRule) -> Result {
    let mut set = ctx.db.write_or_create::<SortedSet>(key, "zincr")?;
    let outcome = set.add(member, amount, rule, limits::zset(ctx.config));
    set.changed(matches!(outcome, Outcome::Added(_) | Outcome::Changed(_)));
    match outcome {
        Outcome::Added(score) | Outcome::Changed(score) | Outcome::Unchanged(score) => {
            ctx.reply.double(score);
        }
        Outcome::Refused => ctx.reply.null(),
        Outcome::NotANumber => return Err(NAN_SCORE),
    }
    Ok(())
}

fn zrem(ctx: &mut Context, mut args: Args) -> Result {
    let mut removed = 0;
    if let Some(mut set) = ctx.db.write::<SortedSet>(args.word()?, "zrem")? {
        removed = args.rest().iter().filter(|member| set.remove(member)).count();
        set.changed_items(removed);
    }
    ctx.reply.count(removed);
    Ok(())
}

fn zcard(ctx: &mut Context, mut args: Args) -> Result {
    ctx.reply.count(ctx.db.read(args.word()?)?.map_or(0, SortedSet::len));
    Ok(())
}

#[inline]
fn reply_score(reply: &mut Reply, set: Option<&SortedSet>, member: &[u8]) {
    match set.and_then(|set| set.score(member)) {
        Some(score) => reply.double(score),
        None => reply.null(),
    }
}

fn zscore(ctx: &mut Context, mut args: Args) -> Result {
    reply_score(ctx.reply, ctx.db.read(args.word()?)?, args.word()?);
    Ok(())
}

fn zmscore(ctx: &mut Context, mut args: Args) -> Result {
    let set = ctx.db.read::<SortedSet>(args.word()?)?;
    ctx.reply.array(args.len());
    for members in args.rest().chunks(4 * LOOKAHEAD) {
        set.inspect(|set| members.iter().for_each(|member| set.prefetch(member)));
        members.iter().for_each(|member| reply_score(ctx.reply, set, member));
    }
    Ok(())
}

fn rank(ctx: &mut Context, mut args: Args, reverse: bool) -> Result {
    let (key, member) = (args.word()?, args.word()?);
    if args.len() > 1 {
        return Err(Error::arity(if reverse { "zrevrank" } else { "zrank" }));
    }
    let with_score = args.take("WITHSCORE");
    args.finish()?;
    let found = ctx.db.read::<SortedSet>(key)?.and_then(|set| {
        let (rank, score) = set.rank(member)?;
        Some((if reverse { set.len() - 1 - rank } else { rank }, score))
    });
    match (found, with_score) {
        (Some((rank, _)), false) => ctx.reply.count(rank),
        (Some((rank, score)), true) => {
            ctx.reply.array(2);
            ctx.reply.count(rank);
            ctx.reply.double(score);
        }
        (None, false) => ctx.reply.null(),
        (None, true) => ctx.reply.null_array(),
    }
    Ok(())
}
