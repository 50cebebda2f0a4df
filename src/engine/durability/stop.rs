//! Stopping, which is refused if it would lose data.
//!
//! A replica that is promoted afterwards must not lack the last writes. So writes are first held
//! until every replica has confirmed them, for at most `shutdown-timeout`.

use super::Outcome;
use crate::commands::{Args, Error, Flags, Result};
use crate::engine::admin::Report;
use crate::engine::ops::Holder;
use crate::engine::{ADMIN, ClientId, Command, Engine, State, command};
use crate::persistence::log;

pub const COMMANDS: &[Command] =
    &[command("shutdown", -1, ADMIN, shutdown).also(Flags::NO_MULTI.union(Flags::ALLOW_BUSY)).doc(
        "[NOSAVE | SAVE] [NOW] [FORCE] [ABORT]",
        "Waits for replicas, syncs the log, saves if need be, and stops.",
    )];

const NOT_STOPPED: Error = Error::new("ERR Errors trying to SHUTDOWN. Check logs.");

#[derive(Clone, Copy, Default)]
pub struct Stop {
    /// `None` leaves it to whether there are save rules.
    save: Option<bool>,
    force: bool,
    skips_replicas: bool,
}

impl Stop {
    /// Keeps what an `earlier` request asked for, unless this one says otherwise.
    fn joining(self, earlier: Stop) -> Stop {
        Stop { save: self.save.or(earlier.save), force: self.force || earlier.force, ..self }
    }
}

/// A stop that waits for replicas. Later requests to stop join it.
pub struct Countdown {
    stop: Stop,
    /// What each replica must confirm of the stream.
    offset: u64,
    deadline_ms: i64,
    /// The numbers of the clients that sent SHUTDOWN, some of which may have left.
    callers: Vec<u64>,
}

fn shutdown(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    let (mut stop, mut abort, mut has_others) = (Stop::default(), false, false);
    while let Some(option) = args.keyword() {
        match option.as_bytes() {
            b"NOSAVE" if stop.save != Some(true) => stop.save = Some(false),
            b"SAVE" if stop.save != Some(false) => stop.save = Some(true),
            b"FORCE" => stop.force = true,
            b"ABORT" => abort = true,
            b"NOW" => stop.skips_replicas = true,
            _ => return Err(Error::SYNTAX),
        }
        has_others |= option.as_bytes() != b"ABORT";
    }
    if abort && has_others {
        return Err(Error::SYNTAX);
    }
    if abort {
        let countdown = engine.durability.countdown.take();
        engine.call_off(countdown.ok_or(Error::new("ERR No shutdown in progress."))?);
        return engine.ok(id);
    }
    if !engine.stop(stop) {
        return Err(NOT_STOPPED);
    }
    // What it has sent after this would not be saved, so it must not run.
    let client = &mut engine.clients[id];
    match &mut engine.durability.countdown {
        Some(countdown) if !engine.stopping => {
            countdown.callers.push(client.number);
            client.state.insert(State::BLOCKED);
        }
        _ => client.state.insert(State::CLOSING),
    }
    Ok(())
}

impl Engine {
    /// Stops the server, if it can without losing data.
    pub fn stop_on_signal(&mut self) {
        self.stop(Stop::default());
    }

    /// Says whether the server is stopping, or will be after a load, a script or a countdown.
    fn stop(&mut self, stop: Stop) -> bool {
        // Only a request that says NOSAVE itself cuts a script short.
        let must_wait =
            self.durability.loading.is_some() || self.interrupted && stop.save != Some(false);
        let waiting = self.durability.countdown.as_ref().map(|countdown| countdown.stop);
        let stop =
            [self.durability.stop_wanted, waiting].into_iter().flatten().fold(stop, Stop::joining);
        if must_wait {
            self.durability.stop_wanted = Some(stop);
            return true;
        }
        // Under a script that may never end, no housekeeping would end the countdown.
        let may_wait = !stop.skips_replicas && !self.interrupted;
        may_wait && self.start_countdown(stop) || self.stop_now(stop)
    }

    /// Says whether there is one now.
    fn start_countdown(&mut self, stop: Stop) -> bool {
        let seconds = self.config.shutdown_timeout;
        if let Some(countdown) = &mut self.durability.countdown {
            countdown.stop = stop;
        } else if seconds > 0 {
            let offset = self.confirmable_offset();
            let deadline_ms = self.clock.now_ms() + seconds * 1000;
            if self.replicas_behind(offset) > 0 {
                tracing::info!(
                    "holding writes for up to {seconds} s, until replicas have them all"
                );
                self.durability.countdown =
                    Some(Countdown { stop, offset, deadline_ms, callers: Vec::new() });
                self.hold_writes(Holder::Shutdown, true);
                self.ask_for_acks();
            }
        }
        self.durability.countdown.is_some()
    }

    /// Housekeeping. Returns the milliseconds until a countdown ends.
    pub(in crate::engine) fn stop_step(&mut self) -> Option<u64> {
        if let Some(stop) = self.durability.stop_wanted.take() {
            self.stop(stop);
        }
        let countdown = self.durability.countdown.as_ref().filter(|_| !self.stopping)?;
        match (self.replicas_behind(countdown.offset), countdown.deadline_ms - self.now_ms()) {
            (0, _) => {}
            (_, left_ms @ 1..) => return Some(left_ms as u64),
            (behind, _) => tracing::warn!("shutdown-timeout is over; replicas behind: {behind}"),
        }
        let countdown = self.durability.countdown.take()?;
        if !self.stop_now(countdown.stop) {
            self.call_off(countdown);
        }
        None
    }

    fn call_off(&mut self, countdown: Countdown) {
        tracing::warn!("the shutdown is called off");
        for number in countdown.callers {
            if let Some(id) = self.open_client(number) {
                let reply_start = self.reply(id).len();
                self.fail(id, &NOT_STOPPED);
                self.finish_request(id, self.clients[id].last_command, reply_start);
                self.release(id);
            }
        }
        self.hold_writes(Holder::Shutdown, false);
    }

    pub(in crate::engine) fn report_countdown(&self, report: &mut Report) {
        if let Some(countdown) = &self.durability.countdown {
            report
                .field("shutdown_in_milliseconds", (countdown.deadline_ms - self.now_ms()).max(0));
        }
    }

    /// Says whether the server is stopping.
    fn stop_now(&mut self, stop: Stop) -> bool {
        if let Err(why) = self.close_data(stop) {
            if !stop.force {
                tracing::error!("not stopping: {why}. SHUTDOWN NOSAVE stops all the same");
                return false;
            }
            tracing::warn!("stopping by force: {why}");
        }
        self.stopping = true;
        true
    }

    fn close_data(&mut self, stop: Stop) -> Outcome {
        self.commit();
        self.cancel_task();
        self.sync_log_now();
        // A script that was interrupted has left the data half changed.
        let mended = match self.log_needs_base() && !self.interrupted {
            true => self.rewrite_now().map_err(|error| format!("the log lacks writes ({error})")),
            false => Ok(()),
        };
        let aux = self.history_aux();
        if !aux.is_empty() {
            _ = self.append_to_log(log::note(&aux).as_bytes());
            self.sync_log_now();
        }
        if stop.save.unwrap_or(!self.config.save.is_empty()) {
            self.save_now().map_err(|error| format!("the snapshot cannot be saved ({error})"))?;
        }
        if stop.save == Some(false) { Ok(()) } else { mended }
    }
}
