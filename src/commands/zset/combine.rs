//! Unions, intersections and differences.

use smallvec::SmallVec;

use super::{reply_entries, store};
use crate::base::number::parse_f64;
use crate::commands::table::{GROW, READ};
use crate::commands::{Args, Command, Context, Error, KeyUse, Keys, Result};
use crate::keyspace::{Keyspace, ValueRef};
use crate::types::limits;
use crate::types::zset::algebra::{self, Aggregate, Combined, Input, Source};
use crate::types::zset::{SortedSet, compare};

#[rustfmt::skip]
pub const COMMANDS: &[Command] = &[
    Command::new("zunion", -3, READ, |ctx, args| list(ctx, args, Operation::Union))
        .keys(Keys::Counted(1), KeyUse::READS)
        .doc("numkeys key [key ...] [WEIGHTS weight [weight ...]] [AGGREGATE <SUM | MIN | MAX | COUNT>] [WITHSCORES]", "Gives the members that are in any of several sets."),
    Command::new("zinter", -3, READ, |ctx, args| list(ctx, args, Operation::Intersection))
        .keys(Keys::Counted(1), KeyUse::READS)
        .doc("numkeys key [key ...] [WEIGHTS weight [weight ...]] [AGGREGATE <SUM | MIN | MAX | COUNT>] [WITHSCORES]", "Gives the members that are in all of several sets."),
    Command::new("zdiff", -3, READ, |ctx, args| list(ctx, args, Operation::Difference))
        .keys(Keys::Counted(1), KeyUse::READS)
        .doc("numkeys key [key ...] [WITHSCORES]", "Gives the members of the first set that are in none of the others."),
    Command::new("zunionstore", -4, GROW, |ctx, args| keep(ctx, args, Operation::Union, "zunionstore"))
        .key(KeyUse::OVERWRITES).keys(Keys::Counted(2), KeyUse::READS)
        .doc("destination numkeys key [key ...] [WEIGHTS weight [weight ...]] [AGGREGATE <SUM | MIN | MAX | COUNT>]", "Stores the members that are in any of several sets."),
    Command::new("zinterstore", -4, GROW, |ctx, args| keep(ctx, args, Operation::Intersection, "zinterstore"))
        .key(KeyUse::OVERWRITES).keys(Keys::Counted(2), KeyUse::READS)
        .doc("destination numkeys key [key ...] [WEIGHTS weight [weight ...]] [AGGREGATE <SUM | MIN | MAX | COUNT>]", "Stores the members that are in all of several sets."),
    Command::new("zdiffstore", -4, GROW, |ctx, args| keep(ctx, args, Operation::Difference, "zdiffstore"))
        .key(KeyUse::OVERWRITES).keys(Keys::Counted(2), KeyUse::READS)
        .doc("destination numkeys key [key ...]", "Stores the members of the first set that are in none of the others."),
    Command::new("zintercard", -3, READ, zintercard)
        .keys(Keys::Counted(1), KeyUse::READS)
        .doc("numkeys key [key ...] [LIMIT limit]", "Counts the members that are in all of several sets."),
];

const BAD_WEIGHT: Error = Error::new("ERR weight value is not a float");

const AGGREGATES: [(&str, Aggregate); 4] = [
    ("SUM", Aggregate::Sum),
    ("MIN", Aggregate::Min),
    ("MAX", Aggregate::Max),
    ("COUNT", Aggregate::Count),
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Operation {
    Union,
    Intersection,
    Difference,
}

/// Reads `numkeys key [key ...]`. Redis checks the keys' types before any option.
fn inputs<'a>(db: &'a Keyspace, args: &mut Args) -> Result<SmallVec<Input<'a>, 4>> {
    let count @ 1.. = args.int()? else {
        let name = args.all()[0].to_ascii_lowercase();
        return Err(Error::quoting("ERR at least 1 input key is needed for '", &name, "' command"));
    };
    let input = |key: &&[u8]| {
        let source = match db.get(key).map(|entry| entry.value()) {
            None => Source::Missing,
            Some(ValueRef::SortedSet(set)) => Source::Sorted(set),
            Some(ValueRef::Set(set)) => Source::Plain(set),
            Some(_) => return Err(Error::WRONG_TYPE),
        };
        Ok(Input { source, weight: 1.0 })
    };
    args.words(count as usize)?.iter().map(input).collect()
}

/// The result, and whether its scores were asked for.
fn combine(
    db: &Keyspace,
    mut args: Args,
    operation: Operation,
    stores: bool,
) -> Result<(Combined, bool)> {
    let mut inputs = inputs(db, &mut args)?;
    let (mut aggregate, mut with_scores) = (Aggregate::Sum, false);
    let weighs = operation != Operation::Difference;
    while let Some(option) = args.keyword() {
        match option.as_bytes() {
            b"WEIGHTS" if weighs => {
                for (weight, input) in args.words(inputs.len())?.iter().zip(&mut inputs) {
                    input.weight = parse_f64(weight).ok_or(BAD_WEIGHT)?;
                }
            }
            b"AGGREGATE" if weighs => aggregate = args.one_of(&AGGREGATES)?,
            b"WITHSCORES" if !stores => with_scores = true,
            _ => return Err(Error::SYNTAX),
        }
    }
    let combined = match operation {
        Operation::Union => algebra::union(&mut inputs, aggregate),
        Operation::Intersection => algebra::intersection(&mut inputs, aggregate),
        Operation::Difference => algebra::difference(&inputs),
    };
    Ok((combined, with_scores))
}

fn list(ctx: &mut Context, args: Args, operation: Operation) -> Result {
    let (combined, with_scores) = combine(ctx.db, args, operation, false)?;
    let mut entries = combined.entries();
    entries.sort_unstable_by(compare);
    reply_entries(ctx.reply, entries.into_iter(), with_scores);
    Ok(())
}

fn keep(ctx: &mut Context, mut args: Args, operation: Operation, event: &'static str) -> Result {
    let destination = args.word()?;
    let (combined, _) = combine(ctx.db, args, operation, true)?;
    store(
        ctx,
        destination,
        SortedSet::from_entries(combined.entries(), limits::zset(ctx.config)),
        event,
    );
    Ok(())
}

fn zintercard(ctx: &mut Context, mut args: Args) -> Result {
    let mut inputs = inputs(ctx.db, &mut args)?;
    let mut limit = 0;
    while args.take("LIMIT") {
        limit = args.int_or(0..=i64::MAX, Error::NEGATIVE_LIMIT)? as usize;
    }
    args.finish()?;
    let limit = if limit == 0 { usize::MAX } else { limit };
    ctx.reply.count(algebra::intersection_len(&mut inputs, limit));
    Ok(())
}
