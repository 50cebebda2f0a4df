//! Commands on the server as a whole.

mod config;
mod debug;
mod info;
mod introspection;
mod memory;
#[cfg(test)]
mod reference;
mod standalone;
mod syntax;

pub use info::Report;
pub use introspection::help;
pub use standalone::CLUSTER_CONNECTION;

use super::{ANYTIME, ClientId, Command, Engine, REDIS_VERSION, command};
use crate::commands::{Args, Flags, Result};

pub const INTROSPECTION: &[&[Command]] = &[introspection::COMMANDS];
pub const COMMANDS: &[&[Command]] = &[
    BASICS,
    config::COMMANDS,
    debug::COMMANDS,
    info::COMMANDS,
    memory::COMMANDS,
    standalone::CLUSTER,
    standalone::MODULES,
];

const BASICS: &[Command] = &[
    command("time", 1, ANYTIME.union(Flags::FAST), time)
        .doc("", "Gives the Unix time in seconds and microseconds."),
    command("lolwut", -1, Flags::READONLY.union(Flags::FAST), lolwut)
        .doc("[VERSION version]", "Lays a random mosaic, and gives the server's version."),
];

fn lolwut(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    if args.len() > 1 && args.take("VERSION") {
        args.int()?;
    }
    let mut row = || {
        (0..48)
            .map(|_| ['◢', '◣', '◤', '◥'][engine.rng.usize(..4)])
            .chain(['\n'])
            .collect::<String>()
    };
    let mosaic: String = (0..8).map(|_| row()).collect();
    let version = env!("CARGO_PKG_VERSION");
    engine.reply(id).text(format!("{mosaic}\nTessera {version}, as Redis ver. {REDIS_VERSION}\n"));
    Ok(())
}

fn time(engine: &mut Engine, id: ClientId, _: Args) -> Result {
    let now = engine.time_of_day();
    engine.reply(id).bulks([now.as_secs(), now.subsec_micros().into()].map(|n| n.to_string()));
    Ok(())
}

/// A time as Redis keeps a key's last use: 24 bits of Unix seconds.
fn lru_clock(unix_ms: i64) -> i64 {
    (unix_ms / 1000) % (1 << 24)
}
