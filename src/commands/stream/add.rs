//! Adding and removing entries.

use smallvec::SmallVec;

use super::ids::{self, NewId};
use super::{limit_or_all, unsupported};
use crate::commands::table::{GROW_FAST, WRITE, WRITE_FAST};
use crate::commands::{Args, Command, Context, Error, KeyUse, Keyword, Result};
use crate::config::Config;
use crate::types::stream::{BlockLimits, Id, Keep, NewFields, Precision, Stream};

pub const COMMANDS: &[Command] = &[
    Command::new("xadd", -5, GROW_FAST, xadd).key(KeyUse::UPDATES).doc(
        "key [NOMKSTREAM] [KEEPREF] [<MAXLEN | MINID> [= | ~] threshold [LIMIT count]] <* | id> \
         field value [field value ...]",
        "Adds an entry to the end of a stream, and may trim its start.",
    ),
    Command::new("xtrim", -4, WRITE, xtrim).key(KeyUse::DELETES_FROM).doc(
        "key <MAXLEN | MINID> [= | ~] threshold [LIMIT count] [KEEPREF]",
        "Removes a stream's oldest entries.",
    ),
    Command::new("xdel", -3, WRITE_FAST, xdel)
        .key(KeyUse::DELETES_FROM)
        .doc("key id [id ...]", "Removes entries from a stream by id."),
    Command::new("xsetid", -3, GROW_FAST, xsetid).key(KeyUse::UPDATES).doc(
        "key last-id [ENTRIESADDED entries-added] [MAXDELETEDID max-deleted-id]",
        "Sets a stream's last id and its counters.",
    ),
];

/// The options that XADD and XTRIM share.
#[derive(Default)]
struct TrimOptions {
    keep: Option<Keep>,
    approximate: bool,
    limit: Option<i64>,
    keeps_references: bool,
}

impl TrimOptions {
    /// Takes the arguments of the option `word`, or says that it is not one of these.
    fn take(&mut self, word: &[u8], args: &mut Args) -> Result<bool> {
        match Keyword::new(word).as_bytes() {
            strategy @ (b"MAXLEN" | b"MINID") if !args.is_empty() => {
                if self.keep.is_some() {
                    return Err(Error::new(
                        "ERR syntax error, MAXLEN and MINID options at the same time are not \
                         compatible",
                    ));
                }
                self.approximate = args.len() > 1 && !args.take("=") && args.take("~");
                self.keep = Some(if strategy == b"MINID" {
                    Keep::From(ids::exact(args.word()?)?)
                } else {
                    let negative = Error::new("ERR The MAXLEN argument must be >= 0.");
                    Keep::Newest(args.int()?.try_into().or(Err(negative))?)
                });
            }
            b"LIMIT" if !args.is_empty() => match args.int()? {
                ..0 => return Err(Error::new("ERR The LIMIT argument must be >= 0.")),
                limit => self.limit = Some(limit),
            },
            b"KEEPREF" if !self.keeps_references => self.keeps_references = true,
            b"DELREF" | b"ACKED" | b"IDMP" | b"IDMPAUTO" => return Err(unsupported(word)),
            _ => return Ok(false),
        }
        Ok(true)
    }

    #[inline]
    fn finish(&self, ctx: &Context) -> Result<Option<(Keep, Precision)>> {
        let precision = match self.limit {
            Some(1..) if self.keep.is_none() => Err(Error::new(
                "ERR syntax error, LIMIT cannot be used without specifying a trimming strategy",
            )),
            // Redis passes on an approximate trim as an exact one, and leaves the limit in.
            Some(_) if !self.approximate && ctx.is_replayed => Ok(Precision::Exact),
            Some(_) if !self.approximate => Err(Error::new(
                "ERR syntax error, LIMIT cannot be used without the special ~ option",
            )),
            Some(limit) => Ok(Precision::WholeBlocks { limit: limit_or_all(limit) }),
            None if self.approximate => {
                Ok(Precision::WholeBlocks { limit: default_limit(ctx.config) })
            }
            None => Ok(Precision::Exact),
        }?;
        Ok(self.keep.map(|keep| (keep, precision)))
    }
}

/// An approximate trim stops after about a hundred blocks, to keep the command short.
fn default_limit(config: &Config) -> usize {
    match config.stream_node_max_entries {
        0 => 10_000,
        entries => 100 * entries.min(10_000),
    }
}

fn xadd(ctx: &mut Context, mut args: Args) -> Result {
    let key = args.word()?;
    let (mut options, mut creates) = (TrimOptions::default(), true);
    let new_id = loop {
        match args.optional() {
            Some(word @ [b'*' | b'0'..=b'9', ..]) => break NewId::parse(word)?,
            Some(word) if word.eq_ignore_ascii_case(b"NOMKSTREAM") => creates = false,
            Some(word) if options.take(word, &mut args)? => {}
            Some(word) => break NewId::parse(word)?,
            None => break NewId::FromClock,
        }
    };
    let (trim, items) = (options.finish(ctx)?, args.rest());
    if items.is_empty() || items.len() % 2 != 0 {
        return Err(Error::arity("xadd"));
    }
    if new_id == NewId::Exact(Id::MIN) {
        return Err(Error::new("ERR The ID specified in XADD must be greater than 0-0"));
    }
    let fields = NewFields::new(items.iter().copied())
        .ok_or(Error::new("ERR Elements are too large to be stored"))?;

    let now_ms = ctx.db.now_ms();
    let slot = ctx.db.slot(key);
    if !creates && !slot.exists() {
        ctx.reply.null();
        return Ok(());
    }
    let mut stream = slot.write_or("xadd", Stream::default)?;
    let id = new_id.after(stream.entries().history.last_id, now_ms)?;
    let entries = stream.entries_mut();
    let limits = BlockLimits {
        entries: ctx.config.stream_node_max_entries,
        bytes: ctx.config.stream_node_max_bytes,
    };
    entries.append(id, &fields, limits);
    let trimmed = trim.is_some_and(|(keep, precision)| entries.trim(keep, precision) > 0);

    let id = id.text();
    ctx.reply.bulk(&*id);
    if ctx.log.wanted {
        let mut len = itoa::Buffer::new();
        let mut words = SmallVec::<&[u8], 32>::from(&[b"XADD", key]);
        if trimmed {
            words.extend([&b"MAXLEN"[..], len.format(entries.len()).as_bytes()]);
        }
        words.push(&id);
        words.extend_from_slice_copy(items);
        ctx.log.record(&words);
    }
    if trimmed {
        stream.announce("xadd");
        stream.set_event("xtrim");
    }
    Ok(())
}

fn xtrim(ctx: &mut Context, mut args: Args) -> Result {
    let (key, mut options) = (args.word()?, TrimOptions::default());
    while let Some(word) = args.optional() {
        if !options.take(word, &mut args)? {
            return Err(Error::SYNTAX);
        }
    }
    // Redis complains of the missing strategy before it does of LIMIT 0.
    options.limit.take_if(|limit| *limit == 0 && options.keep.is_none());
    let (keep, precision) = options
        .finish(ctx)?
        .ok_or(Error::new("ERR syntax error, XTRIM must be called with a trimming strategy"))?;
    let mut removed = 0;
    if let Some(mut stream) = ctx.db.write::<Stream>(key, "xtrim")? {
        removed = stream.entries_mut().trim(keep, precision);
        stream.changed_items(removed);
        if removed > 0 {
            // A replica's blocks may be cut elsewhere, so it is told the length that was left.
            let mut len = itoa::Buffer::new();
            let len = len.format(stream.entries().len());
            ctx.log.record(&[b"XTRIM", key, b"MAXLEN", len.as_bytes()]);
        }
    }
    ctx.reply.count(removed);
    Ok(())
}

fn xdel(ctx: &mut Context, mut args: Args) -> Result {
    let mut deleted = 0;
    if let Some(mut stream) = ctx.db.write::<Stream>(args.word()?, "xdel")? {
        let (ids, entries) = (ids::all_exact(args.rest())?, stream.entries_mut());
        deleted = ids.iter().filter(|&&id| entries.delete(id)).count();
        stream.changed_items(deleted);
    }
    ctx.reply.count(deleted);
    Ok(())
}

fn xsetid(ctx: &mut Context, mut args: Args) -> Result {
    let too_low =
        |than: &str| Err(format!("ERR The ID specified in XSETID is smaller than {than}").into());
    let (key, last_id) = (args.word()?, ids::exact(args.word()?)?);
    let (mut entries_added, mut max_deleted_id) = (None, Id::MIN);
    while let Some(option) = args.keyword() {
        match option.as_bytes() {
            b"ENTRIESADDED" => {
                let negative = Error::new("ERR entries_added must be positive");
                entries_added = Some(u64::try_from(args.int()?).or(Err(negative))?);
            }
            b"MAXDELETEDID" => {
                max_deleted_id = ids::exact(args.word()?)?;
                if last_id < max_deleted_id {
                    return too_low("the provided max_deleted_entry_id");
                }
            }
            _ => return Err(Error::SYNTAX),
        }
    }
    let mut stream = ctx.db.write::<Stream>(key, "xsetid")?.ok_or(Error::NO_SUCH_KEY)?;
    let entries = stream.entries();
    if last_id < entries.history.max_deleted_id {
        return too_low("current max_deleted_entry_id");
    }
    if entries.last().is_some_and(|top| last_id < top.id) {
        return too_low("the target stream top item");
    }
    if entries_added.is_some_and(|added| added < entries.len() as u64) {
        return Err(Error::new(
            "ERR The entries_added specified in XSETID is smaller than the target stream length",
        ));
    }
    stream.quiet();
    let history = &mut stream.entries_mut().history;
    history.last_id = last_id;
    history.entries_added = entries_added.unwrap_or(history.entries_added);
    if max_deleted_id != Id::MIN {
        history.max_deleted_id = max_deleted_id;
    }
    ctx.reply.ok();
    Ok(())
}
