//! The DEBUG command, for tests.

use std::time::Duration;

use crate::commands::{Args, Error, Flags, Result};
use crate::engine::{ADMIN, ClientId, Command, Engine, command};

pub const DEBUG: Flags = ADMIN.union(Flags::PROTECTED);

pub const COMMANDS: &[Command] = &[
    command("debug|advance-clock", 3, DEBUG, advance_clock)
        .doc("milliseconds", "Moves the server's clock ahead."),
    command("debug|set-active-expire", 3, DEBUG, set_active_expire)
        .doc("enabled", "With 0, leaves expired keys in place until they are asked for."),
    command("debug|sleep", 3, DEBUG, sleep).doc("seconds", "Stalls the whole server."),
];

fn advance_clock(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    engine.clock.advance(Duration::from_millis(args.int_in(0..=1 << 40)? as u64));
    engine.read_clock();
    engine.ok(id)
}

fn set_active_expire(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    engine.chores.active_expiry_off = args.int()? == 0;
    engine.ok(id)
}

fn sleep(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    std::thread::sleep(
        Duration::try_from_secs_f64(args.float()?).map_err(|_| Error::OUT_OF_RANGE)?,
    );
    engine.ok(id)
}
