//! Consumer groups, and the entries they have delivered but not had acknowledged.
//!
//! The group's pending list holds each delivery, and each consumer lists the ids it owns.
//! Invariant: an id is in the list of exactly the consumer that its delivery names.

use triomphe::Arc;

use super::tree::Tree;
use super::{Id, Progress, sum_by_sample};

/// The name of a group or a consumer.
pub type Name = Arc<[u8]>;

/// The latest delivery of a pending entry.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Delivery {
    pub consumer: Name,
    pub time_ms: i64,
    /// Deliveries so far.
    pub count: u64,
}

impl Delivery {
    #[inline]
    pub fn idle_ms(&self, now_ms: i64) -> i64 {
        now_ms.saturating_sub(self.time_ms).max(0)
    }
}

#[derive(Clone)]
pub struct Consumer {
    name: Name,
    /// When it last tried to read or claim.
    pub seen_ms: i64,
    /// When it last got an entry to acknowledge.
    pub active_ms: Option<i64>,
    pending: Tree<Id, ()>,
}

impl Consumer {
    #[inline]
    pub fn name(&self) -> &Name {
        &self.name
    }

    pub fn pending_len(&self) -> usize {
        self.pending.len()
    }

    /// The ids it owns, from `start` upwards.
    pub fn pending_from(&self, start: Id) -> impl Iterator<Item = Id> {
        self.pending.iter_from(start).map(|(id, ())| *id)
    }
}

#[derive(Clone)]
pub struct Group {
    pub progress: Progress,
    pending: Tree<Id, Delivery>,
    consumers: Tree<Name, Consumer>,
}

impl Group {
    pub fn new(progress: Progress) -> Group {
        Group { progress, pending: Tree::default(), consumers: Tree::default() }
    }

    pub fn consumer_count(&self) -> usize {
        self.consumers.len()
    }

    /// In the order of their names.
    pub fn consumers(&self) -> impl Iterator<Item = &Consumer> {
        self.consumers.iter().map(|(_, consumer)| consumer)
    }

    #[inline]
    pub fn consumer(&self, name: &[u8]) -> Option<&Consumer> {
        self.consumers.get(name)
    }

    #[inline]
    pub fn consumer_mut(&mut self, name: &[u8]) -> Option<&mut Consumer> {
        self.consumers.get_mut(name)
    }

    /// Marks a consumer as seen, creating it if need be. Returns its name and whether it is new.
    #[inline]
    pub fn see_consumer(&mut self, name: &[u8], now_ms: i64) -> (Name, bool) {
        if let Some(consumer) = self.consumers.get_mut(name) {
            consumer.seen_ms = now_ms;
            return (consumer.name.clone(), false);
        }
        let name = Name::from(name);
        let consumer = Consumer {
            name: name.clone(),
            seen_ms: now_ms,
            active_ms: None,
            pending: Tree::default(),
        };
        self.consumers.insert(name.clone(), consumer);
        (name, true)
    }

    /// Removes a consumer with its pending entries, and returns how many it had.
    pub fn remove_consumer(&mut self, name: &[u8]) -> Option<usize> {
        let consumer = self.consumers.remove(name)?;
        for id in consumer.pending_from(Id::MIN) {
            self.pending.remove(&id);
        }
        Some(consumer.pending_len())
    }

    pub fn pending_len(&self) -> usize {
        self.pending.len()
    }

    /// The lowest and the highest pending id.
    pub fn pending_span(&self) -> Option<(Id, Id)> {
        Some((self.pending.first()?.0, self.pending.last()?.0))
    }

    #[inline]
    pub fn delivery(&self, id: Id) -> Option<&Delivery> {
        self.pending.get(&id)
    }

    /// The pending entries from `start` upwards.
    pub fn pending_from(&self, start: Id) -> impl Iterator<Item = (Id, &Delivery)> {
        self.pending.iter_from(start).map(|(id, delivery)| (*id, delivery))
    }

    /// The pending entries of one of this group's consumers, from `start` upwards.
    pub fn pending_of<'a>(
        &'a self,
        consumer: &'a Consumer,
        start: Id,
    ) -> impl Iterator<Item = (Id, &'a Delivery)> {
        let ids = consumer.pending_from(start);
        ids.map(|id| (id, self.delivery(id).expect("a consumer's entries are pending")))
    }

    /// Makes `id` pending for the consumer that `delivery` names, which must exist, and takes it
    /// from any other.
    #[inline]
    pub fn deliver(&mut self, id: Id, delivery: Delivery) {
        let name = delivery.consumer.clone();
        if let Some(previous) = self.pending.insert(id, delivery) {
            if previous.consumer == name {
                return;
            }
            self.ids_of(&previous.consumer).remove(&id);
        }
        self.ids_of(&name).insert(id, ());
    }

    /// Ends the wait for `id`, and returns its last delivery if it was pending.
    #[inline]
    pub fn acknowledge(&mut self, id: Id) -> Option<Delivery> {
        let delivery = self.pending.remove(&id)?;
        self.ids_of(&delivery.consumer).remove(&id);
        Some(delivery)
    }

    #[inline]
    fn ids_of(&mut self, name: &[u8]) -> &mut Tree<Id, ()> {
        &mut self.consumers.get_mut(name).expect("a delivery names a consumer").pending
    }

    pub(super) fn heap_bytes(&self) -> usize {
        let name_bytes = self.consumers().map(|consumer| consumer.name.len() + size_of::<usize>());
        size_of::<Group>()
            + self.pending.heap_bytes()
            + self.pending.len() * size_of::<Id>()
            + self.consumers.heap_bytes()
            + sum_by_sample(name_bytes, self.consumers.len())
    }

    pub(super) fn drop_cost(&self) -> usize {
        1 + 4 * self.pending.nodes() + 2 * self.consumers.len()
    }
}
