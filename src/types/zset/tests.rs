//! The type against a sorted vector. Test builds have small blocks and lanes, so that a thousand
//! entries make a skiplist of several levels.

use std::collections::HashSet;

use fastrand::Rng;

use super::*;

const LIMITS: CompactLimits = CompactLimits { entries: 128, value_bytes: 64 };
const NEVER_FLAT: CompactLimits = CompactLimits { entries: 0, value_bytes: 0 };
const ALWAYS_FLAT: CompactLimits = CompactLimits { entries: usize::MAX, value_bytes: usize::MAX };

#[derive(Clone, Default)]
struct Model(Vec<(Vec<u8>, f64)>);

impl Model {
    fn entries(&self) -> Vec<Entry<'_>> {
        self.0.iter().map(|(member, score)| (&member[..], *score)).collect()
    }

    fn rank(&self, member: &[u8]) -> Option<(usize, f64)> {
        self.0.iter().position(|entry| entry.0 == member).map(|rank| (rank, self.0[rank].1))
    }

    fn remove(&mut self, member: &[u8]) -> bool {
        self.rank(member).map(|(rank, _)| self.0.remove(rank)).is_some()
    }

    fn put(&mut self, member: &[u8], score: f64) {
        self.remove(member);
        let rank = self.0.partition_point(|other| (other.1, &other.0[..]) < (score, member));
        self.0.insert(rank, (member.to_vec(), score));
    }
}

fn put(set: &mut SortedSet, member: &[u8], score: f64) -> Outcome {
    set.add(member, score, AddRule::default(), LIMITS)
}

fn assert_same(set: &SortedSet, model: &Model, seed: u64) {
    let entries = model.entries();
    assert_eq!(set.iter().collect::<Vec<_>>(), entries, "seed {seed}");
    assert!(set.iter().rev().eq(entries.iter().rev().copied()), "seed {seed}");
    for (rank, &(member, score)) in entries.iter().enumerate() {
        assert_eq!(set.rank(member), Some((rank, score)), "seed {seed}");
    }
}

fn assert_seeks(set: &SortedSet, model: &Model, scores: [f64; 3], seed: u64) {
    let mut cursor = set.cursor();
    for score in scores {
        let below = model.0.partition_point(|entry| entry.1 < score);
        let not_above = model.0.partition_point(|entry| entry.1 <= score);
        assert_eq!(set.count_below(score, false), below, "seed {seed}");
        assert_eq!(set.count_below(score, true), not_above, "seed {seed}");
        cursor.prefetch(score);
        cursor.seek(score);
        assert_eq!(cursor.rank(), below, "seed {seed}");
        for _ in 0..2 {
            assert_eq!(cursor.scores().is_empty(), cursor.rank() == set.len(), "seed {seed}");
            for (offset, &score) in cursor.scores().iter().enumerate() {
                let expected = &model.0[cursor.rank() + offset];
                let found = (cursor.member(offset), score);
                assert_eq!(found, (&expected.0[..], expected.1), "seed {seed}");
            }
            cursor.next_run();
        }
    }
}

/// Grows a set and empties it again by random writes, checking it and its clones on the way.
fn exercise(
    seed: u64,
    limits: CompactLimits,
    steps: usize,
    member: fn(&mut Rng) -> Vec<u8>,
    score: fn(&mut Rng, usize) -> f64,
) {
    let rng = &mut Rng::with_seed(seed);
    let (mut set, mut model) = (SortedSet::default(), Model::default());
    let mut earlier = (set.clone(), model.clone());
    for step in 0..steps {
        let (name, len) = (member(rng), model.0.len());
        let adding = if step < steps / 2 { 90 } else { 25 };
        match rng.u32(..100) {
            roll if roll < adding || len == 0 => {
                let rule = AddRule { increment: rng.u8(..8) == 0, ..AddRule::default() };
                let given = score(rng, step);
                let expected = rule.decide(model.rank(&name).map(|found| found.1), given);
                assert_eq!(set.add(&name, given, rule, limits), expected, "seed {seed}");
                if let Outcome::Added(score) | Outcome::Changed(score) = expected {
                    model.put(&name, score);
                }
            }
            99 => {
                let first = rng.usize(..len);
                let ranks = first..len.min(first + rng.usize(..40));
                set.remove_range(ranks.clone());
                model.0.drain(ranks);
            }
            roll => {
                let name = if roll % 4 == 0 { name } else { model.0[rng.usize(..len)].0.clone() };
                assert_eq!(set.remove(&name), model.remove(&name), "seed {seed}");
            }
        }
        assert_eq!(set.len(), model.0.len(), "seed {seed}");
        if step % 16 == 0 {
            assert_seeks(&set, &model, [(); 3].map(|()| score(rng, step)), seed);
        }
        if step % (steps / 8) == 0 {
            assert_same(&set, &model, seed);
            assert_same(&earlier.0, &earlier.1, seed);
            earlier = (set.clone(), model.clone());
            if rng.u8(..4) == 0 {
                let mut entries = model.entries();
                rng.shuffle(&mut entries);
                set = SortedSet::from_entries(entries, limits);
            }
        }
    }
    assert_same(&set, &model, seed);
}

fn short_member(rng: &mut Rng) -> Vec<u8> {
    let number = rng.u32(..6000);
    if number == 0 { Vec::new() } else { number.to_string().into_bytes() }
}

fn any_score(rng: &mut Rng, _: usize) -> f64 {
    match rng.u8(..40) {
        0 => f64::INFINITY,
        1 => f64::NEG_INFINITY,
        2 => -0.0,
        3..20 => rng.i8(-20..20).into(),
        _ => rng.f64() * 200.0 - 100.0,
    }
}

#[test]
fn random_scores_match_the_model() {
    exercise(1, LIMITS, 5000, short_member, any_score);
    exercise(2, NEVER_FLAT, 9000, short_member, any_score);
}

#[test]
fn equal_scores_match_the_model() {
    exercise(3, LIMITS, 4000, short_member, |_, _| 0.0);
}

#[test]
fn scores_that_arrive_in_order_match_the_model() {
    exercise(4, LIMITS, 3000, short_member, |_, step| step as f64);
    exercise(5, LIMITS, 3000, short_member, |_, step| -(step as f64));
}

#[test]
fn long_members_match_the_model() {
    let member = |rng: &mut Rng| {
        let prefix = [0, 0, 0, 30, 700, 3000][rng.usize(..6)];
        [vec![b'x'; prefix], short_member(rng)].concat()
    };
    exercise(6, LIMITS, 2000, member, |rng, _| rng.u8(..4).into());
    exercise(7, ALWAYS_FLAT, 1000, member, any_score);
}

#[test]
fn a_flat_set_matches_the_model_as_its_scores_widen() {
    let score = |rng: &mut Rng, step| match step {
        ..100 => rng.i16(..).into(),
        100..200 => rng.i32(..).into(),
        _ => any_score(rng, step),
    };
    exercise(8, ALWAYS_FLAT, 800, short_member, score);
}

#[test]
fn a_member_past_64_kib_has_neighbours_on_both_sides() {
    let (mut set, mut model) = (SortedSet::default(), Model::default());
    let giant = vec![b'm'; 70_000];
    for (member, score) in [(&giant[..], 1.0), (b"", 2.0), (b"a", 1.0), (b"z", 1.0), (b"b", 0.0)] {
        set.add(member, score, AddRule::default(), ALWAYS_FLAT);
        model.put(member, score);
    }
    assert_same(&set, &model, 0);
}

#[test]
fn members_are_counted_by_their_bytes() {
    let members: Vec<_> = (0..500).map(|number| format!("key:{:04}", number * 2)).collect();
    for (limits, slope) in [(ALWAYS_FLAT, 0.0), (LIMITS, 0.0), (LIMITS, 1.0)] {
        let entries = members.iter().zip(0..).map(|(m, n)| (m.as_bytes(), f64::from(n) * slope));
        let set = SortedSet::from_entries(entries.collect(), limits);
        for number in 0..1000_usize {
            let probe = format!("key:{number:04}");
            assert_eq!(set.count_before_member(probe.as_bytes(), false), number.div_ceil(2));
            assert_eq!(set.count_before_member(probe.as_bytes(), true), number / 2 + 1);
        }
    }
}

#[test]
fn the_form_changes_at_either_limit() {
    let mut set = SortedSet::default();
    put(&mut set, &[0; 64], 1.0);
    (1..128).for_each(|byte| _ = put(&mut set, &[byte], 1.0));
    put(&mut set, &[1], 2.0);
    assert_eq!(set.encoding(), "listpack");
    put(&mut set, b"one more", 1.0);
    assert_eq!(set.encoding(), "skiplist");
    assert_eq!(SortedSet::from_entries(vec![(&[0; 65], 1.0)], LIMITS).encoding(), "skiplist");
}

#[test]
fn a_scan_sees_what_stays_while_members_move_and_arrive() {
    let rng = &mut Rng::with_seed(9);
    let mut set = SortedSet::default();
    (0..1000_u32).for_each(|number| _ = put(&mut set, &number.to_be_bytes(), rng.f64()));
    let (mut seen, mut cursor) = (HashSet::new(), 0);
    loop {
        cursor = set.scan(cursor, |(member, _)| _ = seen.insert(member.to_vec()));
        if cursor == 0 {
            break;
        }
        (0..10).for_each(|_| _ = put(&mut set, &rng.u32(..3000).to_be_bytes(), rng.f64()));
    }
    assert!((0..1000_u32).all(|number| seen.contains(&number.to_be_bytes()[..])));
}

#[test]
fn blocks_go_as_members_do() {
    let rng = &mut Rng::with_seed(10);
    let mut set = SortedSet::default();
    (0..5000_u32).for_each(|number| _ = put(&mut set, &number.to_be_bytes(), rng.f64()));
    let (blocks, bytes) = (set.drop_cost(), set.heap_bytes());
    assert!((250..5000_u32).all(|number| set.remove(&number.to_be_bytes())));
    assert!(set.drop_cost() < blocks / 8 && set.heap_bytes() < bytes / 4);
}

#[test]
fn members_added_beside_a_long_one_share_blocks() {
    let mut set = SortedSet::default();
    put(&mut set, &[0; 5000], 0.0);
    (1..500_u32).rev().for_each(|number| _ = put(&mut set, &number.to_be_bytes(), number.into()));
    assert!(set.drop_cost() < 100, "{} blocks", set.drop_cost());
}

#[test]
fn a_set_that_has_shrunk_keeps_nothing_of_its_past() {
    let members: Vec<_> = (0..6000_u32).map(u32::to_be_bytes).collect();
    let entries: Vec<Entry> = members.iter().zip(0..).map(|(m, n)| (&m[..], n.into())).collect();
    let large = SortedSet::from_entries(entries.clone(), NEVER_FLAT);
    let small = SortedSet::from_entries(entries[..40].to_vec(), NEVER_FLAT);
    let (mut by_rank, mut by_member) = (large.clone(), large);
    by_rank.remove_range(40..6000);
    assert!(members[40..].iter().all(|member| by_member.remove(member)));
    for set in [by_rank, by_member] {
        assert!(set.iter().eq(small.iter()));
        assert_eq!(set.rank(&members[39]), Some((39, 39.0)));
        assert!(set.heap_bytes() < 2 * small.heap_bytes(), "{}", set.heap_bytes());
    }
}
