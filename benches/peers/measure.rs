//! How each kind of row becomes figures.

use std::process;
use std::time::Duration;

use fastrand::Rng;

use crate::driver::{Driver, Result, Role, Script};
use crate::figure::{Figure, Table, Target, Unit};
use crate::load::{Load, Loader};
use crate::memory::{self, Scale};
use crate::method::{Method, medians, unix_socket};
use crate::race::{Outcomes, Race};
use crate::report;
use crate::session::{Part, Session};
use crate::support::{Authority, Program, Server};
use crate::workload::{Dataset, Kind, Row, Traffic};

/// A virtual machine hands an ended server's memory back to its host seconds later, which stops its
/// cores for tens of milliseconds. That must not count as the next server's pause.
const REST_BEFORE_PAUSE_ROW: Duration = Duration::from_secs(6);

/// The rows of a default run.
pub struct Workloads(pub Vec<Dataset>);

impl Part for Workloads {
    fn name(&self) -> &'static str {
        "benchmark"
    }

    fn rows(&self) -> Vec<(String, String)> {
        let rows = self.0.iter().flat_map(|dataset| &dataset.rows);
        rows.map(|row| (row.id.clone(), row.title.clone())).collect()
    }

    fn run(&self, method: &Method, session: &mut Session) -> Result<()> {
        for dataset in &self.0 {
            let mut bench = Bench::new(method, dataset);
            for row in &dataset.rows {
                if session.wants(&row.id) {
                    session.record(&row.id, bench.measure(row))?;
                }
            }
        }
        Ok(())
    }

    fn markdown(&self, method: &Method, figures: &[Figure]) -> String {
        report::markdown(method, &self.columns(method), figures)
    }
}

/// The rows of one dataset, and the loaded servers that they share.
struct Bench<'a> {
    method: &'a Method,
    dataset: &'a Dataset,
    /// In the order of the programs, as far as a row has needed them.
    loaded: Vec<Server>,
    rng: Rng,
    authority: Option<Authority>,
}

/// Starts servers of one program, with the dataset's flags.
pub struct Trial<'a> {
    pub program: Program,
    method: &'a Method,
    dataset: &'a Dataset,
}

impl Trial<'_> {
    pub fn start(&self, extra_flags: &str) -> Result<Server> {
        let Dataset { flags, our_flags, our_environment, .. } = self.dataset;
        let (own_flags, environment) = match self.program {
            Program::Tessera => (our_flags.as_str(), our_environment.as_str()),
            _ => ("", ""),
        };
        self.method.start(self.program, &format!("{flags} {own_flags} {extra_flags}"), environment)
    }

    pub fn start_filled(&self, extra_flags: &str) -> Result<Server> {
        let (server, program) = (self.start(extra_flags)?, self.program);
        Load::fill(&server, &self.dataset.fill).map_err(|error| format!("{program:?}: {error}"))?;
        Ok(server)
    }
}

impl<'a> Bench<'a> {
    fn new(method: &'a Method, dataset: &'a Dataset) -> Self {
        let authority = dataset.uses_tls().then(Authority::new);
        Self { method, dataset, loaded: Vec::new(), rng: Rng::with_seed(1), authority }
    }

    fn measure(&mut self, row: &Row) -> Result<Vec<Figure>> {
        let programs = &self.method.programs[..];
        let programs = if row.has_peers { programs } else { &programs[..1] };
        let figures = match &row.kind {
            Kind::Traffic(traffic) => self.traffic(row, traffic, programs),
            Kind::Memory { items } => self.memory(row, *items, programs),
            Kind::Pause(action) => self.pause(row, action, programs),
            Kind::RedisBenchmark { args } => self.redis_benchmark(row, args, programs),
            Kind::Trial(unit, measure) => {
                let sample = |_, index: usize| measure(&self.trial(programs[index]));
                let samples = match row.is_slow_to_fill {
                    true => self.samples(programs, |trial| measure(&trial))?,
                    false => self.method.interleave(programs.len(), sample)?,
                };
                let values = medians(&samples, |&v| v);
                Ok(vec![Figure::new(row, Table::Jobs, *unit, values)])
            }
        };
        if figures.is_err() {
            self.loaded.clear();
        }
        figures
    }

    fn trial(&self, program: Program) -> Trial<'a> {
        Trial { program, method: self.method, dataset: self.dataset }
    }

    fn load(&mut self, programs: &[Program]) -> Result<()> {
        for &program in programs.iter().skip(self.loaded.len()) {
            let tls_flags = self.authority.as_ref().map(|tls| tls.flags().1).unwrap_or_default();
            self.loaded.push(self.trial(program).start_filled(&tls_flags)?);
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
        let connect = |server| connect(server, traffic, self.authority.as_ref());
        let race = Race {
            method: self.method,
            servers,
            drivers: &mut servers.iter().map(connect).collect::<Result<Vec<_>>>()?,
            window: traffic.connections * traffic.pipeline,
            render: &mut |count| {
                let operations = (0..count).map(|_| (traffic.operation)(&mut self.rng));
                Script::render(operations, traffic.pipeline)
            },
        };
        // A high percentile needs many requests, and thousands of connections many turns each.
        let is_long = traffic.shows_percentiles || traffic.connections > 1000;
        let run_time = self.method.run_time * if is_long { 4 } else { 1 };
        let outcomes = match (&traffic.fixed_run, traffic.pace) {
            (Some(run), _) => race.fixed(run),
            (None, Some(per_second)) => race.paced(per_second, 2 * run_time),
            (None, None) => race.for_time(run_time),
        };
        Ok(traffic_figures(row, traffic, &outcomes?))
    }

    /// For each program, `sample` as often as it is to be run.
    fn samples<T>(
        &self,
        programs: &[Program],
        sample: impl Fn(Trial) -> Result<T>,
    ) -> Result<Vec<Vec<T>>> {
        let of = |&program| {
            (0..self.method.runs_of(program)).map(|_| sample(self.trial(program))).collect()
        };
        programs.iter().map(of).collect()
    }

    fn memory(&self, row: &Row, items: usize, programs: &[Program]) -> Result<Vec<Figure>> {
        let scripts = Load::record(&self.trial(Program::Tessera).start("")?, &self.dataset.fill)?;
        let mut scales =
            self.samples(programs, |trial| Scale::new(trial.program, trial.start("")?))?;
        memory::weigh(&mut scales, &scripts)?;
        let values = medians(&scales, |scale| scale.bytes_per_copy() / items as f64);
        Ok(vec![Figure::new(row, Table::Memory, Unit::Bytes, values)])
    }

    /// The target does not depend on the peers, which take minutes to fill.
    fn pause(&self, row: &Row, action: &Loader, programs: &[Program]) -> Result<Vec<Figure>> {
        let programs = if self.method.has_peer_pauses { programs } else { &programs[..1] };
        let waits = self.samples(programs, |trial| {
            std::thread::sleep(REST_BEFORE_PAUSE_ROW);
            Load::worst_wait(&trial.start_filled("")?, action)
        })?;
        let figure =
            Figure::new(row, Table::Pauses, Unit::Seconds, medians(&waits, Duration::as_secs_f64));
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
        let samples = self.method.interleave(programs.len(), |_, index| {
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
    if traffic.is_over_unix_socket {
        return Driver::over_unix_socket(&unix_socket(&server.dir()), traffic.connections);
    }
    let workers = (0..traffic.connections).map(|_| {
        let mut client = server.client_in(traffic.protocol);
        // Awaiting a reply keeps thousands of connections from overflowing the listener's queue.
        client.ok(traffic.opening.clone().unwrap_or_else(|| "PING".into()));
        (Role::Worker, client)
    });
    let subscribers = traffic.subscribers.iter().map(|subscribe| {
        let mut client = server.client_in(traffic.protocol);
        client.ok(subscribe);
        (Role::Subscriber, client)
    });
    Driver::new(workers.chain(subscribers))
}

fn traffic_figures(row: &Row, traffic: &Traffic, outcomes: &Outcomes) -> Vec<Figure> {
    let rates = outcomes.rates();
    let mut speed = if traffic.shows_time {
        Figure::new(row, Table::Speed, Unit::Seconds, rates.into_iter().map(f64::recip).collect())
    } else {
        Figure::new(row, Table::Speed, Unit::PerSecond, rates)
    };
    speed.clients = Some(format!("{} × {}", traffic.connections, traffic.pipeline));
    speed.diagnosis = outcomes.diagnosis();

    let judged = if traffic.pace.is_some() { 99.9 } else { 99.0 };
    let percentile = |percent: f64| Figure {
        title: format!("{}: p{percent}", row.title),
        target: if percent == judged { Target::Ratio(1.0) } else { Target::None },
        headline: None,
        ..Figure::new(row, Table::Latency, Unit::Seconds, outcomes.percentiles(percent))
    };
    let latencies = [50.0, 99.0, 99.9].into_iter().filter(|_| traffic.shows_percentiles);
    traffic.pace.is_none().then_some(speed).into_iter().chain(latencies.map(percentile)).collect()
}
