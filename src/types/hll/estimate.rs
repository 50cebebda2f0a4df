//! The "improved raw estimator" of Otmar Ertl, *New cardinality estimation algorithms for
//! HyperLogLog sketches* (arXiv:1702.01284).
//!
//! The count is stored in the sketch, where it must equal Redis's to the last digit, so the order
//! of the floating-point operations is part of the format.

use super::{Histogram, MAX_RANK, REGISTERS, SketchError};

/// A count of 2^63 or more needs registers that no 64-bit hashes could fill: they are damaged.
pub fn count(histogram: &Histogram) -> Result<i64, SketchError> {
    let count = cardinality(histogram).round();
    if count < i64::MAX as f64 { Ok(count as i64) } else { Err(SketchError::Damaged) }
}

fn cardinality(histogram: &Histogram) -> f64 {
    const ALPHA: f64 = 0.5 / std::f64::consts::LN_2;
    let m = REGISTERS as f64;
    let saturated = m * tau((m - f64::from(histogram[MAX_RANK])) / m);
    let ranks = histogram[1..MAX_RANK].iter().rev();
    let weight = ranks.fold(saturated, |sum, registers| (sum + f64::from(*registers)) * 0.5);
    ALPHA * m * m / (weight + m * sigma(f64::from(histogram[0]) / m))
}

/// The weight of the registers that are zero, a fraction `x` of all: x + Σ x^(2^k) 2^(k-1).
fn sigma(x: f64) -> f64 {
    if x == 1.0 {
        return f64::INFINITY;
    }
    let (mut power, mut scale) = (x, 0.5);
    sum_series(x, || {
        power *= power;
        scale *= 2.0;
        power * scale
    })
}

/// The weight of the saturated registers, when a fraction `x` are not:
/// (1 - x - Σ (1 - x^(2^-k))² 2^-k) / 3.
fn tau(x: f64) -> f64 {
    if x == 0.0 || x == 1.0 {
        return 0.0;
    }
    let (mut root, mut scale) = (x, 1.0);
    let sum = sum_series(1.0 - x, || {
        root = root.sqrt();
        scale *= 0.5;
        -((1.0 - root) * (1.0 - root) * scale)
    });
    sum / 3.0
}

/// Adds terms until one is too small to count.
fn sum_series(mut sum: f64, mut next_term: impl FnMut() -> f64) -> f64 {
    loop {
        let next = sum + next_term();
        if next == sum {
            return sum;
        }
        sum = next;
    }
}
