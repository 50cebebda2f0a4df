//! One field of a hash or member of a set, and its packed bytes.

use crate::types::packed::Item;

/// Stands for the value of a set's member, and for no deadline where one must be written.
pub const NOTHING: Item<'static> = Item::Text(b"");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    pub key: Item<'a>,
    pub value: Item<'a>,
    pub deadline_ms: Option<i64>,
}

/// How many of a record's items are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shape {
    Key = 1,
    Pair = 2,
    Timed = 3,
}

impl Shape {
    #[inline]
    pub fn items(self) -> usize {
        self as usize
    }
}

impl<'a> Record<'a> {
    #[inline]
    pub fn member(key: Item<'a>) -> Record<'a> {
        Record { key, value: NOTHING, deadline_ms: None }
    }

    /// The record of `items` items that `run` starts with, and its packed length.
    #[inline(always)]
    pub fn read(run: &'a [u8], items: usize) -> (Record<'a>, usize) {
        let (key, mut end) = Item::read(run);
        let mut record = Record::member(key);
        if items >= Shape::Pair.items() {
            let (value, bytes) = Item::read(&run[end..]);
            record.value = value;
            end += bytes;
            if items == Shape::Timed.items() {
                let (deadline, bytes) = Item::read(&run[end..]);
                if let Item::Int(deadline_ms) = deadline {
                    record.deadline_ms = Some(deadline_ms);
                }
                end += bytes;
            }
        }
        (record, end)
    }

    #[inline]
    pub fn items(self) -> [Item<'a>; 3] {
        [self.key, self.value, self.deadline_ms.map_or(NOTHING, Item::Int)]
    }

    /// The shortest shape that loses nothing.
    #[inline]
    pub fn shape(self) -> Shape {
        match (self.deadline_ms, self.value) {
            (Some(_), _) => Shape::Timed,
            (None, Item::Text([])) => Shape::Key,
            (None, _) => Shape::Pair,
        }
    }

    /// The packed length in the shortest shape.
    #[inline]
    pub fn packed_bytes(self) -> usize {
        self.items()[..self.shape().items()].iter().map(|item| item.packed_bytes()).sum()
    }
}

/// What a write does to the deadline of the record that it replaces.
#[derive(Clone, Copy, Debug)]
pub enum NewDeadline {
    Keep,
    Clear,
    At(i64),
}

impl NewDeadline {
    #[inline]
    pub fn after(self, old_ms: Option<i64>) -> Option<i64> {
        match self {
            NewDeadline::Keep => old_ms,
            NewDeadline::Clear => None,
            NewDeadline::At(deadline_ms) => Some(deadline_ms),
        }
    }
}

impl From<Option<i64>> for NewDeadline {
    fn from(deadline_ms: Option<i64>) -> NewDeadline {
        deadline_ms.map_or(NewDeadline::Clear, NewDeadline::At)
    }
}
