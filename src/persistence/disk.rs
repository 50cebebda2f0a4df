//! Every change to a data file passes through here, so that all of them are private to the
//! server's user and a test can make any of them fail.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU8, Ordering};

/// A long file starts for the disk in steps of this size, so that its last sync is short and
/// the log's syncs never queue behind all of it.
const WRITE_BACK_BYTES: u64 = 4 << 20;

#[derive(Clone, Copy)]
pub enum Fault {
    None,
    /// A write takes a part of its bytes, and the next finds the disk full.
    Write,
    Sync,
    Rename,
}

static FAULT: AtomicU8 = AtomicU8::new(Fault::None as u8);

/// Makes one kind of operation fail from now on, on every thread.
pub fn inject(fault: Fault) {
    FAULT.store(fault as u8, Ordering::Relaxed);
}

fn fail_on(fault: Fault, code: i32) -> io::Result<()> {
    let fails = FAULT.load(Ordering::Relaxed) == fault as u8;
    if fails { Err(io::Error::from_raw_os_error(code)) } else { Ok(()) }
}

/// Writes `bytes`, and leaves in it those that a failure kept out of the file.
pub fn write(mut file: &File, bytes: &mut &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        let fault = fail_on(Fault::Write, libc::ENOSPC);
        let most = if fault.is_ok() { bytes.len() } else { (bytes.len() - 1).min(1) };
        match file.write(&bytes[..most]) {
            Ok(0) if most > 0 => return Err(io::ErrorKind::WriteZero.into()),
            Ok(count) => *bytes = &bytes[count..],
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
        fault?;
    }
    Ok(())
}

pub fn sync(file: &File) -> io::Result<()> {
    fail_on(Fault::Sync, libc::EIO)?;
    file.sync_data()
}

/// Renames within a directory, and makes that durable.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    fail_on(Fault::Rename, libc::EIO)?;
    fs::rename(from, to)?;
    sync_parent(to)
}

fn sync_parent(path: &Path) -> io::Result<()> {
    match File::open(path.parent().unwrap_or(path))?.sync_all() {
        // Some network file systems cannot sync a directory, and need not.
        Err(error) if error.kind() == io::ErrorKind::InvalidInput => Ok(()),
        outcome => outcome,
    }
}

/// An empty file to append to, in place of any other of that name.
pub fn create(path: &Path) -> io::Result<File> {
    _ = fs::remove_file(path);
    OpenOptions::new().append(true).create_new(true).mode(0o600).open(path)
}

/// A file that exists, to append to. Another program may have left it readable by all.
pub fn reopen(path: &Path) -> io::Result<File> {
    let file = OpenOptions::new().append(true).open(path)?;
    // Only its owner may do this.
    _ = file.set_permissions(fs::Permissions::from_mode(0o600));
    sync(&file)?;
    Ok(file)
}

pub fn create_dir(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    sync_parent(path)
}

pub fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// `path` followed by `.label-1`, or by the first such number that no file has.
pub fn unused_name(path: &Path, label: &str) -> PathBuf {
    let mut names = (1..).map(|number| with_suffix(path, &format!(".{label}-{number}")));
    names.find(|name| !name.exists()).expect("the names never run out")
}

/// Turns a missing file into `None`.
pub fn if_found<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// A claim on a set of data files. The system ends it with the process, however that ends.
pub struct Lock {
    _file: File,
}

impl Lock {
    /// Fails with `WouldBlock` if another process has the claim.
    pub fn take(guarded: &Path) -> io::Result<Lock> {
        let mut name = std::ffi::OsString::from(".");
        name.push(guarded.file_name().unwrap_or_default());
        let path = with_suffix(&guarded.with_file_name(name), ".lock");
        let file = OpenOptions::new().append(true).create(true).mode(0o600).open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Lock { _file: file }),
            Err(TryLockError::Error(error)) => Err(error),
            Err(TryLockError::WouldBlock) => Err(io::Error::new(
                io::ErrorKind::WouldBlock,
                "another server has locked it; stop that one, or give this one its own dir",
            )),
        }
    }
}

/// A file that takes its name only when it is whole and on disk. If dropped, it is removed.
pub struct Draft {
    file: File,
    path: PathBuf,
    target: PathBuf,
    len: u64,
    written_back: u64,
}

impl Draft {
    pub const SUFFIX: &str = ".tmp";

    pub fn new(target: &Path) -> io::Result<Draft> {
        let path = with_suffix(target, Draft::SUFFIX);
        Ok(Draft { file: create(&path)?, path, target: target.into(), len: 0, written_back: 0 })
    }

    pub fn with(target: &Path, contents: &[u8]) -> io::Result<Draft> {
        let mut draft = Draft::new(target)?;
        draft.write_all(contents)?;
        Ok(draft)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn publish(self) -> io::Result<()> {
        sync(&self.file)?;
        rename(&self.path, &self.target)
    }
}

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        write(&self.file, &mut &bytes[..])?;
        self.len += bytes.len() as u64;
        if self.len - self.written_back >= WRITE_BACK_BYTES {
            system::start_write_back(&self.file, self.written_back..self.len);
            self.written_back = self.len;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
    }
}

pub use system::survive_size_limit;

#[allow(unsafe_code)]
mod system {
    use std::fs::File;
    use std::ops::Range;

    /// Makes a write past `ulimit -f` an error, where it would end the process.
    pub fn survive_size_limit() {
        // SAFETY: ignoring a signal installs no code.
        unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
    }

    /// Only a hint: the sync that follows reports any failure.
    #[cfg(target_os = "linux")]
    pub fn start_write_back(file: &File, range: Range<u64>) {
        use std::os::fd::AsRawFd;
        let (start, len) = (range.start as _, (range.end - range.start) as _);
        // SAFETY: the descriptor is open, and the call touches no memory of this process.
        unsafe { libc::sync_file_range(file.as_raw_fd(), start, len, libc::SYNC_FILE_RANGE_WRITE) };
    }

    #[cfg(not(target_os = "linux"))]
    pub fn start_write_back(_: &File, _: Range<u64>) {}
}
