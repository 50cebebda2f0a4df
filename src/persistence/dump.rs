//! The snapshot file, and what is known of how it relates to the log.
//!
//! A *ledger* beside the log's manifest has lines of two kinds:
//!
//! ```text
//! dump <name> <fingerprint>   the log holds all that this dump does
//! covered <name> <position>   the dump of this name holds all that the log does up to here
//! ```
//!
//! It is only ever a short cut: where it says nothing, start-up compares the data.

use std::fs::{self, File};
use std::io::{self, BufReader};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::disk::{self, Draft};
use super::log::{Found, Layout};
use super::rdb::{Loader, Record};
use super::snapshot::Contents;
use crate::base::number::parse_i64;
use crate::config::Config;

const HEADING: &str = "# How snapshot files relate to this log. Written by Tessera.";

/// A slower save is taken for a copy, which costs a comparison of the data and loses none.
const SLOWEST_SAVE_BYTES_PER_SECOND: u64 = 1 << 20;

/// Tells one dump from another by its length and its two ends, which hold its time and checksum.
fn fingerprint(path: &Path) -> io::Result<String> {
    let file = File::open(path)?;
    let len = file.metadata()?.len();
    let end_len = len.min(4096);
    let mut ends = vec![0; 2 * end_len as usize];
    let (head, tail) = ends.split_at_mut(end_len as usize);
    file.read_exact_at(head, 0)?;
    file.read_exact_at(tail, len - end_len)?;
    Ok(format!("{len}-{:x}", xxhash_rust::xxh3::xxh3_64(&ends)))
}

fn unix_seconds(time: SystemTime) -> i64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs() as i64
}

/// When its snapshot was taken, in Unix seconds, if the file is an RDB that says so.
fn recorded_seconds(path: &Path, config: &Config) -> io::Result<Option<i64>> {
    if let Ok(mut loader) = Loader::new(BufReader::new(File::open(path)?), config) {
        while let Ok(Some(Record::Aux { name, value })) = loader.read() {
            if name == b"ctime" {
                return Ok(parse_i64(value));
            }
        }
    }
    Ok(None)
}

/// Whether the dump was made after `time`. A copy has a new date, so its own record must agree.
pub fn is_later_than(path: &Path, time: SystemTime, config: &Config) -> io::Result<bool> {
    Ok(fs::metadata(path)?.modified()? > time
        && recorded_seconds(path, config)?.is_none_or(|made| made >= unix_seconds(time)))
}

/// Whether a file's date is too long after its snapshot to be that of the save.
fn is_dated_by_a_copy(path: &Path, config: &Config) -> io::Result<bool> {
    let file = fs::metadata(path)?;
    let saving_seconds = 2 + (file.len() / SLOWEST_SAVE_BYTES_PER_SECOND) as i64;
    let latest_start = unix_seconds(file.modified()?) - saving_seconds;
    Ok(recorded_seconds(path, config)?.is_some_and(|made| made < latest_start))
}

/// Whether dates show that the log went on after the dump was saved. A copy's dates show
/// nothing: they make a log that was given up long ago look new.
pub fn is_outlived_by(path: &Path, log: &Found, config: &Config) -> io::Result<bool> {
    Ok(!is_later_than(path, log.modified, config)?
        && !is_dated_by_a_copy(path, config)?
        && !is_dated_by_a_copy(&log.files[0].0, config)?)
}

/// The ledger, as it concerns one dump.
pub struct Ledger {
    path: PathBuf,
    dump: PathBuf,
    /// The dump's file name, as one word.
    name: String,
    lines: Option<Vec<String>>,
}

impl Ledger {
    pub fn read(path: PathBuf, dump: PathBuf) -> io::Result<Ledger> {
        let lines = disk::if_found(fs::read(&path))?
            .map(|text| String::from_utf8_lossy(&text).lines().map(String::from).collect());
        let name = dump.file_name().unwrap_or_default().as_encoded_bytes().escape_ascii();
        Ok(Ledger { path, name: name.to_string().replace(' ', "\\x20"), dump, lines })
    }

    /// Whether there is none, as in a directory that Redis wrote.
    pub fn is_missing(&self) -> bool {
        self.lines.is_none()
    }

    fn line(&self, kind: &str, value: &str) -> String {
        format!("{kind} {} {value}", self.name)
    }

    fn has(&self, line: &String) -> bool {
        self.lines.iter().flatten().any(|known| known == line)
    }

    /// Whether the log is known to hold all that the dump does.
    pub fn knows_dump(&self) -> io::Result<bool> {
        Ok(self.has(&self.line("dump", &fingerprint(&self.dump)?)))
    }

    /// Whether the dump is known to hold all of a log that ends at `position`.
    pub fn covers(&self, position: &str) -> bool {
        self.has(&self.line("covered", position))
    }

    fn write(&mut self, keep_own: bool, added: Vec<String>) -> io::Result<()> {
        let mut lines = self.lines.clone().unwrap_or_else(|| vec![HEADING.into()]);
        lines.retain(|line| keep_own || line.split(' ').nth(1) != Some(&self.name));
        lines.extend(added);
        if self.lines.as_ref() != Some(&lines) {
            Draft::with(&self.path, (lines.join("\n") + "\n").as_bytes())?.publish()?;
            self.lines = Some(lines);
        }
        Ok(())
    }

    /// Records that the log holds all that the present dump does, if there is one.
    pub fn adopt_dump(&mut self) -> io::Result<()> {
        let print = disk::if_found(fingerprint(&self.dump))?;
        self.write(false, print.iter().map(|print| self.line("dump", print)).collect())
    }
}

/// The log as it stood when a dump's snapshot was taken.
pub struct LogState {
    pub layout: Layout,
    /// Where it ended, if it had every write. If not, nothing is changing its files.
    pub live_position: Option<String>,
}

/// Replaces the dump at `path`. Runs on the snapshot's thread.
pub fn write(contents: Contents, path: PathBuf, log: Option<LogState>) -> io::Result<()> {
    let mut draft = Draft::new(&path)?;
    contents.write_to(&mut draft)?;
    let Some(log) = log.filter(|log| log.layout.dir.exists()) else { return draft.publish() };
    let mut ledger = Ledger::read(log.layout.ledger(), path)?;
    let mut lines = Vec::new();
    if log.live_position.is_some() {
        // A crash around the rename leaves the old dump or the new one, so both are known then.
        lines.push(ledger.line("dump", &fingerprint(draft.path())?));
        ledger.write(true, lines.clone())?;
    }
    draft.publish()?;
    let position = log.live_position.or_else(|| Some(log.layout.find().ok()??.position()));
    lines.extend(position.map(|position| ledger.line("covered", &position)));
    ledger.write(false, lines)
}
