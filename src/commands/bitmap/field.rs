//! Integers packed into a string.

use smallvec::SmallVec;

use super::bit::prefetch_bit;
use super::{BAD_OFFSET, bit_offset};
use crate::base::number::parse_i64;
use crate::commands::table::{GROW_BRIEF, READ_FAST};
use crate::commands::{Args, Command, Context, Effects, Error, KeyUse, Result, args};
use crate::types::string::MAX_LEN;
use crate::types::string::field::{Field, FieldType, Overflow};

pub const COMMANDS: &[Command] = &[
    Command::new("bitfield", -2, GROW_BRIEF, |ctx, args| bitfield(ctx, args, true))
        .key(KeyUse::READS_AND_UPDATES)
        .exact_keys(bitfield_key)
        .prefetch(prefetch_bit::<4>)
        .doc(
            "key [GET encoding offset | SET encoding offset value | INCRBY encoding offset increment \
             | OVERFLOW <WRAP | SAT | FAIL> ...]",
            "Reads, sets and adds to integers of any width at any bit offset.",
        ),
    Command::new("bitfield_ro", -2, READ_FAST, |ctx, args| bitfield(ctx, args, false))
        .key(KeyUse::READS)
        .prefetch(prefetch_bit::<4>)
        .doc("key [GET encoding offset ...]", "Reads integers of any width at any bit offset."),
];

/// Read permission is enough for a BITFIELD that only gets.
fn bitfield_key(words: &[&[u8]], visit: &mut dyn FnMut(usize, KeyUse)) {
    let mut args = Args::new(words, 2);
    while let Some(verb) = args.keyword() {
        match verb.as_bytes() {
            b"GET" if args.words(2).is_ok() => {}
            b"OVERFLOW" if args.word().is_ok() => {}
            _ => return visit(1, KeyUse::READS_AND_UPDATES),
        }
    }
    visit(1, KeyUse::READS);
}

const BAD_TYPE: Error = Error::new(
    "ERR Invalid bitfield type. Use something like i16 u8. Note that u64 is not supported but i64 is.",
);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verb {
    Get,
    Set,
    Add,
}

struct Operation {
    verb: Verb,
    field: Field,
    operand: i64,
    overflow: Overflow,
    /// Where the operand is among the command's words.
    position: usize,
}

type Operations = SmallVec<Operation, 4>;

#[inline]
fn parse_field(ctx: &Context, kind: &[u8], offset: &[u8]) -> Result<Field> {
    let [sign @ (b'i' | b'u'), width @ ..] = kind else { return Err(BAD_TYPE) };
    let kind =
        parse_i64(width).and_then(|width| FieldType::new(*sign == b'i', width)).ok_or(BAD_TYPE)?;
    let bit_offset = match offset {
        [b'#', index @ ..] => bit_offset(ctx, index, kind.width())?,
        _ => bit_offset(ctx, offset, 1)?,
    };
    Ok(Field { kind, bit_offset })
}

#[inline]
fn parse(ctx: &Context, mut args: Args, operations: &mut Operations) -> Result {
    let mut overflow = Overflow::default();
    while !args.is_empty() {
        if args.take("OVERFLOW") {
            let modes =
                [("WRAP", Overflow::Wrap), ("SAT", Overflow::Saturate), ("FAIL", Overflow::Fail)];
            args.peek().ok_or(Error::SYNTAX)?;
            overflow = args
                .one_of(&modes)
                .map_err(|_| Error::new("ERR Invalid OVERFLOW type specified"))?;
            continue;
        }
        let verb = args.one_of(&[("GET", Verb::Get), ("SET", Verb::Set), ("INCRBY", Verb::Add)])?;
        let words = args.words(if verb == Verb::Get { 2 } else { 3 })?;
        let field = parse_field(ctx, words[0], words[1])?;
        if verb != Verb::Get && field.end_byte() > MAX_LEN {
            return Err(BAD_OFFSET);
        }
        let mut operand = words.get(2).map_or(Ok(0), |word| args::int(word))?;
        if ctx.is_replayed && (verb, overflow) == (Verb::Set, Overflow::Saturate) {
            operand = field.kind.saturate_as_redis(operand);
        }
        let position = args.all().len() - args.len() - 1;
        operations.push(Operation { verb, field, operand, overflow, position });
    }
    Ok(())
}

fn bitfield(ctx: &mut Context, mut args: Args, may_write: bool) -> Result {
    let key = args.word()?;
    let mut operations = Operations::new();
    parse(ctx, args, &mut operations)?;
    ctx.reply.array(operations.len());
    let writes = operations.iter().filter(|operation| operation.verb != Verb::Get);
    let Some(min_len) = writes.map(|operation| operation.field.end_byte()).max() else {
        let string = ctx.db.string(key)?.unwrap_or_default();
        operations.iter().for_each(|operation| ctx.reply.int(operation.field.get(string)));
        return Ok(());
    };
    if !may_write {
        return Err(Error::new("ERR BITFIELD_RO only supports the GET subcommand"));
    }
    let mut guard = ctx.db.write_string(key, "setbit")?;
    // The string grows to hold every field that is to be written, even one whose write fails.
    let mut changed = guard.view().is_none_or(|string| string.len() < min_len);
    let mut string = guard.grow(min_len);
    for &Operation { verb, field, operand, overflow, .. } in &operations {
        if verb == Verb::Get {
            ctx.reply.int(field.get(string.view()));
            continue;
        }
        let base = |old| if verb == Verb::Add { i128::from(old) } else { 0 };
        match field
            .update(&mut string, |old| field.kind.fit(base(old) + i128::from(operand), overflow))
        {
            Some((old, new)) => {
                changed |= old != new;
                ctx.reply.int(if verb == Verb::Add { new } else { old });
            }
            None => ctx.reply.null(),
        }
    }
    guard.changed(changed);
    if changed && ctx.log.wanted {
        record_clamped(ctx.log, args.all(), &operations);
    }
    Ok(())
}

/// Redis can saturate a negative value to the upper bound. So that it replays our log right, a
/// SET of that kind is recorded with the value that it stored.
fn record_clamped(log: &mut Effects, words: &[&[u8]], operations: &[Operation]) {
    let clamped = operations.iter().filter_map(|operation| {
        let &Operation { verb, field, operand, overflow, position } = operation;
        let at_risk = verb == Verb::Set && overflow == Overflow::Saturate && operand < 0;
        let stored = field
            .kind
            .fit(operand.into(), overflow)
            .filter(|&stored| at_risk && stored != operand)?;
        Some((position, stored.to_string()))
    });
    let clamped: Vec<_> = clamped.collect();
    if !clamped.is_empty() {
        let mut words = words.to_vec();
        for (position, stored) in &clamped {
            words[*position] = stored.as_bytes();
        }
        log.record(&words);
    }
}
