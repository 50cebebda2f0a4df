//! The CONFIG command.

use crate::base::glob;
use crate::commands::{Args, Error, Result};
use crate::config::{self, Access, Change, Config, Directive, SETTINGS, host};
use crate::engine::acl::Tls;
use crate::engine::{ADMIN, ClientId, Command, Engine, command};

pub const COMMANDS: &[Command] = &[
    command("config|get", -3, ADMIN, get)
        .doc("parameter [parameter ...]", "Gives the settings that match patterns."),
    command("config|set", -4, ADMIN, set)
        .doc("parameter value [parameter value ...]", "Changes settings: all of them, or none."),
    command("config|rewrite", 2, ADMIN, rewrite)
        .doc("", "Writes the settings in force to the configuration file."),
    command("config|resetstat", 2, ADMIN, reset_stats)
        .doc("", "Zeroes the counters that INFO shows."),
];

/// A directive that has no effect here answers only to its full name, so that a pattern lists
/// just the settings that do something.
fn get(engine: &mut Engine, id: ClientId, args: Args) -> Result {
    let mut found: Vec<(&[u8], Directive)> = Vec::new();
    let mut add = |name, directive: Directive| {
        if directive.is_shown() && !found.iter().any(|row| row.0.eq_ignore_ascii_case(name)) {
            found.push((name, directive));
        }
    };
    for &word in args.rest() {
        // As in Redis, a full name comes back as it was spelled.
        if let Some(directive) = Directive::find(word) {
            add(word, directive);
            continue;
        }
        let pattern = word.to_ascii_lowercase();
        for setting in SETTINGS {
            let names = setting.names().map(str::as_bytes);
            for name in names.filter(|name| glob::matches(&pattern, name)) {
                add(name, Directive::Own(setting));
            }
        }
    }
    let reply = &mut engine.clients[id].reply;
    reply.map(found.len());
    for (name, directive) in found {
        reply.bulk(name);
        reply.bulk(directive.get(&engine.config));
    }
    Ok(())
}

fn failed(name: impl AsRef<[u8]>, why: &str) -> Error {
    Error::quoting(
        "ERR CONFIG SET failed (possibly related to argument '",
        name.as_ref(),
        &format!("') - {why}"),
    )
}

fn set(engine: &mut Engine, id: ClientId, args: Args) -> Result {
    let (pairs, []) = args.rest().as_chunks::<2>() else { return Err(Error::SYNTAX) };
    let directives = settable(engine, id, pairs)?;
    let mut config = engine.config.clone();
    for (directive, [_, value]) in directives.iter().zip(pairs) {
        directive.set(&mut config, value).map_err(|why| failed(directive.name(), &why))?;
    }
    let old = std::mem::replace(&mut engine.config, config);
    if let Err(error) = put_into_effect(engine, &old, &directives) {
        if engine.config.dir != old.dir
            && let Err(error) = host::enter(&old.dir)
        {
            tracing::warn!("cannot return to the directory {:?}: {error}", old.dir);
        }
        engine.config = old;
        return Err(error);
    }
    engine.ok(id)
}

/// The directives that are named, if this client may set them all.
fn settable(engine: &Engine, id: ClientId, pairs: &[[&[u8]; 2]]) -> Result<Vec<Directive>> {
    let is_trusted = match engine.config.enable_protected_configs {
        Access::Nobody => false,
        Access::Local => engine.clients[id].peer.is_local,
        Access::Anyone => true,
    };
    let mut directives: Vec<Directive> = Vec::new();
    for [name, _] in pairs {
        let Some(directive) = Directive::find(name) else {
            let before = "ERR Unknown option or number of arguments for CONFIG SET - '";
            return Err(Error::quoting(before, name, "'"));
        };
        let is_repeated = directives.iter().any(|seen| seen.name() == directive.name());
        match directive.change() {
            Change::AtStart => return Err(failed(name, "can't set immutable config")),
            Change::Protected if !is_trusted => {
                return Err(failed(name, "can't set protected config"));
            }
            _ if is_repeated => return Err(failed(name, "duplicate parameter")),
            _ => directives.push(directive),
        }
    }
    Ok(directives)
}

/// The steps that can fail come first.
fn put_into_effect(engine: &mut Engine, old: &Config, named: &[Directive]) -> Result {
    let config = &mut engine.config;
    if config.maxclients > old.maxclients {
        let room =
            host::make_room_for(config.maxclients).map_err(|why| failed("maxclients", &why))?;
        if room < config.maxclients {
            let why = "The operating system is not able to handle the specified number of clients";
            return Err(failed("maxclients", &format!("{why}, try with {room}")));
        }
    }
    // Naming a file again reads it again, which is how a certificate is renewed.
    let tls = named.iter().map(|directive| directive.name()).find(|name| name.starts_with("tls-"));
    let tls = tls.map(|name| Tls::load(config).map_err(|why| failed(name, &why))).transpose()?;
    if config.dir != old.dir {
        if old.appendonly {
            return Err(failed("dir", "the append-only log cannot move: turn it off first"));
        }
        config.dir = host::enter(&config.dir).map_err(|why| failed("dir", &why.to_string()))?;
    }
    engine.configure_durability(old).map_err(|why| failed(named[0].name(), &why))?;
    engine.configure_acl(old, tls);
    host::set_log_level(engine.config.loglevel);
    engine.keyspace.configure(&engine.config);
    engine.configure_ops();
    engine.update_recording();
    Ok(())
}

fn rewrite(engine: &mut Engine, id: ClientId, _: Args) -> Result {
    let mut config = engine.config.clone();
    config.users = engine.user_directives();
    let path = config
        .file
        .as_ref()
        .ok_or(Error::new("ERR The server is running without a config file"))?;
    config::rewrite(path, &config).map_err(|why| {
        tracing::warn!("CONFIG REWRITE failed: {why}");
        Error::from(format!("ERR Rewriting config file: {why}").into_bytes())
    })?;
    tracing::info!("CONFIG REWRITE wrote {path:?}");
    engine.ok(id)
}

fn reset_stats(engine: &mut Engine, id: ClientId, _: Args) -> Result {
    engine.stats.reset();
    engine.keyspace.reset_stats();
    engine.reset_acl_stats();
    engine.ok(id)
}
