//! The union of several sketches.

use bytemuck::zeroed_box;
use smallvec::SmallVec;

use super::kernels::{self, Packed};
use super::{Buffer, DENSE_LEN, Registers, Sketch, SketchError};
use super::{dense_form, mark_stale, store_registers};
use crate::base::cpu::Simd;

/// The most sketches that are worth reading side by side.
pub const MERGED_TOGETHER: usize = 10;

/// The maximum of two parts, each of which is laid out only if it is needed.
#[derive(Default)]
pub struct Union {
    packed: Option<Packed>,
    unpacked: Option<Box<Registers>>,
    has_dense: bool,
}

impl Union {
    /// Takes in some strings, and reports the first that is not a sound sketch.
    pub fn merge(&mut self, simd: Simd, strings: &[impl AsRef<[u8]>]) -> Result<(), SketchError> {
        let mut dense = SmallVec::<&[u8; DENSE_LEN], MERGED_TOGETHER>::new();
        for string in strings {
            let sketch = Sketch::parse(string.as_ref())?;
            match sketch.as_dense() {
                Some(bytes) => dense.push(bytes),
                None => self.unpacked.get_or_insert_with(zeroed_box).merge(simd, sketch)?,
            }
        }
        if dense.is_empty() {
            return Ok(());
        }
        self.has_dense = true;
        if self.packed.is_some() || kernels::prefers_packed(simd, dense.len()) {
            kernels::raise_packed(simd, self.packed.get_or_insert_default(), &dense);
        } else {
            kernels::merge_dense(simd, self.unpacked.get_or_insert_with(zeroed_box), &dense);
        }
        Ok(())
    }

    pub fn registers(&mut self, simd: Simd) -> &Registers {
        let registers = self.unpacked.get_or_insert_with(zeroed_box);
        if let Some(packed) = &self.packed {
            let mut sketch = [0; DENSE_LEN];
            kernels::write_packed(simd, packed, &mut sketch);
            kernels::merge_dense(simd, registers, &[&sketch]);
        }
        registers
    }

    /// Stores the union in a sketch that has been merged into it. As in Redis, one dense source
    /// makes the result dense.
    pub fn store(&mut self, simd: Simd, sketch: &mut impl Buffer, sparse_max_bytes: usize) {
        if let (Some(packed), None) = (&self.packed, &self.unpacked) {
            kernels::write_packed(simd, packed, dense_form(sketch));
        } else {
            let sparse_max_bytes = (!self.has_dense).then_some(sparse_max_bytes);
            store_registers(simd, sketch, self.registers(simd), sparse_max_bytes);
        }
        mark_stale(sketch.bytes_mut());
    }
}
