//! The one save or rewrite that is running in the background.

use std::fs::File;
use std::io;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::saving::Cause;
use crate::engine::{Engine, REDIS_VERSION};
use crate::persistence::log::Rewrite;
use crate::persistence::snapshot::{Plan, Snapshot};

pub enum Work {
    /// `writes` is the keyspace's count at the snapshot.
    Saving {
        snapshot: Snapshot,
        writes: u64,
        cause: Cause,
    },
    /// The next incremental file is being made.
    Preparing(Rewrite, JoinHandle<io::Result<File>>),
    Rewriting(Rewrite, Snapshot),
}

pub struct Task {
    pub work: Work,
    pub started: Instant,
    /// Its outcome no longer counts, but it must come to its end before another starts.
    pub is_abandoned: bool,
}

impl Task {
    pub fn new(work: Work) -> Task {
        Task { work, started: Instant::now(), is_abandoned: false }
    }

    pub fn is_save(&self) -> bool {
        matches!(self.work, Work::Saving { .. })
    }

    /// Whether it is a rewrite that the log is not whole without.
    pub fn founds_log(&self) -> bool {
        match &self.work {
            Work::Preparing(rewrite, _) | Work::Rewriting(rewrite, _) => rewrite.is_needed(),
            Work::Saving { .. } => false,
        }
    }

    pub fn abandon(&mut self) {
        self.is_abandoned = true;
        if let Work::Saving { snapshot, .. } | Work::Rewriting(_, snapshot) = &mut self.work {
            snapshot.abandon();
        }
    }
}

/// How saves, or rewrites, have gone.
#[derive(Default)]
pub struct History {
    pub attempts: u64,
    /// In a row, up to the latest.
    pub failures: u32,
    pub took: Option<Duration>,
    ended_ms: i64,
}

impl History {
    pub fn note(&mut self, succeeded: bool, started: Instant, now_ms: i64) {
        self.failures = if succeeded { 0 } else { self.failures + 1 };
        (self.took, self.ended_ms) = (Some(started.elapsed()), now_ms);
    }

    /// The distance also passes a wall clock that has been set back.
    pub fn has_rested(&self, pause: Duration, now_ms: i64) -> bool {
        Duration::from_millis(now_ms.abs_diff(self.ended_ms)) >= pause
    }

    /// After a failure the wait is a second, and doubles with each further one.
    pub fn may_retry(&self, longest_wait_seconds: u64, now_ms: i64) -> bool {
        let seconds = ((1 << self.failures.min(32)) / 2).min(longest_wait_seconds);
        self.has_rested(Duration::from_secs(seconds), now_ms)
    }
}

impl Engine {
    /// What a snapshot taken now holds besides the keys.
    pub(in crate::engine) fn snapshot_plan(&mut self, thin_as_commands: bool) -> Plan {
        let mut aux = vec![
            ("redis-ver", REDIS_VERSION.into()),
            ("tessera-ver", env!("CARGO_PKG_VERSION").into()),
            ("redis-bits", usize::BITS.to_string()),
            ("ctime", (self.now_ms() / 1000).to_string()),
            ("used-mem", self.keyspace.used_bytes().to_string()),
        ];
        aux.extend(self.history_aux());
        let (functions, compress) = (self.function_libraries(), self.config.rdbcompression);
        Plan { aux, functions, compress, thin_as_commands }
    }

    /// The running task, unless it has been abandoned.
    pub(super) fn live_task(&self) -> Option<&Task> {
        self.durability.task.as_ref().filter(|task| !task.is_abandoned)
    }

    /// Whether a task can start now. A replica's snapshot may have the keyspace's one walk.
    pub(super) fn is_free_for_task(&self) -> bool {
        self.durability.task.is_none() && !self.keyspace.is_snapshotting()
    }

    /// A log that lacks writes comes first, and then what was asked for.
    pub(super) fn start_due_task(&mut self) {
        if !self.is_free_for_task() {
            return;
        }
        if self.log_needs_base() && self.durability.rewrites.may_retry(4, self.now_ms()) {
            self.start_rewrite();
        } else if let Some(cause) = self.durability.save_wanted.take().or_else(|| self.due_save()) {
            self.start_save(cause);
        } else if self.durability.rewrite_wanted || self.log_is_overgrown() {
            self.start_rewrite();
        }
    }

    /// Works for a moment. Returns the milliseconds until there is more to do, if a task is left.
    pub(super) fn advance_task(&mut self) -> Option<u64> {
        let stop_at = self.clock.ticks() + self.clock.ticks_per_ms() / 2;
        let (task, allowance) =
            (self.durability.task.as_mut()?, &mut self.durability.walk_allowance);
        let is_over = match &mut task.work {
            Work::Preparing(_, thread) => thread.is_finished() && !self.keyspace.is_snapshotting(),
            Work::Saving { snapshot, .. } | Work::Rewriting(_, snapshot) => {
                while *allowance != Some(0) && snapshot.advance(&mut self.keyspace) {
                    *allowance = allowance.map(|steps| steps - 1);
                    if self.clock.ticks() > stop_at {
                        return Some(0);
                    }
                }
                snapshot.is_finished()
            }
        };
        if is_over {
            self.conclude_task(true);
        }
        self.durability.task.as_ref().map(|_| u64::from(!is_over))
    }

    /// Runs the task's present stage to its end. A rewrite that has yet to take its snapshot
    /// then starts that if `may_go_on`, and otherwise is put off.
    pub(super) fn conclude_task(&mut self, may_go_on: bool) {
        let Some(Task { work, started, is_abandoned }) = self.durability.task.take() else {
            return;
        };
        match work {
            Work::Saving { snapshot, writes, .. } => {
                let outcome = snapshot.finish(&mut self.keyspace);
                if !is_abandoned {
                    self.note_save(&outcome, writes, started);
                }
            }
            Work::Preparing(rewrite, thread) => {
                let file = thread.join().expect("preparing never panics");
                if may_go_on && !is_abandoned {
                    self.continue_rewrite(rewrite, file, started);
                } else {
                    self.durability.rewrite_wanted |= !is_abandoned;
                }
            }
            Work::Rewriting(rewrite, snapshot) => {
                let outcome = snapshot.finish(&mut self.keyspace);
                if !is_abandoned {
                    self.note_rewrite(&rewrite, &outcome, started);
                }
            }
        }
    }

    /// Abandons the task, and waits until it touches no file.
    pub(super) fn cancel_task(&mut self) {
        let Some(task) = &mut self.durability.task else { return };
        let was_live = !std::mem::replace(&mut task.is_abandoned, true);
        let (founded_log, started) = (task.founds_log() && was_live, task.started);
        match &mut task.work {
            Work::Saving { snapshot, .. } => _ = snapshot.cancel(),
            Work::Preparing(..) => self.conclude_task(false),
            Work::Rewriting(rewrite, snapshot) => {
                // If it got to its end all the same, the old files are gone.
                if snapshot.cancel() && was_live {
                    let rewrite = rewrite.clone();
                    return self.note_rewrite(&rewrite, &Ok(()), started);
                }
            }
        }
        if founded_log {
            self.close_log();
        }
    }
}
