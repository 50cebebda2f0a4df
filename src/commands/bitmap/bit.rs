//! Single bits.

use super::bit_offset;
use crate::base::number::parse_i64;
use crate::commands::table::{GROW_BRIEF, READ, READ_FAST};
use crate::commands::{Args, Command, Context, Error, KeyUse, Result};
use crate::keyspace::ValueRef;

pub const COMMANDS: &[Command] = &[
    Command::new("setbit", 4, GROW_BRIEF, setbit)
        .key(KeyUse::READS_AND_UPDATES)
        .prefetch(prefetch_bit::<2>)
        .doc("key offset value", "Sets or clears a bit and gives what it was."),
    Command::new("getbit", 3, READ_FAST, getbit)
        .key(KeyUse::READS)
        .prefetch(prefetch_bit::<2>)
        .doc("key offset", "Gives a bit."),
    Command::new("bitstreak", 3, READ, bitstreak)
        .key(KeyUse::READS)
        .prefetch(prefetch_bit::<2>)
        .doc("key offset", "Gives the length of the run of ones that ends at an offset."),
];

/// Starts loading the bit whose offset is word `AT`.
pub fn prefetch_bit<const AT: usize>(value: ValueRef, words: &[&[u8]]) {
    if let ValueRef::Str(string) = value
        && let Some(offset) = words.get(AT).and_then(|word| parse_i64(word))
    {
        string.prefetch(offset as u64);
    }
}

fn setbit(ctx: &mut Context, mut args: Args) -> Result {
    let (key, offset) = (args.word()?, bit_offset(ctx, args.word()?, 1)?);
    let bit = match args.word()? {
        [digit @ (b'0' | b'1')] => *digit == b'1',
        _ => return Err(Error::new("ERR bit is not an integer or out of range")),
    };
    let mut string = ctx.db.write_string(key, "setbit")?;
    let grows = string.view().is_none_or(|string| string.bit_len() <= offset);
    let old = string.grow(offset as usize / 8 + 1).set_bit(offset, bit);
    string.changed(grows | (old != bit));
    ctx.reply.flag(old);
    Ok(())
}

fn getbit(ctx: &mut Context, mut args: Args) -> Result {
    let (key, offset) = (args.word()?, bit_offset(ctx, args.word()?, 1)?);
    ctx.reply.flag(ctx.db.string(key)?.unwrap_or_default().bit(offset));
    Ok(())
}

fn bitstreak(ctx: &mut Context, mut args: Args) -> Result {
    let (key, offset) = (args.word()?, bit_offset(ctx, args.word()?, 1)?);
    ctx.reply.int(ctx.db.string(key)?.unwrap_or_default().streak(offset) as i64);
    Ok(())
}
