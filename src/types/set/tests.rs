//! Sets and their algebra against a sorted set, and the fairness of their draws.

use std::collections::BTreeSet;

use super::*;
use crate::types::packed::tests::random_element;

const LIMITS: SetLimits =
    SetLimits { integers: 64, packed: CompactLimits { entries: 32, value_bytes: 64 } };

type Model = BTreeSet<Vec<u8>>;

fn listed<'a>(members: impl IntoIterator<Item = Item<'a>>) -> Model {
    let mut model = Model::new();
    members.into_iter().for_each(|member| assert!(model.insert(member.to_vec())));
    model
}

/// Members to choose from: integers of up to `int_bits` bits, or anything.
fn pool(rng: &mut Rng, len: usize, int_bits: Option<u32>) -> Vec<Vec<u8>> {
    let mut member = || match int_bits {
        Some(bits) => Item::Int(rng.i64(..) >> rng.u32(64 - bits..64)).to_vec(),
        None => random_element(rng),
    };
    (0..len).map(|_| member()).collect()
}

#[test]
fn agrees_with_a_tree_in_every_form() {
    let pools = [(40, Some(16)), (40, Some(64)), (900, Some(40)), (25, None), (2000, None)];
    for (seed, (len, int_bits)) in (0..).zip(pools) {
        let rng = &mut Rng::with_seed(seed);
        let pool = pool(rng, len, int_bits);
        let (mut set, mut model) = (Set::default(), Model::new());
        for grow in [0.9, 0.2, 0.7] {
            for _ in 0..200 + len {
                let member = &pool[rng.usize(..len)];
                let item = Item::new(member);
                assert_eq!(set.contains(item), model.contains(member), "seed {seed}");
                if rng.f64() < grow {
                    assert_eq!(set.insert(item, LIMITS), model.insert(member.clone()));
                } else if rng.bool() {
                    assert_eq!(set.remove(item), model.remove(member), "seed {seed}");
                } else {
                    set.remove_random(rng, |member| assert!(model.remove(&member.to_vec())));
                }
            }
            assert_eq!(listed(set.iter()), model, "seed {seed}");
            let mut members: Vec<_> = set.iter().collect();
            assert_eq!(listed(Set::from_members(&members, LIMITS).unwrap().iter()), model);
            members.extend([Item::Int(1); 2]);
            assert!(Set::from_members(&members, LIMITS).is_none(), "seed {seed}");
        }
    }
    assert_eq!(size_of::<Set>(), 16);
}

#[test]
fn algebra_agrees_with_a_tree_for_every_mix_of_forms() {
    for seed in 0..150 {
        let rng = &mut Rng::with_seed(seed);
        let size = [12, 60, 60, 60, 1500][rng.usize(..5)];
        let mut pool = pool(rng, size / 2, Some([12, 30, 64][seed as usize % 3]));
        pool.extend((0..size / 2).map(|n| format!("member {n}").into_bytes()));
        let mut sets = vec![Set::default(); [1, 2, 2, 3, 20][rng.usize(..5)]];
        for (nth, set) in sets.iter_mut().enumerate() {
            let choices = if rng.bool() { size / 2 } else { size };
            for _ in 0..rng.usize(..if nth < 3 { size } else { 4 }) {
                set.insert(Item::new(&pool[rng.usize(..choices)]), LIMITS);
            }
        }
        let mut sets: Vec<_> = sets.iter().collect();
        let models: Vec<_> = sets.iter().map(|set| listed(set.iter())).collect();
        let fold = |step: fn(Model, Model) -> Model| models.iter().cloned().reduce(step).unwrap();
        assert_eq!(listed(union(&sets)), fold(|a, b| &a | &b), "seed {seed}");
        assert_eq!(listed(Set::union_of(&sets, LIMITS).iter()), fold(|a, b| &a | &b));
        assert_eq!(listed(difference(sets[0], &sets[1..])), fold(|a, b| &a - &b), "seed {seed}");
        let mut shared = Vec::new();
        intersection(&mut sets, |members| {
            shared.extend_from_slice(members);
            true
        });
        assert_eq!(listed(shared), fold(|a, b| &a & &b), "seed {seed}");
    }
}

#[test]
fn every_way_of_drawing_is_fair() {
    const LEN: usize = 30;
    let forms = [(64, 32, "intset"), (0, 32, "listpack"), (0, 0, "hashtable")];
    for (integers, entries, encoding) in forms {
        let limits = SetLimits { integers, packed: CompactLimits { entries, value_bytes: 64 } };
        let members: Vec<_> = (0..LEN as i64).map(Item::Int).collect();
        let set = Set::from_distinct(&members, limits);
        assert_eq!(set.encoding(), encoding);
        let rng = &mut Rng::with_seed(9);
        for (way, each) in [(0, 2), (0, 10), (1, 1), (1, 50), (2, 1)] {
            let mut counts = [0.0f64; LEN];
            let mut count = |member: Item| counts[as_int(member).unwrap() as usize] += 1.0;
            for _ in 0..100 * LEN / each {
                match way {
                    0 => set.sample_distinct(each, rng, |record| count(record.key)),
                    1 => {
                        set.draws(each, rng.fork()).take(each).for_each(|record| count(record.key))
                    }
                    _ => set.clone().remove_random(rng, &mut count),
                }
            }
            // With 29 degrees of freedom, chance passes 90 less than once in ten million runs.
            let chi_squared: f64 = counts.iter().map(|n| (n - 100.0).powi(2) / 100.0).sum();
            assert!(chi_squared < 90.0, "{encoding}, way {way} by {each}: {chi_squared}");
        }
    }
}
