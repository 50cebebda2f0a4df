//! Intersections, unions and differences.

use ahash::AHashSet;
use smallvec::SmallVec;

use super::{prefetch, write_set};
use crate::commands::elements::write_item;
use crate::commands::table::{GROW, Handler, READ};
use crate::commands::{Args, Command, Context, Error, KeyUse, Keys, Result};
use crate::keyspace::{Expiry, Keyspace};
use crate::types::limits;
use crate::types::packed::Item;
use crate::types::set::{self, Set, SetLimits};

const fn lister(name: &'static str, handler: Handler, summary: &'static str) -> Command {
    Command::new(name, -2, READ, handler)
        .keys(Keys::from(1), KeyUse::READS)
        .prefetch(prefetch)
        .doc("key [key ...]", summary)
}

const fn storer(name: &'static str, handler: Handler, summary: &'static str) -> Command {
    Command::new(name, -3, GROW, handler)
        .key(KeyUse::OVERWRITES)
        .keys(Keys::from(2), KeyUse::READS)
        .doc("destination key [key ...]", summary)
}

pub const COMMANDS: &[Command] = &[
    lister("sinter", sinter, "Lists the members that all the sets share."),
    lister("sunion", sunion, "Lists the members of any of the sets."),
    lister("sdiff", sdiff, "Lists the members of the first set that no other has."),
    storer("sinterstore", sinterstore, "Stores the members that all the sets share."),
    storer("sunionstore", sunionstore, "Stores the members of any of the sets."),
    storer("sdiffstore", sdiffstore, "Stores the members of the first set that no other has."),
    Command::new("sintercard", -3, READ, sintercard).keys(Keys::Counted(1), KeyUse::READS).doc(
        "numkeys key [key ...] [LIMIT limit]",
        "Counts the members that all the sets share, up to a limit.",
    ),
];

/// The sets that a list of keys names.
struct Sources<'a> {
    /// In a long list each is here once, so that naming a large set again costs nothing.
    sets: SmallVec<&'a Set, 8>,
    any_missing: bool,
}

impl<'a> Sources<'a> {
    fn read(db: &'a Keyspace, keys: &[&[u8]]) -> Result<Sources<'a>> {
        keys.iter().skip(1).for_each(|key| db.prefetch(key));
        let mut sets = SmallVec::new();
        for key in keys {
            sets.extend(db.read::<Set>(key)?);
        }
        let any_missing = sets.len() < keys.len();
        if sets.spilled() {
            let mut seen = AHashSet::new();
            sets.retain(|set| seen.insert(std::ptr::from_ref(*set)));
        }
        Ok(Sources { sets, any_missing })
    }

    fn intersection(mut self, visit: impl FnMut(&[Item<'a>]) -> bool) {
        if !self.any_missing {
            set::intersection(&mut self.sets, visit);
        }
    }
}

fn difference<'a>(db: &'a Keyspace, mut keys: Args) -> Result<Vec<Item<'a>>> {
    let (first, others) = (db.read::<Set>(keys.word()?)?, Sources::read(db, keys.rest())?);
    Ok(first.map_or_else(Vec::new, |first| set::difference(first, &others.sets)))
}

fn sinter(ctx: &mut Context, args: Args) -> Result {
    let sources = Sources::read(ctx.db, args.rest())?;
    let (place, mut count) = (ctx.reply.defer(), 0);
    sources.intersection(|members| {
        members.iter().for_each(|&member| write_item(ctx.reply, member));
        count += members.len();
        true
    });
    ctx.reply.resolve(place, |reply| reply.set(count));
    Ok(())
}

fn sintercard(ctx: &mut Context, mut args: Args) -> Result {
    let key_count = args.int_or(1..=i64::MAX, Error::NO_KEYS)?;
    let too_few = Error::new("ERR Number of keys can't be greater than number of args");
    let keys = args.words(key_count as usize).or(Err(too_few))?;
    let mut limit = usize::MAX;
    while args.take("LIMIT") {
        let given = args.int_or(0..=i64::MAX, Error::NEGATIVE_LIMIT)?;
        limit = if given == 0 { usize::MAX } else { given as usize };
    }
    args.finish()?;
    let mut count = 0;
    Sources::read(ctx.db, keys)?.intersection(|members| {
        count += members.len();
        count < limit
    });
    ctx.reply.count(count.min(limit));
    Ok(())
}

fn sunion(ctx: &mut Context, args: Args) -> Result {
    write_set(ctx.reply, set::union(&Sources::read(ctx.db, args.rest())?.sets).into_iter());
    Ok(())
}

fn sdiff(ctx: &mut Context, args: Args) -> Result {
    write_set(ctx.reply, difference(ctx.db, args)?.into_iter());
    Ok(())
}

/// Stores under the first key what `build` makes of the others.
fn store(
    ctx: &mut Context,
    mut args: Args,
    event: &'static str,
    build: impl FnOnce(&Keyspace, Args, SetLimits) -> Result<Set>,
) -> Result {
    let destination = args.word()?;
    let set = build(ctx.db, args, limits::set(ctx.config))?;
    ctx.reply.count(set.len());
    ctx.db.slot(destination).set(set, Expiry::Never, event);
    Ok(())
}

fn sinterstore(ctx: &mut Context, args: Args) -> Result {
    store(ctx, args, "sinterstore", |db, keys, limits| {
        let mut shared = Vec::new();
        Sources::read(db, keys.rest())?.intersection(|members| {
            shared.extend_from_slice(members);
            true
        });
        Ok(Set::from_distinct(&shared, limits))
    })
}

fn sunionstore(ctx: &mut Context, args: Args) -> Result {
    store(ctx, args, "sunionstore", |db, keys, limits| {
        Ok(Set::union_of(&Sources::read(db, keys.rest())?.sets, limits))
    })
}

fn sdiffstore(ctx: &mut Context, args: Args) -> Result {
    store(ctx, args, "sdiffstore", |db, keys, limits| {
        Ok(Set::as_if_added(&mut difference(db, keys)?, limits))
    })
}
