//! This server's place among its copies, in Redis's replication protocol.
//!
//! A primary's effects go into the backlog once a turn, and each replica is sent them from
//! there. A replica puts its primary's bytes there unchanged as it applies them, so an offset
//! means the same all down a chain. The server makes the link to a primary, and then hands it
//! over as a client.

mod acks;
mod apply;
mod backlog;
mod failover;
mod history;
mod local;
mod replicas;
mod report;
mod transfer;
mod upstream;

pub use history::{Position, parse_id};
pub use upstream::{Attempt, Progress as LinkProgress};

use super::housekeeping::Beat;
use super::registry::Row;
use super::{ClientId, Command, Engine, State};
use crate::commands::{Error, Flags, Result};
use crate::config::Config;
use crate::persistence::load::Aux;
use crate::protocol::encode_command;
use history::History;
use upstream::Upstream;

pub const COMMANDS: &[&[Command]] =
    &[replicas::COMMANDS, upstream::COMMANDS, failover::COMMANDS, report::COMMANDS];
pub const WAITING_COMMANDS: &[&[Command]] = &[acks::COMMANDS];

pub struct Replication {
    history: History,
    /// Whether this server's own effects are the stream. A primary that is told to follow stays
    /// the source until it calls, so the rest of that transaction is still in its history.
    is_source: bool,
    /// How many of the feed's finished bytes have been dealt with.
    shipped: usize,
    /// The offset after the latest write.
    written: u64,
    /// The database that the primary's stream has selected, while there is no link to hold it.
    stream_db: usize,
    upstream: Option<Upstream>,
    replicas: replicas::Replicas,
    transfer: Option<transfer::Transfer>,
    acks: acks::Waiters,
    failover: Option<failover::Failover>,
    local: local::Deadlines,
    seconds: Beat,
}

impl Replication {
    pub fn new(config: &Config) -> Replication {
        let upstream = Upstream::configured(config);
        Replication {
            history: History::unrelated(0, false),
            is_source: upstream.is_none(),
            shipped: 0,
            written: 0,
            stream_db: 0,
            upstream,
            replicas: Default::default(),
            transfer: None,
            acks: Default::default(),
            failover: None,
            local: Default::default(),
            seconds: Beat::default(),
        }
    }

    /// Deals with the feed's finished bytes, of which it may have seen the first before.
    fn ship(&mut self, finished: &[u8]) {
        let new = &finished[std::mem::replace(&mut self.shipped, finished.len())..];
        if self.wants_effects() && !new.is_empty() {
            self.history.backlog.append(new);
            self.written = self.history.offset();
        }
    }

    #[inline]
    pub fn wants_effects(&self) -> bool {
        self.is_source && self.history.is_kept
    }
}

impl Engine {
    #[inline]
    pub(super) fn is_replica(&self) -> bool {
        self.replication.upstream.is_some()
    }

    /// As HELLO names it.
    pub(super) fn role(&self) -> &'static str {
        if self.is_replica() { "replica" } else { "master" }
    }

    /// Takes the effects that the feed is about to forget.
    pub(super) fn replicate(&mut self, finished: &[u8]) {
        self.replication.ship(finished);
        self.replication.shipped = 0;
        self.stream_grew();
    }

    /// Brings the backlog up to date with every finished unit. Nothing is sent before the commit.
    fn catch_up(&mut self) {
        self.replication.ship(self.feed.finished());
    }

    /// Adds a command to the stream, between units, that the log has no use for.
    fn tell_replicas(&mut self, words: &[&[u8]]) {
        self.catch_up();
        let mut command = Vec::new();
        encode_command(&mut command, words);
        self.replication.history.backlog.append(&command);
        self.stream_grew();
    }

    /// Has the replicas repeat a PUBLISH or SPUBLISH.
    #[inline]
    pub(super) fn replicate_message(&mut self, id: ClientId, words: &[&[u8]]) {
        if !self.replication.wants_effects() || self.is_replica() {
            return;
        }
        if self.runs_alone(id) {
            self.tell_replicas(words);
            self.replication.written = self.replication.history.offset();
        } else {
            self.emit(self.clients[id].db, words);
        }
    }

    /// Whether the client's command is part of no transaction or script.
    fn runs_alone(&self, id: ClientId) -> bool {
        self.current == Some(id) && !self.clients[id].state.contains(State::IN_MULTI)
    }

    /// Where the data stands in its history, for a snapshot of it or for a stop.
    fn position(&mut self) -> Option<Position> {
        if !self.replication.history.is_kept || self.feed.has_open_unit() {
            return None;
        }
        self.catch_up();
        // Whoever starts here needs a SELECT before our own next effect.
        self.feed.forget_db();
        let Replication { history, stream_db, .. } = &self.replication;
        let db = self.primary_client().map_or(*stream_db, |id| self.clients[id].db);
        Some(Position { id: history.id.clone(), offset: history.offset(), db })
    }

    /// The same as fields, which go in every snapshot, and at a clean stop in the log's last line.
    pub(super) fn history_aux(&mut self) -> Vec<(&'static str, String)> {
        self.position().into_iter().flat_map(Position::into_aux).collect()
    }

    /// Takes up the history that the data on disk was saved in, if any.
    pub(super) fn restore_history(&mut self, aux: &Aux) {
        Position::from_aux(aux).into_iter().for_each(|position| self.take_position(position));
        self.follow_role();
    }

    fn take_position(&mut self, position: Position) {
        if position.db >= self.config.databases {
            return;
        }
        self.replication.stream_db = position.db;
        self.replication.history = History::at(position);
        if !self.is_replica() {
            // The run before may have written more under the old id than the disk holds.
            self.replication.history.branch(super::stats::random_id());
        }
        self.update_feed();
    }

    /// The data has changed in a way that no stream tells, so nobody can resume from it.
    pub(super) fn leave_history(&mut self) {
        self.catch_up();
        self.close_link();
        self.drop_replicas();
        self.replication.history = History::unrelated(self.replication.history.offset(), false);
        self.update_feed();
    }

    /// Says why this server's role, or the state of its links, rules out a command with these flags.
    #[inline]
    pub(super) fn check_role(&self, flags: Flags) -> Result {
        if self.is_replica() || self.config.min_replicas_to_write != 0 {
            return self.check_links(flags);
        }
        Ok(())
    }

    fn check_links(&self, flags: Flags) -> Result {
        let (config, writes) = (&self.config, flags.contains(Flags::WRITE));
        let refusal = match (self.is_replica(), self.primary_client()) {
            (false, _) if writes && !self.has_enough_replicas() => {
                "NOREPLICAS Not enough good replicas to write."
            }
            (true, primary) if primary.is_some() && primary == self.current => return Ok(()),
            (true, _) if writes && config.replica_read_only => {
                "READONLY You can't write against a read only replica."
            }
            (true, None) if !config.replica_serve_stale_data && !flags.contains(Flags::STALE) => {
                "MASTERDOWN Link with MASTER is down and replica-serve-stale-data is set to 'no'."
            }
            _ => return Ok(()),
        };
        Err(Error::new(refusal))
    }

    /// Takes a request, sent as `bytes`, from a primary or a replica, unless it must wait.
    pub(super) fn submit_from_link(
        &mut self,
        id: ClientId,
        row: Option<&'static Row>,
        words: &[&[u8]],
        bytes: &[u8],
    ) -> bool {
        self.clients[id].last_command = row;
        if self.clients[id].state.contains(State::PRIMARY) {
            return self.apply(id, row, words, bytes);
        }
        self.hear_replica(id, row, words);
        true
    }

    /// A client is leaving.
    pub(super) fn forget_link(&mut self, id: ClientId) {
        self.replication.acks.forget(id);
        self.forget_replica(id);
        if self.primary_client() == Some(id) {
            self.lose_link("the connection was closed");
        }
    }

    /// Housekeeping. Returns the milliseconds until more is due, if that is known.
    pub(super) fn replication_step(&mut self) -> Option<u64> {
        let now_ms = self.now_ms();
        if self.replication.seconds.strikes(now_ms, 1000) {
            self.look_after_replicas();
            self.look_after_primary();
        }
        self.trim_backlog();
        let steps = [
            Engine::transfer_step,
            Engine::acks_step,
            Engine::failover_step,
            Engine::upstream_step,
            Engine::expire_local_keys,
        ];
        steps.into_iter().filter_map(|step| step(self)).min()
    }
}
