//! Hashes against a sorted map, and what they cost in memory.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::*;
use crate::types::packed::tests::random_element;

const LIMITS: CompactLimits = CompactLimits { entries: 128, value_bytes: 64 };

type Model = BTreeMap<Vec<u8>, (Vec<u8>, Option<i64>)>;

fn contents(hash: &Hash) -> Model {
    assert_eq!(hash.iter().count(), hash.len());
    hash.iter().map(|it| (it.key.to_vec(), (it.value.to_vec(), it.deadline_ms))).collect()
}

fn numbered(fields: i64, value: &[u8]) -> Hash {
    let mut hash = Hash::default();
    for field in 0..fields {
        hash.set(Item::Int(field), Item::new(value), NewDeadline::Clear, LIMITS);
    }
    hash
}

/// One random change, made to both.
fn change(
    rng: &mut Rng,
    field: &[u8],
    grow: f64,
    limits: CompactLimits,
    both: (&mut Hash, &mut Model),
) {
    let ((hash, model), key) = (both, Item::new(field));
    let old_ms = model.get(field).and_then(|old| old.1);
    let deadline_ms = rng.i64(100..1000);
    if rng.f64() >= grow {
        assert_eq!(hash.remove(key), model.remove(field).is_some());
    } else if rng.u8(..4) == 0 {
        let deadline_ms = rng.bool().then_some(deadline_ms);
        hash.set_deadline(key, deadline_ms);
        model.entry(field.to_vec()).and_modify(|old| old.1 = deadline_ms);
    } else {
        let value = match rng.u8(..100) {
            0 => vec![b'v'; rng.usize(900..1100)],
            _ => random_element(rng),
        };
        let choices = [NewDeadline::Keep, NewDeadline::Clear, NewDeadline::At(deadline_ms)];
        let deadline = choices[rng.usize(..3)];
        let old = model.insert(field.to_vec(), (value.clone(), deadline.after(old_ms)));
        assert_eq!(hash.set(key, Item::new(&value), deadline, limits), old.is_none());
    }
    let found = hash.record(key).map(|record| (record.value.to_vec(), record.deadline_ms));
    assert_eq!(found.as_ref(), model.get(field));
}

#[test]
fn agrees_with_a_map_in_every_form_and_leaves_clones_alone() {
    let roomy = CompactLimits { entries: 128, value_bytes: 2000 };
    let none = CompactLimits { entries: 0, value_bytes: 0 };
    for (seed, fields, limits) in
        [(1, 20, LIMITS), (2, 100, roomy), (3, 5, none), (4, 4000, LIMITS)]
    {
        println!("seed {seed}");
        let rng = &mut Rng::with_seed(seed);
        let fields: Vec<_> = (0..fields).map(|_| random_element(rng)).collect();
        let (mut hash, mut model) = (Hash::default(), Model::new());
        for grow in [0.95, 0.6, 0.1, 0.9, 0.0] {
            let before = (hash.clone(), model.clone());
            for _ in 0..500 + 2 * fields.len() {
                let field = &fields[rng.usize(..fields.len())];
                change(rng, field, grow, limits, (&mut hash, &mut model));
            }
            assert_eq!(contents(&before.0), before.1);

            let now_ms = rng.i64(100..600);
            let is_past = |old: &(_, Option<i64>)| old.1.is_some_and(|ms| ms < now_ms);
            let due = model.values().filter(|old| is_past(old)).count();
            for (limit, expected) in [(3, due.min(3)), (usize::MAX, due.saturating_sub(3))] {
                let len = model.len();
                hash.remove_expired(now_ms, limit, |field| {
                    assert!(is_past(&model.remove(field).unwrap()));
                });
                assert_eq!(len - model.len(), expected);
            }
            assert_eq!(hash.next_deadline_ms(), model.values().filter_map(|old| old.1).min());
            assert_eq!(contents(&hash), model);

            let records: Vec<_> = hash.iter().collect();
            assert_eq!(contents(&Hash::from_records(&records, limits).unwrap()), model);
        }
    }
}

#[test]
fn many_deadlines_come_out_in_order() {
    let (mut hash, rng) = (numbered(5000, b"v"), &mut Rng::with_seed(5));
    let mut deadlines = vec![0; 5000];
    for field in (0..5000).chain(0..2500) {
        deadlines[field] = rng.i64(1000..1050);
        hash.set_deadline(Item::Int(field as i64), Some(deadlines[field]));
    }
    let mut order = Vec::new();
    hash.remove_expired(2000, usize::MAX, |field| {
        order.push(deadlines[str::from_utf8(field).unwrap().parse::<usize>().unwrap()]);
    });
    assert!(order.len() == 5000 && order.is_sorted() && hash.is_empty());
}

#[test]
fn a_repeated_field_is_refused_in_bulk() {
    for len in [2, 200] {
        let records: Vec<_> = (0..len).map(|n| Record::member(Item::Int(n.max(1)))).collect();
        assert!(Hash::from_records(&records, LIMITS).is_none());
    }
}

#[test]
fn a_scan_sees_every_lasting_field_while_the_others_go() {
    let (mut hash, mut seen) = (numbered(5000, b"v"), BTreeSet::new());
    let (mut cursor, mut doomed) = (0, 500..5000);
    loop {
        cursor = hash.scan(cursor, |record| seen.extend([record.key.to_vec()]));
        if cursor == 0 {
            break;
        }
        doomed.by_ref().take(100).for_each(|field| assert!(hash.remove(Item::Int(field))));
    }
    assert!((0..500).all(|field| seen.contains(&Item::Int(field).to_vec())));
}

#[test]
fn space_is_reused_and_returned() {
    for value_bytes in [10, 300, 2000] {
        let (mut hash, rng) = (numbered(3000, &vec![b'v'; value_bytes]), &mut Rng::with_seed(6));
        let fresh_bytes = hash.heap_bytes();
        assert!(fresh_bytes < 3000 * (value_bytes * 21 / 20 + 22), "{fresh_bytes}");
        for _ in 0..10_000 {
            let value = vec![b'w'; value_bytes - rng.usize(..4)];
            hash.set(Item::Int(rng.i64(0..3000)), Item::Text(&value), NewDeadline::Clear, LIMITS);
        }
        assert!(hash.heap_bytes() < fresh_bytes * 3 / 2);
        let doomed = (0..3000).filter(|field| field % 1000 != 0);
        doomed.for_each(|field| assert!(hash.remove(Item::Int(field))));
        assert!(hash.heap_bytes() < 2500 + 6 * value_bytes, "{}", hash.heap_bytes());
    }
}

#[test]
fn a_few_long_values_cost_little_more_than_their_bytes() {
    let hash = numbered(3, &[b'v'; 100]);
    assert_eq!((hash.encoding(), hash.heap_bytes()), ("hashtable", 320));
    assert_eq!(size_of::<Hash>(), 16);
}

#[test]
fn a_page_of_long_values_keeps_no_gap_that_the_allocator_would_take_back() {
    // Four such records fill 3,548 bytes of a 4 KiB page, and the size class below is 3,584.
    let hash = numbered(33, &[b'v'; 879]);
    assert!(hash.heap_bytes() < 8 * 3584 + 4096 + 1500, "{}", hash.heap_bytes());
}
