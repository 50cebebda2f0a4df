//! The one door that runs a command, and all that involves more than one client: transactions,
//! blocking, pub/sub. It knows nothing of sockets: the server hands it bytes and sends what it
//! leaves in each client's reply buffer.

mod acl;
mod admin;
mod batch;
mod blocking;
mod changes;
mod client;
mod connection;
mod door;
mod durability;
mod feed;
mod housekeeping;
mod interest;
mod lookahead;
mod maxmemory;
mod migration;
mod ops;
mod pubsub;
mod registry;
mod replication;
mod scripting;
mod stats;
mod streak;
mod transaction;

use std::collections::BTreeMap;
use std::rc::Rc;

use slab::Slab;

pub use batch::Progress;
pub use client::{Client, ClientId, ClientKind, Peer, State};
pub use door::Caller;
pub use migration::Link;
pub use replication::{Attempt, LinkProgress, Position, parse_id};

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
const DEBUG: Flags = ADMIN.union(Flags::PROTECTED);

const FAMILIES: &[Family<Handler>] = &[
    Family { group: "connection", categories: &["connection"], commands: connection::COMMANDS },
    Family { group: "generic", categories: &["keyspace"], commands: migration::COMMANDS },
    Family { group: "transactions", categories: &["transaction"], commands: transaction::COMMANDS },
    Family { group: "pubsub", categories: &[], commands: pubsub::COMMANDS },
    Family { group: "scripting", categories: &["scripting"], commands: scripting::COMMANDS },
    Family { group: "server", categories: &["connection"], commands: admin::INTROSPECTION },
    Family { group: "server", categories: &[], commands: admin::COMMANDS },
    Family { group: "server", categories: &[], commands: acl::COMMANDS },
    Family { group: "server", categories: &[], commands: durability::COMMANDS },
    Family { group: "server", categories: &[], commands: replication::COMMANDS },
    Family {
        group: "generic",
        categories: &["connection"],
        commands: replication::WAITING_COMMANDS,
    },
    Family { group: "server", categories: &[], commands: ops::COMMANDS },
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
    /// Gives the other clients a turn. See [`Engine::serve_meanwhile`].
    pub host: Rc<dyn Fn(&mut Engine)>,
    pub targets: migration::Targets,

    registry: &'static Registry,
    keyspace: Keyspace,
    rng: fastrand::Rng,
    /// Clients by the number that CLIENT ID gives, which is never reused.
    numbered: BTreeMap<u64, ClientId>,

    /// The client whose command is running.
    current: Option<ClientId>,
    /// Long work is in progress further up the stack, and has let other clients in.
    interrupted: bool,
    /// No room could be made when the latest request was admitted.
    is_out_of_memory: bool,
    /// The counter when the latest command ended, which is when the next one starts.
    ticks: u64,
    effects: Effects,
    feed: feed::Feed,
    wait: Option<Wait>,
    changes: Vec<Change>,

    watchers: interest::ByDb,
    waiters: blocking::Waiters,
    subscribers: pubsub::Subscribers,
    chores: housekeeping::Chores,
    acl: acl::Acl,
    durability: durability::Durability,
    replication: replication::Replication,
    ops: ops::Ops,
    scripts: scripting::Scripts,
}

impl Engine {
    pub fn new(config: Config) -> std::result::Result<Engine, String> {
        let (registry, clock) = (Box::leak(Box::new(Registry::new(&config)?)), Clock::default());
        let mut engine = Engine {
            clients: Slab::new(),
            stats: stats::Stats::new(registry.len(), clock.now_ms()),
            attention: Vec::new(),
            stopping: false,
            host: Rc::new(|_| ()),
            targets: migration::Targets::default(),
            interrupted: false,
            is_out_of_memory: false,
            feed: feed::Feed::default(),
            acl: acl::Acl::default(),
            durability: durability::Durability::default(),
            replication: replication::Replication::new(&config),
            ops: ops::Ops::default(),
            scripts: scripting::Scripts::default(),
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
        engine.configure_ops();
        engine.start_acl()?;
        Ok(engine)
    }

    /// Lets other clients in from the middle of a long script or load, so that they can be told
    /// to wait. The caller must have arranged for every command that touches data to be refused.
    pub fn serve_meanwhile(&mut self) {
        self.commit();
        let (current, db, now_ms) = (self.current.take(), self.keyspace.selected(), self.now_ms());
        let was_interrupted = std::mem::replace(&mut self.interrupted, true);
        Rc::clone(&self.host)(self);
        (self.current, self.interrupted) = (current, was_interrupted);
        self.keyspace.select(db, true);
        self.keyspace.set_time(now_ms);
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
