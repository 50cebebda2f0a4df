//! The dense body: six bits a register, packed from the low bit of the first byte upwards.

use super::{Observation, REGISTERS};

pub const BODY_LEN: usize = REGISTERS * 6 / 8;
const MASK: u16 = 63;

/// The first of two bytes that hold a register, and the register's shift within them.
#[inline]
fn window(index: usize) -> (usize, usize) {
    let at = (index * 6 / 8).min(BODY_LEN - 2);
    (at, index * 6 - at * 8)
}

#[inline]
pub fn get(body: &[u8], index: usize) -> u8 {
    let (at, shift) = window(index);
    (u16::from_le_bytes([body[at], body[at + 1]]) >> shift & MASK) as u8
}

#[inline]
pub fn raise(body: &mut [u8], seen: Observation) {
    let (at, shift) = window(seen.index);
    let pair = u16::from_le_bytes([body[at], body[at + 1]]);
    let old = pair & MASK << shift;
    let new = old.max(u16::from(seen.rank) << shift);
    body[at..at + 2].copy_from_slice(&(pair ^ old | new).to_le_bytes());
}
