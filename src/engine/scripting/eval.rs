//! EVAL and its kin, and SCRIPT.

use std::rc::Rc;

use super::cache::Digest;
use super::run::{Kind, Request};
use super::{may_write, reads_only, split_keys};
use crate::commands::{Args, Error, Flags, Result};
use crate::engine::{ClientId, Command, Engine, command};

const BY_SOURCE: &str = "script numkeys [key [key ...]] [arg [arg ...]]";
const BY_DIGEST: &str = "sha1 numkeys [key [key ...]] [arg [arg ...]]";

pub const COMMANDS: &[Command] = &[
    may_write("eval", eval::<false>).doc(BY_SOURCE, "Runs a Lua script."),
    may_write("evalsha", evalsha::<false>).doc(BY_DIGEST, "Runs a cached script."),
    reads_only("eval_ro", eval::<true>).doc(BY_SOURCE, "Runs a Lua script that may not write."),
    reads_only("evalsha_ro", evalsha::<true>)
        .doc(BY_DIGEST, "Runs a cached script that may not write."),
    command("script|load", 3, Flags::NOSCRIPT.union(Flags::STALE), load)
        .doc("script", "Caches a script and gives its digest."),
    command("script|exists", -3, Flags::NOSCRIPT, exists)
        .doc("sha1 [sha1 ...]", "Says which scripts are cached."),
    command("script|flush", -2, Flags::NOSCRIPT, flush)
        .doc("[ASYNC | SYNC]", "Empties the script cache."),
    command("script|kill", 2, Flags::NOSCRIPT.union(Flags::ALLOW_BUSY), kill)
        .doc("", "Stops the running script, unless it has written."),
    command("script|debug", 3, Flags::NOSCRIPT, debug)
        .doc("YES | SYNC | NO", "Takes only NO, as there is no debugger."),
];

const NO_SCRIPT: Error = Error::new("NOSCRIPT No matching script. Please use EVAL.");

#[inline]
fn request(id: ClientId, mut args: Args<'_>, read_only: bool) -> Result<Request<'_>> {
    let [keys, arguments] = split_keys(args.int()?, args.rest())?;
    Ok(Request { id, kind: Kind::Script, words: args.all(), keys, arguments, read_only })
}

fn eval<const READ_ONLY: bool>(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    let source = args.word()?;
    let request = request(id, args, READ_ONLY)?;
    let limit_bytes = engine.lua_limit_bytes(engine.is_replaying(id));
    let script = engine.scripts.cache.with_source(source, limit_bytes)?;
    engine.run_routine(&script.routine, &request)
}

fn evalsha<const READ_ONLY: bool>(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    let digest = args.word()?;
    if digest.len() != size_of::<Digest>() {
        return Err(NO_SCRIPT);
    }
    let request = request(id, args, READ_ONLY)?;
    let script = Rc::clone(engine.scripts.cache.with_digest(digest).ok_or(NO_SCRIPT)?);
    engine.run_routine(&script.routine, &request)
}

fn load(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    let limit_bytes = engine.lua_limit_bytes(engine.is_replaying(id));
    let script = engine.scripts.cache.load(args.word()?, limit_bytes)?;
    engine.reply(id).bulk(&script.routine.name);
    Ok(())
}

fn exists(engine: &mut Engine, id: ClientId, args: Args) -> Result {
    engine.reply(id).array(args.len());
    for digest in args.rest() {
        let is_cached = engine.scripts.cache.with_digest(digest).is_some();
        engine.reply(id).flag(is_cached);
    }
    Ok(())
}

fn flush(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    _ = args.take("ASYNC") || args.take("SYNC");
    args.finish().map_err(|_| Error::new("ERR SCRIPT FLUSH only support SYNC|ASYNC option"))?;
    engine.scripts.cache.clear();
    engine.ok(id)
}

fn kill(engine: &mut Engine, id: ClientId, _: Args) -> Result {
    engine.scripts.run.kill(Kind::Script)?;
    engine.ok(id)
}

fn debug(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    if args.take("NO") {
        engine.ok(id)
    } else if args.take("YES") || args.take("SYNC") {
        Err(Error::new("ERR this server has no Lua debugger; use redis.log() to trace a script"))
    } else {
        Err(Error::new("ERR Use SCRIPT DEBUG YES/SYNC/NO"))
    }
}
