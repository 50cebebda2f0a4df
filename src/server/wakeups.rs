//! How tokio tells the loop which of its sockets are ready.

use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, Wake, Waker};

use crate::engine::ClientId;

#[derive(Clone, Copy)]
pub enum Source {
    Client(ClientId),
    Listener(usize),
    Signals,
}

#[derive(Default)]
struct Queue {
    ready: Vec<Source>,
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

    pub fn take(&self, ready: &mut Vec<Source>) {
        ready.append(&mut self.lock().ready);
    }
}
