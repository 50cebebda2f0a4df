//! What a handler works with.

use crate::config::Config;
use crate::keyspace::{Key, Keyspace, Type};
use crate::protocol::{Reply, encode_command};
use crate::types::string::MAX_LEN;

/// The fields are separate so that a handler can write a reply while it holds a value.
pub struct Context<'a> {
    /// The keyspace, with the client's database selected.
    pub db: &'a mut Keyspace,
    /// What a handler wrote here is taken back if it returns an error.
    pub reply: &'a mut Reply,
    pub config: &'a Config,
    pub rng: &'a mut fastrand::Rng,
    pub log: &'a mut Effects,
    /// False inside a transaction or a script.
    pub may_block: bool,
    /// False if the user may read only some keys, and so must not name keys by pattern.
    pub reads_any_key: bool,
    /// It comes from a log or a primary, perhaps Redis, and must do here what it did there.
    pub is_replayed: bool,
    pub wait: &'a mut Option<Wait>,
}

impl Context<'_> {
    /// The longest string that this command may make. A replayed one met its limit where it
    /// first ran, and that may have been higher.
    #[inline]
    pub fn max_string_len(&self) -> usize {
        if self.is_replayed { MAX_LEN } else { self.config.proto_max_bulk_len }
    }

    /// Waits, with no reply yet, until a key of type `kind` is written under one of `keys`; the
    /// handler then runs again, and may block again under its first timeout. The reply on
    /// timeout is a null array, and is given at once to a client that may not block.
    pub fn block(&mut self, keys: &[&[u8]], kind: Type, timeout: Timeout) -> Option<&mut Wait> {
        if !self.may_block {
            self.reply.null_array();
            return None;
        }
        let keys = keys.iter().map(|&key| Key::from(key)).collect();
        Some(self.wait.insert(Wait { keys, kind, timeout, needs_key: false, run_as: None }))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timeout {
    Never,
    AtMs(i64),
}

pub struct Wait {
    pub keys: Vec<Key>,
    pub kind: Type,
    pub timeout: Timeout,
    /// Also run again when a key is deleted or takes another type.
    pub needs_key: bool,
    /// The words to run again, if not the command's own.
    pub run_as: Option<Vec<Vec<u8>>>,
}

/// What a command did, in commands for the log and the replicas.
///
/// A command that changes a key is passed on as it came. One that depends on chance, time or
/// waiting records its effects here instead.
#[derive(Default)]
pub struct Effects {
    /// Whether there is a log or a replica. If not, a handler may skip gathering an effect.
    pub wanted: bool,
    pub encoded: Vec<u8>,
    pub count: usize,
}

impl Effects {
    /// Records one command. Several are applied together or not at all.
    #[inline]
    pub fn record(&mut self, words: &[&[u8]]) {
        if self.wanted {
            encode_command(&mut self.encoded, words);
            self.count += 1;
        }
    }
}
