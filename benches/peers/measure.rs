//! The method: how each kind of row becomes figures.

use std::process;
use std::time::Duration;

use fastrand::Rng;

use crate::driver::{Driver, Outcome, Result, Role, Script};
use crate::figure::{Figure, Table, Target, Unit};
use crate::load::{Load, Loader};
use crate::machine::{self, Machine};
use crate::support::{Authority, Launcher, Program, Server};
use crate::workload::{Dataset, Kind, Row, Traffic};

/// Bounds on a run's script, which keep rendering quick and in memory.
const MOST_OPERATIONS: usize = 2_000_000;
const MOST_SCRIPT_BYTES: usize = 1 << 30;
/// Warming up ends once the fastest server takes this long over a script.
const WARM_UP: Duration = Duration::from_millis(15);
/// Time for a server to give back the buffers of the client that loaded it.
const SETTLE: Duration = Duration::from_millis(500);

pub struct Method {
    /// Tessera comes first.
    pub programs: Vec<Program>,
    pub machine: Machine,
    pub runs: usize,
    pub run_time: Duration,
    pub is_quick: bool,
}

/// The rows of one dataset, and the loaded servers that they share.
pub struct Bench<'a> {
    method: &'a Method,
    dataset: &'a Dataset,
    /// In the order of the programs, as far as a row has needed them.
    loaded: Vec<Server>,
    rng: Rng,
    authority: Option<Authority>,
}

impl<'a> Bench<'a> {
    pub fn new(method: &'a Method, dataset: &'a Dataset) -> Self {
        let authority = dataset.uses_tls().then(Authority::new);
        Self { method, dataset, loaded: Vec::new(), rng: Rng::with_seed(1), authority }
    }

    pub fn measure(&mut self, row: &Row) -> Result<Vec<Figure>> {
        let programs = &self.method.programs[..];
        let programs = if row.has_peers { programs } else { &programs[..1] };
        let figures = match &row.kind {
            Kind::Traffic(traffic) => self.traffic(row, traffic, programs),
            Kind::Memory { items } => self.memory(row, *items, programs),
            Kind::Pause(action) => self.pause(row, action, programs),
            Kind::RedisBenchmark { args } => self.redis_benchmark(row, args, programs),
        };
        if figures.is_err() {
            self.loaded.clear();
        }
        figures
    }

    fn start(&self, program: Program) -> Result<Server> {
        let Dataset { flags, our_flags, our_environment, .. } = self.dataset;
        let (extra_flags, environment) = match program {
            Program::Tessera => (our_flags.as_str(), our_environment.as_str()),
            _ => ("", ""),
        };
        let tls_flags = self.authority.as_ref().map(|tls| tls.flags().1).unwrap_or_default();
        let launcher = Launcher::new(program)
            .wrapper(&format!("env {environment} {}", self.method.machine.server_wrapper()))
            .flags(&format!("{flags} {extra_flags} {tls_flags}"));
        Ok(launcher.try_start()?)
    }

    fn start_filled(&self, program: Program) -> Result<Server> {
        let server = self.start(program)?;
        Load::fill(&server, &self.dataset.fill).map_err(|error| format!("{program:?}: {error}"))?;
        Ok(server)
    }

    fn load(&mut self, programs: &[Program]) -> Result<()> {
        for &program in programs.iter().skip(self.loaded.len()) {
            self.loaded.push(self.start_filled(program)?);
        }
        Ok(())
    }

    fn traffic(
        &mut self,
        row: &Row,
        traffic: &Traffic,
        programs: &[Program],
    ) -> Result<Vec<Figure>> {
        self.load(programs)?;
        let servers = &self.loaded[..programs.len()];
        let mut drivers = servers
            .iter()
            .map(|s| connect(s, traffic, self.authority.as_ref()))
            .collect::<Result<Vec<_>>>()?;
        let mut render = |count| {
            Script::render((0..count).map(|_| (traffic.operation)(&mut self.rng)), traffic.pipeline)
        };
        let (count, limit) = match &traffic.fixed_run {
            Some(run) => (run.operations, Duration::MAX),
            None => {
                let run_time = self.method.run_time;
                (warm_up(&mut drivers, traffic, &mut render, run_time)?, run_time)
            }
        };
        let mut script = Script::default();
        let mut our_cpu_time = Duration::ZERO;
        let outcomes = interleave(self.method.runs, servers.len(), |turn, index| {
            if turn == 0 {
                script = render(count);
            }
            if let Some(run) = &traffic.fixed_run {
                Load::fill(&servers[index], &run.reset)?;
            }
            let cpu_time = || machine::cpu_time(servers[index].pid()).unwrap_or_default();
            let before = cpu_time();
            let mut outcome = drivers[index].run(&script, limit)?;
            if index == 0 {
                our_cpu_time += cpu_time().saturating_sub(before);
            }
            outcome.round_trips.sort();
            Ok(outcome)
        })?;
        Ok(traffic_figures(row, traffic, &outcomes, our_cpu_time))
    }

    fn memory(&self, row: &Row, items: usize, programs: &[Program]) -> Result<Vec<Figure>> {
        let runs = if self.method.is_quick { 1 } else { self.method.runs };
        let samples = interleave(runs, programs.len(), |_, index| {
            let server = self.start(programs[index])?;
            let before = server.resident_bytes();
            Load::fill(&server, &self.dataset.fill)?;
            std::thread::sleep(SETTLE);
            Ok(server.resident_bytes().saturating_sub(before) as f64 / items as f64)
        })?;
        Ok(vec![Figure::new(row, Table::Memory, Unit::Bytes, medians(&samples, |&bytes| bytes))])
    }

    /// The target does not depend on the peers, which are slow to fill: they get one run each.
    fn pause(&self, row: &Row, action: &Loader, programs: &[Program]) -> Result<Vec<Figure>> {
        let (programs, our_runs) =
            if self.method.is_quick { (&programs[..1], 1) } else { (programs, self.method.runs) };
        let mut samples = Vec::new();
        for &program in programs {
            let runs = if program == Program::Tessera { our_runs } else { 1 };
            let waits = (0..runs).map(|_| Load::worst_wait(&self.start_filled(program)?, action));
            samples.push(waits.collect::<Result<Vec<_>>>()?);
        }
        let values = medians(&samples, Duration::as_secs_f64);
        let figure = Figure::new(row, Table::Pauses, Unit::Seconds, values);
        Ok(vec![Figure { target: Target::Under(row.target / 1000.0), ..figure }])
    }

    fn redis_benchmark(
        &mut self,
        row: &Row,
        args: &str,
        programs: &[Program],
    ) -> Result<Vec<Figure>> {
        let Ok(redis) = Program::Redis.locate() else { return Ok(Vec::new()) };
        self.load(programs)?;
        let samples = interleave(self.method.runs, programs.len(), |_, index| {
            let output = process::Command::new(redis.with_file_name("redis-benchmark"))
                .args(["-h", "127.0.0.1", "-p", &self.loaded[index].port().to_string(), "--csv"])
                .args(args.split(' '))
                .output()?;
            let csv = String::from_utf8_lossy(&output.stdout);
            let rate = csv.lines().last().and_then(|line| line.split('"').nth(3)?.parse().ok());
            let rate: Option<f64> = rate.filter(|_| output.status.success());
            rate.ok_or_else(|| String::from_utf8_lossy(&output.stderr).into())
        })?;
        let values = medians(&samples, |&rate| rate);
        let figure = Figure::new(row, Table::RedisBenchmark, Unit::PerSecond, values);
        Ok(vec![Figure { target: Target::None, ..figure }])
    }
}

fn connect(server: &Server, traffic: &Traffic, authority: Option<&Authority>) -> Result<Driver> {
    if let Some(authority) = authority.filter(|_| traffic.uses_tls) {
        let port = server.client().ok("CONFIG GET tls-port")[1].text().parse()?;
        let streams = (0..traffic.connections).map(|_| authority.connect(port, Some(authority)));
        return Driver::over_tls(streams.collect::<std::io::Result<_>>()?);
    }
    let workers = (0..traffic.connections).map(|_| {
        let mut client = server.client_in(traffic.protocol);
        traffic.opening.iter().for_each(|command| _ = client.ok(command));
        (Role::Worker, client)
    });
    let subscribers = traffic.subscribers.iter().map(|subscribe| {
        let mut client = server.client_in(traffic.protocol);
        client.ok(subscribe);
        (Role::Subscriber, client)
    });
    Driver::new(workers.chain(subscribers))
}

/// Runs ever longer scripts, and returns how many operations last the fastest server `run_time`.
fn warm_up(
    drivers: &mut [Driver],
    traffic: &Traffic,
    render: &mut impl FnMut(usize) -> Script,
    run_time: Duration,
) -> Result<usize> {
    let fewest = traffic.connections * traffic.pipeline;
    let mut count = fewest;
    loop {
        let script = render(count);
        let mut best_rate = 0f64;
        for driver in &mut *drivers {
            best_rate = best_rate.max(driver.run(&script, 2 * WARM_UP)?.per_second());
        }
        // The first script meets cold caches and fresh pages, so it says little about the rate.
        if count > fewest && count as f64 >= best_rate * WARM_UP.as_secs_f64() {
            let most = MOST_OPERATIONS.min(MOST_SCRIPT_BYTES / script.size().div_ceil(count));
            return Ok(((best_rate * run_time.as_secs_f64()) as usize).min(most).max(fewest));
        }
        count *= 4;
    }
}

/// For each server, a sample from each run. Within a run every server has a turn, and each run
/// starts with the next server. `sample` is given the turn and the server's index.
fn interleave<T>(
    runs: usize,
    servers: usize,
    mut sample: impl FnMut(usize, usize) -> Result<T>,
) -> Result<Vec<Vec<T>>> {
    let mut samples: Vec<_> = (0..servers).map(|_| Vec::new()).collect();
    for run in 0..runs {
        for turn in 0..servers {
            let index = (run + turn) % servers;
            samples[index].push(sample(turn, index)?);
        }
    }
    Ok(samples)
}

fn medians<T>(samples: &[Vec<T>], value: impl Fn(&T) -> f64) -> Vec<f64> {
    let median = |samples: &Vec<T>| {
        let mut values: Vec<_> = samples.iter().map(&value).collect();
        values.sort_by(f64::total_cmp);
        values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
    };
    samples.iter().map(median).collect()
}

fn traffic_figures(
    row: &Row,
    traffic: &Traffic,
    outcomes: &[Vec<Outcome>],
    our_cpu_time: Duration,
) -> Vec<Figure> {
    let mut speed = if traffic.shows_time {
        Figure::new(row, Table::Speed, Unit::Seconds, medians(outcomes, |o| o.per_second().recip()))
    } else {
        Figure::new(row, Table::Speed, Unit::PerSecond, medians(outcomes, Outcome::per_second))
    };
    speed.clients = Some(format!("{} × {}", traffic.connections, traffic.pipeline));
    let our_elapsed = outcomes[0].iter().map(|outcome| outcome.elapsed).sum();
    let sizes = medians(outcomes, |o| (o.reply_bytes as f64 / o.operations as f64).round());
    let busy = 100.0 * our_cpu_time.div_duration_f64(our_elapsed);
    speed.diagnosis = format!("Tessera {busy:.0}% busy, reply bytes {sizes:.0?}");

    let percentile = |(percent, target): (f64, Target)| {
        let values = medians(outcomes, |Outcome { round_trips, .. }| {
            round_trips[(round_trips.len() as f64 * percent / 100.0) as usize].as_secs_f64()
        });
        let figure = Figure::new(row, Table::Latency, Unit::Seconds, values);
        Figure { title: format!("{}: p{percent}", row.title), target, headline: None, ..figure }
    };
    let percentiles = [(50.0, Target::None), (99.0, Target::Ratio(1.0)), (99.9, Target::None)];
    let latencies = percentiles.into_iter().filter(|_| traffic.shows_percentiles).map(percentile);
    std::iter::once(speed).chain(latencies).collect()
}
