//! Which clients may hold a copy of which keys. As in Redis, databases are not told apart.

use slab::Slab;
use smallvec::SmallVec;

use crate::keyspace::Key;
use crate::types::index::{self, Index};

/// Client numbers, in order. Those of clients that have left are dropped only now and then.
pub type Numbers = SmallVec<u64, 2>;

#[derive(Default)]
pub struct Readers {
    /// Leads to places in `keys`.
    index: Index,
    keys: Slab<(Key, Numbers)>,
    pairs: usize,
}

impl Readers {
    pub fn keys(&self) -> usize {
        self.keys.len()
    }

    pub fn pairs(&self) -> usize {
        self.pairs
    }

    pub fn add(&mut self, key: &[u8], number: u64, is_connected: impl Fn(u64) -> bool) {
        let (hash, keys) = (index::hash(key), &mut self.keys);
        let place = match self.index.find(hash, |place| *keys[place as usize].0 == *key) {
            Some((_, place)) => place as usize,
            None => {
                let place = keys.insert((key.into(), Numbers::new()));
                self.index.insert(hash, place as u64, |at| index::hash(&keys[at as usize].0));
                place
            }
        };
        let numbers = &mut keys[place].1;
        let Err(at) = numbers.binary_search(&number) else { return };
        self.pairs -= numbers.len();
        numbers.insert(at, number);
        // A key that never changes would otherwise gather every client there has ever been.
        if numbers.spilled() && numbers.len() == numbers.capacity() {
            numbers.retain(|number| is_connected(*number));
            numbers.reserve(numbers.len());
        }
        self.pairs += numbers.len();
    }

    /// Forgets a key, and returns its readers.
    pub fn take(&mut self, key: &[u8]) -> Numbers {
        let is_key = |place| *self.keys[place as usize].0 == *key;
        let Some((position, place)) = self.index.find(index::hash(key), is_key) else {
            return Numbers::new();
        };
        self.index.remove(position);
        let (_, numbers) = self.keys.remove(place as usize);
        self.pairs -= numbers.len();
        numbers
    }

    pub fn random(&self, rng: &mut fastrand::Rng) -> Option<Key> {
        self.index.random(rng).map(|place| self.keys[place as usize].0.clone())
    }
}
