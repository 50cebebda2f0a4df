//! Places on Earth, kept in a sorted set whose scores are 52-bit geohashes.
//!
//! A member is where its score decodes to, whatever put that score there, and a search returns
//! exactly the members that Redis's distance formula places inside the shape. The parts:
//!
//! - `point`: positions, their scores, and the exact distance.
//! - `grid`: the quadtree that geohashes form, in which each cell is a range of scores.
//! - `batch`: members decoded side by side, for vector instructions.
//! - `gauge`: a fast stand-in for the distance, for a cell or for a batch of members at once.
//! - `shape` and `polygon`: what lies inside a circle, box or polygon.
//! - `search`: the walks down the quadtree, which split a cell only while it is crowded.
//! - `scan_order` and `ranking`: the order of results, unsorted and sorted.

mod batch;
mod gauge;
mod grid;
mod point;
mod polygon;
mod ranking;
mod scan_order;
mod search;
mod shape;
#[cfg(test)]
mod tests;

pub use point::{Point, ten_thousandths};
pub use ranking::{Hit, Order};
pub use search::{Selection, search, search_as_redis};
pub use shape::Shape;
