//! A link between two servers that a test can slow, cut and move.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;

#[derive(Default)]
struct State {
    /// Without one, callers are hung up on.
    target: Option<u16>,
    /// Bytes that have come from the target, and how many may.
    passed: usize,
    limit: usize,
    sockets: Vec<TcpStream>,
    cuts: usize,
    is_dropped: bool,
}

#[derive(Default)]
struct Shared(Mutex<State>, Condvar);

pub struct Relay {
    port: u16,
    shared: Arc<Shared>,
}

impl Relay {
    pub fn to(target: u16) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let relay = Self { port: listener.local_addr().unwrap().port(), shared: Arc::default() };
        relay.open(target);
        let shared = Arc::clone(&relay.shared);
        thread::spawn(move || {
            for caller in listener.incoming().flatten() {
                let mut state = shared.0.lock().unwrap();
                let dial = |port| TcpStream::connect((Ipv4Addr::LOCALHOST, port)).ok();
                if state.is_dropped {
                    return;
                } else if let Some(callee) = state.target.and_then(dial) {
                    pump(&caller, &callee, None);
                    pump(&callee, &caller, Some((Arc::clone(&shared), state.cuts)));
                    state.sockets.extend([caller, callee]);
                }
            }
        });
        relay
    }

    fn change(&self) -> MutexGuard<'_, State> {
        let state = self.shared.0.lock().unwrap();
        self.shared.1.notify_all();
        state
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Takes calls again, for this port, at full speed.
    pub fn open(&self, target: u16) {
        let mut state = self.change();
        (state.target, state.limit) = (Some(target), usize::MAX);
    }

    /// Closes every connection, losing what was on its way, and takes no more.
    pub fn cut(&self) {
        let mut state = self.change();
        (state.target, state.cuts) = (None, state.cuts + 1);
        state.sockets.drain(..).for_each(|socket| _ = socket.shutdown(Shutdown::Both));
    }

    /// Lets only so many more bytes through from the target.
    pub fn stall_after(&self, bytes: usize) {
        let mut state = self.change();
        state.limit = state.passed + bytes;
    }

    /// The bytes that have come from the target.
    pub fn passed(&self) -> usize {
        self.change().passed
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.cut();
        self.change().is_dropped = true;
        _ = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port));
    }
}

fn pump(from: &TcpStream, to: &TcpStream, meter: Option<(Arc<Shared>, usize)>) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    _ = to.set_nodelay(true);
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        'open: while let Ok(count @ 1..) = from.read(&mut buffer) {
            let mut rest = &buffer[..count];
            while !rest.is_empty() {
                let mut allowed = rest.len();
                if let Some((shared, cuts)) = &meter {
                    let is_stalled =
                        |state: &mut State| state.passed >= state.limit && state.cuts == *cuts;
                    let mut state =
                        shared.1.wait_while(shared.0.lock().unwrap(), is_stalled).unwrap();
                    if state.cuts != *cuts {
                        break 'open;
                    }
                    allowed = allowed.min(state.limit - state.passed);
                    state.passed += allowed;
                }
                if to.write_all(rest.split_off(..allowed).unwrap()).is_err() {
                    break 'open;
                }
            }
        }
        _ = to.shutdown(Shutdown::Both);
    });
}
