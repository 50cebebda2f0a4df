//! Wall time for deadlines, and a cheap counter for timing commands.

use std::time::{Duration, SystemTime};

pub struct Clock {
    /// Added to wall time, so that a test can pass a deadline without waiting for it.
    skew: Duration,
    counter: quanta::Clock,
    ticks_per_ms: u64,
}

impl Default for Clock {
    fn default() -> Clock {
        let counter = quanta::Clock::new();
        let ticks_per_ms = (1_000_000 << 30) / counter.delta_as_nanos(0, 1 << 30).max(1);
        Clock { skew: Duration::ZERO, counter, ticks_per_ms }
    }
}

impl Clock {
    pub fn since_epoch(&self) -> Duration {
        SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default() + self.skew
    }

    pub fn now_ms(&self) -> i64 {
        self.since_epoch().as_millis() as i64
    }

    pub fn advance(&mut self, by: Duration) {
        self.skew += by;
    }

    /// A reading of the processor's counter. Only differences mean anything.
    #[inline]
    pub fn ticks(&self) -> u64 {
        self.counter.raw()
    }

    #[inline]
    pub fn ticks_per_ms(&self) -> u64 {
        self.ticks_per_ms
    }

    #[inline]
    pub fn nanos_between(&self, start_ticks: u64, end_ticks: u64) -> u64 {
        self.counter.delta_as_nanos(start_ticks, end_ticks)
    }
}
