//! Users, passwords and what each user may do.
//!
//! A [`User`] never changes: ACL SETUSER makes a new one, and every client's [`Login`] is then
//! reviewed. So a login can hold the answer to "must this client be checked at all?", and for an
//! unrestricted user that is the only question that a command asks.

mod certificates;
mod commands;
mod gate;
mod log;
mod secrets;
mod selector;
mod sources;
mod trust;
mod user;

use std::rc::Rc;

pub use certificates::Tls;
pub use commands::{COMMANDS, CONNECTION_COMMANDS};
pub use secrets::redact;

use super::admin::Report;
use super::door::Caller;
use super::pubsub::Kind;
use super::{ClientId, Engine, State};
use crate::commands::{Error, Result};
use crate::config::Config;
use log::Log;
use selector::Reason;
use user::{DEFAULT, Grammar, User};

#[derive(Default)]
pub struct Acl {
    users: sources::Users,
    log: Log,
    tls: Tls,
}

impl Acl {
    fn default_user(&self) -> &Rc<User> {
        &self.users[DEFAULT]
    }

    /// Whether a client may act as the default user without logging in.
    fn is_open(&self) -> bool {
        self.default_user().no_password && self.default_user().enabled
    }

    fn login(&self, user: &Rc<User>, authenticated: bool) -> Login {
        let standing = match (authenticated || self.is_open(), user.is_unrestricted) {
            (false, _) => Standing::Stranger,
            (true, false) => Standing::Restricted,
            (true, true) => Standing::Unrestricted,
        };
        Login {
            user: Some(Rc::clone(user)),
            authenticated,
            standing,
            lacks_some_keys: !user.reads_any_key,
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Standing {
    #[default]
    Unrestricted,
    Restricted,
    /// It must log in first.
    Stranger,
}

/// Who a client is. The default is the server itself, which has no user and may do anything.
#[derive(Default)]
pub struct Login {
    user: Option<Rc<User>>,
    /// It gave a password, or came while none was needed.
    authenticated: bool,
    standing: Standing,
    lacks_some_keys: bool,
}

impl Engine {
    fn grammar(&self) -> Grammar {
        Grammar { registry: self.registry, all_channels: self.config.acl_all_channels }
    }

    pub(super) fn start_acl(&mut self) -> std::result::Result<(), String> {
        self.acl.users = sources::load(self.grammar(), &self.config)?;
        self.acl.tls = Tls::load(&self.config)?;
        Ok(())
    }

    /// Follows CONFIG SET, which has read the certificates again if it named a TLS setting.
    pub(super) fn configure_acl(&mut self, old: &Config, tls: Option<Tls>) {
        if let Some(tls) = tls {
            self.acl.tls = tls;
        }
        if old.requirepass != self.config.requirepass {
            let mut user = User::clone(self.acl.default_user());
            user.set_only_password(&self.config.requirepass);
            self.acl.users.insert(DEFAULT.into(), user.into());
            self.review_logins();
        }
    }

    /// Brings every client up to date with the users. One is closed if its user is gone, or may
    /// no longer use a channel that it listens to.
    fn review_logins(&mut self) {
        let (grammar, mut closing) = (self.grammar(), Vec::new());
        for (id, client) in &mut self.clients {
            let Some(old) = &client.login.user else { continue };
            let Some(user) = self.acl.users.get(&old.name) else {
                // The rest of a transaction that deleted its own user is refused.
                client.login = self.acl.login(&User::new(grammar, &old.name).into(), true);
                closing.push(id);
                continue;
            };
            let may_listen = |kind| {
                client.subscriptions.of(kind).iter().all(|name| user.allows_channel(kind, name))
            };
            if !Rc::ptr_eq(old, user) && !Kind::ALL.into_iter().all(may_listen) {
                closing.push(id);
            }
            client.login = self.acl.login(user, client.login.authenticated);
        }
        for id in closing {
            if self.current == Some(id) {
                self.clients[id].state.insert(State::CLOSING);
            } else {
                self.kill(id);
            }
        }
    }

    /// Makes a new or reset client the default user. An error turns a new connection away.
    pub(super) fn log_in_by_default(&mut self, id: ClientId) -> Result {
        let (client, user) = (&mut self.clients[id], self.acl.default_user());
        client.login = self.acl.login(user, self.acl.is_open());
        if self.config.protected_mode && user.no_password && !client.peer.is_local {
            return Err(Error::new(
                "DENIED Redis is running in protected mode because protected mode is enabled and no \
                 password is set for the default user. Only local clients are served. To serve \
                 others, set `requirepass`, or set `protected-mode no` if the network is trusted.",
            ));
        }
        Ok(())
    }

    /// `command` is the word that the client used, for the log.
    fn authenticate(
        &mut self,
        id: ClientId,
        command: &[u8],
        name: &[u8],
        password: &[u8],
    ) -> Result {
        // Hashing first makes an unknown user take as long as a wrong password.
        let offered = user::hash(password);
        let Some(user) = self.acl.users.get(name).filter(|user| user.accepts(&offered)) else {
            self.log_refusal(id, Caller::Connection, Reason::Auth, command, name);
            return Err(Error::new(
                "WRONGPASS invalid username-password pair or user is disabled.",
            ));
        };
        self.clients[id].login = self.acl.login(user, true);
        Ok(())
    }

    /// For HELLO: logs in with a user name and password, or checks that the client has already.
    pub(super) fn authenticate_hello(
        &mut self,
        id: ClientId,
        credentials: Option<[&[u8]; 2]>,
    ) -> Result {
        match credentials {
            Some([name, password]) => self.authenticate(id, b"HELLO", name, password),
            None if self.clients[id].login.standing == Standing::Stranger => Err(Error::new(
                "NOAUTH HELLO must be called with the client already authenticated, otherwise the \
                 HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client and \
                 select the RESP protocol version at the same time",
            )),
            None => Ok(()),
        }
    }

    pub(super) fn user_name(&self, id: ClientId) -> &[u8] {
        self.clients[id].login.user.as_ref().map_or(b"(superuser)", |user| &user.name)
    }

    pub(super) fn has_user(&self, name: &[u8]) -> bool {
        self.acl.users.contains_key(name)
    }

    /// For CONFIG REWRITE: the words after `user` for each user, unless the ACL file holds them.
    pub(super) fn user_directives(&self) -> Vec<Vec<Vec<u8>>> {
        sources::directives(self.grammar(), &self.config, &self.acl.users)
    }

    pub(super) fn report_acl(&self, report: &mut Report) {
        for (reason, count) in ["auth", "cmd", "key", "channel"].iter().zip(self.acl.log.totals) {
            report.field(format_args!("acl_access_denied_{reason}"), count);
        }
    }

    pub(super) fn reset_acl_stats(&mut self) {
        self.acl.log.totals = [0; 4];
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::Peer;

    #[test]
    fn protected_mode_turns_remote_clients_away_until_there_is_a_password() {
        for (protected_mode, password, is_local, refused) in [
            (true, "", false, true),
            (true, "", true, false),
            (true, "secret", false, false),
            (false, "", false, false),
        ] {
            let mut config = Config::default();
            (config.protected_mode, config.requirepass) = (protected_mode, password.into());
            let mut engine = Engine::new(config).unwrap();
            let id = engine.connect(Peer { is_local, ..Peer::default() });
            let client = &engine.clients[id];
            assert_eq!(client.reply.as_bytes().starts_with(b"-DENIED "), refused);
            assert_eq!(client.state.contains(State::CLOSING), refused);
        }
    }
}
