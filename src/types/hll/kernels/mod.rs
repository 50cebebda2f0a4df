//! The loops over whole sketches.
//!
//! Each is written twice: plainly in [`scalar`], and in [`vector`] over the [`vector::Lanes`] that
//! each family of instructions provides.
#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(target_arch = "aarch64")]
mod neon;
mod packed;
mod scalar;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod vector;

pub use packed::Packed;

use super::sparse::Place;
use super::{DENSE_LEN, Histogram, REGISTERS, Registers, SketchError};
use crate::base::cpu::{Simd, Vectors};

/// A bit for each register, the first in the low bit of the first word.
type RegisterSet = [u64; REGISTERS / 64];

macro_rules! dispatch {
    ($simd:expr, $kernel:ident($($argument:expr),*)) => {
        match $simd.vectors() {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: a `Simd` proves that the processor has its instructions.
            Vectors::Avx512 => unsafe {
                avx512::enter(#[inline(always)] |lanes| vector::$kernel(lanes, $($argument),*))
            },
            #[cfg(target_arch = "x86_64")]
            // SAFETY: as above.
            Vectors::Avx2 => unsafe {
                avx2::enter(#[inline(always)] |lanes| vector::$kernel(lanes, $($argument),*))
            },
            #[cfg(target_arch = "aarch64")]
            // SAFETY: as above.
            Vectors::Neon => unsafe {
                neon::enter(#[inline(always)] |lanes| vector::$kernel(lanes, $($argument),*))
            },
            _ => scalar::$kernel($($argument),*),
        }
    };
}

/// Raises each register to the highest that any of these dense sketches has.
pub fn merge_dense(simd: Simd, registers: &mut Registers, sketches: &[&[u8; DENSE_LEN]]) {
    dispatch!(simd, merge_dense(registers, sketches))
}

/// Whether [`raise_packed`] is quicker than [`merge_dense`] for this many sketches. AVX-512 unpacks
/// as fast as the cache can deliver.
pub fn prefers_packed(simd: Simd, sketches: usize) -> bool {
    sketches >= 4 && simd.vectors() != Vectors::Avx512
}

/// As [`merge_dense`], without unpacking.
pub fn raise_packed(simd: Simd, packed: &mut Packed, sketches: &[&[u8; DENSE_LEN]]) {
    simd.run(
        #[inline(always)]
        || packed.raise(sketches),
    )
}

/// Writes the body of a dense sketch.
pub fn write_packed(simd: Simd, packed: &Packed, sketch: &mut [u8; DENSE_LEN]) {
    simd.run(
        #[inline(always)]
        || packed.write(sketch),
    )
}

/// Writes a dense body.
pub fn pack(simd: Simd, registers: &Registers, body: &mut [u8]) {
    dispatch!(simd, pack(registers, body))
}

pub fn histogram(simd: Simd, registers: &Registers) -> Histogram {
    dispatch!(simd, histogram(registers))
}

/// The indexes, ascending, at which two sets of registers differ.
pub fn differences(simd: Simd, a: &Registers, b: &Registers) -> impl Iterator<Item = usize> {
    let words = dispatch!(simd, differences(a, b)).into_iter().enumerate();
    words.flat_map(|(nth, word)| SetBits(word).map(move |bit| 64 * nth + bit))
}

/// Finds the run of a sparse body that holds register `index`. Unless `check_all` is set, the
/// body must be known to be sound.
#[inline]
pub fn locate(
    simd: Simd,
    body: &[u8],
    index: usize,
    check_all: bool,
) -> Result<Place, SketchError> {
    dispatch!(simd, locate(body, index, check_all))
}

/// Raises each register to that of a sparse body.
pub fn merge_sparse(simd: Simd, registers: &mut Registers, body: &[u8]) -> Result<(), SketchError> {
    dispatch!(simd, merge_sparse(registers, body))
}

pub fn sparse_histogram(simd: Simd, body: &[u8]) -> Result<Histogram, SketchError> {
    dispatch!(simd, sparse_histogram(body))
}

/// The positions of a word's set bits, ascending.
struct SetBits(u64);

impl Iterator for SetBits {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let bit = std::num::NonZero::new(self.0)?.trailing_zeros();
        self.0 &= self.0 - 1;
        Some(bit as usize)
    }
}
