//! How far a consumer group has read, and how far behind it is.
//!
//! Entries do not know their place in the stream's history, so a deletion ahead of a group makes
//! its count unknown until the group reaches a point where it can be worked out again. Clients
//! see both the numbers and when they are unknown, so every rule here is Redis 8.8's.

use super::{Entries, Id};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    pub last_delivered_id: Id,
    /// How many entries were ever added up to the last one delivered, if that is known.
    pub entries_read: Option<u64>,
}

impl Progress {
    /// Moves on to `id`, the next entry.
    #[inline]
    pub fn advance(&mut self, id: Id, entries: &Entries) {
        let passed = std::mem::replace(&mut self.last_delivered_id, id);
        match self.entries_read {
            Some(read) if passed >= entries.first_id() && !has_gap_from(entries, passed) => {
                self.entries_read = Some(read.saturating_add(1));
            }
            _ if entries.history.entries_added > 0 => self.entries_read = place_of(entries, id),
            _ => {}
        }
    }

    /// How many entries are yet to be delivered, if that is known. It is negative only when a
    /// client has set counters that contradict each other.
    pub fn lag(&self, entries: &Entries) -> Option<i64> {
        let (history, first_id) = (entries.history, entries.first_id());
        if history.entries_added == 0 || entries.is_empty() {
            return Some(0);
        }
        if self.last_delivered_id < first_id && history.max_deleted_id < first_id {
            return Some(entries.len() as i64);
        }
        let counted = self.entries_read.filter(|_| !has_gap_from(entries, self.last_delivered_id));
        let read = counted.or_else(|| place_of(entries, self.last_delivered_id))?;
        Some(history.entries_added.wrapping_sub(read) as i64)
    }
}

/// Whether an entry at or after `id` was deleted.
#[inline]
fn has_gap_from(entries: &Entries, id: Id) -> bool {
    let deleted = entries.history.max_deleted_id;
    deleted != Id::MIN && id <= deleted
}

/// How many entries were ever added up to `id`, in a stream that is not empty. That is known only
/// at the two ends.
fn place_of(entries: &Entries, id: Id) -> Option<u64> {
    let (history, first_id) = (entries.history, entries.first_id());
    if id != Id::MIN && id < history.max_deleted_id {
        return None;
    }
    if id == history.last_id {
        return Some(history.entries_added);
    }
    let removed = history.entries_added.checked_sub(entries.len() as u64)?;
    (id <= first_id && history.max_deleted_id < first_id)
        .then(|| removed + u64::from(id == first_id))
}
