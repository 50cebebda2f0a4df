//! The primary that this server follows, and the state of the link to it.

use super::history::{Position, stream_db};
use crate::commands::{Args, Error, Flags, Result};
use crate::config::Config;
use crate::engine::stats::random_id;
use crate::engine::{ClientId, Command, Engine, Peer, State, command};
use crate::keyspace::Keyspace;
use crate::persistence::load::Extras;

const STEERS: Flags = Flags::ADMIN.union(Flags::NOSCRIPT).union(Flags::STALE);

pub const COMMANDS: &[Command] = &[
    command("replicaof", 3, STEERS, replicaof)
        .doc("<host port | NO ONE>", "Makes this server follow a primary, or be one."),
    command("slaveof", 3, STEERS, replicaof)
        .doc("<host port | NO ONE>", "Is the same as REPLICAOF."),
];

/// The capability of taking thin bitmaps as commands. Redis and Valkey pass over it.
pub const THIN_BITMAPS: &str = "tessera-thin-bitmaps";

/// Valkey sends field deadlines only to a replica that names a release which reads them.
const VALKEY_VERSION: &str = "9.0.0";

/// The least time from the start of one attempt to the next.
const RETRY_MS: i64 = 100;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    Connecting,
    Greeting,
    /// A snapshot is arriving. Its length may be unknown.
    Loading {
        read_bytes: u64,
        total_bytes: Option<u64>,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Link {
    Down,
    Starting(Progress),
    Up(ClientId),
    /// The stream had something that cannot be applied. Only REPLICAOF ends this.
    Stopped,
}

pub struct Upstream {
    pub host: String,
    pub port: u16,
    pub link: Link,
    /// Why the link is not up.
    pub trouble: Option<String>,
    pub down_since_ms: Option<i64>,
    /// When the next attempt is due.
    pub retry_ms: i64,
    /// Attempts in a row that have failed: before a snapshot, and during one.
    failures: [u32; 2],
    pub(super) inflow: super::apply::Inflow,
}

/// What the server needs to call the primary.
pub struct Attempt {
    pub host: String,
    pub port: u16,
    /// The AUTH command, if there is a password.
    pub login: Option<Vec<Vec<u8>>>,
    /// Commands that the primary is free to refuse.
    pub introductions: Vec<Vec<Vec<u8>>>,
    pub psync: Vec<Vec<u8>>,
}

impl Upstream {
    fn new(host: String, port: u16) -> Upstream {
        let (trouble, down_since_ms, retry_ms, failures, inflow) = Default::default();
        Upstream {
            host,
            port,
            link: Link::Down,
            trouble,
            down_since_ms,
            retry_ms,
            failures,
            inflow,
        }
    }

    pub fn configured(config: &Config) -> Option<Upstream> {
        let [host, port] = &config.replicaof[..] else { return None };
        Some(Upstream::new(host.clone(), port.parse().expect("the setting was checked")))
    }

    fn name(&self) -> String {
        format!("{}:{}", self.host.escape_debug(), self.port)
    }
}

/// A host that is safe to show in INFO's lists.
pub fn parse_host(word: &[u8]) -> Option<String> {
    let is_plain = |byte: &u8| byte.is_ascii_graphic() && !b",=\"'\\".contains(byte);
    ((1..256).contains(&word.len()) && word.iter().all(is_plain))
        .then(|| String::from_utf8_lossy(word).into_owned())
}

fn replicaof(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    if engine.replication.failover.is_some() {
        return Err(Error::new("ERR REPLICAOF not allowed while failing over."));
    }
    let host = args.word()?;
    if host.eq_ignore_ascii_case(b"no") && args.take("one") {
        engine.promote();
        return engine.ok(id);
    }
    let port = args.int_or(0..=65535, Error::new("ERR Invalid master port"))? as u16;
    let host = parse_host(host).ok_or(Error::new("ERR Invalid master host"))?;
    if engine.replication.upstream.as_ref().is_some_and(|old| {
        old.host.eq_ignore_ascii_case(&host) && old.port == port && old.link != Link::Stopped
    }) {
        engine.reply(id).status("OK Already connected to specified master");
        return Ok(());
    }
    engine.follow(host, port);
    engine.ok(id)
}

impl Engine {
    #[inline]
    pub(super) fn primary_client(&self) -> Option<ClientId> {
        match self.replication.upstream.as_ref()?.link {
            Link::Up(id) => Some(id),
            _ => None,
        }
    }

    pub(super) fn upstream(&mut self) -> &mut Upstream {
        self.replication.upstream.as_mut().expect("this is a replica")
    }

    pub(super) fn follow(&mut self, host: String, port: u16) {
        self.close_link();
        if !self.is_replica() {
            self.dismiss_blocked_clients();
        }
        self.config.replicaof = vec![host.clone(), port.to_string()];
        let upstream = self.replication.upstream.insert(Upstream::new(host, port));
        tracing::info!("following the primary at {}", upstream.name());
        self.follow_role();
    }

    /// They wait for what this server can no longer give.
    fn dismiss_blocked_clients(&mut self) {
        const DEMOTED: Error = Error::new(
            "UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)",
        );
        for id in self.numbered.values().copied().collect::<Vec<_>>() {
            if self.interrupt_wait(id, Some(&DEMOTED)) {
                self.clients[id].state.insert(State::CLOSING);
            }
        }
    }

    pub(super) fn promote(&mut self) {
        if !self.is_replica() {
            return;
        }
        self.close_link();
        self.complete_log_to_lead();
        self.catch_up();
        self.drop_replicas();
        self.feed.forget_db();
        let replication = &mut self.replication;
        (replication.upstream, replication.is_source) = (None, true);
        replication.history.branch(random_id());
        replication.written = replication.history.offset();
        tracing::info!("now a primary, from offset {}", replication.written);
        self.config.replicaof.clear();
        self.follow_role();
    }

    pub(super) fn follow_role(&mut self) {
        self.update_feed();
        self.update_deadlines();
        self.update_recording();
    }

    pub(super) fn close_link(&mut self) {
        let Some(id) = self.primary_client() else { return };
        self.replication.stream_db = self.clients[id].db;
        self.kill(id);
        let now_ms = self.now_ms();
        let upstream = self.upstream();
        (upstream.link, upstream.down_since_ms) = (Link::Down, Some(now_ms));
        upstream.inflow = Default::default();
    }

    /// Closes the link, to be made again.
    pub(super) fn lose_link(&mut self, why: &str) {
        self.close_link();
        let upstream = self.upstream();
        tracing::warn!("the link to the primary at {} is down: {why}", upstream.name());
        upstream.trouble = Some(why.into());
    }

    /// Closes the link for good: going on would leave this copy different in silence.
    pub(in crate::engine) fn stop_link(&mut self, why: &str) {
        self.leave_history();
        let upstream = self.upstream();
        tracing::error!(
            "replication from {} has stopped: {why}. REPLICAOF starts it again, with a full sync",
            upstream.name()
        );
        (upstream.link, upstream.trouble) = (Link::Stopped, Some(why.into()));
    }

    /// Runs once a second.
    pub(super) fn look_after_primary(&mut self) {
        let Some(id) = self.primary_client() else { return };
        let client = &self.clients[id];
        let is_silent = (self.now_ms() - client.active_ms) / 1000 > self.config.repl_timeout;
        if is_silent && !client.state.contains(State::HELD) {
            return self.lose_link("it is silent past repl-timeout");
        }
        self.acknowledge(id);
    }

    pub(super) fn upstream_step(&mut self) -> Option<u64> {
        let upstream = self.replication.upstream.as_ref()?;
        match upstream.link {
            Link::Up(id) => self.inflow_step(id),
            Link::Down => return Some(self.retry_wait_ms(upstream)),
            _ => {}
        }
        None
    }

    fn retry_wait_ms(&self, upstream: &Upstream) -> u64 {
        // No wait is as long as a minute, unless the clock has been set back.
        u64::try_from(upstream.retry_ms - self.now_ms()).ok().filter(|&ms| ms < 60_000).unwrap_or(0)
    }

    /// Starts an attempt to link to the primary, if one is due. Call it between turns.
    #[inline]
    pub fn start_link(&mut self) -> Option<Attempt> {
        let upstream = self.replication.upstream.as_ref()?;
        (upstream.link == Link::Down && self.retry_wait_ms(upstream) == 0).then(|| self.attempt())
    }

    #[cold]
    fn attempt(&mut self) -> Attempt {
        self.catch_up();
        self.replication.is_source = false;
        self.update_feed();
        let words = |line: &str| line.split(' ').map(Vec::from).collect::<Vec<_>>();
        let (config, history) = (&self.config, &self.replication.history);
        let mut psync = match history.is_kept {
            true => words(&format!("PSYNC {} {}", history.id, history.offset() + 1)),
            false => words("PSYNC ? -1"),
        };
        psync.extend(self.replication.failover.as_ref().map(|_| b"FAILOVER".into()));
        let login = (!config.masterauth.is_empty()).then(|| {
            let login = [&b"AUTH"[..], &config.masteruser, &config.masterauth];
            login.into_iter().filter(|word| !word.is_empty()).map(Vec::from).collect()
        });
        let secure_port = if config.tls_replication { config.tls_port } else { 0 };
        let ports = [config.replica_announce_port, secure_port, config.port];
        let own_port = ports.into_iter().find(|&port| port != 0).unwrap_or(0);
        let mut introductions = vec![
            words(&format!("REPLCONF listening-port {own_port}")),
            words(&format!("REPLCONF capa eof capa psync2 capa {THIN_BITMAPS}")),
            words(&format!("REPLCONF version {VALKEY_VERSION}")),
        ];
        if !config.replica_announce_ip.is_empty() {
            let address = vec![config.replica_announce_ip.clone()];
            introductions.push([words("REPLCONF ip-address"), address].concat());
        }
        let retry_ms = self.now_ms() + RETRY_MS;
        let upstream = self.upstream();
        (upstream.link, upstream.retry_ms) = (Link::Starting(Progress::Connecting), retry_ms);
        Attempt { host: upstream.host.clone(), port: upstream.port, login, introductions, psync }
    }

    /// How far the attempt has come, unless a command has called it off.
    pub fn link_progress(&mut self) -> Option<&mut Progress> {
        match &mut self.replication.upstream.as_mut()?.link {
            Link::Starting(progress) if !self.stopping => Some(progress),
            _ => None,
        }
    }

    /// Ends an attempt that has failed.
    pub fn link_failed(&mut self, why: &str) {
        let Some(&mut progress) = self.link_progress() else { return };
        if self.replication.failover.is_some() {
            return self.abort_failover(why);
        }
        let now_ms = self.now_ms();
        let upstream = self.upstream();
        if upstream.trouble.as_deref() != Some(why) {
            tracing::warn!("cannot sync with the primary at {}: {why}", upstream.name());
        }
        // Each snapshot costs the primary much, so one that keeps failing is asked for rarely.
        let was_loading = matches!(progress, Progress::Loading { .. });
        let (failures, longest_ms) = match was_loading {
            true => (&mut upstream.failures[1], 30_000),
            false => (&mut upstream.failures[0], 1000),
        };
        upstream.retry_ms = now_ms + (RETRY_MS << *failures).min(longest_ms);
        *failures = (*failures + 1).min(16);
        (upstream.link, upstream.trouble) = (Link::Down, Some(why.into()));
    }

    /// The primary goes on from our offset, perhaps under a new id.
    pub fn resume_history(&mut self, id: Option<String>) -> std::result::Result<(), String> {
        if !self.replication.history.is_kept {
            return Err("it offered to resume, and there is nothing to resume from".into());
        }
        if let Some(id) = id.filter(|id| *id != self.replication.history.id) {
            self.replication.history.branch(id);
            self.drop_replicas();
        }
        tracing::info!("resuming from offset {}", self.replication.history.offset());
        Ok(())
    }

    /// Puts the primary's data, which has arrived whole, in the place of ours.
    pub fn take_synced_data(
        &mut self,
        keyspace: Keyspace,
        extras: Extras,
        position: Position,
    ) -> std::result::Result<(), String> {
        let (db, keys) = (stream_db(&extras.aux).unwrap_or(0), extras.keys_loaded);
        if db >= self.config.databases {
            return Err(format!("its stream is in database {db}, which this server lacks"));
        }
        self.replace_data(keyspace, extras)?;
        self.replication.local = Default::default();
        tracing::info!("loaded {keys} keys from the primary, at offset {}", position.offset);
        self.take_position(Position { db, ..position });
        Ok(())
    }

    /// Makes the client through which the primary's stream is applied.
    pub fn link_is_up(&mut self, peer: Peer) -> ClientId {
        self.read_clock();
        let id = self.add_connection(peer);
        let client = &mut self.clients[id];
        client.state.insert(State::PRIMARY);
        client.db = self.replication.stream_db;
        let upstream = self.upstream();
        tracing::info!("the link to the primary at {} is up", upstream.name());
        (upstream.link, upstream.trouble, upstream.failures) = (Link::Up(id), None, [0; 2]);
        self.acknowledge(id);
        id
    }
}
