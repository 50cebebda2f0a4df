//! Writing effects to the log, and what becomes of a disk that fails.

use std::time::{Duration, Instant};

use super::Outcome;
use super::task::Task;
use crate::commands::{Error, Result};
use crate::config::Fsync;
use crate::engine::Engine;
use crate::persistence::log::{Appender, Layout, Log};

const SYNC_PERIOD: Duration = Duration::from_secs(1);

impl Engine {
    /// Claims a place for a log while the server runs. Only start-up may take one that has
    /// files, because it alone has weighed their data.
    pub(super) fn claim_log(&mut self) -> Outcome {
        self.claim_dump()
            .map_err(|error| format!("cannot claim {:?}: {error}", self.dump_path()))?;
        if self.durability.log.is_none() {
            let layout = Layout::new(&self.config);
            if let Some(found) = layout.find()? {
                return Err(format!(
                    "{:?} holds a log that this server did not load",
                    found.place()
                ));
            }
            self.durability.log = Some(claim(layout)?);
        }
        Ok(())
    }

    fn appender(&mut self) -> Option<&mut Appender> {
        self.durability.log.as_mut()?.appender.as_mut()
    }

    /// Call `update_feed` between commands when this changes.
    pub(in crate::engine) fn log_wants_effects(&self) -> bool {
        self.durability.log.as_ref().is_some_and(|log| log.appender.is_some())
    }

    /// Writes whole units of effects to the log.
    pub(in crate::engine) fn append_to_log(&mut self, effects: &[u8]) -> Result {
        let (syncs, started) = (self.config.appendfsync == Fsync::Always, self.clock.ticks());
        let (writes, state) = (self.keyspace.writes(), &mut self.durability);
        // While writes are refused, effects come from reads, such as of an expired key, or from
        // a script or a transaction that had begun.
        let needs_no_verdict = state.refusal.is_some() && state.judged_writes == writes;
        if !self.feed.has_open_unit() {
            state.judged_writes = writes;
        }
        if let Some(appender) = self.appender() {
            appender.append(effects);
            if syncs {
                appender.sync_now();
            }
            self.note_latency(if syncs { "aof-fsync-always" } else { "aof-write" }, started);
        }
        if needs_no_verdict || self.log_failure().is_none() {
            return Ok(());
        }
        self.review_storage();
        self.log_failure().map_or(Ok(()), Err)
    }

    /// Says why the log cannot vouch for a write.
    pub(super) fn log_failure(&self) -> Option<Error> {
        let error = self.durability.log.as_ref()?.error().map(ToString::to_string);
        let why = error.or_else(|| self.durability.log_loss.clone())?;
        Some(format!("MISCONF Errors writing to the AOF file: {why}").into())
    }

    pub(super) fn notice_spoiled_log(&mut self) {
        if let Some(appender) = self.appender().filter(|appender| appender.is_spoiled()) {
            self.durability.log_loss = appender.error().map(ToString::to_string);
            self.close_log();
        }
    }

    /// Stops writing to the log. If it is on, housekeeping gives it a new base.
    pub(super) fn close_log(&mut self) {
        let state = &mut self.durability;
        state.task.iter_mut().filter(|task| !task.is_save()).for_each(Task::abandon);
        state.log.iter_mut().for_each(Log::close);
        state.rewrite_wanted = false;
    }

    /// The offset after all effects so far. `None` while no file takes them, so that they will
    /// be in the next base.
    pub fn log_end(&self) -> Option<u64> {
        let appender = self.durability.log.as_ref()?.appender.as_ref()?;
        Some(appender.end() + self.feed.pending_bytes() as u64)
    }

    /// That offset, and the one that is on disk. `None` unless the log holds every write.
    pub fn log_position(&self) -> Option<(u64, u64)> {
        let log = self.durability.log.as_ref().filter(|log| log.is_whole())?;
        Some((self.log_end()?, log.appender.as_ref()?.synced()))
    }

    /// Has all effects so far forced to disk soon, whatever `appendfsync` says.
    pub fn request_log_sync(&mut self) {
        self.durability.sync_wanted = true;
    }

    /// Forces the log to disk while every client waits.
    pub(super) fn sync_log_now(&mut self) {
        self.appender().into_iter().for_each(Appender::sync_now);
        self.review_storage();
    }

    /// Retries refused bytes and starts syncs. Returns the milliseconds until the next is due.
    pub(super) fn tend_log(&mut self) -> Option<u64> {
        if self.durability.sync_wanted {
            self.commit();
        }
        let state = &mut self.durability;
        let appender = state.log.as_mut()?.appender.as_mut()?;
        appender.tidy();
        if appender.refused_bytes() > 0 {
            appender.append(&[]);
            return None;
        }
        if appender.synced() == appender.end() {
            state.sync_wanted = false;
            return None;
        }
        let wait = match self.config.appendfsync {
            _ if state.sync_wanted => Duration::ZERO,
            Fsync::Never => return None,
            _ => state
                .last_sync
                .map_or(Duration::ZERO, |at| SYNC_PERIOD.saturating_sub(at.elapsed())),
        };
        if wait.is_zero() && !appender.is_syncing() {
            appender.start_sync();
            (state.last_sync, state.sync_wanted) = (Some(Instant::now()), false);
        }
        Some(wait.as_millis() as u64 + 1)
    }
}

pub fn claim(layout: Layout) -> Outcome<Log> {
    let dir = layout.dir.clone();
    Log::claim(layout).map_err(|error| format!("cannot keep the log in {dir:?}: {error}"))
}
