//! Loading what a batch of requests will touch, ahead of running them.
//!
//! A command meets up to four cache misses, each needing the one before: its key's bucket, the
//! entry, and two levels inside the value. Each load starts a burst of requests before the next is
//! due, so all of them overlap with real work.

use super::registry::Row;
use crate::keyspace::{Clue, Db};

/// How many loads of one kind start back to back. Each may first miss the TLB, and the processor
/// walks the page tables for several at once only if they are close together.
const BURST: usize = 8;

/// How many bursts ahead each load starts.
const BUCKET_LEAD: usize = 4;
const ENTRY_LEAD: usize = 3;
const VALUE_LEADS: [usize; 2] = [2, 1];

pub struct Request {
    pub row: Option<&'static Row>,
    /// Where its words are in the batch's.
    pub words: std::ops::Range<usize>,
    /// Where it ends in the input.
    pub input_end: usize,
    /// How to find its first key.
    pub clue: Option<Clue>,
    /// That key's entry seems to lead to a value on the heap.
    has_value: bool,
}

impl Request {
    #[inline(always)]
    pub fn new(
        row: Option<&'static Row>,
        all_words: &[&[u8]],
        start: usize,
        input_end: usize,
    ) -> Request {
        let key = row
            .filter(|row| row.first_key != 0)
            .and_then(|row| all_words.get(start + row.first_key));
        let clue = key.map(|key| Clue::of(key));
        Request { row, words: start..all_words.len(), input_end, clue, has_value: false }
    }

    #[inline(always)]
    fn load_value(&self, db: &Db, all_words: &[&[u8]], level: usize) {
        if self.has_value
            && let Some(row) = self.row.filter(|row| row.takes(self.words.len()))
            && let Some(prefetch) = row.spec.prefetch[level]
            && let Some(value) = self.clue.and_then(|clue| db.table.likely_value(clue))
        {
            prefetch(value.view(), &all_words[self.words.clone()]);
        }
    }
}

#[inline(always)]
fn burst(requests: &mut [Request], nth: Option<usize>) -> &mut [Request] {
    nth.and_then(|nth| requests.chunks_mut(BURST).nth(nth)).unwrap_or_default()
}

/// Starts the loads that are due `early` bursts before the first of `requests` runs.
#[inline(never)]
fn load(db: &Db, requests: &mut [Request], all_words: &[&[u8]], early: usize) {
    for clue in burst(requests, BUCKET_LEAD.checked_sub(early)).iter().filter_map(|it| it.clue) {
        db.table.prefetch_bucket(clue.hash);
    }
    for request in burst(requests, ENTRY_LEAD.checked_sub(early)) {
        request.has_value = request.clue.as_mut().is_some_and(|it| db.table.prefetch_entry(it));
    }
    for (level, lead) in VALUE_LEADS.into_iter().enumerate() {
        for request in burst(requests, lead.checked_sub(early)) {
            request.load_value(db, all_words, level);
        }
    }
}

/// Does for the first requests of a batch what [`advance`] has had no chance to.
#[inline(always)]
pub fn start(db: &Db, requests: &mut [Request], all_words: &[&[u8]]) {
    if requests.len() > 1 {
        (1..=BUCKET_LEAD).rev().for_each(|early| load(db, requests, all_words, early));
    }
}

/// Call it before running request `next`.
#[inline(always)]
pub fn advance(db: &Db, requests: &mut [Request], all_words: &[&[u8]], next: usize) {
    if next.is_multiple_of(BURST) && next + BURST < requests.len() {
        load(db, &mut requests[next..], all_words, 0);
    }
}
