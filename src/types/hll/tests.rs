//! Sketches against a plain array of registers, and every set of kernels against the scalar one.

use super::*;
use fastrand::Rng;

pub fn union_of(a: &Registers, b: &Registers) -> Registers {
    let mut packed = EMPTY.to_vec();
    write_dense(Simd::active(), &mut packed, b);
    let mut union = a.clone();
    union.merge(Simd::active(), Sketch(&packed)).unwrap();
    union
}

fn registers_of(simd: Simd, sketch: &[u8]) -> Result<Registers, SketchError> {
    let mut registers = Registers::new();
    registers.merge(simd, Sketch::parse(sketch)?)?;
    Ok(registers)
}

/// Crowds low ranks into a few registers, so that runs of one value form, split and join.
fn crowded_observations(rng: &mut Rng, count: usize) -> Vec<Observation> {
    let width = [8, 60, 700, REGISTERS][rng.usize(..4)];
    let start = [0, rng.usize(..=REGISTERS - width), REGISTERS - width][rng.usize(..3)];
    let max_rank = [1, 2, 3, 32, 33][rng.usize(..5)];
    let observation =
        |_| Observation { index: start + rng.usize(..width), rank: rng.u8(1..=max_rank) };
    (0..count).map(observation).collect()
}

/// A sound sketch in any spelling, with long streaks of bytes that look like heads.
fn oddly_spelled_sketch(rng: &mut Rng) -> Vec<u8> {
    let mut sketch = EMPTY[..HEADER_LEN].to_vec();
    let (mut left, long_percent) = (REGISTERS, [5, 50, 99][rng.usize(..3)]);
    let tails = [0..4, 64..70, 0..700][rng.usize(..3)].clone();
    while left > 0 {
        let n;
        if rng.u8(..100) < long_percent {
            n = rng.usize(tails.clone()).min(left - 1);
            sketch.extend((0x4000 | n as u16).to_be_bytes());
        } else if rng.bool() {
            n = rng.usize(..left.min(64));
            sketch.push(n as u8);
        } else {
            n = rng.usize(..left.min(4));
            sketch.push(sparse::value_opcode([1, 1, 2, rng.u8(1..=32)][rng.usize(..4)], n + 1));
        }
        left -= n + 1;
    }
    sketch
}

#[test]
fn three_elements_give_the_bytes_that_redis_gives() {
    let mut sketch = EMPTY.to_vec();
    assert_eq!(add(Simd::active(), &mut sketch, [b"a".as_slice(), b"b", b"c"], 3000), Ok(true));
    assert_eq!(&sketch[HEADER_LEN..], b"`\xf3\x80P\xb1\x84K\xfb\x80BZ");
    assert_eq!(Sketch(&sketch).count(Simd::active()), Ok(3));
}

#[test]
fn writes_match_an_array_of_registers() {
    for seed in 0..60 {
        let mut rng = Rng::with_seed(seed);
        let start = if seed % 3 == 0 { oddly_spelled_sketch(&mut rng) } else { EMPTY.to_vec() };
        let max_bytes = [0, 40, 300, 100_000][rng.usize(..4)];
        let observations = crowded_observations(&mut rng, 150);
        let results = Simd::available().into_iter().map(|simd| {
            let mut sketch = start.clone();
            let mut model = registers_of(Simd::SCALAR, &sketch).unwrap();
            for batch in observations.chunks(1 + seed as usize % 5) {
                let rises = batch.iter().any(|seen| model.0[seen.index] < seen.rank);
                batch
                    .iter()
                    .for_each(|seen| model.0[seen.index] = model.0[seen.index].max(seen.rank));
                store_count(&mut sketch, 5);
                let changed = observe(simd, &mut sketch, batch.iter().copied(), max_bytes);
                assert_eq!(changed, Ok(rises), "seed {seed}");
                assert_eq!(Sketch(&sketch).cached_count().is_none(), rises, "seed {seed}");
            }
            assert!(registers_of(simd, &sketch).unwrap() == model, "seed {seed}");
            assert_eq!(Sketch(&sketch).count(simd), model.count(Simd::SCALAR), "seed {seed}");
            assert!(Sketch(&sketch).is_dense() || sketch.len() <= max_bytes.max(start.len()));
            sketch
        });
        assert!(results.collect::<Vec<_>>().is_sorted_by(|a, b| a == b), "seed {seed}");
    }
}

#[test]
fn a_union_is_spelled_as_if_raised_in_order() {
    let simd = Simd::active();
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let mut sketch =
            if seed % 4 == 0 { oddly_spelled_sketch(&mut rng) } else { EMPTY.to_vec() };
        let mut observations = crowded_observations(&mut rng, 120);
        let mut later = observations.split_off(rng.usize(..80));
        observe(simd, &mut sketch, observations.into_iter(), usize::MAX).unwrap();
        let max_bytes = sketch.len() - 5 + rng.usize(..200);

        let mut union = registers_of(simd, &sketch).unwrap();
        later.iter().for_each(|seen| union.0[seen.index] = union.0[seen.index].max(seen.rank));
        later.sort_by_key(|seen| (seen.index, u8::MAX - seen.rank));
        let mut expected = sketch.clone();
        observe(simd, &mut expected, later.into_iter(), max_bytes).unwrap();
        // The limit applies only to a sketch that is still sparse.
        let max_bytes = (!Sketch(&sketch).is_dense()).then_some(max_bytes);
        store_registers(simd, &mut sketch, &union, max_bytes);
        assert!(sketch == expected, "seed {seed}");
    }
}

#[test]
fn sparse_kernels_agree_on_sound_and_damaged_bodies() {
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let mut sketch = oddly_spelled_sketch(&mut rng);
        let at = rng.usize(HEADER_LEN..sketch.len());
        match seed % 6 {
            0 => sketch[at] = rng.u8(..),
            1 => sketch.truncate(at),
            2 => sketch.push([0, 0x40, 0x41, 0x80][rng.usize(..4)]),
            3 => *sketch.last_mut().unwrap() = 0x40,
            _ => {}
        }
        let body = &sketch[HEADER_LEN..];
        let registers = registers_of(Simd::SCALAR, &sketch);
        let histogram = kernels::sparse_histogram(Simd::SCALAR, body);
        assert!(seed % 6 < 4 || registers.is_ok(), "seed {seed}");
        assert!(!matches!(seed % 6, 1 | 2) || registers.is_err(), "seed {seed}");
        let places = [0, rng.usize(..REGISTERS), rng.usize(..REGISTERS), REGISTERS - 1]
            .map(|index| (index, kernels::locate(Simd::SCALAR, body, index, true)));
        for simd in Simd::available() {
            let context = format!("seed {seed}, {}", simd.name());
            assert!(registers_of(simd, &sketch) == registers, "{context}");
            assert_eq!(kernels::sparse_histogram(simd, body), histogram, "{context}");
            for (index, place) in places {
                assert_eq!(kernels::locate(simd, body, index, true), place, "{context}");
            }
            if registers.is_err() {
                let mut copy = sketch.clone();
                let added = add(simd, &mut copy, [b"x".as_slice()], 3000);
                assert_eq!(added, Err(SketchError::Damaged), "{context}");
                assert_eq!(make_dense(simd, &mut copy), Err(SketchError::Damaged), "{context}");
                assert!(copy == sketch, "{context}");
            }
        }
    }
}

#[test]
fn dense_kernels_agree() {
    for (seed, lowest) in (0..).zip([0, 0, 1, 7, 30, 49, 58, 61, 63]) {
        let mut rng = Rng::with_seed(seed);
        let uniform = Registers(std::array::from_fn(|_| rng.u8(..64)));
        let geometric = Registers(std::array::from_fn(|_| {
            (lowest + rng.u64(..).leading_zeros() as u8).min(63)
        }));
        let higher = Registers(std::array::from_fn(|i| uniform.0[i].max(geometric.0[i])));
        for simd in Simd::available() {
            let context = format!("seed {seed}, {}", simd.name());
            let mut sketch = [0xff; DENSE_LEN];
            let body = &mut sketch[HEADER_LEN..];
            kernels::pack(simd, &uniform, body);
            assert!((0..REGISTERS).all(|i| dense::get(body, i) == uniform.0[i]), "{context}");
            let mut merged = geometric.clone();
            kernels::merge_dense(simd, &mut merged, &[&sketch]);
            assert!(merged == higher, "{context}");

            let differing = (0..REGISTERS).filter(|i| higher.0[*i] != uniform.0[*i]);
            assert!(kernels::differences(simd, &higher, &uniform).eq(differing), "{context}");
            for registers in [&uniform, &geometric] {
                let mut expected = [0; 64];
                registers.0.iter().for_each(|value| expected[usize::from(*value)] += 1);
                assert_eq!(kernels::histogram(simd, registers), expected, "{context}");
            }
        }
    }
}

#[test]
fn a_union_has_the_highest_registers_of_any_mix_of_sketches() {
    for seed in 0..24 {
        let mut rng = Rng::with_seed(seed);
        let sparse_percent = [0, 0, 30, 100][seed as usize % 4];
        let sketch = |_| {
            if rng.u8(..100) < sparse_percent {
                return oddly_spelled_sketch(&mut rng);
            }
            let mut sketch = EMPTY.to_vec();
            rng.fill(&mut dense_form(&mut sketch)[HEADER_LEN..]);
            sketch
        };
        let sketches: Vec<_> = (0..=seed).map(sketch).collect();
        let mut highest = Registers::new();
        sketches.iter().for_each(|bytes| highest.merge(Simd::SCALAR, Sketch(bytes)).unwrap());
        for simd in Simd::available() {
            let (mut union, mut stored) = (Union::default(), sketches[0].clone());
            sketches.chunks(MERGED_TOGETHER).for_each(|group| union.merge(simd, group).unwrap());
            store_count(&mut stored, 0x7f00 << 48);
            union.store(simd, &mut stored, 3000);
            assert_eq!(stored[COUNT_AT..HEADER_LEN], *b"\0\0\0\0\0\0\0\xff", "seed {seed}");
            assert!(registers_of(simd, &stored).unwrap() == highest, "seed {seed}, {simd:?}");
            assert!(*union.registers(simd) == highest, "seed {seed}, {simd:?}");
        }
    }
}

#[test]
fn counts_at_the_top_of_the_range() {
    let count = |value| Registers([value; REGISTERS]).count(Simd::active());
    assert_eq!(count(49), Ok(6_653_256_548_922_161_152));
    for value in [50, 51, 52, 63] {
        assert_eq!(count(value), Err(SketchError::Damaged));
    }
}

#[test]
fn the_self_test_passes_with_every_set_of_kernels() {
    for simd in Simd::available() {
        assert_eq!(self_test(simd, 3000), Ok(()), "{}", simd.name());
    }
}
