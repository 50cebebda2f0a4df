//! Conditions on a key's present value, for compare-and-set and compare-and-delete.

use std::mem::discriminant;

use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use crate::commands::table::{READ_FAST, WRITE_FAST};
use crate::commands::{Args, Command, Context, Error, KeyUse, Keyword, Result};
use crate::keyspace::Slot;
use crate::types::string::StrRef;

pub const COMMANDS: &[Command] = &[
    Command::new("digest", 2, READ_FAST, digest)
        .key(KeyUse::READS)
        .doc("key", "Gives the XXH3 hash of a string, in hexadecimal."),
    Command::new("delex", -2, WRITE_FAST, delex)
        .key(KeyUse::DELETES_FROM)
        .exact_keys(delex_key)
        .doc(
            "key [IFEQ value | IFNE value | IFDEQ digest | IFDNE digest]",
            "Deletes a key if its value, or the digest of it, passes a test.",
        ),
];

/// A comparison of a string, or of its digest, with a given word.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Test {
    by_digest: bool,
    wants_equal: bool,
}

impl Test {
    pub fn of_option(keyword: &[u8]) -> Option<Test> {
        let (by_digest, wants_equal) = match keyword {
            b"IFEQ" => (false, true),
            b"IFNE" => (false, false),
            b"IFDEQ" => (true, true),
            b"IFDNE" => (true, false),
            _ => return None,
        };
        Some(Test { by_digest, wants_equal })
    }

    /// A missing string equals nothing.
    fn passes(self, string: Option<StrRef>, word: &[u8]) -> Result<bool> {
        let equal = match string {
            None => false,
            Some(string) if !self.by_digest => string.equals(word),
            Some(string) if word.len() == DIGEST_LEN => {
                digest_of(string).eq_ignore_ascii_case(word)
            }
            Some(_) => return Err(Error::new("ERR must be exactly 16 hexadecimal characters")),
        };
        Ok(equal == self.wants_equal)
    }
}

#[derive(Clone, Copy)]
pub enum Condition<'a> {
    Missing,
    Exists,
    Passes(Test, &'a [u8]),
}

impl Condition<'_> {
    #[inline]
    pub fn holds(self, slot: &Slot) -> Result<bool> {
        match self {
            Condition::Missing => Ok(!slot.exists()),
            Condition::Exists => Ok(slot.exists()),
            Condition::Passes(test, word) => test.passes(slot.string()?, word),
        }
    }

    /// Whether both come from the same option.
    pub fn is_like(self, other: Condition) -> bool {
        match (self, other) {
            (Condition::Passes(test, _), Condition::Passes(other_test, _)) => test == other_test,
            _ => discriminant(&self) == discriminant(&other),
        }
    }
}

const DIGEST_LEN: usize = 16;

fn digest_of(string: StrRef) -> [u8; DIGEST_LEN] {
    let hash = string.as_flat().map(xxh3_64).unwrap_or_else(|| {
        let mut hasher = Xxh3Default::new();
        string.for_each_slice(|slice| hasher.update(slice));
        hasher.digest()
    });
    let mut text = [0; DIGEST_LEN];
    hex::encode_to_slice(hash.to_be_bytes(), &mut text).expect("two digits for each byte");
    text
}

fn digest(ctx: &mut Context, mut args: Args) -> Result {
    ctx.reply.bulk_or_null(ctx.db.string(args.word()?)?.map(digest_of));
    Ok(())
}

fn delex_key(words: &[&[u8]], visit: &mut dyn FnMut(usize, KeyUse)) {
    let is_test = |word: &&[u8]| Test::of_option(Keyword::new(word).as_bytes()).is_some();
    visit(1, if words[2..].iter().any(is_test) { KeyUse::DELETES_FROM } else { KeyUse::REMOVES });
}

fn delex(ctx: &mut Context, mut args: Args) -> Result {
    let key = args.word()?;
    let mut slot = ctx.db.slot(key);
    let doomed = match *args.rest() {
        [] => true,
        [_, _] if !slot.exists() => false,
        [option, word] => {
            let string = slot.string().map_err(|_| {
                Error::new("ERR Key should be of string type if conditions are specified")
            })?;
            Test::of_option(Keyword::new(option).as_bytes())
                .ok_or(Error::new("ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE"))?
                .passes(string, word)?
        }
        _ => return Err(Error::arity("delex")),
    };
    let is_removed = doomed && slot.remove("del");
    if is_removed {
        ctx.log.record(&[b"DEL", key]);
    }
    ctx.reply.flag(is_removed);
    Ok(())
}
