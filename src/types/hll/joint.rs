//! The size of an intersection, by the joint maximum-likelihood method of Otmar Ertl, *New
//! cardinality estimation algorithms for HyperLogLog sketches* (arXiv:1702.01284).
//!
//! Two sets are three disjoint ones: `a` elements in the first alone, `b` in the second alone and
//! `x` in both. If each size is Poisson, the registers are independent, and a set of `n` leaves a
//! register at most `k` with probability exp(-n t), where t = 2^-k / 16384. The log-likelihood of a
//! pair of sketches then depends only on how often each value is the lower of a pair, the higher,
//! or both. It is maximised by damped Newton steps, and its curvature gives the standard error.

use super::{Histogram, MAX_RANK, REGISTERS, Registers, SketchError, estimate, kernels};
use crate::base::cpu::Simd;
use std::array::from_fn;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Intersection {
    pub size: i64,
    pub standard_error: i64,
}

/// Sizes, or anything else indexed by them, in the order `a`, `b`, `x`.
type Vector = [f64; 3];
type Matrix = [Vector; 3];
const SHARED: usize = 2;

/// Stands for a size of zero, at which the logarithms may not exist.
const FLOOR: f64 = 1e-3;

/// Fails for registers that cannot be counted.
pub fn intersection(
    simd: Simd,
    first: &Registers,
    second: &Registers,
) -> Result<Intersection, SketchError> {
    let pairs = Pairs::count(simd, first, second);
    let size = |histogram| estimate::count(histogram).map(|count| count as f64);
    let (first, second, union) =
        (size(&pairs.all[0])?, size(&pairs.all[1])?, size(&pairs.union())?);
    let smaller = first.min(second);
    if smaller == 0.0 {
        return Ok(Intersection { size: 0, standard_error: 0 });
    }
    let shared = (first + second - union).clamp(0.05 * smaller, 0.95 * smaller);
    let (sizes, fit) = pairs.maximise([first - shared, second - shared, shared]);

    // The model takes the size itself to be Poisson, which adds the size to the variance (and
    // about one to that of a size of zero). The question is about these very sets.
    let variance = fit.variance_of_shared().map(|model| model - sizes[SHARED].max(1.0));
    // The answer lies between zero and the smaller set, however little the registers say.
    let error =
        variance.map_or(f64::INFINITY, |variance| variance.max(0.0).sqrt()).min(smaller / 2.0);
    Ok(Intersection {
        size: sizes[SHARED].round() as i64,
        // Rounded up, except that under 0.2 the estimate is exact more than 19 times in 20.
        standard_error: (error - 0.2).ceil() as i64,
    })
}

/// Histograms of the pairs of registers. Entry 0 has a meaning only in `all`.
struct Pairs {
    all: [Histogram; 2],
    /// Each sketch's registers that are above the other's.
    higher: [Histogram; 2],
    equal: Histogram,
}

/// The log-likelihood at some sizes, with its slope and its curvature (the negated Hessian).
#[derive(Default)]
struct Fit {
    likelihood: f64,
    slope: Vector,
    curvature: Matrix,
}

impl Pairs {
    fn count(simd: Simd, first: &Registers, second: &Registers) -> Pairs {
        let all = [first, second].map(|registers| kernels::histogram(simd, registers));
        let higher = [
            histogram_where(simd, first, second, |own, other| own > other),
            histogram_where(simd, second, first, |own, other| own > other),
        ];
        Pairs {
            all,
            higher,
            equal: histogram_where(simd, first, second, |own, other| own == other),
        }
    }

    fn union(&self) -> Histogram {
        let mut union = from_fn(|k| self.higher[0][k] + self.higher[1][k] + self.equal[k]);
        union[0] = REGISTERS as u32 - union[1..].iter().sum::<u32>();
        union
    }

    fn fit(&self, sizes: Vector) -> Fit {
        let mut fit = Fit::default();
        let union = self.union();
        for (k, union) in union.into_iter().enumerate().take(MAX_RANK + 1) {
            let t = 1.0 / REGISTERS as f64 / (1u64 << k.min(MAX_RANK - 1)) as f64;
            if k < MAX_RANK {
                // No element went above its register. Shared ones are held by the lower of a pair.
                let [first, second] = [self.all[0][k], self.all[1][k]];
                for (part, count) in [first, second, first + second - union].into_iter().enumerate()
                {
                    fit.likelihood -= f64::from(count) * t * sizes[part];
                    fit.slope[part] -= f64::from(count) * t;
                }
            }
            if k > 0 {
                for own in 0..2 {
                    let lower = self.all[own][k] - self.higher[own][k] - self.equal[k];
                    fit.add_reached(self.higher[own][k], t, sizes, &[own]);
                    fit.add_reached(lower, t, sizes, &[own, SHARED]);
                }
                fit.add_tie(self.equal[k], t, sizes);
            }
        }
        fit
    }

    /// Levenberg-Marquardt ascent, holding at the floor each size that would go below it.
    fn maximise(&self, start: Vector) -> (Vector, Fit) {
        const MAX_STEPS: usize = 200;
        const NEGLIGIBLE_GAIN: f64 = 1e-5;
        let mut sizes = start.map(|size| size.max(FLOOR));
        let mut fit = self.fit(sizes);
        let mut damping = 1e-4;
        for _ in 0..MAX_STEPS {
            let (mut curvature, mut slope) = (fit.curvature, fit.slope);
            for i in 0..3 {
                curvature[i][i] += damping * (curvature[i][i].abs() + slope[i] * slope[i]);
                if sizes[i] <= FLOOR && slope[i] <= 0.0 {
                    (0..3).for_each(|j| (curvature[i][j], curvature[j][i]) = (0.0, 0.0));
                    (curvature[i][i], slope[i]) = (1.0, 0.0);
                }
            }
            let Some(step) = solve(curvature, slope) else {
                damping *= 10.0;
                continue;
            };
            if (0..3).map(|i| step[i] * slope[i]).sum::<f64>() < NEGLIGIBLE_GAIN {
                break;
            }
            let next_sizes = from_fn(|i| (sizes[i] + step[i]).max(FLOOR));
            let next = self.fit(next_sizes);
            if next.likelihood > fit.likelihood {
                (sizes, fit, damping) = (next_sizes, next, damping / 10.0);
            } else {
                damping *= 10.0;
            }
        }
        (sizes, fit)
    }
}

/// The histogram of `own`, with zero in place of each register that `keep` refuses.
fn histogram_where(
    simd: Simd,
    own: &Registers,
    other: &Registers,
    keep: impl Fn(u8, u8) -> bool,
) -> Histogram {
    let mut kept = own.clone();
    for (own, other) in kept.0.iter_mut().zip(&other.0) {
        *own = if keep(*own, *other) { *own } else { 0 };
    }
    kernels::histogram(simd, &kept)
}

impl Fit {
    /// Adds `count` registers whose value was reached by an element of one of `parts`.
    fn add_reached(&mut self, count: u32, t: f64, sizes: Vector, parts: &[usize]) {
        if count == 0 {
            return;
        }
        let count = f64::from(count);
        let hit = -(-t * parts.iter().map(|part| sizes[*part]).sum::<f64>()).exp_m1();
        let slope = t * (1.0 - hit) / hit;
        self.likelihood += count * hit.ln();
        for &i in parts {
            self.slope[i] += count * slope;
            parts.iter().for_each(|&j| self.curvature[i][j] += count * slope * t / hit);
        }
    }

    /// Adds `count` equal pairs: a shared element reached the value, or else one of each set did.
    fn add_tie(&mut self, count: u32, t: f64, sizes: Vector) {
        if count == 0 {
            return;
        }
        let count = f64::from(count);
        let [a, b, x] = sizes.map(|size| -(-t * size).exp_m1());
        let chance = x + (1.0 - x) * a * b;
        // The chance's derivatives, first and second, in units of `t` and `t * t`.
        let [da, db, dx] = [(1.0 - a) * b, a * (1.0 - b), 1.0 - a * b].map(|d| d * (1.0 - x));
        let dab = (1.0 - a) * (1.0 - b) * (1.0 - x);
        let (first, second) = ([da, db, dx], [[-da, dab, -da], [dab, -db, -db], [-da, -db, -dx]]);
        self.likelihood += count * chance.ln();
        for i in 0..3 {
            self.slope[i] += count * t * first[i] / chance;
            for j in 0..3 {
                let bend = (first[i] * first[j] / chance - second[i][j]) / chance;
                self.curvature[i][j] += count * t * t * bend;
            }
        }
    }

    /// `None` if the likelihood has no peak in some direction.
    fn variance_of_shared(&self) -> Option<f64> {
        // A size held at the floor has a slope g there, and the likelihood drops by 2 over 2 / g.
        // A curvature of g² drops as much over the same distance, which is two standard errors.
        let mut curvature = self.curvature;
        (0..3).for_each(|i| curvature[i][i] += self.slope[i] * self.slope[i]);
        solve(curvature, [0.0, 0.0, 1.0]).map(|column| column[SHARED])
    }
}

/// Solves `matrix * result = right` by elimination, if the matrix is positive definite.
fn solve(mut matrix: Matrix, mut right: Vector) -> Option<Vector> {
    for i in 0..3 {
        let pivot = matrix[i];
        if !(pivot[i] > 0.0 && pivot[i].is_finite()) {
            return None;
        }
        for row in (0..3).filter(|row| *row != i) {
            let factor = matrix[row][i] / pivot[i];
            matrix[row] = from_fn(|column| matrix[row][column] - factor * pivot[column]);
            right[row] -= factor * right[i];
        }
    }
    Some(from_fn(|i| right[i] / matrix[i][i]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::types::hll::Observation;
    use crate::types::hll::tests::union_of;
    use fastrand::Rng;

    /// The registers of `size` random elements. A large set is drawn a register at a time, which
    /// makes its size Poisson: off by far less than the sketch can tell.
    fn random_set(rng: &mut Rng, size: u64) -> Registers {
        let mut registers = Registers::new();
        if size >= 1_000_000 {
            let per_register = (size / REGISTERS as u64) as f64;
            registers.0.fill_with(|| (per_register / -rng.f64().ln()).log2().ceil() as u8);
            return registers;
        }
        for _ in 0..size {
            let seen = Observation::from_hash(rng.u64(..));
            registers.0[seen.index] = registers.0[seen.index].max(seen.rank);
        }
        registers
    }

    #[derive(Debug)]
    struct Score {
        joint_rms_error: f64,
        subtraction_rms_error: f64,
        within_two_errors: f64,
    }

    /// Draws `draws` sets of each size. Each serves in three trials, with different partners.
    fn simulate(seed: u64, sizes: [u64; 3], draws: usize) -> Score {
        let (simd, mut rng) = (Simd::active(), Rng::with_seed(seed));
        let sets = sizes.map(|n| Vec::from_iter((0..draws).map(|_| random_set(&mut rng, n))));
        let truth = sizes[SHARED] as i64;
        let (mut joint, mut subtraction, mut within) = (0.0, 0.0, 0.0);
        let trials = 3 * draws;
        for trial in 0..trials {
            let (nth, turn) = (trial % draws, trial / draws);
            let [a, b, x] = from_fn(|part| &sets[part][(nth + part * turn) % draws]);
            let (first, second) = (union_of(a, x), union_of(b, x));
            let found = intersection(simd, &first, &second).unwrap();
            let count = |registers: &Registers| registers.count(simd).unwrap();
            let subtracted = count(&first) + count(&second) - count(&union_of(&first, b));
            joint += ((found.size - truth) as f64).powi(2);
            subtraction += ((subtracted.max(0) - truth) as f64).powi(2);
            within += f64::from((found.size - truth).abs() <= 2 * found.standard_error);
        }
        Score {
            joint_rms_error: (joint / trials as f64).sqrt(),
            subtraction_rms_error: (subtraction / trials as f64).sqrt(),
            within_two_errors: within / trials as f64,
        }
    }

    const M: u64 = 1 << 20;
    const OVERLAPPING: [[u64; 3]; 6] = [
        [2_000, 2_000, 500],
        [20_000, 20_000, 1_000],
        [30_000, 3_000, 3_000],
        [M, M, M],
        [100 * M, 100 * M, 2 * M],
        [100 * M, M, M],
    ];

    #[test]
    fn beats_inclusion_exclusion_with_an_honest_error() {
        let scores = Vec::from_iter((1..).zip(OVERLAPPING).map(|(seed, n)| simulate(seed, n, 20)));
        let mean = |of: fn(&Score) -> f64| scores.iter().map(of).sum::<f64>() / scores.len() as f64;
        let relative_error = mean(|score| score.joint_rms_error / score.subtraction_rms_error);
        assert!(relative_error < 0.85, "seeds from 1: {scores:#?}");
        let coverage = mean(|score| score.within_two_errors);
        assert!((0.91..0.99).contains(&coverage), "seeds from 1: {scores:#?}");
    }

    #[test]
    #[ignore = "takes minutes unoptimised; prints the figures with --nocapture"]
    fn long_simulation_covers_95_percent_in_every_case() {
        let edges = [
            [3, 3, 2],
            [100, 100, 50],
            [1_000, 1_000, 0],
            [M, M, 0],
            [M, M, 1_000],
            [0, 0, 50_000],
            [0, 50_000, 5_000],
            [100, 100, 50_000],
            [500, 10 * M, 500],
            [1_000, 10 * M, 0],
            [0, 10 * M, 1_000],
            [5_000, M, 5_000],
        ];
        for (seed, sizes) in (1..).zip(OVERLAPPING.iter().chain(&edges)) {
            let score = simulate(seed, *sizes, 1_000);
            println!("{sizes:?}: {score:.3?}");
            assert!(score.within_two_errors > 0.92, "seed {seed}");
            // At an edge, subtraction can be right by default: a set that hides wholly under a
            // larger one's registers is taken to be inside it.
            let better = score.joint_rms_error < 0.85 * score.subtraction_rms_error;
            assert!(better || edges.contains(sizes), "seed {seed}");
        }
    }

    #[test]
    fn small_sets_are_exact() {
        let mut rng = Rng::with_seed(7);
        for [a, b, x] in [[0, 0, 0], [0, 5, 0], [3, 2, 0], [1, 1, 2], [0, 0, 1], [0, 9, 4]] {
            let [only_a, only_b, both] = [a, b, x].map(|size| random_set(&mut rng, size));
            let found =
                intersection(Simd::active(), &union_of(&only_a, &both), &union_of(&only_b, &both));
            assert_eq!(
                found,
                Ok(Intersection { size: x as i64, standard_error: 0 }),
                "{a} {b} {x}"
            );
        }
    }

    #[test]
    fn extreme_registers_give_an_answer_in_range_or_an_error() {
        let filled = [0, 1, 49, 51, 63].map(|value| Registers([value; REGISTERS]));
        for first in &filled {
            for second in &filled {
                let found = intersection(Simd::active(), first, second);
                assert_eq!(found.is_err(), first.0[0].max(second.0[0]) > 49);
                assert!(found.iter().all(|found| found.size >= 0 && found.standard_error >= 0));
            }
        }
    }
}
