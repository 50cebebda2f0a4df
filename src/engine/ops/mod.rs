//! Watching and steering clients: MONITOR, SLOWLOG, LATENCY, pauses and client-side caching.

use super::door::Caller;
use super::registry::Row;
use super::{ClientId, Command, Engine};
use crate::keyspace::Change;

pub const CLIENT_COMMANDS: &[Command] = &[];
pub const COMMANDS: &[&[Command]] = &[];

#[derive(Default)]
pub struct Ops {}

/// One client's part of it.
#[derive(Default)]
pub struct ClientOps {}

impl Engine {
    /// Follows start-up and CONFIG SET.
    pub(super) fn configure_ops(&mut self) {
        let Ops {} = self.ops;
    }

    /// Whether a pause holds this request back. If so the client is left `HELD`, and the
    /// request is read again once the client is released.
    #[inline]
    pub(super) fn hold_if_paused(
        &mut self,
        _id: ClientId,
        _row: Option<&Row>,
        _words: &[&[u8]],
    ) -> bool {
        false
    }

    /// Whether expiry and eviction must wait, as they change data.
    #[inline]
    pub(super) fn writes_are_paused(&self) -> bool {
        false
    }

    /// Runs before each command. In a script, `id` is the script's own client.
    #[inline]
    pub(super) fn before_call(
        &mut self,
        _id: ClientId,
        _row: &Row,
        _words: &[&[u8]],
        _caller: Caller,
    ) {
    }

    /// Runs after each command that did not block, once its changes have been spread.
    #[inline]
    pub(super) fn after_call(
        &mut self,
        _id: ClientId,
        _row: &Row,
        _words: &[&[u8]],
        _caller: Caller,
        _nanos: u64,
    ) {
    }

    /// Runs after each request, whose reply starts at `reply_start`, if the client is `WATCHED`.
    pub(super) fn after_request(&mut self, _id: ClientId, _row: Option<&Row>, _reply_start: usize) {
    }

    /// Whether any client caches keys. Call `update_recording` when that changes.
    #[inline]
    pub(super) fn is_tracking(&self) -> bool {
        false
    }

    /// Tells caching clients of a change.
    #[inline]
    pub(super) fn invalidate(&mut self, _change: &Change) {}

    /// A client is being reset, or is leaving.
    pub(super) fn reset_ops(&mut self, id: ClientId) {
        self.clients[id].ops = ClientOps {};
    }

    /// Housekeeping. Returns the milliseconds until more is due, if that is known.
    pub(super) fn ops_step(&mut self) -> Option<u64> {
        None
    }
}
