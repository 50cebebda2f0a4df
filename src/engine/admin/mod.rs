//! Commands on the server as a whole.

mod config;
mod debug;
mod info;
mod introspection;
mod syntax;

pub use introspection::help;

use super::{ADMIN, ANYTIME, ClientId, Command, Engine, command};
use crate::commands::{Args, Error, Flags, Result};

pub const INTROSPECTION: &[&[Command]] = &[introspection::COMMANDS];
pub const COMMANDS: &[&[Command]] = &[BASICS, config::COMMANDS, debug::COMMANDS, info::COMMANDS];

const BASICS: &[Command] = &[
    command("time", 1, ANYTIME.union(Flags::FAST), time)
        .doc("", "Gives the Unix time in seconds and microseconds."),
    command("shutdown", -1, ADMIN.union(Flags::NO_MULTI).union(Flags::ALLOW_BUSY), shutdown)
        .doc("[NOSAVE | SAVE] [NOW] [FORCE] [ABORT]", "Stops the server."),
];

fn time(engine: &mut Engine, id: ClientId, _: Args) -> Result {
    let now = engine.clock.since_epoch();
    engine.reply(id).bulks([now.as_secs(), now.subsec_micros().into()].map(|n| n.to_string()));
    Ok(())
}

fn shutdown(engine: &mut Engine, _: ClientId, mut args: Args) -> Result {
    while let Some(option) = args.keyword() {
        match option.as_bytes() {
            b"NOSAVE" | b"NOW" | b"FORCE" => {}
            b"SAVE" => return Err(Error::new("ERR this server cannot save")),
            b"ABORT" => return Err(Error::new("ERR No shutdown in progress.")),
            _ => return Err(Error::SYNTAX),
        }
    }
    engine.stopping = true;
    Ok(())
}
