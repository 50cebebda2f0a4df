//! Holding clients' requests back: CLIENT PAUSE, and the pause of writes for a failover or a stop.

use std::collections::BTreeMap;

use crate::commands::{Args, Error, Flags, Result, Timeout};
use crate::engine::admin::Report;
use crate::engine::registry::Row;
use crate::engine::{ADMIN, ClientId, Command, Engine, State, command};

pub const COMMANDS: &[Command] = &[
    command("client|pause", -3, ADMIN, pause).doc(
        "timeout [WRITE | ALL]",
        "Holds back all commands, or only writes, for some milliseconds.",
    ),
    command("client|unpause", 2, ADMIN, unpause).doc("", "Ends a pause of writes early."),
];

/// What is held back, from least to most.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Scope {
    #[default]
    Nothing,
    Writes,
    All,
}

/// What holds writes on the server's own account.
#[derive(Clone, Copy)]
pub enum Holder {
    Failover,
    Shutdown,
}

#[derive(Default)]
pub struct Pause {
    /// The wider of what the next two ask for.
    scope: Scope,
    /// CLIENT PAUSE's scope and deadline.
    asked: Option<(Scope, i64)>,
    /// By [`Holder`].
    holders: [bool; 2],
    /// The clients that are held, each with its place in the queue.
    held: BTreeMap<ClientId, u64>,
    arrivals: u64,
}

impl Pause {
    pub fn forget(&mut self, id: ClientId) {
        self.held.remove(&id);
    }
}

fn pause(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    let scope = match args.rest()[1..] {
        [] => Scope::All,
        [mode] if mode.eq_ignore_ascii_case(b"ALL") => Scope::All,
        [mode] if mode.eq_ignore_ascii_case(b"WRITE") => Scope::Writes,
        [_] => return Err(Error::new("ERR CLIENT PAUSE mode must be WRITE or ALL")),
        _ => return Err(Error::subcommand_syntax(args.all())),
    };
    let deadline_ms = match engine.read_timeout(&mut args)? {
        Timeout::AtMs(deadline_ms) => deadline_ms,
        // Here 0 is no time at all.
        Timeout::Never => engine.now_ms(),
    };
    // A second pause can only widen or lengthen the first.
    engine.follow_pause();
    let asked = &mut engine.ops.pause.asked;
    let (old_scope, old_deadline_ms) = asked.unwrap_or_default();
    *asked = Some((scope.max(old_scope), deadline_ms.max(old_deadline_ms)));
    engine.follow_pause();
    engine.ok(id)
}

fn unpause(engine: &mut Engine, id: ClientId, _: Args) -> Result {
    engine.ops.pause.asked = None;
    engine.follow_pause();
    engine.ok(id)
}

impl Engine {
    /// Whether a pause holds this request back. If so the client is left `HELD`, and the
    /// request is read again once the client is released.
    #[inline]
    pub(in crate::engine) fn hold_if_paused(
        &mut self,
        id: ClientId,
        row: Option<&Row>,
        words: &[&[u8]],
    ) -> bool {
        self.writes_are_paused() && row.is_some_and(|row| self.hold(id, row, words))
    }

    fn may_have_effects(&self, row: &Row, words: &[&[u8]]) -> bool {
        row.is(Flags::WRITE | Flags::MAY_REPLICATE) && !self.scripts.declares_no_writes(row, words)
    }

    #[cold]
    fn hold(&mut self, id: ClientId, row: &Row, words: &[&[u8]]) -> bool {
        let mut writes = self.may_have_effects(row, words);
        if row.spec.name == "exec" {
            let transaction = &self.clients[id].transaction;
            transaction.for_each_queued(|row, words| writes |= self.may_have_effects(row, words));
        }
        let (pause, state) = (&mut self.ops.pause, &mut self.clients[id].state);
        let is_held = (writes || pause.scope == Scope::All) && !state.contains(State::REPLICA);
        if is_held {
            state.insert(State::HELD);
            pause.arrivals += 1;
            pause.held.insert(id, pause.arrivals);
        }
        is_held
    }

    /// Whether expiry and eviction must wait, as they change data.
    #[inline]
    pub(in crate::engine) fn writes_are_paused(&self) -> bool {
        self.ops.pause.scope != Scope::Nothing
    }

    /// Pauses writes, apart from whatever CLIENT PAUSE and UNPAUSE ask.
    pub(in crate::engine) fn hold_writes(&mut self, holder: Holder, on: bool) {
        self.ops.pause.holders[holder as usize] = on;
        self.follow_pause();
    }

    /// Puts in force what is now asked for, and returns the milliseconds until that changes.
    pub(super) fn follow_pause(&mut self) -> Option<u64> {
        let (now_ms, pause) = (self.now_ms(), &mut self.ops.pause);
        pause.asked.take_if(|(_, deadline_ms)| *deadline_ms <= now_ms);
        let least = if pause.holders.contains(&true) { Scope::Writes } else { Scope::Nothing };
        let scope = pause.asked.map_or(least, |(scope, _)| scope);
        let before = std::mem::replace(&mut pause.scope, scope);
        if scope < before {
            let mut held: Vec<_> = std::mem::take(&mut pause.held).into_iter().collect();
            held.sort_by_key(|&(_, arrival)| arrival);
            held.into_iter().for_each(|(id, _)| self.release(id));
        }
        if scope != before {
            self.update_deadlines();
        }
        self.pause_left_ms()
    }

    fn pause_left_ms(&self) -> Option<u64> {
        self.ops.pause.asked.map(|(_, deadline_ms)| (deadline_ms - self.now_ms()).max(0) as u64)
    }

    pub(in crate::engine) fn report_pause(&self, report: &mut Report) {
        report.field("paused_actions", ["none", "write", "all"][self.ops.pause.scope as usize]);
        report.field("paused_timeout_milliseconds", self.pause_left_ms().unwrap_or(0));
    }
}
