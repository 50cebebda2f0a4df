//! Keeping memory under `maxmemory`: the bytes in use by eviction, and resident memory by
//! compaction.

use super::Engine;
use crate::base::memory;
use crate::commands::Error;
use crate::keyspace::{Among, Pass};
use crate::persistence::snapshot;

pub const OUT_OF_MEMORY: Error =
    Error::new("OOM command not allowed when used memory > 'maxmemory'.");

/// Resident memory is read each time this share of the limit has been evicted.
const CHECKS_PER_LIMIT: usize = 64;
/// Reading it is a system call, which a tiny limit must not make frequent.
const LEAST_BYTES_PER_CHECK: usize = 64 << 10;
/// A pass is paced to end before this share of the limit has been evicted.
const PASSES_PER_LIMIT: usize = 16;

#[derive(Default)]
pub struct Compaction {
    pass: Option<Pass>,
    /// Bytes evicted since resident memory was read.
    evicted_bytes: usize,
    /// Keys by which the pass is behind its pace.
    owed_keys: usize,
    /// The least resident memory since a pass ended. What a pass could not free, another will not.
    settled_bytes: usize,
}

impl Engine {
    #[inline]
    pub(super) fn is_over_memory_limit(&self) -> bool {
        self.config.maxmemory != 0 && self.counted_bytes() > self.config.maxmemory
    }

    /// The memory that the limit applies to. A replica leaves eviction to its primary.
    #[inline]
    fn counted_bytes(&self) -> usize {
        if self.is_replica() {
            return 0;
        }
        self.keyspace.used_bytes().saturating_sub(self.uncounted_bytes())
    }

    /// What is held only until replicas or a snapshot have taken it.
    #[inline]
    pub(super) fn uncounted_bytes(&self) -> usize {
        self.bytes_held_for_replicas() + snapshot::held_bytes()
    }

    /// Evicts keys while memory is over the limit, and says whether writes may go on. After a
    /// millisecond it leaves the rest for later, as when the limit has just been lowered.
    pub(super) fn make_room(&mut self) -> bool {
        let (limit, used_before) = (self.config.maxmemory, self.counted_bytes());
        if used_before <= limit || limit == 0 || self.interrupted || self.writes_are_paused() {
            return true;
        }
        let (policy, samples) = (self.config.maxmemory_policy, self.config.maxmemory_samples);
        let started = self.clock.ticks();
        let give_up_at = started + self.clock.ticks_per_ms();
        let (mut used, mut has_room) = (used_before, true);
        self.ticks = started;
        while has_room && used > limit && self.ticks < give_up_at {
            // Memory that another thread is about to free must not cost more keys, unless even
            // an empty server would be over the limit.
            if self.keyspace.pending_frees() > 0 && limit >= self.stats.startup_bytes {
                std::thread::yield_now();
            } else {
                has_room = self.keyspace.evict(policy, samples, &mut self.rng);
                self.spread_changes();
            }
            (used, self.ticks) = (self.counted_bytes(), self.clock.ticks());
        }
        self.stats.note_memory_limit(used > limit, self.keyspace.now_ms());
        self.follow_eviction(used_before.saturating_sub(used));
        self.note_latency("eviction-cycle", started);
        has_room
    }

    #[inline]
    fn follow_eviction(&mut self, freed_bytes: usize) {
        let compaction = &mut self.chores.compaction;
        compaction.evicted_bytes += freed_bytes;
        let share = self.config.maxmemory / CHECKS_PER_LIMIT;
        if compaction.evicted_bytes >= share.max(LEAST_BYTES_PER_CHECK) {
            self.check_resident_memory();
        }
        if self.chores.compaction.owed_keys > 0 {
            self.compact_for_a_moment(self.chores.compaction.owed_keys);
        }
    }

    /// Starts or hastens a pass if part-empty pages have taken resident memory past the limit.
    #[cold]
    pub(super) fn check_resident_memory(&mut self) {
        let (limit, compaction) = (self.config.maxmemory, &mut self.chores.compaction);
        if limit == 0 {
            return *compaction = Compaction::default();
        }
        let resident = memory::resident_bytes();
        compaction.settled_bytes = compaction.settled_bytes.min(resident);
        let needed = limit.max(self.keyspace.used_bytes());
        let allowed = (self.stats.startup_resident_bytes + needed + needed / 32)
            .max(compaction.settled_bytes + needed / 64);
        let evicted_bytes = std::mem::take(&mut compaction.evicted_bytes).min(limit);
        if compaction.pass.is_some() || resident > allowed {
            compaction.pass.get_or_insert_default();
            let share = (evicted_bytes * PASSES_PER_LIMIT) as f64 / limit as f64;
            compaction.owed_keys += (self.keyspace.key_count(Among::All) as f64 * share) as usize;
            memory::prefer_releasing();
            self.keyspace.release_memory();
        }
    }

    /// Covers up to about `keys` keys of a pass, and says whether the pass goes on.
    pub(super) fn compact_for_a_moment(&mut self, mut keys: usize) -> bool {
        let compaction = &mut self.chores.compaction;
        let Some(pass) = &mut compaction.pass else { return false };
        let started = self.clock.ticks();
        self.ticks = started;
        while keys > 0 && self.ticks - started < self.clock.ticks_per_ms() / 2 {
            let Some(covered) = self.keyspace.compact_some(pass) else {
                self.keyspace.release_memory();
                *compaction =
                    Compaction { settled_bytes: memory::resident_bytes(), ..Compaction::default() };
                break;
            };
            keys = keys.saturating_sub(covered);
            compaction.owed_keys = compaction.owed_keys.saturating_sub(covered);
            self.ticks = self.clock.ticks().max(started);
        }
        self.stats.counts.compaction_nanos += self.clock.nanos_between(started, self.ticks);
        self.note_latency("active-defrag-cycle", started);
        self.is_compacting()
    }

    pub(super) fn is_compacting(&self) -> bool {
        self.chores.compaction.pass.is_some()
    }
}
