//! FAILOVER: changing places with a replica, and losing no write.
//!
//! Writes are held until a replica has all of the stream. This server then follows it, with a
//! PSYNC that tells it to take over. If that fails, this server is the primary again.

use super::upstream::parse_host;
use crate::commands::{Args, Error, Flags, Result};
use crate::engine::ops::Holder;
use crate::engine::{ClientId, Command, Engine, command};

pub const COMMANDS: &[Command] = &[command("failover", -1, Flags::ADMIN, failover)
    .also(Flags::NOSCRIPT.union(Flags::STALE))
    .doc(
        "[TO host port [FORCE]] [ABORT] [TIMEOUT milliseconds]",
        "Changes places with a replica, once it has every write.",
    )];

pub struct Failover {
    target: Option<(String, u16)>,
    deadline_ms: Option<i64>,
    is_forced: bool,
}

fn failover(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    if args.len() == 1 && args.take("ABORT") {
        engine.replication.failover.as_ref().ok_or(Error::new("ERR No failover in progress."))?;
        engine.abort_failover("FAILOVER ABORT was sent");
        return engine.ok(id);
    }
    let (mut target, mut timeout_ms, mut is_forced) = (None, None, false);
    while let Some(option) = args.keyword() {
        match option.as_bytes() {
            b"TIMEOUT" if timeout_ms.is_none() => match args.int()? {
                ..=0 => return Err(Error::new("ERR FAILOVER timeout must be greater than 0")),
                ms => timeout_ms = Some(ms),
            },
            b"TO" if target.is_none() => target = Some((args.word()?, args.int()?)),
            b"FORCE" if !is_forced => is_forced = true,
            _ => return Err(Error::SYNTAX),
        }
    }
    let replication = &engine.replication;
    let objections = [
        (replication.failover.is_some(), "ERR FAILOVER already in progress."),
        (engine.is_replica(), "ERR FAILOVER is not valid when server is a replica."),
        (replication.replicas.all.is_empty(), "ERR FAILOVER requires connected replicas."),
        (
            is_forced && (target.is_none() || timeout_ms.is_none()),
            "ERR FAILOVER with force option requires both a timeout and target HOST and IP.",
        ),
    ];
    if let Some((_, text)) = objections.into_iter().find(|objection| objection.0) {
        return Err(Error::new(text));
    }
    let target = target.map(|(host, port)| online_target(engine, host, port)).transpose()?;
    let deadline_ms = timeout_ms.map(|ms| engine.now_ms().saturating_add(ms));
    engine.replication.failover = Some(Failover { target, deadline_ms, is_forced });
    engine.hold_writes(Holder::Failover, true);
    engine.ask_for_acks();
    tracing::info!("holding writes for a failover");
    engine.ok(id)
}

fn online_target(engine: &Engine, host: &[u8], port: i64) -> Result<(String, u16)> {
    const UNKNOWN: Error = Error::new("ERR FAILOVER target HOST and PORT is not a replica.");
    let (host, port) = parse_host(host).zip(u16::try_from(port).ok()).ok_or(UNKNOWN)?;
    let is_target = |replica| engine.replica_address(replica) == (&host[..], port);
    let replicas = &engine.replication.replicas;
    replicas.all.iter().find(|&replica| is_target(replica)).ok_or(UNKNOWN)?;
    let offline = Error::new("ERR FAILOVER target replica is not online.");
    replicas.online().find(|&replica| is_target(replica)).ok_or(offline)?;
    Ok((host, port))
}

impl Engine {
    /// As INFO names it.
    pub(super) fn failover_state(&self) -> &'static str {
        match self.replication.failover {
            None => "no-failover",
            Some(_) if self.is_replica() => "failover-in-progress",
            Some(_) => "waiting-for-sync",
        }
    }

    pub(super) fn failover_step(&mut self) -> Option<u64> {
        let offset = self.confirmable_offset();
        let failover = self.replication.failover.as_ref().filter(|_| !self.is_replica())?;
        let ready = (self.replication.replicas.online())
            .filter(|replica| replica.applied >= Some(offset) && replica.offer.port != 0)
            .map(|replica| self.replica_address(replica))
            .map(|(host, port)| (host.to_owned(), port))
            .find(|address| failover.target.as_ref().is_none_or(|target| target == address));
        let left_ms = failover.deadline_ms.map(|ms| (ms - self.now_ms()).max(0) as u64);
        let forced = failover.target.clone().filter(|_| failover.is_forced && left_ms == Some(0));
        match ready.or(forced) {
            Some((host, port)) => self.follow(host, port),
            None if left_ms == Some(0) => self.abort_failover("no replica caught up in time"),
            None => return left_ms,
        }
        Some(0)
    }

    /// The primary has accepted a PSYNC, so it has taken over if it was asked to.
    pub fn end_failover(&mut self) {
        if self.replication.failover.take().is_some() {
            self.hold_writes(Holder::Failover, false);
        }
    }

    pub(super) fn abort_failover(&mut self, why: &str) {
        tracing::warn!("the failover is called off: {why}");
        self.promote();
        self.end_failover();
    }

    /// Obeys a primary's `PSYNC .. FAILOVER`.
    pub(super) fn take_over(&mut self, history_id: &[u8]) -> Result {
        if !self.is_replica() {
            return Err(Error::new("ERR PSYNC FAILOVER can't be sent to a master."));
        }
        if !history_id.eq_ignore_ascii_case(self.replication.history.id.as_bytes()) {
            return Err(Error::new("ERR PSYNC FAILOVER replid must match my replid."));
        }
        self.promote();
        Ok(())
    }
}
