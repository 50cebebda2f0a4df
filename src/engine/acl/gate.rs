//! What the door asks about a client, and how a refusal is worded.

use super::Standing;
use super::log::Refusal;
use super::selector::Reason;
use crate::commands::{Error, Flags, Result};
use crate::engine::registry::Row;
use crate::engine::{Caller, ClientId, Engine, State};
use crate::protocol::Limits;

const STRANGER_LIMITS: Limits = Limits { max_words: 10, max_word_bytes: 16 * 1024 };

/// A client that has yet to authenticate is closed if it leaves this much unread.
const STRANGER_OUTPUT_BYTES: usize = 256 * 1024;

/// Or has this much waiting to run.
const STRANGER_INPUT_BYTES: usize = 1 << 20;

impl Engine {
    /// Says why the client's user may not run this command. For a script, `id` is its caller.
    #[inline]
    pub(in crate::engine) fn authorize(
        &mut self,
        id: ClientId,
        row: &Row,
        words: &[&[u8]],
        caller: Caller,
    ) -> Result {
        match self.clients[id].login.standing {
            Standing::Unrestricted => Ok(()),
            _ => self.check_rules(id, row, words, caller),
        }
    }

    #[inline(never)]
    fn check_rules(&mut self, id: ClientId, row: &Row, words: &[&[u8]], caller: Caller) -> Result {
        let login = &self.clients[id].login;
        if login.standing == Standing::Stranger && !row.is(Flags::NO_AUTH) {
            return Err(Error::new("NOAUTH Authentication required."));
        }
        let Some(user) = &login.user else { return Ok(()) };
        let Err((reason, _, object)) = user.check(row, words) else { return Ok(()) };
        let name = user.name.clone();
        self.log_refusal(id, caller, reason, object, &name);
        Err(refusal_text(caller, reason, &name, row).into())
    }

    /// Whether [`Engine::authorize`] would let a script run this command. Nothing is logged.
    pub(in crate::engine) fn is_permitted(&self, id: ClientId, row: &Row, words: &[&[u8]]) -> bool {
        self.clients[id].login.user.as_ref().is_none_or(|user| user.check(row, words).is_ok())
    }

    #[cold]
    pub(super) fn log_refusal(
        &mut self,
        id: ClientId,
        caller: Caller,
        reason: Reason,
        object: &[u8],
        user: &[u8],
    ) {
        let context = match caller {
            Caller::Script => "lua",
            _ if self.clients[id].state.contains(State::IN_MULTI) => "multi",
            _ => "toplevel",
        };
        let (refusal, client) =
            (Refusal::new(reason, context, object, user), self.describe_client(id));
        self.acl.log.add(refusal, client, self.keyspace.now_ms(), self.config.acllog_max_len);
    }

    /// The tighter limits for a client that has yet to authenticate.
    #[inline]
    pub(in crate::engine) fn stranger_limits(&mut self, id: ClientId) -> Option<Limits> {
        if self.clients[id].unsent_bytes() > self.stranger_output_limit(id)? {
            self.kill(id);
        }
        Some(STRANGER_LIMITS)
    }

    #[inline]
    pub(in crate::engine) fn stranger_output_limit(&self, id: ClientId) -> Option<usize> {
        (self.clients[id].login.standing == Standing::Stranger).then_some(STRANGER_OUTPUT_BYTES)
    }

    /// Whether the client may read every key, as SORT's patterns need.
    #[inline]
    pub(in crate::engine) fn reads_any_key(&self, id: ClientId) -> bool {
        !self.clients[id].login.lacks_some_keys
    }

    #[inline]
    pub(in crate::engine) fn is_unrestricted(&self, id: ClientId) -> bool {
        self.clients[id].login.standing == Standing::Unrestricted
    }

    /// The most input that a client may have waiting to run.
    #[inline]
    pub fn input_limit(&self, id: ClientId) -> usize {
        match self.clients[id].login.standing {
            Standing::Stranger => STRANGER_INPUT_BYTES,
            _ => self.config.client_query_buffer_limit,
        }
    }
}

pub fn may_not_run(user: &[u8], row: &Row) -> Vec<u8> {
    [b"User ", user, b" has no permissions to run the '", row.spec.name.as_bytes(), b"' command"]
        .concat()
}

#[cold]
fn refusal_text(caller: Caller, reason: Reason, user: &[u8], row: &Row) -> Vec<u8> {
    if caller == Caller::Transaction {
        let what = match reason {
            Reason::Key => "touch the specified keys",
            Reason::Channel => "access one of the channels used as arguments",
            Reason::Command | Reason::Auth => "execute the command or subcommand",
        };
        return format!(
            "NOPERM ACLs rules changed between the moment the transaction was accumulated and the \
             EXEC call. This command is no longer allowed for the following reason: no permission \
             to {what}"
        )
        .into();
    }
    let code: &[u8] =
        if caller == Caller::Script { b"ERR ACL failure in script: " } else { b"NOPERM " };
    match reason {
        Reason::Key => [code, b"No permissions to access a key"].concat(),
        Reason::Channel => [code, b"No permissions to access a channel"].concat(),
        Reason::Command | Reason::Auth => [code, &may_not_run(user, row)].concat(),
    }
}
