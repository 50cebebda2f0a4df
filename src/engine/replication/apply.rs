//! Applying a primary's stream.
//!
//! Its commands have been checked once already, so no user's rules, memory limit or deadline
//! stands in their way. One that fails even so means that the copies differ, and stops the link.

use crate::base::words::quote;
use crate::commands::{Args, Context, Effects, Error, Flags, Result, db_index};
use crate::engine::durability::belongs_in_log;
use crate::engine::registry::{Row, Run};
use crate::engine::{Caller, ClientId, Engine, State};
use crate::keyspace::{Deadlines, Keyspace};
use crate::protocol::Reply;

#[derive(Default)]
pub struct Inflow {
    /// The bytes of an open transaction, which count once all of it has run.
    transaction: Vec<u8>,
    /// The first error that a command has met.
    failure: Option<Error>,
    /// The link waits for a script to end.
    is_held: bool,
    pub(super) syncs: super::acks::Syncs,
}

impl Engine {
    /// Takes one request of the stream, unless it must wait.
    #[inline]
    pub(super) fn apply(
        &mut self,
        id: ClientId,
        row: Option<&'static Row>,
        words: &[&[u8]],
        bytes: &[u8],
    ) -> bool {
        if self.interrupted {
            self.clients[id].state.insert(State::HELD);
            self.upstream().inflow.is_held = true;
            return false;
        }
        if self.hold_if_paused(id, row, words) {
            return false;
        }
        if let Err(error) = self.check_storage(Flags::WRITE) {
            self.lose_link(&String::from_utf8_lossy(error.as_bytes()));
            self.upstream().retry_ms = self.now_ms() + 1000;
            return false;
        }
        if let Some(name) = words.first()
            && let Err(error) = self.obey(id, row, words)
        {
            // What Redis quotes after this is users' data, which has no place in a log.
            let reason = String::from_utf8_lossy(error.as_bytes());
            let reason = reason.split(", with args").next().unwrap_or_default();
            let name = quote(&name[..name.len().min(32)]);
            self.stop_link(&format!(
                "{name} cannot be applied: {}",
                reason.replace(char::is_control, " ")
            ));
            return false;
        }
        let replication = &mut self.replication;
        let Some(upstream) = &mut replication.upstream else { return true };
        if self.clients[id].state.contains(State::IN_MULTI) {
            upstream.inflow.transaction.extend_from_slice(bytes);
            return true;
        }
        if !upstream.inflow.transaction.is_empty() {
            replication.history.backlog.append(&std::mem::take(&mut upstream.inflow.transaction));
        }
        replication.history.backlog.append(bytes);
        if !replication.replicas.all.is_empty() {
            self.stream_grew();
        }
        self.serve_waiters();
        true
    }

    #[inline]
    fn obey(&mut self, id: ClientId, row: Option<&'static Row>, words: &[&[u8]]) -> Result {
        // What a client may call by a name can differ from what the stream means by it.
        let own = row.filter(|row| !row.is_renamed).or_else(|| self.registry.find_recorded(words));
        let row = self.registry.check(own, words)?;
        if !belongs_in_log(row) {
            match row.spec.name {
                "multi" | "exec" => {}
                "replconf" => {
                    if Args::new(words, 1).take("GETACK") {
                        self.acknowledge(id);
                    }
                    return Ok(());
                }
                _ => return Err(Error::new("ERR a primary does not send this command")),
            }
        }
        let reply_start = self.reply(id).len();
        if self.clients[id].state.contains(State::IN_MULTI) && !row.is(Flags::UNQUEUED) {
            self.enqueue(id, row, words);
        } else {
            let rule = self.keyspace.set_deadlines(Deadlines::Ignored);
            self.current = Some(id);
            self.call(id, row, words, Caller::Primary);
            self.current = None;
            self.keyspace.set_deadlines(rule);
            self.feed.end_unit();
        }
        self.reply(id).truncate(reply_start);
        let upstream = self.replication.upstream.as_mut();
        upstream.and_then(|upstream| upstream.inflow.failure.take()).map_or(Ok(()), Err)
    }

    /// Notes an error that a command from the primary has met, in a transaction or not.
    #[cold]
    pub(in crate::engine) fn note_failure(&mut self, error: &Error) {
        if let Some(upstream) = &mut self.replication.upstream {
            upstream.inflow.failure.get_or_insert_with(|| error.clone());
        }
    }

    pub(super) fn inflow_step(&mut self, id: ClientId) {
        if std::mem::take(&mut self.upstream().inflow.is_held) {
            self.release(id);
        }
        self.report_syncs(id);
    }

    /// Runs one of the commands that follow a snapshot, on the keyspace that it was loaded into.
    pub fn apply_to(&mut self, keyspace: &mut Keyspace, words: &[&[u8]]) -> Result {
        let row = words.first().and_then(|_| self.registry.find_recorded(words));
        let row = row.filter(|row| row.takes(words.len())).ok_or(Error::SYNTAX)?;
        let args = Args::new(words, 1);
        match row.run {
            Run::Data(handler) => handler(
                &mut Context {
                    db: keyspace,
                    reply: &mut Reply::default(),
                    config: &self.config,
                    rng: &mut self.rng,
                    log: &mut Effects::default(),
                    may_block: false,
                    reads_any_key: true,
                    is_replayed: true,
                    wait: &mut None,
                },
                args,
            ),
            Run::Engine(_) if row.spec.name == "select" => {
                db_index(&mut { args }, keyspace).map(|db| keyspace.select(db, false))
            }
            Run::Engine(_) => Err(Error::SYNTAX),
        }
    }
}
