//! The quadtree that geohashes form.
//!
//! Each axis has 2^26 steps. A hash interleaves the two step numbers, longitude in the odd bits,
//! so an aligned square of `2^level` steps a side is one range of `4^level` scores.
//!
//! Longitude 180 and the northern limit are step 2^26, one past the map. The tree therefore has
//! a 27th level, with three more quadrants whose members all lie on the border. Scores outside
//! even those, the strays, are in no cell; they too decode to the border.

use std::ops::Range;

use smallvec::SmallVec;

use super::batch::{greater, lesser};

/// The level of the cell that is the whole map.
pub const MAP_LEVEL: u32 = 26;
const STEPS: i64 = 1 << MAP_LEVEL;

/// The scores that are on the map proper.
pub const MAP_SCORES: Range<f64> = 0.0..(1u64 << 52) as f64;
/// The scores that are in some cell.
pub const TREE_SCORES: Range<f64> = 0.0..(1u64 << 54) as f64;

pub const LONGITUDE: Axis = Axis { limit: 180.0 };
pub const LATITUDE: Axis = Axis { limit: 85.051_128_78 };

/// The degrees from `-limit` to `limit`, in equal steps.
#[derive(Clone, Copy)]
pub struct Axis {
    pub limit: f64,
}

impl Axis {
    /// The number of the step that holds `degrees`, with its fraction.
    #[inline(always)]
    pub fn step(self, degrees: f64) -> f64 {
        (degrees + self.limit) / (2.0 * self.limit) * STEPS as f64
    }

    /// Where a step starts.
    #[inline(always)]
    pub fn start(self, step: f64) -> f64 {
        step * (2.0 * self.limit / STEPS as f64) - self.limit
    }

    /// Where the members in a step are taken to be.
    #[inline(always)]
    pub fn middle(self, step: f64) -> f64 {
        lesser((self.start(step) + self.start(step + 1.0)) / 2.0, self.limit)
    }
}

#[inline(always)]
pub fn interleave(x: u32, y: u32) -> u64 {
    spread(x) << 1 | spread(y)
}

#[inline(always)]
pub fn deinterleave(hash: u64) -> (u32, u32) {
    (even_bits(hash >> 1) as u32, even_bits(hash) as u32)
}

#[inline(always)]
fn spread(step: u32) -> u64 {
    let mut bits = u64::from(step);
    bits = (bits | bits << 16) & 0x0000_ffff_0000_ffff;
    bits = (bits | bits << 8) & 0x00ff_00ff_00ff_00ff;
    bits = (bits | bits << 4) & 0x0f0f_0f0f_0f0f_0f0f;
    bits = (bits | bits << 2) & 0x3333_3333_3333_3333;
    (bits | bits << 1) & 0x5555_5555_5555_5555
}

#[inline(always)]
pub fn even_bits(hash: u64) -> u64 {
    let mut bits = hash & 0x5555_5555_5555_5555;
    bits = (bits | bits >> 1) & 0x3333_3333_3333_3333;
    bits = (bits | bits >> 2) & 0x0f0f_0f0f_0f0f_0f0f;
    bits = (bits | bits >> 4) & 0x00ff_00ff_00ff_00ff;
    bits = (bits | bits >> 8) & 0x0000_ffff_0000_ffff;
    (bits | bits >> 16) & 0xffff_ffff
}

/// A range of longitudes and of latitudes in degrees, ends included.
#[derive(Clone, Copy, Debug)]
pub struct Rect {
    pub west: f64,
    pub east: f64,
    pub south: f64,
    pub north: f64,
}

impl Rect {
    /// Holds nothing, and adds nothing to a union.
    pub const EMPTY: Rect = Rect {
        west: f64::INFINITY,
        east: f64::NEG_INFINITY,
        south: f64::INFINITY,
        north: f64::NEG_INFINITY,
    };

    #[inline(always)]
    pub fn at(lon: f64, lat: f64) -> Rect {
        Rect { west: lon, east: lon, south: lat, north: lat }
    }

    #[inline(always)]
    pub fn union(self, other: Rect) -> Rect {
        Rect {
            west: lesser(self.west, other.west),
            east: greater(self.east, other.east),
            south: lesser(self.south, other.south),
            north: greater(self.north, other.north),
        }
    }

    #[inline(always)]
    pub fn grown(self, lon: f64, lat: f64) -> Rect {
        Rect {
            west: self.west - lon,
            east: self.east + lon,
            south: self.south - lat,
            north: self.north + lat,
        }
    }

    #[inline(always)]
    pub fn overlaps(&self, other: &Rect) -> bool {
        self.west <= other.east
            && other.west <= self.east
            && self.south <= other.north
            && other.south <= self.north
    }
}

/// A square of the quadtree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cell {
    first_hash: u64,
    level: u32,
}

impl Cell {
    /// The cell in this column and row of its level. Both wrap around the map.
    pub fn at(column: i64, row: i64, level: u32) -> Cell {
        let step = |index: i64| ((index << level) & (STEPS - 1)) as u32;
        Cell { first_hash: interleave(step(column), step(row)), level }
    }

    #[inline]
    pub fn scores(self) -> Range<f64> {
        let first = self.first_hash as i64;
        first as f64..(first + (1 << (2 * self.level))) as f64
    }

    /// Level 0 is left out, because past 2^53 its bounds are not doubles.
    pub fn can_split(self) -> bool {
        self.level > 1
    }

    /// In the order of their scores.
    #[inline]
    pub fn quarters(self) -> [Cell; 4] {
        let level = self.level - 1;
        [0, 1, 2, 3].map(|i| Cell { first_hash: self.first_hash + (i << (2 * level)), level })
    }

    pub fn contains(self, other: Cell) -> bool {
        self.level >= other.level && (self.first_hash ^ other.first_hash) >> (2 * self.level) == 0
    }

    /// The positions that members of this cell can have.
    #[inline]
    pub fn rect(self) -> Rect {
        let (x, y) = deinterleave(self.first_hash);
        let last = (1 << self.level) - 1;
        Rect {
            west: LONGITUDE.middle(x.into()),
            east: LONGITUDE.middle((x + last).into()),
            south: LATITUDE.middle(y.into()),
            north: LATITUDE.middle((y + last).into()),
        }
    }
}

/// Where a search starts: a few cells that together hold an area.
pub struct Cover {
    /// In the order of their scores.
    pub cells: SmallVec<Cell, { Cover::MAX_CELLS }>,
    /// Whether the area reaches the border, where the strays are.
    pub has_strays: bool,
}

impl Cover {
    /// Three by three, and the quadrants beyond the map.
    pub const MAX_CELLS: usize = 12;

    /// The longitudes of `area` may run past ±180, and then wrap.
    pub fn new(area: Rect) -> Cover {
        // Two steps of slack outweigh all rounding in `area` and here.
        let steps = |axis: Axis, from, to| (axis.step(from) as i64 - 2, axis.step(to) as i64 + 2);
        let (west, east) = steps(LONGITUDE, area.west, area.east);
        let (south, north) = steps(LATITUDE, area.south, area.north);
        let has_strays = west.min(south) <= 0 || east.max(north) >= STEPS;
        let (south, north) = (south.max(0), north.min(STEPS - 1));

        // Cells of at least half the longer side: three of them reach across it.
        let level = (east - west).max(north - south).ilog2().min(MAP_LEVEL);
        let mut cells = SmallVec::new();
        for column in (west >> level..=east >> level).take(1 << (MAP_LEVEL - level)) {
            cells.extend((south >> level..=north >> level).map(|row| Cell::at(column, row, level)));
        }
        cells.sort_unstable();
        if has_strays {
            cells.extend_from_slice_copy(
                &Cell { first_hash: 0, level: MAP_LEVEL + 1 }.quarters()[1..],
            );
        }
        Cover { cells, has_strays }
    }
}
