//! The loops that bulk bitmap work spends its time in.
//!
//! Each is written once and compiled for AVX-512 (with VPOPCNTQ), for AVX2 (which counts bits by
//! table shuffles) and for the target's baseline, which on AArch64 is NEON. The compiler
//! vectorises the search by itself; counts and bit operations name their vectors, as a [`Block`].
#![allow(unsafe_code)]

use std::ops::{BitAnd, BitOr, BitXor};

use wide::u64x2;

use super::bitop::Op;
#[cfg(target_arch = "x86_64")]
use crate::base::cpu::Vectors;
use crate::base::cpu::{Simd, prefetch};

/// Defines a [`Block`] made of one type of vector, given its operations.
macro_rules! block {
    ($name:ident, $vector:ty, $and:path, $or:path, $xor:path, $add_ones:path) => {
        #[derive(Clone, Copy)]
        pub struct $name([$vector; 128 / size_of::<$vector>()]);

        impl crate::types::string::kernels::Block for $name {
            #[inline(always)]
            fn from_bytes(bytes: [u8; 128]) -> Self {
                // SAFETY: any bytes are a valid vector of integers.
                unsafe { std::mem::transmute::<[u8; 128], Self>(bytes) }
            }

            #[inline(always)]
            fn to_bytes(self) -> [u8; 128] {
                // SAFETY: vectors of integers have no padding.
                unsafe { std::mem::transmute::<Self, [u8; 128]>(self) }
            }

            #[inline(always)]
            #[allow(unused_unsafe)]
            fn add_ones(mut self, of: Self) -> Self {
                // SAFETY: as for the operators below.
                self.0[0] = unsafe { $add_ones(self.0[0], of.0) };
                self
            }
        }

        block!(@each $name BitAnd bitand $and);
        block!(@each $name BitOr bitor $or);
        block!(@each $name BitXor bitxor $xor);
    };
    (@each $name:ident $trait:ident $method:ident $operation:path) => {
        impl std::ops::$trait for $name {
            type Output = Self;

            #[inline(always)]
            #[allow(unused_unsafe, clippy::needless_range_loop)]
            fn $method(mut self, other: Self) -> Self {
                for index in 0..self.0.len() {
                    // SAFETY: only `with_blocks` names a type of block, and only for a processor
                    // that has its instructions.
                    self.0[index] = unsafe { $operation(self.0[index], other.0[index]) };
                }
                self
            }
        }
    };
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    block!(Avx2Block, __m256i, _mm256_and_si256, _mm256_or_si256, _mm256_xor_si256, add_ones_256);
    block!(Avx512Block, __m512i, _mm512_and_si512, _mm512_or_si512, _mm512_xor_si512, add_ones_512);

    /// Looks each half byte up in a table.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn add_ones_256(sums: __m256i, vectors: [__m256i; 4]) -> __m256i {
        const ONES: [u8; 16] = [0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4];
        let (table, zero) = (bytemuck::cast([ONES; 2]), _mm256_setzero_si256());
        let mut by_byte = zero;
        for vector in vectors {
            for half in [vector, _mm256_srli_epi16::<4>(vector)] {
                let half = _mm256_and_si256(half, _mm256_set1_epi8(15));
                by_byte = _mm256_add_epi8(by_byte, _mm256_shuffle_epi8(table, half));
            }
        }
        _mm256_add_epi64(sums, _mm256_sad_epu8(by_byte, zero))
    }

    #[inline]
    #[target_feature(enable = "avx512f,avx512vpopcntdq")]
    fn add_ones_512(sums: __m512i, [a, b]: [__m512i; 2]) -> __m512i {
        _mm512_add_epi64(sums, _mm512_add_epi64(_mm512_popcnt_epi64(a), _mm512_popcnt_epi64(b)))
    }
}

block!(BaselineBlock, u64x2, BitAnd::bitand, BitOr::bitor, BitXor::bitxor, add_ones_128);

#[inline(always)]
fn add_ones_128(sums: u64x2, vectors: [u64x2; 8]) -> u64x2 {
    sums + u64x2::from_array([count_words(bytemuck::bytes_of(&vectors)), 0])
}

/// How far ahead of its loads a kernel prefetches. Pages mostly lie side by side, so this also
/// reaches into the next one, where the processor's own prefetcher would start afresh.
const READ_AHEAD: usize = 2048;
const BLOCK_BYTES: usize = 128;

/// As many bytes as two accumulators can keep in AVX2's registers.
trait Block: Copy + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self> {
    fn from_bytes(bytes: [u8; BLOCK_BYTES]) -> Self;

    fn to_bytes(self) -> [u8; BLOCK_BYTES];

    /// Adds the number of ones in a block to this one's 64-bit words, to whichever is quickest.
    fn add_ones(self, of: Self) -> Self;

    /// The sum of the 64-bit words.
    #[inline(always)]
    fn total(self) -> u64 {
        bytemuck::cast::<_, [u64; BLOCK_BYTES / 8]>(self.to_bytes()).iter().sum()
    }

    /// The block at byte `at`, with zeros for what lies past the end.
    #[inline(always)]
    fn load(bytes: &[u8], at: usize) -> Self {
        prefetch(bytes.as_ptr().wrapping_add(at + READ_AHEAD));
        prefetch(bytes.as_ptr().wrapping_add(at + READ_AHEAD + 64));
        let mut padded;
        let whole = match bytes.get(at..).unwrap_or_default() {
            rest if let Some(whole) = rest.first_chunk() => whole,
            rest => {
                padded = [0; BLOCK_BYTES];
                padded[..rest.len()].copy_from_slice(rest);
                &padded
            }
        };
        Self::from_bytes(*whole)
    }
}

#[inline(always)]
fn count_words(bytes: &[u8]) -> u64 {
    let (words, tail) = bytes.as_chunks::<8>();
    let mut ones = 0;
    for word in words {
        ones += u64::from(u64::from_ne_bytes(*word).count_ones());
    }
    for byte in tail {
        ones += u64::from(byte.count_ones());
    }
    ones
}

/// Calls a function that is generic over a [`Block`], compiled for the family that `simd` proves.
macro_rules! with_blocks {
    ($simd:expr, $kernel:ident($($argument:expr),*)) => {
        match $simd.vectors() {
            #[cfg(target_arch = "x86_64")]
            Vectors::Avx512 => $simd.run(#[inline(always)] || $kernel::<x86::Avx512Block>($($argument),*)),
            #[cfg(target_arch = "x86_64")]
            Vectors::Avx2 => $simd.run(#[inline(always)] || $kernel::<x86::Avx2Block>($($argument),*)),
            _ => $kernel::<BaselineBlock>($($argument),*),
        }
    };
}

/// The number of set bits.
#[inline]
pub fn count(simd: Simd, bytes: &[u8]) -> u64 {
    with_blocks!(simd, count_blocks(bytes))
}

#[inline(always)]
fn count_blocks<B: Block>(bytes: &[u8]) -> u64 {
    let (blocks, tail) = bytes.as_chunks();
    if blocks.is_empty() {
        return count_words(tail);
    }
    let mut sums = B::from_bytes([0; BLOCK_BYTES]);
    for block in blocks {
        sums = sums.add_ones(B::from_bytes(*block));
    }
    sums.total() + count_words(tail)
}

/// How many bytes [`busy_words`] looks at.
pub const GROUP_BYTES: usize = 64 * 8;

/// Bit `n` says whether the `n`-th 8 bytes of a group hold a byte other than `idle`. The group
/// may be short.
#[inline]
pub fn busy_words(simd: Simd, group: &[u8], idle: u8) -> u64 {
    simd.run(
        #[inline(always)]
        || {
            let idle_word = u64::from_ne_bytes([idle; 8]);
            let (words, tail) = group.as_chunks::<8>();
            let mut busy = 0;
            for (index, word) in words.iter().enumerate() {
                busy |= u64::from(u64::from_ne_bytes(*word) != idle_word) << index;
            }
            if tail.iter().any(|&byte| byte != idle) {
                busy |= 1 << words.len();
            }
            busy
        },
    )
}

/// Fills `out` with `op` of the sources, each padded with zeros, and counts the bits it set.
/// All sources are read side by side, which keeps many cache misses in flight.
pub fn combine(simd: Simd, op: Op, sources: &[&[u8]], out: &mut [u8]) -> u64 {
    match *sources {
        // With their number known, the sources stay in registers.
        [a, b] => with_blocks!(simd, combine_as(op, &[a, b], out)),
        [a, b, c] => with_blocks!(simd, combine_as(op, &[a, b, c], out)),
        _ => with_blocks!(simd, combine_as(op, sources, out)),
    }
}

#[inline(always)]
fn combine_as<B: Block>(op: Op, sources: &[&[u8]], out: &mut [u8]) -> u64 {
    // Each arm gets its own copy of the loop, with no choice left inside it.
    match op {
        Op::And => combine_blocks::<B>(Op::And, sources, out),
        Op::Or => combine_blocks::<B>(Op::Or, sources, out),
        Op::Xor => combine_blocks::<B>(Op::Xor, sources, out),
        Op::Not => combine_blocks::<B>(Op::Not, sources, out),
        Op::Diff => combine_blocks::<B>(Op::Diff, sources, out),
        Op::Diff1 => combine_blocks::<B>(Op::Diff1, sources, out),
        Op::AndOr => combine_blocks::<B>(Op::AndOr, sources, out),
        Op::One => combine_blocks::<B>(Op::One, sources, out),
    }
}

/// Counting in the same loop fills the time that it spends waiting for memory.
#[inline(always)]
fn combine_blocks<B: Block>(op: Op, sources: &[&[u8]], out: &mut [u8]) -> u64 {
    let (blocks, tail) = out.as_chunks_mut::<BLOCK_BYTES>();
    let (mut at, mut sums) = (0, B::from_bytes([0; BLOCK_BYTES]));
    for block in blocks {
        let combined = combine_block::<B>(op, sources, at);
        (*block, sums) = (combined.to_bytes(), sums.add_ones(combined));
        at += BLOCK_BYTES;
    }
    if !tail.is_empty() {
        tail.copy_from_slice(&combine_block::<B>(op, sources, at).to_bytes()[..tail.len()]);
    }
    sums.total() + count_words(tail)
}

#[inline(always)]
fn combine_block<B: Block>(op: Op, sources: &[&[u8]], at: usize) -> B {
    let (zeros, ones) = (B::from_bytes([0; BLOCK_BYTES]), B::from_bytes([0xff; BLOCK_BYTES]));
    let first = B::load(sources[0], at);
    // `rest` folds the other sources; `twice` has the bits that two or more of them share.
    let (mut rest, mut twice) = (if matches!(op, Op::And) { ones } else { zeros }, zeros);
    for source in &sources[1..] {
        let next = B::load(source, at);
        twice = twice | (rest & next);
        rest = match op {
            Op::And => rest & next,
            Op::Xor => rest ^ next,
            _ => rest | next,
        };
    }
    match op {
        Op::And | Op::AndOr => first & rest,
        Op::Or => first | rest,
        Op::Xor => first ^ rest,
        Op::Not => first ^ ones,
        Op::Diff => first & (rest ^ ones),
        Op::Diff1 => (first ^ ones) & rest,
        Op::One => (first ^ rest) & (twice ^ ones),
    }
}
