//! A thread that drops large values, so that no client waits for them to be freed.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Sender, channel};

use super::Value;
use crate::base::memory;

/// Below this many allocations, dropping at once is cheaper than handing over.
const WORTH_SENDING: usize = 64;

pub struct Reaper {
    /// `None` asks for free memory to be given back to the system.
    queue: Sender<Option<Box<dyn Send>>>,
    pending: Arc<AtomicUsize>,
    pub received: usize,
}

impl Default for Reaper {
    fn default() -> Reaper {
        let (queue, garbage) = channel::<Option<Box<dyn Send>>>();
        let pending = Arc::new(AtomicUsize::new(0));
        let left = Arc::clone(&pending);
        let work = move || {
            for item in garbage {
                let Some(item) = item else {
                    memory::release(true);
                    continue;
                };
                drop(item);
                memory::settle();
                left.fetch_sub(1, Ordering::Release);
            }
        };
        std::thread::Builder::new().name("reaper".into()).spawn(work).expect("a thread can start");
        Reaper { queue, pending, received: 0 }
    }
}

impl Reaper {
    #[inline(always)]
    pub fn discard(&mut self, value: Option<Value>) {
        if let Some(value) = value.filter(|value| value.drop_cost() > WORTH_SENDING) {
            self.send(Box::new(value));
        }
    }

    pub fn send(&mut self, garbage: Box<dyn Send>) {
        self.received += 1;
        self.pending.fetch_add(1, Ordering::Relaxed);
        self.ask(Some(garbage));
    }

    pub fn release_memory(&self) {
        self.ask(None);
    }

    fn ask(&self, job: Option<Box<dyn Send>>) {
        self.queue.send(job).expect("the thread lives as long as its queue");
    }

    pub fn pending(&self) -> usize {
        self.pending.load(Ordering::Acquire)
    }
}
