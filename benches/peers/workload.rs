//! The words in which workloads are declared.

#![allow(dead_code, reason = "an option may have no workload that uses it")]

use fastrand::Rng;

use crate::driver::Result;
use crate::figure::Unit;
use crate::load::{Load, Loader};
use crate::measure::Trial;
use crate::support::{Command, Protocol};

/// What is counted as one: a command, or a few that belong together.
pub trait Operation {
    fn commands(self) -> Vec<Command>;
}

impl Operation for Command {
    fn commands(self) -> Vec<Command> {
        vec![self]
    }
}

impl Operation for Vec<Command> {
    fn commands(self) -> Vec<Command> {
        self
    }
}

impl<const N: usize> Operation for [Command; N] {
    fn commands(self) -> Vec<Command> {
        self.into()
    }
}

/// Data, and the rows measured on it. Traffic rows share one loaded server, in their order; a
/// memory or pause row gets a fresh one for each run.
pub struct Dataset {
    pub fill: Loader,
    pub rows: Vec<Row>,
    pub flags: String,
    pub our_flags: String,
    pub our_environment: String,
}

impl Dataset {
    pub fn new(fill: impl Fn(&mut Load) + 'static, rows: impl IntoIterator<Item = Row>) -> Self {
        Self {
            fill: Box::new(fill),
            rows: rows.into_iter().collect(),
            flags: String::new(),
            our_flags: String::new(),
            our_environment: String::new(),
        }
    }

    pub fn empty(rows: impl IntoIterator<Item = Row>) -> Self {
        Self::new(|_| {}, rows)
    }

    pub fn uses_tls(&self) -> bool {
        self.rows.iter().any(|row| matches!(&row.kind, Kind::Traffic(traffic) if traffic.uses_tls))
    }

    /// Flags for every server.
    pub fn flags(self, flags: &str) -> Self {
        Self { flags: flags.to_owned(), ..self }
    }

    /// Flags for Tessera only.
    pub fn our_flags(self, flags: &str) -> Self {
        Self { our_flags: flags.to_owned(), ..self }
    }

    /// `NAME=value` words for Tessera's environment.
    pub fn our_environment(self, variables: &str) -> Self {
        Self { our_environment: variables.to_owned(), ..self }
    }
}

pub struct Row {
    /// What filters match, such as `geo/nearest`.
    pub id: String,
    pub title: String,
    pub kind: Kind,
    /// The ratio to the better peer to reach. For a pause, the milliseconds to stay under.
    pub target: f64,
    /// Its label in the headline chart, if it is shown there.
    pub headline: Option<String>,
    pub has_peers: bool,
    pub is_slow_to_fill: bool,
}

pub enum Kind {
    Traffic(Traffic),
    Memory { items: usize },
    Pause(Loader),
    RedisBenchmark { args: String },
    Trial(Unit, Measure),
}

type Measure = Box<dyn Fn(&Trial) -> Result<f64>>;
type Generator = Box<dyn Fn(&mut Rng) -> Vec<Command>>;

pub struct Traffic {
    pub operation: Generator,
    pub connections: usize,
    pub pipeline: usize,
    pub protocol: Protocol,
    pub is_over_unix_socket: bool,
    /// Operations a second, where that is fixed.
    pub pace: Option<u32>,
    pub shows_time: bool,
    pub shows_percentiles: bool,
    pub fixed_run: Option<FixedRun>,
    /// For each subscriber, the command that it opens with.
    pub subscribers: Vec<Command>,
    /// What each worker sends before the clock starts.
    pub opening: Option<Command>,
    pub uses_tls: bool,
}

pub struct FixedRun {
    pub operations: usize,
    pub reset: Loader,
}

impl Row {
    fn new(id: &str, title: &str, kind: Kind) -> Self {
        let (id, title) = (id.to_owned(), title.to_owned());
        Self {
            id,
            title,
            kind,
            target: 1.0,
            headline: None,
            has_peers: true,
            is_slow_to_fill: false,
        }
    }

    /// Operations a second, from 50 connections at pipeline 64.
    pub fn rate<O: Operation>(id: &str, title: &str, f: impl Fn(&mut Rng) -> O + 'static) -> Self {
        let traffic = Traffic {
            operation: Box::new(move |rng| f(rng).commands()),
            connections: 50,
            pipeline: 64,
            protocol: Protocol::Resp2,
            is_over_unix_socket: false,
            pace: None,
            shows_time: false,
            shows_percentiles: false,
            fixed_run: None,
            subscribers: Vec::new(),
            opening: None,
            uses_tls: false,
        };
        Self::new(id, title, Kind::Traffic(traffic))
    }

    /// The time an operation takes on a server kept busy, by 4 connections at pipeline 16.
    pub fn time<O: Operation>(id: &str, title: &str, f: impl Fn(&mut Rng) -> O + 'static) -> Self {
        Self::rate(id, title, f).clients(4, 16).with(|traffic| traffic.shows_time = true)
    }

    /// The round trip of one operation at a time, for those that take a peer milliseconds.
    pub fn slow<O: Operation>(id: &str, title: &str, f: impl Fn(&mut Rng) -> O + 'static) -> Self {
        Self::time(id, title, f).clients(1, 1)
    }

    /// The resident memory that the dataset adds, for each of its `items`.
    pub fn memory(id: &str, title: &str, items: usize) -> Self {
        Self::new(id, title, Kind::Memory { items })
    }

    /// The longest that another client waits during `action`.
    pub fn pause(id: &str, title: &str, action: impl Fn(&mut Load) + 'static) -> Self {
        Self::new(id, title, Kind::Pause(Box::new(action))).target(5.0)
    }

    /// The rate that `redis-benchmark` reports for one test.
    pub fn redis_benchmark(id: &str, args: &str) -> Self {
        Self::new(id, &format!("`{args}`"), Kind::RedisBenchmark { args: args.to_owned() })
    }

    /// Any other quantity. `measure` starts the servers that it needs, once for each run.
    pub fn trial(
        id: &str,
        title: &str,
        unit: Unit,
        measure: impl Fn(&Trial) -> Result<f64> + 'static,
    ) -> Self {
        Self::new(id, title, Kind::Trial(unit, Box::new(measure)))
    }

    pub fn target(self, target: f64) -> Self {
        Self { target, ..self }
    }

    pub fn headline(self, label: &str) -> Self {
        Self { headline: Some(label.to_owned()), ..self }
    }

    /// For a trial in which each peer gets one run.
    pub fn slow_to_fill(self) -> Self {
        Self { is_slow_to_fill: true, ..self }
    }

    /// For commands that the peers lack.
    pub fn alone(self) -> Self {
        Self { has_peers: false, ..self }
    }

    pub fn clients(self, connections: usize, pipeline: usize) -> Self {
        self.with(|traffic| (traffic.connections, traffic.pipeline) = (connections, pipeline))
    }

    /// One request at a time on each of 50 connections, with latency percentiles.
    pub fn unpipelined(self) -> Self {
        self.clients(50, 1).with(|traffic| traffic.shows_percentiles = true)
    }

    pub fn tls(self) -> Self {
        self.with(|traffic| traffic.uses_tls = true)
    }

    pub fn opening(self, command: &str) -> Self {
        self.with(|traffic| traffic.opening = Some(command.into()))
    }

    /// Only latency percentiles, at a fixed number of operations a second.
    pub fn paced(self, per_second: u32) -> Self {
        self.unpipelined().with(|traffic| traffic.pace = Some(per_second))
    }

    pub fn unix_socket(self) -> Self {
        self.with(|traffic| traffic.is_over_unix_socket = true)
    }

    pub fn resp3(self) -> Self {
        self.with(|traffic| traffic.protocol = Protocol::Resp3)
    }

    /// Makes each run `reset` and then exactly `operations`, instead of a span of time. For
    /// operations that use data up or pile it up.
    pub fn fixed_run(self, operations: usize, reset: impl Fn(&mut Load) + 'static) -> Self {
        self.with(|t| t.fixed_run = Some(FixedRun { operations, reset: Box::new(reset) }))
    }

    pub fn subscribers(self, count: usize, subscribe: &str) -> Self {
        self.with(|traffic| traffic.subscribers = vec![subscribe.into(); count])
    }

    fn with(mut self, change: impl FnOnce(&mut Traffic)) -> Self {
        let Kind::Traffic(traffic) = &mut self.kind else { panic!("{} sends no traffic", self.id) };
        change(traffic);
        self
    }
}
