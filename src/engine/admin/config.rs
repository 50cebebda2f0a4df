//! The CONFIG command.

use crate::base::glob;
use crate::commands::{Args, Error, Result};
use crate::config::{Change, SETTINGS, Setting};
use crate::engine::{ADMIN, ClientId, Command, Engine, command};

pub const COMMANDS: &[Command] = &[
    command("config|get", -3, ADMIN, get)
        .doc("parameter [parameter ...]", "Gives the settings that match patterns."),
    command("config|set", -4, ADMIN, set)
        .doc("parameter value [parameter value ...]", "Changes settings: all of them, or none."),
    command("config|resetstat", 2, ADMIN, reset_stats)
        .doc("", "Zeroes the counters that INFO shows."),
];

fn get(engine: &mut Engine, id: ClientId, args: Args) -> Result {
    let patterns: Vec<Vec<u8>> = args.rest().iter().map(|word| word.to_ascii_lowercase()).collect();
    let named =
        SETTINGS.iter().flat_map(|setting| setting.names().map(move |name| (name, setting)));
    let is_wanted =
        |name: &str| patterns.iter().any(|pattern| glob::matches(pattern, name.as_bytes()));
    let found: Vec<_> = named.filter(|(name, _)| is_wanted(name)).collect();
    let reply = &mut engine.clients[id].reply;
    reply.map(found.len());
    for (name, setting) in found {
        reply.bulk(name);
        reply.bulk(setting.get(&engine.config));
    }
    Ok(())
}

fn failed(name: &[u8], why: &str) -> Error {
    Error::quoting(
        "ERR CONFIG SET failed (possibly related to argument '",
        name,
        &format!("') - {why}"),
    )
}

fn set(engine: &mut Engine, id: ClientId, args: Args) -> Result {
    let (pairs, []) = args.rest().as_chunks::<2>() else { return Err(Error::SYNTAX) };
    let (mut config, mut seen) = (engine.config.clone(), Vec::new());
    for [name, value] in pairs {
        let setting = Setting::find(name).ok_or_else(|| {
            Error::quoting(
                "ERR Unknown option or number of arguments for CONFIG SET - '",
                name,
                "'",
            )
        })?;
        let outcome = if setting.change == Change::AtStart {
            Err("can't set immutable config".into())
        } else if seen.contains(&setting.name) {
            Err("duplicate parameter".into())
        } else {
            setting.set(&mut config, &[value.to_vec()])
        };
        outcome.map_err(|why| failed(name, &why))?;
        seen.push(setting.name);
    }
    let old = std::mem::replace(&mut engine.config, config);
    if let Err(why) =
        engine.configure_durability(&old).and_then(|()| engine.configure_acl(Some(&old)))
    {
        engine.config = old;
        return Err(failed(pairs[0][0], &why));
    }
    engine.keyspace.configure(&engine.config);
    engine.configure_ops();
    engine.update_recording();
    engine.ok(id)
}

fn reset_stats(engine: &mut Engine, id: ClientId, _: Args) -> Result {
    engine.stats.reset();
    engine.keyspace.reset_stats();
    engine.ok(id)
}
