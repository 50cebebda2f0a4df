//! How tokio tells the loop which of its sockets are ready.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, Wake, Waker};

use crate::engine::ClientId;

#[derive(Clone, Copy)]
pub enum Source {
    Client(ClientId),
    Listener(usize),
    Signals,
    /// The call to a primary, which is polled between turns.
    Link,
    /// The replies so far, which need not wait for the clients that follow.
    Replies,
}

#[derive(Default)]
struct Queue {
    ready: Vec<Source>,
    /// By client id; all false between calls.
    taken: Vec<bool>,
    sleeper: Option<Waker>,
}

#[derive(Clone, Default)]
pub struct Wakeups(Arc<Mutex<Queue>>);

struct SourceWaker(Source, Wakeups);

impl Wake for SourceWaker {
    fn wake(self: Arc<Self>) {
        let mut queue = self.1.lock();
        queue.ready.push(self.0);
        if let Some(sleeper) = queue.sleeper.take() {
            sleeper.wake();
        }
    }
}

impl Wakeups {
    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.0.lock().expect("nothing panics with the lock held")
    }

    pub fn waker(&self, source: Source) -> Waker {
        Arc::new(SourceWaker(source, self.clone())).into()
    }

    /// Ready once any source is.
    pub fn poll_any(&self, context: &mut Context) -> Poll<()> {
        let mut queue = self.lock();
        queue.sleeper = queue.ready.is_empty().then(|| context.waker().clone());
        if queue.sleeper.is_some() { Poll::Pending } else { Poll::Ready(()) }
    }

    /// Gives a source another turn without waiting for its socket.
    pub fn add(&self, source: Source) {
        self.lock().ready.push(source);
    }

    pub fn is_empty(&self) -> bool {
        self.lock().ready.is_empty()
    }

    /// Moves the ready sources to the end of `turns`, each once.
    pub fn take(&self, turns: &mut VecDeque<Source>) {
        let Queue { ready, taken, .. } = &mut *self.lock();
        let start = turns.len();
        for source in ready.drain(..) {
            if let Source::Client(id) = source {
                taken.resize(taken.len().max(id + 1), false);
                if std::mem::replace(&mut taken[id], true) {
                    continue;
                }
            }
            turns.push_back(source);
        }
        for source in turns.range(start..) {
            if let Source::Client(id) = *source {
                taken[id] = false;
            }
        }
    }
}
