//! Finding the members in a shape.
//!
//! Both walks start from a few cells that cover the shape. They drop a cell that is outside it,
//! scan one that holds few members, and split the rest, so the cover is fine where members crowd
//! along the outline and coarse elsewhere. The sweep goes in the order of scores. For the first
//! `n` by distance, the other walk takes the most promising cell next, and stops when no cell
//! can beat the `n`-th hit.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use super::batch::{self, Batch};
use super::gauge::{Overlap, Span};
use super::grid::{Cell, Cover, TREE_SCORES};
use super::ranking::{Hit, Order, rank};
use super::shape::Shape;
use crate::base::cpu::{Simd, prefetch};
use crate::types::zset::{Cursor, SortedSet};

/// Scanning this many members costs about as much as splitting their cell.
const FEW_MEMBERS: usize = 128;

/// Which of the members in a shape to return, and in what order.
#[derive(Clone, Copy, Debug)]
pub enum Selection {
    All(Option<Order>),
    /// The nearest or farthest, up to a count above zero.
    First(usize, Order),
    /// The first that the scan comes upon, up to a count above zero.
    Any(usize, Option<Order>),
}

pub fn search<'a>(set: &'a SortedSet, shape: &Shape, selection: Selection) -> Vec<Hit<'a>> {
    search_with(Simd::active(), set, shape, selection)
}

/// The members that Redis finds, which leaves out those beyond its nine cells. `None` if a count
/// cuts between members at one distance, since only Redis's own sort can tell which it kept.
pub fn search_as_redis<'a>(
    set: &'a SortedSet,
    shape: &Shape,
    selection: Selection,
) -> Option<Vec<Hit<'a>>> {
    let (mut hits, scan_order) = (search(set, shape, Selection::All(None)), shape.scan_order());
    hits.retain(|hit| scan_order.place(hit.score) < scan_order.cells().len());
    match selection {
        Selection::First(count, order) if count < hits.len() => {
            hits = rank(&hits, shape, order, count + 1);
            let left_out = hits.pop()?;
            (left_out.distance_m(shape) != hits.last()?.distance_m(shape)).then_some(hits)
        }
        Selection::Any(count, _) => Some(hits.into_iter().take(count).collect()),
        _ => Some(hits),
    }
}

pub(super) fn search_with<'a>(
    simd: Simd,
    set: &'a SortedSet,
    shape: &Shape,
    selection: Selection,
) -> Vec<Hit<'a>> {
    let mut search = Search {
        shape,
        simd,
        set_len: set.len(),
        cursor: set.cursor(),
        gap: 0.0..0.0,
        batch: Batch::new(),
        hits: Vec::with_capacity(set.len().min(256)),
        wanted: Span::ANY,
        enough: usize::MAX,
    };
    let is_small = set.len() <= FEW_MEMBERS;
    let (order, count) = match selection {
        Selection::All(order) => {
            search.sweep(&[]);
            (order, usize::MAX)
        }
        Selection::First(count, order) => {
            if is_small || count >= set.len() {
                search.sweep(&[]);
            } else {
                search.best_first(count, order);
            }
            (Some(order), count)
        }
        Selection::Any(count, order) => {
            if is_small {
                search.sweep(&[]);
                search.arrange();
            } else {
                search.in_scan_order(count);
            }
            search.hits.truncate(count);
            (order, count)
        }
    };
    match (order, selection) {
        (Some(order), _) if search.hits.len() > 1 => {
            return rank(&search.hits, shape, order, count);
        }
        (None, Selection::All(_)) => search.arrange(),
        _ => {}
    }
    search.hits
}

struct Search<'a, 's> {
    shape: &'s Shape,
    simd: Simd,
    set_len: usize,
    cursor: Cursor<'a>,
    /// Scores that the last seek showed no member to have.
    gap: Range<f64>,
    batch: Batch,
    hits: Vec<Hit<'a>>,
    /// The haversines that can still make the result.
    wanted: Span,
    /// The number of hits at which to stop.
    enough: usize,
}

impl Search<'_, '_> {
    /// Finds the hits outside the `done` cells, in the order of their scores.
    fn sweep(&mut self, done: &[Cell]) {
        if self.set_len <= FEW_MEMBERS {
            return self.scan(self.set_len, Overlap::Partly);
        }
        let Cover { cells, has_strays } = self.shape.cover();
        if has_strays {
            self.scan_low_strays();
        }
        self.sweep_cells(&cells, done);
        if has_strays {
            self.scan_high_strays();
        }
    }

    fn sweep_cells(&mut self, cells: &[Cell], done: &[Cell]) {
        if !self.is_in_gap(cells[0]) {
            self.seek(cells[0].scores().start);
        }
        // All blocks are asked for before any is read, so that their cache misses overlap.
        let mut overlaps = [Overlap::Outside; Cover::MAX_CELLS];
        for (&cell, overlap) in cells.iter().zip(&mut overlaps) {
            if !self.is_in_gap(cell) && !done.iter().any(|done| done.contains(cell)) {
                *overlap = self.shape.bound(cell, Overlap::Partly).0;
            }
            if *overlap != Overlap::Outside {
                self.cursor.prefetch(cell.scores().start);
            }
        }
        for (&cell, overlap) in cells.iter().zip(overlaps) {
            if overlap == Overlap::Outside || self.hits.len() >= self.enough {
                continue;
            }
            let members = self.enter(cell);
            let is_partly_done = members > 0 && done.iter().any(|&done| cell.contains(done));
            if is_partly_done
                || overlap == Overlap::Partly && members > FEW_MEMBERS && cell.can_split()
            {
                self.sweep_cells(&cell.quarters(), done);
            } else {
                self.scan(members, overlap);
            }
        }
    }

    /// Finds up to `count` hits, in Redis's scan order.
    fn in_scan_order(&mut self, count: usize) {
        self.enough = count;
        let scan_order = self.shape.scan_order();
        for &cell in scan_order.cells() {
            self.sweep_cells(&[cell], &[]);
            if self.hits.len() >= count {
                return;
            }
        }
        self.sweep(scan_order.cells());
    }

    /// Finds hits among which are the first `count` in `order`.
    fn best_first(&mut self, count: usize, order: Order) {
        let shape = self.shape;
        let mut queue = BinaryHeap::with_capacity(64);
        let enqueue = |queue: &mut BinaryHeap<_>, cell: Cell, known, guess, wanted| {
            let (overlap, haversines) = shape.bound(cell, known);
            if overlap != Overlap::Outside && haversines.meets(wanted) {
                queue.push((Reverse(order.keys(haversines).0), cell, overlap, guess));
            }
        };
        let Cover { cells, has_strays } = shape.cover();
        if has_strays {
            self.scan_low_strays();
            self.scan_high_strays();
        }
        for cell in cells {
            enqueue(&mut queue, cell, Overlap::Partly, 0, self.wanted);
        }

        // Ranking only when the hits have grown by a share of `count` keeps its cost linear.
        let mut rank_at = count;
        while let Some((Reverse(promise), cell, overlap, guess)) = queue.pop() {
            if promise > order.keys(self.wanted).1 {
                break;
            }
            // Counting costs two seeks, so on the way down to the centre a guess will do. Only
            // there: guesses everywhere could split empty cells by the thousand.
            let members = if promise == 0 && guess > 2 * FEW_MEMBERS && cell.can_split() {
                guess
            } else {
                self.enter(cell)
            };
            if members > FEW_MEMBERS && cell.can_split() {
                for quarter in cell.quarters() {
                    enqueue(&mut queue, quarter, overlap, members / 4, self.wanted);
                }
                continue;
            }
            self.scan(members, overlap);
            if self.hits.len() >= rank_at {
                self.narrow(count, order);
                rank_at = self.hits.len() + self.hits.len() / 4 + 1;
            }
        }
    }

    /// Gives up on whatever is clearly behind the first `count` hits so far.
    fn narrow(&mut self, count: usize, order: Order) {
        let mut keys: Vec<u64> = self.hits.iter().map(|hit| order.key(hit.haversine)).collect();
        let last = Span::around(order.magnitude(*keys.select_nth_unstable(count - 1).1));
        let wanted = match order {
            Order::NearestFirst => Span { high: last.high, ..Span::ANY },
            Order::FarthestFirst => Span { low: last.low, ..Span::ANY },
        };
        self.hits.retain(|hit| (wanted.low..=wanted.high).contains(&hit.haversine));
        self.wanted = wanted;
    }

    fn arrange(&mut self) {
        if self.hits.len() > 1 {
            self.hits = self.shape.scan_order().arrange(&self.hits);
        }
    }

    /// Moves to the first member of a cell, and counts them.
    fn enter(&mut self, cell: Cell) -> usize {
        let scores = cell.scores();
        if self.is_in_gap(cell) || self.seek(scores.start) >= scores.end {
            return 0;
        }
        let mut end = self.cursor.clone();
        end.seek(scores.end);
        end.rank() - self.cursor.rank()
    }

    /// Moves to the first score that is at least `min`, and returns it.
    fn seek(&mut self, min: f64) -> f64 {
        self.cursor.seek(min);
        self.gap = min..self.cursor.scores().first().copied().unwrap_or(f64::INFINITY);
        self.gap.end
    }

    fn is_in_gap(&self, cell: Cell) -> bool {
        let scores = cell.scores();
        self.gap.start <= scores.start && scores.end <= self.gap.end
    }

    fn scan_low_strays(&mut self) {
        self.cursor.seek(TREE_SCORES.start);
        let strays = self.cursor.rank();
        self.cursor.seek(f64::NEG_INFINITY);
        self.scan(strays, Overlap::Partly);
    }

    fn scan_high_strays(&mut self) {
        self.cursor.seek(TREE_SCORES.end);
        self.scan(self.set_len - self.cursor.rank(), Overlap::Partly);
    }

    /// Tests this many members from the cursor on, of a cell that lies as `known` says.
    fn scan(&mut self, mut members: usize, known: Overlap) {
        let Search { shape, simd, cursor, batch, hits, wanted, enough, .. } = self;
        simd.run(
            #[inline(always)]
            || {
                while members > 0 {
                    let run = cursor.scores();
                    let run = &run[..run.len().min(members)];
                    for (scores, first) in
                        run.chunks(batch::CAPACITY).zip((0..).step_by(batch::CAPACITY))
                    {
                        if hits.len() >= *enough {
                            return;
                        }
                        batch.load(scores);
                        let inside = shape.sift(batch, known, *wanted, *simd);
                        hits.extend(batch::members(inside).take(*enough - hits.len()).map(|i| {
                            let member = cursor.member(first + i);
                            prefetch(member);
                            Hit { member, score: scores[i], haversine: batch.haversine[i] }
                        }));
                    }
                    members -= run.len();
                    if members > 0 {
                        cursor.next_run();
                    }
                }
            },
        );
    }
}
