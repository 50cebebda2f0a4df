//! Every search against brute force, on members and shapes chosen to be awkward.

use fastrand::Rng;

use super::batch::Batch;
use super::gauge::{Gauge, Span, TOLERANCE};
use super::point::EARTH_RADIUS_M;
use super::search::search_with;
use super::*;
use crate::base::cpu::Simd;
use crate::types::CompactLimits;
use crate::types::zset::SortedSet;

const MAX_LAT: f64 = 85.051_128_78;
const HALF_TURN_M: f64 = EARTH_RADIUS_M * std::f64::consts::PI;

fn point(lon: f64, lat: f64) -> Point {
    Point::new(lon, lat).unwrap()
}

fn between(rng: &mut Rng, low: f64, high: f64) -> f64 {
    low + rng.f64() * (high - low)
}

fn anywhere(rng: &mut Rng) -> Point {
    let mut coordinate = |limit: f64| match rng.u8(..8) {
        0 => limit,
        1 => -limit,
        2 => 0.0,
        _ => between(rng, -limit, limit),
    };
    point(coordinate(180.0), coordinate(MAX_LAT))
}

/// Wraps the longitude and clamps the latitude.
fn on_map(lon: f64, lat: f64) -> Point {
    let lon = if lon.abs() > 180.0 { (lon + 180.0).rem_euclid(360.0) - 180.0 } else { lon };
    point(lon, lat.clamp(-MAX_LAT, MAX_LAT))
}

fn near(rng: &mut Rng, centre: Point, degrees: f64) -> Point {
    let mut offset = || between(rng, -degrees, degrees) * rng.f64();
    on_map(centre.lon + offset(), centre.lat + offset())
}

fn set_of(scores: &[f64]) -> SortedSet {
    let names: Vec<_> = (0..scores.len()).map(|i| i.to_string()).collect();
    let entries = names.iter().map(|name| name.as_bytes()).zip(scores.iter().copied()).collect();
    SortedSet::from_entries(entries, CompactLimits { entries: 128, value_bytes: 64 })
}

/// A crowd around a hub, with others at its antipode, everywhere else and at no valid place.
struct World {
    seed: u64,
    rng: Rng,
    hub: Point,
    spread: f64,
    set: SortedSet,
}

impl World {
    fn new(seed: u64) -> World {
        const ODD_SCORES: [f64; 9] =
            [f64::NEG_INFINITY, -1e18, -1.0, -0.5, -0.0, 0.75, 1e19, 1e30, f64::INFINITY];
        let mut rng = Rng::with_seed(seed);
        let hub = anywhere(&mut rng);
        let spread = 10f64.powf(between(&mut rng, -5.5, 2.5));
        let len = [1, 12, 100, 700, 2000, 2000][rng.usize(..6)];
        let scores: Vec<f64> = (0..len)
            .map(|_| match rng.u8(..40) {
                0 => ODD_SCORES[rng.usize(..ODD_SCORES.len())],
                1 => 2f64.powf(between(&mut rng, 50.0, 58.0)),
                2 => near(&mut rng, hub, spread).score() + rng.f64(),
                3 | 4 => near(&mut rng, on_map(hub.lon + 180.0, -hub.lat), spread).score(),
                5..=9 => anywhere(&mut rng).score(),
                _ => near(&mut rng, hub, spread).score(),
            })
            .collect();
        World { seed, rng, hub, spread, set: set_of(&scores) }
    }

    fn member(&mut self) -> Point {
        Point::from_score(self.set.at(self.rng.usize(..self.set.len())).1)
    }

    fn centre(&mut self) -> Point {
        match self.rng.u8(..5) {
            0 => anywhere(&mut self.rng),
            1 | 2 => self.member(),
            _ => near(&mut self.rng, self.hub, self.spread),
        }
    }

    /// Often `exact_m`, which puts a member right on the outline, or a hair short of it.
    fn size_m(&mut self, exact_m: f64) -> f64 {
        match self.rng.u8(..10) {
            0 => [0.0, 1e-300, HALF_TURN_M, 1e300, f64::INFINITY][self.rng.usize(..5)],
            1 => between(&mut self.rng, 0.0, 1.1 * HALF_TURN_M),
            2..=4 => exact_m,
            5 | 6 => exact_m.next_down().max(0.0),
            _ => self.spread * 111e3 * self.rng.f64(),
        }
    }

    /// Checks each kind of selection against the members for which `holds` is true.
    fn check(&mut self, shape: &Shape, holds: impl Fn(Point) -> bool) {
        let scan_order = shape.scan_order();
        let mut inside: Vec<_> = (self.set.iter())
            .filter(|&(_, score)| holds(Point::from_score(score)))
            .map(|(member, score)| {
                (member, score, shape.centre().distance_m(Point::from_score(score)))
            })
            .collect();
        inside.sort_by_cached_key(|&(_, score, _)| scan_order.place(score));

        let count = 1 << self.rng.u8(..9);
        let order = [Order::NearestFirst, Order::FarthestFirst][self.rng.usize(..2)];
        let all = usize::MAX;
        for (selection, found, sorted, kept) in [
            (Selection::All(None), all, false, all),
            (Selection::All(Some(order)), all, true, all),
            (Selection::First(count, order), all, true, count),
            (Selection::Any(count, None), count, false, all),
            (Selection::Any(count, Some(order)), count, true, all),
        ] {
            let mut expected = inside[..found.min(inside.len())].to_vec();
            if sorted {
                let sign = if order == Order::NearestFirst { 1.0 } else { -1.0 };
                expected.sort_by(|a, b| (sign * a.2).total_cmp(&(sign * b.2)));
            }
            expected.truncate(kept);
            let simd = self.rng.choice(Simd::available()).unwrap();
            let hits = search_with(simd, &self.set, shape, selection);
            let context = format!("seed {}: {selection:?} with {simd:?}", self.seed);
            assert_eq!(hits.len(), expected.len(), "{context} in {shape:?}");
            for (hit, (member, _, distance_m)) in hits.iter().zip(expected) {
                assert_eq!(hit.member, member, "{context} in {shape:?}");
                assert_eq!(
                    hit.rounded_distance(shape, 0.3048),
                    ten_thousandths(distance_m / 0.3048),
                    "{context}"
                );
            }
        }
    }
}

fn worlds() -> impl Iterator<Item = World> {
    (0..100).map(World::new)
}

#[test]
fn circles_equal_brute_force() {
    for mut world in worlds() {
        for _ in 0..6 {
            let (centre, member) = (world.centre(), world.member());
            let radius_m = world.size_m(centre.distance_m(member));
            world.check(&Shape::circle(centre, radius_m), |point| {
                centre.distance_m(point) <= radius_m
            });
        }
    }
}

#[test]
fn boxes_equal_brute_force() {
    for mut world in worlds() {
        for _ in 0..6 {
            let (centre, member) = (world.centre(), world.member());
            let across = |point: Point| point.distance_m(Point { lon: centre.lon, ..point });
            let along = |point: Point| centre.distance_m(Point { lon: centre.lon, ..point });
            let (x, y) = (world.size_m(across(member)), world.size_m(along(member)));
            let shape = Shape::rectangle(centre, 2.0 * x, 2.0 * y);
            world.check(&shape, |point| across(point) <= x && along(point) <= y);
        }
    }
}

/// The even-odd rule on a plane, with a ray to the east, for each copy of the point 360° apart.
fn ring_holds(ring: &[(f64, f64)], point: Point) -> bool {
    let (lon, lat) = (point.lon.min(180.0 - 1e-11), point.lat.min(MAX_LAT - 1e-11));
    let mut inside = false;
    for (i, &(x1, y1)) in ring.iter().enumerate() {
        let (x2, y2) = ring[(i + 1) % ring.len()];
        if (y1 > lat) != (y2 > lat) {
            let x = x1 + (x2 - x1) * (lat - y1) / (y2 - y1);
            inside ^= (lon - 360.0 < x) ^ (lon < x) ^ (lon + 360.0 < x);
        }
    }
    inside
}

#[test]
fn polygons_equal_brute_force() {
    for mut world in worlds() {
        for corners in [3, 4, 9, 100] {
            let (centre, reach) =
                (world.centre(), (world.spread * 2.0 * world.rng.f64()).min(89.0));
            let is_star = world.rng.bool();
            let ring: Vec<_> = (0..corners)
                .map(|i| {
                    let turn =
                        if is_star { f64::from(i) / f64::from(corners) } else { world.rng.f64() };
                    let (sin, cos) = (0.1 + turn * std::f64::consts::TAU).sin_cos();
                    let radius = reach * between(&mut world.rng, 0.3, 1.0);
                    (
                        centre.lon + radius * cos,
                        (centre.lat + radius * sin).clamp(-MAX_LAT, MAX_LAT),
                    )
                })
                .collect();
            let vertices: Vec<_> = ring.iter().map(|&(lon, lat)| on_map(lon, lat)).collect();
            world.check(&Shape::polygon(&vertices), |point| ring_holds(&ring, point));
        }
    }
}

#[test]
fn a_ring_round_the_earth_encloses_the_nearer_pole() {
    for mut world in worlds().take(20) {
        let pole = if world.rng.bool() { 90.0 } else { -90.0 };
        let (start, step) =
            (between(&mut world.rng, -180.0, 180.0), if world.rng.bool() { 30.0 } else { -30.0 });
        let mut ring: Vec<_> = (0..12)
            .map(|i| (start + step * f64::from(i), pole * between(&mut world.rng, 0.1, 0.94)))
            .collect();
        let vertices: Vec<_> = ring.iter().map(|&(lon, lat)| on_map(lon, lat)).collect();
        ring.extend([(start + 12.0 * step, ring[0].1), (start + 12.0 * step, pole), (start, pole)]);
        world.check(&Shape::polygon(&vertices), |point| ring_holds(&ring, point));
    }
}

#[test]
fn an_edge_from_border_to_border_is_read_as_the_ring_needs() {
    let map = [(-180.0, -MAX_LAT), (180.0, -MAX_LAT), (180.0, MAX_LAT), (-180.0, MAX_LAT)];
    let tent = [(-180.0, -10.0), (180.0, -10.0), (180.0, 10.0), (0.0, 60.0), (-180.0, 10.0)];
    let seam =
        [(170.0, -9.0), (180.0, -9.0), (-180.0, -9.0), (-170.0, -9.0), (-170.0, 9.0), (170.0, 9.0)];
    let shape = |ring: &[(f64, f64)]| {
        Shape::polygon(&ring.iter().map(|&(lon, lat)| point(lon, lat)).collect::<Vec<_>>())
    };
    for mut world in worlds().take(8) {
        world.check(&shape(&map), |_| true);
        world.check(&shape(&tent), |point| ring_holds(&tent, point));
        world.check(&shape(&seam), |point| point.lon.abs() > 170.0 && point.lat.abs() < 9.0);
    }
}

#[test]
fn the_gauge_is_well_within_its_tolerance_and_the_same_on_every_processor() {
    for mut world in worlds() {
        let centre = world.centre();
        let scores: Vec<f64> = world.set.iter().map(|(_, score)| score).collect();
        let gauge = Gauge::new(centre, 1e6, 1e6, 1e6);
        for scores in scores.chunks(61) {
            let measure = |simd: Simd| {
                let mut batch = Batch::new();
                let sets = simd.run(
                    #[inline(always)]
                    || {
                        batch.load(scores);
                        gauge.measure(&mut batch, Span::ANY)
                    },
                );
                (sets, batch.haversine)
            };
            let scalar = measure(Simd::SCALAR);
            assert!(
                Simd::available().into_iter().all(|simd| measure(simd) == scalar),
                "seed {}",
                world.seed
            );
            for (&score, gauged) in scores.iter().zip(scalar.1) {
                let distance_m = centre.distance_m(Point::from_score(score));
                let exact = (distance_m / (2.0 * EARTH_RADIUS_M)).sin().powi(2);
                assert!((gauged - exact).abs() <= exact * TOLERANCE / 20.0, "seed {}", world.seed);
            }
        }
    }
}

#[test]
fn scores_and_positions_are_those_of_redis() {
    assert_eq!(point(5.0, 45.0).score(), 3_660_258_615_605_578.0);
    assert_eq!(&Point::from_score(3_660_258_615_605_578.0).geohash(), b"u0581b0bh20");
    for (score, lon, lat) in [
        (3_660_258_615_605_578.0, 4.999_999_701_976_776, 45.000_001_008_645_81),
        (point(180.0, MAX_LAT).score(), 180.0, MAX_LAT),
        (1.5, -179.999_997_317_790_99, -85.051_124_977_918_25),
        (-1.0, 180.0, MAX_LAT),
        (f64::INFINITY, -179.999_997_317_790_99, -85.051_127_512_639_43),
        (f64::NEG_INFINITY, 180.0, -85.051_127_512_639_43),
    ] {
        assert_eq!(Point::from_score(score), point(lon, lat));
    }
}
