//! Watching and steering clients: MONITOR, SLOWLOG, LATENCY, pauses and client-side caching.
//!
//! The door calls in here around every command. While nobody monitors or caches, a quick command
//! costs one histogram increment and a comparison with [`Ops::notable_nanos`].

mod crowding;
mod latency;
mod monitor;
mod muting;
mod pause;
mod slowlog;
mod tracking;

use super::admin::Report;
use super::door::Caller;
use super::registry::Row;
use super::{ClientId, Command, Engine, State};
use crate::commands::Flags;

pub use muting::COMMANDS as MUTING_COMMANDS;
pub use pause::{COMMANDS as PAUSE_COMMANDS, Holder};
pub use tracking::COMMANDS as TRACKING_COMMANDS;

pub const COMMANDS: &[&[Command]] = &[monitor::COMMANDS, slowlog::COMMANDS, latency::COMMANDS];

#[derive(Default)]
pub struct Ops {
    /// A command that takes less than this is of interest to nobody.
    notable_nanos: u64,
    crowding: crowding::Crowding,
    monitors: Vec<ClientId>,
    slowlog: slowlog::Slowlog,
    spikes: latency::Spikes,
    pause: pause::Pause,
    tracker: tracking::Tracker,
}

/// One client's part of it.
#[derive(Default)]
pub struct ClientOps {
    replies: muting::Replies,
    pub tracking: Option<Box<tracking::Tracking>>,
    /// It is exempt from `maxmemory-clients`.
    pub no_evict: bool,
    /// Its part of the total that `maxmemory-clients` limits.
    weight_bytes: usize,
}

/// Whether monitors see a command as it starts rather than as it ends: a script comes before
/// the commands that it runs, and a blocking command may not end for a long time.
#[inline]
fn is_shown_first(row: &Row) -> bool {
    row.is(Flags::SKIP_MONITOR | Flags::BLOCKING)
}

impl Engine {
    /// Follows start-up and CONFIG SET, and the coming and going of monitors and caches.
    pub(super) fn configure_ops(&mut self) {
        let sees_all = !self.ops.monitors.is_empty() || self.is_tracking();
        self.ops.notable_nanos =
            if sees_all { 0 } else { self.slow_nanos().min(self.spike_nanos()) };
        self.ops.slowlog.keep(self.config.slowlog_max_len);
        self.configure_crowding();
    }

    /// Whether no command is of interest unless it takes a millisecond.
    #[inline]
    pub(super) fn ignores_quick_commands(&self) -> bool {
        self.ops.notable_nanos >= 1_000_000
    }

    /// Runs before each command. In a script, `id` is the script's own client.
    #[inline]
    pub(super) fn before_call(&mut self, id: ClientId, row: &Row, words: &[&[u8]], caller: Caller) {
        // A client that is still blocked is having its command run again.
        if !self.ops.monitors.is_empty()
            && is_shown_first(row)
            && !self.clients[id].state.contains(State::BLOCKED)
        {
            self.show_monitors(id, row, words, caller);
        }
    }

    /// Runs after each command that did not block, once its changes have been spread.
    #[inline]
    pub(super) fn after_call(
        &mut self,
        id: ClientId,
        row: &Row,
        words: &[&[u8]],
        caller: Caller,
        nanos: u64,
    ) {
        if nanos >= self.ops.notable_nanos {
            self.observe(id, row, words, caller, nanos);
        }
    }

    #[inline(never)]
    fn observe(&mut self, id: ClientId, row: &Row, words: &[&[u8]], caller: Caller, nanos: u64) {
        if caller == Caller::Replay {
            return;
        }
        let sender = self.current.unwrap_or(id);
        self.remember_reads(sender, row, words);
        if nanos >= self.slow_nanos() && !row.is(Flags::SKIP_SLOWLOG) {
            self.log_slow(sender, row, words, nanos);
        }
        self.note_spike(if row.is(Flags::FAST) { "fast-command" } else { "command" }, nanos);
        if !self.ops.monitors.is_empty() && !is_shown_first(row) {
            self.show_monitors(id, row, words, caller);
        }
    }

    /// Runs after each request, whose reply starts at `reply_start`, if the client is `WATCHED`.
    pub(super) fn after_request(&mut self, id: ClientId, row: Option<&Row>, reply_start: usize) {
        let client = &mut self.clients[id];
        let is_muted = muting::after_request(client, row, reply_start);
        let is_caching = tracking::after_request(client, row);
        client.state.set(State::WATCHED, is_muted || is_caching);
    }

    /// A client is being reset, or is leaving.
    pub(super) fn reset_ops(&mut self, id: ClientId) {
        self.stop_monitoring(id);
        self.stop_tracking(id);
        self.ops.pause.forget(id);
        self.set_weight(id, 0);
        self.clients[id].ops = ClientOps::default();
    }

    /// Housekeeping. Returns the milliseconds until more is due, if that is known.
    pub(super) fn ops_step(&mut self) -> Option<u64> {
        let pause_ms = self.follow_pause();
        if self.tracking_step() { Some(0) } else { pause_ms }
    }

    pub(super) fn report_ops(&self, report: &mut Report) {
        self.ops.tracker.report(report);
    }

    pub(super) fn tracking_clients(&self) -> usize {
        self.ops.tracker.clients()
    }
}
