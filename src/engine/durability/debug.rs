//! The DEBUG subcommands that reload data, break the disk and hold a snapshot still.

use super::loading::{Dataset, Source};
use crate::commands::{Args, Error, Flags, Result};
use crate::engine::{ClientId, Command, DEBUG, Engine, command};
use crate::persistence::disk::{self, Fault};
use crate::persistence::log::Layout;

const RELOADS: Flags = DEBUG.difference(Flags::LOADING).union(Flags::NO_MULTI);

pub const COMMANDS: &[Command] = &[
    command("debug|reload", -2, RELOADS, reload)
        .doc("[NOSAVE]", "Saves a snapshot, and replaces the data with what it holds."),
    command("debug|loadaof", 2, RELOADS, load_log)
        .doc("", "Replaces the data with what the append-only log holds."),
    command("debug|fail-disk", 3, DEBUG, fail_disk)
        .doc("WRITE | SYNC | RENAME | NONE", "Makes one kind of file operation fail from now on."),
    command("debug|snapshot-steps", 3, DEBUG, snapshot_steps)
        .doc("count", "Lets background snapshots take so many more steps; -1 for no limit."),
];

fn failed(why: impl std::fmt::Display) -> Error {
    format!("ERR {why}").into()
}

fn reload(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    let saves = !args.take("NOSAVE");
    args.finish()?;
    if saves {
        engine.save_now().map_err(failed)?;
    }
    let (path, drops_expired) = (&engine.dump_path(), !engine.effects.wanted);
    let dataset = engine.read_dataset(Source::Dump { path, drops_expired });
    let Dataset { keyspace, extras, .. } = dataset.map_err(failed)?;
    if saves { engine.install(keyspace, &extras) } else { engine.replace_data(keyspace, extras) }
        .map_err(failed)?;
    engine.durability.saved_writes = engine.keyspace.writes();
    engine.ok(id)
}

fn load_log(engine: &mut Engine, id: ClientId, _: Args) -> Result {
    engine.commit();
    // A rewrite would remove files from under the reader.
    engine.settle_log().map_err(failed)?;
    engine.log_failure().map_or(Ok(()), Err)?;
    let found = Layout::new(&engine.config).find().map_err(failed)?;
    let found = found.ok_or(Error::new("ERR there is no append-only log"))?;
    let Dataset { keyspace, extras, .. } =
        engine.read_dataset(Source::Log(&found)).map_err(failed)?;
    // A log that has been turned off holds other data than the replicas have.
    match engine.config.appendonly {
        true => engine.install(keyspace, &extras),
        false => engine.replace_data(keyspace, extras),
    }
    .map_err(failed)?;
    engine.ok(id)
}

fn fail_disk(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    disk::inject(args.one_of(&[
        ("WRITE", Fault::Write),
        ("SYNC", Fault::Sync),
        ("RENAME", Fault::Rename),
        ("NONE", Fault::None),
    ])?);
    engine.ok(id)
}

fn snapshot_steps(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    engine.durability.walk_allowance = args.int_in(-1..=i64::MAX)?.try_into().ok();
    engine.ok(id)
}
