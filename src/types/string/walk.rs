//! A bit operation as a walk over the sources' trees, side by side.
//!
//! At each span, [`Walk::shortcut`] looks for an answer that needs no page read in full: a
//! constant, a node to share, or a short list. Failing that the walk goes down a level, and at
//! level 0 runs the vector kernel over the pages.

use std::slice::ChunksMut;

use smallvec::SmallVec;
use triomphe::Arc;

use super::bitop::Op;
use super::node::{LIST_MAX, Node, PAGE_BYTES, Span, within};
use super::part::{Content, Part};
use super::{Chunked, StrRef, bits, kernels};
use crate::base::cpu::Simd;

/// One item for each source; on the stack for a week's worth.
pub type Few<T> = SmallVec<T, 8>;

/// What one source holds in the span being walked.
#[derive(Clone, Copy)]
pub enum Operand<'a> {
    List {
        background: bool,
        flips: &'a [u32],
    },
    /// Bytes from the start of the span, then zeros.
    Bytes(&'a [u8]),
    /// A node and its level. The root of a short source is below the span, and zeros follow it.
    Node(&'a Node, u32),
    /// Ones, up to an offset at which the result ends.
    OnesBefore(u64),
}

impl<'a> Operand<'a> {
    const ZEROS: Operand<'a> = Operand::List { background: false, flips: &[] };

    /// A whole source, in the span that covers the result.
    pub fn root(source: StrRef<'a>, span: Span) -> Operand<'a> {
        match source {
            StrRef::Flat([]) => Operand::ZEROS,
            StrRef::Flat(bytes) => Operand::Bytes(bytes),
            StrRef::Chunked(Chunked { root: Node::List { background: false, flips }, .. }) => {
                Operand::List { background: false, flips }
            }
            StrRef::Chunked(chunked) => Operand::Node(&chunked.root, chunked.span().level).at(span),
        }
    }

    /// Gives as a list whatever is one over just this span.
    #[inline]
    pub fn at(self, span: Span) -> Operand<'a> {
        match self {
            Operand::Node(Node::List { background, flips }, level) if level == span.level => {
                Operand::List { background: *background, flips }
            }
            Operand::OnesBefore(end) if end >= span.end() => {
                Operand::List { background: true, flips: &[] }
            }
            other => other,
        }
    }

    #[inline]
    fn child(self, span: Span, index: usize) -> Operand<'a> {
        let child = span.child(index);
        match self {
            Operand::List { background, flips } => {
                Operand::List { background, flips: &flips[within(flips, child.start..child.end())] }
            }
            Operand::Bytes(bytes) => match bytes.chunks(child.bytes().len()).nth(index) {
                Some(share) => Operand::Bytes(share),
                None => Operand::ZEROS,
            },
            Operand::Node(Node::Branch { children, .. }, level) if level == span.level => {
                Operand::Node(&children[index], child.level).at(child)
            }
            Operand::Node(..) if index == 0 => self.at(child),
            Operand::Node(..) => Operand::ZEROS,
            Operand::OnesBefore(_) => self.at(child),
        }
    }

    /// The offsets of all the ones, if they are listed.
    #[inline]
    fn listed_ones(&self) -> Option<&'a [u32]> {
        match *self {
            Operand::List { background: false, flips } => Some(flips),
            _ => None,
        }
    }

    /// The bytes of a span of level 0. A list is laid out in the next page of `scratch`.
    #[inline]
    fn page(self, span: Span, scratch: &mut ChunksMut<'a, u8>) -> &'a [u8] {
        static UNIFORM: [[u8; PAGE_BYTES]; 2] = [[0; PAGE_BYTES], [0xff; PAGE_BYTES]];
        match self {
            Operand::List { background, flips: [] } => &UNIFORM[usize::from(background)],
            Operand::List { background, flips } => {
                let page = scratch.next().expect("each list has a scratch page");
                let list = Part {
                    bits: span.start..span.end(),
                    content: Content::List { background, flips },
                };
                list.copy_to(span.bytes().start, page);
                page
            }
            Operand::OnesBefore(_) => &UNIFORM[1],
            Operand::Bytes(bytes) => bytes,
            Operand::Node(Node::Page { bytes, .. }, _) => bytes,
            Operand::Node(..) => unreachable!("a node of level 0 that is not a list is a page"),
        }
    }

    /// The bit that fills the whole span, if one does.
    #[inline]
    fn constant(&self) -> Option<bool> {
        match *self {
            Operand::List { background, flips: [] } => Some(background),
            _ => None,
        }
    }
}

pub struct Walk<'a> {
    /// Never `Not`, which is an exclusive or with ones.
    op: Op,
    sources: &'a [StrRef<'a>],
    /// The length of the result in bytes.
    pub len: usize,
    /// Pages in which lists are laid out for the kernel.
    scratch: Vec<u8>,
    events: Vec<u64>,
}

impl<'a> Walk<'a> {
    pub fn new(op: Op, sources: &'a [StrRef<'a>], len: usize) -> Walk<'a> {
        Walk { op, sources, len, scratch: Vec::new(), events: Vec::new() }
    }

    /// The result for a span, in the pages of `spare` where it has them.
    pub fn build(&mut self, span: Span, operands: &[Operand], spare: Node) -> Node {
        if let Some(node) = self.shortcut(span, operands) {
            return node;
        }
        if span.level > 0 {
            let mut children = spare.into_children();
            let (used, unused) = Arc::make_mut(&mut children).split_at_mut(self.children_in(span));
            unused.fill_with(Node::default);
            let mut below = Few::from(operands);
            for (index, child) in used.iter_mut().enumerate() {
                descend(operands, span, index, &mut below);
                *child = self.build(span.child(index), &below, std::mem::take(child));
            }
            return Node::branch(span, children);
        }
        let len = self.page_len(span);
        let mut bytes = spare.into_page(len).unwrap_or_else(|| Arc::new(vec![0; len]));
        let ones = self.combine_page(span, operands, Arc::make_mut(&mut bytes).as_mut_slice());
        let mut page = Node::Page { ones, bytes };
        page.settle(span);
        page
    }

    /// The number of ones in the result for a span, which passes through `page`.
    pub fn count(&mut self, span: Span, operands: &[Operand], page: &mut [u8]) -> u64 {
        if let Some(node) = self.shortcut(span, operands) {
            return node.ones(span);
        }
        if span.level == 0 {
            return self.combine_page(span, operands, &mut page[..self.page_len(span)]);
        }
        let (children, mut below) = (0..self.children_in(span), Few::from(operands));
        let count_child = |index| {
            descend(operands, span, index, &mut below);
            self.count(span.child(index), &below, page)
        };
        children.map(count_child).sum()
    }

    /// How many children of a span the result reaches.
    fn children_in(&self, span: Span) -> usize {
        span.index_of(span.end().min(self.len as u64 * 8) - 1) + 1
    }

    fn page_len(&self, span: Span) -> usize {
        PAGE_BYTES.min(self.len - span.bytes().start)
    }

    /// The result for a span, if it can be had without the kernel.
    fn shortcut(&mut self, span: Span, operands: &[Operand]) -> Option<Node> {
        let is_list = |operand: &Operand| matches!(operand, Operand::List { .. });
        if operands.len() > 1 && !operands.iter().any(is_list) {
            return None;
        }
        self.by_constants(span, operands)
            .or_else(|| self.probe(span, operands))
            .or_else(|| self.merge(span, operands))
    }

    /// The result if the constant operands fix it, or make it a copy of the only other one.
    fn by_constants(&self, span: Span, operands: &[Operand]) -> Option<Node> {
        let (first, others) = operands.split_first()?;
        let set = others.iter().filter(|other| other.constant() == Some(true)).count();
        let varied = others.iter().filter(|other| other.constant().is_none()).count();
        let outcome = |first_bit, varied_set| {
            self.op.decide(first.constant().unwrap_or(first_bit), set + varied_set, others.len())
        };
        let on_zeros = outcome(false, 0);
        if (0..=varied).all(|set| outcome(false, set) == on_zeros && outcome(true, set) == on_zeros)
        {
            return Some(Node::uniform(on_zeros));
        }
        let mut varied = operands.iter().filter(|operand| operand.constant().is_none());
        match (*varied.next()?, varied.next()) {
            (Operand::List { background, flips }, None) => {
                Some(Node::list(span, background != on_zeros, flips.to_vec()))
            }
            (Operand::Node(node, level), None) if level == span.level && !on_zeros => {
                Some(node.clone())
            }
            _ => None,
        }
    }

    /// Combines short lists by sorting their flips together and deciding at each offset.
    fn merge(&mut self, span: Span, operands: &[Operand]) -> Option<Node> {
        const OF_FIRST: u64 = 2;
        const CLEARS: u64 = 1;
        // Past this many, sorting costs more than going down a level or running the kernel.
        let merge_max = if span.level == 0 { 48 + 8 * operands.len() } else { LIST_MAX };
        operands.iter().try_fold(merge_max, |room, operand| match operand {
            Operand::List { flips, .. } => room.checked_sub(flips.len()),
            _ => None,
        })?;
        let (mut first, mut set, others) = (false, 0, operands.len() - 1);
        self.events.clear();
        for (index, operand) in operands.iter().enumerate() {
            let Operand::List { background, flips } = *operand else { continue };
            let tag = if index == 0 {
                first = background;
                OF_FIRST
            } else {
                set += usize::from(background);
                u64::from(background) * CLEARS
            };
            self.events.extend(flips.iter().map(|&flip| (u64::from(flip) << 2) | tag));
        }
        self.events.sort_unstable();
        let background = self.op.decide(first, set, others);
        let mut flips = Vec::with_capacity(self.events.len());
        for events in self.events.chunk_by(|a, b| a >> 2 == b >> 2) {
            let (mut first, mut set) = (first, set);
            for event in events {
                let of_first = event & OF_FIRST != 0;
                first ^= of_first;
                set = set + usize::from(!of_first) - 2 * (event & CLEARS) as usize;
            }
            if self.op.decide(first, set, others) != background {
                flips.push((events[0] >> 2) as u32);
            }
        }
        flips.shrink_to_fit();
        Some(Node::list(span, background, flips))
    }

    /// Where the result lies within a list of ones, tests just those bits.
    fn probe(&mut self, span: Span, operands: &[Operand]) -> Option<Node> {
        /// With more candidates than this, laying a list out beats searching it for each.
        const SEARCHED: usize = 24;
        let (bounding, wanted) = match self.op {
            Op::And => (operands, true),
            Op::Diff => (&operands[..1], false),
            _ => return None,
        };
        let lists = bounding
            .iter()
            .enumerate()
            .filter_map(|(index, operand)| Some((index, operand.listed_ones()?)));
        let (bound, candidates) = lists.min_by_key(|(_, ones)| ones.len())?;
        let mut kept = candidates.to_vec();
        for (index, operand) in operands.iter().enumerate().filter(|&(index, _)| index != bound) {
            match *operand {
                Operand::List { background, flips } if span.level > 0 || kept.len() <= SEARCHED => {
                    kept.retain(|one| (background != flips.binary_search(one).is_ok()) == wanted);
                }
                _ if span.level > 0 => {
                    kept.retain(|&one| self.sources[index].bit(one.into()) == wanted)
                }
                _ => {
                    self.scratch.resize(PAGE_BYTES.max(self.scratch.len()), 0);
                    let page = operand.page(span, &mut self.scratch.chunks_mut(PAGE_BYTES));
                    kept.retain(|&one| bits::get(page, one as usize % (PAGE_BYTES * 8)) == wanted);
                }
            }
        }
        kept.shrink_to_fit();
        Some(Node::list(span, false, kept))
    }

    /// Fills `out` with the result for a span of level 0, and returns its number of ones.
    fn combine_page(&mut self, span: Span, operands: &[Operand], out: &mut [u8]) -> u64 {
        // These operators can take a list of ones straight into the result.
        let direct = matches!(self.op, Op::Or | Op::Xor);
        let laid_out =
            || operands.iter().filter(|operand| !direct || operand.listed_ones().is_none());
        let lists =
            laid_out().filter(|it| matches!(it, Operand::List { flips: [_, ..], .. })).count();
        self.scratch.resize((lists * out.len()).max(self.scratch.len()), 0);
        let mut scratch = self.scratch.chunks_mut(out.len());
        let mut pages = Few::new();
        laid_out().for_each(|operand| pages.push(operand.page(span, &mut scratch)));

        if pages.is_empty() {
            out.fill(0);
        } else {
            let ones = kernels::combine(Simd::active(), self.op, &pages, out);
            if pages.len() == operands.len() {
                return ones;
            }
        }
        let simd = Simd::active();
        for ones in operands.iter().filter_map(Operand::listed_ones) {
            // In a whole page, no offset needs a bounds check.
            match <&mut [u8; PAGE_BYTES]>::try_from(&mut *out) {
                Ok(page) => simd.run(
                    #[inline(always)]
                    || apply_ones(self.op, ones, page),
                ),
                Err(_) => simd.run(
                    #[inline(always)]
                    || apply_ones(self.op, ones, out),
                ),
            }
        }
        bits::count(out)
    }
}

/// Fills `below` with what each operand holds in one child of `span`.
#[inline]
fn descend<'a>(operands: &[Operand<'a>], span: Span, index: usize, below: &mut [Operand<'a>]) {
    for (below, operand) in below.iter_mut().zip(operands) {
        *below = operand.child(span, index);
    }
}

/// Takes a list of ones into a page, by OR or else by XOR.
#[inline(always)]
fn apply_ones(op: Op, ones: &[u32], page: &mut [u8]) {
    const BATCH: usize = 128;
    // Vectors work out the places and masks, which leaves each bit just a load and a store.
    let (mut places, mut masks) = ([0u16; BATCH], [0u8; BATCH]);
    for ones in ones.chunks(BATCH) {
        for ((place, mask), &one) in places.iter_mut().zip(&mut masks).zip(ones) {
            (*place, *mask) = ((one / 8) as u16, (0x80u32 >> (one % 8)) as u8);
        }
        let bits =
            places.iter().map(|&place| usize::from(place) % PAGE_BYTES).zip(&masks[..ones.len()]);
        match op {
            Op::Or => bits.for_each(|(place, mask)| page[place] |= mask),
            _ => bits.for_each(|(place, mask)| page[place] ^= mask),
        }
    }
}
