//! The loops that bulk bitmap work spends its time in.
//!
//! Each is written once, over fixed-size blocks of words, in a shape that the compiler turns
//! into vector code. [`vectorised`] compiles it for AVX-512 (with VPOPCNTQ), for AVX2 (which
//! counts bits by table shuffles) and for the target's baseline, which on AArch64 is NEON.
#![allow(unsafe_code)]

use std::ops::{BitAnd, BitOr, BitXor, Not};

use super::bitop::Op;
use crate::base::cpu::{Simd, prefetch};

/// Runs `kernel` compiled for the instructions of `simd`. It must be `#[inline(always)]`, and so
/// must all that it calls.
#[inline(always)]
fn vectorised<R>(simd: Simd, kernel: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    {
        use crate::base::cpu::Vectors;

        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
        fn avx2<R>(kernel: impl FnOnce() -> R) -> R {
            kernel()
        }
        #[target_feature(
            enable = "bmi1,bmi2,lzcnt,popcnt,avx512bw,avx512dq,avx512vl,avx512vpopcntdq"
        )]
        fn avx512<R>(kernel: impl FnOnce() -> R) -> R {
            kernel()
        }
        match simd.vectors() {
            // SAFETY: `simd` is proof that the processor has these instructions.
            Vectors::Avx512 => return unsafe { avx512(kernel) },
            // SAFETY: as above.
            Vectors::Avx2 => return unsafe { avx2(kernel) },
            Vectors::Scalar | Vectors::Neon => {}
        }
    }
    let _ = simd;
    kernel()
}

/// How far ahead of its loads a kernel prefetches. Pages mostly lie side by side, so this also
/// reaches into the next one, where the processor's own prefetcher would start afresh.
const READ_AHEAD: usize = 2048;
const BLOCK_WORDS: usize = 16;
const BLOCK_BYTES: usize = BLOCK_WORDS * 8;

/// As many words as two accumulators can keep in AVX2's registers.
#[derive(Clone, Copy, Default)]
struct Block([u64; BLOCK_WORDS]);

impl Block {
    /// The block at byte `at`, with zeros for what lies past the end.
    #[inline(always)]
    fn load(bytes: &[u8], at: usize) -> Block {
        prefetch(bytes.as_ptr().wrapping_add(at + READ_AHEAD));
        prefetch(bytes.as_ptr().wrapping_add(at + READ_AHEAD + 64));
        let rest = bytes.get(at..).unwrap_or_default();
        Block(bytemuck::cast(match rest.first_chunk::<BLOCK_BYTES>() {
            Some(whole) => *whole,
            None => {
                let mut padded = [0; BLOCK_BYTES];
                padded[..rest.len()].copy_from_slice(rest);
                padded
            }
        }))
    }
}

macro_rules! wordwise {
    ($($trait:ident $method:ident),+) => {$(
        impl $trait for Block {
            type Output = Block;
            #[inline(always)]
            fn $method(mut self, other: Block) -> Block {
                for index in 0..BLOCK_WORDS {
                    self.0[index] = self.0[index].$method(other.0[index]);
                }
                self
            }
        }
    )+};
}
wordwise!(BitAnd bitand, BitOr bitor, BitXor bitxor);

impl Not for Block {
    type Output = Block;
    #[inline(always)]
    fn not(self) -> Block {
        self ^ Block([u64::MAX; BLOCK_WORDS])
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

/// The number of set bits.
#[inline]
pub fn count(simd: Simd, bytes: &[u8]) -> u64 {
    vectorised(
        simd,
        #[inline(always)]
        || count_words(bytes),
    )
}

/// How many bytes [`busy_words`] looks at.
pub const GROUP_BYTES: usize = 64 * 8;

/// Bit `n` says whether the `n`-th 8 bytes of a group hold a byte other than `idle`. The group
/// may be short.
#[inline]
pub fn busy_words(simd: Simd, group: &[u8], idle: u8) -> u64 {
    vectorised(
        simd,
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
    vectorised(
        simd,
        #[inline(always)]
        || {
            // Each arm gets its own copy of the loop, with no choice left inside it.
            match op {
                Op::And => combine_blocks(Op::And, sources, out),
                Op::Or => combine_blocks(Op::Or, sources, out),
                Op::Xor => combine_blocks(Op::Xor, sources, out),
                Op::Not => combine_blocks(Op::Not, sources, out),
                Op::Diff => combine_blocks(Op::Diff, sources, out),
                Op::Diff1 => combine_blocks(Op::Diff1, sources, out),
                Op::AndOr => combine_blocks(Op::AndOr, sources, out),
                Op::One => combine_blocks(Op::One, sources, out),
            }
            count_words(out)
        },
    )
}

#[inline(always)]
fn combine_blocks(op: Op, sources: &[&[u8]], out: &mut [u8]) {
    let (blocks, tail) = out.as_chunks_mut::<BLOCK_BYTES>();
    for (index, block) in blocks.iter_mut().enumerate() {
        *block = combine_block(op, sources, index * BLOCK_BYTES);
    }
    if !tail.is_empty() {
        let block = combine_block(op, sources, blocks.len() * BLOCK_BYTES);
        tail.copy_from_slice(&block[..tail.len()]);
    }
}

#[inline(always)]
fn combine_block(op: Op, sources: &[&[u8]], at: usize) -> [u8; BLOCK_BYTES] {
    let first = Block::load(sources[0], at);
    // `rest` folds the other sources; `twice` has the bits that two or more of them share.
    let (mut rest, mut twice) = (Block::default(), Block::default());
    if op == Op::And {
        rest = !rest;
    }
    for source in &sources[1..] {
        let next = Block::load(source, at);
        twice = twice | (rest & next);
        rest = match op {
            Op::And => rest & next,
            Op::Xor => rest ^ next,
            _ => rest | next,
        };
    }
    let block = match op {
        Op::And | Op::AndOr => first & rest,
        Op::Or => first | rest,
        Op::Xor => first ^ rest,
        Op::Not => !first,
        Op::Diff => first & !rest,
        Op::Diff1 => !first & rest,
        Op::One => (first ^ rest) & !twice,
    };
    bytemuck::cast(block.0)
}
