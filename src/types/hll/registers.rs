//! The working form of a sketch.

use super::{REGISTERS, Sketch, SketchError, estimate, kernels};
use crate::base::cpu::Simd;

/// One byte a register, each below 64.
#[derive(Clone, Debug, PartialEq, Eq, bytemuck::Zeroable)]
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
        if let Some(dense) = sketch.as_dense() {
            kernels::merge_dense(simd, self, &[dense]);
            Ok(())
        } else {
            kernels::merge_sparse(simd, self, sketch.body())
        }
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
