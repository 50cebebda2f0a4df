//! The check behind `PFSELFTEST`: that this build, on this processor, counts rightly.

use super::{Buffer, EMPTY, HEADER_LEN, REGISTERS, Registers, Sketch, SketchError};
use super::{add, dense, make_dense, write_dense};
use crate::base::cpu::Simd;

/// Says what failed, if anything did. It is kept to milliseconds, as every client waits for it.
pub fn self_test(simd: Simd, sparse_max_bytes: usize) -> Result<(), &'static str> {
    let check = || -> Result<_, SketchError> {
        Ok(if !registers_survive_packing(simd)? {
            Err("registers changed when they were packed")
        } else if !counts_are_close(simd, sparse_max_bytes)? {
            Err("the counts are wrong")
        } else {
            Ok(())
        })
    };
    check().unwrap_or(Err("a sketch was damaged"))
}

fn registers_survive_packing(simd: Simd) -> Result<bool, SketchError> {
    let mut rng = fastrand::Rng::new();
    let written = Registers(std::array::from_fn(|_| rng.u8(..64)));
    let mut sketch = EMPTY.to_vec();
    write_dense(simd, &mut sketch, &written);
    let mut read = Registers::new();
    read.merge(simd, Sketch::parse(sketch.bytes())?)?;
    let body = &sketch[HEADER_LEN..];
    Ok(read == written && (0..REGISTERS).all(|index| dense::get(body, index) == written.0[index]))
}

/// Feeds one sketch that starts sparse and one that starts dense, with the two sets of kernels.
fn counts_are_close(simd: Simd, sparse_max_bytes: usize) -> Result<bool, SketchError> {
    const THREE_STANDARD_ERRORS: f64 = 3.0 * 0.0081;
    let (mut sparse, mut dense) = (EMPTY.to_vec(), EMPTY.to_vec());
    make_dense(Simd::SCALAR, &mut dense)?;
    let mut added = 0u64;
    for total in [1, 10, 100, 1_000, 10_000, 100_000] {
        let elements = Vec::from_iter((added..total).map(u64::to_le_bytes));
        for sketch in [&mut sparse, &mut dense] {
            add(simd, sketch, elements.iter().map(|element| &element[..]), sparse_max_bytes)?;
        }
        added = total;
        let count = Sketch::parse(&sparse)?.count(simd)?;
        if count != Sketch::parse(&dense)?.count(Simd::SCALAR)?
            || (count as f64 / total as f64 - 1.0).abs() > THREE_STANDARD_ERRORS
        {
            return Ok(false);
        }
    }
    Ok(true)
}
