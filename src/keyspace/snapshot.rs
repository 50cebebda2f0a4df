//! A point-in-time snapshot without fork.
//!
//! Starting one makes every entry *owed*, by flipping the value that its mark is compared with.
//! A walk then hands the owed entries to a sink in short steps, and a write to an entry that is
//! still owed hands it over first. New entries are never owed. So the sink gets each key exactly
//! once, as it was at the start. A database that is flushed meanwhile lives on until the walk is
//! done with it.

use super::table::{Among, Entry};
use super::{Db, Keyspace};

pub trait Sink {
    /// `db` is the number that the key's database had when the snapshot started. Dropping the
    /// sink is the only sign that no more will come.
    fn take(&mut self, db: usize, entry: Entry);
}

/// How far a snapshot has come in one database.
#[derive(Clone, Copy)]
pub struct Walk {
    pub number: usize,
    cursor: u64,
}

/// Buckets whose entries are loaded together, ahead of the sink.
const BUCKETS_AHEAD: usize = 8;

impl Db {
    /// Hands over a few dozen keys, and returns how many it looked at.
    fn walk_on(&mut self, sink: &mut dyn Sink, entries: usize) -> usize {
        let (mut seen, mut batch) = (0, Vec::new());
        while let Some(Walk { number, cursor }) = self.walk.filter(|_| seen < entries) {
            let mut next = cursor;
            for _ in 0..BUCKETS_AHEAD {
                next = self.table.scan(Among::All, next, |entry| batch.push(entry.prefetched()));
                if next == 0 {
                    break;
                }
            }
            seen += batch.len() + 1;
            batch
                .drain(..)
                .filter(|&entry| self.table.claim(entry))
                .for_each(|entry| sink.take(number, entry));
            self.walk = (next != 0).then_some(Walk { number, cursor: next });
        }
        seen
    }
}

impl Keyspace {
    pub fn is_snapshotting(&self) -> bool {
        self.books.sink.is_some()
    }

    pub fn start_snapshot(&mut self, sink: Box<dyn Sink>) {
        assert!(self.books.sink.replace(sink).is_none(), "one snapshot runs at a time");
        for (number, db) in self.dbs.iter_mut().enumerate() {
            db.table.owe_all();
            db.walk = Some(Walk { number, cursor: 0 });
        }
    }

    /// Walks on by about so many keys. At the end it drops the sink, and returns true. A
    /// snapshot that is no longer wanted must still be walked to its end.
    pub fn advance_snapshot(&mut self, mut keys: usize) -> bool {
        let Some(sink) = &mut self.books.sink else { return true };
        for db in self.flushed.iter_mut().chain(&mut self.dbs) {
            keys = keys.saturating_sub(db.walk_on(sink.as_mut(), keys));
        }
        for db in self.flushed.extract_if(.., |db| db.walk.is_none()) {
            self.books.reaper.send(Box::new(db));
        }
        if self.flushed.iter().chain(&self.dbs).all(|db| db.walk.is_none()) {
            self.books.sink = None;
        }
        self.books.sink.is_none()
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;
    use std::collections::BTreeMap;
    use std::rc::Rc;

    use super::*;
    use crate::config::Config;
    use crate::keyspace::{Expiry, Pass, as_string};

    type Contents = BTreeMap<(usize, Vec<u8>), (Vec<u8>, Option<i64>)>;

    impl Sink for Rc<RefCell<Contents>> {
        fn take(&mut self, db: usize, entry: Entry) {
            let value = (as_string(entry).unwrap().to_bytes().into(), entry.deadline_ms());
            assert_eq!(
                self.borrow_mut().insert((db, entry.key().into()), value),
                None,
                "a key came twice"
            );
        }
    }

    fn change(keyspace: &mut Keyspace, rng: &mut fastrand::Rng) {
        let [key, other] = [(); 2].map(|()| rng.u16(..6000).to_be_bytes());
        keyspace.select(rng.usize(..2), true);
        keyspace.set_time(keyspace.now_ms() + 1);
        let soon = keyspace.now_ms() + rng.i64(0..3000);
        match rng.u16(..4000) {
            0 => keyspace.flush(rng.bool()),
            1..4 => keyspace.swap(0, 1),
            4..20 => _ = keyspace.expire_some(),
            20..24 => {
                let mut pass = Pass::default();
                while keyspace.compact_some(&mut pass).is_some() {}
            }
            24..400 => _ = keyspace.slot(&key).remove(""),
            400..800 => keyspace.slot(&key).set_deadline(Some(soon)),
            800..1200 => _ = keyspace.write_string(&key, "").unwrap().grow(rng.usize(..400)),
            1200..1600 => {
                let parcel = keyspace.slot(&key).take("");
                parcel.into_iter().for_each(|parcel| keyspace.slot(&other).receive(parcel, ""));
            }
            _ => keyspace.slot(&key).set_string(&other, Expiry::Never, ""),
        }
    }

    #[test]
    fn holds_every_key_as_it_was_at_the_start() {
        let (mut keyspace, mut rng) =
            (Keyspace::new(&Config::default()), fastrand::Rng::with_seed(1));
        for round in 0..12 {
            (0..3000).for_each(|_| change(&mut keyspace, &mut rng));
            let (mut before, saved) = (Rc::default(), Rc::<RefCell<Contents>>::default());
            for (number, db) in keyspace.dbs.iter().enumerate() {
                db.table.iter().for_each(|entry| Sink::take(&mut before, number, entry));
            }
            keyspace.start_snapshot(Box::new(Rc::clone(&saved)));
            while !keyspace.advance_snapshot(30) {
                (0..60).for_each(|_| change(&mut keyspace, &mut rng));
            }
            assert!(saved == before, "round {round}");
        }
    }
}
