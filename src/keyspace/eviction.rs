//! Choosing which key goes when memory is short.
//!
//! Each round samples a few keys and keeps the best candidates in a small pool, so that later
//! rounds profit from earlier samples.

use smallvec::SmallVec;

use super::Keyspace;
use super::books::Key;
use super::table::{Among, Entry};
use crate::config::{Events, Eviction, Victim};

const POOL_SIZE: usize = 16;

struct Candidate {
    /// Higher goes first.
    rank: u64,
    db: usize,
    key: Key,
}

/// In ascending order of rank.
#[derive(Default)]
pub struct Pool(Vec<Candidate>);

impl Keyspace {
    /// Evicts one key, and says whether the policy allowed any.
    pub fn evict(&mut self, policy: Eviction, samples: usize, rng: &mut fastrand::Rng) -> bool {
        let (among, victim) = match policy {
            Eviction::Never => return false,
            Eviction::AnyKey(victim) => (Among::All, victim),
            Eviction::Volatile(victim) => (Among::Expiring, victim),
        };
        let total = self.key_count(among);
        if total == 0 {
            return false;
        }
        let samples = match victim {
            Victim::Random => 1,
            // Most counters are alike, so it takes more samples to come upon a low one.
            Victim::LeastFrequent => samples * 2,
            Victim::LeastRecent | Victim::SoonestToExpire => samples,
        };
        loop {
            self.sample(among, victim, total, samples, rng);
            while let Some(Candidate { rank, db, key }) = self.pool.0.pop() {
                // A candidate that has been used or changed since it was sampled loses its place.
                let still_due =
                    self.dbs[db].table.get(self.clue_to(&key), &key).is_some_and(|entry| {
                        (among == Among::All || entry.has_deadline())
                            && self.rank(entry, victim) >= rank
                    });
                if still_due {
                    self.books.usage.note_eviction(&key, total);
                    self.in_db(db, |keyspace| {
                        let mut slot = keyspace.open(&key);
                        if slot.exists() {
                            slot.books.stats.evicted_keys += 1;
                            slot.drop_key(Events::EVICTED, "evicted");
                        }
                    });
                    return true;
                }
            }
        }
    }

    fn sample(
        &mut self,
        among: Among,
        victim: Victim,
        total: usize,
        samples: usize,
        rng: &mut fastrand::Rng,
    ) {
        let mut nth = rng.usize(..total);
        let holds_nth = |len: usize| nth.checked_sub(len).map(|beyond| nth = beyond).is_none();
        let db = self.dbs.iter().map(|db| db.table.len(among)).position(holds_nth).unwrap_or(0);
        // All are chosen before any is read, so that their cache misses overlap.
        let chosen = (0..samples).filter_map(|_| self.dbs[db].table.random(among, rng));
        for entry in chosen.map(Entry::prefetched).collect::<SmallVec<Entry, 16>>() {
            let rank = self.rank(entry, victim);
            let pool = &mut self.pool.0;
            let at = pool.partition_point(|candidate| candidate.rank < rank);
            if at > 0 || pool.len() < POOL_SIZE {
                pool.insert(at, Candidate { rank, db, key: entry.key().into() });
            }
            if pool.len() > POOL_SIZE {
                pool.remove(0);
            }
        }
    }

    fn rank(&self, entry: Entry, victim: Victim) -> u64 {
        match victim {
            Victim::LeastRecent => self.books.usage.idle_ms(entry.usage()),
            Victim::LeastFrequent => u64::from(u8::MAX - self.books.usage.count(entry.usage())),
            Victim::SoonestToExpire => i64::MAX.abs_diff(entry.deadline_ms().unwrap_or(i64::MAX)),
            Victim::Random => 0,
        }
    }
}
