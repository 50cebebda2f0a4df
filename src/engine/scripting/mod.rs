//! Scripting commands.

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
