//! BCAST tracking: who follows which prefixes, and the keys that they have yet to be told of.

use std::collections::{BTreeMap, BTreeSet};

use ahash::HashMap;

use crate::engine::ClientId;
use crate::keyspace::Key;

/// Changed keys, each with the client that alone changed it, if there is one.
pub type News = BTreeMap<Key, Option<ClientId>>;

#[derive(Default)]
pub struct Prefixes {
    followers: HashMap<Key, BTreeSet<ClientId>>,
    /// How many prefixes have each length. A key is looked up once a length, not once a prefix.
    lengths: BTreeMap<usize, usize>,
    news: BTreeMap<Key, News>,
}

impl Prefixes {
    pub fn len(&self) -> usize {
        self.followers.len()
    }

    pub fn follow(&mut self, prefix: &[u8], id: ClientId) {
        let followers = self.followers.entry(prefix.into()).or_default();
        *self.lengths.entry(prefix.len()).or_default() += usize::from(followers.is_empty());
        followers.insert(id);
    }

    /// Undoes [`Prefixes::follow`].
    pub fn unfollow(&mut self, prefix: &[u8], id: ClientId) {
        let followers = self.followers.get_mut(prefix).expect("the client follows it");
        followers.remove(&id);
        if followers.is_empty() {
            self.followers.remove(prefix);
            self.news.remove(prefix);
            let count = self.lengths.remove(&prefix.len()).expect("its length is counted");
            self.lengths.extend((count > 1).then_some((prefix.len(), count - 1)));
        }
    }

    pub fn note(&mut self, key: &Key, writer: Option<ClientId>) {
        for prefix in self.lengths.keys().map_while(|&len| key.get(..len)) {
            if self.followers.contains_key(prefix) {
                let news = self.news.entry(prefix.into()).or_default();
                news.entry(key.clone()).or_insert(writer).take_if(|first| Some(*first) != writer);
            }
        }
    }

    /// One prefix's news, and who is to have it.
    pub fn take_news(&mut self) -> Option<(News, Vec<ClientId>)> {
        let (prefix, news) = self.news.pop_first()?;
        Some((news, self.followers[&prefix].iter().copied().collect()))
    }
}
