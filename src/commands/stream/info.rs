//! XINFO: the state of a stream, its groups and their consumers.

use super::session::GroupPath;
use super::{check_owner_names, limit_or_all, write_array, write_entry, write_id};
use crate::commands::table::READ;
use crate::commands::{Args, Command, Context, Error, KeyUse, Keys, Result};
use crate::protocol::Reply;
use crate::types::stream::{Consumer, Entries, Group, Id, Stream};

pub const COMMANDS: &[Command] = &[
    Command::new("xinfo|stream", -3, READ, stream)
        .keys(Keys::at(2), KeyUse::READS)
        .doc("key [FULL [COUNT count]]", "Describes a stream."),
    Command::new("xinfo|groups", 3, READ, groups)
        .keys(Keys::at(2), KeyUse::READS)
        .doc("key", "Describes a stream's consumer groups."),
    Command::new("xinfo|consumers", 4, READ, consumers)
        .keys(Keys::at(2), KeyUse::READS)
        .doc("key group", "Describes a group's consumers."),
];

/// How many entries, and pending entries, FULL lists unless told otherwise.
const DEFAULT_COUNT: usize = 10;

/// What Redis 8.8 shows for a stream that has never used idempotent adds, which we refuse.
const IDEMPOTENCE_FIELDS: [(&str, i64); 6] = [
    ("idmp-duration", 100),
    ("idmp-maxsize", 100),
    ("pids-tracked", 0),
    ("iids-tracked", 0),
    ("iids-added", 0),
    ("iids-duplicates", 0),
];

/// Writes a field's name, and gives the writer back for its value.
fn field<'a>(reply: &'a mut Reply, name: &str) -> &'a mut Reply {
    reply.bulk(name);
    reply
}

fn stream(ctx: &mut Context, mut args: Args) -> Result {
    let stream = ctx.db.read::<Stream>(args.word()?)?.ok_or(Error::NO_SUCH_KEY)?;
    let full_count = match args.len() {
        0 => None,
        1 if args.take("FULL") => Some(DEFAULT_COUNT),
        3 if args.take("FULL") && args.take("COUNT") => match args.int()? {
            ..0 => Some(DEFAULT_COUNT),
            count => Some(limit_or_all(count)),
        },
        _ => return Err(Error::subcommand_syntax(args.all())),
    };
    let (reply, entries) = (&mut *ctx.reply, stream.entries());
    reply.map(IDEMPOTENCE_FIELDS.len() + if full_count.is_some() { 9 } else { 10 });
    field(reply, "length").count(entries.len());
    field(reply, "radix-tree-keys").count(entries.block_count());
    field(reply, "radix-tree-nodes").count(entries.node_count());
    write_id(field(reply, "last-generated-id"), entries.history.last_id);
    write_id(field(reply, "max-deleted-entry-id"), entries.history.max_deleted_id);
    field(reply, "entries-added").int(entries.history.entries_added as i64);
    write_id(field(reply, "recorded-first-entry-id"), entries.first_id());
    IDEMPOTENCE_FIELDS.iter().for_each(|&(name, value)| field(reply, name).int(value));

    let mut all = entries.range(Id::MIN, Id::MAX);
    if let Some(count) = full_count {
        let pending =
            stream.groups().flat_map(|(_, group)| group.pending_from(Id::MIN).take(count));
        check_owner_names(pending.map(|(_, delivery)| delivery))?;
        write_array(field(reply, "entries"), all.take(count), write_entry);
        write_array(field(reply, "groups"), stream.groups(), |reply, (name, group)| {
            write_full_group(reply, name, group, entries, count);
        });
        return Ok(());
    }
    field(reply, "groups").count(stream.group_count());
    for (name, entry) in [("first-entry", all.next()), ("last-entry", entries.last())] {
        match entry {
            Some(entry) => write_entry(field(reply, name), entry),
            None => field(reply, name).null(),
        }
    }
    Ok(())
}

/// Writes three fields.
fn write_progress(reply: &mut Reply, group: &Group, entries: &Entries) {
    write_id(field(reply, "last-delivered-id"), group.progress.last_delivered_id);
    let entries_read = group.progress.entries_read.map(|read| read as i64);
    for (name, number) in [("entries-read", entries_read), ("lag", group.progress.lag(entries))] {
        match number {
            Some(number) => field(reply, name).int(number),
            None => field(reply, name).null(),
        }
    }
}

fn write_full_group(
    reply: &mut Reply,
    name: &[u8],
    group: &Group,
    entries: &Entries,
    count: usize,
) {
    reply.map(8);
    field(reply, "name").bulk(name);
    write_progress(reply, group, entries);
    field(reply, "pel-count").count(group.pending_len());
    // Every pending entry has an owner, as there is no XNACK.
    field(reply, "nacked-count").count(0);
    let pending = group.pending_from(Id::MIN).take(count);
    write_array(field(reply, "pending"), pending, |reply, (id, delivery)| {
        reply.array(4);
        write_id(reply, id);
        reply.bulk(&*delivery.consumer);
        reply.int(delivery.time_ms);
        reply.int(delivery.count as i64);
    });
    write_array(field(reply, "consumers"), group.consumers(), |reply, consumer| {
        write_full_consumer(reply, consumer, group, count);
    });
}

fn write_full_consumer(reply: &mut Reply, consumer: &Consumer, group: &Group, count: usize) {
    reply.map(5);
    field(reply, "name").bulk(&**consumer.name());
    field(reply, "seen-time").int(consumer.seen_ms);
    field(reply, "active-time").int(consumer.active_ms.unwrap_or(-1));
    field(reply, "pel-count").count(consumer.pending_len());
    let pending = group.pending_of(consumer, Id::MIN).take(count);
    write_array(field(reply, "pending"), pending, |reply, (id, delivery)| {
        reply.array(3);
        write_id(reply, id);
        reply.int(delivery.time_ms);
        reply.int(delivery.count as i64);
    });
}

fn groups(ctx: &mut Context, mut args: Args) -> Result {
    let stream = ctx.db.read::<Stream>(args.word()?)?.ok_or(Error::NO_SUCH_KEY)?;
    write_array(ctx.reply, stream.groups(), |reply, (name, group)| {
        reply.map(6);
        field(reply, "name").bulk(name);
        field(reply, "consumers").count(group.consumer_count());
        field(reply, "pending").count(group.pending_len());
        write_progress(reply, group, stream.entries());
    });
    Ok(())
}

fn consumers(ctx: &mut Context, mut args: Args) -> Result {
    let path = GroupPath { key: args.word()?, group: args.word()? };
    let stream = ctx.db.read::<Stream>(path.key)?.ok_or(Error::NO_SUCH_KEY)?;
    let group = stream.group(path.group).ok_or_else(|| path.missing_group())?;
    let since = |time_ms: i64| ctx.db.now_ms().saturating_sub(time_ms).max(0);
    write_array(ctx.reply, group.consumers(), |reply, consumer| {
        reply.map(4);
        field(reply, "name").bulk(&**consumer.name());
        field(reply, "pending").count(consumer.pending_len());
        field(reply, "idle").int(since(consumer.seen_ms));
        field(reply, "inactive").int(consumer.active_ms.map_or(-1, since));
    });
    Ok(())
}
