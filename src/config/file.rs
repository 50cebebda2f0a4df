//! Text files of directives, as editors save them.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};

use crate::base::glob;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A path on one line.
pub fn shown(path: &Path) -> String {
    path.to_string_lossy().replace(char::is_control, "?")
}

pub fn read(path: &Path) -> Result<Vec<u8>, String> {
    checked(path, fs::read(path))
}

pub fn read_standard_input(name: &Path) -> Result<Vec<u8>, String> {
    let mut text = Vec::new();
    checked(name, io::stdin().read_to_end(&mut text).map(|_| text))
}

fn checked(path: &Path, read: io::Result<Vec<u8>>) -> Result<Vec<u8>, String> {
    let text = read.map_err(|error| format!("cannot read {}: {error}", shown(path)))?;
    if text.contains(&0) {
        return Err(format!("{} holds NUL bytes, as UTF-16 does: save it as UTF-8", shown(path)));
    }
    Ok(text)
}

pub fn line_ending(text: &[u8]) -> &'static [u8] {
    match memchr::memchr(b'\n', text) {
        Some(end) if text[..end].ends_with(b"\r") => b"\r\n",
        None if text.contains(&b'\r') => b"\r",
        _ => b"\n",
    }
}

/// Every line, with its ending.
pub fn raw_lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let last = if line_ending(text) == b"\r" { b'\r' } else { b'\n' };
    text.split_inclusive(move |&byte| byte == last)
}

/// What a line says, unless it is blank or a comment. Joining files leaves byte order marks in
/// the middle, so any line may start with one.
pub fn content(line: &[u8]) -> Option<&[u8]> {
    let line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line).trim_ascii();
    (!line.is_empty() && !line.starts_with(b"#")).then_some(line)
}

pub fn numbered(text: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    (1..).zip(raw_lines(text)).filter_map(|(number, line)| Some((number, content(line)?)))
}

/// The numbered and trimmed lines of a file, without blanks and comments.
pub fn read_lines(path: &Path) -> Result<Vec<(usize, Vec<u8>)>, String> {
    Ok(numbered(&read(path)?).map(|(number, line)| (number, line.into())).collect())
}

/// The paths that a shell would make of `pattern` in `dir`, in order. A path with no wildcard is
/// given whether it exists or not.
pub fn expand(dir: &Path, pattern: &[u8]) -> Result<Vec<PathBuf>, String> {
    let is_wild = |text: &[u8]| text.iter().any(|byte| b"*?[".contains(byte));
    let mut paths = vec![dir.to_owned()];
    for part in Path::new(OsStr::from_bytes(pattern)) {
        if is_wild(part.as_bytes()) {
            let mut found = Vec::new();
            for dir in paths.iter().filter(|path| path.is_dir()) {
                let entries = matching(dir, part.as_bytes());
                found.extend(entries.map_err(|why| format!("cannot list {}: {why}", shown(dir)))?);
            }
            paths = found;
        } else {
            paths.iter_mut().for_each(|path| path.push(part));
        }
    }
    // A file that cannot be examined stays, so that reading it reports why.
    paths.retain(|path| !is_wild(pattern) || path.try_exists().unwrap_or(true));
    paths.sort();
    Ok(paths)
}

fn matching(dir: &Path, pattern: &[u8]) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(dir)? {
        let name = entry?.file_name();
        let is_hidden = name.as_bytes().starts_with(b".") && !pattern.starts_with(b".");
        if !is_hidden && glob::matches(pattern, name.as_bytes()) {
            paths.push(dir.join(name));
        }
    }
    Ok(paths)
}

/// Replaces a file's bytes in one durable step. It keeps its mode, its owner where that is
/// allowed, and any symbolic link to it. A new file is private, as it may hold passwords.
pub fn replace_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let draft = path.with_file_name(format!(".tessera-{:x}.tmp", fastrand::u64(..)));
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(&draft)?;
    let mut fill = || {
        if let Ok(old) = fs::metadata(&path) {
            // Only root may give a file away, but a member of its group may keep that.
            let _ = fchown(&file, Some(old.uid()), Some(old.gid()))
                .or_else(|_| fchown(&file, None, Some(old.gid())));
            file.set_permissions(old.permissions())?;
        }
        file.write_all(bytes)?;
        file.sync_all()?;
        fs::rename(&draft, &path)
    };
    fill().inspect_err(|_| drop(fs::remove_file(&draft)))?;
    path.parent().map_or(Ok(()), |dir| File::open(dir)?.sync_all())
}
