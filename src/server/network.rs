//! One turn of the event loop.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::runtime::Runtime;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::{Instant, Sleep};

use super::connection::{Connection, Next, READ_BYTES};
use super::listener::{self, Listener};
use super::wakeups::{Source, Wakeups};
use crate::config::Config;
use crate::engine::{ClientId, Engine, State};

const ACCEPTS_A_TURN: usize = 128;

pub struct Network {
    /// By client id.
    connections: Vec<Option<Connection>>,
    listeners: Vec<Listener>,
    stop_signals: [Signal; 2],
    timer: Pin<Box<Sleep>>,
    wakeups: Wakeups,
    /// Sources that get another turn without waiting for their sockets.
    backlog: Vec<Source>,
    /// Listeners that failed, as they do when descriptors run out, and wait for the timer.
    resting: Vec<Source>,
    read_buffer: Vec<u8>,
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
            connections: Vec::new(),
            backlog: (0..listeners.len()).map(Source::Listener).chain([Source::Signals]).collect(),
            listeners,
            stop_signals,
            timer: Box::pin(tokio::time::sleep(Duration::ZERO)),
            wakeups: Wakeups::default(),
            resting: Vec::new(),
            read_buffer: Vec::with_capacity(READ_BYTES),
            runtime,
        })
    }

    /// Waits up to `pause` for something to do, and does it.
    pub fn turn(&mut self, engine: &mut Engine, pause: Duration) {
        self.attend(engine);
        self.wait(if self.backlog.is_empty() { pause } else { Duration::ZERO });
        let mut ready = Vec::with_capacity(64);
        self.wakeups.take(&mut ready);
        // A source that is in the backlog gets its one turn from there.
        ready.retain(|source| !matches!(source, &Source::Client(id) if self.connection(id).is_some_and(|c| c.queued)));
        ready.append(&mut self.backlog);
        for source in ready {
            match source {
                _ if engine.stopping => break,
                Source::Client(id) => self.serve(engine, id),
                Source::Listener(index) => self.accept(engine, index),
                Source::Signals => self.check_signals(engine),
            }
        }
        self.attend(engine);
    }

    fn wait(&mut self, pause: Duration) {
        if pause.is_zero() {
            return self.runtime.block_on(tokio::task::yield_now());
        }
        // Moving the timer costs a system call, so it is left alone unless it would be late.
        let deadline = Instant::now() + pause;
        if self.timer.is_elapsed() || deadline + Duration::from_millis(1) < self.timer.deadline() {
            self.timer.as_mut().reset(deadline);
        }
        self.runtime.block_on(poll_fn(|context| match self.wakeups.poll_any(context) {
            Poll::Pending => self.timer.as_mut().poll(context),
            ready => ready,
        }));
        if self.timer.is_elapsed() {
            self.backlog.append(&mut self.resting);
        }
    }

    fn connection(&mut self, id: ClientId) -> Option<&mut Connection> {
        self.connections.get_mut(id)?.as_mut()
    }

    fn serve(&mut self, engine: &mut Engine, id: ClientId) {
        let Some(Some(connection)) = self.connections.get_mut(id) else { return };
        connection.queued = false;
        if connection.receive(engine, id, &mut self.read_buffer) {
            self.requeue(id);
        }
        self.send(engine, id);
    }

    fn requeue(&mut self, id: ClientId) {
        if self
            .connection(id)
            .is_some_and(|connection| !std::mem::replace(&mut connection.queued, true))
        {
            self.backlog.push(Source::Client(id));
        }
    }

    fn send(&mut self, engine: &mut Engine, id: ClientId) {
        match self.connection(id).map(|connection| connection.send(engine, id)) {
            Some(Next::Turn) => self.requeue(id),
            Some(Next::Close) => {
                self.connections[id] = None;
                engine.disconnect(id);
            }
            Some(Next::Rest) | None => {}
        }
    }

    /// Serves the clients that others' commands, or time, have given something to do.
    fn attend(&mut self, engine: &mut Engine) {
        while !engine.attention.is_empty() {
            for id in std::mem::take(&mut engine.attention) {
                let Some(connection) = self.connection(id) else { continue };
                engine.clients[id].state.remove(State::NEEDS_ATTENTION);
                if connection.has_input() {
                    self.requeue(id);
                }
                self.send(engine, id);
            }
        }
    }

    fn accept(&mut self, engine: &mut Engine, index: usize) {
        let (handle, source) = (self.runtime.handle().clone(), Source::Listener(index));
        let (_context, waker) = (handle.enter(), self.wakeups.waker(source));
        engine.read_clock();
        for _ in 0..ACCEPTS_A_TURN {
            match self.listeners[index]
                .poll_accept(&mut Context::from_waker(&waker), &engine.config)
            {
                Poll::Pending => return,
                Poll::Ready(Ok((stream, peer))) => {
                    let id = engine.connect(peer);
                    self.connections.resize_with(self.connections.len().max(id + 1), || None);
                    self.connections[id] =
                        Some(Connection::new(stream, self.wakeups.waker(Source::Client(id))));
                    self.requeue(id);
                }
                Poll::Ready(Err(error)) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    return self.resting.push(source);
                }
            }
        }
        self.backlog.push(source);
    }

    fn check_signals(&mut self, engine: &mut Engine) {
        let waker = self.wakeups.waker(Source::Signals);
        for signal in &mut self.stop_signals {
            while signal.poll_recv(&mut Context::from_waker(&waker)) == Poll::Ready(Some(())) {
                tracing::info!("received a signal to stop");
                engine.stopping = true;
            }
        }
    }
}
