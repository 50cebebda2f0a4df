//! The arguments of the commands that take `FIELDS numfields field ...`.
//!
//! Redis has three grammars for them, each with its own error texts. In two of them the options
//! may stand on either side of the fields.

use crate::commands::common::TimeUnit;
use crate::commands::{Args, Context, Error, Keyword, Result};
use crate::persistence::rdb::MAX_FIELD_DEADLINE_MS;

/// Redis keeps a field's deadline in 46 bits, and must be able to load ours.
const MAX_DEADLINE_MS: i64 = (1 << 46) - 1;

const MAX_FIELDS: i64 = i32::MAX as i64;
const FIELDS_TWICE: Error = Error::new("ERR FIELDS keyword specified multiple times");
const NO_FIELDS: Error = Error::new("ERR missing FIELDS argument");
const TOO_FEW_FIELDS: Error = Error::new("ERR wrong number of arguments");

pub type Words<'a> = &'a [&'a [u8]];

fn unknown(word: &[u8]) -> Error {
    Error::quoting("ERR unknown argument: ", word, "")
}

pub fn deadline_ms(args: &mut Args, unit: TimeUnit, ctx: &Context, command: &str) -> Result<i64> {
    let amount = args.int()?;
    if amount < 0 {
        return Err(Error::new("ERR invalid expire time, must be >= 0"));
    }
    // A loaded field may have a later deadline than a client can give, and its effects repeat it.
    let latest_ms = if ctx.is_replayed { MAX_FIELD_DEADLINE_MS } else { MAX_DEADLINE_MS };
    let deadline_ms = unit.deadline_ms(amount, ctx.db.now_ms()).filter(|&ms| ms <= latest_ms);
    deadline_ms.ok_or_else(|| Error::expire_time(command))
}

/// The fields of a command that has no options.
pub fn only_fields(mut args: Args<'_>) -> Result<Words<'_>> {
    if !args.take("FIELDS") {
        return Err(Error::new(
            "ERR Mandatory argument FIELDS is missing or not at the right position",
        ));
    }
    let count =
        args.int_or(1..=i64::MAX, Error::new("ERR Number of fields must be a positive integer"))?;
    if count as usize != args.len() {
        return Err(Error::new("ERR The `numfields` parameter must match the number of arguments"));
    }
    Ok(args.rest())
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Condition {
    HasNone,
    HasOne,
    Later,
    Sooner,
}

impl Condition {
    pub fn allows(self, old_ms: Option<i64>, new_ms: i64) -> bool {
        match self {
            Condition::HasNone => old_ms.is_none(),
            Condition::HasOne => old_ms.is_some(),
            Condition::Later => old_ms.is_some_and(|old_ms| new_ms > old_ms),
            Condition::Sooner => old_ms.is_none_or(|old_ms| new_ms < old_ms),
        }
    }
}

/// What follows the time in HEXPIRE and its kin.
pub fn conditional_fields(mut args: Args<'_>) -> Result<(Option<Condition>, Words<'_>)> {
    let (mut fields, mut condition, mut is_conflicting) = (None, None, false);
    while let Some(word) = args.optional() {
        let given = match Keyword::new(word).as_bytes() {
            b"NX" => Condition::HasNone,
            b"XX" => Condition::HasOne,
            b"GT" => Condition::Later,
            b"LT" => Condition::Sooner,
            b"FIELDS" if fields.is_some() => return Err(FIELDS_TWICE),
            b"FIELDS" if args.len() < 2 => {
                return Err(Error::new(
                    "ERR FIELDS requires at least numfields and one field argument",
                ));
            }
            b"FIELDS" => {
                let bad_count = Error::new("ERR Parameter `numFields` should be greater than 0");
                let count = args.int_or(1..=MAX_FIELDS, bad_count)?;
                fields = Some(args.words(count as usize).or(Err(TOO_FEW_FIELDS))?);
                continue;
            }
            _ => return Err(unknown(word)),
        };
        is_conflicting |= condition.replace(given).is_some_and(|earlier| earlier != given);
    }
    let fields = fields.ok_or(NO_FIELDS)?;
    if is_conflicting {
        return Err(Error::new("ERR Multiple condition flags specified"));
    }
    Ok((condition, fields))
}

/// The options of HGETEX and HSETEX.
#[derive(Default)]
pub struct Extended<'a> {
    /// For HSETEX, each field is followed by its value.
    pub fields: Words<'a>,
    pub deadline_ms: Option<i64>,
    /// PERSIST for HGETEX, KEEPTTL for HSETEX: the opposite of what each does unasked.
    pub is_reversed: bool,
    /// FXX if true, FNX if false.
    pub must_exist: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extending {
    Get,
    Set,
}

impl<'a> Extended<'a> {
    pub fn parse(mut args: Args<'a>, extending: Extending, ctx: &Context) -> Result<Extended<'a>> {
        let (command, reversal, words_per_field) = match extending {
            Extending::Get => ("hgetex", "PERSIST", 1),
            Extending::Set => ("hsetex", "KEEPTTL", 2),
        };
        let mut parsed = Extended::default();
        while let Some(word) = args.optional() {
            let keyword = Keyword::new(word);
            match (keyword.as_bytes(), TimeUnit::of_option(keyword.as_bytes())) {
                (b"FIELDS", _) if !parsed.fields.is_empty() => return Err(FIELDS_TWICE),
                (b"FIELDS", _) if args.is_empty() => return Err(Error::arity(command)),
                (b"FIELDS", _) => {
                    let count =
                        args.int_or(1..=MAX_FIELDS, Error::new("ERR invalid number of fields"))?;
                    parsed.fields =
                        args.words(count as usize * words_per_field).or(Err(TOO_FEW_FIELDS))?;
                }
                (option @ (b"FNX" | b"FXX"), _) if extending == Extending::Set => {
                    if parsed.must_exist.replace(option == b"FXX").is_some() {
                        return Err(Error::new(
                            "ERR Only one of FXX or FNX arguments can be specified",
                        ));
                    }
                }
                (option, None) if option != reversal.as_bytes() => return Err(unknown(word)),
                _ if parsed.deadline_ms.is_some() || parsed.is_reversed => {
                    let choices = format!("EX, PX, EXAT, PXAT or {reversal}");
                    return Err(
                        format!("ERR Only one of {choices} arguments can be specified").into()
                    );
                }
                (_, None) => parsed.is_reversed = true,
                (_, Some(_)) if args.is_empty() => {
                    return Err(Error::new("ERR missing expire time"));
                }
                (_, Some(unit)) => {
                    parsed.deadline_ms = Some(deadline_ms(&mut args, unit, ctx, command)?);
                }
            }
        }
        if parsed.fields.is_empty() { Err(NO_FIELDS) } else { Ok(parsed) }
    }
}
