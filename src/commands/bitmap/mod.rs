//! The bitmap commands, which see a string as bits.

mod bit;
mod bitop;
mod field;
mod search;

use super::{Command, Context, Error, Result};
use crate::base::number::parse_i64;

pub const COMMANDS: &[&[Command]] =
    &[bit::COMMANDS, search::COMMANDS, bitop::COMMANDS, field::COMMANDS];

const BAD_OFFSET: Error = Error::new("ERR bit offset is not an integer or out of range");

/// Reads the offset of a bit in the longest string allowed, given in units of `unit_bits`.
#[inline]
fn bit_offset(ctx: &Context, word: &[u8], unit_bits: u64) -> Result<u64> {
    let offset =
        parse_i64(word).and_then(|units| u64::try_from(units).ok()?.checked_mul(unit_bits));
    offset.filter(|offset| offset / 8 < ctx.max_string_len() as u64).ok_or(BAD_OFFSET)
}
