//! Streams against naive models.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::*;

type Model = BTreeMap<Id, Vec<Vec<u8>>>;

const DEFAULT_LIMITS: BlockLimits = BlockLimits { entries: 100, bytes: 4096 };

fn append(stream: &mut Stream, id: Id, items: &[Vec<u8>], limits: BlockLimits) {
    let fields = NewFields::new(items.iter().map(Vec::as_slice)).unwrap();
    stream.entries_mut().append(id, &fields, limits);
}

/// Entries 1-0, 2-0 and so on, each with one field.
fn stream_of(len: u64, value: &str) -> Stream {
    let mut stream = Stream::default();
    for ms in 1..=len {
        append(&mut stream, Id { ms, seq: 0 }, &["f".into(), value.into()], DEFAULT_LIMITS);
    }
    stream
}

fn owned(entry: Entry) -> (Id, Vec<Vec<u8>>) {
    (entry.id, entry.fields().flat_map(|(name, value)| [name.to_vec(), value.to_vec()]).collect())
}

fn any_width(rng: &mut Rng) -> u64 {
    rng.u64(..) >> rng.u32(..64)
}

fn random_items(rng: &mut Rng) -> Vec<Vec<u8>> {
    let names: &[&str] = [&["a", "b"][..], &["a", "b"], &["a"], &["a", "7"], &[""]][rng.usize(..5)];
    let mut value = || match rng.u8(..8) {
        0 => vec![rng.u8(..); rng.usize(..400)],
        1..4 => (any_width(rng) as i64).to_string().into_bytes(),
        _ => vec![rng.u8(..); rng.usize(..4)],
    };
    names.iter().flat_map(|name| [name.as_bytes().to_vec(), value()]).collect()
}

/// An id at or beside one that the model has.
fn nearby_id(model: &Model, rng: &mut Rng) -> Id {
    let id = model.keys().nth(rng.usize(..=model.len())).copied().unwrap_or(Id::MAX);
    [Some(id), Some(id), id.successor(), id.predecessor()][rng.usize(..4)].unwrap_or(Id::MIN)
}

fn assert_same(stream: &Stream, model: &Model, rng: &mut Rng, seed: u64) {
    let entries = stream.entries();
    assert_eq!(entries.len(), model.len(), "seed {seed}");
    assert!(entries.blocks().flatten().map(owned).eq(model.clone()), "seed {seed}");
    assert_eq!(entries.first_id(), model.keys().next().copied().unwrap_or(Id::MIN), "seed {seed}");
    let (start, end) = (nearby_id(model, rng), nearby_id(model, rng));
    let expected = model.clone().into_iter().filter(|(id, _)| (start..=end).contains(id));
    let mut expected: Vec<_> = expected.collect();
    assert_eq!(entries.range(start, end).map(owned).collect::<Vec<_>>(), expected, "seed {seed}");
    expected.reverse();
    assert!(entries.range_reversed(start, end).map(owned).eq(expected), "seed {seed}");
    let found = entries.get(start).map(|entry| owned(entry).1);
    assert_eq!(found.as_ref(), model.get(&start), "seed {seed}");
}

#[test]
fn entries_agree_with_a_sorted_map_and_leave_clones_alone() {
    for seed in 0..16 {
        let rng = &mut Rng::with_seed(seed);
        let limits = BlockLimits {
            entries: [0, 1, 3, 100][seed as usize % 4],
            bytes: seed as usize / 4 * 300,
        };
        let (mut stream, mut model) = (Stream::default(), Model::new());
        let mut clone = (stream.clone(), model.clone());
        for step in 0..1000 {
            match rng.u8(..100) {
                0 => {
                    let len = rng.usize(model.len() / 2..model.len() + 2);
                    let excess = model.len().saturating_sub(len);
                    let removed = stream.entries_mut().trim(Keep::Newest(len), Precision::Exact);
                    assert_eq!(removed, excess, "seed {seed}");
                    model = model.into_iter().skip(excess).collect();
                }
                1 => {
                    let id = nearby_id(&model, rng).min(nearby_id(&model, rng));
                    stream.entries_mut().trim(Keep::From(id), Precision::Exact);
                    model = model.split_off(&id);
                }
                2..5 => {
                    // Ids of deleted entries can be used again once the last id is set back.
                    while let Some((id, _)) = rng.bool().then(|| model.pop_last()).flatten() {
                        assert!(stream.entries_mut().delete(id), "seed {seed}");
                    }
                    let top = model.keys().next_back().copied().unwrap_or_default();
                    stream.entries_mut().history.last_id = top;
                }
                5..25 => {
                    let id = nearby_id(&model, rng);
                    let deleted = stream.entries_mut().delete(id);
                    assert_eq!(deleted, model.remove(&id).is_some(), "seed {seed}");
                }
                _ => {
                    let last = stream.entries().history.last_id;
                    let id = match rng.bool() {
                        true => last.successor().unwrap(),
                        false => {
                            Id { ms: last.ms + 1 + (any_width(rng) >> 10), seq: any_width(rng) }
                        }
                    };
                    let items = random_items(rng);
                    append(&mut stream, id, &items, limits);
                    model.insert(id, items);
                }
            }
            if step % 40 == 0 {
                assert_same(&stream, &model, rng, seed);
                assert_same(&clone.0, &clone.1, rng, seed);
                clone = (stream.clone(), model.clone());
            }
        }
        stream.entries_mut().trim(Keep::Newest(0), Precision::Exact);
        assert_eq!(stream.heap_bytes(), Stream::default().heap_bytes(), "seed {seed}");
    }
}

#[test]
fn an_approximate_trim_takes_whole_blocks_within_its_limit() {
    let trim = |keep, limit| {
        stream_of(450, "v").entries_mut().trim(keep, Precision::WholeBlocks { limit })
    };
    assert_eq!(trim(Keep::Newest(151), usize::MAX), 200);
    assert_eq!(trim(Keep::Newest(150), usize::MAX), 300);
    assert_eq!(trim(Keep::Newest(0), 199), 100);
    assert_eq!(trim(Keep::From(Id { ms: 200, seq: 0 }), usize::MAX), 100);
    assert_eq!(trim(Keep::From(Id { ms: 200, seq: 1 }), usize::MAX), 200);
}

#[test]
fn a_short_entry_takes_under_ten_bytes() {
    assert!(stream_of(10_000, "v").heap_bytes() < 100_000);
}

#[test]
fn an_entry_too_large_for_a_block_is_refused() {
    let mebibyte = vec![0; 1 << 20];
    assert!(NewFields::new(std::iter::repeat_n(&mebibyte[..], 1022)).is_some());
    assert!(NewFields::new(std::iter::repeat_n(&mebibyte[..], 1024)).is_none());
}

#[test]
fn pending_lists_agree_with_a_sorted_map() {
    for seed in 0..4 {
        let mut rng = Rng::with_seed(seed);
        let mut group = Group::new(Progress { last_delivered_id: Id::MIN, entries_read: None });
        let mut model = BTreeMap::<Id, Delivery>::new();
        for time_ms in 0..3000 {
            let (id, name) = (Id { ms: rng.u64(..100), seq: rng.u64(..4) }, [rng.u8(..12)]);
            match rng.u8(..100) {
                0 => {
                    let owned = model.extract_if(.., |_, sent| *sent.consumer == name).count();
                    assert_eq!(group.remove_consumer(&name).unwrap_or(0), owned, "seed {seed}");
                }
                1..30 => assert_eq!(group.acknowledge(id), model.remove(&id), "seed {seed}"),
                _ => {
                    let (consumer, _) = group.see_consumer(&name, time_ms);
                    let delivery = Delivery { consumer, time_ms, count: rng.u64(..) };
                    group.deliver(id, delivery.clone());
                    model.insert(id, delivery);
                }
            }
        }
        let expected = model.iter().map(|(id, delivery)| (*id, delivery));
        assert!(group.pending_from(Id::MIN).eq(expected.clone()), "seed {seed}");
        for consumer in group.consumers() {
            let owned = expected.clone().filter(|(_, sent)| sent.consumer == *consumer.name());
            assert!(group.pending_of(consumer, Id::MIN).eq(owned), "seed {seed}");
        }
    }
}

#[test]
fn ids_step_across_milliseconds_and_stop_at_the_ends() {
    let (last_of_five, six) = (Id { ms: 5, seq: u64::MAX }, Id { ms: 6, seq: 0 });
    assert_eq!(last_of_five.successor(), Some(six));
    assert_eq!(six.predecessor(), Some(last_of_five));
    assert_eq!((Id::MIN.predecessor(), Id::MAX.successor()), (None, None));
    assert_eq!(&*six.text(), b"6-0");
    assert_eq!(&*Id::MAX.text(), b"18446744073709551615-18446744073709551615");
}
