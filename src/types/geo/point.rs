//! Positions, their scores, and the distance between two of them.
//!
//! Clients can see every bit of these results, so each formula rounds where Redis's does: the
//! order of its operations is part of the format.

use super::grid::{self, Axis, LATITUDE, LONGITUDE};

pub(super) const EARTH_RADIUS_M: f64 = 6_372_797.560_856;

/// A position in degrees, within the limits of the map.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    pub(super) lon: f64,
    pub(super) lat: f64,
}

impl Point {
    /// `None` beyond longitude ±180 or latitude ±85.05112878.
    #[inline]
    pub fn new(lon: f64, lat: f64) -> Option<Point> {
        (lon.abs() <= LONGITUDE.limit && lat.abs() <= LATITUDE.limit).then_some(Point { lon, lat })
    }

    /// Where a member with this score is. Any score has a place: one that is no geohash lands on
    /// the border of the map.
    #[inline]
    pub fn from_score(score: f64) -> Point {
        let (x, y) = grid::deinterleave(hash_of(score));
        Point { lon: LONGITUDE.middle(x.into()), lat: LATITUDE.middle(y.into()) }
    }

    pub fn lon(self) -> f64 {
        self.lon
    }

    pub fn lat(self) -> f64 {
        self.lat
    }

    /// The score of a member here. As in Redis, the eastern and northern limits fall one step
    /// past the grid, which sets bit 53 or 52.
    #[inline]
    pub fn score(self) -> f64 {
        self.hash(LATITUDE) as f64
    }

    /// The standard geohash, whose latitudes run to ±90. The last character would need more than
    /// 52 bits, and is always `0`.
    pub fn geohash(self) -> [u8; 11] {
        const DIGITS: &[u8; 32] = b"0123456789bcdefghjkmnpqrstuvwxyz";
        let hash = self.hash(Axis { limit: 90.0 });
        std::array::from_fn(|i| {
            if i < 10 { DIGITS[(hash >> (47 - 5 * i)) as usize % 32] } else { b'0' }
        })
    }

    #[inline]
    fn hash(self, latitude: Axis) -> u64 {
        grid::interleave(LONGITUDE.step(self.lon) as u32, latitude.step(self.lat) as u32)
    }

    /// The great-circle distance, by the haversine formula.
    pub fn distance_m(self, other: Point) -> f64 {
        let across = ((other.lon.to_radians() - self.lon.to_radians()) / 2.0).sin();
        if across == 0.0 {
            return self.meridian_distance_m(other);
        }
        let (from, to) = (self.lat.to_radians(), other.lat.to_radians());
        let along = ((to - from) / 2.0).sin();
        arc_m(along * along + from.cos() * to.cos() * across * across)
    }

    /// The distance between the two parallels.
    pub(super) fn meridian_distance_m(self, other: Point) -> f64 {
        EARTH_RADIUS_M * (other.lat.to_radians() - self.lat.to_radians()).abs()
    }
}

/// The length of the arc with this haversine, which rounding can push past 1 between antipodes.
pub(super) fn arc_m(haversine: f64) -> f64 {
    2.0 * EARTH_RADIUS_M * haversine.min(1.0).sqrt().asin()
}

/// A distance rounded to the four decimals that replies show.
pub fn ten_thousandths(distance: f64) -> u64 {
    (distance * 1e4).round_ties_even() as u64
}

/// C leaves this conversion undefined out of range; these are Redis's results on x86-64.
#[inline]
fn hash_of(score: f64) -> u64 {
    if score < 0.0 {
        score as i64 as u64
    } else if score < u64::MAX as f64 {
        score as u64
    } else {
        0
    }
}
