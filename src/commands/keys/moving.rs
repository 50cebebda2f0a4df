//! Moving values between keys and databases.
//!
//! A destination is tested through its slot, which removes an expired key at once. A read would
//! leave that until after the command, when the key holds the new value: what had expired in that
//! value would then be logged as removed before it had arrived.

use super::{db_index, existing_db};
use crate::commands::table::{GROW, WRITE, WRITE_FAST};
use crate::commands::{Args, Command, Context, Error, Flags, KeyUse, Keys, Result};
use crate::keyspace::{Keyspace, Parcel};

pub const COMMANDS: &[Command] = &[
    Command::new("rename", 3, WRITE, rename)
        .key(KeyUse::POPS)
        .keys(Keys::at(2), KeyUse::OVERWRITES)
        .doc("key newkey", "Renames a key, replacing any key of the new name."),
    Command::new("renamenx", 3, WRITE_FAST, renamenx)
        .key(KeyUse::POPS)
        .keys(Keys::at(2), KeyUse::OW.union(KeyUse::INSERT))
        .doc("key newkey", "Renames a key unless the new name is taken."),
    Command::new("copy", -3, GROW, copy)
        .key(KeyUse::READS)
        .keys(Keys::at(2), KeyUse::OVERWRITES)
        .doc(
            "source destination [DB destination-db] [REPLACE]",
            "Copies a value and its deadline to another key.",
        ),
    Command::new("move", 3, WRITE_FAST, move_key)
        .key(KeyUse::READS_AND_UPDATES)
        .doc("key db", "Moves a key to another database, unless it is taken there."),
    Command::new("swapdb", 3, WRITE_FAST, swapdb)
        .also(Flags::DANGEROUS)
        .doc("index1 index2", "Exchanges two databases."),
];

const SAME_KEY: Error = Error::new("ERR source and destination objects are the same");

/// Says whether the key moved.
fn rename_key(db: &mut Keyspace, mut args: Args, replace: bool) -> Result<bool> {
    let (from, to) = (args.word()?, args.word()?);
    db.peek(from).ok_or(Error::NO_SUCH_KEY)?;
    if from == to || !replace && db.slot(to).exists() {
        return Ok(false);
    }
    let parcel = db.slot(from).take("rename_from").ok_or(Error::NO_SUCH_KEY)?;
    db.slot(to).receive(parcel, "rename_to");
    Ok(true)
}

fn rename(ctx: &mut Context, args: Args) -> Result {
    rename_key(ctx.db, args, true)?;
    ctx.reply.ok();
    Ok(())
}

fn renamenx(ctx: &mut Context, args: Args) -> Result {
    ctx.reply.flag(rename_key(ctx.db, args, false)?);
    Ok(())
}

fn copy(ctx: &mut Context, mut args: Args) -> Result {
    let (from, to) = (args.word()?, args.word()?);
    let (mut target, mut replace) = (ctx.db.selected(), false);
    while let Some(option) = args.keyword() {
        match option.as_bytes() {
            b"REPLACE" => replace = true,
            b"DB" => target = db_index(&mut args, ctx.db)?,
            _ => return Err(Error::SYNTAX),
        }
    }
    if from == to && target == ctx.db.selected() {
        return Err(SAME_KEY);
    }
    let is_free = replace || ctx.db.in_db(target, |db| !db.slot(to).exists());
    let parcel = ctx.db.get(from).filter(|_| is_free).map(Parcel::copy_of);
    deliver(ctx, parcel, target, to, "copy_to")
}

fn move_key(ctx: &mut Context, mut args: Args) -> Result {
    let (key, target) = (args.word()?, db_index(&mut args, ctx.db)?);
    if target == ctx.db.selected() {
        return Err(SAME_KEY);
    }
    let is_free = ctx.db.in_db(target, |db| !db.slot(key).exists());
    let parcel = if is_free { ctx.db.slot(key).take("move_from") } else { None };
    deliver(ctx, parcel, target, key, "move_to")
}

fn deliver(
    ctx: &mut Context,
    parcel: Option<Parcel>,
    target: usize,
    key: &[u8],
    event: &'static str,
) -> Result {
    ctx.reply.flag(parcel.is_some());
    if let Some(parcel) = parcel {
        ctx.db.in_db(target, |db| db.slot(key).receive(parcel, event));
    }
    Ok(())
}

fn swapdb(ctx: &mut Context, mut args: Args) -> Result {
    let mut number = |error| args.int_or(i32::MIN.into()..=i32::MAX.into(), Error::new(error));
    let (a, b) = (number("ERR invalid first DB index")?, number("ERR invalid second DB index")?);
    let (a, b) = (existing_db(a, ctx.db)?, existing_db(b, ctx.db)?);
    if a != b {
        ctx.db.swap(a, b);
    }
    ctx.reply.ok();
    Ok(())
}
