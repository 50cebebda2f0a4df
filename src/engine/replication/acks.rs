//! Acknowledgements: those that a replica sends, and the clients that wait for them.

use std::collections::{BTreeMap, VecDeque};

use crate::commands::{Args, Error, Flags, Result, Timeout};
use crate::config::Fsync;
use crate::engine::{ClientId, Command, Engine, State, command};
use crate::protocol::encode_command;

pub const COMMANDS: &[Command] = &[
    command("wait", 3, Flags::BLOCKING, wait)
        .doc("numreplicas timeout", "Waits until replicas have applied the writes so far."),
    command("waitaof", 4, Flags::BLOCKING, waitaof).doc(
        "numlocal numreplicas timeout",
        "Waits until the writes so far are on disk, in this server's log and its replicas'.",
    ),
];

const MOST_MARKS: usize = 64;

#[derive(Clone, Copy)]
enum Goal {
    Applied,
    /// The place in the local log, if there is a log, and whether to wait for that too.
    Synced {
        log_position: Option<u64>,
        locally: bool,
    },
}

#[derive(Clone, Copy)]
struct Waiter {
    goal: Goal,
    offset: u64,
    replicas: i64,
    timeout: Timeout,
}

#[derive(Default)]
pub struct Waiters {
    all: BTreeMap<ClientId, Waiter>,
    /// The replicas are to be asked for their offsets.
    must_ask: bool,
    /// Where the latest such question starts and ends in the stream.
    question: (u64, u64),
    /// When a wait may end, unless a replica reports sooner.
    next_look_ms: i64,
}

impl Waiters {
    pub fn forget(&mut self, id: ClientId) {
        self.all.remove(&id);
    }

    /// For a replica that has missed the question.
    pub fn ask_again(&mut self) {
        self.must_ask |= !self.all.is_empty();
    }

    pub fn look_again(&mut self) {
        self.next_look_ms = 0;
    }
}

/// How much of the primary's stream a replica's log has on disk.
#[derive(Default)]
pub struct Syncs {
    offset: Option<u64>,
    /// Places in the log that are yet to be synced, each with its offset in the stream.
    marks: VecDeque<(u64, u64)>,
}

fn wait(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    if engine.is_replica() {
        return Err(Error::new(
            "ERR WAIT cannot be used with replica instances. Please also note that since Redis 4.0 \
             if a replica is configured to be writable (which is not the default) writes to \
             replicas are just local and are not propagated.",
        ));
    }
    let (replicas, timeout) = (args.int()?, engine.read_timeout(&mut args)?);
    engine.await_acks(id, Goal::Applied, replicas, timeout);
    Ok(())
}

fn waitaof(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    let (locally, replicas) = (args.int_in(0..=1)? == 1, args.count()? as i64);
    let timeout = engine.read_timeout(&mut args)?;
    if engine.is_replica() {
        return Err(Error::new(
            "ERR WAITAOF cannot be used with replica instances. Please also note that writes to \
             replicas are just local and are not propagated.",
        ));
    }
    if locally && !engine.config.appendonly {
        return Err(NO_LOG);
    }
    let log_position = engine.log_end();
    engine.await_acks(id, Goal::Synced { log_position, locally }, replicas, timeout);
    Ok(())
}

const NO_LOG: Error =
    Error::new("ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled.");

impl Engine {
    /// Has the replicas report their offsets without waiting for their next second.
    pub(in crate::engine) fn ask_for_acks(&mut self) {
        self.replication.acks.must_ask = true;
    }

    /// What a replica that has the whole stream reports: an answer leaves its question out.
    pub(in crate::engine) fn confirmable_offset(&mut self) -> u64 {
        self.catch_up();
        let (offset, (start, end)) =
            (self.replication.history.offset(), self.replication.acks.question);
        if offset == end { start } else { offset }
    }

    /// Counts the replicas that have yet to confirm `offset`, less those that never report.
    pub(in crate::engine) fn replicas_behind(&self, offset: u64) -> usize {
        let replicas = self.replication.replicas.all.iter();
        replicas.filter(|replica| replica.knows_offsets && replica.applied < Some(offset)).count()
    }

    fn await_acks(&mut self, id: ClientId, goal: Goal, replicas: i64, timeout: Timeout) {
        self.catch_up();
        let waiter = Waiter { goal, offset: self.replication.written, replicas, timeout };
        if self.is_satisfied(&waiter) || !self.runs_alone(id) {
            return self.answer_waiter(id, &waiter);
        }
        if matches!(goal, Goal::Synced { locally: true, .. }) {
            self.hurry_log();
        }
        self.clients[id].state.insert(State::BLOCKED);
        let acks = &mut self.replication.acks;
        acks.all.insert(id, waiter);
        acks.must_ask |= replicas > 0;
        acks.look_again();
    }

    /// With `appendfsync no`, the user has left that to the system.
    fn hurry_log(&mut self) {
        if self.config.appendfsync != Fsync::Never {
            self.request_log_sync();
        }
    }

    /// Whether the local log has the waiter's writes on disk, and how many replicas count for it.
    fn confirmations(&self, waiter: &Waiter) -> (bool, usize) {
        let replicas = self.replication.replicas.online();
        let has_all = |offset: &Option<u64>| *offset >= Some(waiter.offset);
        match waiter.goal {
            Goal::Applied => (false, replicas.map(|r| r.applied).filter(has_all).count()),
            Goal::Synced { log_position, .. } => {
                // A log that was begun later holds those writes in its base.
                let is_synced = |(_, synced)| Some(synced) >= log_position;
                let replicas = replicas.map(|replica| replica.synced).filter(has_all).count();
                (self.log_position().is_some_and(is_synced), replicas)
            }
        }
    }

    fn is_satisfied(&self, waiter: &Waiter) -> bool {
        let (is_local, replicas) = self.confirmations(waiter);
        let needs_local = matches!(waiter.goal, Goal::Synced { locally: true, .. });
        replicas as i64 >= waiter.replicas && (is_local || !needs_local)
    }

    fn answer_waiter(&mut self, id: ClientId, waiter: &Waiter) {
        let ((is_local, replicas), reply) = (self.confirmations(waiter), self.reply(id));
        if let Goal::Synced { .. } = waiter.goal {
            reply.array(2);
            reply.flag(is_local);
        }
        reply.count(replicas);
    }

    /// Ends a WAIT or WAITAOF as a timeout does, or with an error. Says whether there was one.
    pub(in crate::engine) fn end_ack_wait(&mut self, id: ClientId, error: Option<&Error>) -> bool {
        let Some(waiter) = self.replication.acks.all.remove(&id) else { return false };
        let reply_start = self.reply(id).len();
        match error {
            Some(error) => self.fail(id, error),
            None => self.answer_waiter(id, &waiter),
        }
        self.finish_request(id, self.clients[id].last_command, reply_start);
        self.release(id);
        true
    }

    pub(super) fn acks_step(&mut self) -> Option<u64> {
        if std::mem::take(&mut self.replication.acks.must_ask)
            && !self.is_replica()
            && !self.replication.replicas.all.is_empty()
        {
            self.catch_up();
            let start = self.replication.history.offset();
            self.tell_replicas(&[b"REPLCONF", b"GETACK", b"*"]);
            self.replication.acks.question = (start, self.replication.history.offset());
        }
        let now_ms = self.now_ms();
        if self.replication.acks.all.is_empty() {
            return None;
        }
        if self.replication.acks.next_look_ms <= now_ms {
            self.replication.acks.next_look_ms = self.look_at_waiters();
        }
        Some((self.replication.acks.next_look_ms - now_ms) as u64)
    }

    /// Ends the waits that are over, and says when to look again.
    fn look_at_waiters(&mut self) -> i64 {
        let (now_ms, mut ended) = (self.now_ms(), Vec::new());
        let mut next_look_ms = now_ms + 100;
        for (&id, waiter) in &self.replication.acks.all {
            let deadline_ms = if let Timeout::AtMs(ms) = waiter.timeout { ms } else { i64::MAX };
            let needs_local = matches!(waiter.goal, Goal::Synced { locally: true, .. });
            if self.is_satisfied(waiter) || deadline_ms < now_ms {
                ended.push((id, None));
            } else if needs_local && !self.config.appendonly {
                ended.push((id, Some(NO_LOG)));
            } else if needs_local && self.config.appendfsync != Fsync::Never {
                // The thread that syncs the log does not wake this one.
                next_look_ms = now_ms + 1;
            } else {
                next_look_ms = next_look_ms.min(deadline_ms.saturating_add(1));
            }
        }
        ended.into_iter().for_each(|(id, error)| _ = self.end_ack_wait(id, error.as_ref()));
        next_look_ms
    }

    /// Tells the primary, whose client is `id`, how far this replica has come.
    pub(super) fn acknowledge(&mut self, id: ClientId) {
        let (offset, log) = (self.replication.history.offset(), self.log_position());
        if let Some((written, _)) = log {
            let marks = &mut self.upstream().inflow.syncs.marks;
            marks.truncate(MOST_MARKS);
            marks.push_back((written, offset));
        }
        self.follow_syncs();
        self.send_offsets(id);
    }

    /// Tells the primary at once when the log has more on disk, as a WAITAOF may hang on it.
    pub(super) fn report_syncs(&mut self, id: ClientId) {
        if self.follow_syncs() {
            self.send_offsets(id);
        }
    }

    /// Says whether more has been synced.
    fn follow_syncs(&mut self) -> bool {
        let log = self.log_position();
        let syncs = &mut self.upstream().inflow.syncs;
        let Some((_, synced)) = log else {
            *syncs = Syncs::default();
            return false;
        };
        let before = syncs.offset;
        while let Some((_, offset)) = syncs.marks.pop_front_if(|mark| mark.0 <= synced) {
            syncs.offset = Some(offset);
        }
        syncs.offset != before
    }

    fn send_offsets(&mut self, id: ClientId) {
        let applied = self.replication.history.offset().to_string();
        let synced = self.upstream().inflow.syncs.offset.map(|offset| offset.to_string());
        let mut words = vec!["REPLCONF", "ACK", &applied];
        words.extend(synced.iter().flat_map(|synced| ["FACK", synced]));
        encode_command(self.reply(id).buffer(), &words);
        self.attend(id);
    }
}
