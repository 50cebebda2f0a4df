//! Moving values in their serialized form.

use super::table::{GROW, READ};
use super::{Args, Command, Context, Error, Flags, KeyUse, Result};
use crate::commands::common::{MAX_REPLY_BYTES, REPLY_TOO_LONG, TimeUnit};
use crate::keyspace::Expiry;
use crate::persistence::rdb::Problem;
use crate::persistence::rdb::payload::{self, Payload};

const RESTORE_SYNTAX: &str =
    "key ttl serialized-value [REPLACE] [ABSTTL] [IDLETIME seconds] [FREQ frequency]";

pub const COMMANDS: &[&[Command]] = &[&[
    Command::new("dump", 2, READ, dump)
        .key(KeyUse::READS)
        .doc("key", "Serializes a value, in the form that RESTORE takes."),
    Command::new("restore", -4, GROW, restore)
        .also(Flags::DANGEROUS)
        .key(KeyUse::OVERWRITES)
        .doc(RESTORE_SYNTAX, "Stores a value that DUMP has serialized."),
    Command::new("restore-asking", -4, GROW, restore)
        .also(Flags::DANGEROUS)
        .key(KeyUse::OVERWRITES)
        .doc(RESTORE_SYNTAX, "RESTORE, under the name that a Redis Cluster node's MIGRATE uses."),
]];

fn dump(ctx: &mut Context, mut args: Args) -> Result {
    let key = args.word()?;
    ctx.db.expire_fields(key);
    let payload = ctx.db.get(key).map(|entry| {
        payload::of_value(entry.value(), ctx.config, MAX_REPLY_BYTES).ok_or(REPLY_TOO_LONG)
    });
    ctx.reply.bulk_or_null(payload.transpose()?);
    Ok(())
}

#[derive(Default)]
struct Options {
    replace: bool,
    absolute: bool,
    idle_seconds: Option<u64>,
    use_count: Option<u8>,
}

impl Options {
    fn parse(mut args: Args) -> Result<Options> {
        const BAD_IDLE_TIME: Error = Error::new("ERR Invalid IDLETIME value, must be >= 0");
        const BAD_COUNT: Error = Error::new("ERR Invalid FREQ value, must be >= 0 and <= 255");
        let mut options = Options::default();
        while let Some(option) = args.keyword() {
            match option.as_bytes() {
                b"REPLACE" => options.replace = true,
                b"ABSTTL" => options.absolute = true,
                b"IDLETIME" if options.use_count.is_none() => {
                    options.idle_seconds = Some(args.int()?.try_into().or(Err(BAD_IDLE_TIME))?);
                }
                b"FREQ" if options.idle_seconds.is_none() => {
                    options.use_count = Some(args.int()?.try_into().or(Err(BAD_COUNT))?);
                }
                _ => return Err(Error::SYNTAX),
            }
        }
        Ok(options)
    }

    fn deadline_ms(&self, ttl: &[u8], now_ms: i64) -> Result<Option<i64>> {
        let unit = if self.absolute { TimeUnit::UnixMillis } else { TimeUnit::Millis };
        match super::args::int(ttl)? {
            ..0 => Err(Error::new("ERR Invalid TTL value, must be >= 0")),
            0 => Ok(None),
            ms => {
                unit.deadline_ms(ms, now_ms).map(Some).ok_or_else(|| Error::expire_time("restore"))
            }
        }
    }
}

fn restore(ctx: &mut Context, mut args: Args) -> Result {
    let (key, ttl, payload) = (args.word()?, args.word()?, args.word()?);
    let options = Options::parse(args)?;
    ctx.db.expire_fields(key);
    // The slot removes an expired key now, so that the log has that before the new value.
    if !options.replace && ctx.db.slot(key).exists() {
        return Err(Error::new("BUSYKEY Target key name already exists."));
    }
    let deadline_ms = options.deadline_ms(ttl, ctx.db.now_ms())?;
    let opened = Payload::open(payload)
        .ok_or(Error::new("ERR DUMP payload version or checksum are wrong"))?;
    let value = opened.value(ctx.config).map_err(|problem| match problem {
        Problem::Unsupported(_) => format!("ERR Bad data format: {problem}").into(),
        _ => Error::new("ERR Bad data format"),
    })?;
    ctx.reply.ok();

    if deadline_ms.is_some_and(|deadline_ms| ctx.db.is_past(deadline_ms)) {
        if ctx.db.slot(key).remove("del") {
            ctx.log.record(&[b"DEL", key]);
        }
        return Ok(());
    }
    let mut slot = ctx.db.slot(key);
    slot.restore(value, deadline_ms.map_or(Expiry::Never, Expiry::AtMs));
    slot.set_usage(options.idle_seconds, options.use_count);
    if ctx.log.wanted {
        let deadline = deadline_ms.unwrap_or(0).to_string();
        let head = [b"RESTORE", key, deadline.as_bytes(), payload, b"ABSTTL"];
        ctx.log.record(&[&head, args.rest()].concat());
    }
    Ok(())
}
