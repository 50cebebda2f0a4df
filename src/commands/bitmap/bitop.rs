//! Bitwise operations over several strings.

use smallvec::SmallVec;

use crate::commands::table::{GROW, READ};
use crate::commands::{Args, Command, Context, Error, KeyUse, Keys, Result};
use crate::keyspace::{Expiry, Keyspace, ValueRef};
use crate::types::string::StrRef;
use crate::types::string::bitop::Op;

pub const COMMANDS: &[Command] = &[
    Command::new("bitop", -4, GROW, bitop)
        .keys(Keys::at(2), KeyUse::OVERWRITES)
        .keys(Keys::from(3), KeyUse::READS)
        .doc(
            "<AND | OR | XOR | NOT | DIFF | DIFF1 | ANDOR | ONE> destkey key [key ...]",
            "Combines strings bit by bit and stores the result.",
        ),
    Command::new("bitopcount", -3, READ, bitopcount).keys(Keys::from(2), KeyUse::READS).doc(
        "<AND | OR | XOR | NOT | DIFF | DIFF1 | ANDOR | ONE> key [key ...]",
        "Counts the set bits that BITOP would store, and stores nothing.",
    ),
];

const OPERATORS: [(&str, Op); 8] = [
    ("AND", Op::And),
    ("OR", Op::Or),
    ("XOR", Op::Xor),
    ("NOT", Op::Not),
    ("DIFF", Op::Diff),
    ("DIFF1", Op::Diff1),
    ("ANDOR", Op::AndOr),
    ("ONE", Op::One),
];

type Sources<'a> = SmallVec<StrRef<'a>, 8>;

/// Reads the operator, and checks that it suits this many sources.
#[inline]
fn operator(word: &[u8], sources: usize, command: &str) -> Result<Op> {
    let named = OPERATORS.iter().find(|(name, _)| word.eq_ignore_ascii_case(name.as_bytes()));
    let &(name, op) = named.ok_or(Error::SYNTAX)?;
    let needed = match (op, sources) {
        (Op::Not, 2..) => "a single source key",
        (Op::Diff | Op::Diff1 | Op::AndOr, 1) => "at least two source keys",
        _ => return Ok(op),
    };
    Err(format!("ERR {command} {name} must be called with {needed}.").into())
}

#[inline]
fn read_sources<'a>(db: &'a Keyspace, keys: &[&[u8]]) -> Result<Sources<'a>> {
    keys.iter().for_each(|key| db.prefetch(key));
    let mut sources = Sources::new();
    for key in keys {
        sources.push(db.string(key)?.unwrap_or_default());
    }
    Ok(sources)
}

fn bitop(ctx: &mut Context, mut args: Args) -> Result {
    let (word, destination, keys) = (args.word()?, args.word()?, args.rest());
    let op = operator(word, keys.len(), "BITOP")?;
    let sources = read_sources(ctx.db, keys)?;
    let len = sources.iter().map(|source| source.len()).max().unwrap_or(0);
    let result =
        if sources.iter().all(|source| source.as_flat().is_some()) || keys.contains(&destination) {
            let result = op.apply(&sources, None);
            drop(sources);
            result
        } else {
            // Nothing can fail from here on, so the old result may give up its pages to the new.
            drop(sources);
            let spare = ctx.db.slot(destination).recycle_string(len);
            let source = |key: &&[u8]| match ctx.db.peek(key).map(|entry| entry.value()) {
                Some(ValueRef::Str(string)) => string,
                _ => StrRef::default(),
            };
            op.apply(&keys.iter().map(source).collect::<Sources>(), spare)
        };

    match len {
        0 => _ = ctx.db.slot(destination).remove("del"),
        _ => ctx.db.slot(destination).set(result, Expiry::Never, "set"),
    }
    ctx.reply.count(len);
    Ok(())
}

fn bitopcount(ctx: &mut Context, mut args: Args) -> Result {
    let op = operator(args.word()?, args.len(), "BITOPCOUNT")?;
    ctx.reply.int(op.count(&read_sources(ctx.db, args.rest())?) as i64);
    Ok(())
}
