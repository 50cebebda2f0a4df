//! MULTI, EXEC, DISCARD and WATCH.

use ahash::HashMap;

use super::door::Caller;
use super::registry::Row;
use super::{ANYTIME, ClientId, Command, Engine, State, command};
use crate::base::short;
use crate::commands::{Args, Error, Flags, KeyUse, Keys, Result};
use crate::keyspace::{Deadlines, Key};
use crate::protocol::Words;

const BASE: Flags = ANYTIME.union(Flags::NOSCRIPT);
const QUICK: Flags = BASE.union(Flags::FAST).union(Flags::ALLOW_BUSY);
const CONTROL: Flags = QUICK.union(Flags::UNQUEUED);

pub const COMMANDS: &[&[Command]] = &[&[
    command("multi", 1, CONTROL, multi).doc("", "Starts queueing commands for EXEC."),
    command("exec", 1, BASE.union(Flags::UNQUEUED), exec)
        .also(Flags::SKIP_SLOWLOG)
        .doc("", "Runs the queued commands with nothing in between."),
    command("discard", 1, CONTROL, discard).doc("", "Drops the queued commands."),
    command("watch", -2, CONTROL, watch)
        .keys(Keys::from(1), KeyUse::PEEKS)
        .doc("key [key ...]", "Makes the next EXEC do nothing if any of these keys changes first."),
    command("unwatch", 1, QUICK, unwatch).doc("", "Forgets the watched keys."),
]];

/// A queue that has held no more than this keeps its memory for the next transaction.
const KEPT_BYTES: usize = 4096;

/// Commands with their words end to end, so that queueing one allocates nothing.
#[derive(Default)]
struct Queue {
    bytes: Vec<u8>,
    word_lens: Vec<usize>,
    /// Each command's row and number of words.
    commands: Vec<(&'static Row, usize)>,
}

impl Queue {
    /// Empty words take memory too.
    #[inline]
    fn size_bytes(&self) -> usize {
        self.bytes.len() + size_of_val(&self.word_lens[..]) + size_of_val(&self.commands[..])
    }

    #[inline(always)]
    fn for_each(&self, mut visit: impl FnMut(&'static Row, &[&[u8]])) {
        let (mut bytes, mut lens) = (&self.bytes[..], self.word_lens.iter());
        let mut words = Words::new();
        for &(row, word_count) in &self.commands {
            words.clear();
            words.extend(lens.by_ref().take(word_count).filter_map(|&len| bytes.split_off(..len)));
            visit(row, &words);
        }
    }
}

#[derive(Default)]
pub struct Transaction {
    queue: Queue,
    /// A command could not be queued.
    spoiled: bool,
    /// Each watched key, and whether it existed then.
    watched: HashMap<(usize, Key), bool>,
    pub watched_key_changed: bool,
}

impl Transaction {
    pub fn queued_commands(&self) -> usize {
        self.queue.commands.len()
    }

    pub fn for_each_queued(&self, visit: impl FnMut(&'static Row, &[&[u8]])) {
        self.queue.for_each(visit);
    }

    pub fn queued_bytes(&self) -> usize {
        self.queue.size_bytes()
    }

    pub fn watched_keys(&self) -> usize {
        self.watched.len()
    }
}

impl Engine {
    #[inline]
    pub(super) fn enqueue(&mut self, id: ClientId, row: &'static Row, words: &[&[u8]]) {
        let client = &mut self.clients[id];
        let queue = &mut client.transaction.queue;
        for word in words {
            short::append(&mut queue.bytes, [word]);
            queue.word_lens.push(word.len());
        }
        queue.commands.push((row, words.len()));
        client.reply.raw(b"+QUEUED\r\n");
        if queue.size_bytes() > self.config.client_query_buffer_limit && !self.is_replaying(id) {
            self.kill_for_input(id);
        }
    }

    /// A command's flags and, for EXEC, those of all that it would run.
    pub(super) fn flags_with_queued(&self, id: ClientId, row: &Row) -> Flags {
        let queued = self.clients[id].transaction.queue.commands.iter();
        let runs = queued.take_while(|_| row.spec.name == "exec");
        // What a command is allowed to do holds for EXEC only if it holds for them all.
        let allowances = Flags::LOADING | Flags::STALE;
        runs.fold(row.spec.flags, |flags, (row, _)| {
            (flags | (row.spec.flags - allowances)) - (allowances - row.spec.flags)
        })
    }

    /// Notes that a command was refused, and returns the error to answer with.
    pub(super) fn spoil_transaction(
        &mut self,
        id: ClientId,
        row: Option<&Row>,
        error: Error,
    ) -> Error {
        if row.is_some_and(|row| row.spec.name == "exec") {
            self.end_transaction(id);
            let reason = error.as_bytes().strip_prefix(b"ERR ").unwrap_or(error.as_bytes());
            return Error::quoting("EXECABORT Transaction discarded because of: ", reason, "");
        }
        let client = &mut self.clients[id];
        client.transaction.spoiled |= client.state.contains(State::IN_MULTI);
        error
    }

    pub(super) fn end_transaction(&mut self, id: ClientId) {
        self.forget_watched(id);
        let client = &mut self.clients[id];
        client.state.remove(State::IN_MULTI);
        client.transaction.spoiled = false;
        let queue = &mut client.transaction.queue;
        if queue.bytes.capacity() + queue.word_lens.capacity() > KEPT_BYTES {
            *queue = Queue::default();
        }
        queue.bytes.clear();
        queue.word_lens.clear();
        queue.commands.clear();
    }

    fn forget_watched(&mut self, id: ClientId) {
        let transaction = &mut self.clients[id].transaction;
        transaction.watched_key_changed = false;
        if !transaction.watched.is_empty() {
            for (db, key) in std::mem::take(&mut transaction.watched).into_keys() {
                self.watchers.remove(db, &key, id);
            }
            self.update_recording();
        }
    }

    #[inline]
    pub(super) fn alert_watchers(&mut self, db: usize, key: &[u8]) {
        for &id in self.watchers.of(db).clients(key) {
            self.clients[id].transaction.watched_key_changed = true;
        }
    }

    /// A database was replaced. That changes a key unless it was missing before and still is.
    pub(super) fn alert_watchers_of_db(&mut self, db: usize) {
        for (key, watchers) in self.watchers.of(db).iter() {
            let exists = self.keyspace.in_db(db, |keyspace| keyspace.peek(key).is_some());
            for &id in watchers {
                let transaction = &mut self.clients[id].transaction;
                transaction.watched_key_changed |=
                    exists || transaction.watched[&(db, key.clone())];
            }
        }
    }

    fn watched_keys_are_intact(&mut self, id: ClientId) -> bool {
        let transaction = &self.clients[id].transaction;
        !transaction.watched_key_changed
            && transaction.watched.iter().all(|((db, key), &existed)| {
                self.keyspace.in_db(*db, |keyspace| keyspace.peek(key).is_some() == existed)
            })
    }
}

fn in_multi(engine: &Engine, id: ClientId) -> bool {
    engine.clients[id].state.contains(State::IN_MULTI)
}

fn multi(engine: &mut Engine, id: ClientId, _: Args) -> Result {
    if in_multi(engine, id) {
        return Err(Error::new("ERR MULTI calls can not be nested"));
    }
    engine.clients[id].state.insert(State::IN_MULTI);
    engine.ok(id)
}

fn discard(engine: &mut Engine, id: ClientId, _: Args) -> Result {
    if !in_multi(engine, id) {
        return Err(Error::new("ERR DISCARD without MULTI"));
    }
    engine.end_transaction(id);
    engine.ok(id)
}

fn exec(engine: &mut Engine, id: ClientId, _: Args) -> Result {
    if !in_multi(engine, id) {
        return Err(Error::new("ERR EXEC without MULTI"));
    }
    let outcome = if engine.clients[id].transaction.spoiled {
        Err(Error::new("EXECABORT Transaction discarded because of previous errors."))
    } else {
        if engine.watched_keys_are_intact(id) {
            run_queue(engine, id)
        } else {
            engine.reply(id).null_array()
        }
        Ok(())
    };
    engine.end_transaction(id);
    outcome
}

fn run_queue(engine: &mut Engine, id: ClientId) {
    engine.forget_watched(id);
    let queue = std::mem::take(&mut engine.clients[id].transaction.queue);
    engine.reply(id).array(queue.commands.len());
    // The user's rules may have changed since a command was queued.
    queue.for_each(|row, words| match engine.authorize(id, row, words, Caller::Transaction) {
        Ok(()) => engine.call(id, row, words, Caller::Transaction),
        Err(error) => engine.fail(id, &error),
    });
    engine.clients[id].transaction.queue = queue;
}

fn watch(engine: &mut Engine, id: ClientId, args: Args) -> Result {
    if in_multi(engine, id) {
        return Err(Error::new("ERR WATCH inside MULTI is not allowed"));
    }
    // Keys that have expired go first, so that their removal is not taken for a change.
    // Under a script, for which time stands still, they must stay.
    let rule = engine.keyspace.deadlines();
    if engine.interrupted && rule == Deadlines::Enforced {
        engine.keyspace.set_deadlines(Deadlines::Hidden);
    }
    let existing: Vec<bool> =
        args.rest().iter().map(|key| engine.keyspace.peek(key).is_some()).collect();
    engine.keyspace.set_deadlines(rule);
    engine.spread_changes();
    let client = &mut engine.clients[id];
    for (key, exists) in args.rest().iter().zip(existing) {
        client.transaction.watched.entry((client.db, Key::from(*key))).or_insert_with(|| {
            engine.watchers.add(client.db, key, id);
            exists
        });
    }
    engine.update_recording();
    engine.ok(id)
}

fn unwatch(engine: &mut Engine, id: ClientId, _: Args) -> Result {
    engine.forget_watched(id);
    engine.ok(id)
}
