//! Giving the log a new base: on request, when it has grown, and when it lacks writes.

use std::fs::File;
use std::time::{Duration, Instant};
use std::{io, thread};

use super::saving::WRITES_FILES;
use super::task::{Task, Work};
use crate::commands::{Args, Error, Result};
use crate::engine::{ClientId, Command, Engine, State, command};
use crate::persistence::log::{Log, Rewrite};
use crate::persistence::snapshot::{Job, Plan, Snapshot};

pub const COMMANDS: &[Command] = &[command("bgrewriteaof", 1, WRITES_FILES, bgrewriteaof)
    .doc("", "Replaces the append-only log with a snapshot, in the background.")];

/// Under heavy writes a log doubles within a moment. Automatic rewrites then take about a tenth
/// of the time, but are never put off for so long that the disk fills.
const RESTS_PER_REWRITE: u32 = 9;
const LONGEST_REST: Duration = Duration::from_secs(10);

fn bgrewriteaof(engine: &mut Engine, id: ClientId, _: Args) -> Result {
    if engine.live_task().is_some_and(|task| !task.is_save()) {
        return Err(Error::new("ERR Background append only file rewriting already in progress"));
    }
    engine.claim_log().map_err(|why| format!("ERR {why}"))?;
    if engine.clients[id].state.contains(State::IN_MULTI) || !engine.is_free_for_task() {
        engine.durability.rewrite_wanted = true;
        engine.reply(id).status("Background append only file rewriting scheduled");
    } else {
        engine.start_rewrite();
        engine.reply(id).status("Background append only file rewriting started");
    }
    Ok(())
}

impl Engine {
    /// Whether the log is on, but its files do not hold every write.
    pub(super) fn log_needs_base(&self) -> bool {
        self.config.appendonly && self.durability.log.as_ref().is_some_and(|log| !log.is_whole())
    }

    pub(super) fn log_is_overgrown(&self) -> bool {
        let Some(log) = self.durability.log.as_ref().filter(|log| log.is_whole()) else {
            return false;
        };
        let (rewrites, now_ms) = (&self.durability.rewrites, self.now_ms());
        let growth_percent = (log.bytes() - log.base_bytes()) * 100 / log.base_bytes().max(1);
        let rest = (rewrites.took.unwrap_or_default() * RESTS_PER_REWRITE).min(LONGEST_REST);
        (1..=growth_percent).contains(&self.config.auto_aof_rewrite_percentage)
            && log.bytes() > self.config.auto_aof_rewrite_min_size as u64
            && log.error().is_none()
            && rewrites.has_rested(rest, now_ms)
            && rewrites.may_retry(3600, now_ms)
    }

    fn plan_rewrite(&mut self) -> Option<Rewrite> {
        self.durability.rewrite_wanted = false;
        self.durability.rewrites.attempts += 1;
        self.durability.log.as_mut().map(Log::plan_rewrite)
    }

    pub(super) fn start_rewrite(&mut self) {
        let Some(rewrite) = self.plan_rewrite() else { return };
        let theirs = rewrite.clone();
        match thread::Builder::new().name("log-prepare".into()).spawn(move || theirs.prepare()) {
            Ok(thread) => self.durability.task = Some(Task::new(Work::Preparing(rewrite, thread))),
            Err(error) => self.note_rewrite(&rewrite, &Err(error), Instant::now()),
        }
    }

    /// Turns writes to the prepared file. The snapshot must be taken before any other command.
    fn switch_log(
        &mut self,
        rewrite: &Rewrite,
        file: io::Result<File>,
    ) -> io::Result<(Plan, impl Job + use<>)> {
        self.commit();
        // That commit may have cost the log a write since the rewrite was planned.
        let log = self.durability.log.as_mut().filter(|log| log.is_whole() != rewrite.is_needed());
        let log = log.ok_or_else(|| io::Error::other("the log has been closed"))?;
        if self.config.appendonly {
            log.switch(rewrite, file?)?;
        } else {
            file?;
        }
        self.feed.forget_db();
        self.update_feed();
        let (mut plan, rewrite, dump) =
            (self.snapshot_plan(true), rewrite.clone(), self.dump_path());
        plan.aux.push(("aof-base", "1".into()));
        Ok((plan, move |contents| rewrite.complete(contents, dump)))
    }

    pub(super) fn continue_rewrite(
        &mut self,
        rewrite: Rewrite,
        file: io::Result<File>,
        started: Instant,
    ) {
        let planned = self.switch_log(&rewrite, file);
        match planned.and_then(|(plan, job)| Snapshot::start(&mut self.keyspace, plan, job)) {
            Ok(snapshot) => {
                let task = Task::new(Work::Rewriting(rewrite, snapshot));
                self.durability.task = Some(Task { started, ..task });
            }
            Err(error) => self.note_rewrite(&rewrite, &Err(error), started),
        }
    }

    /// Rewrites while every client waits.
    pub(super) fn rewrite_now(&mut self) -> io::Result<()> {
        self.cancel_task();
        let (Some(rewrite), started) = (self.plan_rewrite(), Instant::now()) else { return Ok(()) };
        let planned = self.switch_log(&rewrite, rewrite.prepare());
        let outcome = planned.and_then(|(plan, job)| Snapshot::take_now(&self.keyspace, plan, job));
        self.note_rewrite(&rewrite, &outcome, started);
        outcome
    }

    /// Ends the running task and gives the log any base that it lacks, while every client waits.
    pub(super) fn settle_log(&mut self) -> io::Result<()> {
        self.conclude_task(false);
        if self.log_needs_base() { self.rewrite_now() } else { Ok(()) }
    }

    /// A server that is to lead cannot wait for the base that follows a full sync: if it were
    /// killed, it would come back with its earlier data and copy that to every replica.
    pub(in crate::engine) fn complete_log_to_lead(&mut self) {
        // A base must not hold effects that have yet to be logged after it.
        if self.log_needs_base() && !self.feed.has_open_unit() {
            // After a failure, writes are refused until there is a base.
            _ = self.settle_log();
        }
    }

    pub(super) fn note_rewrite(
        &mut self,
        rewrite: &Rewrite,
        outcome: &io::Result<()>,
        started: Instant,
    ) {
        let state = &mut self.durability;
        state.rewrites.note(outcome.is_ok(), started, self.clock.now_ms());
        let Some(log) = &mut state.log else { return };
        match outcome {
            Ok(()) => {
                tracing::info!("gave the log a new base in {:.3?}", started.elapsed());
                if log.appender.is_some() {
                    log.adopt(rewrite);
                    state.log_loss = None;
                }
            }
            Err(error) => {
                tracing::error!("cannot rewrite the log in {:?}: {error}", log.layout.dir);
                if rewrite.is_needed() && self.config.appendonly {
                    log.close();
                    state.log_loss = Some(error.to_string());
                }
            }
        }
        self.review_storage();
    }
}
