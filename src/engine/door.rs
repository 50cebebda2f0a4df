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
}

impl Engine {
    /// Takes one request. `row` is what the registry found for it.
    #[inline]
    pub(super) fn submit(&mut self, id: ClientId, row: Option<&'static Row>, words: &[&[u8]]) {
        self.clients[id].last_command = row;
        let admitted =
            self.registry.check(row, words).and_then(|row| self.admit(id, row).map(|()| row));
        match admitted {
            Err(error) => self.reject(id, row, error),
            Ok(row)
                if self.clients[id].state.contains(State::IN_MULTI) && !row.is(Flags::UNQUEUED) =>
            {
                self.enqueue(id, row, words);
            }
            Ok(row) => {
                self.run_whole(id, row, words);
                if let Some(wait) = self.wait.take() {
                    self.start_waiting(id, row, words, wait);
                }
                self.serve_waiters();
            }
        }
    }

    /// Says why the client may not run this command now.
    #[inline]
    fn admit(&mut self, id: ClientId, row: &Row) -> Result {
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
        if self.config.maxmemory != 0 && !self.make_room() {
            // Queueing takes memory too.
            let queues = in_multi && !row.is(Flags::UNQUEUED);
            if queues || self.flags_with_queued(id, row).contains(Flags::DENYOOM) {
                return Err(super::maxmemory::OUT_OF_MEMORY);
            }
        }
        Ok(())
    }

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
    fn reject(&mut self, id: ClientId, row: Option<&Row>, error: Error) {
        if let Some(row) = row {
            self.stats.commands[row.id].rejected += 1;
        }
        let error = self.spoil_transaction(id, row, error);
        self.fail(id, &error);
    }

    pub(super) fn fail(&mut self, id: ClientId, error: &Error) {
        self.stats.count_error(error.as_bytes());
        self.reply(id).error(error.as_bytes());
    }

    /// Runs a command that is not part of another.
    #[inline]
    pub(super) fn run_whole(&mut self, id: ClientId, row: &'static Row, words: &[&[u8]]) {
        let started = self.ticks;
        self.current = Some(id);
        self.call(id, row, words, Caller::Connection);
        self.current = None;
        let client = &mut self.clients[id];
        if !client.held_messages.is_empty() {
            client.reply.raw(&std::mem::take(&mut client.held_messages));
        }
        // Time stands still within a batch, unless a command has taken long enough to matter.
        if self.ticks.wrapping_sub(started) >= self.clock.ticks_per_ms() {
            self.read_clock();
        }
    }

    /// Runs a command that has been admitted, and leaves its reply or error with the client.
    #[inline]
    pub(super) fn call(
        &mut self,
        id: ClientId,
        row: &'static Row,
        words: &[&[u8]],
        caller: Caller,
    ) {
        let (started, args) = (self.ticks, Args::new(words, row.name_words));
        let client = &mut self.clients[id];
        let reply_start = client.reply.len();
        self.keyspace.select(client.db, !client.state.contains(State::NO_TOUCH));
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
        self.spread_changes();
        self.ticks = self.clock.ticks();
        if self.wait.is_none() {
            self.stats.commands[row.id].count(self.clock.nanos_between(started, self.ticks));
        }
    }
}
