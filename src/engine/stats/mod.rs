//! Counters for INFO.

mod histogram;

use std::collections::{BTreeMap, VecDeque};

use super::Engine;
use crate::base::memory;

/// Scripts can invent error codes, so only so many are told apart.
const MAX_ERROR_CODES: usize = 128;
const RATE_SAMPLES: usize = 16;

#[derive(Clone, Default)]
pub struct CommandStats {
    pub calls: u64,
    pub nanos: u64,
    pub rejected: u64,
    pub failed: u64,
    /// Kept only under `latency-tracking`.
    pub times: histogram::Histogram,
}

impl CommandStats {
    /// Calls that were timed together each count with their mean.
    #[inline(always)]
    pub fn count(&mut self, calls: u64, nanos: u64, keeps_times: bool) {
        self.calls += calls;
        self.nanos += nanos;
        if keeps_times {
            self.times.add(nanos / calls, calls);
        }
    }
}

/// A sum of durations.
#[derive(Default)]
pub struct Tally {
    pub count: u64,
    pub nanos: u64,
    pub longest_nanos: u64,
}

impl Tally {
    #[inline]
    pub fn add(&mut self, nanos: u64) {
        self.count += 1;
        self.nanos += nanos;
        self.longest_nanos = self.longest_nanos.max(nanos);
    }
}

#[derive(Default)]
pub struct Traffic {
    pub bytes: u64,
    /// The part that came from a primary or went to a replica.
    pub replication_bytes: u64,
}

impl Traffic {
    #[inline]
    pub fn add(&mut self, bytes: usize, is_replication: bool) {
        self.bytes += bytes as u64;
        self.replication_bytes += if is_replication { bytes as u64 } else { 0 };
    }
}

#[derive(Default)]
pub struct Counts {
    pub connections: u64,
    pub rejected_connections: u64,
    pub input_limit_disconnections: u64,
    pub output_limit_disconnections: u64,
    pub full_syncs: u64,
    pub partial_syncs: u64,
    pub refused_partial_syncs: u64,
    pub input: Traffic,
    pub output: Traffic,
    pub reads: u64,
    pub writes: u64,
    pub errors: u64,
    /// Commands that entered SLOWLOG.
    pub slow: Tally,
    /// Turns of the event loop, less their waiting.
    pub turns: Tally,
    pub evicted_clients: u64,
    pub expiry_nanos: u64,
    pub expiry_steps_cut_short: u64,
    pub compaction_nanos: u64,
    /// Time over `maxmemory`, but for the present spell.
    pub over_limit_ms: i64,
}

pub struct Stats {
    pub counts: Counts,
    /// By row id.
    pub commands: Vec<CommandStats>,
    pub errors: BTreeMap<Vec<u8>, u64>,
    pub started_ms: i64,
    pub run_id: String,
    pub peak_bytes: usize,
    /// Memory in use before any key or client.
    pub startup_bytes: usize,
    pub startup_resident_bytes: usize,
    over_limit_since_ms: Option<i64>,
    clients_numbered: u64,
    turn_started_ticks: Option<u64>,
    /// The time, with the totals until then of what [`Stats::rates`] gives.
    samples: VecDeque<(i64, [u64; 7])>,
}

/// Forty hexadecimal digits that name a run or a history.
pub fn random_id() -> String {
    hex::encode(std::array::from_fn::<u8, 20, _>(|_| fastrand::u8(..)))
}

impl Stats {
    pub fn new(rows: usize, now_ms: i64) -> Stats {
        Stats {
            counts: Counts::default(),
            commands: vec![CommandStats::default(); rows],
            errors: BTreeMap::new(),
            started_ms: now_ms,
            run_id: random_id(),
            peak_bytes: 0,
            startup_bytes: memory::used_bytes(),
            startup_resident_bytes: memory::resident_bytes(),
            over_limit_since_ms: None,
            clients_numbered: 0,
            turn_started_ticks: None,
            samples: VecDeque::new(),
        }
    }

    pub fn reset(&mut self) {
        self.counts = Counts::default();
        self.commands.fill(CommandStats::default());
        self.errors.clear();
        self.samples.clear();
        self.peak_bytes = 0;
        self.over_limit_since_ms = None;
    }

    #[inline]
    pub fn note_memory_limit(&mut self, is_exceeded: bool, now_ms: i64) {
        if is_exceeded {
            self.over_limit_since_ms.get_or_insert(now_ms);
        } else {
            self.counts.over_limit_ms += self.over_limit_ms(now_ms);
            self.over_limit_since_ms = None;
        }
    }

    /// How long memory has been over `maxmemory` without a break.
    pub fn over_limit_ms(&self, now_ms: i64) -> i64 {
        self.over_limit_since_ms.map_or(0, |since_ms| (now_ms - since_ms).max(0))
    }

    pub fn next_client_number(&mut self) -> u64 {
        self.clients_numbered += 1;
        self.clients_numbered
    }

    pub fn count_error(&mut self, error: &[u8]) {
        self.counts.errors += 1;
        let code = error
            .iter()
            .take(32)
            .position(|&byte| byte == b' ')
            .map_or(&b"ERR"[..], |end| &error[..end]);
        if let Some(count) = self.errors.get_mut(code) {
            *count += 1;
        } else if self.errors.len() < MAX_ERROR_CODES {
            self.errors.insert(code.into(), 1);
        }
    }

    pub fn calls(&self) -> u64 {
        self.commands.iter().map(|command| command.calls).sum()
    }

    pub fn sample(&mut self, now_ms: i64, used_bytes: usize) {
        self.peak_bytes = self.peak_bytes.max(used_bytes);
        self.samples.truncate(RATE_SAMPLES);
        let Counts { input, output, turns, .. } = &self.counts;
        let totals = [
            self.calls(),
            input.bytes,
            output.bytes,
            input.replication_bytes,
            output.replication_bytes,
            turns.count,
            turns.nanos,
        ];
        self.samples.push_front((now_ms, totals));
    }

    /// Each second, lately: commands, bytes in and out, the same for replication alone, turns, and
    /// nanoseconds of turns.
    pub fn rates(&self) -> [f64; 7] {
        let Some((new, old)) = self.samples.front().zip(self.samples.back()) else {
            return [0.0; 7];
        };
        std::array::from_fn(|i| {
            (new.1[i] - old.1[i]) as f64 * 1000.0 / (new.0 - old.0).max(1) as f64
        })
    }
}

impl Engine {
    /// Ends a turn of the event loop, and starts the next once `wait` returns.
    #[inline]
    pub fn between_turns(&mut self, wait: impl FnOnce()) {
        if let Some(started) = self.stats.turn_started_ticks {
            self.stats.counts.turns.add(self.clock.nanos_between(started, self.clock.ticks()));
        }
        wait();
        self.stats.turn_started_ticks = Some(self.clock.ticks());
    }
}
