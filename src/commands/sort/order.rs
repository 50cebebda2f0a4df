//! Putting elements in order.
//!
//! Each element gets a 64-bit key that agrees with its order, so that the sort moves and compares
//! plain words. Only elements whose keys tie are compared in full.

use std::cmp::Ordering;
use std::ops::Range;

use super::pattern::Found;
use super::{Error, Result, within_limit};
use crate::types::packed::Item;

const NOT_A_NUMBER: Error = Error::new("ERR One or more scores can't be converted into double");

/// The key of an element, and its index.
type Keyed = (u64, usize);

/// Which ranks are wanted, counted from which end.
pub struct Selection {
    pub ranks: Range<usize>,
    pub descending: bool,
}

fn by_bytes(a: Item, b: Item) -> Ordering {
    match (a, b) {
        (Item::Int(a), Item::Int(b)) if a == b => Ordering::Equal,
        _ => a.with_bytes(|a| b.with_bytes(|b| a.cmp(b))),
    }
}

/// Adding zero makes the two zeros one.
fn number_key(number: f64) -> u64 {
    let bits = (number + 0.0).to_bits();
    if bits >> 63 == 0 { bits | 1 << 63 } else { !bits }
}

fn text_key(text: &[u8]) -> u64 {
    let mut key = [0; 8];
    key.iter_mut().zip(text).for_each(|(to, from)| *to = *from);
    u64::from_be_bytes(key)
}

impl Selection {
    /// By the number in each weight, and then by the element's bytes.
    pub fn by_number<'a>(&self, elements: &[Item<'a>], weights: &[Found]) -> Result<Vec<Item<'a>>> {
        let (mut keys, mut copied_bytes) = (Vec::with_capacity(elements.len()), 0);
        for (index, weight) in weights.iter().enumerate() {
            keys.push((number_key(weight.weight().ok_or(NOT_A_NUMBER)?), index));
            if let Found::Scattered(string) = weight {
                copied_bytes += string.len();
                within_limit(copied_bytes)?;
            }
        }
        Ok(self.select(elements, keys, |a, b| by_bytes(elements[a], elements[b])))
    }

    /// By the bytes of each weight, missing ones first. Ties keep their order, unless that order
    /// `is_arbitrary`: then they go by the element's bytes.
    pub fn by_text<'a>(
        &self,
        elements: &[Item<'a>],
        weights: &[Found],
        is_arbitrary: bool,
    ) -> Result<Vec<Item<'a>>> {
        let settle = |order: Ordering, a: usize, b: usize| match order {
            Ordering::Equal if is_arbitrary => by_bytes(elements[a], elements[b]),
            order => order,
        };
        let scattered = weights.iter().filter(|weight| matches!(weight, Found::Scattered(_)));
        let scattered_bytes: usize = scattered.map(|weight| weight.text_len()).sum();
        if scattered_bytes > 0 {
            within_limit(scattered_bytes)?;
            let all_tied = (0..weights.len()).map(|index| (0, index)).collect();
            return Ok(self
                .select(elements, all_tied, |a, b| settle(weights[a].compare(weights[b]), a, b)));
        }
        let texts: Vec<_> = weights.iter().map(|weight| weight.text()).collect();
        let shared = texts.iter().flatten().map(|text| &text[..]).reduce(|shared, text| {
            &shared[..shared.iter().zip(text).take_while(|(a, b)| a == b).count()]
        });
        let shared_len = shared.map_or(0, <[u8]>::len);
        let keys = texts.iter().map(|text| text.as_ref().map_or(0, |t| text_key(&t[shared_len..])));
        Ok(self.select(elements, keys.zip(0..).collect(), |a, b| {
            settle(texts[a].cmp(&texts[b]), a, b)
        }))
    }

    /// `break_tie` compares two indexes.
    fn select<'a>(
        &self,
        elements: &[Item<'a>],
        mut keys: Vec<Keyed>,
        break_tie: impl Fn(usize, usize) -> Ordering,
    ) -> Vec<Item<'a>> {
        if self.ranks.is_empty() {
            return Vec::new();
        }
        if self.descending {
            keys.iter_mut().for_each(|(key, _)| *key = !*key);
        }
        let among_ties = |&(_, a): &Keyed, &(_, b): &Keyed| {
            if self.descending { break_tie(b, a) } else { break_tie(a, b) }.then(a.cmp(&b))
        };
        let in_full = |a: &Keyed, b: &Keyed| a.0.cmp(&b.0).then_with(|| among_ties(a, b));
        if self.ranks.end < keys.len() {
            keys.select_nth_unstable_by(self.ranks.end, in_full);
        }
        if self.ranks.start > 0 {
            keys[..self.ranks.end].select_nth_unstable_by(self.ranks.start, in_full);
        }
        let wanted = &mut keys[self.ranks.clone()];
        wanted.sort_unstable_by_key(|&(key, _)| key);
        wanted.chunk_by_mut(|a, b| a.0 == b.0).for_each(|ties| ties.sort_unstable_by(among_ties));
        wanted.iter().map(|&(_, index)| elements[index]).collect()
    }
}
