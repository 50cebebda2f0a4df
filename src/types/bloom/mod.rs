//! Bloom filters that grow, after Almeida and others, *Scalable Bloom Filters* (2007).
//!
//! A filter is a series of [`Stage`]s. Items go into the last one, and when that has taken its
//! capacity a new one follows, `expansion` times as large. An item is present if any stage has
//! it, so the stages' false-positive rates add up: stage `n`, from 0, is allowed 1 / ((n+1)(n+2))
//! of the rate asked for, and those shares never sum to 1.
//!
//! What a file must keep is the [`Spec`], the number of items, and each stage's [`Shape`] and
//! pages. [`stage`] gives the hash and the layout of the bits, which must never change.

mod sizing;
mod stage;
#[cfg(test)]
mod tests;

use super::Stored;
pub use sizing::Shape;
use smallvec::SmallVec;
pub use stage::{Fingerprint, Line, PAGE_LINES, Stage};
use triomphe::Arc;

pub const MAX_CAPACITY: u64 = 1 << 30;
pub const MAX_EXPANSION: u32 = 32_768;
/// The most that the bits of all of a filter's stages may take.
pub const MAX_BYTES: u64 = 4 << 30;
/// A lookup visits every stage, so this bounds its time.
pub const MAX_STAGES: usize = 1024;

/// What a filter was asked to be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spec {
    pub error_rate: f64,
    /// The capacity of the first stage.
    pub capacity: u64,
    /// Zero for a filter that does not grow.
    pub expansion: u32,
}

impl Spec {
    pub const DEFAULT: Spec = Spec { error_rate: 0.01, capacity: 100, expansion: 2 };

    pub fn allows_error_rate(rate: f64) -> bool {
        rate > 0.0 && rate < 1.0
    }

    fn is_valid(&self) -> bool {
        Spec::allows_error_rate(self.error_rate)
            && (1..=MAX_CAPACITY).contains(&self.capacity)
            && self.expansion <= MAX_EXPANSION
    }

    fn stage_capacity(&self, nth: usize) -> Option<u64> {
        u64::from(self.expansion).checked_pow(nth.try_into().ok()?)?.checked_mul(self.capacity)
    }

    fn stage_shape(&self, nth: usize) -> Option<Shape> {
        let share = if self.expansion == 0 { 1 } else { (nth + 1) * (nth + 2) };
        Shape::fitting(self.stage_capacity(nth)?, self.error_rate.ln() - (share as f64).ln())
    }
}

/// Why a filter cannot take another item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Full {
    /// It was made not to grow.
    Fixed,
    /// Another stage would pass [`MAX_BYTES`] or [`MAX_STAGES`].
    AtLimit,
}

#[derive(Clone)]
pub struct Bloom(Arc<Filter>);

#[derive(Clone)]
struct Filter {
    spec: Spec,
    items: u64,
    /// The sum of the stages' capacities.
    capacity: u64,
    /// The bytes of the pages that have been written to.
    page_bytes: usize,
    stages: SmallVec<Stage, 1>,
}

impl Bloom {
    /// An empty filter, or `None` if `spec` is out of range or needs more than [`MAX_BYTES`].
    pub fn new(spec: Spec) -> Option<Bloom> {
        let shape = Some(spec).filter(Spec::is_valid)?.stage_shape(0)?;
        Bloom::from_stages(spec, 0, [Stage::new(shape)?])
    }

    /// Rebuilds a stored filter, or gives `None` if the parts do not make one.
    pub fn from_stages(
        spec: Spec,
        items: u64,
        stages: impl IntoIterator<Item = Stage>,
    ) -> Option<Bloom> {
        let mut filter =
            Filter { spec, items, capacity: 0, page_bytes: 0, stages: SmallVec::new() };
        for stage in stages {
            filter.capacity = filter.capacity_with(stage.shape())?;
            filter.page_bytes += stage.pages().flatten().map(size_of_val).sum::<usize>();
            filter.stages.push(stage);
        }
        let sound = spec.is_valid() && !filter.stages.is_empty() && items <= filter.capacity;
        sound.then(|| Bloom(Arc::new(filter)))
    }

    #[inline]
    pub fn contains(&self, item: Fingerprint) -> bool {
        // The newest stage is the largest, and so the likeliest to hold the item.
        self.0.stages.iter().enumerate().rev().any(|(nth, stage)| stage.contains(nth, item))
    }

    /// Starts loading an item's lines in the newest stages, which hold most of the bits.
    #[inline]
    pub fn prefetch(&self, item: Fingerprint) {
        let newest = self.0.stages.iter().enumerate().rev().take(3);
        newest.for_each(|(nth, stage)| stage.prefetch(nth, item));
    }

    /// Adds an item that the filter does not [contain](Bloom::contains).
    #[inline]
    pub fn insert(&mut self, item: Fingerprint) -> Result<(), Full> {
        if self.0.items == self.0.capacity {
            self.grow()?;
        }
        let filter = Arc::make_mut(&mut self.0);
        let nth = filter.stages.len() - 1;
        filter.page_bytes += filter.stages[nth].insert(nth, item);
        filter.items += 1;
        Ok(())
    }

    /// Fails as [`Bloom::insert`] would, without needing to change the filter.
    #[inline]
    pub fn check_room(&self) -> Result<(), Full> {
        if self.0.items == self.0.capacity { self.0.next_stage().map(drop) } else { Ok(()) }
    }

    #[cold]
    fn grow(&mut self) -> Result<(), Full> {
        let (shape, capacity) = self.0.next_stage()?;
        let filter = Arc::make_mut(&mut self.0);
        filter.stages.push(Stage::new(shape).expect("the shape is within the limits"));
        filter.capacity = capacity;
        Ok(())
    }

    pub fn spec(&self) -> Spec {
        self.0.spec
    }

    /// How many items were added that did not seem to be there already.
    pub fn items(&self) -> u64 {
        self.0.items
    }

    /// How many items the filter can hold before it must grow.
    pub fn capacity(&self) -> u64 {
        self.0.capacity
    }

    pub fn stages(&self) -> &[Stage] {
        &self.0.stages
    }

    /// The bytes that the filter takes once each of its pages has been written to.
    pub fn full_bytes(&self) -> u64 {
        self.0.overhead_bytes() as u64 + self.0.bit_bytes()
    }
}

impl Filter {
    fn bit_bytes(&self) -> u64 {
        self.stages.iter().map(|stage| stage.shape().bytes()).sum()
    }

    fn overhead_bytes(&self) -> usize {
        size_of::<Filter>() + self.stages.iter().map(Stage::overhead_bytes).sum::<usize>()
    }

    /// The shape of one more stage, and the capacity with it.
    #[cold]
    fn next_stage(&self) -> Result<(Shape, u64), Full> {
        if self.spec.expansion == 0 {
            return Err(Full::Fixed);
        }
        let shape = self.spec.stage_shape(self.stages.len()).ok_or(Full::AtLimit)?;
        Ok((shape, self.capacity_with(shape).ok_or(Full::AtLimit)?))
    }

    /// The capacity after one more stage, unless that stage would pass a limit.
    fn capacity_with(&self, shape: Shape) -> Option<u64> {
        let added = self.spec.stage_capacity(self.stages.len()).filter(|added| *added > 0)?;
        let fits = self.stages.len() < MAX_STAGES && self.bit_bytes() + shape.bytes() <= MAX_BYTES;
        self.capacity.checked_add(added).filter(|total| fits && i64::try_from(*total).is_ok())
    }
}

impl Default for Bloom {
    fn default() -> Bloom {
        Bloom::new(Spec::DEFAULT).expect("the default filter is small")
    }
}

impl Stored for Bloom {
    fn is_vacant(&self) -> bool {
        false
    }

    fn encoding(&self) -> &'static str {
        "raw"
    }

    fn heap_bytes(&self) -> usize {
        self.0.overhead_bytes() + self.0.page_bytes
    }

    fn drop_cost(&self) -> usize {
        self.0.stages.len() + self.0.page_bytes / (PAGE_LINES * size_of::<Line>())
    }
}
