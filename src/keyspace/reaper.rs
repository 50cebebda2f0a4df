//! A thread that drops large values, so that no client waits for them to be freed.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Sender, channel};

use super::Value;
use crate::base::memory;

/// Below this many allocations, dropping at once is cheaper than handing over.
const WORTH_SENDING: usize = 64;

pub struct Reaper {
    queue: Sender<Box<dyn Send>>,
    pending: Arc<AtomicUsize>,
    pub received: usize,
}

impl Default for Reaper {
    fn default() -> Reaper {
        let (queue, garbage) = channel::<Box<dyn Send>>();
        let pending = Arc::new(AtomicUsize::new(0));
        let left = Arc::clone(&pending);
        let work = move || {
            for item in garbage {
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
        self.queue.send(garbage).expect("the thread lives as long as its queue");
    }

    pub fn pending(&self) -> usize {
        self.pending.load(Ordering::Acquire)
    }
}
