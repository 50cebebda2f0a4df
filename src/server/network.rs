//! One turn of the event loop.
//!
//! A long script or load lets other clients in from the middle of a turn, so turns nest. That
//! is why the fields are in cells, none of which stays borrowed while the engine runs.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::runtime::Runtime;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::{Instant, Sleep};

use super::connection::{Connection, Next, READ_BYTES, Stream};
use super::listener::{self, Listener};
use super::wakeups::{Source, Wakeups};
use crate::config::Config;
use crate::engine::{ClientId, Engine, State};

const ACCEPTS_A_TURN: usize = 128;
const REFILLS_A_TURN: usize = 256;

/// Short replies to this many connections go out back to back. Waking a sleeping client is a
/// large part of the cost of a send, and one wakeup then serves several.
const SENT_TOGETHER: usize = 10;
const SHORT_REPLY_BYTES: usize = 16 * 1024;

pub struct Network {
    /// By client id. A connection is taken out while it is served.
    connections: RefCell<Vec<Option<Box<Connection>>>>,
    listeners: Vec<Listener>,
    stop_signals: RefCell<[Signal; 2]>,
    timer: RefCell<Pin<Box<Sleep>>>,
    wakeups: Wakeups,
    /// What this turn has yet to serve.
    turns: RefCell<VecDeque<Source>>,
    /// Clients that gave way with more to do. They go after those that have been waiting meanwhile.
    unfinished: RefCell<Vec<ClientId>>,
    /// Listeners that failed, as they do when descriptors run out, and wait for the timer.
    resting: RefCell<Vec<Source>>,
    /// A nested turn has run, and may have taken a wakeup meant for the client being served.
    was_interrupted: Cell<bool>,
    read_buffer: Cell<Vec<u8>>,
    runtime: Runtime,
}

impl Network {
    pub fn open(config: &Config) -> Result<Network, String> {
        let failed = |error| format!("cannot start the event loop: {error}");
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(failed)?;
        let _context = runtime.enter();
        let stop_signals = [
            signal(SignalKind::terminate()).map_err(failed)?,
            signal(SignalKind::interrupt()).map_err(failed)?,
        ];
        let listeners = listener::open_all(config)?;
        Ok(Network {
            connections: RefCell::default(),
            turns: RefCell::new(
                (0..listeners.len()).map(Source::Listener).chain([Source::Signals]).collect(),
            ),
            listeners,
            stop_signals: RefCell::new(stop_signals),
            timer: RefCell::new(Box::pin(tokio::time::sleep(Duration::ZERO))),
            wakeups: Wakeups::default(),
            unfinished: RefCell::default(),
            resting: RefCell::default(),
            was_interrupted: Cell::new(false),
            read_buffer: Cell::default(),
            runtime,
        })
    }

    /// Does the engine's housekeeping, and a turn.
    pub fn step(&self, engine: &mut Engine) {
        let pause = Duration::from_millis(engine.keep_house());
        self.turn(engine, pause);
    }

    /// Polls a part of the call to a primary. If it must wait, a turn ends when it can go on.
    pub fn poll_link<F: Future>(&self, work: Pin<&mut F>) -> Poll<F::Output> {
        let (_context, waker) = (self.runtime.enter(), self.wakeups.waker(Source::Link));
        work.poll(&mut Context::from_waker(&waker))
    }

    /// Waits up to `pause` for something to do, and does it.
    pub fn turn(&self, engine: &mut Engine, pause: Duration) {
        self.attend(engine);
        let is_idle = self.wakeups.is_empty()
            && self.turns.borrow().is_empty()
            && self.unfinished.borrow().is_empty();
        engine.between_turns(|| self.wait(if is_idle { pause } else { Duration::ZERO }));
        if !self.unfinished.borrow().is_empty() {
            self.wakeups.add(Source::Replies);
            self.unfinished
                .borrow_mut()
                .drain(..)
                .for_each(|id| self.wakeups.add(Source::Client(id)));
        }
        self.wakeups.take(&mut self.turns.borrow_mut());
        while !engine.stopping {
            let Some(source) = self.turns.borrow_mut().pop_front() else { break };
            match source {
                Source::Client(id) => self.serve(engine, id),
                Source::Listener(index) => self.accept(engine, index),
                Source::Signals => self.check_signals(engine),
                Source::Replies if !engine.would_commit_slowly() => self.attend(engine),
                Source::Replies | Source::Link => {}
            }
        }
        self.attend(engine);
    }

    /// A turn from the middle of a command or a load.
    pub fn interlude(&self, engine: &mut Engine) {
        self.turn(engine, Duration::ZERO);
        self.was_interrupted.set(true);
    }

    fn wait(&self, pause: Duration) {
        if pause.is_zero() {
            return self.runtime.block_on(tokio::task::yield_now());
        }
        // Moving the timer costs a system call, so it is left alone unless it would be late.
        let (deadline, mut timer) = (Instant::now() + pause, self.timer.borrow_mut());
        if timer.is_elapsed() || deadline + Duration::from_millis(1) < timer.deadline() {
            timer.as_mut().reset(deadline);
        }
        self.runtime.block_on(poll_fn(|context| match self.wakeups.poll_any(context) {
            Poll::Pending => timer.as_mut().poll(context),
            ready => ready,
        }));
        if timer.is_elapsed() {
            self.turns.borrow_mut().extend(self.resting.take());
        }
    }

    fn take(&self, id: ClientId) -> Option<Box<Connection>> {
        self.connections.borrow_mut().get_mut(id)?.take()
    }

    fn serve(&self, engine: &mut Engine, id: ClientId) {
        let Some(mut connection) = self.take(id) else { return };
        let mut buffer = self.read_buffer.take();
        buffer.clear();
        buffer.reserve_exact(READ_BYTES);
        if connection.receive(engine, id, &mut buffer) | self.was_interrupted.take() {
            self.unfinished.borrow_mut().push(id);
        }
        self.read_buffer.set(buffer);
        self.connections.borrow_mut()[id] = Some(connection);
        engine.attend(id);
        // If each commit waits for the disk, replies wait for the end of the turn and share one.
        let is_large = engine.clients[id].unsent_bytes() > SHORT_REPLY_BYTES;
        if (is_large || engine.attention.len() >= SENT_TOGETHER) && !engine.would_commit_slowly() {
            self.attend(engine);
        }
    }

    fn send(&self, engine: &mut Engine, id: ClientId, mut connection: Box<Connection>) {
        let mut next = connection.send(engine, id);
        // A replica must be sent as much in a turn as all the clients have written in it.
        let mut refills = 0..REFILLS_A_TURN;
        while next == Next::Rest && engine.refill(id) {
            next = if refills.next().is_some() { connection.send(engine, id) } else { Next::Turn };
        }
        match next {
            Next::Close => return engine.disconnect(id),
            Next::Turn => self.wakeups.add(Source::Client(id)),
            Next::Rest => {}
        }
        self.connections.borrow_mut()[id] = Some(connection);
    }

    /// Commits, and then serves the clients that have been left something to do.
    fn attend(&self, engine: &mut Engine) {
        engine.commit();
        while !engine.attention.is_empty() {
            let mut clients = std::mem::take(&mut engine.attention);
            for id in clients.drain(..) {
                let Some(client) = engine.clients.get_mut(id) else { continue };
                let was_released = client.state.contains(State::RELEASED);
                client.state.remove(State::NEEDS_ATTENTION | State::RELEASED);
                let Some(connection) = self.take(id) else { continue };
                if was_released && connection.has_input() {
                    self.wakeups.add(Source::Client(id));
                }
                self.send(engine, id, connection);
            }
            if engine.attention.is_empty() {
                engine.attention = clients;
            }
        }
    }

    fn accept(&self, engine: &mut Engine, index: usize) {
        let source = Source::Listener(index);
        let (_context, waker) = (self.runtime.enter(), self.wakeups.waker(source));
        engine.read_clock();
        for _ in 0..ACCEPTS_A_TURN {
            match self.listeners[index].poll_accept(&mut Context::from_waker(&waker), engine) {
                Poll::Pending => return,
                Poll::Ready(Ok((stream, peer))) => {
                    self.add_connection(engine.connect(peer), stream)
                }
                Poll::Ready(Err(error)) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    return self.resting.borrow_mut().push(source);
                }
            }
        }
        self.wakeups.add(source);
    }

    pub fn add_connection(&self, id: ClientId, stream: Box<dyn Stream>) {
        let mut connections = self.connections.borrow_mut();
        if connections.len() <= id {
            connections.resize_with(id + 1, || None);
        }
        let waker = self.wakeups.waker(Source::Client(id));
        connections[id] = Some(Box::new(Connection::new(stream, waker)));
        self.wakeups.add(Source::Client(id));
    }

    fn check_signals(&self, engine: &mut Engine) {
        let waker = self.wakeups.waker(Source::Signals);
        let arrived =
            |signal: &mut Signal| signal.poll_recv(&mut Context::from_waker(&waker)).is_ready();
        if self.stop_signals.borrow_mut().iter_mut().any(arrived) {
            tracing::info!("received a signal to stop");
            self.wakeups.add(Source::Signals);
            engine.stop_on_signal();
        }
    }
}
