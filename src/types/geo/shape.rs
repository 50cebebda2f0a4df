//! The areas that can be searched, and which cells and members lie in them.

use super::batch::{self, Batch};
use super::gauge::{self, Gauge, Overlap, Span};
use super::grid::{Cell, Cover, LATITUDE, Rect};
use super::point::{EARTH_RADIUS_M, Point};
use super::polygon::Polygon;
use super::scan_order::ScanOrder;
use crate::base::cpu::Simd;

const UNLIMITED: f64 = f64::INFINITY;

#[derive(Debug)]
pub struct Shape {
    centre: Point,
    gauge: Gauge,
    outline: Outline,
}

#[derive(Debug)]
enum Outline {
    Circle { radius_m: f64 },
    Box { half_width_m: f64, half_height_m: f64 },
    Polygon(Polygon),
}

impl Shape {
    /// Sizes, here and below, may be zero or infinite but not negative.
    pub fn circle(centre: Point, radius_m: f64) -> Shape {
        let gauge = Gauge::new(centre, radius_m, UNLIMITED, UNLIMITED);
        Shape { centre, gauge, outline: Outline::Circle { radius_m } }
    }

    /// A box as Redis has it: width is measured at each member's own latitude, so the sides bend
    /// outwards towards the poles.
    pub fn rectangle(centre: Point, width_m: f64, height_m: f64) -> Shape {
        let (half_width_m, half_height_m) = (width_m / 2.0, height_m / 2.0);
        let gauge = Gauge::new(centre, UNLIMITED, half_width_m, half_height_m);
        Shape { centre, gauge, outline: Outline::Box { half_width_m, half_height_m } }
    }

    /// The area within at least three vertices, with their mean on the sphere as its centre.
    pub fn polygon(vertices: &[Point]) -> Shape {
        let centre = mean(vertices);
        let gauge = Gauge::new(centre, UNLIMITED, UNLIMITED, UNLIMITED);
        Shape { centre, gauge, outline: Outline::Polygon(Polygon::new(vertices)) }
    }

    /// The point that distances are measured from.
    pub fn centre(&self) -> Point {
        self.centre
    }

    pub(super) fn cover(&self) -> Cover {
        Cover::new(match self.outline {
            Outline::Circle { radius_m } => self.extent(radius_m, radius_m),
            Outline::Box { half_width_m, half_height_m } => {
                self.extent(half_width_m, half_height_m)
            }
            Outline::Polygon(ref polygon) => polygon.extent(),
        })
    }

    /// Bounds on a box, and so on the circle within it.
    fn extent(&self, half_width_m: f64, half_height_m: f64) -> Rect {
        let lat_reach = (half_height_m / EARTH_RADIUS_M).to_degrees().min(180.0);
        let widest_lat = (self.centre.lat.abs() + lat_reach).min(LATITUDE.limit);
        let sine = half_width_m / (2.0 * EARTH_RADIUS_M) / gauge::cosine(widest_lat.to_radians());
        let lon_reach = 2.0 * sine.min(1.0).asin().to_degrees();
        Rect::at(self.centre.lon, self.centre.lat).grown(lon_reach, lat_reach)
    }

    pub(super) fn scan_order(&self) -> ScanOrder {
        match self.outline {
            Outline::Circle { radius_m } => {
                ScanOrder::around(self.centre, radius_m, radius_m, radius_m)
            }
            Outline::Box { half_width_m: x, half_height_m: y } => {
                ScanOrder::around(self.centre, (x * x + y * y).sqrt(), x, y)
            }
            Outline::Polygon(ref polygon) => ScanOrder::over(self.centre, polygon.extent()),
        }
    }

    /// How a cell lies against the shape, and the haversines that its members in the shape have.
    /// A cell within one that was `Inside` may pass that on as `known`.
    #[inline]
    pub(super) fn bound(&self, cell: Cell, known: Overlap) -> (Overlap, Span) {
        let rect = cell.rect();
        let (overlap, haversines) = self.gauge.bound(&rect);
        match &self.outline {
            Outline::Polygon(polygon) if known != Overlap::Inside => {
                (polygon.overlap(rect), haversines)
            }
            _ => (overlap, haversines),
        }
    }

    /// Fills in the haversines of a batch from a cell that lies as `known` says, and returns the
    /// members that are in the shape with a haversine in `wanted`.
    #[inline(always)]
    pub(super) fn sift(&self, batch: &mut Batch, known: Overlap, wanted: Span, simd: Simd) -> u64 {
        let (maybe, surely) = self.gauge.measure(batch, wanted);
        let centre = self.centre;
        let settle = |holds: &dyn Fn(Point) -> bool| {
            let outside = batch::members(maybe & !surely).filter(|&i| !holds(batch.point(i)));
            outside.fold(maybe, |inside, i| inside & !(1 << i))
        };
        match self.outline {
            _ if known == Overlap::Inside || maybe == 0 => maybe,
            Outline::Circle { radius_m } => settle(&|point| centre.distance_m(point) <= radius_m),
            Outline::Box { half_width_m, .. } => settle(&|point| {
                point.distance_m(Point { lon: centre.lon, ..point }) <= half_width_m
            }),
            Outline::Polygon(ref polygon) => maybe & polygon.sift(batch, simd),
        }
    }
}

/// The direction of the sum of the points' unit vectors. It may be nearer a pole than any member.
fn mean(points: &[Point]) -> Point {
    let mut sum = [0.0; 3];
    for point in points {
        let (sin_lon, cos_lon) = point.lon.to_radians().sin_cos();
        let (sin_lat, cos_lat) = point.lat.to_radians().sin_cos();
        sum = [sum[0] + cos_lat * cos_lon, sum[1] + cos_lat * sin_lon, sum[2] + sin_lat];
    }
    let [x, y, z] = sum;
    // Dividing rounds as Valkey does; `to_degrees` multiplies.
    let degrees = |radians: f64| radians / 1f64.to_radians();
    Point { lon: degrees(y.atan2(x)), lat: degrees(z.atan2((x * x + y * y).sqrt())) }
}
