//! Which clients are interested in which keys or channels, in the order they came.

use std::collections::{HashMap, VecDeque};
use std::hash::BuildHasherDefault;

use ahash::AHasher;

use super::ClientId;
use crate::keyspace::Key;

/// The hasher is seeded once for the process, which makes an empty map free to create.
#[derive(Default)]
pub struct Interest(HashMap<Key, VecDeque<ClientId>, BuildHasherDefault<AHasher>>);

static NOBODY: VecDeque<ClientId> = VecDeque::new();

impl Interest {
    pub fn add(&mut self, name: &[u8], id: ClientId) {
        self.0.entry(Key::from(name)).or_default().push_back(id);
    }

    pub fn remove(&mut self, name: &[u8], id: ClientId) {
        let Some(clients) = self.0.get_mut(name) else { return };
        if let Some(at) = clients.iter().position(|&other| other == id) {
            clients.remove(at);
        }
        if clients.is_empty() {
            self.0.remove(name);
            if self.0.capacity() > 64 + self.0.len() * 8 {
                self.0.shrink_to_fit();
            }
        }
    }

    #[inline]
    pub fn clients(&self, name: &[u8]) -> &VecDeque<ClientId> {
        self.0.get(name).unwrap_or(&NOBODY)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Key, &VecDeque<ClientId>)> {
        self.0.iter()
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Interest in the keys of every database.
pub struct ByDb {
    dbs: Vec<Interest>,
    pairs: usize,
}

impl ByDb {
    pub fn new(databases: usize) -> ByDb {
        ByDb { dbs: std::iter::repeat_with(Interest::default).take(databases).collect(), pairs: 0 }
    }

    pub fn add(&mut self, db: usize, key: &[u8], id: ClientId) {
        self.dbs[db].add(key, id);
        self.pairs += 1;
    }

    /// Undoes one [`ByDb::add`].
    pub fn remove(&mut self, db: usize, key: &[u8], id: ClientId) {
        self.dbs[db].remove(key, id);
        self.pairs -= 1;
    }

    #[inline]
    pub fn of(&self, db: usize) -> &Interest {
        &self.dbs[db]
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.pairs == 0
    }

    pub fn keys(&self) -> usize {
        self.dbs.iter().map(Interest::len).sum()
    }
}
