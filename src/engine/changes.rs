//! Telling those who care what has happened in the keyspace.

use super::Engine;
use crate::keyspace::{Change, What};

impl Engine {
    /// Call it when the first watcher, waiter or caching client comes, and when the last one goes.
    #[inline]
    pub(super) fn update_recording(&mut self) {
        self.keyspace.record_writes(
            !self.watchers.is_empty()
                || !self.waiters.is_empty()
                || self.is_tracking()
                || self.is_writable_replica(),
        );
    }

    #[inline(always)]
    pub(super) fn spread_changes(&mut self) {
        if self.keyspace.has_changes() {
            self.spread_all();
        }
    }

    fn spread_all(&mut self) {
        while self.keyspace.has_changes() {
            let mut changes = std::mem::take(&mut self.changes);
            self.keyspace.take_changes(&mut changes);
            self.invalidate_databases(&changes);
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

            What::Flushed | What::Swapped => {
                self.alert_watchers_of_db(db);
                self.waiters.signal_db(db);
            }
            What::WrittenQuietly | What::Announced => {}
        }
        if self.is_writable_replica() {
            self.note_local_deadline(change);
        }
        self.emit_removal(change);
        self.invalidate(change);
        self.publish_event(change);
    }

    /// Logs what the keyspace removed on its own account.
    #[inline]
    fn emit_removal(&mut self, change: &Change) {
        match &change.what {
            What::Removed => self.emit(change.db, &[b"DEL", &change.key]),
            What::FieldsExpired(fields) if self.effects.wanted => {
                let words = [b"HDEL", &change.key[..]]
                    .into_iter()
                    .chain(fields.iter().map(|field| &field[..]));
                self.emit(change.db, &words.collect::<Vec<_>>());
            }
            _ => return,
        }
        if self.current.is_none() && !self.interrupted {
            self.feed.end_unit();
        }
    }
}
