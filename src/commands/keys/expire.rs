//! Setting, reading and clearing a key's deadline.

use crate::commands::common::TimeUnit::{self, Millis, Seconds, UnixMillis, UnixSeconds};
use crate::commands::table::{Handler, READ_FAST, WRITE_FAST};
use crate::commands::{Args, Command, Context, Error, KeyUse, Keyword, Result, args};

const fn setter(name: &'static str, handler: Handler) -> Command {
    Command::new(name, -3, WRITE_FAST, handler).key(KeyUse::UPDATES)
}

const fn getter(name: &'static str, handler: Handler, summary: &'static str) -> Command {
    Command::new(name, 2, READ_FAST, handler).key(KeyUse::READS).doc("key", summary)
}

pub const COMMANDS: &[Command] = &[
    setter("expire", |ctx, args| expire(ctx, args, Seconds, "expire"))
        .doc("key seconds [NX | XX | GT | LT]", "Makes a key expire after so many seconds."),
    setter("pexpire", |ctx, args| expire(ctx, args, Millis, "pexpire")).doc(
        "key milliseconds [NX | XX | GT | LT]",
        "Makes a key expire after so many milliseconds.",
    ),
    setter("expireat", |ctx, args| expire(ctx, args, UnixSeconds, "expireat"))
        .doc("key unix-time-seconds [NX | XX | GT | LT]", "Makes a key expire at a Unix time."),
    setter("pexpireat", |ctx, args| expire(ctx, args, UnixMillis, "pexpireat")).doc(
        "key unix-time-milliseconds [NX | XX | GT | LT]",
        "Makes a key expire at a Unix time in milliseconds.",
    ),
    getter("ttl", |ctx, args| ttl(ctx, args, Seconds), "Gives the seconds that a key has left."),
    getter(
        "pttl",
        |ctx, args| ttl(ctx, args, Millis),
        "Gives the milliseconds that a key has left.",
    ),
    getter(
        "expiretime",
        |ctx, args| ttl(ctx, args, UnixSeconds),
        "Gives a key's deadline as a Unix time.",
    ),
    getter(
        "pexpiretime",
        |ctx, args| ttl(ctx, args, UnixMillis),
        "Gives a key's deadline in Unix milliseconds.",
    ),
    Command::new("persist", 2, WRITE_FAST, persist)
        .key(KeyUse::UPDATES)
        .doc("key", "Clears a key's deadline."),
];

#[derive(Default)]
struct Conditions {
    has_none: bool,
    has_one: bool,
    later: bool,
    sooner: bool,
}

impl Conditions {
    fn parse(words: &[&[u8]]) -> Result<Conditions> {
        let mut given = Conditions::default();
        for word in words {
            match Keyword::new(word).as_bytes() {
                b"NX" => given.has_none = true,
                b"XX" => given.has_one = true,
                b"GT" => given.later = true,
                b"LT" => given.sooner = true,
                _ => return Err(Error::quoting("ERR Unsupported option ", word, "")),
            }
        }
        if given.has_none && (given.has_one || given.later || given.sooner) {
            return Err(Error::new(
                "ERR NX and XX, GT or LT options at the same time are not compatible",
            ));
        }
        if given.later && given.sooner {
            return Err(Error::new("ERR GT and LT options at the same time are not compatible"));
        }
        Ok(given)
    }

    /// No deadline counts as later than any.
    fn allow(&self, old_ms: Option<i64>, new_ms: i64) -> bool {
        match old_ms {
            None => !self.has_one && !self.later,
            Some(old_ms) => {
                !self.has_none
                    && (!self.later || new_ms > old_ms)
                    && (!self.sooner || new_ms < old_ms)
            }
        }
    }
}

fn expire(ctx: &mut Context, mut args: Args, unit: TimeUnit, name: &str) -> Result {
    let (key, amount) = (args.word()?, args.word()?);
    let conditions = Conditions::parse(args.rest())?;
    let deadline_ms = unit.deadline_ms(args::int(amount)?, ctx.db.now_ms());
    let deadline_ms = deadline_ms.ok_or_else(|| Error::expire_time(name))?;
    let is_past = ctx.db.is_past(deadline_ms);
    let mut slot = ctx.db.slot(key);
    let applies = slot.exists() && conditions.allow(slot.deadline_ms(), deadline_ms);
    if applies && is_past {
        slot.remove("del");
        ctx.log.record(&[b"DEL", key]);
    } else if applies {
        slot.set_deadline(Some(deadline_ms));
        ctx.log.record(&[b"PEXPIREAT", key, itoa::Buffer::new().format(deadline_ms).as_bytes()]);
    }
    ctx.reply.flag(applies);
    Ok(())
}

fn ttl(ctx: &mut Context, mut args: Args, unit: TimeUnit) -> Result {
    let left_ms = |deadline_ms: i64| deadline_ms.saturating_sub(ctx.db.now_ms()).max(0);
    let rounded = |ms: i64| ms / 1000 + i64::from(ms % 1000 >= 500);
    ctx.reply.int(match (ctx.db.inspect(args.word()?).map(|entry| entry.deadline_ms()), unit) {
        (None, _) => -2,
        (Some(None), _) => -1,
        (Some(Some(deadline_ms)), Seconds) => rounded(left_ms(deadline_ms)),
        (Some(Some(deadline_ms)), Millis) => left_ms(deadline_ms),
        (Some(Some(deadline_ms)), UnixSeconds) => rounded(deadline_ms),
        (Some(Some(deadline_ms)), UnixMillis) => deadline_ms,
    });
    Ok(())
}

fn persist(ctx: &mut Context, mut args: Args) -> Result {
    let mut slot = ctx.db.slot(args.word()?);
    let had_deadline = slot.deadline_ms().is_some();
    if had_deadline {
        slot.set_deadline(None);
    }
    ctx.reply.flag(had_deadline);
    Ok(())
}
