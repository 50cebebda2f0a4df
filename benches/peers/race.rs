//! Timing the same requests on each server in turn.

use std::time::Duration;

use crate::driver::{Driver, Outcome, Result, Script};
use crate::load::Load;
use crate::machine;
use crate::method::{Method, medians};
use crate::support::Server;
use crate::workload::FixedRun;

/// Bounds on a run's script, which keep rendering quick and in memory.
const MOST_OPERATIONS: usize = 2_000_000;
const MOST_SCRIPT_BYTES: usize = 256 << 20;

pub struct Race<'a> {
    pub method: &'a Method,
    pub servers: &'a [Server],
    /// One for each server.
    pub drivers: &'a mut [Driver],
    /// The operations in flight: connections times pipeline depth.
    pub window: usize,
    /// Gives a new script of so many operations.
    pub render: &'a mut dyn FnMut(usize) -> Script,
}

pub struct Outcomes {
    /// For each server, each run, with its round trips sorted.
    pub runs: Vec<Vec<Outcome>>,
    our_cpu_time: Duration,
}

impl Race<'_> {
    pub fn for_time(mut self, run_time: Duration) -> Result<Outcomes> {
        let count = self.warm_up(run_time)?;
        self.run(count, |_| Ok(()), |driver, script| driver.run(script, run_time))
    }

    pub fn fixed(self, run: &FixedRun) -> Result<Outcomes> {
        let reset = |server: &Server| Load::fill(server, &run.reset);
        self.run(run.operations, reset, |driver, script| driver.run(script, Duration::MAX))
    }

    pub fn paced(mut self, per_second: u32, run_time: Duration) -> Result<Outcomes> {
        self.warm_up(run_time)?;
        let interval = Duration::from_secs(1) / per_second;
        let count = run_time.div_duration_f64(interval) as usize;
        self.run(count.max(1), |_| Ok(()), |driver, script| driver.run_paced(script, interval))
    }

    /// Runs ever longer scripts, and returns how many operations last the fastest server `run_time`.
    fn warm_up(&mut self, run_time: Duration) -> Result<usize> {
        let (mut count, enough) = (self.window, run_time / 12);
        loop {
            let script = (self.render)(count);
            let mut best_rate = 0f64;
            for driver in &mut *self.drivers {
                best_rate = best_rate.max(driver.run(&script, 2 * enough)?.per_second());
            }
            let lasting = |time: Duration| (best_rate * time.as_secs_f64()) as usize;
            // The first script meets cold caches and fresh pages, so it says little about the rate.
            let is_settled = count > self.window && count >= lasting(enough);
            if is_settled || count >= lasting(run_time) {
                let most = MOST_OPERATIONS.min(MOST_SCRIPT_BYTES / script.size().div_ceil(count));
                return Ok(lasting(run_time).min(most).max(self.window));
            }
            count *= 4;
        }
    }

    fn run(
        self,
        count: usize,
        reset: impl Fn(&Server) -> Result<()>,
        send: impl Fn(&mut Driver, &Script) -> Result<Outcome>,
    ) -> Result<Outcomes> {
        let (mut script, mut our_cpu_time) = (Script::default(), Duration::ZERO);
        let runs = self.method.interleave(self.servers.len(), |turn, index| {
            if turn == 0 {
                script = (self.render)(count);
            }
            let server = &self.servers[index];
            reset(server)?;
            let before = machine::cpu_time(server.pid());
            let mut outcome = send(&mut self.drivers[index], &script)?;
            if index == 0 {
                our_cpu_time += machine::cpu_time(server.pid()).saturating_sub(before);
            }
            outcome.round_trips.sort();
            Ok(outcome)
        })?;
        Ok(Outcomes { runs, our_cpu_time })
    }
}

impl Outcomes {
    pub fn rates(&self) -> Vec<f64> {
        medians(&self.runs, Outcome::per_second)
    }

    /// Round trips, in seconds.
    pub fn percentiles(&self, percent: f64) -> Vec<f64> {
        medians(&self.runs, |Outcome { round_trips, .. }| {
            round_trips[(round_trips.len() as f64 * percent / 100.0) as usize].as_secs_f64()
        })
    }

    /// What tells a bound client or unequal work.
    pub fn diagnosis(&self) -> String {
        let our_elapsed = self.runs[0].iter().map(|outcome| outcome.elapsed).sum();
        let sizes = medians(&self.runs, |o| (o.reply_bytes as f64 / o.operations as f64).round());
        let busy = 100.0 * self.our_cpu_time.div_duration_f64(our_elapsed);
        format!("Tessera {busy:.0}% busy, reply bytes {sizes:.0?}")
    }
}
