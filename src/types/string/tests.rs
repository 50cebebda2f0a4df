//! Strings against a plain vector of bytes, in every form and across the edges between forms.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use fastrand::Rng;

use super::bitop::Op;
use super::field::{Field, FieldType, Overflow};
use super::node::{LEAF_LIST_MAX, LIST_MAX, Node, PAGE_BYTES, Span};
use super::*;
use crate::base::cpu::Simd;

const OPS: [Op; 8] = [Op::And, Op::Or, Op::Xor, Op::Not, Op::Diff, Op::Diff1, Op::AndOr, Op::One];

/// Checks the tree's invariants and returns its true count of ones.
fn audit_node(node: &Node, span: Span) -> u64 {
    let ones = match node {
        Node::List { flips, .. } => {
            assert!(flips.len() <= span.list_max() && flips.is_sorted_by(|a, b| a < b));
            assert!(flips.iter().all(|&flip| (span.start..span.end()).contains(&flip.into())));
            return node.ones(span);
        }
        Node::Page { bytes, .. } => {
            assert!(span.level == 0 && bytes.len() <= PAGE_BYTES);
            bits::count(bytes)
        }
        Node::Branch { children, .. } => children
            .iter()
            .enumerate()
            .map(|(index, child)| audit_node(child, span.child(index)))
            .sum(),
    };
    assert_eq!(node.ones(span), ones);
    assert!(ones.min(span.bits() - ones) > span.list_again() as u64);
    ones
}

fn assert_holds(string: &Str, model: &[u8], seed: u64) {
    assert!(string.view().to_bytes() == model, "seed {seed}");
    if let StrRef::Chunked(chunked) = string.view() {
        assert_eq!(audit_node(&chunked.root, chunked.span()), bits::count(model), "seed {seed}");
    }
}

/// Mostly near the edge of a page or a branch.
fn some_len(rng: &mut Rng, max: usize) -> usize {
    let edge =
        [0, ALWAYS_FLAT, PAGE_BYTES, FLAT_MAX, 16 * PAGE_BYTES, rng.usize(..=max)][rng.usize(..6)];
    (edge + rng.usize(..20)).saturating_sub(10).min(max)
}

/// Stretches of noise, and of zeros or ones with anything from no to many stray bits.
fn some_bytes(rng: &mut Rng, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    for stretch in bytes.chunks_mut([5000, PAGE_BYTES, usize::MAX][rng.usize(..3)]) {
        match rng.u8(..5) {
            0 => rng.fill(stretch),
            1 => stretch.fill(0xff),
            _ => {}
        }
        for _ in 0..[0, 3, 40, 100, LEAF_LIST_MAX, LIST_MAX + 5][rng.usize(..6)] {
            bits::flip(stretch, rng.usize(..stretch.len() * 8));
        }
    }
    bytes
}

fn some_string(rng: &mut Rng, max_len: usize) -> (Str, Vec<u8>) {
    let len = some_len(rng, max_len);
    let model = some_bytes(rng, len);
    (Str::from_bytes(&model), model)
}

fn check_reads(rng: &mut Rng, string: StrRef, model: &[u8], seed: u64) {
    let get = |offset: u64| bits::get(model, offset as usize);
    let start = (some_len(rng, model.len()) * 8 + rng.usize(..8)) as u64;
    let range = start..start + [rng.u64(..70), rng.u64(..40_000)][rng.usize(..2)];
    let ones: Vec<u64> = range.clone().filter(|&offset| get(offset)).collect();
    assert_eq!(string.bit(start), get(start), "seed {seed}");
    assert_eq!(string.count_ones(range.clone()), ones.len() as u64, "seed {seed}");
    let (skipped, tail) = (start as usize / 8, start / 8 * 8..string.bit_len());
    assert_eq!(string.count_ones(tail), bits::count(&model[skipped..]), "seed {seed}");
    for bit in [false, true] {
        let expected = range.clone().find(|&offset| get(offset) == bit);
        assert_eq!(string.find(range.clone(), bit), expected, "seed {seed}");
    }
    let mut visited = Vec::new();
    let _ = string.each_one(start, |offset| match offset < range.end {
        true => {
            visited.push(offset);
            ControlFlow::Continue(())
        }
        false => ControlFlow::Break(()),
    });
    assert!(visited == ones, "seed {seed}");
    let streak = (0..=start).rev().take_while(|&offset| get(offset)).count();
    assert_eq!(string.streak(start), streak as u64, "seed {seed}");
}

#[test]
fn writes_and_reads_match_a_vector_and_spare_clones() {
    const MAX: usize = 20 * PAGE_BYTES;
    for seed in 0..40 {
        let rng = &mut Rng::with_seed(seed);
        let (mut string, mut model) = some_string(rng, MAX);
        for _ in 0..8 {
            let before = (string.clone(), model.clone());
            let (at, len) = (some_len(rng, MAX), some_len(rng, 3 * PAGE_BYTES) + 1);
            model.resize(model.len().max(at + len), 0);
            if rng.bool() {
                let new = some_bytes(rng, len);
                model[at..at + len].copy_from_slice(&new);
                string.grow(at + len).write(at, &new);
            } else {
                let bit = rng.bool();
                for _ in 0..rng.usize(1..700) {
                    let offset = at * 8 + rng.usize(..len * 8);
                    let old = string.grow(at + len).set_bit(offset as u64, bit);
                    assert_eq!(old, bits::get(&model, offset), "seed {seed}");
                    if old != bit {
                        bits::flip(&mut model, offset);
                    }
                }
            }
            assert_holds(&string, &model, seed);
            assert_holds(&before.0, &before.1, seed);
            check_reads(rng, string.view(), &model, seed);
        }
    }
}

#[test]
fn a_string_made_in_place_of_another_spares_its_clones() {
    let rng = &mut Rng::with_seed(0);
    let (mut string, mut model) = some_string(rng, 20 * PAGE_BYTES);
    for round in 0..200 {
        let kept = rng.bool().then(|| (string.clone(), model.clone()));
        let len = if rng.bool() { model.len() } else { some_len(rng, 20 * PAGE_BYTES) };
        model = some_bytes(rng, len);
        string = Str::in_place_of(Some(string), &model);
        assert_holds(&string, &model, round);
        kept.inspect(|(string, model)| assert_holds(string, model, round));
    }
}

#[test]
fn pieces_rebuild_the_string() {
    for seed in 0..100 {
        let (string, mut model) = some_string(&mut Rng::with_seed(seed), 20 * PAGE_BYTES);
        let mut builder = Builder::default();
        assert!(string.view().pieces().all(|piece| !piece.is_empty() && builder.push(piece)));
        assert!(!builder.push(Piece::Zeros(MAX_LEN - model.len() + 1)));
        assert_holds(&builder.finish(), &model, seed);
        assert!(string.view().equals(&model), "seed {seed}");
        if let Some(last) = model.last_mut() {
            *last ^= 1;
            assert!(!string.view().equals(&model), "seed {seed}");
        }
    }
}

#[test]
fn kernels_match_their_definitions_on_every_vector_family() {
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let op = OPS[seed as usize % 8];
        let sources: Vec<Vec<u8>> = (0..if op == Op::Not { 1 } else { rng.usize(1..5) })
            .map(|_| (0..rng.usize(..=512)).map(|_| [0, 0, rng.u8(..)][rng.usize(..3)]).collect())
            .collect();
        let sources: Vec<&[u8]> = sources.iter().map(Vec::as_slice).collect();
        let mut expected = vec![0; sources.iter().map(|source| source.len()).max().unwrap()];
        let mut ones = 0;
        for offset in 0..expected.len() * 8 {
            let set = sources[1..].iter().filter(|source| bits::get(source, offset)).count();
            if op.decide(bits::get(sources[0], offset), set, sources.len() - 1) {
                bits::flip(&mut expected, offset);
                ones += 1;
            }
        }
        let busy = expected.chunks(8).rev().map(|word| word.iter().any(|&byte| byte != 0));
        let busy = busy.fold(0, |mask, busy| mask * 2 + u64::from(busy));
        for simd in Simd::available() {
            let mut out = vec![0xaa; expected.len()];
            assert_eq!(
                kernels::combine(simd, op, &sources, &mut out),
                ones,
                "seed {seed}, {simd:?}"
            );
            assert_eq!(out, expected, "seed {seed}, {simd:?}");
            assert_eq!(kernels::count(simd, &out), ones, "seed {seed}, {simd:?}");
            assert_eq!(kernels::busy_words(simd, &out, 0), busy, "seed {seed}, {simd:?}");
        }
    }
}

#[test]
fn operations_on_trees_match_the_kernel_on_plain_bytes() {
    let mut spare: Option<(Str, Vec<u8>)> = None;
    for seed in 0..320 {
        let rng = &mut Rng::with_seed(seed);
        let op = OPS[seed as usize % 8];
        let (count, max_len) = match op {
            Op::Not => (1, 18 * PAGE_BYTES),
            _ if seed < 24 => (rng.usize(30..70), PAGE_BYTES + 100),
            _ => (rng.usize(1..4), 18 * PAGE_BYTES),
        };
        let inputs: Vec<_> = (0..count).map(|_| some_string(rng, max_len)).collect();
        let sources: Vec<_> = inputs.iter().map(|input| input.0.view()).collect();
        let plain: Vec<_> = inputs.iter().map(|input| input.1.as_slice()).collect();
        let mut expected = vec![0; plain.iter().map(|bytes| bytes.len()).max().unwrap()];
        let ones = kernels::combine(Simd::SCALAR, op, &plain, &mut expected);
        assert_eq!(op.count(&sources), ones, "seed {seed}");
        let kept = spare.clone().filter(|_| rng.bool());
        let result = op.apply(&sources, spare.map(|spare| spare.0));
        assert_holds(&result, &expected, seed);
        kept.inspect(|(string, model)| assert_holds(string, model, seed));
        spare = Some((result, expected));
    }
}

fn thin(rng: &mut Rng, ones: usize, range: u64) -> (Str, BTreeSet<u64>) {
    let offsets: Vec<u64> = (0..ones).map(|_| rng.u64(..range)).collect();
    let mut string = Str::default();
    for &offset in &offsets {
        string.grow(offset as usize / 8 + 1).set_bit(offset, true);
    }
    (string, offsets.into_iter().collect())
}

fn ones_of(string: &Str) -> BTreeSet<u64> {
    let mut ones = BTreeSet::new();
    let _ = string.view().each_one(0, |offset| {
        ones.insert(offset);
        ControlFlow::<()>::Continue(())
    });
    ones
}

#[test]
fn thin_bitmaps_of_every_height_combine_like_sets() {
    for seed in 0..20 {
        let rng = &mut Rng::with_seed(seed);
        let [(a, in_a), (b, in_b)] = [(); 2].map(|()| {
            let (ones, range) = (rng.usize(1..3000), 1 << rng.u32(18..=32));
            thin(rng, ones, range)
        });
        let either = Op::Or.apply(&[a.view(), b.view()], None);
        assert_eq!(ones_of(&either), &in_a | &in_b, "seed {seed}");
        assert_eq!(ones_of(&Op::And.apply(&[either.view(), b.view()], None)), in_b, "seed {seed}");
        let inverse = Op::Not.apply(&[either.view()], None);
        assert!(inverse.heap_bytes() < either.heap_bytes() + 20_000, "seed {seed}");
        let zeros = Op::Not.apply(&[inverse.view()], None);
        assert_eq!(
            ones_of(&Op::Xor.apply(&[zeros.view(), a.view()], None)),
            &in_b - &in_a,
            "seed {seed}"
        );
        assert_eq!(Op::Diff.count(&[a.view(), inverse.view()]), in_a.len() as u64, "seed {seed}");
    }
}

#[test]
fn a_wide_list_crowded_into_one_page_splits_soundly() {
    let mut crowded = Str::default();
    let mut model = vec![0; 4 * PAGE_BYTES];
    for offset in 0..LEAF_LIST_MAX + 100 {
        crowded.grow(model.len()).set_bit(offset as u64, true);
        bits::flip(&mut model, offset);
    }
    let mut other = vec![0; model.len()];
    other[2 * PAGE_BYTES..].fill(0x55);
    let sources = [crowded.view(), StrRef::Flat(&other)];
    for op in [Op::Or, Op::And, Op::Diff, Op::One] {
        let mut expected = vec![0; model.len()];
        kernels::combine(Simd::SCALAR, op, &[&model, &other], &mut expected);
        assert_holds(&op.apply(&sources, None), &expected, 0);
    }
}

#[test]
fn memory_follows_the_contents() {
    let last = u64::from(u32::MAX);
    let mut lone = Str::default();
    lone.grow(MAX_LEN).set_bit(last, true);
    let inverse = Op::Not.apply(&[lone.view()], None);
    assert!(lone.heap_bytes() < 100 && inverse.heap_bytes() < 100);
    assert_eq!(inverse.view().count_ones(0..last + 1), last);
    assert_eq!(inverse.view().streak(last - 1), last);
    assert_eq!(inverse.view().find(0..last + 1, false), Some(last));

    let (mut spread, offsets) = thin(&mut Rng::with_seed(1), 50_000, 1_000_000_000);
    assert!(spread.heap_bytes() < 350_000);
    offsets.iter().for_each(|&offset| assert!(spread.grow(0).set_bit(offset, false)));
    assert!(spread.heap_bytes() < 100);

    let len = 2 << 20;
    assert!(Str::from_bytes(&vec![0x55; len]).heap_bytes() < len + len / 100);
    assert!(Str::from_bytes(&vec![0; len]).heap_bytes() < 100);
    assert!(Str::from_bytes(&[0; 10_000]).heap_bytes() < 100);
    assert_eq!(size_of::<Str>(), 16);
}

#[test]
fn an_empty_dense_sketch_stays_flat() {
    let mut sketch = vec![0; 12_304];
    sketch[..4].copy_from_slice(SKETCH_MAGIC);
    assert!(Str::from_bytes(&sketch).view().as_flat().is_some());
}

#[test]
fn fields_match_single_bits() {
    for seed in 0..30 {
        let rng = &mut Rng::with_seed(seed);
        let (mut string, mut model) = some_string(rng, 3 * PAGE_BYTES);
        for _ in 0..100 {
            let signed = rng.bool();
            let width = rng.usize(1..64 + usize::from(signed));
            let start = some_len(rng, model.len()) * 8 + rng.usize(..8);
            let kind = FieldType::new(signed, width as i64).unwrap();
            let field = Field { kind, bit_offset: start as u64 };
            let sign = -i64::from(signed && bits::get(&model, start));
            let old = (start..start + width)
                .fold(sign, |value, at| (value << 1) | i64::from(bits::get(&model, at)));
            assert_eq!(field.get(string.view()), old, "seed {seed}");

            let wanted = i128::from(rng.i64(..) >> rng.u32(..64)) + i128::from(old);
            let min = if signed { -1i128 << (width - 1) } else { 0 };
            let (wrapped, clamped) = (
                (wanted - min).rem_euclid(1 << width) + min,
                wanted.clamp(min, min + (1 << width) - 1),
            );
            assert_eq!(kind.fit(wanted, Overflow::Saturate), Some(clamped as i64), "seed {seed}");
            assert_eq!(
                kind.fit(wanted, Overflow::Fail).is_some(),
                clamped == wanted,
                "seed {seed}"
            );
            let stored = field
                .update(&mut string.grow(field.end_byte()), |_| kind.fit(wanted, Overflow::Wrap));
            assert_eq!(stored, Some((old, wrapped as i64)), "seed {seed}");
            model.resize(model.len().max(field.end_byte()), 0);
            for (place, at) in (start..start + width).rev().enumerate() {
                if bits::get(&model, at) != (wrapped >> place & 1 == 1) {
                    bits::flip(&mut model, at);
                }
            }
        }
        assert_holds(&string, &model, seed);
    }
}
