//! Users, passwords and what each user may do.

use super::door::Caller;
use super::registry::Row;
use super::{ClientId, Command, Engine};
use crate::commands::{Error, Result};
use crate::config::Config;
use crate::protocol::Limits;

pub const CONNECTION_COMMANDS: &[Command] = &[];
pub const COMMANDS: &[&[Command]] = &[];

#[derive(Default)]
pub struct Acl {}

/// Who a client is.
#[derive(Default)]
pub struct Login {}

impl Engine {
    /// Sets up users at start-up (`old` is `None`), and follows CONFIG SET.
    pub(super) fn configure_acl(
        &mut self,
        _old: Option<&Config>,
    ) -> std::result::Result<(), String> {
        let Acl {} = self.acl;
        Ok(())
    }

    /// Makes a new or reset client the default user. An error turns a new connection away.
    pub(super) fn log_in_by_default(&mut self, id: ClientId) -> Result {
        self.clients[id].login = Login {};
        Ok(())
    }

    /// For HELLO: logs in with a user name and password, or checks that the client has already.
    pub(super) fn authenticate_hello(
        &mut self,
        _id: ClientId,
        credentials: Option<[&[u8]; 2]>,
    ) -> Result {
        credentials.map_or(Ok(()), |_| Err(Error::new("ERR this server has no users")))
    }

    /// Says why the client's user may not run this command. For a script, `id` is its caller.
    #[inline]
    pub(super) fn authorize(
        &mut self,
        _id: ClientId,
        _row: &Row,
        _words: &[&[u8]],
        _caller: Caller,
    ) -> Result {
        Ok(())
    }

    /// The tighter limits for a client that has yet to authenticate.
    #[inline]
    pub(super) fn stranger_limits(&self, _id: ClientId) -> Option<Limits> {
        None
    }

    /// Whether the client may read every key, as SORT's patterns need.
    #[inline]
    pub(super) fn reads_any_key(&self, _id: ClientId) -> bool {
        true
    }

    pub(super) fn user_name(&self, _id: ClientId) -> &[u8] {
        b"default"
    }
}
