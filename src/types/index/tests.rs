use std::collections::HashSet;

use fastrand::Rng;

use super::Index;

/// A fixed hash, so that a seed gives the same table in every run.
fn mix(item: u64) -> u64 {
    Rng::with_seed(item).u64(..)
}

fn add(index: &mut Index, item: u64) {
    index.insert(mix(item), item, mix);
}

fn take(index: &mut Index, item: u64) -> bool {
    let found = index.find(mix(item), |payload| payload == item);
    found.map(|(at, _)| index.remove(at)).is_some()
}

fn filled(items: std::ops::Range<u64>) -> Index {
    let mut index = Index::default();
    items.for_each(|item| add(&mut index, item));
    index
}

#[test]
fn agrees_with_a_hash_set_while_growing_and_shrinking() {
    for (seed, range) in [(1, 10), (2, 300), (3, 12_000)] {
        let mut rng = Rng::with_seed(seed);
        let (mut index, mut model) = (Index::default(), HashSet::new());
        for insert_share in [0.9, 0.5, 0.02, 0.8, 0.0] {
            for _ in 0..range * 3 {
                let item = rng.u64(..range) << 30;
                if rng.f64() >= insert_share {
                    assert_eq!(take(&mut index, item), model.remove(&item), "seed {seed}");
                } else if model.insert(item) {
                    add(&mut index, item);
                }
            }
            assert_eq!(index.len(), model.len(), "seed {seed}");
            assert_eq!(index.iter().collect::<HashSet<_>>(), model, "seed {seed}");
        }
    }
}

#[test]
fn a_scan_sees_each_lasting_item_however_the_table_changes() {
    for shrinking in [false, true] {
        let mut index = filled(0..if shrinking { 20_000 } else { 1000 });
        let (mut seen, mut cursor, mut others) = (Vec::new(), 0, 1000..20_000);
        loop {
            cursor = index.scan(cursor, |item| seen.extend((item < 1000).then_some(item)));
            if cursor == 0 {
                break;
            }
            for item in others.by_ref().take(90) {
                if shrinking { assert!(take(&mut index, item)) } else { add(&mut index, item) }
            }
        }
        seen.sort_unstable();
        if shrinking {
            seen.dedup();
        }
        assert_eq!(seen, (0..1000).collect::<Vec<_>>(), "shrinking: {shrinking}");
    }
}

#[test]
fn memory_follows_the_item_count_both_ways() {
    let mut index = filled(0..5000);
    for item in 5000..30_000 {
        add(&mut index, item);
        assert!(index.heap_bytes() < index.len() * 12, "at {item}");
    }
    (1..30_000).for_each(|item| assert!(take(&mut index, item)));
    assert!(index.heap_bytes() < 500);
}

#[test]
fn a_clone_keeps_its_items() {
    let mut index = filled(0..3000);
    let clone = index.clone();
    (0..3000).for_each(|item| assert!(take(&mut index, item)));
    assert!((0..3000).all(|item| clone.find(mix(item), |payload| payload == item).is_some()));
}

#[test]
fn sampling_is_uniform() {
    let (index, mut rng) = (filled(0..2000), Rng::with_seed(7));
    let mut counts = [0.0f64; 2000];
    (0..100_000).for_each(|_| counts[index.random(&mut rng).unwrap() as usize] += 1.0);
    let chi_squared: f64 = counts.iter().map(|count| (count - 50.0).powi(2) / 50.0).sum();
    assert!(chi_squared < 2250.0, "{chi_squared}");
    assert_eq!(Index::default().random(&mut rng), None);
}

#[test]
fn a_reserved_index_keeps_its_items_and_hardly_splits() {
    const TOTAL: u64 = 60_000;
    let hash_of = |payload: u64| super::hash(&payload.to_le_bytes());
    let (mut index, mut rehashed) = (Index::default(), 0);
    for payload in 0..TOTAL {
        if payload == 2000 {
            index.reserve(TOTAL as usize, hash_of);
        }
        index.insert(hash_of(payload), payload, |payload| {
            rehashed += 1;
            hash_of(payload)
        });
    }
    // Without the reservation, each item is hashed again more than once.
    assert!(rehashed < TOTAL / 4, "{rehashed}");
    assert!(index.heap_bytes() < 13 * TOTAL as usize);
    for payload in 0..TOTAL {
        let (position, _) = index.find(hash_of(payload), |found| found == payload).unwrap();
        index.remove(position);
    }
    assert_eq!((index.len(), index.depth), (0, 0));
}
