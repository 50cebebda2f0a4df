//! What a script declares about itself, and the `#!` line that it does so in.

use crate::base::words;
use crate::commands::{Error, Result};

bitflags::bitflags! {
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    pub struct ScriptFlags: u8 {
        const NO_WRITES = 1;
        const ALLOW_OOM = 1 << 1;
        const ALLOW_STALE = 1 << 2;
        /// This and the next concern only a cluster.
        const NO_CLUSTER = 1 << 3;
        const ALLOW_CROSS_SLOT_KEYS = 1 << 4;
    }
}

const NAMES: [(&str, ScriptFlags); 5] = [
    ("no-writes", ScriptFlags::NO_WRITES),
    ("allow-oom", ScriptFlags::ALLOW_OOM),
    ("allow-stale", ScriptFlags::ALLOW_STALE),
    ("no-cluster", ScriptFlags::NO_CLUSTER),
    ("allow-cross-slot-keys", ScriptFlags::ALLOW_CROSS_SLOT_KEYS),
];

impl ScriptFlags {
    pub fn named(name: &[u8]) -> Option<ScriptFlags> {
        NAMES.iter().find(|(known, _)| known.as_bytes() == name).map(|&(_, flag)| flag)
    }

    pub fn names(self) -> Vec<&'static str> {
        NAMES.iter().filter(|(_, flag)| self.contains(*flag)).map(|&(name, _)| name).collect()
    }
}

/// The first line, and the code. That keeps the line break, so that lines keep their numbers.
fn split_first_line(source: &[u8]) -> Option<(&[u8], &[u8])> {
    memchr::memchr(b'\n', source).map(|end| source.split_at(end))
}

/// A script's flags, if it has a `#!` line, and its code.
pub fn of_script(source: &[u8]) -> Result<(Option<ScriptFlags>, &[u8])> {
    if !source.starts_with(b"#!") {
        return Ok((None, source));
    }
    let (line, code) = split_first_line(source).ok_or(Error::new("ERR Invalid script shebang"))?;
    let words = words::split(line).ok_or(Error::new("ERR Invalid engine in script shebang"))?;
    if words[0] != b"#!lua" {
        return Err(Error::quoting("ERR Unexpected engine in script shebang: ", &words[0], ""));
    }
    let mut flags = ScriptFlags::empty();
    for option in &words[1..] {
        let names = option
            .strip_prefix(b"flags=")
            .ok_or_else(|| Error::quoting("ERR Unknown lua shebang option: ", option, ""))?;
        for name in names.split(|&byte| byte == b',').filter(|_| !names.is_empty()) {
            flags |= ScriptFlags::named(name).ok_or_else(|| {
                Error::quoting("ERR Unexpected flag in script shebang: ", name, "")
            })?;
        }
    }
    Ok((Some(flags), code))
}

/// A library's name and its code.
pub fn of_library(source: &[u8]) -> Result<(Vec<u8>, &[u8])> {
    const INVALID: Error = Error::new("ERR Invalid library metadata");
    if !source.starts_with(b"#!") {
        return Err(Error::new("ERR Missing library metadata"));
    }
    let (line, code) = split_first_line(source).ok_or(INVALID)?;
    let (words, mut name) = (words::split(line).ok_or(INVALID)?, None);
    for option in &words[1..] {
        let (_, value) = option
            .split_at_checked("name=".len())
            .filter(|(key, _)| key.eq_ignore_ascii_case(b"name="))
            .ok_or_else(|| Error::quoting("ERR Invalid metadata value given: ", option, ""))?;
        if name.replace(value).is_some() {
            return Err(Error::new(
                "ERR Invalid metadata value, name argument was given multiple times",
            ));
        }
    }
    let name = name.ok_or(Error::new("ERR Library name was not given"))?;
    check_name(name)?;
    let engine = &words[0]["#!".len()..];
    if !engine.eq_ignore_ascii_case(b"lua") {
        return Err(Error::quoting("ERR Engine '", engine, "' not found"));
    }
    Ok((name.to_vec(), code))
}

/// For a library or a function. Redis words the error alike for both.
pub fn check_name(name: &[u8]) -> Result {
    if name.is_empty() || !name.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        return Err(Error::new(
            "ERR Library names can only contain letters, numbers, or underscores(_) and must be at least one character long",
        ));
    }
    Ok(())
}
