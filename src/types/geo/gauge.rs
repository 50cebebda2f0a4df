//! A fast stand-in for the distance from a centre.
//!
//! The haversine of an arc, `sin²(Δlat/2) + cos(lat₁) cos(lat₂) sin²(Δlon/2)`, grows with its
//! length, so comparing haversines needs no arcsine or root. With one polynomial for all three
//! sines it needs no branch or call either, and holds anywhere on Earth. The angles are rounded
//! just as the exact formula rounds them, which keeps the two within a few parts in 10^15 even
//! for tiny arcs. Only a comparison closer than [`TOLERANCE`] is left to the exact formula.

use std::f64::consts::{FRAC_PI_2, PI};

use super::batch::{Batch, greater, lesser};
use super::grid::Rect;
use super::point::{EARTH_RADIUS_M, Point};

/// A generous bound on the relative error of a gauged haversine.
pub const TOLERANCE: f64 = 1e-13;

/// What `PI` lacks of π. It matters to angles measured back from a pole or across the date line.
const PI_REMAINDER: f64 = 1.224_646_799_147_353_2e-16;

/// An interval that a quantity is known to lie in.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub low: f64,
    pub high: f64,
}

impl Span {
    pub const ANY: Span = Span { low: 0.0, high: f64::INFINITY };
    const BEYOND_ALL: Span = Span { low: f64::INFINITY, high: f64::INFINITY };

    #[inline(always)]
    pub fn around(haversine: f64) -> Span {
        Span::between(haversine, haversine)
    }

    #[inline(always)]
    fn between(low: f64, high: f64) -> Span {
        Span { low: low * (1.0 - TOLERANCE), high: high * (1.0 + TOLERANCE) }
    }

    pub fn meets(self, other: Span) -> bool {
        self.low <= other.high && other.low <= self.high
    }

    /// The haversine of an arc: one gauged below the span is shorter, one above it longer.
    fn of_arc(length_m: f64) -> Span {
        let half_angle = length_m / (2.0 * EARTH_RADIUS_M);
        if half_angle > FRAC_PI_2 {
            Span::BEYOND_ALL
        } else {
            Span::around(sine(half_angle).powi(2))
        }
    }
}

/// How a cell lies against a shape. `Partly` is always a safe answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Overlap {
    Outside,
    Partly,
    Inside,
}

/// A centre, and how far from it a member may be: in all, to the north or south, and to the east
/// or west. A limit that a shape does not have is infinite.
#[derive(Debug)]
pub struct Gauge {
    lon: f64,
    lat: f64,
    cos_lat: f64,
    radius: Span,
    half_height_m: f64,
    half_width: Span,
}

impl Gauge {
    pub fn new(centre: Point, radius_m: f64, half_width_m: f64, half_height_m: f64) -> Gauge {
        let lat = centre.lat.to_radians();
        Gauge {
            lon: centre.lon.to_radians(),
            lat,
            cos_lat: cosine(lat),
            radius: Span::of_arc(radius_m),
            half_height_m,
            half_width: Span::of_arc(half_width_m),
        }
    }

    /// Fills in the haversines of a batch. Of the members whose haversine is in `wanted`, returns
    /// those that may be within the limits, and those that surely are.
    #[inline(always)]
    pub fn measure(&self, batch: &mut Batch, wanted: Span) -> (u64, u64) {
        let high = wanted.high.min(self.radius.high);
        let (mut maybe, mut surely) = (0, 0);
        for i in 0..batch.padded_len() {
            let lat = batch.lat[i].to_radians();
            let north = (lat - self.lat).abs();
            let east = half_turn(batch.lon[i].to_radians() - self.lon);
            let (haversine, sideways) = self.haversines(north, east, lat);
            batch.haversine[i] = haversine;
            let within = (wanted.low <= haversine)
                & (haversine <= high)
                & (sideways <= self.half_width.high)
                & (EARTH_RADIUS_M * north <= self.half_height_m);
            let clear = (haversine < self.radius.low) & (sideways < self.half_width.low);
            maybe |= u64::from(within) << i;
            surely |= u64::from(clear) << i;
        }
        (maybe & batch.everyone(), maybe & surely)
    }

    /// How `rect` lies against the limits, and the haversines that its members within them have.
    #[inline(always)]
    pub fn bound(&self, rect: &Rect) -> (Overlap, Span) {
        let (south, north) = (rect.south.to_radians(), rect.north.to_radians());
        let (west, east) = (rect.west.to_radians() - self.lon, rect.east.to_radians() - self.lon);
        let lat = magnitudes(south, north);
        let along = magnitudes(south - self.lat, north - self.lat);
        let holds = |angle: f64| (west <= angle) & (angle <= east);
        let ends = (half_turn(west), half_turn(east));
        let least_across = if holds(0.0) { 0.0 } else { lesser(ends.0, ends.1) };
        let most_across = if holds(PI) | holds(-PI) { FRAC_PI_2 } else { greater(ends.0, ends.1) };

        let least = self.haversines(along.low, least_across, lat.high);
        let most = self.haversines(along.high, most_across, lat.low);
        let (direct, sideways) = (Span::between(least.0, most.0), Span::between(least.1, most.1));
        let outside = (direct.low > self.radius.high)
            | (sideways.low > self.half_width.high)
            | (EARTH_RADIUS_M * along.low > self.half_height_m);
        let inside = (direct.high < self.radius.low)
            & (sideways.high < self.half_width.low)
            & (EARTH_RADIUS_M * along.high <= self.half_height_m);
        let overlap = match (outside, inside) {
            (true, _) => Overlap::Outside,
            (_, true) => Overlap::Inside,
            _ => Overlap::Partly,
        };
        (overlap, Span { low: direct.low, high: lesser(direct.high, self.radius.high) })
    }

    /// For a member at `lat`: the haversine to the centre, and the one to the point at the
    /// member's latitude on the centre's meridian, which is how a box measures width.
    #[inline(always)]
    fn haversines(&self, lat_difference: f64, half_lon_difference: f64, lat: f64) -> (f64, f64) {
        let (along, across) = (sine(lat_difference / 2.0), sine(half_lon_difference));
        let cos_lat = cosine(lat);
        let narrowed = cos_lat * (across * across);
        (along * along + self.cos_lat * narrowed, cos_lat * narrowed)
    }
}

/// The least and greatest absolute value from `from` to `to`.
#[inline(always)]
fn magnitudes(from: f64, to: f64) -> Span {
    Span { low: greater(greater(from, -to), 0.0), high: greater(-from, to) }
}

/// Half of a difference in longitude, taken the short way round: from 0 to π/2.
#[inline(always)]
fn half_turn(difference: f64) -> f64 {
    let half = difference.abs() / 2.0;
    lesser(half, (PI - half) + PI_REMAINDER)
}

#[inline(always)]
pub fn cosine(lat: f64) -> f64 {
    sine((FRAC_PI_2 - lat.abs()) + PI_REMAINDER / 2.0)
}

/// For angles from 0 to π/2: Taylor's series to the 19th power, grouped to shorten its latency.
#[inline(always)]
fn sine(x: f64) -> f64 {
    const TERMS: [f64; 10] = {
        let mut terms = [1.0; 10];
        let mut i = 1;
        while i < terms.len() {
            terms[i] = -terms[i - 1] / (2 * i * (2 * i + 1)) as f64;
            i += 1;
        }
        terms
    };
    let x2 = x * x;
    let x4 = x2 * x2;
    let x8 = x4 * x4;
    let low = (TERMS[0] + TERMS[1] * x2) + (TERMS[2] + TERMS[3] * x2) * x4;
    let middle = (TERMS[4] + TERMS[5] * x2) + (TERMS[6] + TERMS[7] * x2) * x4;
    x * (low + (middle + (TERMS[8] + TERMS[9] * x2) * x8) * x8)
}
