//! The tree that holds a chunked string.
//!
//! A node stands for an aligned [`Span`] of bits: one 8 KiB page at level 0, and 16 times more at
//! each level above, up to all 2^32 bits at level 4. It takes one of three forms:
//!
//! | Form | Levels | Holds |
//! | --- | --- | --- |
//! | list | any | a background of zeros or ones, and the sorted offsets that differ from it |
//! | page | 0 | the bytes themselves, without trailing zeros that were never written |
//! | branch | 1 to 4 | 16 nodes of the level below |
//!
//! So an untouched span, a span of ones and a thin span of any size are each one small node, and
//! a dense string costs 0.9% over its bytes. Pages and branches know how many ones they hold, and
//! are shared copy-on-write: a write after a clone copies one page and at most four branches.
//!
//! Invariants: a list has at most [`Span::list_max`] offsets. A page or branch has more than
//! [`Span::list_again`] ones and as many zeros, so a search never looks through many in vain.

use std::ops::{ControlFlow, Range};

use triomphe::Arc;

use super::bitop::Op;
use super::part::{Content, Part};
use super::piece::Piece;
use super::{bits, kernels};
use crate::base::cpu::Simd;
use crate::base::memory::is_stranded;

pub const PAGE_BYTES: usize = 8 << 10;
pub const FANOUT: usize = 16;
/// The longest list of a page's span. Laying out a longer one for a bit operation would take more
/// time than reading the page.
pub const LEAF_LIST_MAX: usize = 256;
/// The longest list of a wider span.
pub const LIST_MAX: usize = 512;

/// The bits that a node stands for.
#[derive(Clone, Copy)]
pub struct Span {
    pub start: u64,
    pub level: u32,
}

impl Span {
    /// The smallest span that holds the first `len` bytes.
    #[inline]
    pub fn covering(len: usize) -> Span {
        let last_page = len.saturating_sub(1) / PAGE_BYTES;
        let level = last_page.bit_width().div_ceil(FANOUT.ilog2());
        Span { start: 0, level }
    }

    #[inline]
    fn shift(level: u32) -> u32 {
        (PAGE_BYTES * 8).ilog2() + level * FANOUT.ilog2()
    }

    /// A list that outgrows this becomes a page or a branch.
    #[inline]
    pub fn list_max(self) -> usize {
        if self.level == 0 { LEAF_LIST_MAX } else { LIST_MAX }
    }

    /// A page or branch that falls to this few ones, or zeros, becomes a list.
    #[inline]
    pub fn list_again(self) -> usize {
        self.list_max() / 4
    }

    #[inline]
    pub fn bits(self) -> u64 {
        1 << Span::shift(self.level)
    }

    #[inline]
    pub fn end(self) -> u64 {
        self.start + self.bits()
    }

    #[inline]
    pub fn bytes(self) -> Range<usize> {
        (self.start / 8) as usize..(self.end() / 8) as usize
    }

    #[inline]
    pub fn child(self, index: usize) -> Span {
        let level = self.level - 1;
        Span { start: self.start + ((index as u64) << Span::shift(level)), level }
    }

    /// The index of the child that holds the bit at `offset`.
    #[inline]
    pub fn index_of(self, offset: u64) -> usize {
        (offset >> Span::shift(self.level - 1)) as usize % FANOUT
    }
}

#[derive(Clone)]
pub enum Node {
    /// The offsets count from the start of the string, not of the span.
    List {
        background: bool,
        flips: Vec<u32>,
    },
    /// The count of owners is allocated apart, so that the bytes fill a size class exactly.
    Page {
        ones: u64,
        bytes: Arc<Vec<u8>>,
    },
    Branch {
        ones: u64,
        children: Arc<[Node; FANOUT]>,
    },
}

/// The indexes of those `flips` that lie in a range of bits.
#[inline]
pub fn within(flips: &[u32], range: Range<u64>) -> Range<usize> {
    let before = |offset| flips.partition_point(|&flip| u64::from(flip) < offset);
    before(range.start)..before(range.end)
}

/// Appends the offsets at which `bytes`, placed at bit `start`, differ from `background`.
fn list_flips(bytes: &[u8], start: u64, background: bool, flips: &mut impl Extend<u32>) {
    let _ = bits::each(bytes, 0, !background, |offset| {
        flips.extend([start as u32 + offset as u32]);
        ControlFlow::<()>::Continue(())
    });
}

/// Pads a page with zeros. The allocator's size classes make this exact growth geometric.
fn lengthen(page: &mut Vec<u8>, len: usize) {
    if len > page.len() {
        page.reserve_exact(len.next_multiple_of(64) - page.len());
        page.resize(len, 0);
    }
}

impl Default for Node {
    fn default() -> Node {
        Node::uniform(false)
    }
}

impl Node {
    pub fn uniform(background: bool) -> Node {
        Node::List { background, flips: Vec::new() }
    }

    /// A list of any length, in the form that suits it.
    pub fn list(span: Span, background: bool, flips: Vec<u32>) -> Node {
        if flips.len() <= span.list_max() {
            return Node::List { background, flips };
        }
        Node::unlisted(span, background, &flips)
    }

    /// A page or a branch with the bits of a list.
    fn unlisted(span: Span, background: bool, flips: &[u32]) -> Node {
        let part =
            Part { bits: span.start..span.end(), content: Content::List { background, flips } };
        let ones = part.count(part.bits.clone());
        if span.level == 0 {
            let mut page = Vec::new();
            lengthen(&mut page, part.used_bytes());
            part.copy_to(span.bytes().start, &mut page);
            return Node::Page { ones, bytes: Arc::new(page) };
        }
        let children = std::array::from_fn(|index| {
            let child = span.child(index);
            Node::list(child, background, flips[within(flips, child.start..child.end())].to_vec())
        });
        Node::Branch { ones, children: Arc::new(children) }
    }

    /// A branch, or the list that would do in its place.
    pub fn branch(span: Span, children: Arc<[Node; FANOUT]>) -> Node {
        let ones = children.iter().map(|child| child.ones(span.child(0))).sum();
        let mut node = Node::Branch { ones, children };
        node.settle(span);
        node
    }

    #[inline]
    pub fn ones(&self, span: Span) -> u64 {
        match self {
            Node::List { background: false, flips } => flips.len() as u64,
            Node::List { background: true, flips } => span.bits() - flips.len() as u64,
            Node::Page { ones, .. } | Node::Branch { ones, .. } => *ones,
        }
    }

    /// Turns a page or branch that is nearly all zeros or all ones into a list.
    #[inline]
    pub fn settle(&mut self, span: Span) {
        self.list_within(span, span.list_again());
    }

    #[inline]
    fn list_within(&mut self, span: Span, most_flips: usize) {
        if let Node::Page { ones, .. } | Node::Branch { ones, .. } = *self {
            let rare = ones.min(span.bits() - ones) as usize;
            if rare <= most_flips {
                let background = ones > span.bits() / 2;
                let mut flips = Vec::with_capacity(rare);
                self.gather(span, background, &mut flips);
                *self = Node::List { background, flips };
            }
        }
    }

    /// Appends the few offsets that differ from `background`.
    fn gather(&self, span: Span, background: bool, out: &mut Vec<u32>) {
        match self {
            // Nearly all of a list is its background, so it has the one that is asked for.
            Node::List { flips, .. } => out.extend(flips),
            Node::Page { ones: 0, .. } => {}
            Node::Page { bytes, .. } => {
                list_flips(bytes, span.start, background, out);
                if background {
                    let unwritten = span.start + bytes.len() as u64 * 8..span.end();
                    out.extend(unwritten.map(|offset| offset as u32));
                }
            }
            Node::Branch { children, .. } => {
                for (index, child) in children.iter().enumerate() {
                    child.gather(span.child(index), background, out);
                }
            }
        }
    }

    /// Changes the bit at `offset`, which is not `bit` yet, to `bit`.
    pub fn flip(&mut self, span: Span, offset: u64, bit: bool) {
        let step = |ones: &mut u64| *ones = if bit { *ones + 1 } else { *ones - 1 };
        match self {
            Node::List { background, flips } => {
                match flips.binary_search(&(offset as u32)) {
                    Ok(index) => {
                        flips.remove(index);
                        if flips.len() * 4 < flips.capacity() {
                            flips.shrink_to_fit();
                        }
                    }
                    Err(index) if flips.len() < span.list_max() => {
                        flips.insert(index, offset as u32)
                    }
                    Err(_) => {
                        *self = Node::unlisted(span, *background, flips);
                        self.flip(span, offset, bit);
                    }
                }
                return;
            }
            Node::Page { ones, bytes } => {
                let (page, inside) = (Arc::make_mut(bytes), (offset - span.start) as usize);
                lengthen(page, inside / 8 + 1);
                bits::flip(page, inside);
                step(ones);
            }
            Node::Branch { ones, children } => {
                let index = span.index_of(offset);
                Arc::make_mut(children)[index].flip(span.child(index), offset, bit);
                step(ones);
            }
        }
        self.settle(span);
    }

    /// Overwrites from byte `at` with a piece that is not empty and lies inside the span.
    pub fn write(&mut self, span: Span, at: usize, piece: Piece) {
        if piece.len() == span.bytes().len() {
            *self = match piece {
                Piece::Zeros(_) => return *self = Node::uniform(false),
                Piece::Ones(_) => return *self = Node::uniform(true),
                Piece::Bytes(bytes) => Node::from_bytes(span, bytes, std::mem::take(self)),
            };
            return;
        }
        match self {
            Node::List { background, flips } => {
                if !write_listed(flips, *background, span, at, piece) {
                    *self = Node::unlisted(span, *background, flips);
                    self.write(span, at, piece);
                }
                return;
            }
            Node::Page { ones, bytes } => {
                let (page, inside) = (Arc::make_mut(bytes), at - span.bytes().start);
                lengthen(page, inside + piece.len());
                let target = &mut page[inside..inside + piece.len()];
                *ones -= bits::count(target);
                piece.copy_to(target);
                *ones += piece.ones();
            }
            Node::Branch { ones, children } => {
                let (children, end) = (Arc::make_mut(children), at + piece.len());
                let index_of = |byte: usize| span.index_of(byte as u64 * 8);
                let (first, last) = (index_of(at), index_of(end - 1));
                for (index, child) in (first..).zip(&mut children[first..=last]) {
                    let span = span.child(index);
                    let (from, to) = (at.max(span.bytes().start), end.min(span.bytes().end));
                    *ones -= child.ones(span);
                    child.write(span, from, piece.slice(from - at..to - at));
                    *ones += child.ones(span);
                }
            }
        }
        self.settle(span);
    }

    /// A node whose span starts with `bytes` and goes on with zeros, in the memory of `spare` where
    /// that has any.
    pub fn from_bytes(span: Span, bytes: &[u8], spare: Node) -> Node {
        if bytes.is_empty() {
            return Node::default();
        }
        if span.level > 0 {
            let mut shares = bytes.chunks(span.child(0).bytes().len());
            let mut children = spare.into_children();
            for (index, child) in Arc::make_mut(&mut children).iter_mut().enumerate() {
                let share = shares.next().unwrap_or_default();
                *child = Node::from_bytes(span.child(index), share, std::mem::take(child));
            }
            return Node::branch(span, children);
        }
        let mut page = match spare.into_page(bytes.len()) {
            Some(mut page) => {
                // An operation on one source copies and counts in a single pass.
                let out = Arc::make_mut(&mut page).as_mut_slice();
                let ones = kernels::combine(Simd::active(), Op::Or, &[bytes], out);
                Node::Page { ones, bytes: page }
            }
            None => Node::Page { ones: bits::count(bytes), bytes: Arc::new(bytes.to_vec()) },
        };
        page.list_within(span, LEAF_LIST_MAX);
        page
    }

    /// Children to write over: this node's, if it has them to itself.
    #[inline]
    pub fn into_children(self) -> Arc<[Node; FANOUT]> {
        match self {
            Node::Branch { children, .. } if children.is_unique() => children,
            _ => Arc::default(),
        }
    }

    /// This node's page to write over, if it has one of `len` bytes to itself.
    #[inline]
    pub fn into_page(self, len: usize) -> Option<Arc<Vec<u8>>> {
        match self {
            Node::Page { bytes, .. } if bytes.is_unique() && bytes.len() == len => Some(bytes),
            _ => None,
        }
    }

    /// What a snapshot shares stays where it is, as a copy would only add to it.
    pub fn compact(&mut self) {
        match self {
            Node::List { flips, .. } if is_stranded(&flips[..]) => *flips = flips.clone(),
            Node::Page { bytes, .. }
                if bytes.is_unique() && (is_stranded(&bytes[..]) || is_stranded(&**bytes)) =>
            {
                *bytes = Arc::new(bytes.to_vec());
            }
            Node::Branch { children, .. } if children.is_unique() => {
                if is_stranded(&**children) {
                    *children = Arc::new((**children).clone());
                }
                Arc::make_mut(children).iter_mut().for_each(Node::compact);
            }
            _ => {}
        }
    }

    /// Every page counts as full, which spares a cache miss for each.
    pub fn heap_bytes(&self) -> usize {
        const OWNERS: usize = size_of::<usize>();
        match self {
            Node::List { flips, .. } => flips.capacity() * size_of::<u32>(),
            Node::Page { .. } => OWNERS + size_of::<Vec<u8>>() + PAGE_BYTES,
            Node::Branch { children, .. } => {
                OWNERS
                    + size_of::<[Node; FANOUT]>()
                    + children.iter().map(Node::heap_bytes).sum::<usize>()
            }
        }
    }
}

/// Writes a piece into a list, unless the list would grow too long.
fn write_listed(
    flips: &mut Vec<u32>,
    background: bool,
    span: Span,
    at: usize,
    piece: Piece,
) -> bool {
    let range = at as u64 * 8..(at + piece.len()) as u64 * 8;
    let replaced = within(flips, range.clone());
    let room = span.list_max() - (flips.len() - replaced.len());
    let mut new = smallvec::SmallVec::<u32, 64>::new();
    match piece {
        Piece::Bytes(bytes) if bits::at_most(bytes, !background, room) => {
            list_flips(bytes, range.start, background, &mut new);
        }
        Piece::Bytes(_) => return false,
        run if matches!(run, Piece::Ones(_)) == background => {}
        run if run.len() <= room / 8 => new.extend(range.map(|offset| offset as u32)),
        _ => return false,
    }
    flips.splice(replaced, new);
    true
}
