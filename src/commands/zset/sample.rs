//! Commands that go through members in no order: at random, or by a cursor.

use ahash::AHashMap;
use fastrand::Rng;

use super::{open_entries, prefetch_flat, reply_entries, reply_listed};
use crate::base::number::DoubleText;
use crate::commands::common::{MAX_REPEATED_DRAWS, Scan, Scanned};
use crate::commands::elements::{sample_count_with, write_bounded};
use crate::commands::table::READ;
use crate::commands::{Args, Command, Context, Error, KeyUse, Result};
use crate::protocol::Reply;
use crate::types::zset::SortedSet;

#[rustfmt::skip]
pub const COMMANDS: &[Command] = &[
    Command::new("zrandmember", -2, READ, zrandmember)
        .key(KeyUse::READS).prefetch(prefetch_flat)
        .doc("key [count [WITHSCORES]]", "Gives members at random; a negative count allows repeats."),
    Command::new("zscan", -3, READ, zscan)
        .key(KeyUse::READS).prefetch(prefetch_flat)
        .doc("key cursor [MATCH pattern] [COUNT count]", "Goes through members and their scores a page at a time."),
];

fn zrandmember(ctx: &mut Context, mut args: Args) -> Result {
    let key = args.word()?;
    if args.is_empty() {
        let set = ctx.db.read::<SortedSet>(key)?;
        ctx.reply.bulk_or_null(set.map(|set| set.at(ctx.rng.usize(..set.len())).0));
        return Ok(());
    }
    let (count, with_scores) = sample_count_with(args, "WITHSCORES")?;
    let Some(set) = ctx.db.read::<SortedSet>(key)? else {
        ctx.reply.array(0);
        return Ok(());
    };
    match usize::try_from(count) {
        Ok(count) if count >= set.len() => reply_entries(ctx.reply, set.iter().rev(), with_scores),
        Ok(count) => {
            let ranks = distinct_ranks(ctx.rng, set.len(), count);
            reply_entries(ctx.reply, ranks.map(|rank| set.at(rank)), with_scores);
        }
        Err(_) if count.unsigned_abs() > MAX_REPEATED_DRAWS => return Err(Error::OUT_OF_RANGE),
        Err(_) => {
            let (count, mut rng) = (count.unsigned_abs() as usize, ctx.rng.fork());
            let draws = (0..count).map(move |_| set.at(rng.usize(..set.len())));
            open_entries(ctx.reply, count, with_scores);
            let write = |reply: &mut Reply, entry| reply_listed(reply, entry, with_scores);
            write_bounded(ctx.reply, draws, |(member, _)| member.len(), write)?;
        }
    }
    Ok(())
}

/// The start of a shuffle of all `len` ranks, which keeps only the places that it has disturbed.
fn distinct_ranks(rng: &mut Rng, len: usize, count: usize) -> impl ExactSizeIterator<Item = usize> {
    let mut moved = AHashMap::with_capacity(count);
    (0..count).map(move |place| {
        let (chosen, displaced) = (rng.usize(place..len), *moved.get(&place).unwrap_or(&place));
        moved.insert(chosen, displaced).unwrap_or(chosen)
    })
}

fn zscan(ctx: &mut Context, mut args: Args) -> Result {
    let (key, cursor) = (args.word()?, Scan::cursor(args.word()?)?);
    let Some(set) = ctx.db.read::<SortedSet>(key)? else {
        Scan::header(ctx.reply, 0, 0);
        return Ok(());
    };
    let scan = Scan::parse(args, Scanned::Members)?;
    scan.reply(ctx.reply, cursor, |cursor, reply, tally| {
        set.scan(cursor, |(member, score)| {
            tally.visited += 1;
            if !scan.matches(member) {
                return;
            }
            tally.written += 2;
            reply.bulk(member);
            // Redis spells the scores of a skiplist otherwise here than in any other reply.
            if set.is_flat() || (score.fract() == 0.0 && score.abs() < 1e17) {
                reply.bulk(DoubleText::default().format(score));
            } else {
                reply.bulk(seventeen_digits(score));
            }
        })
    });
    Ok(())
}

/// C's `%.17g`.
fn seventeen_digits(number: f64) -> String {
    fn trim(digits: &str) -> &str {
        if digits.contains('.') {
            digits.trim_end_matches('0').trim_end_matches('.')
        } else {
            digits
        }
    }
    let scientific = format!("{number:.16e}");
    let parts = scientific.split_once('e');
    match parts.and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((_, exponent @ -4..17)) => {
            trim(&format!("{number:.*}", (16 - exponent) as usize)).to_owned()
        }
        Some((digits, exponent)) => format!("{}e{exponent:+03}", trim(digits)),
        None => scientific,
    }
}
