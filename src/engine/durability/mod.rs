//! When to log, save and load.

use super::admin::Report;
use super::{ClientId, Command, Engine, command};
use crate::commands::{Args, Error, Flags, Result};
use crate::config::Config;

pub const COMMANDS: &[&[Command]] = &[&[command("shutdown", -1, super::ADMIN, shutdown)
    .also(Flags::NO_MULTI.union(Flags::ALLOW_BUSY))
    .doc("[NOSAVE | SAVE] [NOW] [FORCE] [ABORT]", "Stops the server.")]];

#[derive(Default)]
pub struct Durability {}

fn shutdown(engine: &mut Engine, _: ClientId, mut args: Args) -> Result {
    while let Some(option) = args.keyword() {
        match option.as_bytes() {
            b"NOSAVE" | b"NOW" | b"FORCE" => {}
            b"ABORT" => return Err(Error::new("ERR No shutdown in progress.")),
            _ => return Err(Error::SYNTAX),
        }
    }
    engine.stop_on_signal();
    Ok(())
}

impl Engine {
    /// Loads what is on disk. The listeners are open, so `serve_meanwhile` works.
    pub fn open_data(&mut self) -> std::result::Result<(), String> {
        let Durability {} = self.durability;
        self.feed.forget_db();
        self.update_feed();
        Ok(())
    }

    /// Stops the server, if it can without losing data.
    pub fn stop_on_signal(&mut self) {
        self.stopping = true;
    }

    /// Follows CONFIG SET. On an error the old settings come back.
    pub(super) fn configure_durability(
        &mut self,
        _old: &Config,
    ) -> std::result::Result<(), String> {
        Ok(())
    }

    /// Says why a command with these flags cannot run: data is loading, or the disk has failed.
    #[inline]
    pub(super) fn check_storage(&self, _flags: Flags) -> Result {
        Ok(())
    }

    /// Call `update_feed` when this changes.
    pub(super) fn log_wants_effects(&self) -> bool {
        false
    }

    /// Writes whole units of effects to the log.
    pub(super) fn append_to_log(&mut self, _effects: &[u8]) -> Result {
        Ok(())
    }

    /// A client is leaving.
    pub(super) fn forget_durability_waiter(&mut self, _id: ClientId) {}

    /// Housekeeping. Returns the milliseconds until more is due, if that is known.
    pub(super) fn durability_step(&mut self) -> Option<u64> {
        None
    }

    pub(super) fn report_durability(&self, report: &mut Report) {
        report.field("loading", 0);
    }
}
