//! A blocking client that panics on anything a test does not expect, a hang included.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::time::Duration;

use super::{Command, PATIENCE, Reply, cmd, wait_until};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Resp2,
    Resp3,
}

impl Protocol {
    pub const BOTH: [Self; 2] = [Self::Resp2, Self::Resp3];
}

pub struct Client {
    stream: BufReader<TcpStream>,
}

impl Client {
    pub fn connect(port: u16) -> io::Result<Self> {
        let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        Ok(Self { stream: BufReader::new(stream) })
    }

    pub fn socket(&self) -> &TcpStream {
        self.stream.get_ref()
    }

    pub fn try_run(&mut self, command: impl Into<Command>) -> io::Result<Reply> {
        self.socket().write_all(&encode([command]).0)?;
        self.try_read()
    }

    /// Sends a command and returns its reply, which may be an error.
    #[track_caller]
    pub fn run(&mut self, command: impl Into<Command>) -> Reply {
        let command = command.into();
        match self.try_run(&command) {
            Ok(reply) => reply,
            Err(error) => panic!("no reply to {command}: {error}"),
        }
    }

    /// Runs a command that must not fail.
    #[track_caller]
    pub fn ok(&mut self, command: impl Into<Command>) -> Reply {
        let command = command.into();
        let reply = self.run(&command);
        assert!(!reply.is_error(), "{command} gave {reply}");
        reply
    }

    /// Runs a command whose reply must render as `expected`.
    #[track_caller]
    pub fn check(&mut self, command: impl Into<Command>, expected: &str) {
        let command = command.into();
        assert_eq!(self.run(&command).to_string(), expected, "the reply to {command}");
    }

    /// Sends every command, and only then reads a reply for each.
    #[track_caller]
    pub fn pipeline(&mut self, commands: impl IntoIterator<Item: Into<Command>>) -> Vec<Reply> {
        let (bytes, count) = encode(commands);
        self.send_raw(&bytes);
        (0..count).map(|_| self.read()).collect()
    }

    /// Sends a command without waiting for its reply.
    #[track_caller]
    pub fn send(&mut self, command: impl Into<Command>) {
        self.send_raw(&encode([command]).0);
    }

    #[track_caller]
    pub fn send_raw(&mut self, bytes: &[u8]) {
        self.socket().write_all(bytes).expect("the server takes a request");
    }

    pub fn try_read(&mut self) -> io::Result<Reply> {
        Reply::read(&mut self.stream)
    }

    /// The next reply or push.
    #[track_caller]
    pub fn read(&mut self) -> Reply {
        self.try_read().expect("the server sends a reply")
    }

    /// The next `len` bytes, whatever they are.
    #[track_caller]
    pub fn read_raw(&mut self, len: usize) -> Vec<u8> {
        let mut bytes = vec![0; len];
        self.stream.read_exact(&mut bytes).expect("the server sends enough bytes");
        bytes
    }

    /// Whether the connection stays open with nothing to read for a moment.
    pub fn is_silent(&mut self) -> bool {
        self.socket().set_read_timeout(Some(Duration::from_millis(30))).unwrap();
        let is_silent = self.stream.fill_buf().is_err_and(|e| e.kind() == ErrorKind::WouldBlock);
        self.socket().set_read_timeout(Some(PATIENCE)).unwrap();
        is_silent
    }

    /// Whether the next thing the server does is close the connection.
    pub fn is_closed(&mut self) -> bool {
        match self.stream.fill_buf() {
            Ok(bytes) => bytes.is_empty(),
            Err(error) => error.kind() == ErrorKind::ConnectionReset,
        }
    }

    /// Moves Tessera's clock forward.
    #[track_caller]
    pub fn advance_clock(&mut self, ms: u64) {
        self.ok(cmd!["DEBUG", "ADVANCE-CLOCK", ms]);
    }

    /// The value of a field of INFO.
    #[track_caller]
    pub fn info(&mut self, field: &str) -> String {
        let info = self.ok("INFO everything").text();
        let Some(value) = info_field(&info, field) else { panic!("INFO has no {field}") };
        value.to_owned()
    }

    /// Returns once exactly `count` clients wait in a blocking command.
    #[track_caller]
    pub fn wait_for_blocked(&mut self, count: usize) {
        let count = count.to_string();
        wait_until(&format!("{count} clients block"), || self.info("blocked_clients") == count);
    }
}

pub(super) fn info_field<'a>(info: &'a str, field: &str) -> Option<&'a str> {
    info.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))
}

fn encode(commands: impl IntoIterator<Item: Into<Command>>) -> (Vec<u8>, usize) {
    let mut bytes = Vec::new();
    let count = commands.into_iter().map(|command| command.into().encode(&mut bytes)).count();
    (bytes, count)
}
