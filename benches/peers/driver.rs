//! The timed client: one thread that writes requests rendered beforehand and skims the replies.
//!
//! Each connection sends a batch, waits for all of its replies, and takes the next batch. No
//! request is sent twice, since a repeated write would change nothing and cost less.

use std::collections::VecDeque;
use std::error::Error;
use std::io::{BufRead, ErrorKind, Read, Write};
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, Instant};

use mio::event::Source;
use mio::net::{TcpStream, UnixStream};
use mio::{Events, Interest, Poll, Token};
use tessera_server::protocol::encode_command;
use tokio_rustls::rustls::ClientConnection;

use crate::scanner::Scanner;
use crate::support::{Client, Command, PATIENCE, TlsStream};

pub type Result<T> = std::result::Result<T, Box<dyn Error>>;

const READ_SIZE: usize = 256 << 10;
const PING: &[u8] = b"*1\r\n$4\r\nPING\r\n";

/// Requests as they go on the wire.
#[derive(Default)]
pub struct Script {
    bytes: Vec<u8>,
    batches: Vec<Batch>,
}

struct Batch {
    bytes: Range<usize>,
    operations: usize,
    replies: usize,
}

impl Script {
    /// An operation is one or more commands, and a batch is `pipeline` operations.
    pub fn render(operations: impl Iterator<Item = Vec<Command>>, pipeline: usize) -> Self {
        let mut script = Self::default();
        for commands in operations {
            script.push(pipeline, |bytes| {
                commands.iter().for_each(|command| encode_command(bytes, &command.0));
                commands.len()
            });
        }
        script
    }

    /// Adds an operation. `write` appends its requests and says how many they are.
    pub fn push(&mut self, pipeline: usize, write: impl FnOnce(&mut Vec<u8>) -> usize) {
        if self.batches.last().is_none_or(|batch| batch.operations == pipeline) {
            let start = self.bytes.len();
            self.batches.push(Batch { bytes: start..start, operations: 0, replies: 0 });
        }
        let batch = self.batches.last_mut().unwrap();
        batch.replies += write(&mut self.bytes);
        batch.operations += 1;
        batch.bytes.end = self.bytes.len();
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Sends the script.
    Worker,
    /// Sends one PING after another while the workers run, to see how long others must wait.
    Bystander,
    /// Reads and drops whatever is published to it.
    Subscriber,
}

#[derive(Default)]
pub struct Outcome {
    pub operations: usize,
    pub elapsed: Duration,
    pub reply_bytes: usize,
    /// From the sending of each batch to its last reply.
    pub round_trips: Vec<Duration>,
    pub worst_bystander_wait: Duration,
}

impl Outcome {
    pub fn per_second(&self) -> f64 {
        self.operations as f64 / self.elapsed.as_secs_f64()
    }
}

/// A socket that does not block.
trait Stream: Read + Write + Source {}

impl<T: Read + Write + Source> Stream for T {}

fn unblock(socket: std::net::TcpStream) -> Result<Box<dyn Stream>> {
    socket.set_nonblocking(true)?;
    Ok(Box::new(TcpStream::from_std(socket)))
}

struct Connection {
    stream: Box<dyn Stream>,
    session: Option<ClientConnection>,
    role: Role,
    scanner: Scanner,
    /// Set while replies are awaited.
    sent_at: Option<Instant>,
}

impl Connection {
    fn begin(&mut self, replies: usize) {
        self.scanner.expect(replies);
        self.sent_at = Some(Instant::now());
    }

    fn write(&mut self, unsent: &mut &[u8]) -> Result<()> {
        let mut write = || -> std::io::Result<()> {
            loop {
                let taken = match &mut self.session {
                    Some(session) if session.wants_write() => {
                        session.write_tls(&mut self.stream).map(|_| 0)?
                    }
                    _ if unsent.is_empty() => return Ok(()),
                    Some(session) => session.writer().write(unsent)?,
                    None => self.stream.write(unsent)?,
                };
                *unsent = &unsent[taken..];
            }
        };
        match write() {
            Err(error) if error.kind() != ErrorKind::WouldBlock => Err(error.into()),
            _ => Ok(()),
        }
    }

    /// Scans bytes from the socket, and returns the number that were replies.
    fn scan(&mut self, mut bytes: &[u8]) -> Result<usize> {
        let Some(session) = &mut self.session else {
            self.scanner.feed(bytes)?;
            return Ok(bytes.len());
        };
        let mut total = 0;
        while !bytes.is_empty() {
            session.read_tls(&mut bytes)?;
            session.process_new_packets()?;
            let mut reader = session.reader();
            while let Ok(plain @ [_, ..]) = reader.fill_buf() {
                let len = plain.len();
                self.scanner.feed(plain)?;
                reader.consume(len);
                total += len;
            }
        }
        Ok(total)
    }

    /// Drains the socket, and returns the number of bytes of replies.
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let mut total = 0;
        loop {
            let len = match self.stream.read(buffer) {
                Ok(0) => return Err("the server closed a connection".into()),
                Ok(len) => len,
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(total),
                Err(error) => return Err(error.into()),
            };
            if self.role != Role::Subscriber {
                total += self.scan(&buffer[..len])?;
            }
            if len < buffer.len() {
                return Ok(total);
            }
        }
    }
}

pub struct Driver {
    poll: Poll,
    connections: Vec<Connection>,
    buffer: Vec<u8>,
}

impl Driver {
    pub fn new(clients: impl IntoIterator<Item = (Role, Client)>) -> Result<Self> {
        let mut driver =
            Self { poll: Poll::new()?, connections: Vec::new(), buffer: vec![0; READ_SIZE] };
        for (role, client) in clients {
            driver.add(role, unblock(client.socket().try_clone()?)?, None)?;
        }
        Ok(driver)
    }

    pub fn over_tls(workers: Vec<TlsStream>) -> Result<Self> {
        let mut driver = Self::new([])?;
        for stream in workers {
            driver.add(Role::Worker, unblock(stream.sock)?, Some(stream.conn))?;
        }
        Ok(driver)
    }

    pub fn over_unix_socket(path: &Path, workers: usize) -> Result<Self> {
        let mut driver = Self::new([])?;
        for _ in 0..workers {
            driver.add(Role::Worker, Box::new(UnixStream::connect(path)?), None)?;
        }
        Ok(driver)
    }

    fn add(
        &mut self,
        role: Role,
        mut stream: Box<dyn Stream>,
        session: Option<ClientConnection>,
    ) -> Result<()> {
        let (token, interest) =
            (Token(self.connections.len()), Interest::READABLE | Interest::WRITABLE);
        self.poll.registry().register(&mut stream, token, interest)?;
        let scanner = Scanner::default();
        self.connections.push(Connection { stream, session, role, scanner, sent_at: None });
        Ok(())
    }

    /// Sends `script` until it ends or `limit` passes, then waits for the replies still owed.
    pub fn run(&mut self, script: &Script, limit: Duration) -> Result<Outcome> {
        let mut outcome = Outcome::default();
        outcome.round_trips.reserve(script.batches.len());
        let mut batches = script.batches.iter();
        let mut unsent = vec![&[][..]; self.connections.len()];
        let mut events = Events::with_capacity(self.connections.len());
        let mut ready: Vec<_> = (0..self.connections.len()).map(|index| (index, false)).collect();
        let (mut busy_workers, mut busy_bystanders) = (0, 0);
        let start = Instant::now();
        loop {
            for &(index, is_readable) in &ready {
                let connection = &mut self.connections[index];
                if is_readable {
                    outcome.reply_bytes += connection.read(&mut self.buffer)?;
                }
                if connection.scanner.is_done() {
                    let now = Instant::now();
                    let wait = connection.sent_at.take().map(|sent_at| now - sent_at);
                    match connection.role {
                        Role::Worker => {
                            outcome.round_trips.extend(wait);
                            busy_workers -= usize::from(wait.is_some());
                            if let Some(batch) = batches.next().filter(|_| now - start < limit) {
                                connection.begin(batch.replies);
                                unsent[index] = &script.bytes[batch.bytes.clone()];
                                outcome.operations += batch.operations;
                                busy_workers += 1;
                            }
                        }
                        Role::Bystander => {
                            let worst = &mut outcome.worst_bystander_wait;
                            *worst = wait.unwrap_or_default().max(*worst);
                            busy_bystanders -= usize::from(wait.is_some());
                            if busy_workers > 0 {
                                connection.begin(1);
                                unsent[index] = PING;
                                busy_bystanders += 1;
                            }
                        }
                        Role::Subscriber => {}
                    }
                }
                connection.write(&mut unsent[index])?;
            }
            if busy_workers + busy_bystanders == 0 {
                outcome.elapsed = start.elapsed();
                return Ok(outcome);
            }
            self.poll.poll(&mut events, Some(PATIENCE))?;
            if events.is_empty() {
                return Err("the server stopped answering".into());
            }
            ready.clear();
            ready.extend(events.iter().map(|event| (event.token().0, event.is_readable())));
        }
    }

    /// Sends a short batch every `interval`, on the connection that has been free the longest. A
    /// round trip counts from when its batch was due, so a stall shows in all that it holds up.
    pub fn run_paced(&mut self, script: &Script, interval: Duration) -> Result<Outcome> {
        let mut outcome = Outcome::default();
        let mut free: VecDeque<_> = (0..self.connections.len()).collect();
        let mut events = Events::with_capacity(self.connections.len());
        let start = Instant::now();
        let (mut batches, mut due) = (script.batches.iter().peekable(), start);
        while outcome.round_trips.len() < script.batches.len() {
            if let Some(batch) = batches.next_if(|_| !free.is_empty() && due <= Instant::now()) {
                let connection = &mut self.connections[free.pop_front().unwrap()];
                connection.scanner.expect(batch.replies);
                connection.sent_at = Some(due);
                connection.stream.write_all(&script.bytes[batch.bytes.clone()])?;
                outcome.operations += batch.operations;
                due += interval;
            }
            // A sleep would be too coarse, so this thread spins.
            self.poll.poll(&mut events, Some(Duration::ZERO))?;
            for index in events.iter().map(|event| event.token().0) {
                let connection = &mut self.connections[index];
                outcome.reply_bytes += connection.read(&mut self.buffer)?;
                if let Some(was_due) = connection.sent_at.take_if(|_| connection.scanner.is_done())
                {
                    outcome.round_trips.push(was_due.elapsed());
                    free.push_back(index);
                }
            }
            if due.elapsed() > PATIENCE {
                return Err("the server stopped answering".into());
            }
        }
        outcome.elapsed = start.elapsed();
        Ok(outcome)
    }
}
