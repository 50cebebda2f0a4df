//! Sets: a sorted array while they hold a few integers, and otherwise records as in a hash.

mod algebra;
mod ints;
#[cfg(test)]
mod tests;

use std::ops::Range;

use fastrand::Rng;

use super::hash::records::{self, NOTHING, Records, Shape};
use super::hash::{NewDeadline, Population, Record};
use super::packed::{Item, are_distinct};
use super::{CompactLimits, Stored};
pub use algebra::{difference, intersection, union};
use ints::{Ints, Sorted};

/// The sizes up to which a set keeps each of its compact forms.
#[derive(Clone, Copy, Debug)]
pub struct SetLimits {
    pub integers: usize,
    pub packed: CompactLimits,
}

impl SetLimits {
    #[inline]
    fn holds_integers(self, count: usize) -> bool {
        count <= self.integers.min(Ints::MAX_LEN)
    }
}

#[derive(Clone)]
pub struct Set(Form);

#[derive(Clone)]
enum Form {
    Ints(Ints),
    Records(Records),
}

impl Default for Set {
    fn default() -> Set {
        Set(Form::Ints(Ints::default()))
    }
}

fn as_records(ints: &Ints) -> impl ExactSizeIterator<Item = Record<'static>> + Clone {
    ints.iter().map(|value| Record::member(Item::Int(value)))
}

fn as_int(member: Item) -> Option<i64> {
    if let Item::Int(value) = member { Some(value) } else { None }
}

impl Set {
    /// A set of `members`, in the form that suits them. `None` if one is repeated.
    pub fn from_members(members: &[Item], limits: SetLimits) -> Option<Set> {
        let may_be_flat = members.len() <= limits.packed.entries;
        if may_be_flat && !are_distinct(members.iter().copied()) {
            return None;
        }
        Some(Set::from_distinct(members, limits)).filter(|set| set.len() == members.len())
    }

    /// As [`Set::from_members`], for members that are known to differ.
    pub fn from_distinct(members: &[Item], limits: SetLimits) -> Set {
        if limits.holds_integers(members.len())
            && let Some(mut values) =
                members.iter().copied().map(as_int).collect::<Option<Vec<_>>>()
        {
            values.sort_unstable();
            values.dedup();
            return Set(Form::Ints(Ints::from_sorted(&values)));
        }
        let records = members.iter().copied().map(Record::member);
        Set(Form::Records(Records::from_distinct(Shape::Key, records, limits.packed)))
    }

    /// The set that would come of adding distinct `members` one by one, which is how Redis
    /// builds unions and differences. It may reorder them.
    pub fn as_if_added(members: &mut [Item], limits: SetLimits) -> Set {
        let ints = members.iter().take_while(|member| as_int(**member).is_some()).count();
        if !limits.holds_integers(ints) {
            return Set(Form::Records(Records::table(members.iter().copied().map(Record::member))));
        }
        members[..ints].sort_unstable_by_key(|&member| as_int(member));
        Set::from_distinct(members, limits)
    }

    pub fn union_of(sets: &[&Set], limits: SetLimits) -> Set {
        // A result that is sure to be a table starts as a clone, and shares what stays unchanged.
        let is_large = |set: &&Set| set.len() > limits.integers.max(limits.packed.entries);
        let Some(largest) = sets.iter().copied().max_by_key(|set| set.len()).filter(is_large)
        else {
            return Set::as_if_added(&mut union(sets), limits);
        };
        let mut result = largest.clone();
        for other in sets.iter().filter(|&&set| !std::ptr::eq(set, largest)) {
            for member in difference(other, &[largest]) {
                result.insert(member, limits);
            }
        }
        result
    }

    #[inline]
    pub fn len(&self) -> usize {
        match &self.0 {
            Form::Ints(ints) => ints.len(),
            Form::Records(records) => records.len(),
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn contains(&self, member: Item) -> bool {
        match (&self.0, member) {
            (Form::Ints(ints), Item::Int(value)) => ints.sorted().search(value).is_ok(),
            (Form::Ints(_), Item::Text(_)) => false,
            (Form::Records(records), _) => records.get(member).is_some(),
        }
    }

    #[inline]
    pub fn iter(&self) -> Members<'_> {
        Members(match &self.0 {
            Form::Ints(ints) => Source::Ints(ints.sorted(), 0..ints.len()),
            Form::Records(records) => Source::Records(records.iter()),
        })
    }

    /// Starts loading what a search for `member` reads first.
    #[inline]
    pub fn prefetch(&self, member: Item) {
        match &self.0 {
            Form::Ints(ints) => ints.prefetch(),
            Form::Records(records) => records.prefetch(member),
        }
    }

    /// Starts loading what the search reads next.
    #[inline]
    pub fn prefetch_record(&self, member: Item) {
        if let Form::Records(records) = &self.0 {
            records.prefetch_record(member);
        }
    }

    /// Adds the members that one command names, and counts the new ones.
    #[inline]
    pub fn insert_all<'a>(
        &mut self,
        members: impl ExactSizeIterator<Item = Item<'a>>,
        limits: SetLimits,
    ) -> usize {
        let (count, mut added) = (members.len(), 0);
        for (nth, member) in members.enumerate() {
            if nth == 0 {
                self.expect(member, count, limits);
            }
            added += usize::from(self.insert(member, limits));
        }
        added
    }

    /// Prepares for one command's addition of `count` members, of which `first` is the first.
    /// Redis picks the encoding from these two facts alone.
    #[inline]
    fn expect(&mut self, first: Item, count: usize, limits: SetLimits) {
        if let Form::Ints(ints) = &self.0 {
            let too_many = !limits.holds_integers(count);
            if ints.len() == 0 && (too_many || as_int(first).is_none()) {
                self.0 = Form::Records(Records::new(Shape::Key));
            } else if too_many {
                self.0 = Form::Records(Records::table(as_records(ints)));
            }
        }
        if let Form::Records(records) = &mut self.0 {
            records.expect(count, limits.packed);
        }
    }

    /// Returns whether the member is new.
    #[inline]
    pub fn insert(&mut self, member: Item, limits: SetLimits) -> bool {
        match (&mut self.0, member) {
            (Form::Records(records), _) => {
                records.put(member, NOTHING, NewDeadline::Clear, limits.packed)
            }
            (Form::Ints(ints), Item::Int(value)) => {
                let is_new = ints.insert(value);
                if is_new && !limits.holds_integers(ints.len()) {
                    self.0 = Form::Records(Records::table(as_records(ints)));
                }
                is_new
            }
            (Form::Ints(ints), Item::Text(_)) => {
                let records = Records::from_distinct(Shape::Key, as_records(ints), limits.packed);
                self.0 = Form::Records(records);
                self.insert(member, limits)
            }
        }
    }

    #[inline]
    pub fn remove(&mut self, member: Item) -> bool {
        match (&mut self.0, member) {
            (Form::Ints(ints), Item::Int(value)) => {
                ints.sorted().search(value).map(|index| ints.remove_at(index)).is_ok()
            }
            (Form::Ints(_), Item::Text(_)) => false,
            (Form::Records(records), _) => records.remove(member),
        }
    }

    /// Removes a member chosen uniformly, if there is one, showing it to `removed` first.
    pub fn remove_random(&mut self, rng: &mut Rng, mut removed: impl FnMut(Item)) {
        match &mut self.0 {
            Form::Ints(ints) if ints.len() == 0 => {}
            Form::Ints(ints) => {
                let index = rng.usize(..ints.len());
                removed(Item::Int(ints.sorted().get(index)));
                ints.remove_at(index);
            }
            Form::Records(records) => records.remove_random(rng, |record| removed(record.key)),
        }
    }
}

impl Population for Set {
    fn records(&self) -> impl ExactSizeIterator<Item = Record<'_>> {
        self.iter().map(Record::member)
    }

    fn scan<'a>(&'a self, cursor: u64, visit: impl FnMut(Record<'a>)) -> u64 {
        if let Form::Records(records) = &self.0 {
            return records.scan(cursor, visit);
        }
        self.records().for_each(visit);
        0
    }

    fn random(&self, rng: &mut Rng) -> Option<Record<'_>> {
        match &self.0 {
            Form::Ints(ints) => {
                rng.choice(0..ints.len()).map(|at| Record::member(Item::Int(ints.sorted().get(at))))
            }
            Form::Records(records) => records.random(rng),
        }
    }

    fn has_random_access(&self) -> bool {
        !matches!(self.0, Form::Records(Records::Flat(_)))
    }
}

impl Stored for Set {
    #[inline]
    fn is_vacant(&self) -> bool {
        self.is_empty()
    }

    fn encoding(&self) -> &'static str {
        match &self.0 {
            Form::Ints(_) => "intset",
            Form::Records(records) => records.encoding(),
        }
    }

    fn heap_bytes(&self) -> usize {
        match &self.0 {
            Form::Ints(ints) => ints.heap_bytes(),
            Form::Records(records) => records.heap_bytes(),
        }
    }

    fn drop_cost(&self) -> usize {
        match &self.0 {
            Form::Ints(_) => 1,
            Form::Records(records) => records.drop_cost(),
        }
    }

    fn compact(&mut self) {
        match &mut self.0 {
            Form::Ints(ints) => ints.compact(),
            Form::Records(records) => records.compact(),
        }
    }
}

/// The members of a set, in the order in which they are stored.
#[derive(Clone)]
pub struct Members<'a>(Source<'a>);

#[derive(Clone)]
enum Source<'a> {
    Ints(Sorted<'a>, Range<usize>),
    Records(records::Iter<'a>),
}

impl<'a> Iterator for Members<'a> {
    type Item = Item<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Item<'a>> {
        match &mut self.0 {
            Source::Ints(sorted, left) => left.next().map(|index| Item::Int(sorted.get(index))),
            Source::Records(records) => records.next().map(|record| record.key),
        }
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        match &self.0 {
            Source::Ints(_, left) => left.size_hint(),
            Source::Records(records) => records.size_hint(),
        }
    }
}

impl ExactSizeIterator for Members<'_> {}
