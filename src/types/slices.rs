//! Small operations on slices that several types need.

use std::ops::Range;

use triomphe::Arc;

/// The slice to write to, which is copied first if a clone shares it.
#[inline]
pub fn unshare<T: Clone>(shared: &mut Arc<[T]>) -> &mut [T] {
    if !shared.is_unique() {
        *shared = shared.iter().cloned().collect();
    }
    Arc::get_mut(shared).expect("the slice was just made unique")
}

/// A little-endian number of up to 8 bytes.
#[inline(always)]
pub fn read_le(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte))
}

/// Writes as many of the low bytes of `word` as `out` holds.
#[inline(always)]
pub fn write_le(out: &mut [u8], word: u64) {
    out.iter_mut().zip(word.to_le_bytes()).for_each(|(to, byte)| *to = byte);
}

/// The first index of `range` that fails `test`, which holds for all indexes before it.
#[inline]
pub fn partition_point(mut range: Range<usize>, test: impl Fn(usize) -> bool) -> usize {
    while !range.is_empty() {
        let middle = range.start.midpoint(range.end);
        if test(middle) { range.start = middle + 1 } else { range.end = middle }
    }
    range.start
}
