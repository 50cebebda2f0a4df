//! Measured false-positive rates, limits, and the layout that stored filters depend on.

use super::*;

fn item(seed: u64, nth: u64) -> Fingerprint {
    Fingerprint::of(bytemuck::bytes_of(&[seed.to_le(), nth.to_le()]))
}

/// Offers items until `count` have been taken as new, and returns how many were offered.
fn fill(filter: &mut Bloom, seed: u64, count: u64) -> u64 {
    let mut offered = 0;
    while filter.items() < count {
        if !filter.contains(item(seed, offered)) {
            filter.insert(item(seed, offered)).unwrap();
        }
        offered += 1;
    }
    offered
}

/// Fills a filter, checks that nothing is lost, and returns its rate over the rate asked for.
fn relative_rate(seed: u64, spec: Spec, count: u64, expected_hits: f64) -> f64 {
    let mut filter = Bloom::new(spec).unwrap();
    let offered = fill(&mut filter, seed, count);
    assert!((0..offered).all(|nth| filter.contains(item(seed, nth))), "seed {seed}, {spec:?}");
    let strangers = offered..offered + (expected_hits / spec.error_rate) as u64;
    strangers.filter(|nth| filter.contains(item(seed, *nth))).count() as f64 / expected_hits
}

#[test]
fn the_rate_holds_when_full_and_after_growth() {
    let cases = [
        (0.01, 100, 0, 1),
        (0.01, 20_000, 0, 1),
        (0.25, 5_000, 0, 1),
        (0.9, 5_000, 0, 1),
        (0.001, 5_000, 0, 1),
        (0.01, 100, 2, 31),
        (0.01, 1_000, 2, 20),
        (0.02, 500, 1, 20),
        (0.1, 1, 3, 364),
        (0.005, 1_000, 4, 21),
    ];
    for (seed, (error_rate, capacity, expansion, growth)) in (0..).zip(cases) {
        let spec = Spec { error_rate, capacity, expansion };
        let rate = relative_rate(seed, spec, capacity * growth, 250.0);
        assert!(rate <= 1.0, "seed {seed}, {spec:?}: {rate} of the rate asked for");
    }
}

#[test]
#[ignore = "takes minutes unoptimised; prints the figures with --nocapture"]
fn the_rate_holds_over_a_wide_range() {
    for error_rate in [0.2, 0.01, 0.001, 0.0001, 0.00001] {
        for (capacity, expansion, growth) in
            [(100, 0, 1), (1_000_000, 0, 1), (100, 2, 20), (50_000, 2, 20), (10_000, 1, 20)]
        {
            let spec = Spec { error_rate, capacity, expansion };
            let rate = relative_rate(1, spec, capacity * growth, 400.0);
            println!("{spec:?}, grown {growth}-fold: {rate:.2} of the rate asked for");
            assert!(rate <= 1.0);
        }
    }
}

#[test]
fn memory_is_near_that_of_a_classic_filter() {
    for error_rate in [0.01f64, 0.001, 1e-4, 1e-6, 1e-9, 1e-30] {
        let filter = Bloom::new(Spec { error_rate, capacity: 1_000_000, expansion: 0 }).unwrap();
        let classic_bytes = 1e6 * -error_rate.ln() / std::f64::consts::LN_2.powi(2) / 8.0;
        let ratio = filter.full_bytes() as f64 / classic_bytes;
        assert!((1.0..1.2).contains(&ratio), "{error_rate}: {ratio}");
    }
}

#[test]
fn limits_are_refused_and_change_nothing() {
    assert!(
        Bloom::new(Spec { error_rate: 1e-300, capacity: MAX_CAPACITY, expansion: 2 }).is_none()
    );
    assert!(Bloom::new(Spec { error_rate: f64::NAN, ..Spec::DEFAULT }).is_none());
    assert!(Bloom::new(Spec { error_rate: 5e-324, ..Spec::DEFAULT }).is_some());
    let largest = Bloom::new(Spec { capacity: MAX_CAPACITY, ..Spec::DEFAULT }).unwrap();
    assert!(largest.full_bytes() > 1 << 30 && largest.heap_bytes() < 4 << 20);

    for (capacity, expansion, room, refusal) in [
        (10, 0, 10, Full::Fixed),
        (1, 1, MAX_STAGES as u64, Full::AtLimit),
        (70_000, MAX_EXPANSION, 70_000, Full::AtLimit),
    ] {
        let mut filter = Bloom::new(Spec { error_rate: 0.001, capacity, expansion }).unwrap();
        (0..room).for_each(|nth| filter.insert(item(0, nth)).unwrap());
        let before = filter.heap_bytes();
        assert_eq!(filter.insert(item(1, 0)), Err(refusal));
        assert_eq!((filter.items(), filter.capacity(), filter.heap_bytes()), (room, room, before));
    }
}

#[test]
fn a_clone_keeps_its_state_and_can_be_rebuilt_from_its_parts() {
    let mut filter = Bloom::new(Spec { error_rate: 1e-9, capacity: 4_000, expansion: 8 }).unwrap();
    let kept = fill(&mut filter, 3, 5_000);
    let clone = filter.clone();
    let all = fill(&mut filter, 3, 6_000);

    let stages = clone.stages().iter().map(|stored| {
        let mut stage = Stage::new(stored.shape()).unwrap();
        for (page, lines) in stored.pages().enumerate() {
            assert_eq!(stage.restore_page(page, &[]), None);
            stage.restore_page(page, lines.unwrap()).unwrap();
        }
        stage
    });
    let rebuilt = Bloom::from_stages(clone.spec(), clone.items(), stages).unwrap();
    assert_eq!((rebuilt.capacity(), rebuilt.heap_bytes()), (36_000, clone.heap_bytes()));
    assert!((0..all).all(|nth| rebuilt.contains(item(3, nth)) == (nth < kept)));
    assert!(Bloom::from_stages(clone.spec(), 36_001, clone.stages().to_vec()).is_none());
    assert!(Bloom::from_stages(clone.spec(), 0, []).is_none());
}

/// Stored filters depend on these bits. They were worked out from the layout's description.
#[test]
fn the_layout_is_fixed() {
    let mut stage = Stage::new(Shape { lines: 1000, probes: 2 }).unwrap();
    stage.insert(3, Fingerprint::of(b""));
    let lines = stage.pages().flatten().flatten().enumerate();
    let set = lines.filter(|(_, line)| **line != Line::default());
    let set: Vec<_> = set.map(|(nth, line)| (nth, line.0.map(u64::trailing_zeros))).collect();
    assert_eq!(
        set,
        [(201, [56, 20, 53, 24, 8, 22, 39, 27]), (354, [39, 26, 21, 52, 21, 56, 59, 30])]
    );
}
