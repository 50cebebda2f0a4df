//! Listing and acknowledging pending entries.

use smallvec::SmallVec;

use super::session::GroupPath;
use super::{check_owner_names, ids, write_array, write_id};
use crate::commands::table::{READ, WRITE_FAST};
use crate::commands::{Args, Command, Context, Error, KeyUse, Result};
use crate::protocol::Reply;
use crate::types::stream::{Delivery, Group, Id};

pub const COMMANDS: &[Command] = &[
    Command::new("xack", -4, WRITE_FAST, xack)
        .key(KeyUse::UPDATES)
        .doc("key group id [id ...]", "Takes entries off a group's pending list."),
    Command::new("xpending", -3, READ, xpending).key(KeyUse::READS).doc(
        "key group [[IDLE min-idle-time] start end count [consumer]]",
        "Sums up or lists the entries that a group has delivered and not had acknowledged.",
    ),
];

fn xack(ctx: &mut Context, mut args: Args) -> Result {
    let (path, mut acknowledged) = (GroupPath { key: args.word()?, group: args.word()? }, 0);
    if let Some(mut stream) = path.write(ctx.db)? {
        let (ids, (group, _)) = (ids::all_exact(args.rest())?, path.within(&mut stream));
        acknowledged = ids.iter().filter_map(|&id| group.acknowledge(id)).count();
        stream.changed_items(acknowledged);
    }
    ctx.reply.count(acknowledged);
    Ok(())
}

struct Listing<'a> {
    min_idle_ms: i64,
    start: Id,
    end: Id,
    count: usize,
    consumer: Option<&'a [u8]>,
}

impl<'a> Listing<'a> {
    /// Like Redis, this ignores up to two words after the consumer.
    fn parse(mut args: Args<'a>) -> Result<Listing<'a>> {
        if !(3..=6).contains(&args.len()) {
            return Err(Error::SYNTAX);
        }
        let min_idle_ms = if args.take("IDLE") { args.int()? } else { 0 };
        let (start, end, count) = (args.word()?, args.word()?, args.int()?.max(0) as usize);
        let (start, end) = (ids::range_start(start)?, ids::range_end(end)?);
        Ok(Listing { min_idle_ms, start, end, count, consumer: args.optional() })
    }

    fn write<'d>(
        &self,
        reply: &mut Reply,
        from_start: impl Iterator<Item = (Id, &'d Delivery)>,
        now_ms: i64,
    ) -> Result {
        let in_range = from_start.take_while(|&(id, _)| id <= self.end);
        let idle = in_range.filter(|(_, delivery)| delivery.idle_ms(now_ms) >= self.min_idle_ms);
        let listed: SmallVec<_, 16> = idle.take(self.count).collect();
        check_owner_names(listed.iter().map(|&(_, delivery)| delivery))?;
        reply.array(listed.len());
        for (id, delivery) in listed {
            reply.array(4);
            write_id(reply, id);
            reply.bulk(&*delivery.consumer);
            reply.int(delivery.idle_ms(now_ms));
            reply.int(delivery.count as i64);
        }
        Ok(())
    }
}

fn xpending(ctx: &mut Context, mut args: Args) -> Result {
    let path = GroupPath { key: args.word()?, group: args.word()? };
    let listing = (!args.is_empty()).then(|| Listing::parse(args)).transpose()?;
    let (group, _) = path.read(ctx.db)?.ok_or_else(|| path.missing(""))?;
    let Some(listing) = listing else {
        write_summary(ctx.reply, group);
        return Ok(());
    };
    let (start, now_ms) = (listing.start, ctx.db.now_ms());
    match listing.consumer.map(|name| group.consumer(name)) {
        None => listing.write(ctx.reply, group.pending_from(start), now_ms)?,
        Some(Some(consumer)) => {
            listing.write(ctx.reply, group.pending_of(consumer, start), now_ms)?
        }
        Some(None) => ctx.reply.array(0),
    }
    Ok(())
}

fn write_summary(reply: &mut Reply, group: &Group) {
    reply.array(4);
    reply.count(group.pending_len());
    let Some((lowest, highest)) = group.pending_span() else {
        reply.null();
        reply.null();
        return reply.null_array();
    };
    write_id(reply, lowest);
    write_id(reply, highest);
    let owners = group.consumers().filter(|consumer| consumer.pending_len() > 0);
    write_array(reply, owners, |reply, consumer| {
        reply.array(2);
        reply.bulk(&**consumer.name());
        reply.bulk_int(consumer.pending_len());
    });
}
