//! When to log, save and load.
//!
//! One background [`Task`] runs at a time, a save or a rewrite, and others wait their turn.
//! Tasks start between commands, so no snapshot holds a part of a transaction.

mod debug;
mod loading;
mod logging;
mod report;
mod rewriting;
mod saving;
mod start;
mod stop;
mod task;

use std::time::Instant;

use super::{Command, Engine};
use crate::commands::{Error, Flags, Result};
use crate::config::Config;
use crate::persistence::disk::Lock;
use crate::persistence::log::Log;
pub use loading::belongs_in_log;
use task::{History, Task};

pub const COMMANDS: &[&[Command]] =
    &[saving::COMMANDS, rewriting::COMMANDS, stop::COMMANDS, debug::COMMANDS];

/// Clients match these texts, so they are Redis's.
const LOADING: Error = Error::new("LOADING Redis is loading the dataset in memory");
const SAVE_FAILED: Error = Error::new(
    "MISCONF Redis is configured to save RDB snapshots, but it's currently unable to persist to \
     disk. Commands that may modify the data set are disabled, because this instance is \
     configured to report errors during writes if RDB snapshotting fails \
     (stop-writes-on-bgsave-error option). Please check the Redis logs for details about the RDB \
     error.",
);

/// An error is a sentence for the operator.
type Outcome<T = ()> = std::result::Result<T, String>;

#[derive(Default)]
pub struct Durability {
    /// Some commands may be refused, for one of the next two reasons.
    is_troubled: bool,
    loading: Option<loading::Progress>,
    /// The answer to writes while the disk is failing.
    refusal: Option<Error>,
    /// The keys that the latest load kept, and those that it found expired.
    last_load: (u64, u64),

    log: Option<Log>,
    /// Why the log lacks writes that it should have. Only a new base mends that.
    log_loss: Option<String>,
    /// The keyspace's count of writes as of the latest effects that the log took or refused.
    judged_writes: u64,
    last_sync: Option<Instant>,
    sync_wanted: bool,

    dump_lock: Option<Lock>,
    /// The keyspace's count of writes as of the dump, and when that was saved.
    saved_writes: u64,
    saved_ms: i64,

    task: Option<Task>,
    save_wanted: Option<saving::Cause>,
    rewrite_wanted: bool,
    saves: History,
    rewrites: History,
    /// For tests: how many more steps a walk may take.
    walk_allowance: Option<u64>,
    /// A stop that waits for a script or a load to end.
    stop_wanted: Option<stop::Stop>,
    countdown: Option<stop::Countdown>,
}

impl Engine {
    /// Follows CONFIG SET. On an error the old settings come back.
    pub(super) fn configure_durability(&mut self, old: &Config) -> Outcome {
        let has_moved = self.config.dir != old.dir;
        let dump_has_moved = has_moved || self.config.dbfilename != old.dbfilename;
        let is_switched = self.config.appendonly != old.appendonly;
        if self.durability.loading.is_some() && (dump_has_moved || is_switched) {
            return Err("data is being loaded".into());
        }
        if self.config.appendonly && !old.appendonly {
            if has_moved {
                return Err("set dir first, and turn the log on afterwards".into());
            }
            self.claim_log()?;
        }
        if !self.config.appendonly && old.appendonly || has_moved {
            self.commit();
            self.close_log();
            self.durability.log_loss = None;
        }
        if dump_has_moved {
            self.durability.dump_lock = None;
            self.durability.log.take_if(|_| has_moved);
        }
        self.review_storage();
        Ok(())
    }

    /// Says why a command with these flags cannot run: data is loading, or the disk has failed.
    #[inline]
    pub(super) fn check_storage(&self, flags: Flags) -> Result {
        if self.durability.is_troubled { self.check_troubled_storage(flags) } else { Ok(()) }
    }

    #[cold]
    fn check_troubled_storage(&self, flags: Flags) -> Result {
        match &self.durability.refusal {
            _ if self.durability.loading.is_some() && !flags.contains(Flags::LOADING) => {
                Err(LOADING)
            }
            Some(refusal) if flags.contains(Flags::WRITE) => Err(refusal.clone()),
            _ => Ok(()),
        }
    }

    /// Works out anew whether writes can be taken.
    fn review_storage(&mut self) {
        // Writes that were admitted before get their verdict first.
        self.commit();
        self.notice_spoiled_log();
        let saves_matter = self.config.stop_writes_on_bgsave_error && !self.config.save.is_empty();
        let save_failed = saves_matter && self.durability.saves.failures > 0;
        let refusal = self.log_failure().or(save_failed.then_some(SAVE_FAILED));
        let state = &mut self.durability;
        match (&state.refusal, &refusal) {
            (None, Some(refusal)) => {
                tracing::error!("refusing writes: {}", String::from_utf8_lossy(refusal.as_bytes()));
            }
            (Some(_), None) => tracing::warn!("taking writes again"),
            _ => {}
        }
        state.is_troubled = refusal.is_some() || state.loading.is_some();
        state.refusal = refusal;
    }

    /// Housekeeping. Returns the milliseconds until more is due, if that is known.
    pub(super) fn durability_step(&mut self) -> Option<u64> {
        self.follow_flushall();
        let sync_ms = self.tend_log();
        let mut task_ms = self.advance_task();
        if self.durability.task.is_none() {
            self.start_due_task();
            task_ms = self.durability.task.as_ref().map(|_| 0);
        }
        self.review_storage();
        self.update_feed();
        sync_ms.into_iter().chain(task_ms).min()
    }
}
