//! How many lines a stage needs for a capacity and a false-positive rate.
//!
//! A line that has taken `i` items passes a stranger with probability (1 - q^i)^8, q = 63/64.
//! Lines are not filled evenly: `i` is Poisson about the mean load λ, and the mean of that
//! probability is Σ (-1)^j C(8, j) exp(-λ (1 - q^j)). Low rates suffer most from the unevenness,
//! so they are reached as a product of several probes. From a rate of 0.05 down, the result takes
//! at most about a fifth more bits than a classic filter, which misses the cache once a bit.

use super::Line;
use std::sync::LazyLock;

/// The lowest rate that one probe is asked for.
const MIN_PROBE_RATE: f64 = 4e-4;
/// The part of the rate that the mean is held to, so that the rate measured on any one filter,
/// which scatters about that mean, stays within the whole.
const MARGIN: f64 = 0.8;
const STEPS_PER_ITEM: usize = 4;

/// The logarithm of a probe's rate at each load, in steps, up to 256 items a line.
static LN_RATES: LazyLock<[f64; 256 * STEPS_PER_ITEM]> = LazyLock::new(|| {
    const SIGNED_BINOMIALS: [f64; 9] = [1.0, -8.0, 28.0, -56.0, 70.0, -56.0, 28.0, -8.0, 1.0];
    std::array::from_fn(|step| {
        let load = (step + 1) as f64 / STEPS_PER_ITEM as f64;
        let term =
            |(j, factor): (i32, f64)| factor * (load * ((63.0f64 / 64.0).powi(j) - 1.0)).exp();
        (0..).zip(SIGNED_BINOMIALS).map(term).sum::<f64>().max(f64::EPSILON).ln()
    })
});

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub lines: u32,
    /// How many lines each item sets bits in.
    pub probes: u8,
}

impl Shape {
    /// Takes the rate's logarithm, since a share of a very low rate can underflow.
    pub(super) fn fitting(capacity: u64, ln_rate: f64) -> Option<Shape> {
        // A higher rate would save little, and the allowances below are for low ones.
        let ln_rate = ln_rate.min(0.25f64.ln()) + MARGIN.ln();
        let probes = (ln_rate / MIN_PROBE_RATE.ln()).ceil();
        let steps = LN_RATES.partition_point(|ln_probe_rate| ln_probe_rate * probes <= ln_rate);
        let load = steps as f64 / STEPS_PER_ITEM as f64;
        // Items that seem present are not counted, and a small filter scatters more.
        let items = capacity as f64 * (1.0 + ln_rate.exp() / 2.0) + (capacity as f64).sqrt();
        let lines = (items * probes / load).ceil() as u64;
        Some(Shape { lines: lines.try_into().ok()?, probes: (probes as u64).try_into().ok()? })
    }

    pub fn bytes(self) -> u64 {
        u64::from(self.lines) * size_of::<Line>() as u64
    }
}
