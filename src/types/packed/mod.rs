//! Byte strings packed end to end: the compact form of small collections.
//!
//! [`Item`] and [`Items`] work on any run of bytes, and [`Packed`] owns one. A place
//! in a run is a byte offset. Runs are read forwards only, and only this module's writers make
//! them, so a malformed one is a broken invariant.

mod buffer;
mod item;

use smallvec::SmallVec;

pub use buffer::Buffer;
pub use item::{Item, Items};
use item::{find, item_bytes};

/// A run of items in one allocation, behind one pointer. An empty one allocates nothing.
#[derive(Clone, Default)]
pub struct Packed(Buffer);

impl Packed {
    /// A collection leaves its compact form at this size, whatever its settings allow.
    pub const MAX_BYTES: usize = 1 << 30;

    /// Allocates once, as it measures the items first.
    pub fn of<'a>(items: impl Iterator<Item = Item<'a>> + Clone) -> Packed {
        let measure = |(bytes, count), item: Item| (bytes + item.packed_bytes(), count + 1);
        let (bytes, count) = items.clone().fold((0, 0), measure);
        let mut packed = Packed::default();
        items.fold(packed.0.splice(0..0, bytes, count), |out, item| item.write(out));
        packed
    }

    /// The number of items.
    #[inline]
    pub fn len(&self) -> usize {
        self.0.count()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn run(&self) -> &[u8] {
        &self.0
    }

    pub fn heap_bytes(&self) -> usize {
        self.0.heap_bytes()
    }

    pub fn compact(&mut self) {
        self.0.compact();
    }

    #[inline]
    pub fn prefetch(&self) {
        self.0.prefetch();
    }

    /// The offset that is `items` items after `offset`.
    #[inline]
    pub fn skip(&self, offset: usize, items: usize) -> usize {
        (0..items).fold(offset, |offset, _| offset + item_bytes(&self.0[offset..]))
    }

    /// The offset of `needle` among the first items of records of `stride` items each.
    #[inline]
    pub fn find(&self, needle: Item, stride: usize) -> Option<usize> {
        find(&self.0, needle, stride)
    }

    /// Replaces `removed` items, from `offset` on, with `items`.
    #[inline]
    pub fn splice(&mut self, offset: usize, removed: usize, items: &[Item]) {
        let old = offset..self.skip(offset, removed);
        let new_bytes = items.iter().map(|item| item.packed_bytes()).sum();
        let out = if new_bytes == old.len() && removed == items.len() {
            &mut self.0[old]
        } else {
            self.0.splice(old, new_bytes, self.len() - removed + items.len())
        };
        items.iter().fold(out, |out, item| item.write(out));
    }
}

/// Sorts hashes, which is quicker than filling a table; only equal ones call for a closer look.
pub fn are_distinct<'a>(mut items: impl Iterator<Item = Item<'a>> + Clone) -> bool {
    let hash = |item| match item {
        Item::Int(int) => int as u64,
        Item::Text(text) => super::index::hash(text),
    };
    let mut hashes: SmallVec<u64, 128> = items.clone().map(hash).collect();
    hashes.sort_unstable();
    hashes.is_sorted_by(|a, b| a < b) || {
        let mut seen = ahash::AHashSet::new();
        items.all(|item| seen.insert(item))
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    /// Text and integers on both sides of every change of layout.
    pub(crate) fn random_element(rng: &mut fastrand::Rng) -> Vec<u8> {
        match rng.u8(..8) {
            0..3 => (rng.i64(..) >> rng.u32(..64)).to_string().into_bytes(),
            3 => ["", "-0", "007", "+1", "9223372036854775808"][rng.usize(..5)].into(),
            4 => vec![rng.u8(..); rng.usize(244..250)],
            _ => (0..rng.usize(..12)).map(|_| rng.u8(..)).collect(),
        }
    }

    #[test]
    fn integers_take_the_fewest_bytes() {
        for (value, bytes) in [(0, 2), (127, 2), (-128, 2), (128, 3), (-129, 3), (i64::MIN, 9)] {
            let packed = Packed::of([Item::Int(value)].into_iter());
            assert_eq!(Item::read(packed.run()), (Item::Int(value), bytes));
        }
    }

    #[test]
    fn agrees_with_a_vector() {
        for seed in 0..20 {
            let rng = &mut fastrand::Rng::with_seed(seed);
            let (mut packed, mut model) = (Packed::default(), Vec::<Vec<u8>>::new());
            for _ in 0..200 {
                let at = rng.usize(..=model.len());
                let removed = rng.usize(..=2.min(model.len() - at));
                let new: Vec<_> = (0..rng.usize(..=3)).map(|_| random_element(rng)).collect();
                let items: Vec<_> = new.iter().map(|element| Item::new(element)).collect();
                packed.splice(packed.skip(0, at), removed, &items);
                model.splice(at..at + removed, new);

                packed = packed.clone();
                assert_eq!(packed.len(), model.len(), "seed {seed}");
                let elements = Items::new(packed.run()).map(Item::to_vec);
                assert!(elements.eq(model.iter().cloned()), "seed {seed}");
                let needle = model.get(at).cloned().unwrap_or_else(|| random_element(rng));
                let expected = model.iter().position(|element| *element == needle);
                let expected = expected.map(|index| packed.skip(0, index));
                assert_eq!(packed.find(Item::new(&needle), 1), expected, "seed {seed}");
            }
            packed.splice(0, model.len(), &[]);
            assert_eq!(packed.heap_bytes(), 0);
        }
    }
}
