//! The names of the log's files, and finding those that exist.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use super::manifest::{Manifest, Part};
use crate::config::Config;
use crate::persistence::disk::{self, Draft, Lock};

#[derive(Clone)]
pub struct Layout {
    pub dir: PathBuf,
    /// The directory joined with the start of every file's name.
    stem: PathBuf,
    /// Where Redis before version 7 kept the whole log.
    single_file: PathBuf,
}

/// A log on disk.
pub struct Found {
    /// `None` for a single file of the old kind.
    pub manifest: Option<Manifest>,
    /// In the order of replay. There is at least one.
    pub files: Vec<(PathBuf, u64)>,
    pub modified: SystemTime,
}

impl Found {
    pub fn bytes(&self) -> u64 {
        self.files.iter().map(|file| file.1).sum()
    }

    pub fn position(&self) -> String {
        position(self.manifest.as_ref(), self.bytes())
    }

    /// The directory, or the single file.
    pub fn place(&self) -> &Path {
        let first = &self.files[0].0;
        first.parent().filter(|_| self.manifest.is_some()).unwrap_or(first)
    }

    /// Whether a crash can leave this file torn: it is the one that was being appended to. A
    /// rewrite names the next file in the manifest a moment before writes turn to it.
    pub fn may_be_torn(&self, index: usize) -> bool {
        let has_base = self.manifest.as_ref().is_some_and(|manifest| manifest.base.is_some());
        !(index == 0 && has_base) && self.files[index + 1..].iter().all(|file| file.1 == 0)
    }
}

/// Names where a log ends. It changes with every write.
pub(super) fn position(manifest: Option<&Manifest>, bytes: u64) -> String {
    let first = manifest.and_then(|manifest| manifest.parts().next());
    format!("{}:{bytes}", first.map_or(0, |part| part.sequence))
}

fn is_draft(name: &OsString) -> bool {
    name.as_encoded_bytes().ends_with(Draft::SUFFIX.as_bytes())
}

impl Layout {
    pub fn new(config: &Config) -> Layout {
        let (dir, name) = (config.dir.join(&config.appenddirname), &config.appendfilename);
        Layout { stem: dir.join(name), dir, single_file: config.dir.join(name) }
    }

    pub fn manifest(&self) -> PathBuf {
        disk::with_suffix(&self.stem, ".manifest")
    }

    pub fn ledger(&self) -> PathBuf {
        disk::with_suffix(&self.stem, ".ledger")
    }

    pub fn path(&self, part: &Part) -> PathBuf {
        self.dir.join(&part.name)
    }

    pub(super) fn part(&self, sequence: u64, ending: &str) -> Part {
        let mut name = self.stem.file_name().unwrap_or_default().to_owned();
        name.push(format!(".{sequence}.{ending}"));
        Part { name, sequence }
    }

    /// Makes the directory if need be, and claims the log.
    pub(super) fn lock(&self) -> io::Result<Lock> {
        disk::create_dir(&self.dir)?;
        Lock::take(&self.stem)
    }

    /// The files in the directory that are named as parts of this log or as drafts of them.
    fn numbered_files(&self) -> Vec<OsString> {
        let stem = self.stem.file_name().unwrap_or_default().as_encoded_bytes();
        let is_numbered = |name: &OsString| {
            let rest = str::from_utf8(name.as_encoded_bytes().strip_prefix(stem)?).ok()?;
            let (number, ending) = rest.strip_prefix('.')?.split_once('.')?;
            let ending = ending.strip_suffix(Draft::SUFFIX).unwrap_or(ending);
            number.parse::<u64>().ok()?;
            ["base.rdb", "base.aof", "incr.aof"].contains(&ending).then_some(())
        };
        let entries = fs::read_dir(&self.dir).into_iter().flatten().flatten();
        entries.map(|entry| entry.file_name()).filter(|name| is_numbered(name).is_some()).collect()
    }

    /// Removes the parts that `manifest`, which is on disk, has no use for.
    pub(super) fn remove_all_but(&self, manifest: &Manifest) {
        for name in self.numbered_files() {
            if manifest.parts().all(|part| part.name != name) {
                _ = fs::remove_file(self.dir.join(name));
            }
        }
    }

    /// Removes the unfinished parts that a crash has left.
    pub(super) fn remove_drafts(&self) {
        for name in self.numbered_files().into_iter().filter(is_draft) {
            _ = fs::remove_file(self.dir.join(name));
        }
    }

    /// Moves a single file of the old kind out of the way, now that a manifest takes its place.
    pub(super) fn retire_single_file(&self) -> io::Result<()> {
        if !self.single_file.is_file() {
            return Ok(());
        }
        disk::rename(&self.single_file, &disk::unused_name(&self.stem, "imported"))
    }

    pub fn find(&self) -> Result<Option<Found>, String> {
        let path = self.manifest();
        let unreadable = |path: &Path, why: &dyn std::fmt::Display| {
            format!(
                "cannot read {}: {why}. Restore it from a backup, or move {} away to start \
                 without the log",
                path.display(),
                self.dir.display()
            )
        };
        let text = disk::if_found(fs::read(&path)).map_err(|error| unreadable(&path, &error))?;
        let manifest = text.map(|text| Manifest::parse(&text)).transpose();
        let manifest = manifest.map_err(|why| unreadable(&path, &why))?;
        let paths = match &manifest {
            Some(manifest) => manifest.parts().map(|part| self.path(part)).collect(),
            None if self.single_file.is_file() => vec![self.single_file.clone()],
            None if self.has_lost_its_manifest() => {
                return Err(unreadable(&path, &"it is missing, though the log's files are there"));
            }
            None => return Ok(None),
        };
        let mut found = Found { manifest, files: Vec::new(), modified: SystemTime::UNIX_EPOCH };
        for path in paths {
            let facts = fs::metadata(&path).and_then(|file| Ok((file.len(), file.modified()?)));
            let (len, modified) = facts.map_err(|error| unreadable(&path, &error))?;
            found.modified = found.modified.max(modified);
            found.files.push((path, len));
        }
        Ok(Some(found))
    }

    /// A first manifest is drafted before its parts take their names, so parts with no draft
    /// beside them are not what a crash leaves.
    fn has_lost_its_manifest(&self) -> bool {
        !disk::with_suffix(&self.manifest(), Draft::SUFFIX).exists()
            && !self.numbered_files().iter().all(is_draft)
    }
}
