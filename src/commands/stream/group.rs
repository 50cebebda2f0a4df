//! XGROUP: creating, moving and removing groups and consumers.

use super::ids;
use super::session::GroupPath;
use crate::commands::table::{GROW, WRITE};
use crate::commands::{Args, Command, Context, Error, KeyUse, Keys, Result};
use crate::keyspace::{Guard, Keyspace};
use crate::types::stream::{Group, Id, Progress, Stream};

pub const COMMANDS: &[Command] = &[
    Command::new("xgroup|create", -5, GROW, create).keys(Keys::at(2), KeyUse::INSERTS).doc(
        "key group <id | $> [MKSTREAM] [ENTRIESREAD entries-read]",
        "Creates a consumer group that reads on from an id.",
    ),
    Command::new("xgroup|setid", -5, WRITE, setid).keys(Keys::at(2), KeyUse::UPDATES).doc(
        "key group <id | $> [ENTRIESREAD entries-read]",
        "Sets the id that a consumer group reads on from.",
    ),
    Command::new("xgroup|destroy", 4, WRITE, destroy)
        .keys(Keys::at(2), KeyUse::DELETES_FROM)
        .doc("key group", "Removes a consumer group."),
    Command::new("xgroup|createconsumer", 5, GROW, createconsumer)
        .keys(Keys::at(2), KeyUse::INSERTS)
        .doc("key group consumer", "Adds a consumer to a group."),
    Command::new("xgroup|delconsumer", 5, WRITE, delconsumer)
        .keys(Keys::at(2), KeyUse::DELETES_FROM)
        .doc("key group consumer", "Removes a consumer and its pending entries from a group."),
];

const NEEDS_KEY: Error = Error::new(
    "ERR The XGROUP subcommand requires the key to exist. Note that for CREATE you may want to use \
     the MKSTREAM option to create an empty stream automatically.",
);

/// The options of CREATE and SETID.
#[derive(Default)]
struct Options {
    makes_stream: bool,
    entries_read: Option<u64>,
}

impl Options {
    fn parse(mut args: Args, may_make_stream: bool) -> Result<Options> {
        let mut options = Options::default();
        while let Some(option) = args.keyword() {
            match option.as_bytes() {
                b"MKSTREAM" if may_make_stream => options.makes_stream = true,
                b"ENTRIESREAD" if !args.is_empty() => match args.int()? {
                    ..-1 => {
                        return Err(Error::new("ERR value for ENTRIESREAD must be positive or -1"));
                    }
                    read => options.entries_read = read.try_into().ok(),
                },
                _ => return Err(Error::subcommand_syntax(args.all())),
            }
        }
        Ok(options)
    }

    /// The progress of a group placed at `id`, or else at the end of the stream.
    fn progress(&self, id: Option<Id>, stream: &Stream) -> Progress {
        let history = stream.entries().history;
        Progress {
            last_delivered_id: id.unwrap_or(history.last_id),
            entries_read: self.entries_read.map(|read| read.min(history.entries_added)),
        }
    }
}

/// Opens a stream that must have the group.
fn open<'a>(
    db: &'a mut Keyspace,
    path: GroupPath<'a>,
    event: &'static str,
) -> Result<Guard<'a, Stream>> {
    let mut stream = db.write::<Stream>(path.key, event)?.ok_or(NEEDS_KEY)?;
    stream.group(path.group).ok_or_else(|| path.missing_group())?;
    stream.quiet();
    Ok(stream)
}

fn create(ctx: &mut Context, mut args: Args) -> Result {
    let (key, name, id) = (args.word()?, args.word()?, args.word()?);
    let options = Options::parse(args, true)?;
    let exists = ctx.db.write::<Stream>(key, "")?.is_some();
    if !exists && !options.makes_stream {
        return Err(NEEDS_KEY);
    }
    if args.len() > 3 {
        return Err(Error::subcommand_syntax(args.all()));
    }
    let id = (id != b"$").then(|| ids::exact(id)).transpose()?;
    let mut stream = ctx.db.write_or_create::<Stream>(key, "xgroup-create")?;
    if exists {
        stream.quiet();
    }
    let group = Group::new(options.progress(id, &stream));
    if !stream.add_group(name, group) {
        stream.changed(false);
        return Err(Error::new("BUSYGROUP Consumer Group name already exists"));
    }
    ctx.reply.ok();
    Ok(())
}

fn setid(ctx: &mut Context, mut args: Args) -> Result {
    let (path, id) = (GroupPath { key: args.word()?, group: args.word()? }, args.word()?);
    let options = Options::parse(args, false)?;
    let mut stream = open(ctx.db, path, "xgroup-setid")?;
    if args.len() > 2 {
        return Err(Error::subcommand_syntax(args.all()));
    }
    let id = (id != b"$").then(|| ids::or_extreme(id, 0)).transpose()?;
    let progress = options.progress(id, &stream);
    path.within(&mut stream).0.progress = progress;
    ctx.reply.ok();
    Ok(())
}

/// This change is not a quiet one, because the group's waiting consumers must hear of it.
fn destroy(ctx: &mut Context, mut args: Args) -> Result {
    let (key, name) = (args.word()?, args.word()?);
    let mut stream = ctx.db.write::<Stream>(key, "xgroup-destroy")?.ok_or(NEEDS_KEY)?;
    let removed = stream.remove_group(name);
    stream.changed(removed);
    ctx.reply.flag(removed);
    Ok(())
}

fn createconsumer(ctx: &mut Context, mut args: Args) -> Result {
    let (path, name) = (GroupPath { key: args.word()?, group: args.word()? }, args.word()?);
    let now_ms = ctx.db.now_ms();
    let mut stream = open(ctx.db, path, "xgroup-createconsumer")?;
    let (group, _) = path.within(&mut stream);
    let is_new = group.consumer(name).is_none();
    if is_new {
        group.see_consumer(name, now_ms);
    }
    stream.changed(is_new);
    ctx.reply.flag(is_new);
    Ok(())
}

fn delconsumer(ctx: &mut Context, mut args: Args) -> Result {
    let (path, name) = (GroupPath { key: args.word()?, group: args.word()? }, args.word()?);
    let mut stream = open(ctx.db, path, "xgroup-delconsumer")?;
    let pending = path.within(&mut stream).0.remove_consumer(name);
    stream.changed(pending.is_some());
    ctx.reply.count(pending.unwrap_or(0));
    Ok(())
}
