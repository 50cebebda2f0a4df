//! When a large collection that has shrunk is built afresh.
//!
//! Hashes, sets and sorted sets name their pages by number in an index, so the directory of pages
//! cannot close its gaps and stays as long as it ever was. A rebuild sheds it. That is one step,
//! which every client waits for, so it is put off until little is left to copy.

const MAX_ELEMENTS: usize = 4096;
const MAX_BYTES: usize = if cfg!(test) { 64 << 10 } else { 4 << 20 };

/// `bytes` are those of the elements, without the directory, which is not copied.
#[inline]
pub fn is_due(elements: usize, bytes: usize, pages: usize, directory_len: usize) -> bool {
    elements <= MAX_ELEMENTS && directory_len > 16 + 8 * pages && bytes <= MAX_BYTES
}
