//! Polygons on the map, which is a cylinder: its east and west borders meet.
//!
//! An edge is a straight line in longitude and latitude, and takes the short way round, so one
//! that spans more than 180° crosses the date line. A point is inside when a ray from it due
//! north crosses an odd number of edges; that suits concave and self-crossing rings alike. A
//! ring that circles the Earth encloses the nearer pole. Of the outline itself, the western and
//! southern sides count as inside, so polygons that tile the map share no member.
//!
//! Consecutive edges are close together, so bounding them in groups, and the groups in groups,
//! lets a ray or a cell find its few edges among any number.

use std::ops::ControlFlow;

use super::batch::{Batch, lesser};
use super::gauge::Overlap;
use super::grid::{LATITUDE, LONGITUDE, Rect};
use super::point::Point;
use crate::base::cpu::Simd;

const GROUP: usize = 8;

/// A cell this many degrees clear of every edge is on one side of them, whatever the rounding.
const CLEARANCE: f64 = 1e-9;

#[derive(Debug)]
pub struct Polygon {
    edges: Vec<Edge>,
    /// The bounds of each group of edges, then of each group of those, until one group is left.
    groups: Vec<Vec<Rect>>,
    holds_north_pole: bool,
    extent: Rect,
}

/// An edge, or its part on one side of the date line.
#[derive(Debug)]
struct Edge {
    bounds: Rect,
    vertex: Point,
    slope: f64,
}

impl Polygon {
    pub fn new(vertices: &[Point]) -> Polygon {
        // From -180 to 180 is either no step at all or the full width of the map. It is the
        // latter in a ring that makes no sense without, such as the four corners of the map.
        let mut ring = Ring::trace(vertices, false);
        if ring.turns != 0.0 || ring.extent.west == ring.extent.east {
            let wide = Ring::trace(vertices, true);
            if wide.turns == 0.0 {
                ring = wide;
            }
        }
        let Ring { edges, mut extent, turns, lat_by_lon } = ring;
        let circles_earth = turns % 2.0 != 0.0;
        let holds_north_pole = circles_earth && lat_by_lon * turns >= 0.0;
        if circles_earth {
            extent =
                extent.union(Rect::at(extent.west, if holds_north_pole { 90.0 } else { -90.0 }));
        }

        let mut groups = Vec::new();
        if edges.len() > GROUP {
            groups.push(group(&edges, |edge| edge.bounds));
        }
        while let Some(top) = groups.last().filter(|top| top.len() > GROUP) {
            groups.push(group(top, |rect| *rect));
        }
        Polygon { edges, groups, holds_north_pole, extent }
    }

    /// Bounds whose longitudes run on past ±180 where the polygon does.
    pub fn extent(&self) -> Rect {
        self.extent
    }

    pub fn overlap(&self, rect: Rect) -> Overlap {
        let surroundings = rect.grown(CLEARANCE, CLEARANCE);
        let mut inside = self.holds_north_pole;
        let walk = self.visit_edges_over(surroundings, &mut |edge| {
            inside ^= edge.is_over(rect.west, rect.south);
            if edge.touches(&surroundings) {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        });
        match (walk, inside) {
            (ControlFlow::Break(()), _) => Overlap::Partly,
            (_, true) => Overlap::Inside,
            (_, false) => Overlap::Outside,
        }
    }

    /// The members of a batch that are inside. Bits past its length mean nothing.
    #[inline(always)]
    pub fn sift(&self, batch: &Batch, simd: Simd) -> u64 {
        let points = (0..batch.len).map(|i| Rect::at(batch.lon[i], batch.lat[i]));
        let bounds = points.fold(Rect::EMPTY, Rect::union).grown(CLEARANCE, CLEARANCE);
        let mut inside = if self.holds_north_pole { u64::MAX } else { 0 };
        let _ = self.visit_edges_over(bounds, &mut |edge| {
            inside ^= simd.run(
                #[inline(always)]
                || edge.members_under(batch),
            );
            ControlFlow::Continue(())
        });
        inside
    }

    /// Visits the edges whose bounds meet `rect` or lie due north of it.
    fn visit_edges_over(
        &self,
        rect: Rect,
        visit: &mut impl FnMut(&Edge) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        self.visit_group(&self.groups, 0, &Rect { north: f64::INFINITY, ..rect }, visit)
    }

    fn visit_group(
        &self,
        levels: &[Vec<Rect>],
        index: usize,
        rect: &Rect,
        visit: &mut impl FnMut(&Edge) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let first = index * GROUP;
        let Some((level, below)) = levels.split_last() else {
            let edges = self.edges[first..].iter().take(GROUP);
            return edges.filter(|edge| edge.bounds.overlaps(rect)).try_for_each(visit);
        };
        (first..level.len().min(first + GROUP))
            .filter(|&i| level[i].overlaps(rect))
            .try_for_each(|i| self.visit_group(below, i, rect, visit))
    }
}

fn group<T>(items: &[T], bounds: impl Fn(&T) -> Rect) -> Vec<Rect> {
    items
        .chunks(GROUP)
        .map(|group| group.iter().map(&bounds).fold(Rect::EMPTY, Rect::union))
        .collect()
}

/// What one walk round the vertices finds.
struct Ring {
    edges: Vec<Edge>,
    extent: Rect,
    /// Crossings of the date line going east, less those going west.
    turns: f64,
    /// The integral of latitude over longitude, whose sign tells the hemisphere.
    lat_by_lon: f64,
}

impl Ring {
    fn trace(vertices: &[Point], full_width_edges: bool) -> Ring {
        let edges = Vec::with_capacity(vertices.len() + 2);
        let mut ring = Ring { edges, extent: Rect::EMPTY, turns: 0.0, lat_by_lon: 0.0 };
        for (&from, &to) in vertices.iter().zip(vertices.iter().cycle().skip(1)) {
            let mut width = to.lon - from.lon;
            let wraps = width.abs() > 180.0 && !(full_width_edges && width.abs() == 360.0);
            ring.extent = ring.extent.union(Rect::at(from.lon + 360.0 * ring.turns, from.lat));
            if wraps {
                let eastwards = -width.signum();
                ring.turns += eastwards;
                width += 360.0 * eastwards;
            }
            ring.lat_by_lon += (from.lat + to.lat) / 2.0 * width;

            let slope = if width == 0.0 { 0.0 } else { (to.lat - from.lat) / width };
            let mut push = |vertex: Point, end: Rect| {
                let bounds = Rect::at(vertex.lon, vertex.lat).union(end);
                ring.edges.push(Edge { bounds, vertex, slope });
            };
            if wraps {
                push(from, Rect::at(LONGITUDE.limit.copysign(from.lon), to.lat));
                push(to, Rect::at(LONGITUDE.limit.copysign(to.lon), from.lat));
            } else if from.lon < to.lon {
                // Starting from the west makes an edge the same in both polygons that share it.
                push(from, Rect::at(to.lon, to.lat));
            } else {
                push(to, Rect::at(from.lon, from.lat));
            }
        }
        ring.extent =
            ring.extent.union(Rect::at(vertices[0].lon + 360.0 * ring.turns, vertices[0].lat));
        ring
    }
}

impl Edge {
    #[inline(always)]
    fn lat_at(&self, lon: f64) -> f64 {
        self.vertex.lat + (lon - self.vertex.lon) * self.slope
    }

    /// Whether a ray due north from this position crosses the edge.
    #[inline(always)]
    fn is_over(&self, lon: f64, lat: f64) -> bool {
        // No polygon can reach past the border, so members on it count as just within.
        let lon = lesser(lon, LONGITUDE.limit.next_down());
        let lat = lesser(lat, LATITUDE.limit.next_down());
        let Rect { west, east, north, .. } = self.bounds;
        (west <= lon) & (lon < east) & (lat < lesser(self.lat_at(lon), north))
    }

    #[inline(always)]
    fn members_under(&self, batch: &Batch) -> u64 {
        let mut under = 0;
        for i in 0..batch.padded_len() {
            under |= u64::from(self.is_over(batch.lon[i], batch.lat[i])) << i;
        }
        under
    }

    fn touches(&self, rect: &Rect) -> bool {
        let Rect { west, east, .. } = self.bounds;
        let ends = [self.lat_at(west.max(rect.west)), self.lat_at(east.min(rect.east))];
        let passes_by =
            ends.iter().all(|&lat| lat < rect.south) || ends.iter().all(|&lat| lat > rect.north);
        self.bounds.overlaps(rect) && (self.slope == 0.0 || !passes_by)
    }
}
