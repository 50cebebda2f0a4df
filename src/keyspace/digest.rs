//! Digests of the data, for telling whether two servers hold the same.
//!
//! A digest depends on contents alone: not on encodings, the order of a table, or the process.
//! What has expired is left out whether or not it has been removed yet, and so are the times
//! that a consumer group keeps, which differ between a primary and its replica.

use xxhash_rust::xxh3::{Xxh3Default, xxh3_128};

use super::{Entry, Keyspace, ValueRef};
use crate::types::bloom::{Bloom, Shape};
use crate::types::packed::Item;
use crate::types::stream::{Id, Stream};
use crate::types::string::{Piece, StrRef};

const BLOCK_BYTES: usize = 64;

impl Keyspace {
    /// Covers every key of every database, with its deadline. Zero if there is none.
    pub fn digest(&self) -> u128 {
        let dbs = self.dbs.iter().enumerate();
        let entries = dbs.flat_map(|(number, db)| db.table.iter().map(move |it| (number, it)));
        let digests = entries.filter_map(|(number, entry)| {
            let mut facts = Facts::default();
            facts.number(self.digest_of_value(entry)?);
            facts.number(number as u64);
            facts.optional(entry.deadline_ms());
            facts.text(entry.key());
            Some(facts.0.digest128())
        });
        digests.fold(0, u128::wrapping_add)
    }

    /// Covers neither the key nor its deadline. `None` if the value has expired.
    pub fn digest_of_value(&self, entry: Entry) -> Option<u128> {
        let lasts = |deadline_ms: Option<i64>| deadline_ms.is_none_or(|ms| ms >= self.now_ms());
        lasts(entry.deadline_ms()).then_some(())?;
        let mut facts = Facts::default();
        facts.text(entry.value().kind().name().as_bytes());
        match entry.value() {
            ValueRef::Str(string) => facts.string(string),
            ValueRef::List(list) => list.iter().for_each(|item| facts.item(item)),
            ValueRef::Set(set) => facts.number(set.iter().map(of_item).fold(0, u128::wrapping_add)),
            ValueRef::SortedSet(set) => {
                for (member, score) in set.iter() {
                    facts.text(member);
                    // Only the large form keeps the sign of a zero.
                    facts.number((score + 0.0).to_bits());
                }
            }
            ValueRef::Hash(hash) => {
                let digests =
                    hash.iter().filter(|record| lasts(record.deadline_ms)).map(|record| {
                        xxh3_128(
                            record.items().map(|item| of_item(item).to_le_bytes()).as_flattened(),
                        )
                    });
                facts.number(digests.reduce(u128::wrapping_add)?);
            }
            ValueRef::Stream(stream) => facts.stream(stream),
            ValueRef::Bloom(filter) => facts.bloom(filter),
        }
        Some(facts.0.digest128())
    }
}

fn of_item(item: Item) -> u128 {
    item.with_bytes(xxh3_128)
}

/// A run of facts, each written so that its end is known.
#[derive(Default)]
struct Facts(Xxh3Default);

impl Facts {
    fn number(&mut self, number: impl Into<u128>) {
        self.0.update(&number.into().to_le_bytes());
    }

    fn optional(&mut self, number: Option<impl Into<i128>>) {
        self.number(number.map_or(i128::MIN, Into::into) as u128);
    }

    fn text(&mut self, text: &[u8]) {
        self.number(text.len() as u64);
        self.0.update(text);
    }

    fn item(&mut self, item: Item) {
        item.with_bytes(|text| self.text(text));
    }

    /// Takes time for what a bitmap stores, not for its length.
    fn string(&mut self, string: StrRef) {
        self.number(string.len() as u64);
        let mut runs = Runs { facts: self, block: [0; BLOCK_BYTES], count: 0 };
        let (mut block, mut filled) = ([0; BLOCK_BYTES], 0);
        for mut piece in string.pieces() {
            while !piece.is_empty() {
                let len = piece.len().min(BLOCK_BYTES - filled);
                piece.slice(0..len).copy_to(&mut block[filled..filled + len]);
                let is_run = filled == 0 && !matches!(piece, Piece::Bytes(_));
                let copies = if is_run { (piece.len() / BLOCK_BYTES).max(1) } else { 1 };
                piece = piece.slice(len * copies..piece.len());
                filled = (filled + len) % BLOCK_BYTES;
                if filled == 0 {
                    runs.add(block, copies as u64);
                }
            }
        }
        runs.close();
        self.text(&block[..filled]);
    }

    fn stream(&mut self, stream: &Stream) {
        let entries = stream.entries();
        self.number(entries.history.last_id.to_bits());
        self.number(entries.history.max_deleted_id.to_bits());
        self.number(entries.history.entries_added);
        self.number(entries.len() as u64);
        for entry in entries.range(Id::MIN, Id::MAX) {
            self.number(entry.id.to_bits());
            self.number(entry.field_count as u64);
            entry.fields().flat_map(<[Item; 2]>::from).for_each(|item| self.item(item));
        }
        for (name, group) in stream.groups() {
            self.text(name);
            self.number(group.progress.last_delivered_id.to_bits());
            self.optional(group.progress.entries_read);
            self.number(group.consumer_count() as u64);
            for consumer in group.consumers() {
                self.text(consumer.name());
                self.number(consumer.pending_len() as u64);
                for (id, delivery) in group.pending_of(consumer, Id::MIN) {
                    self.number(id.to_bits());
                    self.number(delivery.count);
                }
            }
        }
    }

    fn bloom(&mut self, filter: &Bloom) {
        let spec = filter.spec();
        for fact in
            [spec.error_rate.to_bits(), spec.capacity, spec.expansion.into(), filter.items()]
        {
            self.number(fact);
        }
        for stage in filter.stages() {
            let Shape { lines, probes } = stage.shape();
            self.number(lines);
            self.number(probes);
            for page in stage.pages() {
                self.number(page.is_some());
                for line in page.unwrap_or_default() {
                    self.0.update(line.0.map(u64::to_le_bytes).as_flattened());
                }
            }
        }
    }
}

/// Counts equal neighbouring blocks, so that a run gives the same facts however it is stored.
struct Runs<'a> {
    facts: &'a mut Facts,
    block: [u8; BLOCK_BYTES],
    count: u64,
}

impl Runs<'_> {
    fn add(&mut self, block: [u8; BLOCK_BYTES], copies: u64) {
        if block != self.block {
            self.close();
            (self.block, self.count) = (block, 0);
        }
        self.count += copies;
    }

    fn close(&mut self) {
        self.facts.number(self.count);
        self.facts.0.update(&self.block);
    }
}
