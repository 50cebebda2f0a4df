//! Commands on a range of ranks, scores or members. Each kind becomes a range of ranks first.

use std::ops::Range;

use super::{prefetch_flat, reply_entries, store};
use crate::base::number::parse_f64_lenient;
use crate::commands::args::int;
use crate::commands::common::rank_range;
use crate::commands::table::{GROW, READ, READ_FAST, WRITE};
use crate::commands::{Args, Command, Context, Error, KeyUse, Keys, Result};
use crate::types::limits;
use crate::types::zset::SortedSet;

#[rustfmt::skip]
pub const COMMANDS: &[Command] = &[
    Command::new("zrange", -4, READ, |ctx, args| read(ctx, args, None))
        .key(KeyUse::READS).prefetch(prefetch_flat)
        .doc("key start stop [BYSCORE | BYLEX] [REV] [LIMIT offset count] [WITHSCORES]", "Gives the members in a range of ranks, scores or names."),
    Command::new("zrevrange", -4, READ, |ctx, args| read(ctx, args, Some((By::Rank, true))))
        .key(KeyUse::READS).prefetch(prefetch_flat)
        .doc("key start stop [WITHSCORES]", "Gives the members in a range of ranks, highest score first."),
    Command::new("zrangebyscore", -4, READ, |ctx, args| read(ctx, args, Some((By::Score, false))))
        .key(KeyUse::READS).prefetch(prefetch_flat)
        .doc("key min max [WITHSCORES] [LIMIT offset count]", "Gives the members in a range of scores, lowest first."),
    Command::new("zrevrangebyscore", -4, READ, |ctx, args| read(ctx, args, Some((By::Score, true))))
        .key(KeyUse::READS).prefetch(prefetch_flat)
        .doc("key max min [WITHSCORES] [LIMIT offset count]", "Gives the members in a range of scores, highest first."),
    Command::new("zrangebylex", -4, READ, |ctx, args| read(ctx, args, Some((By::Member, false))))
        .key(KeyUse::READS).prefetch(prefetch_flat)
        .doc("key min max [LIMIT offset count]", "Gives the members in a range of names, where all scores are equal."),
    Command::new("zrevrangebylex", -4, READ, |ctx, args| read(ctx, args, Some((By::Member, true))))
        .key(KeyUse::READS).prefetch(prefetch_flat)
        .doc("key max min [LIMIT offset count]", "Gives the members in a range of names, last first, where all scores are equal."),
    Command::new("zrangestore", -5, GROW, zrangestore)
        .key(KeyUse::OVERWRITES).keys(Keys::at(2), KeyUse::READS)
        .doc("destination source min max [BYSCORE | BYLEX] [REV] [LIMIT offset count]", "Copies a range of a sorted set to a key."),
    Command::new("zcount", 4, READ_FAST, |ctx, args| count(ctx, args, By::Score))
        .key(KeyUse::READS).prefetch(prefetch_flat)
        .doc("key min max", "Counts the members in a range of scores."),
    Command::new("zlexcount", 4, READ_FAST, |ctx, args| count(ctx, args, By::Member))
        .key(KeyUse::READS).prefetch(prefetch_flat)
        .doc("key min max", "Counts the members in a range of names, where all scores are equal."),
    Command::new("zremrangebyrank", 4, WRITE, |ctx, args| remove(ctx, args, By::Rank, "zremrangebyrank"))
        .key(KeyUse::DELETES_FROM).prefetch(prefetch_flat)
        .doc("key start stop", "Removes the members in a range of ranks."),
    Command::new("zremrangebyscore", 4, WRITE, |ctx, args| remove(ctx, args, By::Score, "zremrangebyscore"))
        .key(KeyUse::DELETES_FROM).prefetch(prefetch_flat)
        .doc("key min max", "Removes the members in a range of scores."),
    Command::new("zremrangebylex", 4, WRITE, |ctx, args| remove(ctx, args, By::Member, "zremrangebylex"))
        .key(KeyUse::DELETES_FROM).prefetch(prefetch_flat)
        .doc("key min max", "Removes the members in a range of names, where all scores are equal."),
];

const BAD_SCORE_END: Error = Error::new("ERR min or max is not a float");
const BAD_MEMBER_END: Error = Error::new("ERR min or max not valid string range item");
const LIMIT_WITH_RANKS: Error = Error::new(
    "ERR syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX",
);
const SCORES_WITH_MEMBERS: Error =
    Error::new("ERR syntax error, WITHSCORES not supported in combination with BYLEX");

#[derive(Clone, Copy, PartialEq, Eq)]
enum By {
    Rank,
    Score,
    Member,
}

/// One end of a range of scores or members, as a place between entries.
#[derive(Clone, Copy)]
enum Cut<'a> {
    First,
    Last,
    Score { score: f64, after: bool },
    Member { member: &'a [u8], after: bool },
}

impl<'a> Cut<'a> {
    fn parse(word: &'a [u8], by: By, is_max: bool) -> Result<Cut<'a>> {
        let score = |text| parse_f64_lenient(text).ok_or(BAD_SCORE_END);
        Ok(match (by, word) {
            (By::Member, b"-") => Cut::First,
            (By::Member, b"+") => Cut::Last,
            (By::Member, [b'[', member @ ..]) => Cut::Member { member, after: is_max },
            (By::Member, [b'(', member @ ..]) => Cut::Member { member, after: !is_max },
            (By::Member, _) => return Err(BAD_MEMBER_END),
            (_, [b'(', text @ ..]) => Cut::Score { score: score(text)?, after: !is_max },
            (_, text) => Cut::Score { score: score(text)?, after: is_max },
        })
    }

    fn rank(self, set: &SortedSet) -> usize {
        match self {
            Cut::First => 0,
            Cut::Last => set.len(),
            Cut::Score { score, after } => set.count_below(score, after),
            Cut::Member { member, after } => set.count_before_member(member, after),
        }
    }
}

#[derive(Clone, Copy)]
enum Bounds<'a> {
    Ranks(i64, i64),
    Between(Cut<'a>, Cut<'a>),
}

impl<'a> Bounds<'a> {
    #[inline]
    fn parse(by: By, min: &'a [u8], max: &'a [u8]) -> Result<Bounds<'a>> {
        Ok(match by {
            By::Rank => Bounds::Ranks(int(min)?, int(max)?),
            _ => Bounds::Between(Cut::parse(min, by, false)?, Cut::parse(max, by, true)?),
        })
    }

    #[inline]
    fn ranks(self, set: &SortedSet) -> Range<usize> {
        match self {
            Bounds::Ranks(start, stop) => rank_range(start, stop, set.len()),
            Bounds::Between(min, max) => {
                let start = min.rank(set);
                start..max.rank(set).max(start)
            }
        }
    }
}

/// The arguments of ZRANGE and its kin, after the key.
struct Query<'a> {
    bounds: Bounds<'a>,
    reverse: bool,
    /// A negative offset skips everything, and a negative count takes everything.
    offset: i64,
    count: i64,
    with_scores: bool,
}

impl<'a> Query<'a> {
    /// The older commands have the kind of range, and whether it is reversed, `fixed` by name.
    #[inline]
    fn parse(mut args: Args<'a>, fixed: Option<(By, bool)>, stores: bool) -> Result<Query<'a>> {
        let (from, to) = (args.word()?, args.word()?);
        let (mut by, mut reverse) = fixed.unzip();
        let (mut offset, mut count, mut with_scores) = (0, -1, false);
        while !args.is_empty() {
            if !stores && args.take("WITHSCORES") {
                with_scores = true;
            } else if args.len() > 2 && args.take("LIMIT") {
                (offset, count) = (args.int()?, args.int()?);
            } else if reverse.is_none() && args.take("REV") {
                reverse = Some(true);
            } else if by.is_none() {
                by = Some(args.one_of(&[("BYSCORE", By::Score), ("BYLEX", By::Member)])?);
            } else {
                return Err(Error::SYNTAX);
            }
        }
        let (by, reverse) = (by.unwrap_or(By::Rank), reverse.unwrap_or(false));
        // Redis takes a count of -1 for no LIMIT at all, whatever the offset.
        if by == By::Rank && count != -1 {
            return Err(LIMIT_WITH_RANKS);
        }
        if by == By::Member && with_scores {
            return Err(SCORES_WITH_MEMBERS);
        }
        let (min, max) = if reverse && by != By::Rank { (to, from) } else { (from, to) };
        Ok(Query { bounds: Bounds::parse(by, min, max)?, reverse, offset, count, with_scores })
    }

    /// The ranks chosen, counted from the lowest score even if the query is reversed.
    #[inline]
    fn ranks(&self, set: &SortedSet) -> Range<usize> {
        let directed = |ranks: Range<usize>| match self.reverse {
            true => set.len() - ranks.end..set.len() - ranks.start,
            false => ranks,
        };
        let ranks = self.bounds.ranks(set);
        if let Bounds::Ranks(..) = self.bounds {
            return directed(ranks);
        }
        let at_most = |number: i64, room| usize::try_from(number).map_or(room, |n| n.min(room));
        let ranks = directed(ranks);
        let start = ranks.start + at_most(self.offset, ranks.len());
        directed(start..start + at_most(self.count, ranks.end - start))
    }
}

fn read(ctx: &mut Context, mut args: Args, fixed: Option<(By, bool)>) -> Result {
    let key = args.word()?;
    let query = Query::parse(args, fixed, false)?;
    match ctx.db.read::<SortedSet>(key)?.map(|set| set.range(query.ranks(set))) {
        None => ctx.reply.array(0),
        Some(entries) if query.reverse => {
            reply_entries(ctx.reply, entries.rev(), query.with_scores);
        }
        Some(entries) => reply_entries(ctx.reply, entries, query.with_scores),
    }
    Ok(())
}

fn zrangestore(ctx: &mut Context, mut args: Args) -> Result {
    let (destination, source) = (args.word()?, args.word()?);
    let query = Query::parse(args, None, true)?;
    let entries =
        ctx.db.read::<SortedSet>(source)?.map(|set| set.range(query.ranks(set)).collect());
    let set = SortedSet::from_entries(entries.unwrap_or_default(), limits::zset(ctx.config));
    store(ctx, destination, set, "zrangestore");
    Ok(())
}

fn count(ctx: &mut Context, mut args: Args, by: By) -> Result {
    let (key, bounds) = (args.word()?, Bounds::parse(by, args.word()?, args.word()?)?);
    ctx.reply.count(ctx.db.read(key)?.map_or(0, |set| bounds.ranks(set).len()));
    Ok(())
}

fn remove(ctx: &mut Context, mut args: Args, by: By, event: &'static str) -> Result {
    let (key, bounds) = (args.word()?, Bounds::parse(by, args.word()?, args.word()?)?);
    let mut removed = 0;
    if let Some(mut set) = ctx.db.write::<SortedSet>(key, event)? {
        let ranks = bounds.ranks(&set);
        removed = ranks.len();
        if removed > 0 {
            set.remove_range(ranks);
            set.changed_items(removed);
        }
    }
    ctx.reply.count(removed);
    Ok(())
}
