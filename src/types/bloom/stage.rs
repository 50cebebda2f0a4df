//! One fixed-size filter, in which a probe touches one cache line.
//!
//! A stage is an array of lines, and a line is eight 64-bit words. An item's fingerprint is its
//! XXH3 hash of 128 bits with no seed, as halves `low` and `high`. For probe `p` of stage `n`,
//! both counted from 0, and in wrapping 64-bit arithmetic:
//!
//! ```text
//! salt = (256 n + p + 1) * 0x9e3779b97f4a7c15
//! line = mix(low + salt) * lines / 2^64          (this product is exact)
//! bit of word w = mix(high + salt) >> 6 w & 63
//! ```
//!
//! where `mix` is the finaliser of SplitMix64. An item is present if all its bits are set.
//!
//! Lines are held in pages, which are shared copy-on-write and allocated when first written to.

use super::{MAX_BYTES, Shape};
use crate::base::cpu;
use smallvec::SmallVec;
use triomphe::Arc;

/// With the line that its reference count takes, a page is 64 KiB.
pub const PAGE_LINES: usize = 1023;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(align(64))]
pub struct Line(pub [u64; 8]);

#[derive(Clone, Copy)]
pub struct Fingerprint {
    low: u64,
    high: u64,
}

impl Fingerprint {
    #[inline]
    pub fn of(item: &[u8]) -> Fingerprint {
        let hash = xxhash_rust::xxh3::xxh3_128(item);
        Fingerprint { low: hash as u64, high: (hash >> 64) as u64 }
    }
}

struct Probe {
    page: usize,
    line: usize,
    bits: u64,
}

impl Probe {
    #[inline]
    fn all(shape: Shape, stage: usize, item: Fingerprint) -> impl Iterator<Item = Probe> {
        (0..u64::from(shape.probes)).map(move |probe| {
            let salt = (256 * stage as u64 + probe + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let line =
                (u128::from(mix(item.low.wrapping_add(salt))) * u128::from(shape.lines)) >> 64;
            let (page, line) = (line as usize / PAGE_LINES, line as usize % PAGE_LINES);
            Probe { page, line, bits: mix(item.high.wrapping_add(salt)) }
        })
    }

    #[inline]
    fn bit(&self, word: usize) -> u64 {
        self.bits >> (6 * word) & 63
    }
}

#[inline]
fn mix(word: u64) -> u64 {
    let word = (word ^ word >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let word = (word ^ word >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ word >> 31
}

#[derive(Clone)]
pub struct Stage {
    shape: Shape,
    pages: SmallVec<Option<Arc<[Line]>>, 1>,
}

impl Stage {
    /// An empty stage, or `None` if no filter has one of this shape.
    pub fn new(shape: Shape) -> Option<Stage> {
        let pages = (shape.lines as usize).div_ceil(PAGE_LINES);
        (shape.lines > 0 && shape.probes > 0 && shape.bytes() <= MAX_BYTES)
            .then(|| Stage { shape, pages: std::iter::repeat_n(None, pages).collect() })
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// The pages in order, `None` for one that is all zeros. Only the last can be short.
    pub fn pages(&self) -> impl ExactSizeIterator<Item = Option<&[Line]>> {
        self.pages.iter().map(Option::as_deref)
    }

    /// Puts back a stored page, or gives `None` if the stage has no such page of that length.
    pub fn restore_page(&mut self, page: usize, lines: &[Line]) -> Option<()> {
        (page < self.pages.len() && lines.len() == self.page_len(page))
            .then(|| self.pages[page] = Some(Arc::from(lines)))
    }

    fn page_len(&self, page: usize) -> usize {
        PAGE_LINES.min(self.shape.lines as usize - page * PAGE_LINES)
    }

    pub(super) fn overhead_bytes(&self) -> usize {
        self.pages.len() * (size_of::<Option<Arc<[Line]>>>() + size_of::<Line>())
    }

    #[inline]
    fn line(&self, probe: &Probe) -> Option<&Line> {
        self.pages[probe.page].as_ref().map(|page| &page[probe.line])
    }

    /// `nth` is the stage's place in its filter, here and below.
    #[inline]
    pub(super) fn contains(&self, nth: usize, item: Fingerprint) -> bool {
        Probe::all(self.shape, nth, item).all(|probe| {
            // No branch for each word: half of them would be mispredicted.
            let all_set = |line: &Line| (0..8).fold(1, |all, w| all & line.0[w] >> probe.bit(w));
            self.line(&probe).map(all_set) == Some(1)
        })
    }

    #[inline]
    pub(super) fn prefetch(&self, nth: usize, item: Fingerprint) {
        let lines = Probe::all(self.shape, nth, item).filter_map(|probe| self.line(&probe));
        lines.for_each(|line| cpu::prefetch(line));
    }

    /// Returns the bytes of the pages that were written to for the first time.
    #[inline]
    pub(super) fn insert(&mut self, nth: usize, item: Fingerprint) -> usize {
        let mut new_bytes = 0;
        for probe in Probe::all(self.shape, nth, item) {
            let lines = match self.pages[probe.page].as_mut().and_then(Arc::get_mut) {
                Some(lines) => lines,
                None => self.own_page(probe.page, &mut new_bytes),
            };
            for (w, word) in lines[probe.line].0.iter_mut().enumerate() {
                *word |= 1 << probe.bit(w);
            }
        }
        new_bytes
    }

    #[cold]
    fn own_page(&mut self, page: usize, new_bytes: &mut usize) -> &mut [Line] {
        let len = self.page_len(page);
        let own = match &self.pages[page] {
            Some(shared) => Arc::from(&shared[..]),
            None => {
                *new_bytes += len * size_of::<Line>();
                std::iter::repeat_n(Line::default(), len).collect()
            }
        };
        Arc::get_mut(self.pages[page].insert(own)).expect("a new page is not shared")
    }
}
