//! The append-only log, in Redis's layout: a directory with a manifest, which names a base (a
//! snapshot) and the incremental files of commands that follow it.
//!
//! The manifest on disk always names files that hold a whole history. It is replaced by a rename,
//! and only after all that the new one names is on disk.

mod appender;
mod layout;
mod manifest;
mod note;
mod reader;
mod rewrite;

pub use appender::Appender;
pub use layout::{Found, Layout};
pub use manifest::Manifest;
pub use note::{last_note, note};
pub use reader::{Commands, Damage, cut_tail, read_commands, written_len};
pub use rewrite::Rewrite;

use std::fs::{self, File};
use std::io;

use super::disk::{self, Lock};
use super::dump::LogState;

/// A log that this server has claimed, whether or not it is being written.
pub struct Log {
    pub layout: Layout,
    /// Present while writes go to a file.
    pub appender: Option<Appender>,
    /// Present while the files that it names hold every write.
    whole: Option<Manifest>,
    /// The highest number that any part has had.
    sequence: u64,
    base_bytes: u64,
    /// Offsets: where the base's snapshot was taken, where the latest snapshot was, and where
    /// the last appender ended.
    start: u64,
    switched_at: u64,
    closed_at: u64,
    _lock: Lock,
}

impl Log {
    pub fn claim(layout: Layout) -> io::Result<Log> {
        Ok(Log {
            _lock: layout.lock()?,
            layout,
            appender: None,
            whole: None,
            sequence: 0,
            base_bytes: 0,
            start: 0,
            switched_at: 0,
            closed_at: 0,
        })
    }

    /// Takes stock of the files on disk.
    pub fn survey(&mut self, found: &Found) {
        let Some(manifest) = &found.manifest else { return };
        self.sequence = manifest.last_sequence();
        self.base_bytes = manifest.base.as_ref().map_or(0, |_| found.files[0].1);
        self.closed_at = found.bytes() - self.base_bytes;
        self.layout.remove_drafts();
    }

    /// Goes on where the surveyed log ends, if it has a file to append to.
    pub fn resume(&mut self, found: Found) -> io::Result<()> {
        if let Some(last) = found.manifest.as_ref().and_then(|manifest| manifest.increments.last())
        {
            let file = disk::reopen(&self.layout.path(last))?;
            self.appender = Some(Appender::new(file, self.closed_at)?);
            self.whole = found.manifest;
        }
        Ok(())
    }

    /// Stops writing. Only a new base makes the log whole again.
    pub fn close(&mut self) {
        (self.closed_at, self.whole) = (self.end(), None);
        if let Some(appender) = self.appender.take() {
            appender.close();
        }
    }

    pub fn is_whole(&self) -> bool {
        self.whole.is_some()
    }

    pub fn error(&self) -> Option<&io::Error> {
        self.appender.as_ref()?.error()
    }

    /// The offset after the last write. It never goes back, whatever becomes of the files.
    pub fn end(&self) -> u64 {
        self.appender.as_ref().map_or(self.closed_at, Appender::end)
    }

    pub fn base_bytes(&self) -> u64 {
        self.base_bytes
    }

    pub fn bytes(&self) -> u64 {
        self.base_bytes + self.end() - self.start
    }

    /// For a dump whose snapshot is taken now.
    pub fn state(&self) -> LogState {
        let live = self.whole.as_ref().filter(|_| self.error().is_none());
        let live_position = live.map(|manifest| layout::position(Some(manifest), self.bytes()));
        LogState { layout: self.layout.clone(), live_position }
    }

    /// The first step of a rewrite. [`Rewrite::prepare`] is next.
    pub fn plan_rewrite(&mut self) -> Rewrite {
        self.sequence += 1;
        Rewrite::new(self.layout.clone(), self.sequence, self.whole.clone())
    }

    /// Sends writes to the prepared file, from the moment of the new base's snapshot.
    pub fn switch(&mut self, rewrite: &Rewrite, file: File) -> io::Result<()> {
        if let Some(error) = self.error() {
            return Err(io::Error::new(error.kind(), error.to_string()));
        }
        match &mut self.appender {
            Some(appender) => appender.switch_to(file),
            None => self.appender = Some(Appender::new(file, self.closed_at)?),
        }
        (self.whole, self.switched_at) = (rewrite.interim.clone(), self.end());
        Ok(())
    }

    /// Follows the success of [`Rewrite::complete`].
    pub fn adopt(&mut self, rewrite: &Rewrite) {
        let base = fs::metadata(self.layout.path(&rewrite.base));
        (self.base_bytes, self.start) = (base.map_or(0, |base| base.len()), self.switched_at);
        self.whole = Some(rewrite.manifest());
    }
}
