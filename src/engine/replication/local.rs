//! Deadlines that clients set on a writable replica. No primary will send a DEL for those keys.

use std::collections::{BTreeMap, BTreeSet};

use crate::engine::Engine;
use crate::keyspace::{self, Change, Key, What};

const KEYS_A_STEP: usize = 256;

#[derive(Default)]
pub struct Deadlines {
    by_key: BTreeMap<(usize, Key), i64>,
    by_time: BTreeSet<(i64, (usize, Key))>,
}

impl Engine {
    /// Call `update_recording` when this changes.
    #[inline]
    pub(in crate::engine) fn is_writable_replica(&self) -> bool {
        self.is_replica() && !self.config.replica_read_only
    }

    /// Follows a change on a writable replica.
    pub(in crate::engine) fn note_local_deadline(&mut self, change: &Change) {
        if change.what != What::Written {
            return;
        }
        let is_local = self.current.is_some() && self.current != self.primary_client();
        let (local, place) = (&mut self.replication.local, (change.db, change.key.clone()));
        if let Some(old_ms) = local.by_key.remove(&place) {
            local.by_time.remove(&(old_ms, place.clone()));
        }
        let deadline_ms =
            |keyspace: &mut keyspace::Keyspace| keyspace.peek(&change.key)?.deadline_ms();
        if is_local && let Some(deadline_ms) = self.keyspace.in_db(change.db, deadline_ms) {
            local.by_key.insert(place.clone(), deadline_ms);
            local.by_time.insert((deadline_ms, place));
        }
    }

    pub(super) fn expire_local_keys(&mut self) -> Option<u64> {
        for _ in 0..KEYS_A_STEP {
            let is_due = self.replication.local.by_time.first()?.0 < self.now_ms();
            if !is_due || self.writes_are_paused() {
                return None;
            }
            let (deadline_ms, place) = self.replication.local.by_time.pop_first()?;
            self.replication.local.by_key.remove(&place);
            let rule = self.keyspace.set_deadlines(keyspace::Deadlines::Ignored);
            self.keyspace.in_db(place.0, |keyspace| {
                // The key may have been flushed, and another taken its name.
                if keyspace.peek(&place.1).is_some_and(|e| e.deadline_ms() == Some(deadline_ms)) {
                    keyspace.set_deadlines(keyspace::Deadlines::Enforced);
                    keyspace.peek(&place.1);
                }
            });
            self.spread_changes();
            self.keyspace.set_deadlines(rule);
        }
        Some(0)
    }
}
