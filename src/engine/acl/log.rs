//! The record of refusals that ACL LOG shows.

use std::collections::VecDeque;

use super::selector::Reason;
use crate::protocol::Reply;

/// A refusal is counted with a like one that is this recent, and this near the top.
const GROUPING_MS: i64 = 60_000;
const GROUPING_DEPTH: usize = 10;

/// The most that is kept of a key's, channel's or user's name.
const NAME_BYTES: usize = 4096;

#[derive(PartialEq, Eq)]
pub struct Refusal {
    reason: Reason,
    context: &'static str,
    object: Vec<u8>,
    user: Vec<u8>,
}

impl Refusal {
    pub fn new(reason: Reason, context: &'static str, object: &[u8], user: &[u8]) -> Refusal {
        let kept = |name: &[u8]| name[..name.len().min(NAME_BYTES)].into();
        Refusal { reason, context, object: kept(object), user: kept(user) }
    }
}

struct Entry {
    refusal: Refusal,
    client: String,
    count: i64,
    number: i64,
    created_ms: i64,
    updated_ms: i64,
}

#[derive(Default)]
pub struct Log {
    /// Newest first.
    entries: VecDeque<Entry>,
    next_number: i64,
    /// By [`Reason`].
    pub totals: [u64; 4],
}

impl Log {
    pub fn add(&mut self, refusal: Refusal, client: String, now_ms: i64, max_len: usize) {
        self.totals[refusal.reason as usize] += 1;
        let is_like =
            |old: &Entry| old.refusal == refusal && now_ms - old.updated_ms <= GROUPING_MS;
        let like = self.entries.iter().take(GROUPING_DEPTH).position(is_like);
        let (count, number, created_ms) = match like.and_then(|at| self.entries.remove(at)) {
            Some(old) => (old.count + 1, old.number, old.created_ms),
            None => {
                self.next_number += 1;
                (1, self.next_number - 1, now_ms)
            }
        };
        self.entries.push_front(Entry {
            refusal,
            client,
            count,
            number,
            created_ms,
            updated_ms: now_ms,
        });
        self.entries.truncate(max_len);
    }

    pub fn clear(&mut self) {
        self.entries.clear();
    }

    pub fn write(&self, reply: &mut Reply, most: usize, now_ms: i64) {
        reply.array(self.entries.len().min(most));
        for entry in self.entries.iter().take(most) {
            let Refusal { reason, context, object, user } = &entry.refusal;
            reply.map(10);
            reply.bulk("count");
            reply.int(entry.count);
            for (name, text) in [
                ("reason", ["auth", "command", "key", "channel"][*reason as usize].as_bytes()),
                ("context", context.as_bytes()),
                ("object", object),
                ("username", user),
            ] {
                reply.bulk(name);
                reply.bulk(text);
            }
            reply.bulk("age-seconds");
            reply.double((now_ms - entry.updated_ms) as f64 / 1000.0);
            reply.bulk("client-info");
            reply.bulk(entry.client.trim_end());
            for (name, number) in [
                ("entry-id", entry.number),
                ("timestamp-created", entry.created_ms),
                ("timestamp-last-updated", entry.updated_ms),
            ] {
                reply.bulk(name);
                reply.int(number);
            }
        }
    }
}
