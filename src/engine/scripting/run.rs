//! One run of a script or a function: whether it may start, its time, and how it ends.

use std::time::Duration;

use super::flags::ScriptFlags;
use super::lua::{At, Failure, Kept, Lua, Outcome, Stack, Value};
use super::replies::{self, Written};
use super::sandbox;
use super::stdlib::json;
use crate::commands::{Error, Flags, Result};
use crate::engine::maxmemory::OUT_OF_MEMORY;
use crate::engine::registry::Row;
use crate::engine::{ClientId, Engine, State};
use crate::protocol::{Protocol, encode_command};

pub const NO_MEMORY: &str = "ERR not enough memory: see lua-memory-limit";

/// How long the code at the top level of a library may take.
const LOAD_MS: u64 = 500;

/// A run that leaves this much behind, and has doubled the heap, pays for collecting it.
/// Otherwise the garbage would count against `maxmemory` until other scripts had run.
const NOTABLE_GARBAGE_BYTES: usize = 1 << 20;

/// A buffer larger than this is freed after a run.
const KEPT_BYTES: usize = 64 * 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Script,
    Function,
    /// The top level of a library, which registers its functions.
    Load,
}

/// A compiled script or function.
pub struct Routine {
    pub name: Box<[u8]>,
    pub function: Kept,
    /// `None` for a script with no `#!` line, whose commands are judged one by one.
    pub flags: Option<ScriptFlags>,
}

pub struct Request<'a> {
    pub id: ClientId,
    pub kind: Kind,
    pub words: &'a [&'a [u8]],
    pub keys: &'a [&'a [u8]],
    pub arguments: &'a [&'a [u8]],
    pub read_only: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stop {
    Killed,
    TimedOut,
    Shutdown,
}

#[derive(Default)]
pub struct Run {
    /// What is running, if anything. The fields up to `json` describe it.
    pub kind: Option<Kind>,
    pub caller: ClientId,
    /// The log or a primary is the caller, so what it asks has already been done once.
    pub is_replayed: bool,
    pub read_only: bool,
    /// Its first write may not be one that takes memory.
    pub is_out_of_memory: bool,
    pub has_written: bool,
    /// `redis.set_repl` has turned its effects off.
    pub is_unlogged: bool,
    /// It has changed the collector's settings.
    pub has_tuned_collector: bool,
    /// What TIME has told it.
    time: Option<Duration>,
    started_ticks: u64,
    /// When it must next give other clients a turn.
    pub due_ticks: u64,
    is_busy: bool,
    stop: Option<Stop>,
    /// The source and line where it failed.
    place: Option<(Vec<u8>, i32)>,
    pub json: json::Settings,

    /// The client that scripts run commands as. There is one once a script has run.
    pub client: Option<ClientId>,
    /// A running function's name, and the command that called it, in RESP.
    pub call: (Vec<u8>, Vec<u8>),
    pub random_state: u64,
}

impl Run {
    fn busy_error(&self) -> Error {
        Error::new(if self.kind == Some(Kind::Script) {
            "BUSY Redis is busy running a script. You can only call SCRIPT KILL or SHUTDOWN NOSAVE."
        } else {
            "BUSY Redis is busy running a script. You can only call FUNCTION KILL or SHUTDOWN NOSAVE."
        })
    }

    /// Whether something of this kind is running; an error if something else is.
    pub fn is_running(&self, kind: Kind) -> Result<bool> {
        self.kind.map_or(Ok(false), |running| {
            (running == kind).then_some(true).ok_or_else(|| self.busy_error())
        })
    }

    pub fn kill(&mut self, kind: Kind) -> Result {
        if self.has_written && self.kind.is_some() {
            return Err(Error::new(
                "UNKILLABLE Sorry the script already executed write commands against the dataset. \
                 You can either wait the script termination or kill the server in a hard way using \
                 the SHUTDOWN NOSAVE command.",
            ));
        }
        if !self.is_running(kind)? {
            return Err(Error::new("NOTBUSY No scripts in execution right now."));
        }
        self.stop = Some(Stop::Killed);
        Ok(())
    }

    #[inline]
    pub fn is_stopped(&self) -> bool {
        self.stop.is_some()
    }
}

/// Lets other clients in if the running code has taken long, and says whether it must stop.
pub fn watchdog(stack: &mut Stack, engine: &mut Engine) -> bool {
    // This also keeps time spent in Lua from being counted as the next command's.
    engine.ticks = engine.clock.ticks();
    if engine.ticks >= engine.scripts.run.due_ticks && !engine.scripts.run.is_stopped() {
        engine.give_way();
    }
    let run = &mut engine.scripts.run;
    if run.is_stopped() && run.place.is_none() {
        run.place = stack.place();
    }
    run.is_stopped()
}

/// The handler of errors that a script does not catch.
pub fn note_place(stack: &mut Stack, engine: &mut Engine) -> Outcome {
    engine.scripts.run.place = stack.place();
    Ok(1)
}

/// The error that a failed call left at the top, and whether the statistics have it already.
pub fn error_text(stack: &mut Stack, failure: Failure, run: &Run) -> (Vec<u8>, bool) {
    let fixed = match run.stop {
        Some(Stop::Killed) if run.kind == Some(Kind::Script) => {
            "ERR Script killed by user with SCRIPT KILL..."
        }
        Some(Stop::Killed) => "ERR Script killed by user with FUNCTION KILL...",
        Some(Stop::TimedOut) => "ERR FUNCTION LOAD timeout",
        Some(Stop::Shutdown) => "ERR Script stopped because the server is shutting down",
        None if failure == Failure::Memory => NO_MEMORY,
        None if stack.get(stack.top()) == Value::Table => {
            let unknown = || (b"ERR unknown error".to_vec(), false);
            return replies::error_in(stack, stack.top()).unwrap_or_else(unknown);
        }
        None => return ([b"ERR ", &stack.text(stack.top())[..]].concat(), false),
    };
    (fixed.into(), false)
}

impl Engine {
    /// Refuses most commands while a script has run past its time.
    #[inline]
    pub(in crate::engine) fn check_not_busy(&self, row: &Row, words: &[&[u8]]) -> Result {
        if self.scripts.run.kind.is_none() { Ok(()) } else { self.admit_while_busy(row, words) }
    }

    #[cold]
    fn admit_while_busy(&self, row: &Row, words: &[&[u8]]) -> Result {
        // A snapshot taken now would hold half of the script's work.
        let would_save = row.spec.name == "shutdown"
            && !words.iter().any(|word| word.eq_ignore_ascii_case(b"NOSAVE"));
        if row.is(Flags::ALLOW_BUSY) && !would_save {
            return Ok(());
        }
        Err(self.scripts.run.busy_error())
    }

    /// The time for TIME, which stands still within a script.
    pub(in crate::engine) fn time_of_day(&mut self) -> Duration {
        let (now, run) = (self.clock.since_epoch(), &mut self.scripts.run);
        if run.kind.is_some() { *run.time.get_or_insert(now) } else { now }
    }

    pub(super) fn script_duration_ms(&self) -> u64 {
        self.clock.nanos_between(self.scripts.run.started_ticks, self.clock.ticks()) / 1_000_000
    }

    /// Whether the client is the log or a primary.
    #[inline]
    pub(in crate::engine) fn is_replaying(&self, id: ClientId) -> bool {
        self.clients[id].number == 0 || self.clients[id].state.contains(State::PRIMARY)
    }

    /// Replayed code has run once already, perhaps under a higher limit.
    #[inline]
    pub(super) fn lua_limit_bytes(&self, is_replayed: bool) -> usize {
        if is_replayed { usize::MAX } else { self.config.lua_memory_limit }
    }

    #[cold]
    fn give_way(&mut self) {
        if self.scripts.run.kind == Some(Kind::Load) {
            self.scripts.run.stop = Some(Stop::TimedOut);
            return;
        }
        if !std::mem::replace(&mut self.scripts.run.is_busy, true) {
            let ms = self.script_duration_ms();
            tracing::warn!("a script has run for {ms} ms; other clients are answered BUSY");
        }
        // The verdict on the caller's request must outlast those on others', for the rest of EXEC.
        let is_out_of_memory = self.is_out_of_memory;
        self.serve_meanwhile();
        self.is_out_of_memory = is_out_of_memory;
        self.ticks = self.clock.ticks();
        self.scripts.run.due_ticks = self.ticks + self.clock.ticks_per_ms();
        if self.stopping {
            self.scripts.run.stop = Some(Stop::Shutdown);
            self.abandon_unit();
            // The other replies of its transaction would vouch for writes that are now lost.
            let caller = self.scripts.run.caller;
            if self.clients[caller].state.contains(State::IN_MULTI) {
                self.kill(caller);
            }
        }
    }

    /// Runs `work` as code of this kind.
    #[inline(always)]
    pub(super) fn with_lua<T>(
        &mut self,
        lua: &Lua,
        kind: Kind,
        is_replayed: bool,
        work: impl FnOnce(&mut Engine, &mut Stack) -> T,
    ) -> T {
        let allowed_ms = match (kind, self.config.busy_reply_threshold) {
            (Kind::Load, _) if !is_replayed => LOAD_MS,
            (Kind::Load, _) | (_, 0) => u64::MAX,
            (_, ms) => ms,
        };
        let run = &mut self.scripts.run;
        (run.kind, run.is_replayed, run.started_ticks) = (Some(kind), is_replayed, self.ticks);
        (run.has_written, run.is_unlogged, run.is_busy) = (false, false, false);
        (run.time, run.stop, run.place, run.json) = (None, None, None, json::Settings::default());
        run.due_ticks =
            self.ticks.saturating_add(allowed_ms.saturating_mul(self.clock.ticks_per_ms()));
        lua.set_limit(self.lua_limit_bytes(is_replayed));
        let bytes_before = lua.used_bytes();
        let result = lua.with_stack(|stack| work(self, stack));
        let run = &mut self.scripts.run;
        run.kind = None;
        let added_bytes = lua.used_bytes().saturating_sub(bytes_before);
        if std::mem::take(&mut run.has_tuned_collector)
            || added_bytes > bytes_before.max(NOTABLE_GARBAGE_BYTES)
            || lua.used_bytes() > self.config.lua_memory_limit / 4 * 3
        {
            sandbox::forget_arguments(lua, kind);
            lua.collect();
        }
        result
    }

    /// Says why a routine cannot start, or else sets the rules for its commands.
    #[inline]
    fn admit_routine(&mut self, flags: Option<ScriptFlags>, request: &Request) -> Result {
        let has = |flag| flags.is_some_and(|flags| flags.intersects(flag));
        let writes = flags.is_some() && !has(ScriptFlags::NO_WRITES);
        if writes && request.read_only {
            return Err(Error::new(
                "ERR Can not execute a script with write flag using *_ro command.",
            ));
        }
        let is_replayed = self.is_replaying(request.id);
        let lacks_memory = self.is_out_of_memory && !is_replayed && !has(ScriptFlags::ALLOW_OOM);
        if !is_replayed {
            let mut like = Flags::empty();
            like.set(Flags::WRITE, writes);
            like.set(Flags::STALE, has(ScriptFlags::ALLOW_STALE));
            self.check_writable(like)?;
        }
        if writes && lacks_memory {
            return Err(OUT_OF_MEMORY);
        }
        let run = &mut self.scripts.run;
        (run.caller, run.is_out_of_memory) = (request.id, lacks_memory);
        run.read_only = request.read_only || has(ScriptFlags::NO_WRITES);
        Ok(())
    }

    /// The client for a script's commands, made like its caller.
    #[inline]
    fn prepare_script_client(&mut self, caller: ClientId) -> ClientId {
        let id = self.scripts.run.client.unwrap_or_else(|| {
            self.scripts.run.random_state = self.rng.u64(..);
            self.add_internal_client()
        });
        self.scripts.run.client = Some(id);
        let (db, state) = (self.clients[caller].db, self.clients[caller].state & State::NO_TOUCH);
        let client = &mut self.clients[id];
        (client.db, client.state, client.reply.protocol) = (db, state, Protocol::Resp2);
        id
    }

    /// Runs a script or a function, and gives the caller its result.
    pub(super) fn run_routine(&mut self, routine: &Routine, request: &Request) -> Result {
        self.admit_routine(routine.flags, request)?;
        let client = self.prepare_script_client(request.id);
        if request.kind == Kind::Function {
            let (name, command) = &mut self.scripts.run.call;
            routine.name[..].clone_into(name);
            command.clear();
            encode_command(command, request.words);
        }
        let (lua, is_replayed) = (routine.function.lua(), self.is_replaying(request.id));
        let failure = self.with_lua(lua, request.kind, is_replayed, |engine, stack| {
            let handler = stack.push_slot(sandbox::ERROR_HANDLER);
            let function = stack.push_slot(routine.function.slot());
            let ended = sandbox::pass_arguments(stack, request)
                .map_err(|_| Failure::Memory)
                .and_then(|()| stack.protected_call(engine, function, false, Some(handler)));
            match ended {
                Ok(()) if !engine.scripts.run.is_stopped() => {
                    engine.reply_with(stack, function, request.id, client)
                }
                _ => Some(engine.describe_failure(stack, ended.err(), routine)),
            }
        });
        self.reply(client).buffer().shrink_to(KEPT_BYTES);
        if self.scripts.run.call.1.capacity() > KEPT_BYTES {
            self.scripts.run.call = Default::default();
        }
        failure.map_or(Ok(()), |(text, is_counted)| self.fail_routine(request, text, is_counted))
    }

    /// Writes a result, unless it is an error.
    #[inline]
    fn reply_with(
        &mut self,
        stack: &mut Stack,
        result: At,
        id: ClientId,
        script_client: ClientId,
    ) -> Option<(Vec<u8>, bool)> {
        let has_booleans = self.reply(script_client).is_resp3();
        let limit_bytes = self.lua_limit_bytes(self.scripts.run.is_replayed);
        match replies::write(stack, result, self.reply(id), has_booleans, limit_bytes) {
            Written::Reply => None,
            Written::Error(text, is_counted) => Some((text, is_counted)),
        }
    }

    #[cold]
    fn describe_failure(
        &self,
        stack: &mut Stack,
        failure: Option<Failure>,
        routine: &Routine,
    ) -> (Vec<u8>, bool) {
        let run = &self.scripts.run;
        let (mut text, is_counted) = error_text(stack, failure.unwrap_or(Failure::Error), run);
        if let Some((source, line)) = &run.place {
            let line = format!(":{line}.");
            text.extend(
                [b" script: ", &routine.name[..], b", on ", source, line.as_bytes()].concat(),
            );
        }
        (text, is_counted)
    }

    /// An error that came from one of the script's commands is counted once, not again here.
    #[cold]
    fn fail_routine(&mut self, request: &Request, text: Vec<u8>, is_counted: bool) -> Result {
        match self.registry.find(request.words) {
            Some(row) if is_counted => self.stats.commands[row.id].failed += 1,
            _ => return Err(text.into()),
        }
        self.reply(request.id).error(&text);
        Ok(())
    }
}
