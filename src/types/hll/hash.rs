//! From an element to a register and a rank, with the hash and seed that the format fixes.

use super::{INDEX_BITS, MAX_RANK, REGISTERS};

/// The claim that register `index` is at least `rank`.
#[derive(Clone, Copy, Debug)]
pub struct Observation {
    pub index: usize,
    pub rank: u8,
}

impl Observation {
    #[inline]
    pub fn of(element: &[u8]) -> Observation {
        Observation::from_hash(murmur64a(element))
    }

    #[inline]
    pub fn from_hash(hash: u64) -> Observation {
        let rest = hash >> INDEX_BITS | 1 << (MAX_RANK - 1);
        Observation { index: hash as usize % REGISTERS, rank: rest.trailing_zeros() as u8 + 1 }
    }
}

/// Austin Appleby's MurmurHash64A, reading little-endian words on every processor.
#[inline]
fn murmur64a(bytes: &[u8]) -> u64 {
    const SEED: u64 = 0xadc8_3b19;
    let multiply = |word: u64| word.wrapping_mul(0xc6a4_a793_5bd1_e995);
    let fold = |word: u64| word ^ word >> 47;

    let (words, tail) = bytes.as_chunks::<8>();
    let mut hash = SEED ^ multiply(bytes.len() as u64);
    for word in words {
        hash = multiply(hash ^ multiply(fold(multiply(u64::from_le_bytes(*word)))));
    }
    if !tail.is_empty() {
        let word = match bytes.last_chunk::<8>() {
            Some(last) => u64::from_le_bytes(*last) >> (64 - 8 * tail.len()),
            None => tail.iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte)),
        };
        hash = multiply(hash ^ word);
    }
    fold(multiply(fold(hash)))
}
