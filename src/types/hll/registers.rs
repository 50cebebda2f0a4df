//! The working form of a sketch, in which unions are taken.

use smallvec::SmallVec;

use super::{DENSE_LEN, REGISTERS, Sketch, SketchError, estimate, kernels};
use crate::base::cpu::Simd;

/// The most sketches that are worth reading side by side.
pub const MERGED_TOGETHER: usize = 16;

/// Fewer dense sketches than this are quicker to merge one by one.
const FEWEST_TOGETHER: usize = 6;

/// One byte a register, each below 64.
#[derive(Clone, Debug, PartialEq, Eq)]
#[repr(align(64))]
pub struct Registers(pub(super) [u8; REGISTERS]);

impl Registers {
    #[inline]
    pub fn new() -> Registers {
        Registers([0; REGISTERS])
    }

    pub fn values(&self) -> &[u8] {
        &self.0
    }

    /// Raises each register to the sketch's. After an error, some may have been raised.
    pub fn merge(&mut self, simd: Simd, sketch: Sketch) -> Result<(), SketchError> {
        if sketch.is_dense() {
            kernels::merge_dense(simd, self, sketch.body());
            Ok(())
        } else {
            kernels::merge_sparse(simd, self, sketch.body())
        }
    }

    /// The same for many sketches, which is quicker than one by one.
    pub fn merge_all<'a>(
        &mut self,
        simd: Simd,
        sketches: &[Sketch<'a>],
    ) -> Result<(), SketchError> {
        let as_dense = |sketch: &Sketch<'a>| sketch.0.try_into().ok().filter(|_| sketch.is_dense());
        let dense: SmallVec<[&[u8; DENSE_LEN]; MERGED_TOGETHER]> =
            sketches.iter().filter_map(as_dense).collect();
        let together = dense.len() >= FEWEST_TOGETHER;
        if together {
            kernels::merge_several(simd, self, &dense);
        }
        let mut others = sketches.iter().filter(|sketch| !(together && sketch.is_dense()));
        others.try_for_each(|&sketch| self.merge(simd, sketch))
    }

    /// Estimates the number of distinct elements.
    pub fn count(&self, simd: Simd) -> Result<i64, SketchError> {
        estimate::count(&kernels::histogram(simd, self))
    }
}

impl Default for Registers {
    fn default() -> Registers {
        Registers::new()
    }
}
