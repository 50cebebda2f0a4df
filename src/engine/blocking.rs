//! Clients that wait for a key. When it is written, their commands run again, oldest first.

use std::collections::{BTreeSet, VecDeque};

use super::interest::ByDb;
use super::registry::Row;
use super::{Caller, ClientId, Engine, State};
use crate::commands::{Args, Error, Result, Timeout, Wait, common};
use crate::keyspace::Key;

pub struct Blocked {
    row: &'static Row,
    words: Vec<Vec<u8>>,
    wait: Wait,
}

pub struct Waiters {
    pub keys: ByDb,
    deadlines: BTreeSet<(i64, ClientId)>,
    /// Keys that have waiters and were written.
    ready: VecDeque<(usize, Key)>,
    pub count: usize,
    /// How many of them also wake when their key goes.
    needing_key: usize,
}

impl Waiters {
    #[inline]
    pub fn has_ready_keys(&self) -> bool {
        !self.ready.is_empty()
    }

    pub fn new(databases: usize) -> Waiters {
        let (deadlines, ready) = Default::default();
        Waiters { keys: ByDb::new(databases), deadlines, ready, count: 0, needing_key: 0 }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn with_deadline(&self) -> usize {
        self.deadlines.len()
    }

    pub fn next_deadline_ms(&self) -> Option<i64> {
        self.deadlines.first().map(|first| first.0)
    }

    #[inline]
    pub fn signal(&mut self, db: usize, key: &Key) {
        let is_latest = || self.ready.back().is_some_and(|last| (last.0, &last.1) == (db, key));
        if !self.keys.of(db).clients(key).is_empty() && !is_latest() {
            self.ready.push_back((db, key.clone()));
        }
    }

    pub fn signal_db(&mut self, db: usize) {
        self.ready.extend(self.keys.of(db).iter().map(|(key, _)| (db, key.clone())));
    }
}

impl Engine {
    /// Takes a timeout in milliseconds, as WAIT and CLIENT PAUSE spell it.
    pub(super) fn read_timeout(&self, args: &mut Args) -> Result<Timeout> {
        const INVALID: Error = Error::new("ERR timeout is not an integer or out of range");
        common::timeout_ms(args.int_or(i64::MIN..=i64::MAX, INVALID)?, self.now_ms())
    }

    pub(super) fn start_waiting(
        &mut self,
        id: ClientId,
        row: &'static Row,
        words: &[&[u8]],
        mut wait: Wait,
    ) {
        let (client, waiters) = (&mut self.clients[id], &mut self.waiters);
        wait.keys.sort_unstable();
        wait.keys.dedup();
        wait.keys.iter().for_each(|key| waiters.keys.add(client.db, key, id));
        if let Timeout::AtMs(deadline_ms) = wait.timeout {
            waiters.deadlines.insert((deadline_ms, id));
        }
        waiters.count += 1;
        waiters.needing_key += usize::from(wait.needs_key);
        let words =
            wait.run_as.take().unwrap_or_else(|| words.iter().map(|word| word.to_vec()).collect());
        client.blocked = Some(Box::new(Blocked { row, words, wait }));
        client.state.insert(State::BLOCKED);
        self.update_recording();
    }

    /// Counts the keys that have a waiter who also wakes when the key goes.
    pub fn keys_needed_by_waiters(&self) -> usize {
        let waits = self
            .clients
            .iter()
            .filter_map(|(_, client)| Some((client.db, &client.blocked.as_ref()?.wait)));
        let keys = waits
            .filter(|(_, wait)| wait.needs_key)
            .flat_map(|(db, wait)| wait.keys.iter().map(move |key| (db, key)));
        keys.collect::<BTreeSet<_>>().len()
    }

    /// Lets a client go on, if it was waiting for keys, and returns its command's row.
    pub(super) fn stop_waiting(&mut self, id: ClientId) -> Option<&'static Row> {
        let (client, waiters) = (&mut self.clients[id], &mut self.waiters);
        let Blocked { row, wait, .. } = *client.blocked.take()?;
        wait.keys.iter().for_each(|key| waiters.keys.remove(client.db, key, id));
        if let Timeout::AtMs(deadline_ms) = wait.timeout {
            waiters.deadlines.remove(&(deadline_ms, id));
        }
        waiters.count -= 1;
        waiters.needing_key -= usize::from(wait.needs_key);

        self.update_recording();
        self.release(id);
        Some(row)
    }

    /// Ends a wait as a timeout does, or with an error. Says whether the client was waiting.
    pub(super) fn interrupt_wait(&mut self, id: ClientId, error: Option<&Error>) -> bool {
        let Some(row) = self.stop_waiting(id) else { return self.end_ack_wait(id, error) };
        self.stats.commands[row.id].count(1, 0, false);
        self.stats.commands[row.id].failed += u64::from(error.is_some());
        let reply_start = self.reply(id).len();
        match error {
            Some(error) => self.fail(id, error),
            None => self.reply(id).null_array(),
        }
        self.finish_request(id, Some(row), reply_start);
        true
    }

    pub(super) fn time_out_waiters(&mut self) {
        while let Some(&(_, id)) =
            self.waiters.deadlines.first().filter(|first| first.0 < self.now_ms())
        {
            self.interrupt_wait(id, None);
        }
    }

    #[inline(always)]
    pub(super) fn serve_waiters(&mut self) {
        if self.waiters.has_ready_keys() {
            self.serve_ready_keys();
        }
    }

    fn serve_ready_keys(&mut self) {
        while !self.interrupted
            && let Some((db, key)) = self.waiters.ready.pop_front()
        {
            self.serve_key(db, &key);
        }
    }

    fn serve_key(&mut self, db: usize, key: &[u8]) {
        let mut turn = 0;
        while let Some(&id) = self.waiters.keys.of(db).clients(key).get(turn) {
            let kind = self
                .keyspace
                .in_db(db, |keyspace| keyspace.peek(key).map(|entry| entry.value().kind()));
            if kind.is_none() && self.waiters.needing_key == 0 {
                return;
            }
            let client = &self.clients[id];
            let wait = &client.blocked.as_ref().expect("a waiter is blocked").wait;
            let is_due = (kind == Some(wait.kind) || wait.needs_key)
                && !client.state.contains(State::KILLED);
            if !(is_due && self.run_again(id)) {
                turn += 1;
            }
        }
    }

    /// Says whether the command finished. If not, the client keeps its place and its timeout.
    fn run_again(&mut self, id: ClientId) -> bool {
        let blocked = self.clients[id].blocked.take().expect("a waiter is blocked");
        let words: Vec<&[u8]> = blocked.words.iter().map(Vec::as_slice).collect();
        // The user's rules may have changed during the wait.
        match self.authorize(id, blocked.row, &words, Caller::Connection) {
            Ok(()) => self.run_whole(id, blocked.row, &words),
            Err(error) => {
                let reply_start = self.reply(id).len();
                self.reject(id, Some(blocked.row), error);
                self.finish_request(id, Some(blocked.row), reply_start);
            }
        }
        self.clients[id].blocked = Some(blocked);
        self.wait.take().is_none() && self.stop_waiting(id).is_some()
    }
}
