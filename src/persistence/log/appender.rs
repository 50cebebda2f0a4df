//! Appending to the log, and forcing it to disk on another thread.
//!
//! Bytes that a full disk refuses are kept and written later, so the file is always a prefix of
//! the history. A failed sync cannot be retried, because the system may have dropped the pages
//! that it could not write: the appender is then spoiled, and only a new base mends the log.

use std::fs::File;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, OnceLock};

use crate::persistence::disk;

/// Past this many refused bytes, a new base is cheaper than keeping them.
const MAX_KEPT_BYTES: usize = 256 << 20;

#[derive(Default)]
struct Shared {
    synced: AtomicU64,
    spoiled: OnceLock<io::Error>,
}

impl Shared {
    fn sync(&self, file: &File, offset: u64) {
        if self.synced.load(Ordering::Acquire) >= offset || self.spoiled.get().is_some() {
            return;
        }
        match disk::sync(file) {
            Ok(()) => _ = self.synced.fetch_max(offset, Ordering::Release),
            Err(error) => _ = self.spoiled.set(error),
        }
    }
}

/// Offsets count the bytes of all files, from where [`Appender::new`] was told to start.
pub struct Appender {
    file: Arc<File>,
    written: u64,
    /// The offset that the latest sync in the background will reach.
    requested: u64,
    refused: Vec<u8>,
    refusal: Option<io::Error>,
    /// The file before this one, with its end, until that is on disk.
    previous: Option<(Arc<File>, u64)>,
    syncer: Sender<(Arc<File>, u64)>,
    shared: Arc<Shared>,
}

impl Appender {
    pub fn new(file: File, offset: u64) -> io::Result<Appender> {
        let shared = Arc::new(Shared { synced: offset.into(), ..Shared::default() });
        let ((syncer, requests), theirs) = (channel::<(Arc<File>, u64)>(), Arc::clone(&shared));
        let work = move || requests.iter().for_each(|(file, offset)| theirs.sync(&file, offset));
        std::thread::Builder::new().name("log-sync".into()).spawn(work)?;
        Ok(Appender {
            file: file.into(),
            written: offset,
            requested: offset,
            refused: Vec::new(),
            refusal: None,
            previous: None,
            syncer,
            shared,
        })
    }

    /// Writes what was refused before, and then `bytes`. [`Appender::error`] tells how it went.
    pub fn append(&mut self, bytes: &[u8]) {
        if self.is_spoiled() {
            return;
        }
        let mut refused = std::mem::take(&mut self.refused);
        let (mut old, mut new) = (&refused[..], bytes);
        let outcome =
            disk::write(&self.file, &mut old).and_then(|()| disk::write(&self.file, &mut new));
        let old_written = refused.len() - old.len();
        self.written += (old_written + bytes.len() - new.len()) as u64;
        self.refusal = None;
        match outcome {
            Ok(()) => {}
            Err(error) if old.len() + new.len() > MAX_KEPT_BYTES => {
                _ = self.shared.spoiled.set(error);
            }
            Err(error) => {
                refused.drain(..old_written);
                refused.extend_from_slice(new);
                (self.refused, self.refusal) = (refused, Some(error));
            }
        }
    }

    pub fn error(&self) -> Option<&io::Error> {
        self.shared.spoiled.get().or(self.refusal.as_ref())
    }

    pub fn is_spoiled(&self) -> bool {
        self.shared.spoiled.get().is_some()
    }

    /// Goes on in another file. There must be no error.
    pub fn switch_to(&mut self, file: File) {
        self.request_sync();
        let previous = (std::mem::replace(&mut self.file, file.into()), self.written);
        if let Some(earlier) = self.previous.replace(previous) {
            _ = self.syncer.send(earlier);
        }
    }

    /// Syncs in the background and lets go of the files.
    pub fn close(self) {
        for file in self.previous.into_iter().chain([(self.file, self.written)]) {
            _ = self.syncer.send(file);
        }
    }

    /// Lets go of the previous file once it is on disk. The other thread closes it, because
    /// closing a file that has been removed waits while the system frees its blocks.
    pub fn tidy(&mut self) {
        let synced = self.synced();
        if let Some((file, end)) = self.previous.take_if(|previous| previous.1 <= synced) {
            _ = self.syncer.send((file, end));
        }
    }

    fn request_sync(&mut self) {
        self.requested = self.written;
        _ = self.syncer.send((Arc::clone(&self.file), self.written));
    }

    /// Starts a sync in the background, unless there is no need or one is running.
    pub fn start_sync(&mut self) {
        if self.synced() < self.written && !self.is_syncing() {
            self.request_sync();
        }
    }

    pub fn is_syncing(&self) -> bool {
        self.synced() < self.requested
    }

    pub fn sync_now(&mut self) {
        for (file, end) in self.previous.iter().chain([&(Arc::clone(&self.file), self.written)]) {
            self.shared.sync(file, *end);
        }
    }

    /// The offset after all that has been appended, written or not.
    pub fn end(&self) -> u64 {
        self.written + self.refused.len() as u64
    }

    pub fn refused_bytes(&self) -> usize {
        self.refused.len()
    }

    pub fn synced(&self) -> u64 {
        self.shared.synced.load(Ordering::Acquire)
    }
}
