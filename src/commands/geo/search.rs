//! GEOSEARCH, the older GEORADIUS commands, and their storing forms.

use super::query::{Fields, Form, Output, Query};
use super::words::{write_distance, write_point};
use crate::base::number::DoubleText;
use crate::commands::table::{GROW, READ};
use crate::commands::{Args, Command, Context, Effects, Error, KeyUse, Keys, Result, zset};
use crate::protocol::Reply;
use crate::types::geo::{self, Hit, Shape};
use crate::types::limits;
use crate::types::zset::{Entry, SortedSet};

/// The syntax of a search: what comes first, the options that all share, and what comes last.
macro_rules! syntax {
    ($keys:literal, area, $($rest:tt)+) => {
        syntax!(
            concat!(
                $keys,
                " [FROMMEMBER member | FROMLONLAT longitude latitude]",
                " <BYRADIUS radius <M | KM | FT | MI> | BYBOX width height <M | KM | FT | MI>",
                " | BYPOLYGON num-vertices longitude latitude [longitude latitude ...]>"
            ),
            $($rest)+
        )
    };
    ($centre:literal, radius, $($rest:tt)+) => {
        syntax!(concat!($centre, " radius <M | KM | FT | MI>"), $($rest)+)
    };
    ($first:expr, fields $(, $last:literal)?) => {
        syntax!($first, concat!("[WITHCOORD] [WITHDIST] [WITHHASH]" $(, " ", $last)?))
    };
    ($first:expr, $last:expr) => {
        concat!($first, " [ASC | DESC] [COUNT count [ANY]] ", $last)
    };
}

pub const COMMANDS: &[Command] = &[
    Command::new("geosearch", -7, READ, |ctx, args| {
        search(ctx, args, Form::Search { destination: None })
    })
    .key(KeyUse::READS)
    .doc(syntax!("key", area, fields), "Finds the members in a circle, a box or a polygon."),
    Command::new("geosearchstore", -8, GROW, geosearchstore)
        .key(KeyUse::OVERWRITES)
        .keys(Keys::at(2), KeyUse::READS)
        .doc(
            syntax!("destination source", area, "[STOREDIST]"),
            "Stores the members in a circle, a box or a polygon.",
        ),
    Command::new("georadius", -6, GROW, georadius::<false, true>)
        .key(KeyUse::READS)
        .keys(Keys::After("STORE", 6), KeyUse::OVERWRITES)
        .keys(Keys::After("STOREDIST", 6), KeyUse::OVERWRITES)
        .doc(
            syntax!("key longitude latitude", radius, fields, "[STORE key | STOREDIST key]"),
            "Finds or stores the members near a position.",
        ),
    Command::new("georadius_ro", -6, READ, georadius::<false, false>).key(KeyUse::READS).doc(
        syntax!("key longitude latitude", radius, fields),
        "Finds the members near a position.",
    ),
    Command::new("georadiusbymember", -5, GROW, georadius::<true, true>)
        .key(KeyUse::READS)
        .keys(Keys::After("STORE", 5), KeyUse::OVERWRITES)
        .keys(Keys::After("STOREDIST", 5), KeyUse::OVERWRITES)
        .doc(
            syntax!("key member", radius, fields, "[STORE key | STOREDIST key]"),
            "Finds or stores the members near a member.",
        ),
    Command::new("georadiusbymember_ro", -5, READ, georadius::<true, false>)
        .key(KeyUse::READS)
        .doc(syntax!("key member", radius, fields), "Finds the members near a member."),
];

const UNKNOWN_RESULT: Error = Error::new(
    "ERR COUNT cuts between members at the same distance, so what Redis stored is unknown",
);

fn geosearchstore(ctx: &mut Context, mut args: Args) -> Result {
    let destination = Some(args.word()?);
    search(ctx, args, Form::Search { destination })
}

fn georadius<const BY_MEMBER: bool, const MAY_STORE: bool>(
    ctx: &mut Context,
    args: Args,
) -> Result {
    search(ctx, args, Form::Radius { by_member: BY_MEMBER, may_store: MAY_STORE })
}

fn search<'a>(ctx: &mut Context, mut args: Args<'a>, form: Form<'a>) -> Result {
    let set = ctx.db.read::<SortedSet>(args.word()?)?;
    let Query { shape, unit_m, selection, output } = Query::parse(args, form, set)?;
    let found = match set.zip(shape.as_ref()) {
        // Only Redis and Valkey pass on a search. We pass on its result.
        Some((set, shape)) if ctx.is_replayed => {
            Some((shape, geo::search_as_redis(set, shape, selection).ok_or(UNKNOWN_RESULT)?))
        }
        found => found.map(|(set, shape)| (shape, geo::search(set, shape, selection))),
    };
    match (output, found) {
        (Output::Reply(_), None) => ctx.reply.array(0),
        (Output::Reply(fields), Some((shape, hits))) => {
            write_hits(ctx.reply, &hits, fields, shape, unit_m)
        }
        (Output::Store { destination, distances }, found) => {
            let mut entries = Vec::new();
            if let Some((shape, hits)) = found {
                let score =
                    |hit: &Hit| if distances { hit.distance_m(shape) / unit_m } else { hit.score };
                entries.extend(hits.iter().map(|hit| (hit.member, score(hit))));
            }
            // Redis must get the same result, but it has no polygons, breaks ties for the last
            // places in another way, and misses members across a pole.
            if ctx.log.wanted && (!entries.is_empty() || ctx.db.peek(destination).is_some()) {
                record_result(ctx.log, destination, &entries);
            }
            let result = SortedSet::from_entries(entries, limits::zset(ctx.config));
            let is_search = matches!(form, Form::Search { .. });
            zset::store(
                ctx,
                destination,
                result,
                if is_search { "geosearchstore" } else { "georadiusstore" },
            );
        }
    }
    Ok(())
}

fn write_hits(reply: &mut Reply, hits: &[Hit], fields: Fields, shape: &Shape, unit_m: f64) {
    if fields.count() == 0 {
        return reply.bulks(hits.iter().map(|hit| hit.member));
    }
    reply.array(hits.len());
    for hit in hits {
        reply.array(1 + fields.count());
        reply.bulk(hit.member);
        if fields.distance {
            write_distance(reply, hit.rounded_distance(shape, unit_m));
        }
        if fields.hash {
            reply.int(hit.score as i64);
        }
        if fields.point {
            write_point(reply, hit.point());
        }
    }
}

fn record_result(log: &mut Effects, destination: &[u8], entries: &[Entry]) {
    const ENTRIES_PER_COMMAND: usize = 64;
    log.record(&[b"DEL", destination]);
    for entries in entries.chunks(ENTRIES_PER_COMMAND) {
        let mut scores: Vec<_> = entries.iter().map(|_| DoubleText::default()).collect();
        let mut words = vec![&b"ZADD"[..], destination];
        for (text, &(member, score)) in scores.iter_mut().zip(entries) {
            words.extend([text.format(score), member]);
        }
        log.record(&words);
    }
}
