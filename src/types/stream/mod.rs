//! Streams: a log of entries in the order of their ids, and the consumer groups that read it.
//!
//! Entries are packed into blocks. Blocks, groups, consumers and pending lists are each held in a
//! copy-on-write tree, so a clone costs one reference count, and a write after it copies one
//! path. To rebuild a stream, append its entries in order, set its [`History`], and add each
//! group, then its consumers, then its deliveries.

mod block;
mod entries;
mod group;
mod id;
mod progress;
#[cfg(test)]
mod tests;
mod tree;

pub use block::{BlockLimits, Entry, NewFields};
pub use entries::{Entries, History, Keep, Precision};
pub use group::{Consumer, Delivery, Group, Name};
pub use id::{Id, IdText};
pub use progress::Progress;
use tree::Tree;
use triomphe::Arc;

use super::Stored;

#[derive(Clone, Default)]
pub struct Stream(Arc<State>);

#[derive(Clone, Default)]
struct State {
    entries: Entries,
    groups: Tree<Name, Arc<Group>>,
}

impl Stream {
    #[inline]
    pub fn entries(&self) -> &Entries {
        &self.0.entries
    }

    #[inline]
    pub fn entries_mut(&mut self) -> &mut Entries {
        &mut Arc::make_mut(&mut self.0).entries
    }

    pub fn group_count(&self) -> usize {
        self.0.groups.len()
    }

    /// In the order of their names.
    pub fn groups(&self) -> impl Iterator<Item = (&[u8], &Group)> {
        self.0.groups.iter().map(|(name, group)| (&**name, &**group))
    }

    #[inline]
    pub fn group(&self, name: &[u8]) -> Option<&Group> {
        self.0.groups.get(name).map(|group| &**group)
    }

    /// A group to change, with the entries that it reads.
    #[inline]
    pub fn group_mut(&mut self, name: &[u8]) -> Option<(&mut Group, &Entries)> {
        let State { entries, groups } = Arc::make_mut(&mut self.0);
        Some((Arc::make_mut(groups.get_mut(name)?), entries))
    }

    /// Adds a group unless its name is taken, and says whether it did.
    pub fn add_group(&mut self, name: &[u8], group: Group) -> bool {
        let is_new = self.group(name).is_none();
        if is_new {
            Arc::make_mut(&mut self.0).groups.insert(name.into(), Arc::new(group));
        }
        is_new
    }

    /// Removes a group, and says whether it was there.
    pub fn remove_group(&mut self, name: &[u8]) -> bool {
        Arc::make_mut(&mut self.0).groups.remove(name).is_some()
    }
}

/// Estimates the sum of `len` numbers from the first few.
fn sum_by_sample(numbers: impl Iterator<Item = usize>, len: usize) -> usize {
    let sample_len = len.clamp(1, 32);
    numbers.take(sample_len).sum::<usize>() * len / sample_len
}

impl Stored for Stream {
    /// An emptied stream stays, as its last id and its groups still matter.
    fn is_vacant(&self) -> bool {
        false
    }

    fn encoding(&self) -> &'static str {
        "stream"
    }

    fn heap_bytes(&self) -> usize {
        let group_bytes = self.groups().map(|(name, group)| name.len() + group.heap_bytes());
        size_of::<State>()
            + self.entries().heap_bytes()
            + self.0.groups.heap_bytes()
            + sum_by_sample(group_bytes, self.group_count())
    }

    fn drop_cost(&self) -> usize {
        let group_costs = self.groups().map(|(_, group)| group.drop_cost());
        1 + self.entries().block_count() + sum_by_sample(group_costs, self.group_count())
    }
}
