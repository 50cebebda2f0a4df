//! Commands on keys of any type.

mod expire;
mod listing;
mod moving;
mod object;

pub use object::{MEMORY_COMMANDS, encoding_of};

use super::table::{READ_FAST, WRITE, WRITE_FAST};
use super::{Args, Command, Context, Error, Flags, KeyUse, Keys, Result};
use crate::keyspace::{Among, Keyspace};

pub const COMMANDS: &[&[Command]] =
    &[BASICS, expire::COMMANDS, listing::COMMANDS, moving::COMMANDS, object::COMMANDS];

const BASICS: &[Command] = &[
    Command::new("del", -2, WRITE, del)
        .keys(Keys::from(1), KeyUse::REMOVES)
        .doc("key [key ...]", "Removes keys. Large values are freed in the background."),
    Command::new("unlink", -2, WRITE_FAST, del)
        .keys(Keys::from(1), KeyUse::REMOVES)
        .doc("key [key ...]", "Removes keys, as DEL does."),
    Command::new("exists", -2, READ_FAST, exists)
        .keys(Keys::from(1), KeyUse::PEEKS)
        .doc("key [key ...]", "Counts the keys that exist."),
    Command::new("touch", -2, READ_FAST, touch)
        .keys(Keys::from(1), KeyUse::PEEKS)
        .doc("key [key ...]", "Marks keys as just used, and counts those that exist."),
    Command::new("type", 2, READ_FAST, type_of)
        .key(KeyUse::PEEKS)
        .doc("key", "Names the type of a key's value."),
    Command::new("dbsize", 1, READ_FAST, dbsize).doc("", "Counts the keys of the database."),
    Command::new("flushdb", -1, WRITE, flushdb)
        .also(Flags::DANGEROUS)
        .doc("[ASYNC | SYNC]", "Removes every key of the database."),
    Command::new("flushall", -1, WRITE, flushall)
        .also(Flags::DANGEROUS)
        .doc("[ASYNC | SYNC]", "Removes every key of every database."),
];

fn del(ctx: &mut Context, args: Args) -> Result {
    args.rest()[1..].iter().for_each(|key| ctx.db.prefetch(key));
    ctx.reply.count(args.rest().iter().filter(|key| ctx.db.slot(key).remove("del")).count());
    Ok(())
}

fn exists(ctx: &mut Context, args: Args) -> Result {
    ctx.reply.count(args.rest().iter().filter_map(|key| ctx.db.inspect(key)).count());
    Ok(())
}

fn touch(ctx: &mut Context, args: Args) -> Result {
    // TOUCH counts even for a client whose other commands do not.
    ctx.db.select(ctx.db.selected(), true);
    ctx.reply.count(args.rest().iter().filter_map(|key| ctx.db.get(key)).count());
    Ok(())
}

fn type_of(ctx: &mut Context, mut args: Args) -> Result {
    ctx.reply
        .status(ctx.db.inspect(args.word()?).map_or("none", |entry| entry.value().kind().name()));
    Ok(())
}

fn dbsize(ctx: &mut Context, _: Args) -> Result {
    ctx.reply.count(ctx.db.db().table.len(Among::All));
    Ok(())
}

fn flushdb(ctx: &mut Context, args: Args) -> Result {
    flush(ctx, args, ctx.db.selected()..ctx.db.selected() + 1)
}

fn flushall(ctx: &mut Context, args: Args) -> Result {
    flush(ctx, args, 0..ctx.db.dbs().len()).map(|()| ctx.db.emptied = true)
}

fn flush(ctx: &mut Context, mut args: Args, dbs: std::ops::Range<usize>) -> Result {
    let in_background = match args.is_empty() {
        true => ctx.config.lazyfree_lazy_user_flush,
        false => args.one_of(&[("ASYNC", true), ("SYNC", false)])?,
    };
    args.finish()?;
    let writes = ctx.db.writes();
    dbs.for_each(|db| ctx.db.in_db(db, |keyspace| keyspace.flush(in_background)));
    // It is logged even if it found nothing, since a replica may hold keys of its own.
    if ctx.db.writes() == writes {
        ctx.db.count_write();
    }
    ctx.reply.ok();
    Ok(())
}

/// Reads the number of a database.
pub fn db_index(args: &mut Args, keyspace: &Keyspace) -> Result<usize> {
    existing_db(args.int_in(i32::MIN.into()..=i32::MAX.into())?, keyspace)
}

fn existing_db(number: i64, keyspace: &Keyspace) -> Result<usize> {
    usize::try_from(number).ok().filter(|&db| db < keyspace.dbs().len()).ok_or(Error::NO_SUCH_DB)
}
