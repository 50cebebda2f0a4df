//! INFO persistence.

use super::loading::Progress;
use super::task::{History, Task, Work};
use crate::engine::Engine;
use crate::engine::admin::Report;

fn status(is_ok: bool) -> &'static str {
    if is_ok { "ok" } else { "err" }
}

/// The seconds that the latest one took and that the running one has taken, or -1.
fn seconds(history: &History, task: Option<&Task>) -> [i64; 2] {
    let times = [history.took, task.map(|task| task.started.elapsed())];
    times.map(|time| time.map_or(-1, |time| time.as_secs() as i64))
}

impl Engine {
    pub(in crate::engine) fn report_durability(&self, report: &mut Report) {
        report.field("loading", u8::from(self.durability.loading.is_some()));
        report.field("async_loading", 0);
        let (taken, keys) = match self.live_task().map(|task| &task.work) {
            Some(Work::Saving { snapshot, .. } | Work::Rewriting(_, snapshot)) => {
                snapshot.progress()
            }
            _ => (0, 0),
        };
        let percent = 100.0 * taken as f64 / keys.max(1) as f64;
        report.field("current_fork_perc", format_args!("{percent:.2}"));
        report.field("current_save_keys_processed", taken);
        report.field("current_save_keys_total", keys);
        self.report_saves(report);
        self.report_log(report);
        if let Some(progress) = &self.durability.loading {
            self.report_load(progress, report);
        }
    }

    fn report_saves(&self, report: &mut Report) {
        let (state, task) = (&self.durability, self.live_task().filter(|task| task.is_save()));
        let [last_seconds, current_seconds] = seconds(&state.saves, task);
        report.field("rdb_changes_since_last_save", self.unsaved_writes());
        // One that waits its turn counts, so that a backup job does not copy the old file.
        let is_saving = task.is_some() || state.save_wanted.is_some();
        report.field("rdb_bgsave_in_progress", u8::from(is_saving));
        report.field("rdb_last_save_time", state.saved_ms / 1000);
        report.field("rdb_last_bgsave_status", status(state.saves.failures == 0));
        report.field("rdb_last_bgsave_time_sec", last_seconds);
        report.field("rdb_current_bgsave_time_sec", current_seconds);
        report.field("rdb_saves", state.saves.attempts);
        report.field("rdb_saves_consecutive_failures", state.saves.failures);
        report.field("rdb_last_load_keys_expired", state.last_load.1);
        report.field("rdb_last_load_keys_loaded", state.last_load.0);
    }

    fn report_log(&self, report: &mut Report) {
        let (state, task) = (&self.durability, self.live_task().filter(|task| !task.is_save()));
        let [last_seconds, current_seconds] = seconds(&state.rewrites, task);
        let is_waiting = task.is_none() && (state.rewrite_wanted || self.log_needs_base());
        // Housekeeping starts it before the next turn, unless something is in its way.
        let is_imminent = is_waiting && self.is_free_for_task() && state.rewrites.failures == 0;
        report.field("aof_enabled", u8::from(self.config.appendonly));
        report.field("aof_rewrite_in_progress", u8::from(task.is_some() || is_imminent));
        report.field("aof_rewrite_scheduled", u8::from(is_waiting && !is_imminent));
        report.field("aof_last_rewrite_time_sec", last_seconds);
        report.field("aof_current_rewrite_time_sec", current_seconds);
        report.field("aof_last_bgrewrite_status", status(state.rewrites.failures == 0));
        report.field("aof_rewrites", state.rewrites.attempts);
        report.field("aof_rewrites_consecutive_failures", state.rewrites.failures);
        report.field("aof_last_write_status", status(self.log_failure().is_none()));
        let Some(log) = state.log.as_ref().filter(|_| self.config.appendonly) else { return };
        let appender = log.appender.as_ref();
        let refused_bytes = appender.map_or(0, |appender| appender.refused_bytes());
        report.field("aof_current_size", log.bytes() - refused_bytes as u64);
        report.field("aof_base_size", log.base_bytes());
        report.field("aof_pending_rewrite", u8::from(is_waiting && !is_imminent));
        report.field("aof_buffer_length", self.feed.pending_bytes() + refused_bytes);
        let is_syncing = appender.is_some_and(|appender| appender.is_syncing());
        report.field("aof_pending_bio_fsync", u8::from(is_syncing));
    }

    fn report_load(&self, progress: &Progress, report: &mut Report) {
        let Progress { total_bytes, loaded_bytes, .. } = *progress;
        let elapsed = progress.started.elapsed();
        let left = total_bytes.saturating_sub(loaded_bytes) as f64 / loaded_bytes.max(1) as f64;
        report.field(
            "loading_start_time",
            self.clock.since_epoch().saturating_sub(elapsed).as_secs(),
        );
        report.field("loading_total_bytes", total_bytes);
        report.field("loading_loaded_bytes", loaded_bytes);
        report.field("loading_loaded_perc", format_args!("{:.2}", progress.percent()));
        report.field("loading_eta_seconds", (elapsed.as_secs_f64() * left).ceil() as u64);
    }
}
