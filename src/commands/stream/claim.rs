//! Taking over pending entries from other consumers.

use smallvec::SmallVec;

use super::session::{GroupPath, Session, one_more};
use super::{check_reply_size, ids, write_entry, write_id};
use crate::base::number::parse_i64;
use crate::commands::table::WRITE_FAST;
use crate::commands::{Args, Command, Context, Error, KeyUse, Keyword, Result};
use crate::protocol::Reply;
use crate::types::stream::{Delivery, Id};

pub const COMMANDS: &[Command] = &[
    Command::new("xclaim", -6, WRITE_FAST, xclaim).key(KeyUse::UPDATES).doc(
        "key group consumer min-idle-time id [id ...] [IDLE ms] [TIME unix-time-milliseconds] \
         [RETRYCOUNT count] [FORCE] [JUSTID] [LASTID lastid]",
        "Gives the named pending entries to a consumer, if they have waited long enough.",
    ),
    Command::new("xautoclaim", -6, WRITE_FAST, xautoclaim).key(KeyUse::DELETES_FROM).doc(
        "key group consumer min-idle-time start [COUNT count] [JUSTID]",
        "Scans a group's pending entries, and gives a consumer those that have waited long enough.",
    ),
];

/// XAUTOCLAIM looks at this many pending entries for each one that it may claim.
const LOOKS_PER_CLAIM: i64 = 10;
/// The greatest COUNT that Redis takes.
const MAX_COUNT: i64 = i64::MAX / 16;

#[derive(Default)]
struct Terms {
    min_idle_ms: i64,
    /// The delivery time and count to record, if not the natural ones.
    time_ms: Option<i64>,
    deliveries: Option<u64>,
    /// Also claims an entry that is not pending.
    force: bool,
    just_id: bool,
}

enum Outcome {
    Claimed,
    Passed,
    Deleted,
}

/// Claims one entry if the terms allow, and then writes it.
fn claim(session: &mut Session, reply: &mut Reply, id: Id, terms: &Terms) -> Outcome {
    let Some(entry) = session.entries.get(id) else {
        session.forget(id);
        return Outcome::Deleted;
    };
    let so_far = match session.group.delivery(id) {
        Some(last) if last.idle_ms(session.now_ms) >= terms.min_idle_ms => last.count,
        None if terms.force => 1,
        _ => return Outcome::Passed,
    };
    let count = terms.deliveries.unwrap_or(if terms.just_id { so_far } else { one_more(so_far) });
    let time_ms = terms.time_ms.unwrap_or(session.now_ms);
    session.deliver(id, Delivery { time_ms, ..session.delivery(count) });
    session.mark_active();
    if terms.just_id {
        write_id(reply, id);
    } else {
        write_entry(reply, entry);
    }
    Outcome::Claimed
}

fn int_for(args: &mut Args, what: &str, command: &str) -> Result<i64> {
    parse_i64(args.word()?)
        .ok_or_else(|| format!("ERR Invalid {what} argument for {command}").into())
}

fn xclaim(ctx: &mut Context, mut args: Args) -> Result {
    let (path, consumer) = (GroupPath { key: args.word()?, group: args.word()? }, args.word()?);
    let (_, entries) = path.read(ctx.db)?.ok_or_else(|| path.missing(""))?;
    let min_idle_ms = int_for(&mut args, "min-idle-time", "XCLAIM")?;
    let ids: SmallVec<Id, 8> = args.rest().iter().map_while(|id| ids::exact(id).ok()).collect();
    args.words(ids.len())?;

    let now_ms = ctx.db.now_ms();
    let (mut terms, mut last_id) = (Terms { min_idle_ms, ..Terms::default() }, Id::MIN);
    while let Some(word) = args.optional() {
        match (Keyword::new(word).as_bytes(), args.len()) {
            (b"FORCE", _) => terms.force = true,
            (b"JUSTID", _) => terms.just_id = true,
            (b"IDLE", 1..) => {
                terms.time_ms = now_ms.checked_sub(int_for(&mut args, "IDLE option", "XCLAIM")?)
            }
            (b"TIME", 1..) => terms.time_ms = Some(int_for(&mut args, "TIME option", "XCLAIM")?),
            (b"RETRYCOUNT", 1..) => {
                terms.deliveries =
                    int_for(&mut args, "RETRYCOUNT option", "XCLAIM")?.try_into().ok();
            }
            (b"LASTID", 1..) => last_id = ids::exact(args.word()?)?,
            _ => return Err(Error::quoting("ERR Unrecognized XCLAIM option '", word, "'")),
        }
    }
    // The client's clock may not be ours, so a time that cannot be is taken as now.
    terms.time_ms = terms.time_ms.filter(|time_ms| (0..=now_ms).contains(time_ms));
    if !terms.just_id {
        check_reply_size(ids.len(), ids.iter().filter_map(|&id| entries.get(id)))?;
    }

    Session::run(ctx, path, consumer, |session, reply| {
        if last_id > session.group.progress.last_delivered_id {
            session.group.progress.last_delivered_id = last_id;
            session.log_progress();
        }
        let header = reply.defer();
        let outcomes = ids.iter().map(|&id| claim(session, reply, id, &terms));
        let claimed = outcomes.filter(|outcome| matches!(outcome, Outcome::Claimed)).count();
        reply.resolve(header, |reply| reply.array(claimed));
    });
    Ok(())
}

fn xautoclaim(ctx: &mut Context, mut args: Args) -> Result {
    let (path, consumer) = (GroupPath { key: args.word()?, group: args.word()? }, args.word()?);
    let min_idle_ms = int_for(&mut args, "min-idle-time", "XAUTOCLAIM")?;
    let start = ids::range_start(args.word()?)?;
    let (mut terms, mut count) = (Terms { min_idle_ms, ..Terms::default() }, 100);
    while let Some(option) = args.keyword() {
        match option.as_bytes() {
            b"COUNT" => count = args.int_or(1..=MAX_COUNT, Error::new("ERR COUNT must be > 0"))?,
            b"JUSTID" => terms.just_id = true,
            _ => return Err(Error::SYNTAX),
        }
    }
    path.read(ctx.db)?.ok_or_else(|| path.missing(""))?;

    Session::run(ctx, path, consumer, |session, reply| {
        let pending_from = |session: &Session, id| Some(session.group.pending_from(id).next()?.0);
        let (header, mut claimed, mut deleted) = (reply.defer(), 0, Vec::new());
        let mut cursor = pending_from(session, start);
        for _ in 0..count * LOOKS_PER_CLAIM {
            let Some(id) = cursor.filter(|_| claimed + deleted.len() < count as usize) else {
                break;
            };
            match claim(session, reply, id, &terms) {
                Outcome::Claimed => claimed += 1,
                Outcome::Deleted => deleted.push(id),
                Outcome::Passed => {}
            }
            cursor = id.successor().and_then(|next| pending_from(session, next));
        }
        reply.resolve(header, |reply| {
            reply.array(3);
            write_id(reply, cursor.unwrap_or(Id::MIN));
            reply.array(claimed);
        });
        reply.array(deleted.len());
        deleted.into_iter().for_each(|id| write_id(reply, id));
    });
    Ok(())
}
