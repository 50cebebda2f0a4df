//! Reading entries by id.

use super::{ids, write_array, write_entry};
use crate::commands::table::{READ, READ_FAST};
use crate::commands::{Args, Command, Context, KeyUse, Result};
use crate::types::stream::Stream;

pub const COMMANDS: &[Command] = &[
    Command::new("xlen", 2, READ_FAST, xlen)
        .key(KeyUse::PEEKS)
        .doc("key", "Counts a stream's entries."),
    Command::new("xrange", -4, READ, range::<false>)
        .key(KeyUse::READS)
        .doc("key start end [COUNT count]", "Returns the entries between two ids, oldest first."),
    Command::new("xrevrange", -4, READ, range::<true>)
        .key(KeyUse::READS)
        .doc("key end start [COUNT count]", "Returns the entries between two ids, newest first."),
];

fn xlen(ctx: &mut Context, mut args: Args) -> Result {
    let stream = ctx.db.read::<Stream>(args.word()?)?;
    ctx.reply.count(stream.map_or(0, |stream| stream.entries().len()));
    Ok(())
}

fn range<const REVERSED: bool>(ctx: &mut Context, mut args: Args) -> Result {
    let (key, first, second) = (args.word()?, args.word()?, args.word()?);
    let (start, end) = if REVERSED { (second, first) } else { (first, second) };
    let (start, end) = (ids::range_start(start)?, ids::range_end(end)?);
    let mut count = usize::MAX;
    while args.take("COUNT") {
        count = args.int()?.max(0) as usize;
    }
    args.finish()?;
    match ctx.db.read::<Stream>(key)?.map(Stream::entries) {
        None => ctx.reply.array(0),
        Some(_) if count == 0 => ctx.reply.null_array(),
        Some(entries) if REVERSED => {
            write_array(ctx.reply, entries.range_reversed(start, end).take(count), write_entry);
        }
        Some(entries) => {
            write_array(ctx.reply, entries.range(start, end).take(count), write_entry);
        }
    }
    Ok(())
}
