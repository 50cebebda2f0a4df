//! How a key has been used, in the 28 bits that its entry keeps for eviction.
//!
//! Usually they hold the time of the last use in sixteenths of a second, which wraps after 194
//! days. Under an LFU policy they hold the minute of the last use above an 8-bit counter that
//! climbs with the logarithm of the number of uses and falls while the key is idle.

use crate::config::{Config, Victim};
use crate::types::index;

const TICKS_MASK: u32 = (1 << 28) - 1;
const MINUTES_MASK: u32 = TICKS_MASK >> 8;

/// A new key starts above zero, so that it is not evicted before it can be used again.
const NEW_KEY_COUNT: u8 = 5;

#[derive(Default)]
pub struct Usage {
    pub counts_uses: bool,
    log_factor: u32,
    decay_minutes: u32,
    now_ticks: u32,
    now_minutes: u32,
    /// Under LFU, a tag for each key that was evicted lately, at the place that its hash gives.
    /// A key that comes back has then been wanted twice, and starts one count ahead.
    evicted: Vec<u8>,
}

/// A key's place in [`Usage::evicted`] before it is wrapped round, and its tag, which is never 0.
fn trace_of(key: &[u8]) -> (usize, u8) {
    let hash = index::hash(key);
    ((hash >> 8) as usize, (hash as u8).max(1))
}

impl Usage {
    pub fn configure(&mut self, config: &Config) {
        self.counts_uses = config.maxmemory_policy.victim() == Some(Victim::LeastFrequent);
        (self.log_factor, self.decay_minutes) = (config.lfu_log_factor, config.lfu_decay_time);
        if !self.counts_uses {
            self.evicted = Vec::new();
        }
    }

    #[inline]
    pub fn set_time(&mut self, now_ms: i64) {
        self.now_ticks = (now_ms * 2 / 125) as u32 & TICKS_MASK;
        self.now_minutes = (now_ms / 60_000) as u32 & MINUTES_MASK;
    }

    #[inline]
    pub fn of_new_key(&self, key: &[u8]) -> u32 {
        if self.counts_uses { self.first_count(key) } else { self.now_ticks }
    }

    #[inline(never)]
    fn first_count(&self, key: &[u8]) -> u32 {
        let (place, tag) = trace_of(key);
        let is_back =
            place.checked_rem(self.evicted.len()).is_some_and(|at| self.evicted[at] == tag);
        self.with_count(NEW_KEY_COUNT + u8::from(is_back))
    }

    /// Notes the eviction of one out of `keys` keys, of which there is at least one.
    pub fn note_eviction(&mut self, key: &[u8], keys: usize) {
        if self.counts_uses {
            if !(keys.div_ceil(2)..=keys * 2).contains(&self.evicted.len()) {
                self.evicted = vec![0; keys];
            }
            let ((place, tag), len) = (trace_of(key), self.evicted.len());
            self.evicted[place % len] = tag;
        }
    }

    #[inline]
    pub fn after_use(&self, usage: u32) -> u32 {
        if self.counts_uses { self.counted(usage) } else { self.now_ticks }
    }

    fn counted(&self, usage: u32) -> u32 {
        let count = self.count(usage);
        let odds = u64::from(count.saturating_sub(NEW_KEY_COUNT)) * u64::from(self.log_factor);
        self.with_count(count.saturating_add((fastrand::u64(..=odds) == 0).into()))
    }

    pub fn with_count(&self, count: u8) -> u32 {
        self.now_minutes << 8 | u32::from(count)
    }

    pub fn count(&self, usage: u32) -> u8 {
        let idle_minutes = self.now_minutes.wrapping_sub(usage >> 8) & MINUTES_MASK;
        let decay = idle_minutes.checked_div(self.decay_minutes).unwrap_or(0);
        (usage & 0xff).saturating_sub(decay) as u8
    }

    pub fn idle_for(&self, seconds: u64) -> u32 {
        // Half the range is as old as a key can be made without soon wrapping round to new.
        self.now_ticks
            .wrapping_sub(seconds.saturating_mul(16).min(u64::from(TICKS_MASK / 2)) as u32)
            & TICKS_MASK
    }

    pub fn idle_ms(&self, usage: u32) -> u64 {
        u64::from(self.now_ticks.wrapping_sub(usage) & TICKS_MASK) * 125 / 2
    }
}
