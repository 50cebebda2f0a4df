//! Consecutive members laid out for vector instructions.
//!
//! The kernels are plain loops without fused multiply-adds, compiled once for each family of
//! vector instructions, so every family computes the same bits.

use super::grid::{self, LATITUDE, LONGITUDE, MAP_SCORES};
use super::point::Point;

/// The most members in a batch: a set of them is one `u64`, with bit `i` for member `i`.
pub const CAPACITY: usize = 64;
const LANES: usize = 8;

/// Adding this to a smaller number leaves its nearest integer in the low bits of the double.
const INTEGER_SHIFT: f64 = (1u64 << 52) as f64;

#[repr(align(64))]
pub struct Batch {
    pub lon: [f64; CAPACITY],
    pub lat: [f64; CAPACITY],
    /// From the centre of the search; filled in by the gauge.
    pub haversine: [f64; CAPACITY],
    pub len: usize,
}

impl Batch {
    pub fn new() -> Batch {
        Batch { lon: [0.0; CAPACITY], lat: [0.0; CAPACITY], haversine: [0.0; CAPACITY], len: 0 }
    }

    /// Decodes from 1 to [`CAPACITY`] ascending scores.
    #[inline(always)]
    pub fn load(&mut self, scores: &[f64]) {
        self.len = scores.len();
        if scores[0] < MAP_SCORES.start || scores[self.len - 1] >= MAP_SCORES.end {
            return self.load_border(scores);
        }
        self.lon[..self.len].copy_from_slice(scores);
        for i in 0..self.padded_len() {
            // Casts between doubles and 64-bit integers would keep this loop scalar before AVX-512.
            let shifted = self.lon[i] + INTEGER_SHIFT;
            let rounded_up = shifted - INTEGER_SHIFT > self.lon[i];
            let hash =
                shifted.to_bits().wrapping_sub(INTEGER_SHIFT.to_bits() + u64::from(rounded_up));
            self.lon[i] = LONGITUDE.middle(even_bits_as_double(hash >> 1));
            self.lat[i] = LATITUDE.middle(even_bits_as_double(hash));
        }
    }

    #[cold]
    fn load_border(&mut self, scores: &[f64]) {
        for (i, &score) in scores.iter().enumerate() {
            Point { lon: self.lon[i], lat: self.lat[i] } = Point::from_score(score);
        }
    }

    /// Loops run this far so as to end on a whole vector. What they find past `len` is ignored.
    #[inline(always)]
    pub fn padded_len(&self) -> usize {
        self.len.next_multiple_of(LANES).min(CAPACITY)
    }

    #[inline(always)]
    pub fn everyone(&self) -> u64 {
        u64::MAX >> (CAPACITY - self.len)
    }

    #[inline(always)]
    pub fn point(&self, i: usize) -> Point {
        Point { lon: self.lon[i], lat: self.lat[i] }
    }
}

#[inline(always)]
fn even_bits_as_double(hash: u64) -> f64 {
    f64::from_bits(grid::even_bits(hash) | INTEGER_SHIFT.to_bits()) - INTEGER_SHIFT
}

/// The members of a set, in order.
#[inline(always)]
pub fn members(mut set: u64) -> impl Iterator<Item = usize> {
    (0..set.count_ones()).map(move |_| {
        let member = set.trailing_zeros() as usize;
        set &= set - 1;
        member % CAPACITY
    })
}

/// One instruction, where `f64::min` spends three on NaNs that cannot occur.
#[inline(always)]
pub fn lesser(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

#[inline(always)]
pub fn greater(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}
