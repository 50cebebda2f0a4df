//! Finding keys.

use crate::base::glob;
use crate::commands::common::{Scan, Scanned, pattern};
use crate::commands::table::READ;
use crate::commands::{Args, Command, Context, Flags, Result};
use crate::keyspace::{Among, Entry};

pub const COMMANDS: &[Command] = &[
    Command::new("keys", 2, READ, keys)
        .also(Flags::DANGEROUS)
        .doc("pattern", "Lists the keys that match a pattern."),
    Command::new("scan", -2, READ, scan).doc(
        "cursor [MATCH pattern] [COUNT count] [TYPE type]",
        "Walks the keys a page at a time.",
    ),
    Command::new("randomkey", 1, READ, randomkey).doc("", "Names a key chosen at random."),
];

fn keys(ctx: &mut Context, mut args: Args) -> Result {
    let pattern = pattern(args.word()?)?;
    let wanted = |entry: &Entry| glob::matches(pattern, entry.key()) && ctx.db.is_live(*entry);
    let place = ctx.reply.defer();
    let count =
        ctx.db.db().table.iter().filter(wanted).map(|entry| ctx.reply.bulk(entry.key())).count();
    ctx.reply.resolve(place, |reply| reply.array(count));
    Ok(())
}

fn scan(ctx: &mut Context, mut args: Args) -> Result {
    let cursor = Scan::cursor(args.word()?)?;
    let scan = Scan::parse(args, Scanned::Keys)?;
    let has_type = |entry: Entry| {
        scan.type_name
            .is_none_or(|name| name.eq_ignore_ascii_case(entry.value().kind().name().as_bytes()))
    };
    scan.reply(ctx.reply, cursor, |cursor, reply, tally| {
        ctx.db.db().table.scan(Among::All, cursor, |entry| {
            tally.visited += 1;
            if scan.matches(entry.key()) && ctx.db.is_live(entry) && has_type(entry) {
                reply.bulk(entry.key());
                tally.written += 1;
            }
        })
    });
    Ok(())
}

fn randomkey(ctx: &mut Context, _: Args) -> Result {
    /// After so many expired keys, nearly all must have expired, and a walk finds the rest sooner.
    const DRAWS: usize = 100;
    let table = &ctx.db.db().table;
    let draws = std::iter::from_fn(|| table.random(Among::All, ctx.rng)).take(DRAWS);
    ctx.reply.bulk_or_null(
        draws.chain(table.iter()).find(|&entry| ctx.db.is_live(entry)).map(Entry::key),
    );
    Ok(())
}
