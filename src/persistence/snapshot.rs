//! Carrying a snapshot from the keyspace to a thread that writes it.
//!
//! The main thread encodes small values into batches, which costs about as much as copying them,
//! and passes on cheap clones of large ones. The walk pauses while the queue between the two
//! threads is full, so a snapshot's memory is that queue, plus the pages that writes have
//! copied from the large values in it.

use std::io::{self, BufWriter, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::rdb::{self, Version, Writer};
use super::thin;
use crate::base::memory;
use crate::keyspace::{Among, Entry, Keyspace, Sink, Value, ValueRef};

const BATCH_BYTES: usize = 64 << 10;

/// The walk waits while this many batches and large values are queued.
const QUEUE_LEN: usize = 64;

/// Entries that are loaded together when there is no walk to do so.
const ENTRIES_AHEAD: usize = 32;

/// What a snapshot holds besides the keys, and how it is written.
pub struct Plan {
    pub aux: Vec<(&'static str, String)>,
    pub functions: Vec<Vec<u8>>,
    pub compress: bool,
    /// Whether thin bitmaps follow the RDB as commands.
    pub thin_as_commands: bool,
}

static HELD_BYTES: AtomicUsize = AtomicUsize::new(0);

/// About how much memory is in use only until snapshots have written it. Evicting a key that a
/// snapshot is owed frees nothing yet, so a limit that counted this would evict on and on.
#[inline]
pub fn held_bytes() -> usize {
    HELD_BYTES.load(Relaxed)
}

/// A share of [`held_bytes`], for as long as it lives.
struct Held(usize);

impl Held {
    fn new(bytes: usize) -> Held {
        HELD_BYTES.fetch_add(bytes, Relaxed);
        Held(bytes)
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        HELD_BYTES.fetch_sub(self.0, Relaxed);
    }
}

struct Large {
    db: usize,
    key: Vec<u8>,
    value: Value,
    deadline_ms: Option<i64>,
    _held: Held,
}

enum Message {
    /// Encoded entries, which start by selecting their database.
    Batch {
        records: Vec<u8>,
        _held: Held,
    },
    Large(Large),
    /// Without this, a queue that closes means that the snapshot was abandoned.
    End,
}

#[derive(Default)]
struct Shared {
    queued: AtomicUsize,
    keys_taken: AtomicUsize,
    /// The snapshot was cancelled or has failed.
    abandoned: AtomicBool,
    /// Keys come from the walk just now, rather than from a write that is about to change them.
    is_stepping: AtomicBool,
}

impl Shared {
    fn has_room(&self) -> bool {
        self.queued.load(Relaxed) < QUEUE_LEN || self.abandoned.load(Relaxed)
    }

    fn check(&self) -> io::Result<()> {
        if self.abandoned.load(Relaxed) { Err(cancelled()) } else { Ok(()) }
    }
}

fn cancelled() -> io::Error {
    io::Error::other("the snapshot was cancelled")
}

/// The main thread's end of the queue.
struct Encoder {
    queue: Sender<Message>,
    shared: Arc<Shared>,
    batch: Vec<u8>,
    /// The database that the batch has selected.
    db: Option<usize>,
    keys_taken: usize,
}

impl Encoder {
    fn send(&mut self, message: Message) {
        self.shared.queued.fetch_add(1, Relaxed);
        self.shared.keys_taken.store(self.keys_taken, Relaxed);
        // A writer that has gone has its own error to report.
        _ = self.queue.send(message);
    }

    fn send_batch(&mut self) {
        let records = std::mem::take(&mut self.batch);
        self.db = None;
        self.send(Message::Batch { _held: Held::new(records.capacity()), records });
    }
}

impl Sink for Encoder {
    fn take(&mut self, db: usize, entry: Entry) {
        if self.shared.abandoned.load(Relaxed) {
            return;
        }
        self.keys_taken += 1;
        let (key, deadline_ms) = (entry.key(), entry.deadline_ms());
        if let Some(value) = entry.stored().filter(|value| rdb::is_large(value)) {
            let is_shared = self.shared.is_stepping.load(Relaxed);
            let _held = Held::new(if is_shared { 0 } else { value.heap_bytes() });
            let large = Large { db, key: key.into(), value: value.clone(), deadline_ms, _held };
            return self.send(Message::Large(large));
        }
        if self.db.replace(db) != Some(db) {
            self.batch.reserve((BATCH_BYTES + BATCH_BYTES / 4).saturating_sub(self.batch.len()));
            rdb::encode_select(&mut self.batch, db);
        }
        rdb::encode_entry(&mut self.batch, key, entry.value(), deadline_ms);
        if self.batch.len() >= BATCH_BYTES {
            self.send_batch();
        }
    }
}

impl Drop for Encoder {
    fn drop(&mut self) {
        self.send_batch();
    }
}

/// The writer's end of the queue.
pub struct Contents {
    plan: Plan,
    version: Version,
    /// For each database, its keys and those of them with deadlines.
    sizes: Vec<(usize, usize)>,
    queue: Receiver<Message>,
    shared: Arc<Shared>,
}

/// Lets a cancellation in between the pieces of even the largest value.
struct Yielding<'a> {
    out: &'a mut dyn Write,
    shared: &'a Shared,
}

impl Write for Yielding<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.shared.check()?;
        // Where the two threads share a core, clients should not wait out a whole time slice.
        thread::yield_now();
        self.out.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

impl Contents {
    /// Writes the snapshot as its keys arrive, and flushes `out`.
    pub fn write_to(self, out: &mut dyn Write) -> io::Result<()> {
        let Contents { plan, version, sizes, queue, shared } = self;
        let mut writer = Writer::new(Yielding { out, shared: &shared }, version, plan.compress);
        plan.aux.iter().try_for_each(|(name, value)| writer.aux(name, value.as_bytes()))?;
        plan.functions.iter().try_for_each(|source| writer.function(source))?;
        for (db, &(keys, with_deadlines)) in sizes.iter().enumerate().filter(|(_, s)| s.0 > 0) {
            writer.select(db)?;
            writer.sizes(keys, with_deadlines)?;
        }
        let mut postponed = Vec::new();
        loop {
            let message = queue.recv().map_err(|_| cancelled())?;
            shared.check()?;
            match message {
                Message::Batch { records, .. } => writer.batch(&records)?,
                Message::Large(large) => match large.value.view() {
                    ValueRef::Str(string)
                        if plan.thin_as_commands
                            && thin::is_thin(&large.key, string, plan.compress) =>
                    {
                        postponed.push(large);
                    }
                    value => {
                        writer.select(large.db)?;
                        writer.entry(&large.key, value, large.deadline_ms)?;
                    }
                },
                Message::End => break,
            }
            shared.queued.fetch_sub(1, Relaxed);
        }
        let (mut out, mut selected) =
            (BufWriter::with_capacity(BATCH_BYTES, writer.finish()?), None);
        for Large { db, key, value, deadline_ms, .. } in postponed {
            if selected.replace(db) != Some(db) {
                thin::write_select(&mut out, db)?;
            }
            let ValueRef::Str(string) = value.view() else { unreachable!("only strings are thin") };
            thin::write(&mut out, &key, string, deadline_ms)?;
        }
        out.flush()
    }
}

/// A snapshot on its way. Dropping it abandons it without waiting for its thread.
pub struct Snapshot {
    /// Present until every key has been sent.
    queue: Option<Sender<Message>>,
    shared: Arc<Shared>,
    thread: Option<JoinHandle<io::Result<()>>>,
    keys: usize,
    is_walking: bool,
}

/// Runs on the snapshot's thread: opens the destination, and finishes it.
pub trait Job: FnOnce(Contents) -> io::Result<()> + Send + 'static {}

impl<F: FnOnce(Contents) -> io::Result<()> + Send + 'static> Job for F {}

impl Snapshot {
    fn spawn(keyspace: &Keyspace, plan: Plan, job: impl Job) -> io::Result<(Snapshot, Encoder)> {
        let ((sender, queue), shared) = (channel(), Arc::<Shared>::default());
        let dbs = keyspace.dbs().iter();
        let has_field_deadlines = dbs.clone().any(|db| db.hashes_with_deadlines() > 0);
        let version = if has_field_deadlines { Version::FieldDeadlines } else { Version::Plain };
        let sizes: Vec<_> =
            dbs.map(|db| (db.table.len(Among::All), db.table.len(Among::Expiring))).collect();
        let keys = sizes.iter().map(|sizes| sizes.0).sum();
        let contents = Contents { plan, version, sizes, queue, shared: Arc::clone(&shared) };
        let thread = thread::Builder::new().name("snapshot".into()).spawn(move || {
            let shared = Arc::clone(&contents.shared);
            let outcome = job(contents);
            shared.abandoned.store(true, Relaxed);
            memory::settle();
            outcome
        })?;
        let encoder = Encoder {
            queue: sender.clone(),
            shared: Arc::clone(&shared),
            batch: Vec::new(),
            db: None,
            keys_taken: 0,
        };
        let (queue, thread) = (Some(sender), Some(thread));
        Ok((Snapshot { queue, shared, thread, keys, is_walking: false }, encoder))
    }

    /// Starts a walk, which [`Snapshot::advance`] carries on. No other walk may be running.
    pub fn start(keyspace: &mut Keyspace, plan: Plan, job: impl Job) -> io::Result<Snapshot> {
        let (mut snapshot, encoder) = Snapshot::spawn(keyspace, plan, job)?;
        snapshot.is_walking = true;
        keyspace.start_snapshot(Box::new(encoder));
        Ok(snapshot)
    }

    /// Takes a whole snapshot while nothing else runs. That needs no walk, so one may be running.
    pub fn take_now(keyspace: &Keyspace, plan: Plan, job: impl Job) -> io::Result<()> {
        let (mut snapshot, mut encoder) = Snapshot::spawn(keyspace, plan, job)?;
        let mut ahead = Vec::new();
        for (number, db) in keyspace.dbs().iter().enumerate() {
            let mut entries = db.table.iter().map(Entry::prefetched).peekable();
            while entries.peek().is_some() {
                snapshot.wait_for_room();
                ahead.extend(entries.by_ref().take(ENTRIES_AHEAD));
                ahead.drain(..).for_each(|entry| encoder.take(number, entry));
            }
        }
        drop(encoder);
        snapshot.end();
        snapshot.join()
    }

    fn wait_for_room(&self) {
        while !self.shared.has_room() {
            thread::sleep(Duration::from_micros(100));
        }
    }

    fn end(&mut self) {
        _ = self.queue.take().map(|queue| queue.send(Message::End));
    }

    fn join(&mut self) -> io::Result<()> {
        self.thread.take().map_or(Ok(()), |thread| thread.join().expect("the writer never panics"))
    }

    /// Walks on by a few dozen keys, if the writer keeps up. Says whether it did.
    pub fn advance(&mut self, keyspace: &mut Keyspace) -> bool {
        let may_walk = self.is_walking && self.shared.has_room();
        self.shared.is_stepping.store(true, Relaxed);
        if may_walk && keyspace.advance_snapshot(ENTRIES_AHEAD) {
            self.is_walking = false;
            self.end();
        }
        self.shared.is_stepping.store(false, Relaxed);
        may_walk
    }

    /// Whether the walk is over and the writer is done.
    pub fn is_finished(&self) -> bool {
        !self.is_walking && self.thread.as_ref().is_none_or(JoinHandle::is_finished)
    }

    /// Does what is left, and gives the outcome.
    pub fn finish(mut self, keyspace: &mut Keyspace) -> io::Result<()> {
        while self.is_walking {
            self.wait_for_room();
            self.advance(keyspace);
        }
        self.join()
    }

    /// Abandons the snapshot and waits for its thread. Says whether that had got too far to stop,
    /// and has succeeded.
    pub fn cancel(&mut self) -> bool {
        self.abandon();
        self.thread.is_some() && self.join().is_ok()
    }

    /// Tells the writer to give up. The walk must still be advanced to its end, which is quick.
    pub fn abandon(&mut self) {
        self.shared.abandoned.store(true, Relaxed);
        // The writer looks at the flag before each message, this one included.
        self.end();
    }

    /// Keys taken so far, and in all.
    pub fn progress(&self) -> (usize, usize) {
        (self.shared.keys_taken.load(Relaxed), self.keys)
    }
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        self.abandon();
    }
}
