//! The door. A request from a connection is admitted by [`Engine::submit`]; it, and every
//! command of a transaction, then runs through [`Engine::call`].

use super::registry::{Row, Run};
use super::{ClientId, Engine, State};
use crate::commands::{Args, Context, Error, Flags, Result};
use crate::config::Access;

/// Who is calling, as far as that changes how a command runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    Connection,
    Transaction,
    /// A script, through a client of its own, on behalf of [`Engine::current`].
    Script,
    /// The log, being replayed.
    Replay,
    /// The primary that this server follows.
    Primary,
}

impl Engine {
    /// Takes one request, unless it must wait. `row` is what the registry found for it.
    #[inline(always)]
    pub(super) fn submit(
        &mut self,
        id: ClientId,
        row: Option<&'static Row>,
        words: &[&[u8]],
    ) -> bool {
        self.clients[id].last_command = row;
        let admitted = self
            .registry
            .check(row, words)
            .and_then(|row| self.admit(id, row, words).map(|()| row));
        let reply_start = self.reply(id).len();
        match admitted {
            Err(error) => self.reject(id, row, error),
            Ok(_) if self.hold_if_paused(id, row, words) => return false,
            Ok(row)
                if self.clients[id].state.contains(State::IN_MULTI) && !row.is(Flags::UNQUEUED) =>
            {
                self.enqueue(id, row, words);
            }
            Ok(row) => {
                self.run_whole(id, row, words);
                if self.wait.is_some()
                    && let Some(wait) = self.wait.take()
                {
                    self.start_waiting(id, row, words, wait);
                }
                self.serve_waiters();
                return true;
            }
        }
        self.finish_request(id, row, reply_start);
        true
    }

    #[inline]
    pub(super) fn finish_request(&mut self, id: ClientId, row: Option<&Row>, reply_start: usize) {
        if self.clients[id].state.contains(State::WATCHED) {
            self.after_request(id, row, reply_start);
        }
    }

    /// Says why the client may not run this command now.
    #[inline(always)]
    fn admit(&mut self, id: ClientId, row: &Row, words: &[&[u8]]) -> Result {
        self.authorize(id, row, words, Caller::Connection)?;
        let client = &self.clients[id];
        if row.is(Flags::PROTECTED) {
            self.check_debug_access(id)?;
        }
        let in_multi = client.state.contains(State::IN_MULTI);
        if in_multi && row.is(Flags::NO_MULTI) {
            return Err(Error::new("ERR Command not allowed inside a transaction"));
        }
        if client.only_listens() && !row.is(Flags::SUBSCRIBED) {
            let after = "': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context";
            return Err(Error::quoting("ERR Can't execute '", row.spec.name.as_bytes(), after));
        }
        let flags = if in_multi { self.flags_with_queued(id, row) } else { row.spec.flags };
        self.is_out_of_memory = self.config.maxmemory != 0 && !self.make_room();
        if self.is_out_of_memory {
            // Queueing takes memory too.
            if flags.contains(Flags::DENYOOM) || in_multi && !row.is(Flags::UNQUEUED) {
                return Err(super::maxmemory::OUT_OF_MEMORY);
            }
        }
        self.check_writable(flags)?;
        self.check_not_busy(row, words)
    }

    /// Says why the state of the data, its disk or its replicas rules out a command with these flags.
    #[inline]
    pub(super) fn check_writable(&self, flags: Flags) -> Result {
        self.check_storage(flags)?;
        self.check_role(flags)
    }

    #[cold]
    fn check_debug_access(&self, id: ClientId) -> Result {
        match self.config.enable_debug_command {
            Access::Anyone => Ok(()),
            Access::Local if self.clients[id].peer.is_local => Ok(()),
            _ => Err(Error::new(
                "ERR DEBUG command not allowed. If the enable-debug-command option is set to \"local\", \
                 you can run it from a local connection, otherwise you need to set this option in the \
                 configuration file, and then restart the server.",
            )),
        }
    }

    #[cold]
    pub(super) fn reject(&mut self, id: ClientId, row: Option<&Row>, error: Error) {
        if let Some(row) = row {
            self.stats.commands[row.id].rejected += 1;
        }
        let error = self.spoil_transaction(id, row, error);
        self.fail(id, &error);
    }

    pub(super) fn fail(&mut self, id: ClientId, error: &Error) {
        self.stats.count_error(error.as_bytes());
        self.reply(id).error(error.as_bytes());
        if self.clients[id].state.contains(State::PRIMARY) {
            self.note_failure(error);
        }
    }

    /// Runs a command that is not part of another.
    #[inline(always)]
    pub(super) fn run_whole(&mut self, id: ClientId, row: &'static Row, words: &[&[u8]]) {
        let (started, reply_start) = (self.ticks, self.reply(id).len());
        self.current = Some(id);
        self.call(id, row, words, Caller::Connection);
        self.current = None;
        if self.wait.is_none() {
            self.finish_request(id, Some(row), reply_start);
        }
        self.end_unit(id, row, reply_start);
        let client = &mut self.clients[id];
        if !client.held_messages.is_empty() {
            client.reply.raw(&std::mem::take(&mut client.held_messages));
        }
        self.follow_clock(started);
    }

    /// Closes a command's unit of effects, for which its reply from `reply_start` vouches.
    #[inline(always)]
    pub(super) fn end_unit(&mut self, id: ClientId, row: &Row, reply_start: usize) {
        if self.effects.wanted
            && !self.interrupted
            && self.feed.end_unit()
            && !row.is(Flags::READONLY)
        {
            let reply_end = self.reply(id).len();
            if reply_end > reply_start {
                self.feed.promise(id, reply_start..reply_end);
            }
        }
    }

    /// Time stands still within a batch, unless a command has taken long enough to matter.
    #[inline(always)]
    pub(super) fn follow_clock(&mut self, started_ticks: u64) {
        if self.ticks.wrapping_sub(started_ticks) >= self.clock.ticks_per_ms() {
            self.read_clock();
        }
    }

    /// Runs a command that has been admitted, and leaves its reply or error with the client.
    #[inline(always)]
    pub(super) fn call(
        &mut self,
        id: ClientId,
        row: &'static Row,
        words: &[&[u8]],
        caller: Caller,
    ) {
        // A new name is a secret, and no other server knows it, so it goes no further.
        let restored = row.is_renamed.then(|| row.under_own_name(words));
        let words = restored.as_deref().unwrap_or(words);
        let started = self.ticks;
        self.before_call(id, row, words, caller);
        let reads_any_key = self.reads_any_key(self.current.unwrap_or(id));
        self.execute(id, row, words, caller, reads_any_key);
        self.account(id, row, words, caller, started, 1);
    }

    #[inline(always)]
    pub(super) fn execute(
        &mut self,
        id: ClientId,
        row: &'static Row,
        words: &[&[u8]],
        caller: Caller,
        reads_any_key: bool,
    ) {
        let args = Args::new(words, row.name_words);
        let client = &mut self.clients[id];
        let (db, reply_start, writes) = (client.db, client.reply.len(), self.keyspace.writes());
        self.keyspace.select(db, !client.state.contains(State::NO_TOUCH));
        let outcome = match row.run {
            Run::Engine(handler) => handler(self, id, args),
            Run::Data(handler) => {
                let mut context = Context {
                    db: &mut self.keyspace,
                    reply: &mut client.reply,
                    config: &self.config,
                    rng: &mut self.rng,
                    log: &mut self.effects,
                    may_block: caller == Caller::Connection,
                    reads_any_key,
                    is_replayed: caller == Caller::Replay || client.state.contains(State::PRIMARY),
                    wait: &mut self.wait,
                };
                handler(&mut context, args)
            }
        };
        if let Err(error) = outcome {
            self.reply(id).truncate(reply_start);
            self.stats.commands[row.id].failed += 1;
            self.fail(id, &error);
        }
        // Keys that expired on the way go first, so that a replay does not meet them.
        self.spread_changes();
        if self.effects.wanted && matches!(row.run, Run::Data(_)) {
            self.emit_command(db, words, self.keyspace.writes() != writes);
        }
    }

    /// Counts the `calls` of one command since `started_ticks`. The last of them had these words.
    #[inline(always)]
    pub(super) fn account(
        &mut self,
        id: ClientId,
        row: &Row,
        words: &[&[u8]],
        caller: Caller,
        started_ticks: u64,
        calls: u64,
    ) {
        self.ticks = self.clock.ticks();
        if self.wait.is_none() {
            let nanos = self.clock.nanos_between(started_ticks, self.ticks);
            self.stats.commands[row.id].count(calls, nanos, self.config.latency_tracking);
            self.after_call(id, row, words, caller, nanos);
        }
    }
}
