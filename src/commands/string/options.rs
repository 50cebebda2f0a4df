//! The options that SET, MSETEX, GETEX and INCREX share.

use std::mem::discriminant;

use super::condition::{Condition, Test};
use crate::commands::common::TimeUnit;
use crate::commands::{Args, Error, Result, args};
use crate::keyspace::Expiry;

/// What an option says of the key's deadline.
#[derive(Clone, Copy)]
pub enum Lifetime<'a> {
    /// The amount is read late, as Redis checks all of the syntax first.
    Timed(TimeUnit, &'a [u8]),
    Keep,
    Persist,
}

impl Lifetime<'_> {
    #[inline]
    pub fn resolve(self, now_ms: i64, command: &str) -> Result<Expiry> {
        match self {
            Lifetime::Keep => Ok(Expiry::Keep),
            Lifetime::Persist => Ok(Expiry::Never),
            Lifetime::Timed(unit, amount) => {
                let amount = args::int(amount)?;
                let deadline_ms = unit.deadline_ms(amount, now_ms).filter(|_| amount > 0);
                deadline_ms.map(Expiry::AtMs).ok_or_else(|| Error::expire_time(command))
            }
        }
    }

    fn is_like(self, other: Lifetime) -> bool {
        match (self, other) {
            (Lifetime::Timed(unit, _), Lifetime::Timed(other_unit, _)) => unit == other_unit,
            _ => discriminant(&self) == discriminant(&other),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Grammar {
    Set,
    MsetEx,
    GetEx,
}

#[derive(Default)]
pub struct Options<'a> {
    pub condition: Option<Condition<'a>>,
    pub lifetime: Option<Lifetime<'a>>,
    pub get: bool,
}

impl<'a> Options<'a> {
    /// An option may be repeated, and the last wins; two that exclude each other are an error.
    #[inline]
    pub fn parse(mut args: Args<'a>, grammar: Grammar) -> Result<Options<'a>> {
        use Grammar::{GetEx, MsetEx, Set};
        let mut options = Options::default();
        while let Some(option) = args.keyword() {
            match (option.as_bytes(), grammar) {
                (b"NX", Set | MsetEx) => options.require(Condition::Missing)?,
                (b"XX", Set | MsetEx) => options.require(Condition::Exists)?,
                (b"GET", Set) => options.get = true,
                (b"KEEPTTL", Set | MsetEx) => options.live(Lifetime::Keep)?,
                (b"PERSIST", GetEx) => options.live(Lifetime::Persist)?,
                (name, _) if let Some(unit) = TimeUnit::of_option(name) => {
                    options.live(Lifetime::Timed(unit, args.word()?))?;
                }
                (name, Set) if let Some(test) = Test::of_option(name) => {
                    options.require(Condition::Passes(test, args.word()?))?;
                }
                _ => return Err(Error::SYNTAX),
            }
        }
        Ok(options)
    }

    fn require(&mut self, condition: Condition<'a>) -> Result {
        match self.condition.replace(condition) {
            Some(earlier) if !earlier.is_like(condition) => Err(Error::SYNTAX),
            _ => Ok(()),
        }
    }

    fn live(&mut self, lifetime: Lifetime<'a>) -> Result {
        match self.lifetime.replace(lifetime) {
            Some(earlier) if !earlier.is_like(lifetime) => Err(Error::SYNTAX),
            _ => Ok(()),
        }
    }

    /// The expiry of a value that replaces another.
    #[inline]
    pub fn expiry(&self, now_ms: i64, command: &str) -> Result<Expiry> {
        self.lifetime.unwrap_or(Lifetime::Persist).resolve(now_ms, command)
    }
}
