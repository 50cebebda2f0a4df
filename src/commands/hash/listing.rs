//! Listing, scanning and sampling a hash.

use super::prefetch;
use crate::commands::common::{Scan, Scanned};
use crate::commands::elements::{
    sample_count_with, write_item, write_or_null, write_page, write_record, write_sample,
};
use crate::commands::table::{Handler, READ};
use crate::commands::{Args, Command, Context, KeyUse, Result};
use crate::types::hash::{Hash, Population, Record};
use crate::types::packed::Item;

const fn lister(name: &'static str, arity: i32, handler: Handler) -> Command {
    Command::new(name, arity, READ, handler).key(KeyUse::READS).prefetch(prefetch)
}

pub const COMMANDS: &[Command] = &[
    lister("hgetall", 2, hgetall).doc("key", "Lists the fields of a hash with their values."),
    lister("hkeys", 2, |ctx, args| list(ctx, args, |record| record.key))
        .doc("key", "Lists the fields of a hash."),
    lister("hvals", 2, |ctx, args| list(ctx, args, |record| record.value))
        .doc("key", "Lists the values of a hash."),
    lister("hscan", -3, hscan).doc(
        "key cursor [MATCH pattern] [COUNT count] [NOVALUES]",
        "Walks the fields of a hash a page at a time.",
    ),
    lister("hrandfield", -2, hrandfield).doc(
        "key [count [WITHVALUES]]",
        "Picks fields at random; a negative count allows repeats.",
    ),
];

fn hgetall(ctx: &mut Context, mut args: Args) -> Result {
    let hash = ctx.db.hash(args.word()?)?;
    ctx.reply.map(hash.map_or(0, Hash::len));
    if let Some(hash) = hash {
        hash.iter().for_each(|record| write_record(ctx.reply, record, true));
    }
    Ok(())
}

#[inline(always)]
fn list(ctx: &mut Context, mut args: Args, part: impl Fn(Record) -> Item) -> Result {
    let hash = ctx.db.hash(args.word()?)?;
    ctx.reply.array(hash.map_or(0, Hash::len));
    if let Some(hash) = hash {
        hash.iter().for_each(|record| write_item(ctx.reply, part(record)));
    }
    Ok(())
}

fn hscan(ctx: &mut Context, mut args: Args) -> Result {
    let (key, cursor) = (args.word()?, Scan::cursor(args.word()?)?);
    write_page(ctx.reply, ctx.db.hash(key)?, cursor, args, Scanned::Hash)
}

fn hrandfield(ctx: &mut Context, mut args: Args) -> Result {
    let key = args.word()?;
    if args.is_empty() {
        let record = ctx.db.hash(key)?.and_then(|hash| hash.random(ctx.rng));
        write_or_null(ctx.reply, record.map(|record| record.key));
        return Ok(());
    }
    let (count, with_values) = sample_count_with(args, "WITHVALUES")?;
    write_sample(ctx.reply, ctx.rng, ctx.db.hash(key)?, count, with_values)
}
