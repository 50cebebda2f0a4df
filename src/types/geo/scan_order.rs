//! The order in which Redis comes upon members, which shows in unsorted replies, ties and `ANY`.
//!
//! Redis picks a cell size from the radius, then reads the centre's cell and its eight
//! neighbours, each in the order of its scores. Searches here find members another way and use
//! these nine cells only to arrange them. Members that Redis would have missed come last.

use smallvec::SmallVec;

use super::grid::{Axis, Cell, LATITUDE, LONGITUDE, MAP_LEVEL, Rect};
use super::point::{EARTH_RADIUS_M, Point};
use super::ranking::Hit;

/// Half the width of the Mercator projection.
const MAP_REACH_M: f64 = 20_037_726.37;

/// Columns east and rows north of the centre's cell.
const NEIGHBOURS: [(i64, i64); 9] =
    [(0, 0), (0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1)];

pub struct ScanOrder {
    cells: SmallVec<Cell, 9>,
}

impl ScanOrder {
    /// For a circle or box whose farthest point is `radius_m` from the centre.
    pub fn around(centre: Point, radius_m: f64, half_width_m: f64, half_height_m: f64) -> Self {
        let lat_reach = (half_height_m / EARTH_RADIUS_M).to_degrees();
        // Past a pole the cosine turns negative, and Redis's bounds turn inside out with it.
        let cos_lat = (centre.lat.abs() + lat_reach).to_radians().cos();
        let lon_reach = (half_width_m / EARTH_RADIUS_M / cos_lat).to_degrees();
        Self::new(centre, radius_m, Rect::at(centre.lon, centre.lat).grown(lon_reach, lat_reach))
    }

    /// For a polygon within `bounds`, as Valkey reads it.
    pub fn over(centre: Point, bounds: Rect) -> Self {
        let Rect { west, east, south, north } = bounds;
        let corners = [(west, south), (west, north), (east, south), (east, north)];
        let distances = corners.map(|(lon, lat)| centre.distance_m(Point { lon, lat }));
        Self::new(centre, distances.into_iter().fold(0.0, f64::max), bounds)
    }

    fn new(centre: Point, radius_m: f64, bounds: Rect) -> Self {
        let (x, y) = (LONGITUDE.step(centre.lon) as i64, LATITUDE.step(centre.lat) as i64);
        let mut level = first_level(centre, radius_m);
        let reaches = |axis: Axis, step: i64, from: f64, to: f64| {
            let start =
                |offset: i64| (((step >> level) + offset) << level) & ((1 << MAP_LEVEL) - 1);
            !(axis.start(start(-1) as f64) > from
                || axis.start((start(1) + (1 << level)) as f64) < to)
        };
        if !reaches(LONGITUDE, x, bounds.west, bounds.east)
            || !reaches(LATITUDE, y, bounds.south, bounds.north)
        {
            level = (level + 1).min(MAP_LEVEL - 1);
        }
        // A side is left out if the centre's cell seems to reach past the bounds there.
        let is_spared = |axis: Axis, step: i64, side: i64, from: f64, to: f64| {
            let edge = |offset: i64| axis.start((((step >> level) + offset) << level) as f64);
            level < MAP_LEVEL - 1 && (side < 0 && edge(0) < from || side > 0 && edge(1) > to)
        };
        let mut cells = SmallVec::new();
        for (east, north) in NEIGHBOURS {
            if is_spared(LONGITUDE, x, east, bounds.west, bounds.east)
                || is_spared(LATITUDE, y, north, bounds.south, bounds.north)
            {
                continue;
            }
            let cell = Cell::at((x >> level) + east, (y >> level) + north, level);
            // With two cells to a side, opposite neighbours are the same cell.
            if level < MAP_LEVEL - 1 || !cells.contains(&cell) {
                cells.push(cell);
            }
        }
        ScanOrder { cells }
    }

    pub fn cells(&self) -> &[Cell] {
        &self.cells
    }

    /// How many of the cells are read before the member with this score.
    pub fn place(&self, score: f64) -> usize {
        self.cells.iter().take_while(|cell| !cell.scores().contains(&score)).count()
    }

    /// Takes hits in the order of their scores.
    pub fn arrange<'a>(&self, hits: &[Hit<'a>]) -> Vec<Hit<'a>> {
        let mut arranged = Vec::with_capacity(hits.len());
        let first_from = |score| hits.partition_point(|hit| hit.score < score);
        for scores in self.cells.iter().map(|cell| cell.scores()) {
            if arranged.len() == hits.len() {
                return arranged;
            }
            arranged.extend_from_slice(&hits[first_from(scores.start)..first_from(scores.end)]);
        }
        if arranged.len() < hits.len() {
            arranged.extend(hits.iter().filter(|hit| self.place(hit.score) == self.cells.len()));
        }
        arranged
    }
}

/// The level that Redis tries first: coarser for a longer radius, and towards the poles.
fn first_level(centre: Point, radius_m: f64) -> u32 {
    if radius_m == 0.0 {
        return 0;
    }
    let doublings = (MAP_REACH_M / radius_m).log2().ceil().clamp(0.0, 64.0) as u32;
    let polar = u32::from(centre.lat.abs() > 66.0) + u32::from(centre.lat.abs() > 80.0);
    MAP_LEVEL - doublings.saturating_sub(1 + polar).clamp(1, MAP_LEVEL)
}
