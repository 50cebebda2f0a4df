//! MONITOR: a line for each command that runs.

use std::fmt::Write;

use crate::base::words::quote;
use crate::commands::{Args, Error, Flags, Result};
use crate::engine::acl::redact;
use crate::engine::registry::Row;
use crate::engine::{ADMIN, Caller, ClientId, Command, Engine, State, command};
use crate::protocol::Reply;

pub const COMMANDS: &[Command] =
    &[command("monitor", 1, ADMIN, monitor).doc("", "Streams every command that the server runs.")];

fn monitor(engine: &mut Engine, id: ClientId, _: Args) -> Result {
    let state = &mut engine.clients[id].state;
    if state.contains(State::IN_MULTI) {
        return Err(Error::new("ERR MONITOR isn't allowed for DENY BLOCKING client"));
    }
    // As in Redis, asking again gets no answer.
    if state.intersects(State::LISTENS | State::REPLICA) {
        return Ok(());
    }
    state.insert(State::LISTENS);
    engine.ops.monitors.push(id);
    engine.configure_ops();
    engine.ok(id)
}

impl Engine {
    pub(super) fn stop_monitoring(&mut self, id: ClientId) {
        if self.clients[id].state.contains(State::LISTENS) {
            self.clients[id].state.remove(State::LISTENS);
            self.ops.monitors.retain(|&monitor| monitor != id);
            self.configure_ops();
        }
    }

    #[cold]
    pub(super) fn show_monitors(&mut self, id: ClientId, row: &Row, words: &[&[u8]], by: Caller) {
        if row.is(Flags::ADMIN) || by == Caller::Replay {
            return;
        }
        let (client, now) = (&self.clients[id], self.clock.since_epoch());
        let source = match client.peer.socket_path() {
            _ if by == Caller::Script => "lua",
            Some(path) => &format!("unix:{path}"),
            None => &client.peer.address,
        };
        let mut line =
            format!("{}.{:06} [{} {source}]", now.as_secs(), now.subsec_micros(), client.db);
        redact(row, words).iter().for_each(|word| _ = write!(line, " {}", quote(word)));
        let mut message = Reply::default();
        message.status(line);
        for turn in 0..self.ops.monitors.len() {
            self.deliver(self.ops.monitors[turn], message.as_bytes());
        }
    }
}
