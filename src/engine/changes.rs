//! Telling those who care what has happened in the keyspace.

use super::Engine;
use crate::keyspace::{Change, What};

impl Engine {
    /// Call it when the first watcher or waiter comes, and when the last one goes.
    #[inline]
    pub(super) fn update_recording(&mut self) {
        self.keyspace.record_writes(!self.watchers.is_empty() || !self.waiters.is_empty());
    }

    #[inline]
    pub(super) fn spread_changes(&mut self) {
        while self.keyspace.has_changes() {
            let mut changes = std::mem::take(&mut self.changes);
            self.keyspace.take_changes(&mut changes);
            changes.drain(..).for_each(|change| self.spread(&change));
            changes.shrink_to(1024);
            self.changes = changes;
        }
    }

    fn spread(&mut self, change: &Change) {
        let Change { db, ref key, .. } = *change;
        match change.what {
            What::Written | What::Removed | What::FieldsExpired(_) => {
                self.alert_watchers(db, key);
                self.waiters.signal(db, key);
            }
            What::WrittenQuietly => self.waiters.signal(db, key),
            What::Flushed | What::Swapped => {
                self.alert_watchers_of_db(db);
                self.waiters.signal_db(db);
            }
            What::Announced => {}
        }
        self.publish_event(change);
    }
}
