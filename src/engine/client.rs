//! What the engine knows of a client, and its coming and going.

use super::registry::Row;
use super::{Engine, acl, blocking, ops, pubsub, transaction};
use crate::config::BufferLimit;
use crate::protocol::{Parser, Protocol, Reply};

/// A client's place in [`Engine::clients`]. Places are reused.
pub type ClientId = usize;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct State: u32 {
        const IN_MULTI = 1;
        const SUBSCRIBED = 1 << 1;
        const BLOCKED = 1 << 2;
        /// Runs nothing more, and is closed once its replies are sent.
        const CLOSING = 1 << 3;
        /// Is closed without sending anything more.
        const KILLED = 1 << 4;
        /// Is in [`Engine::attention`].
        const NEEDS_ATTENTION = 1 << 5;
        /// Its commands do not count as uses of their keys.
        const NO_TOUCH = 1 << 6;
        /// It has gone quiet, so the server is to give up the spare room for its input.
        const SHRINK_INPUT = 1 << 7;
        /// Its requests wait for it to read some of its output.
        const BACKED_UP = 1 << 8;

        /// Its next request waits for something other than a key: a pause, or a disk.
        const HELD = 1 << 9;
        /// Its replies may be muted, or something else must follow each of its requests.
        const WATCHED = 1 << 10;
        /// It is sent messages that it did not ask for, though it has no subscription.
        const LISTENS = 1 << 11;
        /// It has stopped waiting, so its input may run though no more has come.
        const RELEASED = 1 << 12;
        /// It follows this server.
        const REPLICA = 1 << 13;
        /// This server follows it.
        const PRIMARY = 1 << 14;

        /// It is another server, whose requests get no replies.
        const LINKED = State::REPLICA.bits() | State::PRIMARY.bits();
        /// Its next request must wait, or will never run.
        const HALTED = State::BLOCKED.bits() | State::HELD.bits() | State::CLOSING.bits() | State::KILLED.bits();
    }
}

/// The two ends of a connection, as the server describes them.
#[derive(Default)]
pub struct Peer {
    pub address: String,
    pub local_address: String,
    pub descriptor: i32,
    /// It came over loopback or a Unix socket.
    pub is_local: bool,
}

#[derive(Default)]
pub struct Client {
    pub state: State,
    pub reply: Reply,
    /// How much of `reply` has gone out.
    pub sent: usize,
    /// The most that `reply` has held lately.
    pub peak_output_bytes: usize,
    /// Bytes received and not yet run, and the room that holds them.
    pub input_bytes: (usize, usize),
    pub peer: Peer,
    pub(super) parser: Parser,
    pub(super) db: usize,
    pub(super) number: u64,
    pub(super) name: Vec<u8>,
    pub(super) library_name: Vec<u8>,
    pub(super) library_version: Vec<u8>,
    pub(super) connected_ms: i64,
    pub(super) active_ms: i64,
    /// Its unsent bytes when housekeeping last came by.
    pub(super) unsent_at_last_look: usize,
    pub(super) last_command: Option<&'static Row>,
    /// Messages that came during its own command, and must not land inside that reply.
    pub(super) held_messages: Vec<u8>,
    pub(super) over_soft_limit_ms: Option<i64>,
    pub(super) transaction: transaction::Transaction,
    pub(super) blocked: Option<Box<blocking::Blocked>>,
    pub(super) subscriptions: pubsub::Subscriptions,
    pub(super) login: acl::Login,
    pub(super) ops: ops::ClientOps,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ClientKind {
    Normal,
    PubSub,
    Replica,
    Primary,
}

impl Client {
    pub fn kind(&self) -> ClientKind {
        [
            (State::REPLICA, ClientKind::Replica),
            (State::PRIMARY, ClientKind::Primary),
            (State::SUBSCRIBED, ClientKind::PubSub),
        ]
        .into_iter()
        .find(|(state, _)| self.state.contains(*state))
        .map_or(ClientKind::Normal, |(_, kind)| kind)
    }

    #[inline]
    pub fn unsent_bytes(&self) -> usize {
        self.reply.len_with_loans() - self.sent
    }

    /// Whether it can take only subscription commands.
    #[inline]
    pub(super) fn only_listens(&self) -> bool {
        self.state.contains(State::SUBSCRIBED) && self.reply.protocol == Protocol::Resp2
    }
}

impl Engine {
    /// A client with a connection, which may do anything until it is logged in as a user.
    pub(super) fn add_connection(&mut self, peer: Peer) -> ClientId {
        let (number, now_ms) = (self.stats.next_client_number(), self.now_ms());
        let id = self.clients.insert(Client {
            peer,
            number,
            connected_ms: now_ms,
            active_ms: now_ms,
            ..Client::default()
        });
        self.clients[id].reply.takes_loans = true;
        self.numbered.insert(number, id);
        id
    }

    /// Admits a connection. One that is refused comes with its reason to send, and `CLOSING`.
    pub fn connect(&mut self, peer: Peer) -> ClientId {
        let id = self.add_connection(peer);
        if self.numbered.len() > self.config.maxclients {
            self.stats.counts.rejected_connections += 1;
            self.dismiss(id, b"ERR max number of clients reached");
        } else if let Err(error) = self.log_in_by_default(id) {
            self.stats.counts.rejected_connections += 1;
            self.dismiss(id, error.as_bytes());
        } else {
            self.stats.counts.connections += 1;
        }
        id
    }

    /// A client with no connection, for a script or a replay to run commands as.
    pub fn add_internal_client(&mut self) -> ClientId {
        self.clients.insert(Client::default())
    }

    pub fn disconnect(&mut self, id: ClientId) {
        self.commit();
        self.forget_link(id);
        // A wait is filed under the client's database, which a reset changes.
        self.stop_waiting(id);
        self.reset_client(id);
        self.numbered.remove(&self.clients.remove(id).number);
    }

    /// Returns a client to the state of a new connection.
    pub(super) fn reset_client(&mut self, id: ClientId) {
        self.end_transaction(id);
        self.unsubscribe_from_all(id);
        self.reset_ops(id);
        _ = self.log_in_by_default(id);
        let client = &mut self.clients[id];
        (client.db, client.reply.protocol) = (0, Protocol::Resp2);
        client.name.clear();
        client.state.remove(State::NO_TOUCH);
    }

    /// Sends a last error, and closes.
    pub(super) fn dismiss(&mut self, id: ClientId, error: &[u8]) {
        self.stats.count_error(error);
        self.reply(id).error(error);
        self.clients[id].state.insert(State::CLOSING);
        self.attend(id);
    }

    /// Closes at once. The client is gone when the server next attends to it.
    pub fn kill(&mut self, id: ClientId) {
        self.clients[id].state.insert(State::KILLED);
        self.attend(id);
    }

    #[inline]
    pub fn attend(&mut self, id: ClientId) {
        let state = &mut self.clients[id].state;
        if !state.contains(State::NEEDS_ATTENTION) {
            state.insert(State::NEEDS_ATTENTION);
            self.attention.push(id);
        }
    }

    /// Lets a `BLOCKED` or `HELD` client go on.
    pub(super) fn release(&mut self, id: ClientId) {
        let client = &mut self.clients[id];
        client.state = (client.state - State::BLOCKED - State::HELD) | State::RELEASED;
        client.active_ms = self.keyspace.now_ms();
        self.attend(id);
    }

    /// Sends a message that the client did not ask for, encoded in its protocol.
    #[inline]
    pub(super) fn deliver(&mut self, id: ClientId, message: &[u8]) {
        let client = &mut self.clients[id];
        if client.state.intersects(State::KILLED | State::CLOSING) {
            return;
        }
        if self.current == Some(id) {
            client.held_messages.extend_from_slice(message);
        } else {
            client.reply.raw(message);
            self.attend(id);
        }
        self.enforce_output_limit(id);
    }

    /// Kills a client that has left too much unread.
    #[inline]
    pub(super) fn enforce_output_limit(&mut self, id: ClientId) {
        let (now_ms, limits) = (self.now_ms(), &self.config.client_output_buffer_limit);
        let client = &self.clients[id];
        let (BufferLimit { hard_bytes, soft_bytes, soft_seconds }, unsent) = match client.kind() {
            ClientKind::Replica => (limits.replica, self.replica_lag_bytes(id)),
            ClientKind::PubSub => {
                (limits.pubsub, client.unsent_bytes() + client.held_messages.len())
            }
            _ => (limits.normal, client.unsent_bytes()),
        };
        let client = &mut self.clients[id];
        let over = |limit| limit != 0 && unsent >= limit;
        client.over_soft_limit_ms =
            over(soft_bytes).then(|| client.over_soft_limit_ms.unwrap_or(now_ms));
        let too_long =
            client.over_soft_limit_ms.is_some_and(|since| (now_ms - since) / 1000 > soft_seconds);
        if (over(hard_bytes) || too_long) && !client.state.contains(State::KILLED) {
            tracing::warn!("closing {}: {unsent} bytes of output are unread", client.peer.address);
            self.stats.counts.output_limit_disconnections += 1;
            self.kill(id);
        }
        self.weigh_client(id);
    }
}
