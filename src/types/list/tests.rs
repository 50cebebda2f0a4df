//! Lists against a deque. Test builds have short pages, so that a few blocks span several.

use std::collections::VecDeque;

use fastrand::Rng;

use super::*;
use crate::types::packed::tests::random_element;

type Model = VecDeque<Vec<u8>>;

fn list_of<'a>(items: impl Iterator<Item = Item<'a>>, limit: ListLimit) -> List {
    let mut list = List::default();
    items.for_each(|item| list.push(End::Back, item, limit));
    list
}

fn element(rng: &mut Rng, bulky: bool) -> Vec<u8> {
    match rng.u8(..40) {
        0..8 => vec![b'a' + rng.u8(..2); if bulky { 2000 } else { 1 }],
        8..24 if bulky => vec![rng.u8(..); rng.usize(..5000)],
        24 if bulky => vec![b'h'; [8183, 9000, 65_535, 65_536][rng.usize(..4)]],
        _ => random_element(rng),
    }
}

fn assert_walks_agree(list: &List, model: &Model, skip: usize, most: usize, seed: u64) {
    assert_eq!(list.len(), model.len(), "seed {seed}");
    let items = model.iter().map(|element| Item::new(element));
    let (forwards, backwards) = (items.clone().skip(skip), items.rev().skip(skip));
    assert!(list.walk(End::Front, skip).take(most).eq(forwards.take(most)), "seed {seed}");
    assert!(list.walk(End::Back, skip).take(most).eq(backwards.take(most)), "seed {seed}");
    if let Form::Large(chain) = &list.0 {
        chain.check_counts();
    }
}

fn change(list: &mut List, model: &mut Model, rng: &mut Rng, bulky: bool, limit: ListLimit) {
    let end = if rng.bool() { End::Front } else { End::Back };
    let element = element(rng, bulky);
    let item = Item::new(&element);
    match rng.u8(..20) {
        0..3 => {
            let count = if rng.u8(..40) == 0 { rng.usize(..model.len() + 2) } else { 1 };
            list.discard(end, count, limit);
            let count = count.min(model.len());
            model.drain(end.pick(0..count, model.len() - count..model.len()));
        }
        3..7 => {
            let index = rng.usize(..=model.len());
            list.insert(index, item, limit);
            model.insert(index, element);
        }
        7..10 if !model.is_empty() => {
            let index = rng.usize(..model.len());
            list.set(index, item, limit);
            model[index] = element;
        }
        10..12 => {
            let most = [1, 3, usize::MAX][rng.usize(..3)];
            let mut found: Vec<_> = (0..model.len()).filter(|&at| model[at] == element).collect();
            assert!(list.iter().positions(item, usize::MAX).eq(found.iter().copied()));
            let spared = found.len().saturating_sub(most);
            found.drain(end.pick(found.len() - spared..found.len(), 0..spared));
            assert_eq!(list.remove(item, end, most, limit), found.len());
            found.iter().rev().for_each(|&at| drop(model.remove(at)));
        }
        _ => {
            list.push(end, item, limit);
            model.insert(end.pick(0, model.len()), element);
        }
    }
}

#[test]
fn agrees_with_a_deque_and_leaves_snapshots_alone() {
    for seed in 0..20 {
        let rng = &mut Rng::with_seed(seed);
        let limit = ListLimit::from_setting([-2, -5, -1, 4, 128][seed as usize % 5]);
        let (mut list, mut model) = (List::default(), Model::new());
        for _ in 0..10 {
            let snapshot = (list.clone(), model.clone());
            for _ in 0..100 {
                change(&mut list, &mut model, rng, seed % 2 == 0, limit);
                assert_walks_agree(&list, &model, rng.usize(..model.len() + 2), 3, seed);
            }
            assert_walks_agree(&list, &model, 0, usize::MAX, seed);
            assert_walks_agree(&snapshot.0, &snapshot.1, 0, usize::MAX, seed);
        }
    }
}

#[test]
fn seeks_through_runs_of_equal_size() {
    for width in [0, 3, 16, 245, 246] {
        let sized = |n: usize| vec![n as u8 | 0x80; width + usize::from(n % 50 == 49)];
        let model: Model = (0..700).map(sized).collect();
        let items = model.iter().map(|element| Item::new(element));
        let list = list_of(items, ListLimit::from_setting(-2));
        (0..700).for_each(|skip| assert_walks_agree(&list, &model, skip, 2, width as u64));
    }
}

#[test]
fn a_queue_stays_in_order_and_in_bounded_memory() {
    for (len, setting) in [(1, -2), (100, -2), (15_000, -5), (20_000, -2)] {
        for end in [End::Front, End::Back] {
            let limit = ListLimit::from_setting(setting);
            let mut list = List::default();
            for value in 0..2 * len + 500 {
                list.push(end, Item::Int(value), limit);
                if value >= len {
                    assert_eq!(list.walk(end.opposite(), 0).next(), Some(Item::Int(value - len)));
                    list.discard(end.opposite(), 1, limit);
                }
            }
            assert!(list.heap_bytes() < 64 + 5 * len as usize, "{}", list.heap_bytes());
        }
    }
}

#[test]
fn switches_form_at_the_limit_and_back_at_half_of_it() {
    // A listpack of n 10-byte texts takes 7 + 12 n bytes.
    for (setting, most, back_at) in [(8, 8, 4), (0, 1, 0), (-1, 340, 170), (5000, 682, 682)] {
        let limit = ListLimit::from_setting(setting);
        let item = Item::new(b"ten  bytes");
        let mut list = list_of(std::iter::repeat_n(item, most), limit);
        assert_eq!(list.encoding(), "listpack");
        list.push(End::Front, item, limit);
        list.discard(End::Back, most - back_at, limit);
        assert_eq!(list.encoding(), "quicklist");
        list.discard(End::Back, 1, limit);
        assert_eq!((list.encoding(), list.len()), ("listpack", back_at));
    }
}

#[test]
fn removal_gives_memory_back() {
    let limit = ListLimit::from_setting(-2);
    let items = (0..40_000).map(|n| if n % 20 == 0 { "kept element" } else { "gone element" });
    let mut list = list_of(items.map(|text| Item::new(text.as_bytes())), limit);
    assert!((13 * 40_000..14 * 40_000).contains(&list.heap_bytes()), "{}", list.heap_bytes());
    assert_eq!(list.remove(Item::new(b"gone element"), End::Front, usize::MAX, limit), 38_000);
    assert!(list.heap_bytes() < 20 * 2000, "{}", list.heap_bytes());
    let Form::Large(chain) = &list.0 else { panic!("26 kB are too many for one block") };
    assert!(chain.block_slots() < 2 * chain.blocks(), "{}", chain.block_slots());
    assert_eq!(size_of::<List>(), 16);
}
