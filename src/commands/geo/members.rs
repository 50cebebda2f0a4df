//! Placing members, and reading where they are.

use smallvec::SmallVec;

use super::words::{parse_point, parse_unit, write_distance, write_point};
use crate::commands::table::{GROW_BRIEF, READ};
use crate::commands::zset::{add_entries, prefetch_last_entry, prefetch_last_member};
use crate::commands::{Args, Command, Context, Error, KeyUse, Result};
use crate::keyspace::ValueRef;
use crate::protocol::Reply;
use crate::types::geo::{Point, ten_thousandths};
use crate::types::zset::{AddRule, Entry, SortedSet};

/// How many members ahead of the one being read to ask memory for.
const LOOKAHEAD: usize = 8;

pub const COMMANDS: &[Command] = &[
    Command::new("geoadd", -5, GROW_BRIEF, geoadd)
        .key(KeyUse::UPDATES)
        .prefetch(prefetch_last_member)
        .prefetch(prefetch_last_entry)
        .doc(
            "key [NX | XX] [CH] longitude latitude member [longitude latitude member ...]",
            "Places members at positions, or moves them there.",
        ),
    Command::new("geopos", -2, READ, geopos)
        .key(KeyUse::READS)
        .prefetch(prefetch_members)
        .doc("key [member [member ...]]", "Gives the longitude and latitude of members."),
    Command::new("geohash", -2, READ, geohash)
        .key(KeyUse::READS)
        .prefetch(prefetch_members)
        .doc("key [member [member ...]]", "Gives the positions of members as standard geohashes."),
    Command::new("geodist", -4, READ, geodist)
        .key(KeyUse::READS)
        .prefetch(prefetch_members)
        .doc("key member1 member2 [M | KM | FT | MI]", "Gives the distance between two members."),
];

fn prefetch_members(value: ValueRef, words: &[&[u8]]) {
    if let ValueRef::SortedSet(set) = value {
        words[2..].iter().take(LOOKAHEAD).for_each(|member| set.prefetch(member));
    }
}

fn geoadd(ctx: &mut Context, mut args: Args) -> Result {
    let key = args.word()?;
    let (mut rule, mut count_changed) = (AddRule::default(), false);
    loop {
        if args.take("NX") {
            rule.only_new = true;
        } else if args.take("XX") {
            rule.only_existing = true;
        } else if args.take("CH") {
            count_changed = true;
        } else {
            break;
        }
    }
    let (triples, odd_words) = args.rest().as_chunks();
    if triples.is_empty() || !odd_words.is_empty() || rule.only_new && rule.only_existing {
        return Err(Error::SYNTAX);
    }
    let mut entries = SmallVec::<Entry, 4>::with_capacity(triples.len());
    for &[lon, lat, member] in triples {
        entries.push((member, parse_point(lon, lat)?.score()));
    }
    add_entries(ctx, key, entries.iter().copied(), rule, count_changed)
}

fn geopos(ctx: &mut Context, args: Args) -> Result {
    reply_for_each_member(ctx, args, |reply, point| match point {
        Some(point) => write_point(reply, point),
        None => reply.null_array(),
    })
}

fn geohash(ctx: &mut Context, args: Args) -> Result {
    reply_for_each_member(ctx, args, |reply, point| reply.bulk_or_null(point.map(Point::geohash)))
}

fn reply_for_each_member(
    ctx: &mut Context,
    mut args: Args,
    write: impl Fn(&mut Reply, Option<Point>),
) -> Result {
    let set = ctx.db.read::<SortedSet>(args.word()?)?;
    let members = args.rest();
    ctx.reply.array(members.len());
    for (i, member) in members.iter().enumerate() {
        set.zip(members.get(i + LOOKAHEAD)).inspect(|(set, ahead)| set.prefetch(ahead));
        write(ctx.reply, locate(set, member));
    }
    Ok(())
}

fn geodist(ctx: &mut Context, mut args: Args) -> Result {
    let (key, from, to) = (args.word()?, args.word()?, args.word()?);
    let unit = args.optional();
    args.finish()?;
    let unit_m = unit.map_or(Ok(1.0), parse_unit)?;
    let set = ctx.db.read::<SortedSet>(key)?;
    match locate(set, from).zip(locate(set, to)) {
        Some((from, to)) => {
            write_distance(ctx.reply, ten_thousandths(from.distance_m(to) / unit_m))
        }
        None => ctx.reply.null(),
    }
    Ok(())
}

#[inline]
fn locate(set: Option<&SortedSet>, member: &[u8]) -> Option<Point> {
    set?.score(member).map(Point::from_score)
}
