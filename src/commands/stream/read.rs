//! Reading what is new in several streams, alone or in a group, and waiting for it.

use smallvec::SmallVec;

use super::session::{GroupPath, Session, one_more};
use super::{check_reply_size, ids, limit_or_all, unsupported, write_array, write_entry, write_id};
use crate::commands::common::timeout_ms;
use crate::commands::table::{READ, WRITE};
use crate::commands::{Args, Command, Context, Error, Flags, KeyUse, Keys, Result, Timeout};
use crate::keyspace::Type;
use crate::protocol::Reply;
use crate::types::stream::{Entries, Entry, Id, Stream};

pub const COMMANDS: &[Command] = &[
    Command::new("xread", -4, READ, xread)
        .also(Flags::BLOCKING)
        .keys(Keys::HalfAfter("STREAMS", 1), KeyUse::READS)
        .doc(
            "[COUNT count] [BLOCK milliseconds] STREAMS key [key ...] id [id ...]",
            "Returns the entries after given ids, and can wait for some.",
        ),
    Command::new("xreadgroup", -7, WRITE, xreadgroup)
        .also(Flags::BLOCKING)
        .keys(Keys::HalfAfter("STREAMS", 4), KeyUse::READS)
        .exact_keys(group_keys)
        .doc(
            "GROUP group consumer [COUNT count] [BLOCK milliseconds] [NOACK] \
             STREAMS key [key ...] id [id ...]",
            "Hands a group's new entries to one consumer, or repeats those it has pending.",
        ),
];

/// A group or a consumer may be named STREAMS, so the options have to be stepped over.
fn group_keys(words: &[&[u8]], visit: &mut dyn FnMut(usize, KeyUse)) {
    let mut args = Args::new(words, 1);
    while let Some(option) = args.keyword() {
        match option.as_bytes() {
            b"STREAMS" => break,
            b"GROUP" => _ = args.words(2),
            b"COUNT" | b"BLOCK" | b"CLAIM" => _ = args.word(),
            _ => {}
        }
    }
    (words.len() - args.len()..).take(args.len() / 2).for_each(|at| visit(at, KeyUse::READS));
}

struct Request<'a> {
    /// The group and the consumer.
    reader: Option<(&'a [u8], &'a [u8])>,
    count: usize,
    timeout: Option<Timeout>,
    needs_ack: bool,
    keys: &'a [&'a [u8]],
    ids: &'a [&'a [u8]],
}

impl<'a> Request<'a> {
    #[inline]
    fn parse(mut args: Args<'a>, in_group: bool, now_ms: i64) -> Result<Request<'a>> {
        let (mut reader, mut count, mut timeout, mut needs_ack) = (None, usize::MAX, None, true);
        loop {
            let option = args.keyword().ok_or(Error::SYNTAX)?;
            match (option.as_bytes(), args.len()) {
                (b"STREAMS", 1..) => break,
                (b"COUNT", _) => count = limit_or_all(args.int()?),
                (b"BLOCK", _) => {
                    let not_integer = Error::new("ERR timeout is not an integer or out of range");
                    timeout =
                        Some(timeout_ms(args.int_or(i64::MIN..=i64::MAX, not_integer)?, now_ms)?);
                }
                (name @ b"GROUP", 2..) | (name @ b"NOACK", _) | (name @ b"CLAIM", 1..)
                    if !in_group =>
                {
                    let rest = " option is only supported by XREADGROUP. You called XREAD instead.";
                    return Err(Error::quoting("ERR The ", name, rest));
                }
                (b"GROUP", 2..) => reader = Some((args.word()?, args.word()?)),
                (b"NOACK", _) => needs_ack = false,
                (name @ b"CLAIM", 1..) => return Err(unsupported(name)),
                _ => return Err(Error::SYNTAX),
            }
        }
        let (keys, ids) = args.rest().split_at(args.len() / 2);
        if keys.len() != ids.len() {
            let (name, ids) =
                if in_group { ("xreadgroup", " or '>'") } else { ("xread", ", '+', or '$'") };
            return Err(format!(
                "ERR Unbalanced '{name}' list of streams: for each stream key an ID{ids} must be \
                 specified."
            )
            .into());
        }
        Ok(Request { reader, count, timeout, needs_ack, keys, ids })
    }
}

/// Opens the part of the reply for one stream, whose array of entries follows.
#[inline]
fn write_key(reply: &mut Reply, key: &[u8]) {
    if !reply.is_resp3() {
        reply.array(2);
    }
    reply.bulk(key);
}

#[inline]
fn write_header(reply: &mut Reply, streams: usize) {
    if reply.is_resp3() { reply.map(streams) } else { reply.array(streams) }
}

/// Where to read from, if the stream may have entries after `id`.
#[inline]
fn start_after(entries: &Entries, id: Id) -> Option<Id> {
    id.successor().filter(|&start| start <= entries.history.last_id)
}

fn xread(ctx: &mut Context, args: Args) -> Result {
    let request = Request::parse(args, false, ctx.db.now_ms())?;
    let mut sources = SmallVec::<(&[u8], &Entries, Id), 4>::new();
    for (&key, &word) in request.keys.iter().zip(request.ids) {
        let entries = ctx.db.read::<Stream>(key)?.map(Stream::entries);
        let start = match word {
            b"$" => None,
            b"+" => entries.and_then(Entries::last).map(|entry| entry.id),
            b">" => {
                return Err(Error::new(
                    "ERR The > ID can be specified only when calling XREADGROUP using the GROUP \
                     <group> <consumer> option.",
                ));
            }
            _ => entries.zip(Some(ids::exact(word)?)).and_then(|(all, id)| start_after(all, id)),
        };
        sources.extend(entries.zip(start).map(|(entries, start)| (key, entries, start)));
    }
    let found = sources
        .iter()
        .map(|&(key, entries, start)| (key, entries.range(start, Id::MAX).take(request.count)));
    check_reply_size(sources.len(), found.clone().flat_map(|(_, entries)| entries))?;

    let (header, mut streams) = (ctx.reply.defer(), 0);
    for (key, entries) in found {
        let before = ctx.reply.len();
        write_key(ctx.reply, key);
        match write_array(ctx.reply, entries, write_entry) {
            0 => ctx.reply.truncate(before),
            _ => streams += 1,
        }
    }
    drop(sources);
    match request.timeout {
        _ if streams > 0 => ctx.reply.resolve(header, |reply| write_header(reply, streams)),
        Some(timeout) => {
            let run_as = pin_last_ids(ctx, args, &request);
            if let Some(wait) = ctx.block(request.keys, Type::Stream, timeout) {
                wait.run_as = run_as;
            }
        }
        None => ctx.reply.null_array(),
    }
    Ok(())
}

/// The command with each `$` replaced by the id it stands for now, if there is any.
fn pin_last_ids(ctx: &Context, args: Args, request: &Request) -> Option<Vec<Vec<u8>>> {
    let pin = |(key, &word): (&&[u8], &&[u8])| match word {
        b"$" => {
            let stream = ctx.db.read::<Stream>(key).ok().flatten();
            stream.map_or(Id::MIN, |stream| stream.entries().history.last_id).text().to_vec()
        }
        _ => word.to_vec(),
    };
    request.ids.contains(&&b"$"[..]).then(|| {
        let head = args.all()[..args.all().len() - request.ids.len()].iter();
        head.map(|word| word.to_vec())
            .chain(request.keys.iter().zip(request.ids).map(pin))
            .collect()
    })
}

fn xreadgroup(ctx: &mut Context, args: Args) -> Result {
    let request = Request::parse(args, true, ctx.db.now_ms())?;
    let (group, consumer) =
        request.reader.ok_or(Error::new("ERR Missing GROUP option for XREADGROUP"))?;
    // For each stream, where its history is read from, or `None` for its new entries.
    let mut starts = SmallVec::<Option<Id>, 4>::new();
    let mut histories = SmallVec::<_, 4>::new();
    for (&key, &word) in request.keys.iter().zip(request.ids) {
        let path = GroupPath { key, group };
        let (group, entries) =
            path.read(ctx.db)?.ok_or_else(|| path.missing(" in XREADGROUP with GROUP option"))?;
        let start = match word {
            b">" => None,
            b"$" | b"+" => return Err(meaningless_in_group(word[0].into())),
            // Redis also takes the greatest id for `>`.
            _ => ids::exact(word)?.successor(),
        };
        starts.push(start);
        histories.extend(start.and_then(|start| Some((group.consumer(consumer)?, start, entries))));
    }
    let repeated = histories.iter().flat_map(|&(consumer, start, entries)| {
        consumer.pending_from(start).take(request.count).filter_map(|id| entries.get(id))
    });
    check_reply_size(histories.len(), repeated)?;
    drop(histories);

    let (header, mut streams) = (ctx.reply.defer(), 0);
    for (&key, start) in request.keys.iter().zip(starts) {
        let before = ctx.reply.len();
        write_key(ctx.reply, key);
        let served =
            Session::run(ctx, GroupPath { key, group }, consumer, |session, reply| match start {
                Some(start) => {
                    deliver_again(session, reply, start, request.count);
                    true
                }
                None => deliver_new(session, reply, &request),
            });
        if served {
            streams += 1;
        } else {
            ctx.reply.truncate(before);
        }
    }
    match request.timeout {
        _ if streams > 0 => ctx.reply.resolve(header, |reply| write_header(reply, streams)),
        Some(timeout) => {
            if let Some(wait) = ctx.block(request.keys, Type::Stream, timeout) {
                wait.needs_key = true;
            }
        }
        None => ctx.reply.null_array(),
    }
    Ok(())
}

#[cold]
fn meaningless_in_group(id: char) -> Error {
    format!(
        "ERR The {id} ID is meaningless in the context of XREADGROUP: you want to read the history \
         of this consumer by specifying a proper ID, or use the > ID to get new messages. The {id} \
         ID would just return an empty result set."
    )
    .into()
}

/// Writes the entries that the group has not seen, and says whether there were any.
#[inline]
fn deliver_new(session: &mut Session, reply: &mut Reply, request: &Request) -> bool {
    let entries = session.entries;
    let Some(start) = start_after(entries, session.group.progress.last_delivered_id) else {
        return false;
    };
    let found = entries.range(start, Id::MAX).take(request.count);
    let len = write_array(reply, found, |reply, entry: Entry| {
        write_entry(reply, entry);
        session.group.progress.advance(entry.id, entries);
        if request.needs_ack {
            session.group.deliver(entry.id, session.delivery(1));
        }
    });
    if len == 0 {
        return false;
    }
    if request.needs_ack {
        session.mark_active();
        // The range is opened only if there is a log to take its ids.
        let ids = std::iter::once(start).flat_map(|start| entries.range(start, Id::MAX).take(len));
        session.log_deliveries(ids.map(|entry| entry.id), session.now_ms, 1);
    }
    session.log_progress();
    true
}

/// Writes the consumer's pending entries, with no fields for those since deleted.
fn deliver_again(session: &mut Session, reply: &mut Reply, start: Id, count: usize) {
    let consumer = session.group.consumer(&session.consumer).expect("the consumer was just seen");
    let pending = session.group.pending_of(consumer, start).take(count);
    let pending: SmallVec<_, 16> = pending.map(|(id, delivery)| (id, delivery.count)).collect();
    reply.array(pending.len());
    for (id, deliveries) in pending {
        if let Some(entry) = session.entries.get(id) {
            write_entry(reply, entry);
            session.deliver(id, session.delivery(one_more(deliveries)));
        } else {
            reply.array(2);
            write_id(reply, id);
            reply.null_array();
        }
    }
}
