//! An ordered map whose nodes are shared copy-on-write: a B+ tree.
//!
//! A stream keeps its blocks, groups, consumers and pending lists in these. Ids arrive at the
//! high end and mostly leave at the low end, so a node is a ring buffer, the ends are tried
//! before any search, and a node that overflows at the high end of the tree is left full.
//!
//! Invariants: all leaves are equally deep, and only the root may be empty. A child holds the
//! keys from its own bound up to the next child's; the first also holds any below its bound.

use std::borrow::Borrow;
use std::collections::VecDeque;
use std::iter::successors;
use std::ops::Bound::{self, Excluded, Included, Unbounded};

use triomphe::Arc;

/// The most slots in a node. Unit tests get deep trees from few keys.
const FANOUT: usize = if cfg!(test) { 8 } else { 64 };

type Slots<K, V> = VecDeque<(K, V)>;
type Children<K, V> = Slots<K, Arc<Node<K, V>>>;

#[derive(Clone)]
enum Node<K, V> {
    Leaf(Slots<K, V>),
    Branch(Children<K, V>),
}

#[derive(Clone)]
pub struct Tree<K, V> {
    root: Node<K, V>,
    len: usize,
}

impl<K, V> Default for Tree<K, V> {
    fn default() -> Self {
        Tree { root: Node::Leaf(Slots::new()), len: 0 }
    }
}

/// How many slots have a key that is at most `key`.
#[inline]
fn count_through<K: Borrow<Q>, V, Q: Ord + ?Sized>(slots: &Slots<K, V>, key: &Q) -> usize {
    let reached = |slot: &(K, V)| slot.0.borrow() <= key;
    if slots.back().is_none_or(reached) {
        slots.len()
    } else if slots.get(1).is_none_or(|second| !reached(second)) {
        usize::from(reached(&slots[0]))
    } else {
        slots.partition_point(reached)
    }
}

/// The slot that has `key`, or else the place where it belongs.
#[inline]
fn search<K: Borrow<Q>, V, Q: Ord + ?Sized>(slots: &Slots<K, V>, key: &Q) -> Result<usize, usize> {
    let after = count_through(slots, key);
    after.checked_sub(1).filter(|&at| slots[at].0.borrow() == key).ok_or(after)
}

#[inline]
fn child_for<K: Borrow<Q>, V, Q: Ord + ?Sized>(children: &Slots<K, V>, key: &Q) -> usize {
    count_through(children, key).saturating_sub(1)
}

/// Inserts a slot. A full node is split, and its upper part returned.
#[inline]
fn insert_slot<T>(slots: &mut VecDeque<T>, at: usize, slot: T, last: bool) -> Option<VecDeque<T>> {
    if slots.len() < FANOUT {
        if slots.len() == slots.capacity() {
            slots.reserve_exact(slots.len().clamp(1, FANOUT - slots.len()));
        }
        if at == slots.len() {
            slots.push_back(slot);
        } else {
            slots.insert(at, slot);
        }
        return None;
    }
    let keep = if last && at == FANOUT { FANOUT } else { FANOUT / 2 };
    let mut upper = VecDeque::with_capacity(FANOUT);
    upper.extend(slots.drain(keep..));
    match at.checked_sub(keep) {
        Some(at) => upper.insert(at, slot),
        None => slots.insert(at, slot),
    }
    Some(upper)
}

impl<K: Ord + Clone, V: Clone> Node<K, V> {
    fn len(&self) -> usize {
        match self {
            Node::Leaf(slots) => slots.len(),
            Node::Branch(children) => children.len(),
        }
    }

    fn into_child(self) -> (K, Arc<Self>) {
        let bound = match &self {
            Node::Leaf(slots) => &slots[0].0,
            Node::Branch(children) => &children[0].0,
        };
        (bound.clone(), Arc::new(self))
    }

    /// Returns the value replaced and the node split off. `last` marks the tree's high edge.
    fn insert(&mut self, key: K, value: V, last: bool) -> (Option<V>, Option<Self>) {
        match self {
            Node::Leaf(slots) => match search(slots, &key) {
                Ok(at) => (Some(std::mem::replace(&mut slots[at].1, value)), None),
                Err(at) => (None, insert_slot(slots, at, (key, value), last).map(Node::Leaf)),
            },
            Node::Branch(children) => {
                // The bounds must stay sorted when the first child splits below its own.
                if key < children[0].0 {
                    children[0].0 = key.clone();
                }
                let at = child_for(children, &key);
                let last = last && at + 1 == children.len();
                let (old, upper) = Arc::make_mut(&mut children[at].1).insert(key, value, last);
                let upper =
                    upper.and_then(|upper| insert_slot(children, at + 1, upper.into_child(), last));
                (old, upper.map(Node::Branch))
            }
        }
    }

    fn remove<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        match self {
            Node::Leaf(slots) => slots.remove(search(slots, key).ok()?).map(|(_, value)| value),
            Node::Branch(children) => {
                let at = child_for(children, key);
                let child = Arc::make_mut(&mut children[at].1);
                let value = child.remove(key)?;
                match child.len() {
                    0 => drop(children.remove(at)),
                    len if len <= FANOUT / 4 => Self::merge_with_neighbour(children, at),
                    _ => {}
                }
                Some(value)
            }
        }
    }

    fn merge_with_neighbour(children: &mut Children<K, V>, at: usize) {
        let fits = |&upper: &usize| {
            (1..children.len()).contains(&upper)
                && children[upper - 1].1.len() + children[upper].1.len() <= FANOUT * 3 / 4
        };
        let Some(at) = [at, at + 1].into_iter().find(fits) else { return };
        let (_, upper) = children.remove(at).expect("the neighbour was just measured");
        match (Arc::make_mut(&mut children[at - 1].1), Arc::unwrap_or_clone(upper)) {
            (Node::Leaf(lower), Node::Leaf(mut upper)) => lower.append(&mut upper),
            (Node::Branch(lower), Node::Branch(mut upper)) => lower.append(&mut upper),
            _ => unreachable!("siblings are equally deep"),
        }
    }

    /// The first leaf with a key within `start`, and that key's place.
    fn seek_up(&self, start: Bound<&K>) -> Option<(&Slots<K, V>, usize)> {
        match (self, start) {
            (Node::Leaf(slots), _) => {
                let at = match start {
                    Included(key) => search(slots, key).unwrap_or_else(|at| at),
                    Excluded(key) => count_through(slots, key),
                    Unbounded => 0,
                };
                (at < slots.len()).then_some((slots, at))
            }
            (Node::Branch(children), Included(key) | Excluded(key)) => {
                children.range(child_for(children, key)..).find_map(|(_, node)| node.seek_up(start))
            }
            (Node::Branch(children), Unbounded) => children[0].1.seek_up(start),
        }
    }

    /// The last leaf with a key within `end`, and the place after that key.
    fn seek_down(&self, end: Bound<&K>) -> Option<(&Slots<K, V>, usize)> {
        match (self, end) {
            (Node::Leaf(slots), _) => {
                let after = match end {
                    Included(key) => count_through(slots, key),
                    Excluded(key) => search(slots, key).unwrap_or_else(|at| at),
                    Unbounded => slots.len(),
                };
                (after > 0).then_some((slots, after))
            }
            (Node::Branch(children), Included(key) | Excluded(key)) => {
                let candidates = children.range(..=child_for(children, key));
                candidates.rev().find_map(|(_, node)| node.seek_down(end))
            }
            (Node::Branch(children), Unbounded) => children.back()?.1.seek_down(end),
        }
    }
}

impl<K: Ord + Clone, V: Clone> Tree<K, V> {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// An estimate, which leaves out what keys and values point to.
    pub fn heap_bytes(&self) -> usize {
        self.len * size_of::<(K, V)>() + self.nodes() * (size_of::<Node<K, V>>() + size_of::<K>())
    }

    /// An estimate of the number of nodes.
    pub fn nodes(&self) -> usize {
        self.len.div_ceil(FANOUT)
    }

    #[inline]
    pub fn get<Q: Ord + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        let mut node = &self.root;
        loop {
            match node {
                Node::Leaf(slots) => return Some(&slots[search(slots, key).ok()?].1),
                Node::Branch(children) => node = &children[child_for(children, key)].1,
            }
        }
    }

    #[inline]
    pub fn get_mut<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<&mut V>
    where
        K: Borrow<Q>,
    {
        let slots = self.leaf_mut(|children| child_for(children, key));
        let at = search(slots, key).ok()?;
        Some(&mut slots[at].1)
    }

    #[inline]
    fn leaf_mut(&mut self, choose: impl Fn(&Children<K, V>) -> usize) -> &mut Slots<K, V> {
        let mut node = &mut self.root;
        loop {
            match node {
                Node::Leaf(slots) => return slots,
                Node::Branch(children) => {
                    let at = choose(children);
                    node = Arc::make_mut(&mut children[at].1);
                }
            }
        }
    }

    #[inline]
    pub fn first(&self) -> Option<&(K, V)> {
        self.root.seek_up(Unbounded).map(|(slots, at)| &slots[at])
    }

    #[inline]
    pub fn last(&self) -> Option<&(K, V)> {
        self.root.seek_down(Unbounded)?.0.back()
    }

    #[inline]
    pub fn first_mut(&mut self) -> Option<(&K, &mut V)> {
        self.leaf_mut(|_| 0).front_mut().map(|(key, value)| (&*key, value))
    }

    #[inline]
    pub fn last_mut(&mut self) -> Option<(&K, &mut V)> {
        self.leaf_mut(|children| children.len() - 1).back_mut().map(|(key, value)| (&*key, value))
    }

    /// The slot with the greatest key that is at most `key`.
    #[inline]
    pub fn floor(&self, key: &K) -> Option<&(K, V)> {
        self.root.seek_down(Included(key)).map(|(slots, after)| &slots[after - 1])
    }

    /// Sets the value of `key`, and returns the one it had.
    #[inline]
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        let (old, upper) = self.root.insert(key, value, true);
        if let Some(upper) = upper {
            let lower = std::mem::replace(&mut self.root, Node::Leaf(Slots::new()));
            self.root = Node::Branch([lower.into_child(), upper.into_child()].into());
        }
        self.len += usize::from(old.is_none());
        old
    }

    #[inline]
    pub fn remove<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        let value = self.root.remove(key)?;
        self.len -= 1;
        while let Node::Branch(children) = &mut self.root
            && children.len() == 1
            && let Some((_, only)) = children.pop_front()
        {
            self.root = Arc::unwrap_or_clone(only);
        }
        Some(value)
    }

    pub fn iter(&self) -> impl Iterator<Item = &(K, V)> {
        self.walk_up(self.root.seek_up(Unbounded))
    }

    /// The slots from `start` upwards.
    #[inline]
    pub fn iter_from(&self, start: K) -> impl Iterator<Item = &(K, V)> {
        self.walk_up(self.root.seek_up(Included(&start)))
    }

    #[inline]
    fn walk_up<'a>(
        &'a self,
        first: Option<(&'a Slots<K, V>, usize)>,
    ) -> impl Iterator<Item = &'a (K, V)> {
        let mut place = first;
        std::iter::from_fn(move || {
            let (mut slots, mut at) = place?;
            if at == slots.len() {
                (slots, at) = self.root.seek_up(Excluded(&slots[at - 1].0))?;
            }
            place = Some((slots, at + 1));
            Some(&slots[at])
        })
    }

    /// The slots from `end` downwards.
    pub fn iter_down_from(&self, end: K) -> impl Iterator<Item = &(K, V)> {
        let first = self.root.seek_down(Included(&end));
        successors(first, |(slots, _)| self.root.seek_down(Excluded(&slots[0].0)))
            .flat_map(|(slots, after)| slots.range(..after).rev())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    fn assert_same(tree: &Tree<u32, u32>, model: &BTreeMap<u32, u32>, probe: u32, seed: u64) {
        let pair = |(key, value): (&u32, &u32)| (*key, *value);
        assert_eq!(tree.len(), model.len(), "seed {seed}");
        assert!(tree.iter().copied().eq(model.iter().map(pair)), "seed {seed}");
        assert!(tree.iter_from(probe).copied().eq(model.range(probe..).map(pair)), "seed {seed}");
        let below = model.range(..=probe).rev().map(pair);
        assert_eq!(tree.floor(&probe).copied(), below.clone().next(), "seed {seed}");
        assert!(tree.iter_down_from(probe).copied().eq(below), "seed {seed}");
        assert_eq!(tree.first().copied(), model.first_key_value().map(pair), "seed {seed}");
        assert_eq!(tree.last().copied(), model.last_key_value().map(pair), "seed {seed}");
    }

    #[test]
    fn agrees_with_a_sorted_map_and_leaves_clones_alone() {
        for seed in 0..8 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (mut tree, mut model) = (Tree::default(), BTreeMap::new());
            let mut clone = (tree.clone(), model.clone());
            for step in 0..8000 {
                let key = match (seed % 4, rng.u8(..4)) {
                    (1, 1..) => step % 1000,
                    (2, 1..) => 999 - step % 1000,
                    _ => rng.u32(..1000),
                };
                let growing = step / 2000 % 2 == 0;
                if growing == (rng.u8(..12) > 0) {
                    assert_eq!(tree.insert(key, step), model.insert(key, step), "seed {seed}");
                } else {
                    assert_eq!(tree.get(&key), model.get(&key), "seed {seed}");
                    assert_eq!(tree.get_mut(&key), model.get_mut(&key), "seed {seed}");
                    assert_eq!(tree.remove(&key), model.remove(&key), "seed {seed}");
                }
                if step % 250 == 0 {
                    assert_same(&tree, &model, key, seed);
                    assert_same(&clone.0, &clone.1, key, seed);
                    clone = (tree.clone(), model.clone());
                }
            }
        }
    }

    fn count_leaves(node: &Node<u32, ()>) -> usize {
        match node {
            Node::Leaf(_) => 1,
            Node::Branch(children) => children.iter().map(|(_, child)| count_leaves(child)).sum(),
        }
    }

    #[test]
    fn rising_keys_fill_their_leaves_and_thinned_leaves_merge() {
        let mut tree = Tree::default();
        let keys = 0..(FANOUT * 100) as u32;
        keys.clone().for_each(|key| assert!(tree.insert(key, ()).is_none()));
        assert_eq!(count_leaves(&tree.root), 100);
        keys.filter(|key| key % FANOUT as u32 > 0).for_each(|key| tree.remove(&key).unwrap());
        assert!(count_leaves(&tree.root) <= 35);
    }
}
