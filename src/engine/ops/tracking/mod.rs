//! Client-side caching: telling clients when keys that they may hold have changed.
//!
//! By default the server remembers who has read a key, tells them once, and forgets. With BCAST
//! it remembers only prefixes, and tells of every key under them once a turn of the event loop.

mod commands;
mod prefixes;
mod readers;

use std::collections::BTreeSet;

pub use commands::COMMANDS;

use crate::commands::{Flags, KeyUse};
use crate::engine::admin::Report;
use crate::engine::registry::Row;
use crate::engine::{Client, ClientId, Engine, State};
use crate::keyspace::{Change, Key, What};
use crate::protocol::Reply;

/// Keys dropped in one step of housekeeping, after `tracking-table-max-keys` has been lowered.
const TRIM_STEP: usize = 1000;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Mode {
    #[default]
    Reads,
    OptIn,
    OptOut,
    Broadcast,
}

/// How one client is tracked.
#[derive(Default)]
pub struct Tracking {
    mode: Mode,
    /// It is not told of its own writes.
    no_loop: bool,
    /// The number of the client that is told in its place.
    redirect: Option<u64>,
    redirect_is_broken: bool,
    /// CLIENT CACHING has made an exception of the next command or transaction.
    is_exception: bool,
    prefixes: BTreeSet<Key>,
}

impl Tracking {
    fn wants_reads(&self) -> bool {
        match self.mode {
            Mode::Reads => true,
            Mode::OptIn => self.is_exception,
            Mode::OptOut => !self.is_exception,
            Mode::Broadcast => false,
        }
    }

    /// Its flags in CLIENT LIST.
    pub fn letters(&self) -> [(char, bool); 3] {
        [('t', true), ('R', self.redirect_is_broken), ('B', self.mode == Mode::Broadcast)]
    }
}

impl Client {
    /// As CLIENT GETREDIR gives it: -1 without tracking, and 0 without redirection.
    pub(in crate::engine) fn redirection(&self) -> i64 {
        self.ops.tracking.as_ref().map_or(-1, |tracking| tracking.redirect.unwrap_or(0) as i64)
    }
}

#[derive(Default)]
pub struct Tracker {
    clients: BTreeSet<ClientId>,
    readers: readers::Readers,
    prefixes: prefixes::Prefixes,
}

impl Tracker {
    pub fn clients(&self) -> usize {
        self.clients.len()
    }

    pub fn report(&self, report: &mut Report) {
        report.field("tracking_total_keys", self.readers.keys());
        report.field("tracking_total_items", self.readers.pairs());
        report.field("tracking_total_prefixes", self.prefixes.len());
    }
}

/// Ends the reach of CLIENT CACHING, or says that it goes on.
pub fn after_request(client: &mut Client, row: Option<&Row>) -> bool {
    let Some(tracking) = &mut client.ops.tracking else { return false };
    tracking.is_exception &= client.state.contains(State::IN_MULTI)
        || row.is_some_and(|row| row.spec.name.starts_with("client|"));
    tracking.is_exception
}

impl Engine {
    /// Whether any client caches keys.
    #[inline]
    pub(in crate::engine) fn is_tracking(&self) -> bool {
        !self.ops.tracker.clients.is_empty()
    }

    pub(super) fn stop_tracking(&mut self, id: ClientId) {
        let Some(tracking) = self.clients[id].ops.tracking.take() else { return };
        let tracker = &mut self.ops.tracker;
        tracking.prefixes.iter().for_each(|prefix| tracker.prefixes.unfollow(prefix, id));
        tracker.clients.remove(&id);
        if tracker.clients.is_empty() {
            *tracker = Tracker::default();
        }
        self.update_recording();
        self.configure_ops();
    }

    /// A script's reads count one by one, as its own commands come through here.
    pub(super) fn remember_reads(&mut self, id: ClientId, row: &Row, words: &[&[u8]]) {
        let client = &self.clients[id];
        if !client.ops.tracking.as_ref().is_some_and(|tracking| tracking.wants_reads())
            || !row.is(Flags::READONLY)
            || row.group == "scripting"
        {
            return;
        }
        let readers = &mut self.ops.tracker.readers;
        let before = readers.keys();
        row.spec.for_each_key(words, |key, usage| {
            if !usage.contains(KeyUse::NOT_KEY) {
                readers.add(key, client.number, |number| self.numbered.contains_key(&number));
            }
        });
        let added = readers.keys() - before;
        self.trim_readers(added);
    }

    /// Invalidates up to `most` keys while too many are remembered, and says whether they still are.
    fn trim_readers(&mut self, most: usize) -> bool {
        let excess = match self.config.tracking_table_max_keys {
            0 => 0,
            limit => self.ops.tracker.readers.keys().saturating_sub(limit),
        };
        for _ in 0..excess.min(most) {
            let key = self.ops.tracker.readers.random(&mut self.rng).expect("there are too many");
            self.tell_readers(&key, None);
        }
        excess > most
    }

    /// Tells caching clients of a change to one key.
    #[inline]
    pub(in crate::engine) fn invalidate(&mut self, change: &Change) {
        if !self.is_tracking() {
            return;
        }
        let writer = match change.what {
            What::Written => self.current,
            What::Removed | What::FieldsExpired(_) => None,
            What::Flushed | What::Swapped | What::WrittenQuietly | What::Announced => return,
        };
        self.ops.tracker.prefixes.note(&change.key, writer);
        self.tell_readers(&change.key, writer);
    }

    /// Tells them once to drop everything, however many databases these changes have replaced.
    #[inline]
    pub(in crate::engine) fn invalidate_databases(&mut self, changes: &[Change]) {
        let is_whole = |change: &Change| matches!(change.what, What::Flushed | What::Swapped);
        if self.is_tracking() && changes.iter().any(is_whole) {
            self.ops.tracker.readers = readers::Readers::default();
            self.ops.tracker.clients.clone().into_iter().for_each(|id| self.tell(id, None));
        }
    }

    fn tell_readers(&mut self, key: &[u8], writer: Option<ClientId>) {
        for number in self.ops.tracker.readers.take(key) {
            if let Some(&id) = self.numbered.get(&number)
                && let Some(tracking) = &self.clients[id].ops.tracking
                && tracking.mode != Mode::Broadcast
                && !(tracking.no_loop && writer == Some(id))
            {
                self.tell(id, Some(&[key]));
            }
        }
    }

    /// Says whether it has more to do at once.
    pub(super) fn tracking_step(&mut self) -> bool {
        while let Some((news, followers)) = self.ops.tracker.prefixes.take_news() {
            for id in followers {
                let no_loop = self.clients[id].ops.tracking.as_ref().is_some_and(|t| t.no_loop);
                let wanted = news.iter().filter(|(_, writer)| !(no_loop && **writer == Some(id)));
                let keys: Vec<&[u8]> = wanted.map(|(key, _)| &key[..]).collect();
                if !keys.is_empty() {
                    self.tell(id, Some(&keys));
                }
            }
        }
        self.trim_readers(TRIM_STEP)
    }

    /// Tells a tracked client, or the one that it redirects to, of some keys; `None` is all.
    fn tell(&mut self, id: ClientId, keys: Option<&[&[u8]]>) {
        let redirect = self.clients[id].ops.tracking.as_ref().and_then(|t| t.redirect);
        let target = match redirect.map(|number| (number, self.open_client(number))) {
            None => id,
            Some((_, Some(target))) => target,
            Some((number, None)) => return self.tell_of_broken_redirect(id, number),
        };
        let (listener, mut message) = (&self.clients[target], Reply::default());
        message.protocol = listener.reply.protocol;
        if message.is_resp3() {
            message.push(2);
            message.bulk("invalidate");
        } else if redirect.is_some() && listener.only_listens() {
            message.push(3);
            message.bulk("message");
            message.bulk("__redis__:invalidate");
        } else {
            // RESP2 has no way to tell this from a reply.
            return;
        }
        match keys {
            Some(keys) => message.bulks(keys),
            None => message.null(),
        }
        self.deliver(target, message.as_bytes());
    }

    fn tell_of_broken_redirect(&mut self, id: ClientId, number: u64) {
        let (client, mut message) = (&mut self.clients[id], Reply::default());
        client.ops.tracking.iter_mut().for_each(|tracking| tracking.redirect_is_broken = true);
        message.protocol = client.reply.protocol;
        if message.is_resp3() {
            message.push(2);
            message.bulk("tracking-redir-broken");
            message.int(number as i64);
            self.deliver(id, message.as_bytes());
        }
    }
}
