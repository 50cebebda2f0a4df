//! Loading what a batch of requests will touch, ahead of running them.
//!
//! A command meets up to four cache misses, each needing the one before: its key's bucket, the
//! entry, and two levels inside the value. The bucket is asked for as the request is parsed, and
//! each later load a few requests before the next is due, so all of them overlap with real work.

use super::registry::Row;
use crate::keyspace::Db;
use crate::types::index;

/// How many requests ahead each load starts.
const ENTRY_LEAD: usize = 14;
const VALUE_LEADS: [usize; 2] = [8, 4];

pub struct Request {
    pub row: Option<&'static Row>,
    /// Where its words are in the batch's.
    pub words: std::ops::Range<usize>,
    /// Where it ends in the input.
    pub input_end: usize,
    /// The hash of its first key, while there is more to load.
    hash: Option<u64>,
}

impl Request {
    #[inline(always)]
    pub fn new(
        db: &Db,
        row: Option<&'static Row>,
        all_words: &[&[u8]],
        start: usize,
        input_end: usize,
    ) -> Request {
        let key = row
            .filter(|row| row.first_key != 0)
            .and_then(|row| all_words.get(start + row.first_key));
        let hash = key.map(|key| index::hash(key)).inspect(|&hash| db.table.prefetch_bucket(hash));
        Request { row, words: start..all_words.len(), input_end, hash }
    }

    #[inline(always)]
    fn load_entry(&mut self, db: &Db) {
        if let Some(hash) = self.hash
            && !db.table.prefetch_entry(hash)
        {
            self.hash = None;
        }
    }

    #[inline(always)]
    fn load_value(&self, db: &Db, all_words: &[&[u8]], level: usize) {
        if let Some(hash) = self.hash
            && let Some(row) = self.row.filter(|row| row.takes(self.words.len()))
            && let Some(prefetch) = row.spec.prefetch[level]
            && let Some(value) = db.table.likely_value(hash)
        {
            prefetch(value.view(), &all_words[self.words.clone()]);
        }
    }
}

/// Does for the first requests of a batch what [`advance`] has had no chance to.
#[inline(always)]
pub fn start(db: &Db, requests: &mut [Request], all_words: &[&[u8]]) {
    if requests.len() > 1 {
        requests.iter_mut().take(ENTRY_LEAD).for_each(|request| request.load_entry(db));
        for (level, lead) in VALUE_LEADS.into_iter().enumerate() {
            requests.iter().take(lead).for_each(|request| request.load_value(db, all_words, level));
        }
    }
}

/// Call it before running the first of `requests`.
#[inline(always)]
pub fn advance(db: &Db, requests: &mut [Request], all_words: &[&[u8]]) {
    if let Some(request) = requests.get_mut(ENTRY_LEAD) {
        request.load_entry(db);
    }
    for (level, lead) in VALUE_LEADS.into_iter().enumerate() {
        requests.get(lead).inspect(|request| request.load_value(db, all_words, level));
    }
}
