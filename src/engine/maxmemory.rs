//! Keeping memory under `maxmemory`.

use super::Engine;
use crate::commands::Error;

pub const OUT_OF_MEMORY: Error =
    Error::new("OOM command not allowed when used memory > 'maxmemory'.");

impl Engine {
    #[inline]
    pub(super) fn is_over_memory_limit(&self) -> bool {
        self.config.maxmemory != 0 && self.keyspace.used_bytes() > self.config.maxmemory
    }

    /// Evicts keys while memory is over the limit, and says whether writes may go on. After a
    /// millisecond it leaves the rest for later, as when the limit has just been lowered.
    pub(super) fn make_room(&mut self) -> bool {
        if !self.is_over_memory_limit() || self.interrupted || self.writes_are_paused() {
            return true;
        }
        let (policy, samples) = (self.config.maxmemory_policy, self.config.maxmemory_samples);
        let give_up_at = self.clock.ticks() + self.clock.ticks_per_ms();
        let mut has_room = true;
        while has_room && self.is_over_memory_limit() && self.clock.ticks() < give_up_at {
            // Memory that another thread is about to free must not cost more keys.
            if self.keyspace.pending_frees() > 0 {
                std::thread::yield_now();
                continue;
            }
            has_room = self.keyspace.evict(policy, samples, &mut self.rng);
            self.spread_changes();
        }
        self.ticks = self.clock.ticks();
        has_room
    }
}
