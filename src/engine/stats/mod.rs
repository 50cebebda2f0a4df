//! Counters for INFO.

mod histogram;

use std::collections::{BTreeMap, VecDeque};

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
    #[inline]
    pub fn count(&mut self, nanos: u64) {
        self.calls += 1;
        self.nanos += nanos;
    }
}

#[derive(Default)]
pub struct Counts {
    pub connections: u64,
    pub rejected_connections: u64,
    pub input_limit_disconnections: u64,
    pub output_limit_disconnections: u64,
    pub input_bytes: u64,
    pub output_bytes: u64,
    pub reads: u64,
    pub writes: u64,
    pub errors: u64,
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
    clients_numbered: u64,
    /// The time, with the commands run and the bytes in and out until then.
    samples: VecDeque<(i64, [u64; 3])>,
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
            clients_numbered: 0,
            samples: VecDeque::new(),
        }
    }

    pub fn reset(&mut self) {
        self.counts = Counts::default();
        self.commands.fill(CommandStats::default());
        self.errors.clear();
        self.samples.clear();
        self.peak_bytes = 0;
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
        self.samples.push_front((
            now_ms,
            [self.calls(), self.counts.input_bytes, self.counts.output_bytes],
        ));
    }

    /// Commands, bytes in and bytes out a second, lately.
    pub fn rates(&self) -> [f64; 3] {
        let Some((new, old)) = self.samples.front().zip(self.samples.back()) else {
            return [0.0; 3];
        };
        std::array::from_fn(|i| {
            (new.1[i] - old.1[i]) as f64 * 1000.0 / (new.0 - old.0).max(1) as f64
        })
    }
}
