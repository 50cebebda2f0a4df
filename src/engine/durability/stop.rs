//! Stopping, which is refused if it would lose data.

use super::Outcome;
use crate::commands::{Args, Error, Flags, Result};
use crate::engine::{ADMIN, ClientId, Command, Engine, State, command};
use crate::persistence::log;

pub const COMMANDS: &[Command] = &[command("shutdown", -1, ADMIN, shutdown)
    .also(Flags::NO_MULTI.union(Flags::ALLOW_BUSY))
    .doc("[NOSAVE | SAVE] [NOW] [FORCE] [ABORT]", "Syncs the log, saves if need be, and stops.")];

#[derive(Clone, Copy, Default)]
pub struct Stop {
    /// `None` leaves it to whether there are save rules.
    save: Option<bool>,
    force: bool,
}

fn shutdown(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    let (mut stop, mut abort, mut has_others) = (Stop::default(), false, false);
    while let Some(option) = args.keyword() {
        match option.as_bytes() {
            b"NOSAVE" if stop.save != Some(true) => stop.save = Some(false),
            b"SAVE" if stop.save != Some(false) => stop.save = Some(true),
            b"FORCE" => stop.force = true,
            b"ABORT" => abort = true,
            // It skips a wait for replicas, and there is none.
            b"NOW" => {}
            _ => return Err(Error::SYNTAX),
        }
        has_others |= option.as_bytes() != b"ABORT";
    }
    if abort {
        return Err(if has_others {
            Error::SYNTAX
        } else {
            Error::new("ERR No shutdown in progress.")
        });
    }
    if !engine.stop(stop) {
        return Err(Error::new("ERR Errors trying to SHUTDOWN. Check logs."));
    }
    // What it has sent after this would not be saved.
    engine.clients[id].state.insert(State::CLOSING);
    Ok(())
}

impl Engine {
    /// Stops the server, if it can without losing data.
    pub fn stop_on_signal(&mut self) {
        self.stop(Stop::default());
    }

    /// Says whether the server is stopping, or will be once a load or a script has ended.
    pub(super) fn stop(&mut self, stop: Stop) -> bool {
        if self.durability.loading.is_some() || self.interrupted && stop.save != Some(false) {
            self.durability.stop_wanted = Some(stop);
            return true;
        }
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
