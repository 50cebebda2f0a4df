//! Saving the dump: on request, by rule and after FLUSHALL.

use std::io;
use std::path::PathBuf;
use std::time::Instant;

use super::task::{Task, Work};
use crate::commands::{Args, Error, Flags, Result};
use crate::engine::{ANYTIME, ClientId, Command, Engine, State, command};
use crate::persistence::disk::Lock;
use crate::persistence::dump;
use crate::persistence::snapshot::{Job, Plan, Snapshot};

pub const WRITES_FILES: Flags = Flags::ADMIN.union(Flags::NOSCRIPT);

pub const COMMANDS: &[Command] = &[
    command("save", 1, WRITES_FILES.union(Flags::NO_MULTI), save)
        .doc("", "Saves a snapshot while every client waits."),
    command("bgsave", -1, WRITES_FILES, bgsave)
        .doc("[SCHEDULE]", "Saves a snapshot in the background."),
    command("lastsave", 1, ANYTIME.union(Flags::FAST).union(Flags::DANGEROUS), lastsave)
        .doc("", "Gives the Unix time of the latest snapshot."),
];

const IN_PROGRESS: Error = Error::new("ERR Background save already in progress");

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    RequestOrRule,
    /// Redis has finished this save when it answers FLUSHALL, so it stands in no other's way.
    Flushall,
}

fn save(engine: &mut Engine, id: ClientId, _: Args) -> Result {
    engine.check_no_save()?;
    engine.save_now().map_err(|error| format!("ERR cannot save the snapshot: {error}"))?;
    engine.ok(id)
}

fn bgsave(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    args.take("SCHEDULE");
    args.finish()?;
    engine.check_no_save()?;
    // It waits for a rewrite even without SCHEDULE: the log is on by default, and a backup job
    // written for a Redis that has none would not expect a refusal.
    if engine.clients[id].state.contains(State::IN_MULTI) || !engine.is_free_for_task() {
        engine.durability.save_wanted = Some(Cause::RequestOrRule);
        engine.reply(id).status("Background saving scheduled");
    } else if engine.start_save(Cause::RequestOrRule) {
        engine.reply(id).status("Background saving started");
    } else {
        return Err(Error::new("ERR cannot start saving the snapshot. Check logs."));
    }
    Ok(())
}

fn lastsave(engine: &mut Engine, id: ClientId, _: Args) -> Result {
    let seconds = engine.durability.saved_ms / 1000;
    engine.reply(id).int(seconds);
    Ok(())
}

impl Engine {
    pub(super) fn dump_path(&self) -> PathBuf {
        self.config.dir.join(&self.config.dbfilename)
    }

    pub(super) fn claim_dump(&mut self) -> io::Result<()> {
        if self.durability.dump_lock.is_none() {
            self.durability.dump_lock = Some(Lock::take(&self.dump_path())?);
        }
        Ok(())
    }

    pub(super) fn unsaved_writes(&self) -> u64 {
        self.keyspace.writes().wrapping_sub(self.durability.saved_writes)
    }

    fn check_no_save(&mut self) -> Result {
        self.follow_flushall();
        match self.live_task() {
            Some(Task { work: Work::Saving { cause: Cause::RequestOrRule, .. }, .. }) => {
                Err(IN_PROGRESS)
            }
            _ => Ok(()),
        }
    }

    /// With save rules, flushed data must not come back from the dump.
    pub(super) fn follow_flushall(&mut self) {
        if std::mem::take(&mut self.keyspace.emptied) && !self.config.save.is_empty() {
            let state = &mut self.durability;
            state.task.iter_mut().filter(|task| task.is_save()).for_each(Task::abandon);
            state.save_wanted.get_or_insert(Cause::Flushall);
            state.saved_writes = self.keyspace.writes();
        }
    }

    /// A save that has failed is tried again whatever the rules say, as writes may wait for it.
    pub(super) fn due_save(&self) -> Option<Cause> {
        let (saves, now_ms) = (&self.durability.saves, self.now_ms());
        let seconds = now_ms.abs_diff(self.durability.saved_ms) as i64 / 1000;
        let is_due = self.config.save.iter().any(|rule| {
            saves.failures > 0 || self.unsaved_writes() >= rule.writes && seconds >= rule.seconds
        });
        (is_due && saves.may_retry(4, now_ms)).then_some(Cause::RequestOrRule)
    }

    fn plan_save(&mut self) -> io::Result<(Plan, impl Job + use<>)> {
        self.durability.saves.attempts += 1;
        self.durability.save_wanted = None;
        self.claim_dump()?;
        self.commit();
        // The log wins at start-up, so it must not be less durable than the dump.
        self.request_log_sync();
        let (path, log) = (self.dump_path(), self.durability.log.as_ref().map(|log| log.state()));
        Ok((self.snapshot_plan(false), move |contents| dump::write(contents, path, log)))
    }

    /// Says whether it started.
    pub(super) fn start_save(&mut self, cause: Cause) -> bool {
        let writes = self.keyspace.writes();
        let planned = self.plan_save();
        match planned.and_then(|(plan, job)| Snapshot::start(&mut self.keyspace, plan, job)) {
            Ok(snapshot) => {
                self.durability.task = Some(Task::new(Work::Saving { snapshot, writes, cause }));
            }
            Err(error) => self.note_save(&Err(error), writes, Instant::now()),
        }
        self.durability.task.is_some()
    }

    /// Saves while every client waits.
    pub(super) fn save_now(&mut self) -> io::Result<()> {
        // Any task but the rewrite of a whole log may write the dump or the ledger.
        match &self.durability.task {
            Some(task) if task.is_save() || task.is_abandoned => self.cancel_task(),
            Some(task) if task.founds_log() => self.conclude_task(false),
            _ => {}
        }
        let (writes, started) = (self.keyspace.writes(), Instant::now());
        let planned = self.plan_save();
        let outcome = planned.and_then(|(plan, job)| Snapshot::take_now(&self.keyspace, plan, job));
        self.note_save(&outcome, writes, started);
        outcome
    }

    pub(super) fn note_save(&mut self, outcome: &io::Result<()>, writes: u64, started: Instant) {
        let (path, now_ms) = (self.dump_path(), self.clock.now_ms());
        let state = &mut self.durability;
        state.saves.note(outcome.is_ok(), started, now_ms);
        match outcome {
            Ok(()) => {
                (state.saved_writes, state.saved_ms) = (writes, now_ms);
                tracing::info!("saved {path:?} in {:.3?}", started.elapsed());
            }
            Err(error) => tracing::error!("cannot save {path:?}: {error}"),
        }
        self.review_storage();
    }
}
