//! Moving bytes between one socket and the engine.

use std::io::IoSlice;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

use bytes::BufMut;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};

use crate::engine::{ClientId, Engine, State};

pub trait Stream: AsyncRead + AsyncWrite + Unpin {}

impl<T: AsyncRead + AsyncWrite + Unpin> Stream for T {}

/// The size of the buffer that all connections read into while they have no input waiting.
pub const READ_BYTES: usize = 256 * 1024;

/// The least room for a read into a connection's own buffer.
const OWN_READ_BYTES: usize = 16 * 1024;

/// The most that is written to one connection in one turn.
const TURN_SENT_BYTES: usize = 4 << 20;

/// The most slices in one vectored write: 2 MB of a string's pages.
const SLICES: usize = 260;

pub struct Connection {
    stream: Box<dyn Stream>,
    waker: Waker,
    /// Input that could not run yet starts at `consumed`.
    input: Vec<u8>,
    consumed: usize,
    /// Waiting input may be able to run without any more arriving.
    runnable: bool,
    /// The client will send no more.
    ended: bool,
    /// Waiting input was left over by the latest run, and no read has added to it since.
    is_leftover: bool,
}

/// What a connection needs next.
#[derive(PartialEq, Eq)]
pub enum Next {
    /// Nothing, until its socket or the engine calls.
    Rest,
    Turn,
    Close,
}

impl Connection {
    pub fn new(stream: Box<dyn Stream>, waker: Waker) -> Connection {
        Connection {
            stream,
            waker,
            input: Vec::new(),
            consumed: 0,
            runnable: false,
            ended: false,
            is_leftover: false,
        }
    }

    fn waiting(&self) -> usize {
        self.input.len() - self.consumed
    }

    /// Reads once and runs what it can. Says whether there may be more to read or run.
    pub fn receive(&mut self, engine: &mut Engine, id: ClientId, shared: &mut Vec<u8>) -> bool {
        // A primary would only send the same again, so it is never closed for its input. While it is
        // held, the excess waits on its side.
        let state = engine.clients[id].state;
        if state.contains(State::PRIMARY | State::HELD) && self.waiting() > engine.input_limit(id) {
            return false;
        }
        // Input that can run goes before more is read, which slows a sender to our pace.
        let (mut more, mut was_waiting) = (true, self.waiting() > 0);
        if !self.runnable {
            // The start of a request that a read cut short goes back to the shared buffer, so that
            // a stream of long requests is still read many at a time. It moves only once.
            if self.is_leftover && was_waiting && self.waiting() <= READ_BYTES / 2 {
                shared.extend_from_slice(&self.input[std::mem::take(&mut self.consumed)..]);
                self.input.clear();
                was_waiting = false;
            }
            let mut input = std::mem::take(&mut self.input);
            if was_waiting {
                input.reserve(OWN_READ_BYTES);
            }
            more = self.read(engine, id, if was_waiting { &mut input } else { shared });
            self.input = input;
        }
        let input = if was_waiting { &self.input[self.consumed..] } else { &shared[..] };
        if input.is_empty() {
            return more;
        }
        let progress = engine.run_input(id, input);
        self.runnable = progress.gave_way;
        self.is_leftover = progress.consumed > 0;
        if was_waiting {
            self.consumed += progress.consumed;
        } else {
            self.input.extend_from_slice(&shared[progress.consumed..]);
        }
        if self.consumed >= self.waiting() {
            self.input.drain(..std::mem::take(&mut self.consumed));
        }
        engine.clients[id].input_bytes = (self.waiting(), self.input.capacity());
        engine.weigh_client(id);
        if self.waiting() > engine.input_limit(id) && !state.contains(State::PRIMARY) {
            engine.kill_for_input(id);
        }
        more || self.runnable
    }

    /// Says whether the socket may hold more. If not, it will wake the loop when it does.
    fn read(&mut self, engine: &mut Engine, id: ClientId, buffer: &mut Vec<u8>) -> bool {
        let mut context = Context::from_waker(&self.waker);
        let mut room = (buffer.capacity() - buffer.len()).min(engine.turn_bytes(id));
        // After a short read, the next poll costs no system call and only registers the waker.
        while room > 0 && !self.ended {
            match pin!(self.stream.read_buf(&mut buffer.limit(room))).poll(&mut context) {
                Poll::Ready(Ok(count @ 1..)) => {
                    room -= count;
                    engine.stats.counts.reads += 1;
                    engine
                        .stats
                        .counts
                        .input
                        .add(count, engine.clients[id].state.contains(State::PRIMARY));
                }
                Poll::Ready(_) => self.ended = true,
                Poll::Pending => return false,
            }
        }
        !self.ended
    }

    /// Sends what the socket will take.
    pub fn send(&mut self, engine: &mut Engine, id: ClientId) -> Next {
        let mut context = Context::from_waker(&self.waker);
        let client = &mut engine.clients[id];
        if client.state.contains(State::KILLED)
            || self.ended && client.state.intersects(State::BLOCKED | State::HELD)
        {
            return Next::Close;
        }
        if client.state.contains(State::SHRINK_INPUT) {
            client.state.remove(State::SHRINK_INPUT);
            self.input.shrink_to_fit();
            client.input_bytes.1 = self.input.capacity();
        }
        let mut sent = 0;
        while client.unsent_bytes() > 0 && sent < TURN_SENT_BYTES {
            let stream = Pin::new(&mut self.stream);
            let written = if client.reply.lent_bytes() == 0 {
                stream.poll_write(&mut context, &client.reply.as_bytes()[client.sent..])
            } else {
                let mut slices = [IoSlice::new(&[]); SLICES];
                let used = client.reply.gather(client.sent, &mut slices);
                stream.poll_write_vectored(&mut context, &slices[..used])
            };
            match written {
                Poll::Ready(Ok(count @ 1..)) => {
                    client.sent = client.reply.advance(client.sent, count);
                    sent += count;
                }
                Poll::Ready(_) => return Next::Close,
                Poll::Pending => break,
            }
            engine.stats.counts.writes += 1;
        }
        engine.stats.counts.output.add(sent, client.state.contains(State::REPLICA));
        client.peak_output_bytes = client.peak_output_bytes.max(client.reply.len());
        if client.sent >= (client.reply.len() - client.sent) * 4 {
            client.reply.discard(std::mem::take(&mut client.sent));
        }
        let flushed = match Pin::new(&mut self.stream).poll_flush(&mut context) {
            Poll::Ready(Err(_)) => return Next::Close,
            flush => flush.is_ready() && client.reply.is_empty(),
        };
        // Requests that waited for output to be read may be able to run now.
        let may_resume = client.state.contains(State::BACKED_UP) && sent > 0;
        if may_resume || sent >= TURN_SENT_BYTES {
            Next::Turn
        } else if flushed && (client.state.contains(State::CLOSING) || self.ended && !self.runnable)
        {
            // TLS says goodbye here. A peer that cannot take that at once goes without.
            _ = Pin::new(&mut self.stream).poll_shutdown(&mut context);
            Next::Close
        } else {
            Next::Rest
        }
    }

    /// Whether it has input that has not run.
    pub fn has_input(&self) -> bool {
        self.waiting() > 0
    }
}
