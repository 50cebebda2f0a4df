//! The servers that keys are moved to. A link is kept for a while, as keys often go one by one.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::time::Duration;

use crate::commands::{Error, Result};
use crate::engine::admin::Report;
use crate::protocol::encode_command;

const MAX_KEPT_LINKS: usize = 64;
const KEPT_MS: i64 = 10_000;
const MAX_ANSWER_BYTES: u64 = 1024;

pub const NO_LINK: Error = Error::new("IOERR error or timeout connecting to the client");
const NOT_SENT: Error = Error::new("IOERR error or timeout writing to target instance");
const NO_ANSWER: Error = Error::new("IOERR error or timeout reading to target instance");

/// A connection whose reads and writes wait, each for no longer than a timeout.
pub trait Link: Read + Write {
    /// Sets the timeout anew. Fails if the other end has closed, or has sent something unasked.
    fn renew(&mut self, timeout: Duration) -> io::Result<()>;
}

type Dial = fn(&str, u16, Duration) -> io::Result<Box<dyn Link>>;

/// The credentials are part of it, so that a link that one user has logged in serves no other.
#[derive(PartialEq)]
pub struct Address {
    pub host: String,
    pub port: u16,
    pub credentials: Vec<Vec<u8>>,
}

pub struct Target {
    address: Address,
    link: BufReader<Box<dyn Link>>,
    db: Option<i64>,
}

impl Target {
    pub fn send(&mut self, requests: &[u8]) -> Result {
        self.link.get_mut().write_all(requests).or(Err(NOT_SENT))
    }

    /// Reads the answer to one request. The outer error is the link's, and the inner a refusal.
    pub fn answer(&mut self) -> Result<Result> {
        let mut line = Vec::new();
        self.link
            .by_ref()
            .take(MAX_ANSWER_BYTES)
            .read_until(b'\n', &mut line)
            .or(Err(NO_ANSWER))?;
        let refusal = |text| Error::quoting("ERR Target instance replied with error: ", text, "");
        match &line[..] {
            b"+OK\r\n" => Ok(Ok(())),
            [b'-', text @ .., b'\r', b'\n'] => Ok(Err(refusal(text))),
            _ => Err(NO_ANSWER),
        }
    }

    fn ask(&mut self, words: &[&[u8]]) -> Result {
        let mut request = Vec::new();
        encode_command(&mut request, words);
        self.send(&request)?;
        self.answer()?
    }
}

pub struct Targets {
    /// Connects to a host and port. The server provides it.
    pub dial: Dial,
    /// Each with when it was last used, oldest first.
    kept: Vec<(Target, i64)>,
}

impl Default for Targets {
    fn default() -> Targets {
        Targets { dial: |_, _, _| Err(io::ErrorKind::Unsupported.into()), kept: Vec::new() }
    }
}

impl Targets {
    /// Logs in and selects `db` before any key is sent, so that none can land in the wrong place.
    pub(super) fn open(&mut self, address: Address, db: i64, timeout: Duration) -> Result<Target> {
        let kept = self.kept.extract_if(.., |(target, _)| target.address == address).next();
        let sound = kept.and_then(|(mut target, _)| {
            let is_in_step = target.link.buffer().is_empty();
            (is_in_step && target.link.get_mut().renew(timeout).is_ok()).then_some(target)
        });
        let mut target = match sound {
            Some(target) => target,
            None => {
                let link = (self.dial)(&address.host, address.port, timeout).or(Err(NO_LINK))?;
                Target { address, link: BufReader::new(link), db: None }
            }
        };
        if !target.address.credentials.is_empty() {
            let credentials = target.address.credentials.clone();
            let words = [&b"AUTH"[..]].into_iter().chain(credentials.iter().map(Vec::as_slice));
            target.ask(&words.collect::<Vec<_>>())?;
        }
        if target.db.replace(db) != Some(db) {
            target.ask(&[b"SELECT", db.to_string().as_bytes()])?;
        }
        Ok(target)
    }

    pub(super) fn keep(&mut self, target: Target, now_ms: i64) {
        if self.kept.len() == MAX_KEPT_LINKS {
            self.kept.remove(0);
        }
        self.kept.push((target, now_ms));
    }

    pub(in crate::engine) fn close_idle(&mut self, now_ms: i64) {
        self.kept.retain(|(_, used_ms)| now_ms - used_ms < KEPT_MS);
    }

    pub(in crate::engine) fn report(&self, report: &mut Report) {
        report.field("migrate_cached_sockets", self.kept.len());
    }
}
