//! The data structures. They know nothing of RESP, the keyspace or clocks.

pub mod bloom;
pub mod geo;
pub mod hash;
pub mod hll;
pub mod index;
pub mod limits;
pub mod list;
pub mod packed;
mod rebuild;
pub mod set;
mod slices;
pub mod stream;
pub mod string;
pub mod zset;

/// What the keyspace needs from every type that a key can hold.
///
/// A value is at most 16 bytes in place, because it lives inside its key's entry. Cloning is
/// cheap at any size: a large value shares its pages copy-on-write, which is how a snapshot
/// takes it to another thread while writes go on.
pub trait Stored: Clone + Send + 'static {
    /// Whether the key must go, as it does when a collection loses its last element.
    fn is_vacant(&self) -> bool;

    /// The answer to `OBJECT ENCODING`, in Redis's words.
    fn encoding(&self) -> &'static str;

    /// Bytes held on the heap, exact or closely estimated, in well under a millisecond.
    fn heap_bytes(&self) -> usize;

    /// Roughly how many allocations a drop would free, in constant time. Costly values are
    /// dropped on another thread.
    fn drop_cost(&self) -> usize;

    /// Copies to new blocks whatever it readily can of what it has in part-empty pages.
    fn compact(&mut self) {}
}

/// The size up to which a collection keeps its compact form.
#[derive(Clone, Copy, Debug)]
pub struct CompactLimits {
    pub entries: usize,
    pub value_bytes: usize,
}
