//! A script's way to the door: `redis.call`, `redis.pcall` and `redis.acl_check_cmd`.

use smallvec::SmallVec;

use super::lua::{Outcome, Raise, Stack, Value};
use super::replies::{self, raise};
use super::run::watchdog;
use crate::base::number::DoubleText;
use crate::commands::{Error, Flags, Result};
use crate::engine::maxmemory::OUT_OF_MEMORY;
use crate::engine::registry::Row;
use crate::engine::{Caller, ClientId, Engine};
use crate::types::string::MAX_LEN;

/// Commands of up to this many words need no allocation.
const INLINE_WORDS: usize = 16;

/// Gives `work` the arguments as a command. Numbers are spelled so as to lose nothing.
#[inline(always)]
fn with_words<T>(stack: &Stack, work: impl FnOnce(&[&[u8]]) -> T) -> Result<T> {
    let mut digits = SmallVec::<u8, 128>::new();
    let mut words = SmallVec::<&[u8], INLINE_WORDS>::new();
    // Each number's place among the words, and where its digits end.
    let mut numbers = SmallVec::<(usize, usize), { INLINE_WORDS / 2 }>::new();
    for at in 1..=stack.top() {
        words.push(match stack.get(at) {
            Value::String(word) if word.len() <= MAX_LEN => word,
            // No client could send it, and no snapshot could hold it.
            Value::String(_) => {
                return Err(Error::new(
                    "ERR Lua redis lib command arguments must not exceed 512 MB",
                ));
            }
            Value::Number(number) => {
                // Adding zero turns -0, which no command takes for an integer, into 0.
                digits.extend_from_slice_copy(DoubleText::default().format(number + 0.0));
                numbers.push((words.len(), digits.len()));
                b""
            }
            _ => {
                return Err(Error::new(
                    "ERR Lua redis lib command arguments must be strings or integers",
                ));
            }
        });
    }
    let mut start = 0;
    for &(place, end) in &numbers {
        words[place] = &digits[std::mem::replace(&mut start, end)..end];
    }
    if words.is_empty() {
        return Err(Error::new("ERR Please specify at least one argument for this redis lib call"));
    }
    Ok(work(&words))
}

/// `redis.call` raises a command's error, and `redis.pcall` returns it.
pub fn call<const RAISES: bool>(stack: &mut Stack, engine: &mut Engine) -> Outcome {
    let run = &engine.scripts.run;
    let Some(client) = run.client.filter(|_| !run.is_stopped()) else {
        return Err(Raise::message("the script has been stopped"));
    };
    let ran = with_words(stack, |words| engine.run_for_script(client, words));
    stack.truncate(0);
    let failed = match ran {
        Ok(()) => {
            let reply = engine.reply(client);
            let (failed, pushed) =
                (reply.as_bytes().starts_with(b"-"), replies::push(stack, reply.as_bytes()));
            reply.buffer().clear();
            pushed.map(|()| failed)?
        }
        Err(error) => {
            replies::push_error(stack, error.as_bytes(), false);
            true
        }
    };
    // A few slow commands take few instructions, so the hook alone could come far too late.
    if engine.ticks >= engine.scripts.run.due_ticks {
        watchdog(stack, engine);
    }
    if RAISES && failed { Err(Raise::Top) } else { Ok(1) }
}

pub fn acl_check_cmd(stack: &mut Stack, engine: &mut Engine) -> Outcome {
    let check = |words: &[&[u8]]| match engine.registry.find(words) {
        None => Err(Error::new("ERR Invalid command passed to redis.acl_check_cmd()")),
        Some(row) if !row.takes(words.len()) => {
            Err(Error::new("ERR Wrong number of args for redis.acl_check_cmd()"))
        }
        Some(row) => Ok(engine.is_permitted(engine.scripts.run.caller, row, words)),
    };
    let permitted = with_words(stack, check).flatten().map_err(|error| raise(stack, &error))?;
    stack.push(Value::Boolean(permitted));
    Ok(1)
}

impl Engine {
    /// Runs a command, and leaves its reply or error with the script's client.
    #[inline(always)]
    fn run_for_script(&mut self, client: ClientId, words: &[&[u8]]) {
        let Some(row) = self.registry.find(words) else {
            let unknown = Error::new("ERR Unknown Redis command called from script");
            return self.reject(client, None, unknown);
        };
        if let Err(error) = self.admit_for_script(row, words) {
            self.stats.commands[row.id].rejected += 1;
            return self.fail(client, &error);
        }
        self.scripts.run.has_written |= row.is(Flags::WRITE);
        let is_muted = self.scripts.run.is_unlogged && self.mute_effects(client, row, words);
        let caller = if self.scripts.run.is_replayed { Caller::Replay } else { Caller::Script };
        self.call(client, row, words, caller);
        if is_muted {
            self.effects.wanted = true;
        }
    }

    /// Says whether there were effects to mute. Keys that have expired go first, as their
    /// removal is not the script's doing and must be passed on.
    #[cold]
    fn mute_effects(&mut self, client: ClientId, row: &Row, words: &[&[u8]]) -> bool {
        self.keyspace.in_db(self.clients[client].db, |keyspace| {
            row.spec.for_each_key(words, |key, _| _ = keyspace.peek(key));
        });
        self.spread_changes();
        std::mem::take(&mut self.effects.wanted)
    }

    #[inline(always)]
    fn admit_for_script(&mut self, row: &Row, words: &[&[u8]]) -> Result {
        if !row.takes(words.len()) {
            return Err(Error::new("ERR Wrong number of args calling Redis command from script"));
        }
        if row.is(Flags::NOSCRIPT | Flags::PROTECTED) {
            return Err(Error::new("ERR This Redis command is not allowed from script"));
        }
        let run = &self.scripts.run;
        if !run.is_replayed {
            self.authorize(run.caller, row, words, Caller::Script)?;
        }
        let run = &self.scripts.run;
        if run.read_only && row.is(Flags::WRITE | Flags::MAY_REPLICATE) {
            return Err(Error::new("ERR Write commands are not allowed from read-only scripts."));
        }
        // Effects wait in memory until the script ends, even if each overwrites the last.
        if self.feed.open_unit_bytes() > self.config.lua_memory_limit
            && row.is(Flags::WRITE | Flags::MAY_REPLICATE)
            && !run.is_replayed
        {
            return Err(Error::new("ERR the script's writes are larger than lua-memory-limit"));
        }
        // Once a script has written, refusing it would leave its work half done.
        if run.is_replayed || run.has_written {
            return Ok(());
        }
        if run.is_out_of_memory && row.is(Flags::DENYOOM) {
            return Err(OUT_OF_MEMORY);
        }
        self.check_writable(row.spec.flags).map_err(|error| {
            let is_stale = error.as_bytes().starts_with(b"MASTERDOWN");
            if is_stale {
                Error::new("ERR Can not execute the command on a stale replica")
            } else {
                error
            }
        })
    }
}
