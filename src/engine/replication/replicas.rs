//! The servers that follow this one: how they join, and how the stream reaches them.

use std::collections::BTreeMap;

use super::history::History;
use crate::base::number::parse_i64;
use crate::commands::{Args, Error, Flags, Result};
use crate::engine::registry::Row;
use crate::engine::{ADMIN, ClientId, Command, Engine, State, command};

const JOINS: Flags = Flags::ADMIN.union(Flags::NOSCRIPT).union(Flags::NO_MULTI);

pub const COMMANDS: &[Command] = &[
    command("psync", -3, JOINS, psync).doc(
        "replicationid offset [FAILOVER]",
        "Makes this connection a replica, from an offset if it can.",
    ),
    command("sync", 1, JOINS, |engine, id, _| join(engine, id, None))
        .doc("", "Makes this connection a replica, starting with a snapshot."),
    command("replconf", -1, ADMIN.union(Flags::ALLOW_BUSY), replconf)
        .doc("[option value [option value ...]]", "Describes a replica to its primary."),
];

/// How much of the stream is copied into a replica's output at a time.
const WINDOW_BYTES: usize = 256 * 1024;

/// What a replica has said of itself.
#[derive(Default)]
pub struct Offer {
    pub port: u16,
    pub host: Option<String>,
    /// It takes a snapshot that ends with a mark, in place of starting with its length.
    pub takes_mark: bool,
    /// It takes thin bitmaps as commands.
    pub takes_thin: bool,
    takes_new_id: bool,
    pub wants_only_snapshot: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// It waits for a snapshot to start.
    Queued,
    Receiving,
    /// It finds the snapshot's mark only if nothing follows, so the stream waits for its word.
    Loading,
    Online,
}

pub struct Replica {
    pub id: ClientId,
    pub offer: Offer,
    pub stage: Stage,
    /// It came with PSYNC, so it is told ids and offsets, and reports its own.
    pub knows_offsets: bool,
    /// The offset up to which it has been given the stream.
    pub given: u64,
    /// What it has applied, and what its log has on disk, once it has said so.
    pub applied: Option<u64>,
    pub synced: Option<u64>,
    /// When it last reported or, during a full sync, had room for more.
    pub heard_ms: i64,
}

#[derive(Default)]
pub struct Replicas {
    pub all: Vec<Replica>,
    /// From clients that have yet to join.
    offers: BTreeMap<ClientId, Offer>,
    pinged_ms: i64,
}

impl Replicas {
    fn find(&mut self, id: ClientId) -> Option<&mut Replica> {
        self.all.iter_mut().find(|replica| replica.id == id)
    }

    pub fn at(&mut self, stage: Stage) -> impl Iterator<Item = &mut Replica> {
        self.all.iter_mut().filter(move |replica| replica.stage == stage)
    }

    pub fn online(&self) -> impl Iterator<Item = &Replica> {
        self.all.iter().filter(|replica| replica.stage == Stage::Online)
    }
}

fn replconf(engine: &mut Engine, id: ClientId, args: Args) -> Result {
    let (pairs, []) = args.rest().as_chunks::<2>() else { return Err(Error::SYNTAX) };
    for pair in pairs {
        let (mut args, value) = (Args::new(pair, 0), pair[1]);
        let offer = engine.replication.replicas.offers.entry(id).or_default();
        match args.keyword().expect("a pair has two words").as_bytes() {
            b"LISTENING-PORT" => offer.port = args.int_in(0..=65535)? as u16,
            b"IP-ADDRESS" => {
                let invalid =
                    Error::new("ERR REPLCONF ip-address is not a host name or an address");
                offer.host = Some(super::upstream::parse_host(value).ok_or(invalid)?);
            }
            b"CAPA" => {
                offer.takes_mark |= args.take("eof");
                offer.takes_new_id |= args.take("psync2");
                offer.takes_thin |= args.take(super::upstream::THIN_BITMAPS);
            }
            b"RDB-ONLY" => offer.wants_only_snapshot = args.int_in(0..=1)? == 1,
            b"RDB-FILTER-ONLY" => {
                return Err(Error::quoting("ERR Unsupported rdb-filter-only option: ", value, ""));
            }
            // Valkey's replicas name their release. Every replica gets the same format.
            b"VERSION" => {}
            // These mean something only on a link, and have no reply anywhere.
            b"ACK" | b"GETACK" => return Ok(()),
            _ => return Err(Error::quoting("ERR Unrecognized REPLCONF option: ", pair[0], "")),
        }
    }
    engine.ok(id)
}

fn psync(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    let (history_id, next_byte) = (args.word()?, args.int()?);
    if args.take("FAILOVER") {
        engine.take_over(history_id)?;
    }
    join(engine, id, Some((history_id, next_byte)))
}

/// `wanted` is a history and the number of a byte in it, counting from one.
fn join(engine: &mut Engine, id: ClientId, wanted: Option<(&[u8], i64)>) -> Result {
    if engine.replication.failover.is_some() {
        return Err(Error::new("NOMASTERLINK Can't SYNC while failing over"));
    }
    if engine.is_replica() && engine.primary_client().is_none() {
        return Err(Error::new("NOMASTERLINK Can't SYNC while not connected with my master"));
    }
    if engine.clients[id].unsent_bytes() > 0 {
        return Err(Error::new("ERR SYNC and PSYNC are invalid with pending output"));
    }
    engine.catch_up();
    // Nothing but the stream may be sent from here on.
    engine.reset_ops(id);
    engine.unsubscribe_from_all(id);
    let heard_ms = engine.now_ms();
    let (history, replicas) = (&mut engine.replication.history, &mut engine.replication.replicas);
    let resumed = wanted.and_then(|(history_id, next_byte)| {
        let offset = u64::try_from(next_byte).ok()?.checked_sub(1)?;
        history.can_resume(history_id, offset).then_some(offset)
    });
    if !history.is_kept {
        *history = History::unrelated(history.offset(), true);
    }
    let (client, counts) = (&mut engine.clients[id], &mut engine.stats.counts);
    let offer = replicas.offers.remove(&id).unwrap_or_default();
    client.state.insert(State::REPLICA);
    if let Some(offset) = resumed {
        tracing::info!("the replica at {} resumes from offset {offset}", client.peer.address);
        counts.partial_syncs += 1;
        let new_id = if offer.takes_new_id { &history.id[..] } else { "" };
        client.reply.status(format!("CONTINUE {new_id}").trim_end());
    } else {
        tracing::info!("the replica at {} needs a full sync", client.peer.address);
        counts.full_syncs += 1;
        counts.refused_partial_syncs += u64::from(wanted.is_some_and(|wanted| wanted.0 != b"?"));
    }
    if replicas.all.is_empty() {
        replicas.pinged_ms = heard_ms;
    }
    replicas.all.push(Replica {
        id,
        offer,
        stage: if resumed.is_some() { Stage::Online } else { Stage::Queued },
        knows_offsets: wanted.is_some(),
        given: resumed.unwrap_or_default(),
        applied: None,
        synced: None,
        heard_ms,
    });
    engine.update_feed();
    engine.replication.acks.ask_again();
    Ok(())
}

impl Engine {
    /// A replica may only report, since a reply would land in its stream.
    pub(super) fn hear_replica(&mut self, id: ClientId, row: Option<&Row>, words: &[&[u8]]) {
        let now_ms = self.now_ms();
        let replica = self.replication.replicas.find(id).expect("a replica is listed");
        let mut args = Args::new(words, words.len().min(1));
        let offset = |word: Option<&[u8]>| u64::try_from(parse_i64(word?)?).ok();
        match row.map(|row| row.spec.name) {
            Some("replconf") if args.take("ACK") => {
                replica.applied = replica.applied.max(offset(args.optional()));
                if args.take("FACK") {
                    replica.synced = replica.synced.max(offset(args.optional()));
                }
                if replica.stage == Stage::Loading {
                    replica.stage = Stage::Online;
                }
                self.replication.acks.look_again();
            }
            Some("replconf" | "ping") => {}
            // A bare line end says that it is busy loading.
            None if words.is_empty() => {}
            _ => return self.drop_replica(id, "it sent a command"),
        }
        if replica.stage != Stage::Receiving {
            replica.heard_ms = now_ms;
        }
    }

    /// Call it when the backlog has taken more.
    pub(super) fn stream_grew(&mut self) {
        for index in 0..self.replication.replicas.all.len() {
            let id = self.replication.replicas.all[index].id;
            self.attend(id);
            self.enforce_output_limit(id);
        }
        self.trim_backlog();
    }

    /// Keeps `repl-backlog-size`, and whatever a replica has yet to be given.
    pub(super) fn trim_backlog(&mut self) {
        let backlog = &mut self.replication.history.backlog;
        let readers = self.replication.replicas.all.iter().filter(|r| r.stage != Stage::Queued);
        let by_size = backlog.end().saturating_sub(self.config.repl_backlog_size as u64);
        backlog.forget_before(readers.map(|replica| replica.given).fold(by_size, u64::min));
    }

    /// Moves more of the stream into a replica's output, once that is empty. Says whether it did.
    #[inline]
    pub fn refill(&mut self, id: ClientId) -> bool {
        self.clients[id].state.contains(State::REPLICA) && self.refill_replica(id)
    }

    fn refill_replica(&mut self, id: ClientId) -> bool {
        let (client, backlog) = (&mut self.clients[id], &self.replication.history.backlog);
        let Some(replica) = self.replication.replicas.find(id) else { return false };
        let is_live = replica.stage == Stage::Online && !client.state.contains(State::KILLED);
        if !is_live || client.unsent_bytes() > 0 {
            return false;
        }
        while client.unsent_bytes() < WINDOW_BYTES
            && let bytes @ [_, ..] = backlog.read(replica.given)
        {
            client.reply.raw(bytes);
            replica.given += bytes.len() as u64;
        }
        client.unsent_bytes() > 0
    }

    /// How much of the stream a replica has yet to be sent. What the backlog would hold anyway
    /// counts as nothing, or a replica that resumes could be cut off at once, and for ever.
    pub(in crate::engine) fn replica_lag_bytes(&self, id: ClientId) -> usize {
        let replica = self.replication.replicas.all.iter().find(|replica| replica.id == id);
        let Some(replica) = replica.filter(|replica| replica.stage != Stage::Queued) else {
            return 0;
        };
        let in_output =
            if replica.stage == Stage::Online { self.clients[id].unsent_bytes() } else { 0 };
        let lag = (self.replication.history.offset() - replica.given) as usize + in_output;
        if lag > self.config.repl_backlog_size.saturating_add(WINDOW_BYTES) { lag } else { 0 }
    }

    /// Memory that only slow replicas need. Evicting keys for it would make more of it.
    #[inline]
    pub(in crate::engine) fn bytes_held_for_replicas(&self) -> usize {
        self.replication.history.backlog.len().saturating_sub(self.config.repl_backlog_size)
    }

    /// The replicas that have reported within `min-replicas-max-lag`.
    pub(super) fn good_replicas(&self) -> usize {
        let is_recent = |ms: i64| (self.now_ms() - ms) / 1000 <= self.config.min_replicas_max_lag;
        self.replication.replicas.online().filter(|replica| is_recent(replica.heard_ms)).count()
    }

    pub(super) fn has_enough_replicas(&self) -> bool {
        self.config.min_replicas_max_lag == 0
            || self.good_replicas() >= self.config.min_replicas_to_write
    }

    /// Runs once a second.
    pub(super) fn look_after_replicas(&mut self) {
        let (now_ms, mut silent) = (self.now_ms(), Vec::new());
        for replica in &self.replication.replicas.all {
            let reports = replica.knows_offsets || replica.stage != Stage::Online;
            if replica.stage != Stage::Queued
                && reports
                && (now_ms - replica.heard_ms) / 1000 > self.config.repl_timeout
            {
                silent.push(replica.id);
            }
        }
        silent.into_iter().for_each(|id| self.drop_replica(id, "it is silent past repl-timeout"));
        self.reassure_waiting_replicas();
        let (replicas, period) =
            (&mut self.replication.replicas, self.config.repl_ping_replica_period);
        if !replicas.all.is_empty()
            && !(0..period * 1000).contains(&(now_ms - replicas.pinged_ms))
            && self.replication.upstream.is_none()
            && self.replication.failover.is_none()
        {
            replicas.pinged_ms = now_ms;
            self.tell_replicas(&[b"PING"]);
        }
    }

    pub(super) fn drop_replica(&mut self, id: ClientId, why: &str) {
        tracing::warn!("closing the replica at {}: {why}", self.clients[id].peer.address);
        self.forget_replica(id);
        self.kill(id);
    }

    /// They must call again to learn of a new history.
    pub(super) fn drop_replicas(&mut self) {
        for replica in std::mem::take(&mut self.replication.replicas.all) {
            self.kill(replica.id);
        }
    }

    pub(super) fn forget_replica(&mut self, id: ClientId) {
        let replicas = &mut self.replication.replicas;
        replicas.offers.remove(&id);
        replicas.all.retain(|replica| replica.id != id);
    }

    /// Where a replica can be reached.
    pub(super) fn replica_address<'a>(&'a self, replica: &'a Replica) -> (&'a str, u16) {
        let address = &self.clients[replica.id].peer.address;
        let seen = address.rsplit_once(':').unwrap_or_default().0.trim_matches(['[', ']']);
        (replica.offer.host.as_deref().unwrap_or(seen), replica.offer.port)
    }
}
