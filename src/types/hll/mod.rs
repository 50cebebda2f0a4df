//! HyperLogLog sketches, in the bytes of a string.
//!
//! An element's hash picks one of 16,384 registers and a rank, which is `k` with probability
//! 2^-k. Each register keeps the highest rank it has seen, so the registers say how many distinct
//! elements there were (to 0.81%), and the union of two sketches is their maximum.
//!
//! The bytes are Redis's, so that a sketch moves either way by `GET` and `SET`:
//!
//! | Bytes | Meaning |
//! | --- | --- |
//! | 0..4 | `HYLL` |
//! | 4 | 0 for [`dense`], 1 for [`sparse`] |
//! | 5..8 | unused, and kept as found |
//! | 8..16 | the last count, little-endian; the top bit is set when it is stale |
//! | 16.. | the registers |
//!
//! Any string can be offered as a sketch. Whatever reads a sparse body checks all of it, and
//! every write comes after that check.

mod dense;
mod estimate;
mod hash;
mod joint;
mod kernels;
mod registers;
mod self_test;
mod sparse;
#[cfg(test)]
mod tests;
mod union;

use crate::base::cpu::{self, Simd};
use hash::Observation;
pub use joint::{Intersection, intersection};
pub use registers::Registers;
pub use self_test::self_test;
pub use union::{MERGED_TOGETHER, Union};

const INDEX_BITS: u32 = 14;
const REGISTERS: usize = 1 << INDEX_BITS;
/// The rank of a hash whose bits above the index are all zero.
const MAX_RANK: usize = 64 - INDEX_BITS as usize + 1;

pub const HEADER_LEN: usize = 16;
const DENSE_LEN: usize = HEADER_LEN + dense::BODY_LEN;
/// No longer string is a sound sketch: the longest opcode has two bytes and covers a register.
const MAX_LEN: usize = HEADER_LEN + 2 * REGISTERS;
/// A sketch of nothing.
pub const EMPTY: &[u8] = b"HYLL\x01\0\0\0\0\0\0\0\0\0\0\x80\x7f\xff";

const ENCODING_AT: usize = 4;
const DENSE: u8 = 0;
const SPARSE: u8 = 1;
const COUNT_AT: usize = 8;
const STALE: u8 = 0x80;

/// How many registers hold each value.
type Histogram = [u32; 64];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SketchError {
    /// The header, or the length of a dense body, is not that of a sketch.
    NotASketch,
    /// The header is right, but no set of elements gives this body.
    Damaged,
}

/// The string that holds a sketch.
pub trait Buffer {
    fn bytes(&self) -> &[u8];

    /// Cuts or pads to `len` bytes. Called only in order to change the sketch.
    fn resize(&mut self, len: usize) -> &mut [u8];

    fn bytes_mut(&mut self) -> &mut [u8] {
        self.resize(self.bytes().len())
    }
}

impl Buffer for Vec<u8> {
    fn bytes(&self) -> &[u8] {
        self
    }

    fn resize(&mut self, len: usize) -> &mut [u8] {
        Vec::resize(self, len, 0);
        self
    }
}

/// Checks a string of `len` bytes that starts with `head`, without needing the rest of it.
#[inline]
pub fn check_header(head: &[u8], len: usize) -> Result<(), SketchError> {
    match head.first_chunk::<HEADER_LEN>() {
        Some([b'H', b'Y', b'L', b'L', DENSE, ..]) if len == DENSE_LEN => Ok(()),
        Some([b'H', b'Y', b'L', b'L', SPARSE, ..]) if len <= MAX_LEN => Ok(()),
        Some([b'H', b'Y', b'L', b'L', SPARSE, ..]) => Err(SketchError::Damaged),
        _ => Err(SketchError::NotASketch),
    }
}

/// A string whose header is that of a sketch.
#[derive(Clone, Copy)]
pub struct Sketch<'a>(&'a [u8]);

impl<'a> Sketch<'a> {
    #[inline]
    pub fn parse(bytes: &'a [u8]) -> Result<Sketch<'a>, SketchError> {
        check_header(bytes, bytes.len()).map(|()| Sketch(bytes))
    }

    #[inline]
    pub fn is_dense(self) -> bool {
        self.0[ENCODING_AT] == DENSE
    }

    /// The count that [`store_count`] left, unless a register has changed since.
    #[inline]
    pub fn cached_count(self) -> Option<i64> {
        let count: i64 = bytemuck::pod_read_unaligned(&self.0[COUNT_AT..HEADER_LEN]);
        Some(i64::from_le(count)).filter(|count| *count >= 0)
    }

    /// Estimates the number of distinct elements from the registers.
    #[inline(never)]
    pub fn count(self, simd: Simd) -> Result<i64, SketchError> {
        if !self.is_dense() {
            return estimate::count(&kernels::sparse_histogram(simd, self.body())?);
        }
        let mut registers = Registers::new();
        registers.merge(simd, self)?;
        registers.count(simd)
    }

    /// The opcodes in the words of `PFDEBUG DECODE`, or `None` for a dense sketch.
    pub fn describe_opcodes(self) -> Option<String> {
        (!self.is_dense()).then(|| sparse::describe(self.body()))
    }

    #[inline]
    fn as_dense(self) -> Option<&'a [u8; DENSE_LEN]> {
        self.0.try_into().ok().filter(|_| self.is_dense())
    }

    #[inline]
    fn body(self) -> &'a [u8] {
        &self.0[HEADER_LEN..]
    }
}

/// Remembers `count` in a sketch's header.
pub fn store_count(sketch: &mut [u8], count: i64) {
    sketch[COUNT_AT..HEADER_LEN].copy_from_slice(&count.to_le_bytes());
}

#[inline]
fn mark_stale(sketch: &mut [u8]) {
    sketch[HEADER_LEN - 1] |= STALE;
}

/// Starts loading what adding `element` would read first. Nothing of `sketch` is read here.
#[inline]
pub fn prefetch(sketch: &[u8], element: &[u8]) {
    if sketch.len() == DENSE_LEN {
        cpu::prefetch(sketch);
        cpu::prefetch(&sketch[HEADER_LEN + Observation::of(element).index * 6 / 8]);
    } else {
        // The processor follows a longer scan by itself.
        sketch.iter().step_by(64).take(8).for_each(|byte| cpu::prefetch(byte));
    }
}

/// Adds elements to a sketch, and says whether any register changed. A sparse sketch turns dense
/// when it would grow past `sparse_max_bytes`.
#[inline]
pub fn add<'e>(
    simd: Simd,
    sketch: &mut impl Buffer,
    elements: impl IntoIterator<Item = &'e [u8]>,
    sparse_max_bytes: usize,
) -> Result<bool, SketchError> {
    observe(simd, sketch, elements.into_iter().map(Observation::of), sparse_max_bytes)
}

#[inline]
fn observe(
    simd: Simd,
    sketch: &mut impl Buffer,
    mut observations: impl Iterator<Item = Observation>,
    sparse_max_bytes: usize,
) -> Result<bool, SketchError> {
    let mut changed = false;
    let mut first_rise = None;
    if !Sketch::parse(sketch.bytes())?.is_dense() {
        for (nth, seen) in observations.by_ref().enumerate() {
            let place = kernels::locate(simd, &sketch.bytes()[HEADER_LEN..], seen.index, nth == 0)?;
            match sparse::raise(sketch, place, seen, sparse_max_bytes) {
                sparse::Raise::Unchanged => {}
                sparse::Raise::Changed => changed = true,
                sparse::Raise::NeedsDense => {
                    make_dense(simd, sketch)?;
                    first_rise = Some(seen);
                    break;
                }
            }
        }
    }
    let body = &sketch.bytes()[HEADER_LEN..];
    let rises = |seen: &Observation| dense::get(body, seen.index) < seen.rank;
    if let Some(first) = first_rise.or_else(|| observations.find(rises)) {
        let bytes = sketch.bytes_mut();
        mark_stale(bytes);
        let body = &mut bytes[HEADER_LEN..];
        dense::raise(body, first);
        observations.for_each(|seen| dense::raise(body, seen));
        return Ok(true);
    }
    Ok(changed)
}

/// Rewrites a sparse sketch as a dense one, and says whether it was sparse.
#[inline(never)]
pub fn make_dense(simd: Simd, sketch: &mut impl Buffer) -> Result<bool, SketchError> {
    let parsed = Sketch::parse(sketch.bytes())?;
    if parsed.is_dense() {
        return Ok(false);
    }
    let mut registers = Registers::new();
    registers.merge(simd, parsed)?;
    write_dense(simd, sketch, &registers);
    Ok(true)
}

/// Gives a sketch the header and length of a dense one, for its body to be written.
fn dense_form(sketch: &mut impl Buffer) -> &mut [u8; DENSE_LEN] {
    let bytes = sketch.resize(DENSE_LEN);
    bytes[ENCODING_AT] = DENSE;
    bytes.try_into().expect("it was just given that length")
}

fn write_dense(simd: Simd, sketch: &mut impl Buffer, registers: &Registers) {
    kernels::pack(simd, registers, &mut dense_form(sketch)[HEADER_LEN..]);
}

/// Stores `registers` in a sketch that has none higher. The result is sparse only if
/// `sparse_max_bytes` is given and raising the registers one by one, in order, stays within it.
fn store_registers(
    simd: Simd,
    sketch: &mut impl Buffer,
    registers: &Registers,
    sparse_max_bytes: Option<usize>,
) {
    let sparse = sparse_max_bytes
        .and_then(|max_bytes| sparse::raise_all(simd, sketch.bytes(), registers, max_bytes));
    match sparse {
        Some(bytes) => sketch.resize(bytes.len()).copy_from_slice(&bytes),
        None => write_dense(simd, sketch, registers),
    }
}
