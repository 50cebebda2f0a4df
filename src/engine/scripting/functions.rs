//! FCALL and FUNCTION.

use std::rc::Rc;

use super::libraries::{Function, Libraries, Policy};
use super::run::{Kind, Request};
use super::{flags, may_write, reads_only, split_keys};
use crate::base::glob;
use crate::commands::{Args, Error, Flags, Result, common};
use crate::engine::{ClientId, Command, Engine, command};
use crate::persistence::rdb::payload::{self, Payload};
use crate::protocol::Reply;

const CALL: &str = "function numkeys [key [key ...]] [arg [arg ...]]";
const REMOVES: Flags = Flags::NOSCRIPT.union(Flags::WRITE);
const ADDS: Flags = REMOVES.union(Flags::DENYOOM);
const WHILE_BUSY: Flags = Flags::NOSCRIPT.union(Flags::ALLOW_BUSY);

pub const COMMANDS: &[Command] = &[
    may_write("fcall", fcall::<false>).doc(CALL, "Runs a function."),
    reads_only("fcall_ro", fcall::<true>).doc(CALL, "Runs a function that may not write."),
    command("function|load", -3, ADDS, load).doc("[REPLACE] function-code", "Adds a library."),
    command("function|delete", 3, REMOVES, delete).doc("library-name", "Removes a library."),
    command("function|flush", -2, REMOVES, flush).doc("[ASYNC | SYNC]", "Removes every library."),
    command("function|list", -2, Flags::NOSCRIPT, list).doc(
        "[LIBRARYNAME library-name-pattern] [WITHCODE]",
        "Describes the libraries and their functions.",
    ),
    command("function|dump", 2, Flags::NOSCRIPT, dump).doc("", "Serializes every library."),
    command("function|restore", -3, ADDS, restore).doc(
        "serialized-value [FLUSH | APPEND | REPLACE]",
        "Adds the libraries that FUNCTION DUMP gave.",
    ),
    command("function|stats", 2, WHILE_BUSY, stats)
        .doc("", "Describes the running function, and counts the libraries."),
    command("function|kill", 2, WHILE_BUSY, kill)
        .doc("", "Stops the running function, unless it has written."),
];

fn fcall<const READ_ONLY: bool>(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    let function = engine.scripts.libraries.function(args.word()?);
    let function = Rc::clone(function.ok_or(Error::new("ERR Function not found"))?);
    let count = args.int().map_err(|_| Error::new("ERR Bad number of keys provided"))?;
    let ([keys, arguments], words) = (split_keys(count, args.rest())?, args.all());
    let request =
        Request { id, kind: Kind::Function, words, keys, arguments, read_only: READ_ONLY };
    engine.run_routine(&function.routine, &request)
}

/// Passes on a command that has changed the libraries.
fn record(engine: &mut Engine, id: ClientId, args: Args) {
    engine.keyspace.count_write();
    engine.emit(engine.clients[id].db, args.all());
}

fn load(engine: &mut Engine, id: ClientId, args: Args) -> Result {
    let (source, options) = args.rest().split_last().ok_or(Error::SYNTAX)?;
    if let Some(option) = options.iter().find(|word| !word.eq_ignore_ascii_case(b"REPLACE")) {
        return Err(Error::quoting("ERR Unknown option given: ", option, ""));
    }
    let policy = if options.is_empty() { Policy::Append } else { Policy::Replace };
    let (name, _) = flags::of_library(source)?;
    if policy == Policy::Append && engine.scripts.libraries.contains(&name) {
        return Err(Error::quoting("ERR Library '", &name, "' already exists"));
    }
    engine.add_libraries(&[source], policy, engine.is_replaying(id))?;
    record(engine, id, args);
    engine.reply(id).bulk(name);
    Ok(())
}

fn delete(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    if !engine.scripts.libraries.remove(args.word()?) {
        return Err(Error::new("ERR Library not found"));
    }
    record(engine, id, args);
    engine.ok(id)
}

fn flush(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    if args.len() > 1 {
        return Err(Error::subcommand_syntax(args.all()));
    }
    _ = args.take("ASYNC") || args.take("SYNC");
    args.finish().map_err(|_| Error::new("ERR FUNCTION FLUSH only supports SYNC|ASYNC option"))?;
    engine.scripts.libraries = Libraries::default();
    record(engine, id, args);
    engine.ok(id)
}

fn list(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    let (mut pattern, mut with_code) = (None, false);
    while let Some(word) = args.peek() {
        if !with_code && args.take("WITHCODE") {
            with_code = true;
        } else if pattern.is_none() && args.take("LIBRARYNAME") {
            let given =
                args.optional().map(common::pattern).transpose()?.map(<[u8]>::to_ascii_lowercase);
            pattern = Some(given.ok_or(Error::new("ERR library name argument was not given"))?);
        } else {
            return Err(Error::quoting("ERR Unknown argument ", word, ""));
        }
    }
    let is_wanted = |name: &[u8]| {
        pattern.as_ref().is_none_or(|pattern| glob::matches(pattern, &name.to_ascii_lowercase()))
    };
    let wanted: Vec<_> = engine.scripts.libraries.iter().filter(|it| is_wanted(&it.name)).collect();
    let reply = &mut engine.clients[id].reply;
    reply.array(wanted.len());
    for library in wanted {
        reply.map(3 + usize::from(with_code));
        for text in [b"library_name", &library.name[..], b"engine", b"LUA", b"functions"] {
            reply.bulk(text);
        }
        reply.array(library.functions.len());
        library.functions.values().for_each(|function| describe(reply, function));
        if with_code {
            reply.bulk("library_code");
            reply.bulk(&library.source);
        }
    }
    Ok(())
}

fn describe(reply: &mut Reply, function: &Function) {
    reply.map(3);
    reply.bulk("name");
    reply.bulk(&function.routine.name);
    reply.bulk("description");
    reply.bulk_or_null(function.description.as_ref());
    reply.bulk("flags");
    let flags = function.routine.flags.unwrap_or_default().names();
    reply.set(flags.len());
    flags.iter().for_each(|flag| reply.status(flag));
}

fn dump(engine: &mut Engine, id: ClientId, _: Args) -> Result {
    let payload = payload::of_functions(engine.scripts.libraries.iter().map(|it| &it.source));
    engine.reply(id).bulk(payload);
    Ok(())
}

fn restore(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    const POLICIES: &[(&str, Policy)] =
        &[("APPEND", Policy::Append), ("REPLACE", Policy::Replace), ("FLUSH", Policy::Flush)];
    let payload = args.word()?;
    let policy = match args.len() {
        0 => Policy::Append,
        1 => args.one_of(POLICIES).map_err(|_| {
            Error::new(
                "ERR Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE.",
            )
        })?,
        _ => return Err(Error::subcommand_syntax(args.all())),
    };
    let sources = Payload::open(payload)
        .ok_or(Error::new("ERR DUMP payload version or checksum are wrong"))?
        .functions()
        .map_err(|problem| format!("ERR the payload is not one of functions: {problem}"))?;
    engine.add_libraries(&sources, policy, engine.is_replaying(id))?;
    record(engine, id, args);
    engine.ok(id)
}

fn stats(engine: &mut Engine, id: ClientId, _: Args) -> Result {
    let is_running = engine.scripts.run.is_running(Kind::Function)?;
    let duration_ms = engine.script_duration_ms();
    let (reply, scripts) = (&mut engine.clients[id].reply, &engine.scripts);
    reply.map(2);
    reply.bulk("running_script");
    if is_running {
        let (name, command) = &scripts.run.call;
        reply.map(3);
        reply.bulk("name");
        reply.bulk(name);
        reply.bulk("command");
        reply.raw(command);
        reply.bulk("duration_ms");
        reply.int(duration_ms as i64);
    } else {
        reply.null();
    }
    reply.bulk("engines");
    reply.map(1);
    reply.bulk("LUA");
    reply.map(2);
    reply.bulk("libraries_count");
    reply.count(scripts.libraries.iter().len());
    reply.bulk("functions_count");
    reply.count(scripts.libraries.function_count());
    Ok(())
}

fn kill(engine: &mut Engine, id: ClientId, _: Args) -> Result {
    engine.scripts.run.kill(Kind::Function)?;
    engine.ok(id)
}
