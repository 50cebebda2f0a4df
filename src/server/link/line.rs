//! The socket to a primary, behind reads and writes that keep the loop turning while they wait.

use std::io::{self, BufRead, ErrorKind, Read};
use std::pin::{Pin, pin};
use std::task::Poll;
use std::time::{Duration, Instant};

use redis_protocol::resp2::decode::decode;
use redis_protocol::resp2::types::OwnedFrame;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::engine::{Engine, LinkProgress, Peer};
use crate::protocol::encode_command;
use crate::server::connection::{READ_BYTES, Stream};
use crate::server::network::Network;
use crate::server::{listener, tls};

const LONGEST_LINE: u64 = 4096;

/// Clients get a turn at least this often, however fast the primary sends.
const TURN_EVERY: Duration = Duration::from_micros(500);

/// A primary that has sent its snapshot hears from us this often until it is loaded.
const SIGN_OF_LIFE_EVERY: Duration = Duration::from_secs(1);

struct Loop<'a> {
    network: &'a Network,
    engine: &'a mut Engine,
    turned: Instant,
}

impl Loop<'_> {
    fn progress(&mut self) -> io::Result<&mut LinkProgress> {
        self.engine.link_progress().ok_or_else(|| io::Error::other("the attempt was called off"))
    }

    /// If it succeeds, the attempt is still wanted.
    fn wait<T>(&mut self, work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
        let (mut work, started) = (pin!(work), Instant::now());
        if started - self.turned > TURN_EVERY {
            self.engine.keep_house();
            self.network.turn(self.engine, Duration::ZERO);
            self.turned = Instant::now();
        }
        loop {
            self.progress()?;
            if let Poll::Ready(outcome) = self.network.poll_link(work.as_mut()) {
                return outcome;
            }
            if started.elapsed().as_secs() >= self.engine.config.repl_timeout as u64 {
                return Err(io::Error::other("it is silent past repl-timeout"));
            }
            self.network.step(self.engine);
            self.turned = Instant::now();
        }
    }
}

pub struct Line<'a> {
    stream: BufReader<Box<dyn Stream>>,
    host: Loop<'a>,
    spoke: Instant,
}

impl<'a> Line<'a> {
    pub fn open(
        network: &'a Network,
        engine: &'a mut Engine,
        host: &str,
        port: u16,
    ) -> io::Result<(Line<'a>, Peer)> {
        let mut waiting = Loop { network, engine, turned: Instant::now() };
        let socket = waiting.wait(TcpStream::connect((host, port)))?;
        let engine = &*waiting.engine;
        let peer = listener::prepare(&socket, socket.peer_addr()?, &engine.config)?;
        let stream = match engine.config.tls_replication {
            true => tls::connect(engine, host, socket)?,
            false => Box::new(socket),
        };
        let stream = BufReader::with_capacity(READ_BYTES, stream);
        Ok((Line { stream, host: waiting, spoke: Instant::now() }, peer))
    }

    pub fn engine(&mut self) -> &mut Engine {
        self.host.engine
    }

    pub fn report(&mut self, progress: LinkProgress) -> io::Result<()> {
        *self.host.progress()? = progress;
        Ok(())
    }

    /// The socket, with whatever has been read ahead.
    pub fn into_stream(self) -> Box<dyn Stream> {
        Box::new(self.stream)
    }

    fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.spoke = Instant::now();
        self.host.wait(async {
            self.stream.write_all(bytes).await?;
            self.stream.flush().await
        })
    }

    /// The next line, past the empty ones that a busy primary sends.
    pub fn next_line(&mut self) -> io::Result<Vec<u8>> {
        loop {
            let mut line = Vec::new();
            self.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line)?;
            if line.last() != Some(&b'\n') {
                return Err(io::Error::other("it sent a line that is too long"));
            }
            if !line.trim_ascii().is_empty() {
                return Ok(line);
            }
        }
    }

    /// Sends a command, and returns the status or the error that answers it.
    pub fn ask(&mut self, words: &[impl AsRef<[u8]>]) -> io::Result<Result<String, String>> {
        let mut command = Vec::new();
        encode_command(&mut command, words);
        self.send(&command)?;
        let line = self.next_line()?;
        match b"+-".contains(&line[0]).then(|| decode(&line)) {
            Some(Ok(Some((OwnedFrame::SimpleString(status), _)))) => {
                Ok(Ok(String::from_utf8_lossy(&status).into_owned()))
            }
            Some(Ok(Some((OwnedFrame::Error(error), _)))) => Ok(Err(error)),
            _ => Err(io::Error::other("its answer is not Redis's protocol")),
        }
    }

    #[inline(never)]
    fn receive(&mut self) -> io::Result<()> {
        let is_loading = matches!(self.host.progress()?, LinkProgress::Loading { .. });
        if is_loading && self.spoke.elapsed() > SIGN_OF_LIFE_EVERY {
            self.send(b"\n")?;
        }
        let count = self.host.wait(self.stream.fill_buf())?.len();
        if count == 0 {
            return Err(io::Error::new(ErrorKind::ConnectionAborted, "it closed the connection"));
        }
        if let LinkProgress::Loading { read_bytes, .. } = self.host.progress()? {
            *read_bytes += count as u64;
        }
        self.host.engine.stats.counts.input.add(count, true);
        Ok(())
    }
}

impl BufRead for Line<'_> {
    #[inline]
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.stream.buffer().is_empty() {
            self.receive()?;
        }
        Ok(self.stream.buffer())
    }

    #[inline]
    fn consume(&mut self, count: usize) {
        AsyncBufRead::consume(Pin::new(&mut self.stream), count);
    }
}

impl Read for Line<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = Read::read(&mut self.fill_buf()?, buffer)?;
        self.consume(count);
        Ok(count)
    }
}
