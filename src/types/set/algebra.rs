//! Intersection, union and difference.
//!
//! Results borrow from their inputs. An intersection or a difference lists one set and sifts
//! that list through each of the others, in the way that suits the other's form.

use ahash::AHashSet;

use super::{Form, Set, as_int};
use crate::types::hash::records::Records;
use crate::types::packed::Item;

/// How many members are listed before they are sifted. It bounds the work that an intersection
/// does past its limit, and keeps the list in the cache.
const LISTED: usize = 512;

/// Up to this many comparisons, searching a flat set for each member beats indexing it.
const MAX_PLAIN_COMPARISONS: usize = 64;

/// Up to this ratio of lengths, merging two integer sets beats searching the longer one.
const MAX_MERGED_RATIO: usize = 8;

/// Keeps those `members` whose presence in `set` is `wanted`.
fn sift(members: &mut Vec<Item>, set: &Set, wanted: bool) {
    match &set.0 {
        Form::Records(Records::Table(table)) => table.retain(members, wanted),
        Form::Records(flat)
            if members.len() > 4 && members.len() * flat.len() > MAX_PLAIN_COMPARISONS =>
        {
            let mut lookup = AHashSet::with_capacity(flat.len());
            lookup.extend(set.iter());
            members.retain(|member| lookup.contains(member) == wanted);
        }
        _ => members.retain(|&member| set.contains(member) == wanted),
    }
}

/// Gives `visit` the members of `first` whose presence in each of `others` is `wanted`, until it
/// returns false.
fn sift_all<'a>(
    first: &'a Set,
    others: &[&Set],
    wanted: bool,
    mut visit: impl FnMut(&[Item<'a>]) -> bool,
) {
    let is_like_first = |other: &&Set| {
        matches!(other.0, Form::Ints(_)) && other.len() <= MAX_MERGED_RATIO * first.len()
    };
    if let Form::Ints(ints) = &first.0
        && others.iter().all(is_like_first)
    {
        let mut values: Vec<i64> = ints.iter().collect();
        for other in others {
            if let Form::Ints(other) = &other.0 {
                other.sorted().retain(&mut values, wanted);
            }
        }
        visit(&values.into_iter().map(Item::Int).collect::<Vec<_>>());
        return;
    }
    let mut source = first.iter();
    let mut members = Vec::with_capacity(LISTED.min(first.len()));
    while source.len() > 0 {
        members.clear();
        members.extend(source.by_ref().take(LISTED));
        for other in others {
            if members.is_empty() {
                break;
            }
            sift(&mut members, other, wanted);
        }
        if !visit(&members) {
            break;
        }
    }
}

/// Gives `visit` the members that all `sets` share, some at a time, until it returns false. They
/// come in the order of the smallest set.
pub fn intersection<'a>(sets: &mut [&'a Set], visit: impl FnMut(&[Item<'a>]) -> bool) {
    sets.sort_by_key(|set| set.len());
    if let [smallest, others @ ..] = sets {
        sift_all(smallest, others, true, visit);
    }
}

/// The members of `first` that are in none of `others`, in its order.
pub fn difference<'a>(first: &'a Set, others: &[&Set]) -> Vec<Item<'a>> {
    let mut result = Vec::new();
    // Sifting takes a search for each member in each set, which many small sets make too dear.
    let searches = first.len().saturating_mul(others.len());
    if searches / 4 > first.len() + others.iter().map(|set| set.len()).sum::<usize>() {
        let excluded: AHashSet<_> = others.iter().flat_map(|set| set.iter()).collect();
        result.extend(first.iter().filter(|member| !excluded.contains(member)));
    } else {
        sift_all(first, others, false, |members| {
            result.extend_from_slice(members);
            true
        });
    }
    result
}

/// The members of any of `sets`: ascending if all are integer sets, else in the order first met.
pub fn union<'a>(sets: &[&'a Set]) -> Vec<Item<'a>> {
    let members = sets.iter().flat_map(|set| set.iter());
    if sets.len() <= 64 && sets.iter().all(|set| matches!(set.0, Form::Ints(_))) {
        let mut values: Vec<i64> = members.filter_map(as_int).collect();
        // The stable sort merges runs that are already in order.
        values.sort();
        values.dedup();
        return values.into_iter().map(Item::Int).collect();
    }
    let largest = sets.iter().map(|set| set.len()).max().unwrap_or(0);
    let mut seen = AHashSet::with_capacity(largest * sets.len().min(2));
    let mut result = Vec::with_capacity(largest);
    result.extend(members.filter(|&member| seen.insert(member)));
    result
}
