//! Strings as integer and floating-point counters.

use super::options::Lifetime;
use super::set::Store;
use crate::base::number::parse_i64;
use crate::commands::common::TimeUnit;
use crate::commands::table::{GROW_FAST, Handler};
use crate::commands::{Args, Command, Context, Error, KeyUse, Result};
use crate::config::Events;
use crate::keyspace::{Expiry, Slot};
use crate::protocol::Reply;
use crate::types::string::float::{FloatText, LongDouble, TEXT_LIMIT};

const fn counter(name: &'static str, arity: i32, handler: Handler) -> Command {
    Command::new(name, arity, GROW_FAST, handler).key(KeyUse::READS_AND_UPDATES)
}

pub const COMMANDS: &[Command] = &[
    counter("incr", 2, |ctx, mut args| add(ctx, args.word()?, 1)).doc("key", "Adds one to an integer."),
    counter("decr", 2, |ctx, mut args| add(ctx, args.word()?, -1)).doc("key", "Takes one from an integer."),
    counter("incrby", 3, |ctx, mut args| add(ctx, args.word()?, args.int()?))
        .doc("key increment", "Adds to an integer."),
    counter("decrby", 3, decrby).doc("key decrement", "Takes from an integer."),
    counter("incrbyfloat", 3, incrbyfloat).doc("key increment", "Adds to a floating-point number."),
    counter("increx", -2, increx).doc(
        "key [BYFLOAT float | BYINT integer] [SATURATE] [LBOUND lowerbound] [UBOUND upperbound] \
         [EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT unix-time-milliseconds | PERSIST] [ENX]",
        "Adds to a number within bounds, sets its deadline, and gives the result and the change.",
    ),
];

/// A kind of number that a string can hold.
trait Number: Copy + PartialOrd {
    const ZERO: Self;
    const EVENT: &'static str;
    /// What is said of a word that is not such a number.
    const MISFIT: &'static str;
    const STEP_TOO_WIDE: Error;

    /// The least and the greatest finite value.
    fn limits() -> (Self, Self);
    fn parse(text: &[u8]) -> Option<Self>;
    fn is_finite(self) -> bool;
    fn checked_add(self, other: Self) -> Option<Self>;
    fn checked_sub(self, other: Self) -> Option<Self>;
    fn to_text(self) -> FloatText;
    fn reply(self, reply: &mut Reply);

    /// `role` names the word in the error.
    #[inline]
    fn read(text: &[u8], role: &str) -> Result<Self> {
        Self::parse(text).ok_or_else(|| format!("ERR {role} {}", Self::MISFIT).into())
    }

    /// The number under a key, or zero if the key is missing.
    #[inline]
    fn held_in(slot: &Slot) -> Result<Self> {
        match slot.string()? {
            None => Ok(Self::ZERO),
            Some(string) if let Some(text) = string.as_flat() => Self::read(text, "value"),
            Some(string) if string.len() < TEXT_LIMIT => Self::read(&string.to_bytes(), "value"),
            Some(_) => Self::read(b"", "value"),
        }
    }
}

impl Number for i64 {
    const ZERO: i64 = 0;
    const EVENT: &'static str = "incrby";
    const MISFIT: &'static str = "is not an integer or out of range";
    const STEP_TOO_WIDE: Error = Error::new("ERR applied increment would overflow");

    fn limits() -> (i64, i64) {
        (i64::MIN, i64::MAX)
    }
    #[inline]
    fn parse(text: &[u8]) -> Option<i64> {
        parse_i64(text)
    }
    fn is_finite(self) -> bool {
        true
    }
    fn checked_add(self, other: i64) -> Option<i64> {
        self.checked_add(other)
    }
    fn checked_sub(self, other: i64) -> Option<i64> {
        self.checked_sub(other)
    }
    fn to_text(self) -> FloatText {
        itoa::Buffer::new().format(self).as_bytes().into()
    }
    fn reply(self, reply: &mut Reply) {
        reply.int(self);
    }
}

impl Number for LongDouble {
    const ZERO: LongDouble = LongDouble::ZERO;
    const EVENT: &'static str = "incrbyfloat";
    const MISFIT: &'static str = "is not a valid float";
    const STEP_TOO_WIDE: Error = Error::new("ERR applied increment would be Infinity");

    fn limits() -> (LongDouble, LongDouble) {
        (-LongDouble::largest(), LongDouble::largest())
    }
    fn parse(text: &[u8]) -> Option<LongDouble> {
        LongDouble::parse(text)
    }
    fn is_finite(self) -> bool {
        self.is_finite()
    }
    fn checked_add(self, other: LongDouble) -> Option<LongDouble> {
        self.checked_add(other)
    }
    fn checked_sub(self, other: LongDouble) -> Option<LongDouble> {
        self.checked_add(-other)
    }
    fn to_text(self) -> FloatText {
        self.to_text()
    }
    fn reply(self, reply: &mut Reply) {
        reply.double_text(&self.to_text());
    }
}

#[inline]
fn add(ctx: &mut Context, key: &[u8], increment: i64) -> Result {
    let mut slot = ctx.db.slot(key);
    let sum = i64::held_in(&slot)?.checked_add(increment).ok_or(Error::OVERFLOW)?;
    slot.set_string(itoa::Buffer::new().format(sum).as_bytes(), Expiry::Keep, i64::EVENT);
    ctx.reply.int(sum);
    Ok(())
}

fn decrby(ctx: &mut Context, mut args: Args) -> Result {
    let (key, decrement) = (args.word()?, args.int()?);
    add(ctx, key, decrement.checked_neg().ok_or(Error::new("ERR decrement would overflow"))?)
}

fn incrbyfloat(ctx: &mut Context, mut args: Args) -> Result {
    let key = args.word()?;
    let mut slot = ctx.db.slot(key);
    let (old, increment) = (LongDouble::held_in(&slot)?, LongDouble::read(args.word()?, "value")?);
    let text = old.checked_add(increment).ok_or(Error::NAN_OR_INFINITY)?.to_text();
    // Recorded as its result, since Redis on another processor rounds differently.
    let store = Store { key, value: &text, expiry: Expiry::Keep, is_late: false };
    store.apply(&mut slot, ctx.log, LongDouble::EVENT);
    ctx.reply.bulk(text);
    Ok(())
}

#[derive(Clone, Copy)]
enum Increment {
    Int(i64),
    Float(LongDouble),
}

/// The options of INCREX besides the increment. None may be given twice.
#[derive(Default)]
struct Bounded<'a> {
    lower: Option<&'a [u8]>,
    upper: Option<&'a [u8]>,
    saturate: bool,
    lifetime: Option<Lifetime<'a>>,
    /// Sets the deadline only of a key that has none.
    first_deadline_only: bool,
}

fn increx(ctx: &mut Context, mut args: Args) -> Result {
    let key = args.word()?;
    let (mut options, mut increment) = (Bounded::default(), None);
    while let Some(option) = args.keyword() {
        let (untimed, first_only) = (options.lifetime.is_none(), options.first_deadline_only);
        let persists = matches!(options.lifetime, Some(Lifetime::Persist));
        match option.as_bytes() {
            b"BYINT" if increment.is_none() => {
                increment = Some(Increment::Int(i64::read(args.word()?, "Increment")?));
            }
            b"BYFLOAT" if increment.is_none() => {
                let float = LongDouble::read(args.word()?, "Increment")?;
                if !float.is_finite() {
                    return Err(Error::new("ERR BYFLOAT increment cannot be Infinity"));
                }
                increment = Some(Increment::Float(float));
            }
            b"LBOUND" if options.lower.is_none() => options.lower = Some(args.word()?),
            b"UBOUND" if options.upper.is_none() => options.upper = Some(args.word()?),
            b"SATURATE" if !options.saturate => options.saturate = true,
            b"ENX" if !first_only && !persists => options.first_deadline_only = true,
            b"PERSIST" if untimed && !first_only => options.lifetime = Some(Lifetime::Persist),
            name if untimed && let Some(unit) = TimeUnit::of_option(name) => {
                options.lifetime = Some(Lifetime::Timed(unit, args.word()?));
            }
            _ => return Err(Error::SYNTAX),
        }
    }
    match increment.unwrap_or(Increment::Int(1)) {
        Increment::Int(increment) => options.add(ctx, key, increment),
        Increment::Float(increment) => options.add(ctx, key, increment),
    }
}

impl Bounded<'_> {
    fn add<N: Number>(&self, ctx: &mut Context, key: &[u8], increment: N) -> Result {
        let (min, max) = N::limits();
        let lower = self.lower.map_or(Ok(min), |word| N::read(word, "LBOUND"))?;
        let upper = self.upper.map_or(Ok(max), |word| N::read(word, "UBOUND"))?;
        if lower > upper {
            return Err(Error::new("ERR LBOUND can't be greater than UBOUND"));
        }
        if self.first_deadline_only && self.lifetime.is_none() {
            return Err(Error::new("ERR ENX flag requires an expiration"));
        }
        let expiry = self.lifetime.unwrap_or(Lifetime::Keep).resolve(ctx.db.now_ms(), "increx")?;
        let mut store = Store::new(ctx, key, b"", expiry);
        let mut slot = ctx.db.slot(key);
        let old = N::held_in(&slot)?;
        if !old.is_finite() {
            return Err(Error::new("ERR value cannot be Infinity"));
        }
        let new = match old.checked_add(increment) {
            Some(sum) if lower <= sum && sum <= upper => Some(sum),
            _ if !self.saturate => None,
            Some(sum) => Some(if sum < lower { lower } else { upper }),
            None => Some(if increment < N::ZERO { lower } else { upper }),
        };
        let step = new.map_or(Some(N::ZERO), |new| new.checked_sub(old)).ok_or(N::STEP_TOO_WIDE)?;
        if let Some(text) = new.map(N::to_text) {
            let had_deadline = slot.deadline_ms().is_some();
            if had_deadline && self.first_deadline_only {
                (store.expiry, store.is_late) = (Expiry::Keep, false);
            }
            Store { value: &text, ..store }.apply(&mut slot, ctx.log, N::EVENT);
            if had_deadline && expiry == Expiry::Never {
                slot.announce(Events::GENERIC, "persist");
            }
        }
        ctx.reply.array(2);
        new.unwrap_or(old).reply(ctx.reply);
        step.reply(ctx.reply);
        Ok(())
    }
}
