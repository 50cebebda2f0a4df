//! Scripting commands.

use super::registry::Row;
use super::{ClientId, Command, Engine, command};
use crate::commands::{Args, Flags, Result};

pub const COMMANDS: &[&[Command]] =
    &[&[command("function|flush", -2, Flags::WRITE.union(Flags::NOSCRIPT), flush)
        .doc("[ASYNC | SYNC]", "Leaves the server with no function libraries.")]];

fn flush(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    _ = args.take("ASYNC") || args.take("SYNC");
    args.finish()?;
    engine.ok(id)
}

#[derive(Default)]
pub struct Scripts {}

impl Engine {
    /// Refuses most commands while a script has run past its time.
    #[inline]
    pub(super) fn check_not_busy(&self, _row: &Row, _words: &[&[u8]]) -> Result {
        let Scripts {} = self.scripts;
        Ok(())
    }

    /// The source of each function library, for a snapshot.
    pub fn function_libraries(&self) -> Vec<Vec<u8>> {
        Vec::new()
    }

    /// Replaces the function libraries with those of a snapshot.
    pub fn load_function_libraries(
        &mut self,
        sources: &[Vec<u8>],
    ) -> std::result::Result<(), String> {
        if sources.is_empty() { Ok(()) } else { Err("this server has no functions".into()) }
    }
}
