//! Commands on the server as a whole.

mod config;
mod debug;
mod info;
mod introspection;
mod syntax;

pub use info::Report;
pub use introspection::help;

use super::{ANYTIME, ClientId, Command, Engine, command};
use crate::commands::{Args, Flags, Result};

pub const INTROSPECTION: &[&[Command]] = &[introspection::COMMANDS];
pub const COMMANDS: &[&[Command]] = &[BASICS, config::COMMANDS, debug::COMMANDS, info::COMMANDS];

const BASICS: &[Command] = &[command("time", 1, ANYTIME.union(Flags::FAST), time)
    .doc("", "Gives the Unix time in seconds and microseconds.")];

fn time(engine: &mut Engine, id: ClientId, _: Args) -> Result {
    let now = engine.clock.since_epoch();
    engine.reply(id).bulks([now.as_secs(), now.subsec_micros().into()].map(|n| n.to_string()));
    Ok(())
}
