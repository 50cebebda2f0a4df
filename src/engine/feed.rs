//! The one stream of effects, which the log and the replicas both read.
//!
//! Effects are commands in RESP. Those of one client command form a unit, which is wrapped in
//! MULTI and EXEC if there are several, so that it is applied whole or not at all.

use std::ops::Range;

use super::{ClientId, Engine};
use crate::commands::Error;
use crate::config::Fsync;
use crate::protocol::encode_command;

/// A buffer that has grown past this is freed once it has been committed.
const KEPT_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Feed {
    bytes: Vec<u8>,
    /// The database that readers have selected, if all of them are known to have the same.
    db: Option<usize>,
    /// Where the open unit starts, and how many effects it has.
    unit_start: usize,
    unit_len: usize,
    /// The replies that vouch for the finished units.
    promises: Vec<(ClientId, Range<usize>)>,
}

impl Feed {
    /// Makes room for `count` effects in database `db`, to be appended to the result.
    #[inline]
    pub fn extend(&mut self, db: usize, count: usize) -> &mut Vec<u8> {
        if self.db.replace(db) != Some(db) {
            encode_command(&mut self.bytes, &["SELECT", itoa::Buffer::new().format(db)]);
        }
        self.unit_len += count;
        &mut self.bytes
    }

    /// Says whether the unit had any effect.
    #[inline]
    pub fn end_unit(&mut self) -> bool {
        if self.unit_len > 1 {
            let end = self.bytes.len();
            encode_command(&mut self.bytes, &["MULTI"]);
            let added = self.bytes.len() - end;
            self.bytes[self.unit_start..].rotate_right(added);
            encode_command(&mut self.bytes, &["EXEC"]);
        }
        self.unit_start = self.bytes.len();
        std::mem::take(&mut self.unit_len) > 0
    }

    #[inline]
    pub fn promise(&mut self, id: ClientId, reply: Range<usize>) {
        self.promises.push((id, reply));
    }

    /// The size of the effects that have yet to be committed.
    pub fn pending_bytes(&self) -> usize {
        self.bytes.len()
    }

    /// The whole units that have yet to be committed.
    pub fn finished(&self) -> &[u8] {
        &self.bytes[..self.unit_start]
    }

    #[inline]
    pub fn open_unit_bytes(&self) -> usize {
        self.bytes.len() - self.unit_start
    }

    pub fn has_open_unit(&self) -> bool {
        self.unit_len > 0
    }

    /// Call it, between commands, when a new reader starts here.
    pub fn forget_db(&mut self) {
        self.db = None;
    }
}

impl Engine {
    /// Call it when a log or a replica comes or goes.
    pub(super) fn update_feed(&mut self) {
        // A unit that was left open would be taken into the next one, however much later.
        self.effects.wanted = self.log_wants_effects()
            || self.replication.wants_effects()
            || self.feed.has_open_unit();
    }

    /// The server is stopping in the middle of a unit, so none of that unit may be passed on.
    pub(super) fn abandon_unit(&mut self) {
        self.feed.bytes.truncate(self.feed.unit_start);
        (self.feed.unit_len, self.effects.wanted) = (0, false);
    }

    /// Adds an effect that no command recorded.
    pub(super) fn emit(&mut self, db: usize, words: &[&[u8]]) {
        if self.effects.wanted {
            encode_command(self.feed.extend(db, 1), words);
        }
    }

    /// Adds what a data command did: what it recorded, or else the command itself if it wrote.
    #[inline]
    pub(super) fn emit_command(&mut self, db: usize, words: &[&[u8]], wrote: bool) {
        if self.effects.count > 0 {
            let count = std::mem::take(&mut self.effects.count);
            self.feed.extend(db, count).append(&mut self.effects.encoded);
            self.effects.encoded.shrink_to(KEPT_BYTES);
        } else if wrote {
            self.emit(db, words);
        }
    }

    /// Whether [`Engine::commit`], which must come before any reply is sent, would sync the log.
    #[inline]
    pub fn would_commit_slowly(&self) -> bool {
        let syncs = self.config.appendonly && self.config.appendfsync == Fsync::Always;
        syncs && self.feed.unit_start > 0
    }

    /// Hands the finished units to the replicas and the log. If the log cannot take them, the
    /// replies that would have vouched for them become errors.
    pub fn commit(&mut self) {
        if self.feed.unit_start == 0 {
            return;
        }
        let (mut bytes, end) =
            (std::mem::take(&mut self.feed.bytes), std::mem::take(&mut self.feed.unit_start));
        self.replicate(&bytes[..end]);
        if let Err(error) = self.append_to_log(&bytes[..end]) {
            self.break_promises(&error);
        }
        self.feed.promises.clear();
        bytes.drain(..end);
        if bytes.capacity() > KEPT_BYTES {
            bytes.shrink_to_fit();
        }
        self.feed.bytes = bytes;
    }

    #[cold]
    fn break_promises(&mut self, error: &Error) {
        while let Some((id, range)) = self.feed.promises.pop() {
            // Its running command counts on where its replies are, so they cannot be changed.
            if self.current == Some(id) {
                self.kill(id);
                continue;
            }
            self.stats.count_error(error.as_bytes());
            self.reply(id).replace(range, |reply| reply.error(error.as_bytes()));
        }
    }
}
