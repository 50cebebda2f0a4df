//! The members that a search found, and their order by distance.

use std::cell::LazyCell;

use super::gauge::{Span, TOLERANCE};
use super::point::{self, Point};
use super::shape::Shape;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    NearestFirst,
    FarthestFirst,
}

impl Order {
    /// Turns a distance or a haversine into a key that ascends in this order.
    #[inline]
    pub(super) fn key(self, magnitude: f64) -> u64 {
        match self {
            Order::NearestFirst => magnitude.to_bits(),
            Order::FarthestFirst => !magnitude.to_bits(),
        }
    }

    /// The inverse of [`Order::key`].
    pub(super) fn magnitude(self, key: u64) -> f64 {
        f64::from_bits(self.key(f64::from_bits(key)))
    }

    /// The first and last key in a span.
    #[inline]
    pub(super) fn keys(self, span: Span) -> (u64, u64) {
        let (low, high) = (self.key(span.low), self.key(span.high));
        (low.min(high), low.max(high))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Hit<'a> {
    pub member: &'a [u8],
    pub score: f64,
    pub(super) haversine: f64,
}

impl Hit<'_> {
    #[inline]
    pub fn point(&self) -> Point {
        Point::from_score(self.score)
    }

    /// From the centre of the shape that was searched.
    pub fn distance_m(&self, shape: &Shape) -> f64 {
        shape.centre().distance_m(self.point())
    }

    /// [`ten_thousandths`](point::ten_thousandths) of the distance in units of `unit_m` metres.
    /// The gauged haversine gives the same digits unless they are about to round the other way.
    #[inline]
    pub fn rounded_distance(&self, shape: &Shape, unit_m: f64) -> u64 {
        // Towards the antipode the arcsine magnifies errors without bound.
        if self.haversine < 0.5 {
            let estimate = point::arc_m(self.haversine) * (1e4 / unit_m);
            let rounded = |error: f64| (estimate * (1.0 + error) + 0.5) as i64;
            if rounded(-TOLERANCE) == rounded(TOLERANCE) {
                return rounded(TOLERANCE) as u64;
            }
        }
        point::ten_thousandths(self.distance_m(shape) / unit_m)
    }
}

/// The first `count` hits by exact distance, with ties in Redis's scan order. Hits with one score
/// must come in the order of the set.
pub(super) fn rank<'a>(
    hits: &[Hit<'a>],
    shape: &Shape,
    order: Order,
    count: usize,
) -> Vec<Hit<'a>> {
    // Each key is a haversine with the hit's index in place of its low bits. Giving up at least
    // 12 bits makes keys that are two apart differ by more than the gauge's tolerance.
    let index_bits = hits.len().next_power_of_two().ilog2().max(12);
    let index_mask = (1 << index_bits) - 1;
    let hit = |key: u64| hits[(key & index_mask) as usize];
    let mut keys: Vec<u64> = hits
        .iter()
        .zip(0..)
        .map(|(hit, index)| order.key(hit.haversine) & !index_mask | index)
        .collect();
    keys.sort_unstable();

    let scan_order = LazyCell::new(|| shape.scan_order());
    let count = count.min(hits.len());
    let mut ranked = Vec::with_capacity(count);
    for close in keys.chunk_by_mut(|a, b| (b >> index_bits) - (a >> index_bits) < 2) {
        if close.windows(2).any(|pair| hit(pair[0]).score != hit(pair[1]).score) {
            // Adding zero makes -0 equal to 0, as it is in the set.
            let score = |key| hit(key).score + 0.0;
            close.sort_by(|&a, &b| score(a).total_cmp(&score(b)));
            close.sort_by_cached_key(|&key| {
                (order.key(hit(key).distance_m(shape)), scan_order.place(hit(key).score))
            });
        }
        ranked.extend(close.iter().take(count - ranked.len()).map(|&key| hit(key)));
        if ranked.len() == count {
            break;
        }
    }
    ranked
}
