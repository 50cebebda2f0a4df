//! Reading a log's commands back, and telling a torn end from damage.
//!
//! A crash leaves a prefix of what was written, and after a power cut perhaps zeros beyond it.
//! Anything else is damage. The reader passes on only whole units: a command, or all of those
//! between MULTI and EXEC.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crate::persistence::disk::{self, Draft};
use crate::protocol::{Limits, Parsed, Parser, Words};
use crate::types::string::MAX_LEN;

const READ_BYTES: usize = 256 << 10;
const BATCH: usize = 32;

/// A value that RESTORE carries is a little longer than the longest string.
const LIMITS: Limits = Limits { max_words: i32::MAX as usize, max_word_bytes: 2 * MAX_LEN };

#[derive(Debug, PartialEq, Eq)]
pub struct Damage {
    /// Where the unit that cannot be used starts.
    pub offset: u64,
    pub reason: String,
}

/// A batch of commands, with no MULTI or EXEC among them.
#[derive(Default)]
pub struct Commands<'a> {
    words: Words<'a>,
    /// The offset of each one's unit, and its place in `words`.
    places: Vec<(u64, Range<usize>)>,
}

impl<'a> Commands<'a> {
    pub fn iter(&self) -> impl Iterator<Item = (u64, &[&'a [u8]])> {
        self.places.iter().map(|(offset, words)| (*offset, &self.words[words.clone()]))
    }

    /// Adds the unit that starts `input`, and returns its length if it is all there. `is_last` says
    /// that the file ends where `input` does.
    fn add_unit(
        &mut self,
        input: &'a [u8],
        offset: u64,
        is_last: bool,
    ) -> Result<Option<usize>, &'static str> {
        let (mut at, mut in_multi, before) = (0, false, self.places.len());
        loop {
            let start = self.words.len();
            let Some(len) = parse(&input[at..], &mut self.words)? else {
                self.places.truncate(before);
                return if is_last && hides_commands(&input[at..]) {
                    Err(OVERLONG)
                } else {
                    Ok(None)
                };
            };
            at += len;
            match self.words[start..] {
                [] => {}
                [name] if name.eq_ignore_ascii_case(b"MULTI") => {
                    if std::mem::replace(&mut in_multi, true) {
                        return Err("a MULTI has no EXEC");
                    }
                }
                [name] if name.eq_ignore_ascii_case(b"EXEC") => {
                    if !std::mem::take(&mut in_multi) {
                        return Err("an EXEC has no MULTI");
                    }
                }
                _ => self.places.push((offset, start..self.words.len())),
            }
            if !in_multi {
                return Ok(Some(at));
            }
        }
    }
}

/// Parses one command, or one `#` annotation, which has no words. `None` if it is cut short.
fn parse<'a>(input: &'a [u8], words: &mut Words<'a>) -> Result<Option<usize>, &'static str> {
    const MALFORMED: &str = "a command is malformed";
    let start = words.len();
    match input.first() {
        None => return Ok(None),
        Some(b'#') => return Ok(memchr::memchr(b'\n', input).map(|end| end + 1)),
        Some(b'*') => {}
        Some(_) => return Err("something other than a command is there"),
    }
    match Parser::default().parse(input, LIMITS, words) {
        Ok(Parsed::Incomplete) => Ok(None),
        Ok(Parsed::Request(len)) if words.len() > start => {
            // The parser skips line ends unseen, but a wrong one shows a wrong length.
            let is_framed = |word: &&[u8]| {
                let at = word.as_ptr().addr() - input.as_ptr().addr();
                input[at - 1] == b'\n' && input[at + word.len()..].starts_with(b"\r\n")
            };
            if words[start..].iter().all(is_framed) { Ok(Some(len)) } else { Err(MALFORMED) }
        }
        _ => Err(MALFORMED),
    }
}

const OVERLONG: &str = "a length runs past the whole commands that follow it";

/// Whether a command that seems cut short ends in several whole ones. Then a damaged length
/// has swallowed them.
fn hides_commands(rest: &[u8]) -> bool {
    /// Each may be read to the end of `rest`. With more, the end is not known to be merely torn.
    const MAX_FALSE_STARTS: usize = 64;
    let (mut at, mut whole, mut false_starts, mut words) = (0, 0, 0, Words::new());
    while at < rest.len() {
        words.clear();
        match parse(&rest[at..], &mut words) {
            Ok(Some(len)) if !words.is_empty() => (at, whole) = (at + len, whole + 1),
            _ if false_starts == MAX_FALSE_STARTS => return true,
            _ => {
                false_starts += usize::from(starts_like_a_command(&rest[at..]));
                let Some(skipped) = memchr::memmem::find(&rest[at..], b"\r\n*") else {
                    return false;
                };
                (at, whole) = (at + skipped + 2, 0);
            }
        }
    }
    whole >= 2
}

/// Whether the line after the first starts a word.
fn starts_like_a_command(input: &[u8]) -> bool {
    memchr::memchr(b'\r', input).is_some_and(|end| input.get(end + 2) == Some(&b'$'))
}

/// Gives `run` the whole units of `input`, which starts at `offset` in its file, and returns the
/// offset at which they end.
pub fn read_commands(
    mut input: impl Read,
    mut offset: u64,
    mut run: impl FnMut(&Commands) -> Result<(), Damage>,
) -> Result<u64, Damage> {
    let mut buffer = Vec::new();
    loop {
        // Doubling keeps the work on a long unit linear, though it is parsed anew each time.
        let wanted = buffer.len().max(READ_BYTES);
        let read = input.by_ref().take(wanted as u64).read_to_end(&mut buffer);
        let is_last = read.map_err(|error| Damage { offset, reason: error.to_string() })? < wanted;
        let (mut at, mut commands) = (0, Commands::default());
        loop {
            match commands.add_unit(&buffer[at..], offset, is_last) {
                Ok(Some(len)) => (at, offset) = (at + len, offset + len as u64),
                Ok(None) => break,
                Err(reason) => return Err(Damage { offset, reason: reason.into() }),
            }
            if commands.places.len() >= BATCH {
                run(&commands)?;
                commands.words.clear();
                commands.places.clear();
            }
        }
        run(&commands)?;
        if is_last {
            return Ok(offset);
        }
        drop(commands);
        buffer.drain(..at);
    }
}

/// The length of a file without the zeros at its end. No command ends in a zero.
pub fn written_len(file: &File) -> io::Result<u64> {
    let (mut end, mut block) = (file.metadata()?.len(), [0; 16 << 10]);
    while end > 0 {
        let start = end.saturating_sub(block.len() as u64);
        let block = &mut block[..(end - start) as usize];
        file.read_exact_at(block, start)?;
        match block.iter().rposition(|&byte| byte != 0) {
            Some(last) => return Ok(start + last as u64 + 1),
            None => end = start,
        }
    }
    Ok(0)
}

/// Moves what a file holds from `offset` on to a side file, and returns that file's path.
pub fn cut_tail(path: &Path, offset: u64) -> io::Result<PathBuf> {
    let side = disk::unused_name(path, "torn");
    let (mut file, mut draft) =
        (OpenOptions::new().read(true).write(true).open(path)?, Draft::new(&side)?);
    file.seek(SeekFrom::Start(offset))?;
    io::copy(&mut file, &mut draft)?;
    draft.publish()?;
    file.set_len(offset)?;
    disk::sync(&file)?;
    Ok(side)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::encode_command;

    fn encode(lines: &[&str]) -> Vec<u8> {
        let mut bytes = Vec::new();
        for line in lines {
            encode_command(&mut bytes, &line.split(' ').collect::<Vec<_>>());
        }
        bytes
    }

    /// The number of commands passed on, and where they end.
    fn read(log: &[u8]) -> Result<(usize, u64), Damage> {
        let mut count = 0;
        let end = read_commands(log, 0, |commands| {
            count += commands.iter().count();
            Ok(())
        })?;
        Ok((count, end))
    }

    #[test]
    fn a_cut_at_any_byte_leaves_the_whole_units_before_it() {
        let units = [
            (encode(&["SET k v"]), 1),
            (b"#TS:1700000000\r\n".to_vec(), 0),
            (encode(&["multi", "INCR a", "SET b *1\r\n$4\r\nPING\r\n", "exec"]), 2),
            (encode(&["SET empty "]), 1),
        ];
        let (mut log, mut count) = (Vec::new(), 0);
        for (unit, commands) in units {
            let end = log.len() as u64;
            for byte in unit {
                assert_eq!(read(&log), Ok((count, end)), "cut at {}", log.len());
                log.push(byte);
            }
            count += commands;
        }
        assert_eq!(read(&log), Ok((count, log.len() as u64)));
    }

    #[test]
    fn units_may_be_longer_than_a_read() {
        let long = format!("SET k {}", "v".repeat(READ_BYTES));
        let log = encode(&["DEL a", "MULTI", &long, &long, &long, "EXEC", "DEL b"]);
        assert_eq!(read(&log), Ok((5, log.len() as u64)));
    }

    /// From each `*` in it, the rest of this value reads as the words of one command.
    #[test]
    fn a_value_that_looks_like_commands_is_read_in_linear_time() {
        let value = "$10\r\n\r\n*9999999\r\n".repeat(200_000);
        let log = encode(&[&format!("SET k {value}")]);
        assert_eq!(read(&log), Ok((1, log.len() as u64)));
        assert_eq!(read(&log[..READ_BYTES]).unwrap_err().reason, OVERLONG);
    }

    #[test]
    fn a_torn_text_may_have_many_lines_that_start_with_a_star() {
        let log = encode(&[&format!("SET k {}", "*item\r\n".repeat(1000))]);
        assert_eq!(read(&log[..log.len() - 9]), Ok((0, 0)));
    }

    #[test]
    fn damage_is_never_taken_for_a_torn_end() {
        let (good, after) = (encode(&["SET k v"]), encode(&["DEL a", "DEL b"]));
        for bad in [
            &b"\0\0\0"[..],
            b"*0\r\n",
            b"*1\r\n$3\r\nPING\r\n",
            b"*1\r\n$9999\r\nPING\r\n",
            b"*2\r\n$4\r\nPING\r\n",
            &encode(&["EXEC"]),
            &encode(&["MULTI", "MULTI"]),
        ] {
            let offset = read(&[&good, bad, &after].concat()).map_err(|damage| damage.offset);
            assert_eq!(offset, Err(good.len() as u64), "{}", bad.escape_ascii());
        }
    }
}
