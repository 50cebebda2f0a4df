use std::collections::HashMap;

use fastrand::Rng;

use super::*;
use crate::keyspace::ValueRef;
use crate::types::string::Str;

type Model = HashMap<Vec<u8>, (Vec<u8>, Option<i64>)>;

fn contents(table: &Table, among: Among) -> Model {
    let (mut found, mut cursor) = (Model::new(), 0);
    loop {
        cursor = table.scan(among, cursor, |entry| {
            let ValueRef::Str(string) = entry.value() else { panic!("only strings were stored") };
            found.insert(entry.key().into(), (string.to_bytes().into(), entry.deadline_ms()));
        });
        if cursor == 0 {
            return found;
        }
    }
}

#[test]
fn agrees_with_a_hash_map() {
    for (seed, keys) in [(1, 5), (2, 200), (3, 5000)] {
        let mut rng = Rng::with_seed(seed);
        let (mut table, mut model) = (Table::default(), Model::new());
        let (mut cursor, mut clues) = (0, HashMap::new());
        for step in 0..20_000 {
            if step % 16 == 0 {
                table.compact(&mut cursor);
            }
            let number = rng.usize(..keys);
            let key = format!("{number:0width$}", width = [1, 9, 20, 254, 255, 700][number % 6]);
            let deadline_ms = rng.bool().then(|| rng.i64(..));
            // Half of the clues are from some earlier step, since when anything may have moved.
            let clue = clues.entry(number).or_insert(Clue::of(key.as_bytes()));
            if rng.bool() {
                table.prefetch_entry(clue);
            }
            let mut place = table.place(*clue, key.as_bytes());
            assert_eq!(place.entry().is_some(), model.contains_key(key.as_bytes()), "seed {seed}");
            match rng.u8(..4) {
                0 => {
                    place.remove();
                    model.remove(key.as_bytes());
                }
                1 => {
                    place.set_deadline(deadline_ms);
                    model.entry(key.into()).and_modify(|stored| stored.1 = deadline_ms);
                }
                _ => {
                    let bytes = vec![rng.u8(..); [0, 3, 8, 24, 255, 256][rng.usize(..6)]];
                    let content = match bytes.len() {
                        ..=MAX_INLINE => Content::Inline { bytes: &bytes, edited: false },
                        _ => Content::Value(Value::Str(Str::from_bytes(&bytes))),
                    };
                    place.put(content, deadline_ms, 0);
                    model.insert(key.into(), (bytes, deadline_ms));
                }
            }
        }
        assert_eq!(contents(&table, Among::All), model, "seed {seed}");
        model.retain(|_, stored| stored.1.is_some());
        assert_eq!(contents(&table, Among::Expiring), model, "seed {seed}");
    }
}

#[test]
fn emptied_pages_are_given_back() {
    let mut table = Table::default();
    let keys = || (0..5000u64).map(u64::to_be_bytes);
    for key in keys() {
        table.place(Clue::of(&key), &key).put(
            Content::Inline { bytes: b"value", edited: false },
            None,
            0,
        );
    }
    keys().for_each(|key| _ = table.place(Clue::of(&key), &key).remove());
    assert_eq!(table.idle_bytes(), 4096);
}

#[test]
fn compaction_gathers_scattered_entries() {
    let mut table = Table::default();
    let keys = || (0..20_000u64).map(|number| (number, number.to_be_bytes()));
    for (number, key) in keys() {
        let deadline_ms = (number % 3 == 0).then_some(number as i64);
        table.place(Clue::of(&key), &key).put(
            Content::Inline { bytes: &key, edited: false },
            deadline_ms,
            0,
        );
    }
    keys()
        .filter(|(n, _)| n % 10 != 0)
        .for_each(|(_, key)| _ = table.place(Clue::of(&key), &key).remove());
    let before = [Among::All, Among::Expiring].map(|among| contents(&table, among));
    assert!(table.idle_bytes() > 100 * 4096);
    let mut cursor = 0;
    while table.compact(&mut cursor) > 0 && cursor != 0 {}
    assert!(table.idle_bytes() < 4 * 4096, "{} bytes are idle", table.idle_bytes());
    assert_eq!([Among::All, Among::Expiring].map(|among| contents(&table, among)), before);
}
