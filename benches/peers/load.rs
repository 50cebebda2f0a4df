//! Fills a server with data, or works it while another client waits.

use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::driver::{Driver, Result, Role, Script};
use crate::support::{Client, Command, PATIENCE, Server};
use crate::workload::Operation;

/// Operations rendered at a time, which bounds the client's memory.
const CHUNK: usize = 4096;
/// Where pauses or memory are measured. Otherwise a whole chunk goes at once, which is quicker.
const PIPELINE: usize = 64;

pub type Loader = Box<dyn Fn(&mut Load)>;

/// Every server gets the same commands. After a failure the remaining steps do nothing.
pub struct Load {
    rng: Rng,
    driver: Driver,
    client: Client,
    pipeline: usize,
    /// The longest that another client has waited.
    outcome: Result<Duration>,
    /// What has been sent, if that is wanted.
    recording: Option<Vec<Script>>,
}

impl Load {
    pub fn fill(server: &Server, loader: &dyn Fn(&mut Load)) -> Result<()> {
        Self::new(server, &[Role::Worker])?.apply(loader).outcome.map(drop)
    }

    /// Fills `server`, and gives the requests, which are quicker to send again than to render.
    pub fn record(server: &Server, loader: &Loader) -> Result<Vec<Script>> {
        let load = Self {
            recording: Some(Vec::new()),
            pipeline: PIPELINE,
            ..Self::new(server, &[Role::Worker])?
        };
        let Self { outcome, recording, .. } = load.apply(loader);
        outcome.map(|_| recording.unwrap_or_default())
    }

    /// The longest that another client waits while `loader` runs.
    pub fn worst_wait(server: &Server, loader: &Loader) -> Result<Duration> {
        Self::new(server, &[Role::Worker, Role::Bystander])?.apply(loader).outcome
    }

    fn new(server: &Server, roles: &[Role]) -> Result<Self> {
        let driver = Driver::new(roles.iter().map(|&role| (role, server.client())))?;
        let (rng, outcome) = (Rng::with_seed(0), Ok(Duration::ZERO));
        let pipeline = if roles.contains(&Role::Bystander) { PIPELINE } else { CHUNK };
        Ok(Self { rng, driver, pipeline, client: server.client(), outcome, recording: None })
    }

    fn apply(mut self, loader: &dyn Fn(&mut Load)) -> Self {
        loader(&mut self);
        self
    }

    fn step(&mut self, step: impl FnOnce(&mut Self) -> Result<Duration>) {
        if let Ok(worst) = self.outcome {
            self.outcome = step(self).map(|wait| wait.max(worst));
        }
    }

    /// Sends the operation for each index below `count`, in order.
    pub fn each<O: Operation>(&mut self, count: usize, operation: impl Fn(&mut Rng, usize) -> O) {
        for start in (0..count).step_by(CHUNK) {
            self.step(|load| {
                let indexes = start..count.min(start + CHUNK);
                let operations = indexes.map(|index| operation(&mut load.rng, index).commands());
                let script = Script::render(operations, load.pipeline);
                let outcome = load.driver.run(&script, Duration::MAX)?;
                if let Some(recording) = &mut load.recording {
                    recording.push(script);
                }
                Ok(outcome.worst_bystander_wait)
            });
        }
    }

    pub fn run(&mut self, command: impl Into<Command>) {
        let command = command.into();
        self.each(1, |_, _| command.clone());
    }

    /// Adds `count` items to a collection, a hundred to each copy of `prefix`.
    pub fn items(&mut self, prefix: &str, count: usize, item: impl Fn(&mut Rng, usize) -> Command) {
        self.each(count.div_ceil(100), |rng, hundred| {
            let mut command = Command::from(prefix);
            let indexes = hundred * 100..count.min(hundred * 100 + 100);
            command.0.extend(indexes.flat_map(|index| item(rng, index).0));
            command
        });
    }

    /// Repeats `command` until its reply renders as `expected`.
    pub fn until(&mut self, command: &str, expected: &str) {
        self.watch(command, PATIENCE, |reply, _| reply == expected);
    }

    /// Keeps watch while the server finishes something in the background.
    pub fn idle(&mut self, duration: Duration) {
        self.watch("PING", duration + PATIENCE, |_, elapsed| elapsed >= duration);
    }

    fn watch(&mut self, command: &str, limit: Duration, is_done: impl Fn(&str, Duration) -> bool) {
        self.step(|load| {
            let (start, mut worst) = (Instant::now(), Duration::ZERO);
            loop {
                let sent_at = Instant::now();
                let reply = load.client.try_run(command)?.to_string();
                worst = worst.max(sent_at.elapsed());
                if is_done(&reply, start.elapsed()) {
                    return Ok(worst);
                }
                if start.elapsed() > limit {
                    return Err(format!("{command} still gives {reply}").into());
                }
            }
        });
    }
}
