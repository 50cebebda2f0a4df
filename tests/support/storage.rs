//! A server's data files, and waiting for its work on them.

use std::fs;
use std::path::Path;

use super::{Client, wait_until};

/// Copies a directory and all that is in it, with the dates of the files.
pub fn copy_dir(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_dir() {
            copy_dir(&from, &to);
        } else {
            fs::copy(from, &to).unwrap();
            let modified = entry.metadata().unwrap().modified().unwrap();
            fs::File::open(to).unwrap().set_modified(modified).unwrap();
        }
    }
}

impl Client {
    /// Returns once no save or rewrite is running or waiting to.
    #[track_caller]
    pub fn settle(&mut self) {
        wait_until("saves and rewrites end", || {
            let info = self.ok("INFO persistence").text();
            !["in_progress:1", "scheduled:1"].iter().any(|busy| info.contains(busy))
        });
    }

    /// Runs a command that starts a save or a rewrite, and waits for that.
    #[track_caller]
    pub fn run_and_settle(&mut self, command: &str) {
        self.ok(command);
        self.settle();
    }
}
