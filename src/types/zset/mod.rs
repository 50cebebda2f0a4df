//! Sorted sets.

use super::Stored;

#[derive(Clone, Default)]
pub struct SortedSet;

impl Stored for SortedSet {
    fn is_vacant(&self) -> bool {
        true
    }
    fn encoding(&self) -> &'static str {
        "raw"
    }
    fn heap_bytes(&self) -> usize {
        0
    }
    fn drop_cost(&self) -> usize {
        0
    }
}
