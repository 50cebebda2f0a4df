//! The compact form of hashes and sets: records of one shape in a packed run.
//!
//! The order is Redis's, as clients can see it. New keys go last. Records with a deadline come
//! before the rest, soonest first, each ahead of its equals, and one that loses its deadline goes
//! last.

use super::Iter;
use super::record::{NewDeadline, Record, Shape};
use crate::types::packed::{Item, Packed};

#[derive(Clone)]
pub struct Flat {
    packed: Packed,
    shape: Shape,
    /// Whether an element has been longer than the settings allow a listpack.
    pub outgrown: bool,
}

impl Flat {
    pub fn new(shape: Shape) -> Flat {
        Flat { packed: Packed::default(), shape, outgrown: false }
    }

    /// The keys are distinct, and the records are already in order.
    pub fn of<'a>(shape: Shape, records: impl Iterator<Item = Record<'a>> + Clone) -> Flat {
        let packed = match shape {
            Shape::Key => Packed::of(records.map(|record| record.key)),
            Shape::Pair => Packed::of(records.flat_map(|record| [record.key, record.value])),
            Shape::Timed => Packed::of(records.flat_map(Record::items)),
        };
        Flat { packed, shape, outgrown: false }
    }

    #[inline]
    pub fn len(&self) -> usize {
        match self.shape {
            Shape::Key => self.packed.len(),
            Shape::Pair => self.packed.len() / 2,
            Shape::Timed => self.packed.len() / 3,
        }
    }

    #[inline]
    pub fn shape(&self) -> Shape {
        self.shape
    }

    #[inline]
    pub fn run(&self) -> &[u8] {
        self.packed.run()
    }

    pub fn heap_bytes(&self) -> usize {
        self.packed.heap_bytes()
    }

    pub fn compact(&mut self) {
        self.packed.compact();
    }

    #[inline]
    pub fn prefetch(&self) {
        self.packed.prefetch();
    }

    #[inline(always)]
    fn find(&self, key: Item) -> Option<(usize, Record<'_>)> {
        let offset = self.packed.find(key, self.shape.items())?;
        Some((offset, Record::read(&self.run()[offset..], self.shape.items()).0))
    }

    #[inline]
    pub fn get(&self, key: Item) -> Option<Record<'_>> {
        self.find(key).map(|(_, record)| record)
    }

    /// Gives every record room for a deadline.
    pub fn allow_deadlines(&mut self) {
        if self.shape != Shape::Timed {
            self.packed = Flat::of(Shape::Timed, Iter::of_flat(self)).packed;
            self.shape = Shape::Timed;
        }
    }

    /// Returns whether the key is new.
    #[inline]
    pub fn put(&mut self, key: Item, value: Item, deadline: NewDeadline) -> bool {
        if let NewDeadline::At(_) = deadline {
            self.allow_deadlines();
        }
        let Some((offset, old)) = self.find(key) else {
            self.add(Record { key, value, deadline_ms: deadline.after(None) });
            return true;
        };
        if old.deadline_ms.is_some() && !matches!(deadline, NewDeadline::Keep)
            || matches!(deadline, NewDeadline::At(_))
        {
            self.remove_at(offset);
            self.add(Record { key, value, deadline_ms: deadline.after(None) });
        } else if self.shape != Shape::Key {
            self.packed.splice(offset + key.packed_bytes(), 1, &[value]);
        }
        false
    }

    /// Adds a record whose key is not here.
    #[inline]
    pub fn add(&mut self, record: Record) {
        let mut offset = self.run().len();
        if let Some(deadline_ms) = record.deadline_ms {
            self.allow_deadlines();
            let sooner = |other: &Record| other.deadline_ms.is_some_and(|ms| ms < deadline_ms);
            offset = Iter::of_flat(self).take_while(sooner).map(Record::packed_bytes).sum();
        }
        self.packed.splice(offset, 0, &record.items()[..self.shape.items()]);
    }

    #[inline]
    pub fn remove(&mut self, key: Item) -> bool {
        self.packed.find(key, self.shape.items()).map(|offset| self.remove_at(offset)).is_some()
    }

    fn remove_at(&mut self, offset: usize) {
        self.packed.splice(offset, self.shape.items(), &[]);
    }

    /// Removes `count` records from the one at `index` on, showing each to `removed` first.
    pub fn remove_range(&mut self, index: usize, count: usize, mut removed: impl FnMut(Record)) {
        let items = self.shape.items();
        let offset = self.packed.skip(0, index * items);
        (0..count).fold(offset, |offset, _| {
            let (record, bytes) = Record::read(&self.run()[offset..], items);
            removed(record);
            offset + bytes
        });
        self.packed.splice(offset, count * items, &[]);
    }

    #[inline]
    pub fn next_deadline_ms(&self) -> Option<i64> {
        if self.shape == Shape::Timed { Iter::of_flat(self).next()?.deadline_ms } else { None }
    }
}
