//! Counting and finding bits.

use std::ops::{ControlFlow, Range};

use crate::commands::common::Scan;
use crate::commands::string::{is_reversed, window};
use crate::commands::table::READ;
use crate::commands::{Args, Command, Context, Error, KeyUse, Result, args};
use crate::types::string::StrRef;

pub const COMMANDS: &[Command] = &[
    Command::new("bitcount", -2, READ, bitcount).key(KeyUse::READS).doc(
        "key [start end [BYTE | BIT]]",
        "Counts the set bits of a string or of a range of it.",
    ),
    Command::new("bitpos", -3, READ, bitpos)
        .key(KeyUse::READS)
        .doc("key bit [start [end [BYTE | BIT]]]", "Finds the first set or clear bit."),
    Command::new("bitscan", -3, READ, bitscan).key(KeyUse::READS).doc(
        "key cursor [COUNT count]",
        "Gives the offsets of set bits, ascending, a page at a time.",
    ),
];

/// The most offsets in a page of BITSCAN, whatever its COUNT: a few bytes can hold 2^32 ones.
const MAX_PAGE: usize = 1 << 24;

/// Reads the optional unit of a range, as its number of bits.
#[inline]
fn unit_bits(mut args: Args) -> Result<u64> {
    if args.is_empty() { Ok(8) } else { args.one_of(&[("BYTE", 8), ("BIT", 1)]) }
}

#[inline]
fn bit_range(string: StrRef, start: i64, end: i64, unit_bits: u64) -> Range<u64> {
    let units = window(start, end, string.bit_len() >> unit_bits.ilog2());
    units.start * unit_bits..units.end * unit_bits
}

fn bitcount(ctx: &mut Context, mut args: Args) -> Result {
    let key = args.word()?;
    let (start, end, unit) = match args.len() {
        0 => (0, -1, 8),
        2 | 3 => (args.int()?, args.int()?, unit_bits(args)?),
        _ => return Err(Error::SYNTAX),
    };
    let string = ctx.db.string(key)?.unwrap_or_default();
    let range = if is_reversed(start, end) { 0..0 } else { bit_range(string, start, end, unit) };
    ctx.reply.int(string.count_ones(range) as i64);
    Ok(())
}

fn bitpos(ctx: &mut Context, mut args: Args) -> Result {
    let key = args.word()?;
    let bit = match args.int()? {
        bit @ (0 | 1) => bit == 1,
        _ => return Err(Error::new("ERR The bit argument must be 1 or 0.")),
    };
    if args.len() > 3 {
        return Err(Error::SYNTAX);
    }
    let start = args.optional().map_or(Ok(0), args::int)?;
    // Redis checks the unit before the end.
    let (end, unit) = (args.optional(), unit_bits(args)?);
    let end = end.map(args::int).transpose()?;
    let found = match ctx.db.string(key)? {
        None => (!bit).then_some(0),
        Some(string) => {
            let range = bit_range(string, start, end.unwrap_or(-1), unit);
            // With no end given, the string counts as followed by zeros.
            let open_ended = end.is_none() && !range.is_empty();
            string.find(range.start..range.end + u64::from(open_ended), bit)
        }
    };
    ctx.reply.int(found.map_or(-1, |offset| offset as i64));
    Ok(())
}

fn bitscan(ctx: &mut Context, mut args: Args) -> Result {
    let (key, cursor) = (args.word()?, Scan::cursor(args.word()?)?);
    let mut count = 10;
    while args.take("COUNT") {
        count = match args.int()? {
            count @ 1.. => MAX_PAGE.min(count as usize),
            _ => return Err(Error::SYNTAX),
        };
    }
    args.finish()?;
    let string = ctx.db.string(key)?.unwrap_or_default();
    let (place, mut written) = (ctx.reply.defer(), 0);
    // The next cursor is the first one left out, so the last page is known to be the last.
    let left_out = string.each_one(cursor, |offset| {
        if written == count {
            return ControlFlow::Break(offset);
        }
        written += 1;
        ctx.reply.int(offset as i64);
        ControlFlow::Continue(())
    });
    ctx.reply
        .resolve(place, |reply| Scan::header(reply, left_out.break_value().unwrap_or(0), written));
    Ok(())
}
