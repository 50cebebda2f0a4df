//! The steps on disk by which the log gets a new base.
//!
//! Writes that follow the base's snapshot go to a new incremental file. If the log is whole, that
//! file joins the manifest first, so the log stays whole throughout. If it is not (it was off, a
//! sync failed, or the data was replaced), the file stays a draft until the base is ready.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;

use super::manifest::Part;
use super::{Layout, Manifest};
use crate::persistence::disk::{self, Draft};
use crate::persistence::dump::Ledger;
use crate::persistence::snapshot::Contents;

#[derive(Clone)]
pub struct Rewrite {
    layout: Layout,
    pub(super) base: Part,
    increment: Part,
    /// The manifest that keeps the log whole meanwhile, if it is whole.
    pub(super) interim: Option<Manifest>,
}

impl Rewrite {
    /// No earlier attempt may have had this `sequence`: one that failed may yet be on disk.
    pub(super) fn new(layout: Layout, sequence: u64, whole: Option<Manifest>) -> Rewrite {
        let (base, increment) =
            (layout.part(sequence, "base.rdb"), layout.part(sequence, "incr.aof"));
        let mut interim = whole;
        interim.iter_mut().for_each(|manifest| manifest.increments.push(increment.clone()));
        Rewrite { layout, base, increment, interim }
    }

    /// Whether the log lacks writes until this is done.
    pub fn is_needed(&self) -> bool {
        self.interim.is_none()
    }

    /// What the manifest is once the rewrite is done.
    pub fn manifest(&self) -> Manifest {
        Manifest { base: Some(self.base.clone()), increments: vec![self.increment.clone()] }
    }

    fn draft_of_increment(&self) -> PathBuf {
        disk::with_suffix(&self.layout.path(&self.increment), Draft::SUFFIX)
    }

    /// Makes the new incremental file. If the log is whole this syncs, and so takes a while.
    pub fn prepare(&self) -> io::Result<File> {
        let Some(manifest) = &self.interim else { return disk::create(&self.draft_of_increment()) };
        let file = disk::create(&self.layout.path(&self.increment))?;
        disk::sync(&file)?;
        Draft::with(&self.layout.manifest(), manifest.render().as_bytes())?.publish()?;
        Ok(file)
    }

    /// Writes the base and makes it the log's start. Runs on the snapshot's thread.
    pub fn complete(&self, contents: Contents, dump: PathBuf) -> io::Result<()> {
        self.publish(contents).inspect_err(|_| _ = fs::remove_file(self.draft_of_increment()))?;
        self.layout.remove_all_but(&self.manifest());
        if self.is_needed() {
            self.layout.retire_single_file()?;
            Ledger::read(self.layout.ledger(), dump)?.adopt_dump()?;
        }
        Ok(())
    }

    fn publish(&self, contents: Contents) -> io::Result<()> {
        let mut base = Draft::new(&self.layout.path(&self.base))?;
        contents.write_to(&mut base)?;
        let manifest = Draft::with(&self.layout.manifest(), self.manifest().render().as_bytes())?;
        let outcome = base.publish().and_then(|()| match self.interim {
            Some(_) => Ok(()),
            None => disk::rename(&self.draft_of_increment(), &self.layout.path(&self.increment)),
        });
        let outcome = outcome.and_then(|()| manifest.publish());
        // After a failure the manifest may have been replaced all the same.
        let is_unused = || {
            let text = disk::if_found(fs::read(self.layout.manifest()));
            text.is_ok_and(|text| text != Some(self.manifest().render().into_bytes()))
        };
        if outcome.is_err() && is_unused() {
            _ = fs::remove_file(self.layout.path(&self.base));
            if self.interim.is_none() {
                _ = fs::remove_file(self.layout.path(&self.increment));
            }
        }
        outcome
    }
}
