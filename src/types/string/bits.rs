//! Bits in a plain run of bytes, most significant first.

use std::ops::{ControlFlow, Range};

use super::kernels::{self, GROUP_BYTES};
use crate::base::cpu::Simd;

/// A byte with every bit equal to `bit`.
#[inline]
pub const fn fill_byte(bit: bool) -> u8 {
    if bit { 0xff } else { 0 }
}

/// The bit at `offset`; clear past the end.
#[inline]
pub fn get(bytes: &[u8], offset: usize) -> bool {
    bytes.get(offset / 8).is_some_and(|byte| byte & (0x80 >> (offset % 8)) != 0)
}

/// Loading a mask is quicker than a shift by a variable, which is slow without BMI2.
const MASKS: [u8; 8] = [0x80, 0x40, 0x20, 0x10, 8, 4, 2, 1];

#[inline]
pub fn flip(bytes: &mut [u8], offset: usize) {
    bytes[offset / 8] ^= MASKS[offset % 8];
}

/// With no branch, for a condition that cannot be predicted.
#[inline]
pub fn flip_if(bytes: &mut [u8], offset: usize, condition: bool) {
    bytes[offset / 8] ^= MASKS[offset % 8] * u8::from(condition);
}

#[inline]
pub fn count(bytes: &[u8]) -> u64 {
    kernels::count(Simd::active(), bytes)
}

/// The set bits in a range that is not empty.
#[inline]
pub fn count_range(bytes: &[u8], range: Range<usize>) -> u64 {
    let (first, last) = (range.start / 8, (range.end - 1) / 8);
    let before = bytes[first] & !(0xff >> (range.start % 8));
    let after = bytes[last] & (0x7f >> ((range.end - 1) % 8));
    count(&bytes[first..=last]) - u64::from(before.count_ones() + after.count_ones())
}

/// Whether at most `limit` bits equal `bit`. It stops early, so ordinary text costs little.
pub fn at_most(bytes: &[u8], bit: bool, limit: usize) -> bool {
    let mut found = 0;
    bytes.chunks(GROUP_BYTES).all(|group| {
        let ones = count(group) as usize;
        found += if bit { ones } else { group.len() * 8 - ones };
        found <= limit
    })
}

/// The word at byte `at`, with a one wherever the bytes have `bit`.
#[inline]
fn matches_at(bytes: &[u8], at: usize, bit: bool) -> u64 {
    let idle = fill_byte(!bit);
    let rest = &bytes[at..];
    let word = rest
        .first_chunk()
        .copied()
        .unwrap_or_else(|| std::array::from_fn(|index| rest.get(index).copied().unwrap_or(idle)));
    u64::from_be_bytes(word) ^ u64::from_ne_bytes([idle; 8])
}

/// Visits, in order, the offsets from `start` on whose bit equals `bit`.
#[inline]
pub fn each<B>(
    bytes: &[u8],
    start: usize,
    bit: bool,
    mut visit: impl FnMut(usize) -> ControlFlow<B>,
) -> ControlFlow<B> {
    let mut visit_word = |at: usize, mut word: u64| {
        while word != 0 {
            let index = word.leading_zeros();
            word ^= 1 << (63 - index);
            visit(at * 8 + index as usize)?;
        }
        ControlFlow::Continue(())
    };
    let first = start / 8;
    if first < bytes.len() {
        visit_word(first, matches_at(bytes, first, bit) & (u64::MAX >> (start % 8)))?;
    }
    for group_at in (first + 8..bytes.len()).step_by(GROUP_BYTES) {
        let group = &bytes[group_at..bytes.len().min(group_at + GROUP_BYTES)];
        let mut busy = kernels::busy_words(Simd::active(), group, fill_byte(!bit));
        while busy != 0 {
            let at = group_at + busy.trailing_zeros() as usize * 8;
            busy &= busy - 1;
            visit_word(at, matches_at(bytes, at, bit))?;
        }
    }
    ControlFlow::Continue(())
}

/// The last clear bit at or before `offset`, which is inside the bytes.
pub fn last_zero(bytes: &[u8], offset: usize) -> Option<usize> {
    let last = offset / 8;
    let zeros = !bytes[last] >> (7 - offset % 8);
    if zeros != 0 {
        return Some(offset - zeros.trailing_zeros() as usize);
    }
    bytes[..last].chunks(GROUP_BYTES).enumerate().rev().find_map(|(index, group)| {
        let word = kernels::busy_words(Simd::active(), group, 0xff).checked_ilog2()? as usize * 8;
        let zeros = matches_at(group, word, false);
        Some((index * GROUP_BYTES + word) * 8 + 63 - zeros.trailing_zeros() as usize)
    })
}
