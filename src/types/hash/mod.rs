//! Hashes.

use super::Stored;

#[derive(Clone, Default)]
pub struct Hash;

impl Stored for Hash {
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

impl Hash {
    /// No later than the earliest field deadline; `None` if no field has one. Constant time.
    pub fn next_deadline_ms(&self) -> Option<i64> {
        None
    }

    /// Removes up to `limit` fields whose deadline is before `now_ms`, naming each to `removed`.
    pub fn remove_expired(&mut self, _now_ms: i64, _limit: usize, _removed: impl FnMut(&[u8])) {}
}
