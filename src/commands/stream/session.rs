//! One consumer's dealings with its group during a read or a claim, and their record in the log.
//!
//! What these commands do depends on the time, so each change is logged as a command that states
//! its outcome. The forms are ones that Redis 7.2 also replays.

use smallvec::SmallVec;

use crate::commands::{Context, Effects, Error, Result};
use crate::keyspace::{Guard, Keyspace};
use crate::protocol::Reply;
use crate::types::stream::{Delivery, Entries, Group, Id, IdText, Name, Stream};

/// What a command's arguments name.
#[derive(Clone, Copy)]
pub struct GroupPath<'a> {
    pub key: &'a [u8],
    pub group: &'a [u8],
}

impl<'a> GroupPath<'a> {
    #[inline]
    pub fn read(self, db: &Keyspace) -> Result<Option<(&Group, &Entries)>> {
        let stream = db.read::<Stream>(self.key)?;
        Ok(stream.and_then(|stream| Some((stream.group(self.group)?, stream.entries()))))
    }

    /// Opens the stream if it has the group. As in Redis, WATCH ignores changes to a group.
    #[inline]
    pub fn write(self, db: &'a mut Keyspace) -> Result<Option<Guard<'a, Stream>>> {
        let mut stream = db.write::<Stream>(self.key, "")?;
        stream.iter_mut().for_each(Guard::quiet);
        Ok(stream.filter(|stream| stream.group(self.group).is_some()))
    }

    /// The group, in a stream that is known to have it.
    #[inline]
    pub fn within(self, stream: &mut Stream) -> (&mut Group, &Entries) {
        stream.group_mut(self.group).expect("the group was just found")
    }

    /// The error for when either the key or the group is missing.
    #[cold]
    pub fn missing(self, suffix: &str) -> Error {
        let (key, group, suffix) = (self.key, self.group, suffix.as_bytes());
        [b"NOGROUP No such key '", key, b"' or consumer group '", group, b"'", suffix]
            .concat()
            .into()
    }

    /// The error for when the stream exists.
    #[cold]
    pub fn missing_group(self) -> Error {
        let (key, group) = (self.key, self.group);
        [b"NOGROUP No such consumer group '", group, b"' for key name '", key, b"'"].concat().into()
    }
}

pub struct Session<'a> {
    pub group: &'a mut Group,
    pub entries: &'a Entries,
    pub consumer: Name,
    pub now_ms: i64,
    path: GroupPath<'a>,
    log: &'a mut Effects,
    changed: bool,
    /// Ids that are logged together at the end, lest each one repeat the names of key, group and consumer.
    claimed: SmallVec<Id, 4>,
    forgotten: Vec<Id>,
}

impl Session<'_> {
    /// Runs `work` for a consumer, which is created if need be, of a group that is known to exist.
    #[inline]
    pub fn run<R>(
        ctx: &mut Context,
        path: GroupPath,
        consumer: &[u8],
        work: impl FnOnce(&mut Session, &mut Reply) -> R,
    ) -> R {
        let now_ms = ctx.db.now_ms();
        let mut stream = path.write(ctx.db).ok().flatten().expect("the group was just found");
        let (group, entries) = path.within(&mut stream);
        let (name, is_new) = group.see_consumer(consumer, now_ms);
        if is_new {
            ctx.log.record(&[b"XGROUP", b"CREATECONSUMER", path.key, path.group, consumer]);
        }
        let mut session = Session {
            group,
            entries,
            consumer: name,
            now_ms,
            path,
            log: ctx.log,
            changed: is_new,
            claimed: SmallVec::new(),
            forgotten: Vec::new(),
        };
        let result = work(&mut session, ctx.reply);
        if !session.claimed.is_empty() || !session.forgotten.is_empty() {
            session.log_claims();
        }
        let Session { changed, .. } = session;
        stream.changed(changed);
        if is_new {
            stream.set_event("xgroup-createconsumer");
        }
        result
    }

    /// A delivery to this consumer, now.
    #[inline]
    pub fn delivery(&self, count: u64) -> Delivery {
        Delivery { consumer: self.consumer.clone(), time_ms: self.now_ms, count }
    }

    #[inline]
    pub fn mark_active(&mut self) {
        let consumer = self.group.consumer_mut(&self.consumer).expect("the consumer was just seen");
        consumer.active_ms = Some(self.now_ms);
    }

    /// Makes one entry pending, and logs that.
    pub fn deliver(&mut self, id: Id, delivery: Delivery) {
        self.changed = true;
        self.claimed.extend(self.log.wanted.then_some(id));
        self.group.deliver(id, delivery);
    }

    /// Drops a deleted entry from the pending list, and logs that.
    pub fn forget(&mut self, id: Id) {
        if self.group.acknowledge(id).is_some() {
            self.changed = true;
            self.forgotten.extend(self.log.wanted.then_some(id));
        }
    }

    fn log_claims(&mut self) {
        let outcome =
            |&id: &Id| self.group.delivery(id).map(|last| ((last.time_ms, last.count), id));
        let mut claims: SmallVec<_, 4> = self.claimed.iter().filter_map(outcome).collect();
        claims.sort_unstable();
        claims.dedup();
        for alike in claims.chunk_by(|a, b| a.0 == b.0) {
            let ((time_ms, count), _) = alike[0];
            self.log_deliveries(alike.iter().map(|&(_, id)| id), time_ms, count);
        }
        if !self.forgotten.is_empty() {
            let ids: Vec<IdText> = self.forgotten.iter().map(|id| id.text()).collect();
            let head = [b"XACK", self.path.key, self.path.group].into_iter();
            self.log.record(&head.chain(ids.iter().map(|id| &**id)).collect::<Vec<_>>());
        }
    }

    #[inline]
    pub fn log_deliveries(&mut self, ids: impl Iterator<Item = Id>, time_ms: i64, count: u64) {
        self.changed = true;
        if !self.log.wanted {
            return;
        }
        let ids: SmallVec<IdText, 4> = ids.map(Id::text).collect();
        let [mut time_text, mut count_text] = [itoa::Buffer::new(); 2];
        let (time, count) = (time_text.format(time_ms), count_text.format(count));
        let mut words = SmallVec::<&[u8], 16>::new();
        words.extend([b"XCLAIM", self.path.key, self.path.group, &self.consumer, b"0"]);
        words.extend(ids.iter().map(|id| &**id));
        words.extend(["TIME", time, "RETRYCOUNT", count, "FORCE", "JUSTID"].map(str::as_bytes));
        self.log.record(&words);
    }

    #[inline]
    pub fn log_progress(&mut self) {
        self.changed = true;
        if !self.log.wanted {
            return;
        }
        let (GroupPath { key, group }, progress) = (self.path, self.group.progress);
        let (id, mut read) = (progress.last_delivered_id.text(), itoa::Buffer::new());
        // A counter that has run past what ENTRIESREAD takes is logged as unknown.
        let read = read.format(progress.entries_read.map_or(-1, |read| (read as i64).max(-1)));
        self.log.record(&[b"XGROUP", b"SETID", key, group, &id, b"ENTRIESREAD", read.as_bytes()]);
    }
}

/// The delivery count after one more, which stays within what RETRYCOUNT takes.
#[inline]
pub fn one_more(count: u64) -> u64 {
    count.saturating_add(1).min(i64::MAX as u64)
}
