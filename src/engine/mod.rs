//! The one door that runs a command, and all that involves more than one client: transactions,
//! blocking, pub/sub. It knows nothing of sockets: the server hands it bytes and sends what it
//! leaves in each client's reply buffer.

mod admin;
mod batch;
mod blocking;
mod changes;
mod client;
mod connection;
mod door;
mod housekeeping;
mod interest;
mod maxmemory;
mod pubsub;
mod registry;
mod scripting;
mod stats;
mod transaction;

use std::collections::BTreeMap;

use slab::Slab;

pub use batch::Progress;
pub use client::{Client, ClientId, Peer, State};

use crate::base::clock::Clock;
use crate::commands::{Args, Effects, Family, Flags, Result, Wait};
use crate::config::Config;
use crate::keyspace::{Change, Keyspace};
use crate::protocol::Reply;
use registry::Registry;

/// The Redis release whose commands this server has. Client libraries choose features by it.
pub const REDIS_VERSION: &str = "7.4.0";

/// The handler of a command that needs more than the keyspace.
type Handler = fn(&mut Engine, ClientId, Args) -> Result;
type Command = crate::commands::Command<Handler>;

const fn command(name: &'static str, arity: i32, flags: Flags, handler: Handler) -> Command {
    Command::with_handler(name, arity, flags, handler)
}

/// For a command that needs no data, and so runs whatever state the data is in.
const ANYTIME: Flags = Flags::LOADING.union(Flags::STALE);
const ADMIN: Flags = ANYTIME.union(Flags::ADMIN).union(Flags::NOSCRIPT);

const FAMILIES: &[Family<Handler>] = &[
    Family { group: "connection", categories: &["connection"], commands: connection::COMMANDS },
    Family { group: "transactions", categories: &["transaction"], commands: transaction::COMMANDS },
    Family { group: "pubsub", categories: &[], commands: pubsub::COMMANDS },
    Family { group: "scripting", categories: &["scripting"], commands: scripting::COMMANDS },
    Family { group: "server", categories: &["connection"], commands: admin::INTROSPECTION },
    Family { group: "server", categories: &[], commands: admin::COMMANDS },
];

pub struct Engine {
    pub config: Config,
    pub clock: Clock,
    pub clients: Slab<Client>,
    pub stats: stats::Stats,
    /// Clients that the server must attend to: they have output, may run again, or are to close.
    pub attention: Vec<ClientId>,
    /// The server is to stop.
    pub stopping: bool,

    registry: &'static Registry,
    keyspace: Keyspace,
    rng: fastrand::Rng,
    /// Clients by the number that CLIENT ID gives, which is never reused.
    numbered: BTreeMap<u64, ClientId>,

    /// The client whose command is running.
    current: Option<ClientId>,
    /// The counter when the latest command ended, which is when the next one starts.
    ticks: u64,
    effects: Effects,
    wait: Option<Wait>,
    changes: Vec<Change>,

    watchers: interest::ByDb,
    waiters: blocking::Waiters,
    subscribers: pubsub::Subscribers,
    chores: housekeeping::Chores,
}

impl Engine {
    pub fn new(config: Config) -> Engine {
        let (registry, clock) = (Box::leak(Box::new(Registry::new())), Clock::default());
        let mut engine = Engine {
            clients: Slab::new(),
            stats: stats::Stats::new(registry.len(), clock.now_ms()),
            attention: Vec::new(),
            stopping: false,
            registry,
            keyspace: Keyspace::new(&config),
            rng: fastrand::Rng::new(),
            numbered: BTreeMap::new(),
            current: None,
            ticks: 0,
            effects: Effects::default(),
            wait: None,
            changes: Vec::new(),
            watchers: interest::ByDb::new(config.databases),
            waiters: blocking::Waiters::new(config.databases),
            subscribers: pubsub::Subscribers::default(),
            chores: housekeeping::Chores::default(),
            clock,
            config,
        };
        engine.read_clock();
        engine.update_recording();
        engine
    }

    /// Sets the time that the next commands see.
    #[inline]
    pub fn read_clock(&mut self) {
        self.keyspace.set_time(self.clock.now_ms());
        self.ticks = self.clock.ticks();
    }

    #[inline]
    pub fn now_ms(&self) -> i64 {
        self.keyspace.now_ms()
    }

    #[inline]
    fn reply(&mut self, id: ClientId) -> &mut Reply {
        &mut self.clients[id].reply
    }

    /// Answers OK, as the last step of a handler.
    fn ok(&mut self, id: ClientId) -> Result {
        self.reply(id).ok();
        Ok(())
    }
}
