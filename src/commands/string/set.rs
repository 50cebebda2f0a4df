//! Replacing whole strings.

use super::condition::{Condition, Test};
use super::get::reply_string;
use super::options::{Grammar, Lifetime, Options};
use crate::base::number::parse_i64;
use crate::commands::common::TimeUnit;
use crate::commands::table::{GROW, GROW_BRIEF, GROW_FAST};
use crate::commands::{Args, Command, Context, Effects, Error, KeyUse, Keys, Keyword, Result};
use crate::config::Events;
use crate::keyspace::{Expiry, Slot};

const PAIRS: Keys = Keys::Range { first: 1, last: -1, step: 2 };
const CREATES: KeyUse = KeyUse::OW.union(KeyUse::INSERT);

pub const COMMANDS: &[Command] = &[
    Command::new("set", -3, GROW_BRIEF, set).key(KeyUse::READS_AND_UPDATES).exact_keys(set_key).doc(
        "key value [NX | XX | IFEQ value | IFNE value | IFDEQ digest | IFDNE digest] [GET] \
         [EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT unix-time-milliseconds | KEEPTTL]",
        "Stores a string in place of whatever a key holds.",
    ),
    Command::new("setnx", 3, GROW_FAST, msetnx).key(CREATES).doc("key value", "Stores a string if the key is missing."),
    Command::new("setex", 4, GROW_BRIEF, |ctx, args| setex(ctx, args, TimeUnit::Seconds, "setex"))
        .key(KeyUse::OVERWRITES)
        .doc("key seconds value", "Stores a string that expires after so many seconds."),
    Command::new("psetex", 4, GROW_BRIEF, |ctx, args| setex(ctx, args, TimeUnit::Millis, "psetex"))
        .key(KeyUse::OVERWRITES)
        .doc("key milliseconds value", "Stores a string that expires after so many milliseconds."),
    Command::new("getset", 3, GROW_FAST, getset)
        .key(KeyUse::READS_AND_UPDATES)
        .doc("key value", "Stores a string and gives the one that it replaces."),
    Command::new("mset", -3, GROW, mset)
        .keys(PAIRS, KeyUse::OVERWRITES)
        .doc("key value [key value ...]", "Stores several strings at once."),
    Command::new("msetnx", -3, GROW, msetnx)
        .keys(PAIRS, CREATES)
        .doc("key value [key value ...]", "Stores several strings, if all of the keys are missing."),
    Command::new("msetex", -4, GROW, msetex).keys(Keys::Unknown, KeyUse::OVERWRITES).exact_keys(counted_pairs).doc(
        "numkeys key value [key value ...] [NX | XX] \
         [EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT unix-time-milliseconds | KEEPTTL]",
        "Stores several strings with one deadline.",
    ),
];

/// SET reveals the old value only with GET, and looks at it only for a condition.
fn set_key(words: &[&[u8]], visit: &mut dyn FnMut(usize, KeyUse)) {
    let options = || words[3..].iter().map(|word| Keyword::new(word));
    let usage = if options().any(|option| option.as_bytes() == b"GET") {
        KeyUse::READS_AND_UPDATES
    } else if options().any(|option| Test::of_option(option.as_bytes()).is_some()) {
        KeyUse::UPDATES
    } else {
        KeyUse::OVERWRITES
    };
    visit(1, usage);
}

fn counted_pairs(words: &[&[u8]], visit: &mut dyn FnMut(usize, KeyUse)) {
    let count = parse_i64(words[1]).unwrap_or(0).max(0) as usize;
    (2..words.len()).step_by(2).take(count).for_each(|at| visit(at, KeyUse::OVERWRITES));
}

/// A string to store, with its effect recorded as a SET that means the same at any later time.
pub struct Store<'a> {
    pub key: &'a [u8],
    pub value: &'a [u8],
    pub expiry: Expiry,
    /// The deadline has passed, so the key goes instead.
    pub is_late: bool,
}

impl<'a> Store<'a> {
    #[inline]
    pub fn new(ctx: &Context, key: &'a [u8], value: &'a [u8], expiry: Expiry) -> Store<'a> {
        let is_late = matches!(expiry, Expiry::AtMs(deadline_ms) if ctx.db.is_past(deadline_ms));
        Store { key, value, expiry, is_late }
    }

    #[inline]
    pub fn apply(&self, slot: &mut Slot, log: &mut Effects, event: &'static str) {
        let Store { key, value, expiry, is_late } = *self;
        if is_late {
            if slot.remove("del") {
                log.record(&[b"DEL", key]);
            }
            return;
        }
        slot.set_string(value, expiry, event);
        match expiry {
            Expiry::Never => log.record(&[b"SET", key, value]),
            Expiry::Keep => log.record(&[b"SET", key, value, b"KEEPTTL"]),
            Expiry::AtMs(deadline_ms) => {
                slot.announce(Events::GENERIC, "expire");
                if log.wanted {
                    let mut digits = itoa::Buffer::new();
                    log.record(&[
                        b"SET",
                        key,
                        value,
                        b"PXAT",
                        digits.format(deadline_ms).as_bytes(),
                    ]);
                }
            }
        }
    }
}

fn set(ctx: &mut Context, mut args: Args) -> Result {
    let (key, value) = (args.word()?, args.word()?);
    if args.is_empty() {
        ctx.db.slot(key).set_string(value, Expiry::Never, "set");
        ctx.reply.ok();
        return Ok(());
    }
    let options = Options::parse(args, Grammar::Set)?;
    let store = Store::new(ctx, key, value, options.expiry(ctx.db.now_ms(), "set")?);
    if options.get {
        reply_string(ctx.reply, ctx.db.string(key)?);
    }
    let mut slot = ctx.db.slot(key);
    let allowed = options.condition.map_or(Ok(true), |condition| condition.holds(&slot))?;
    if allowed {
        store.apply(&mut slot, ctx.log, "set");
    }
    match (options.get, allowed) {
        (true, _) => {}
        (false, true) => ctx.reply.ok(),
        (false, false) => ctx.reply.null(),
    }
    Ok(())
}

fn setex(ctx: &mut Context, mut args: Args, unit: TimeUnit, name: &str) -> Result {
    let key = args.word()?;
    let expiry = Lifetime::Timed(unit, args.word()?).resolve(ctx.db.now_ms(), name)?;
    Store::new(ctx, key, args.word()?, expiry).apply(&mut ctx.db.slot(key), ctx.log, "set");
    ctx.reply.ok();
    Ok(())
}

fn getset(ctx: &mut Context, mut args: Args) -> Result {
    let key = args.word()?;
    reply_string(ctx.reply, ctx.db.string(key)?);
    ctx.db.slot(key).set_string(args.word()?, Expiry::Never, "set");
    Ok(())
}

type Pairs<'a> = &'a [[&'a [u8]; 2]];

/// Splits words into keys and values, and starts loading the keys.
#[inline]
fn pairs<'a>(ctx: &Context, words: &'a [&'a [u8]], command: &str) -> Result<Pairs<'a>> {
    let (pairs, []) = words.as_chunks() else { return Err(Error::arity(command)) };
    pairs[1..].iter().for_each(|[key, _]| ctx.db.prefetch(key));
    Ok(pairs)
}

fn all_meet(ctx: &Context, pairs: Pairs, condition: Condition) -> bool {
    pairs
        .iter()
        .all(|[key, _]| ctx.db.peek(key).is_some() == matches!(condition, Condition::Exists))
}

fn set_all(ctx: &mut Context, pairs: Pairs) {
    for [key, value] in pairs {
        ctx.db.slot(key).set_string(value, Expiry::Never, "set");
    }
}

fn mset(ctx: &mut Context, args: Args) -> Result {
    set_all(ctx, pairs(ctx, args.rest(), "mset")?);
    ctx.reply.ok();
    Ok(())
}

fn msetnx(ctx: &mut Context, args: Args) -> Result {
    let pairs = pairs(ctx, args.rest(), "msetnx")?;
    let allowed = all_meet(ctx, pairs, Condition::Missing);
    if allowed {
        set_all(ctx, pairs);
    }
    ctx.reply.flag(allowed);
    Ok(())
}

fn msetex(ctx: &mut Context, mut args: Args) -> Result {
    let count = args.int_or(1..=i32::MAX.into(), Error::new("ERR invalid numkeys value"))?;
    let words = args
        .words(count as usize * 2)
        .map_err(|_| Error::new("ERR wrong number of key-value pairs"))?;
    let options = Options::parse(args, Grammar::MsetEx)?;
    let expiry = options.expiry(ctx.db.now_ms(), "msetex")?;
    let pairs = pairs(ctx, words, "msetex")?;
    let allowed = options.condition.is_none_or(|condition| all_meet(ctx, pairs, condition));
    if allowed {
        for [key, value] in pairs {
            Store::new(ctx, key, value, expiry).apply(&mut ctx.db.slot(key), ctx.log, "set");
        }
    }
    ctx.reply.flag(allowed);
    Ok(())
}
