//! Bitwise operations over several strings.
//!
//! The sources' trees are walked side by side. At each span, [`Walk::shortcut`] looks for an
//! answer that needs no bytes read: a constant, a node to share, or a short list. Failing that
//! the walk goes down a level, and at level 0 runs the vector kernel over the pages.

use smallvec::SmallVec;
use triomphe::Arc;

use super::node::{FANOUT, LIST_MAX, Node, PAGE_BYTES, Span, within};
use super::part::{Content, Part};
use super::{ALWAYS_FLAT, Chunked, Form, Piece, Str, StrRef, kernels};
use crate::base::cpu::Simd;

/// The most sources walked at once, which bounds the scratch pages and the streams in flight.
const BATCH: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    And,
    Or,
    Xor,
    /// Of exactly one source.
    Not,
    /// In the first source and in none of the others.
    Diff,
    /// In one or more of the others, and not in the first.
    Diff1,
    /// In the first and in one or more of the others.
    AndOr,
    /// In exactly one source.
    One,
}

impl Op {
    /// The result where the first source has `first`, and `set` of the `others` have a one.
    #[inline]
    pub(super) fn decide(self, first: bool, set: usize, others: usize) -> bool {
        match self {
            Op::And => first & (set == others),
            Op::Or => first | (set > 0),
            Op::Xor => first != (set % 2 == 1),
            Op::Not => !first,
            Op::Diff => first & (set == 0),
            Op::Diff1 => !first & (set > 0),
            Op::AndOr => first & (set > 0),
            Op::One => usize::from(first) + set == 1,
        }
    }

    /// Combines one or more sources into a string as long as the longest. The pages of `spare`,
    /// a string that is no longer wanted, are written over: fresh memory costs more than the work.
    pub fn apply(self, sources: &[StrRef], spare: Option<Str>) -> Str {
        let spare = match spare {
            Some(Str(Form::Chunked(chunked))) => *chunked,
            _ => Chunked::default(),
        };
        self.prepare(sources, |mut walk, operands| {
            let (len, span) = (walk.len, Span::covering(walk.len));
            let spare = if spare.span().level == span.level { spare.root } else { Node::default() };
            Str::from_chunked(Chunked { len, root: walk.build(span, operands, spare) })
        })
    }

    /// Like [`Op::apply`], without allocating, if every source is short.
    #[inline]
    pub fn apply_short(self, sources: &[StrRef]) -> Option<ShortResult> {
        let flat: SmallVec<[&[u8]; 8]> =
            sources.iter().map(|source| source.as_flat()).collect::<Option<_>>()?;
        let len = flat.iter().map(|bytes| bytes.len()).max().filter(|&len| len <= ALWAYS_FLAT)?;
        let mut result = ShortResult { bytes: [0; ALWAYS_FLAT], len, ones: 0 };
        result.ones = kernels::combine(Simd::active(), self, &flat, &mut result.bytes[..len]);
        Some(result)
    }

    /// The number of set bits that [`Op::apply`] would give.
    pub fn count(self, sources: &[StrRef]) -> u64 {
        if let Some(short) = self.apply_short(sources) {
            return short.ones;
        }
        self.prepare(sources, |mut walk, operands| {
            let mut page = vec![0; walk.len.min(PAGE_BYTES)];
            walk.count(Span::covering(walk.len), operands, &mut page)
        })
    }

    /// Restates the job as a walk over at most [`BATCH`] sources, and gives it to `run`.
    fn prepare<R>(self, sources: &[StrRef], run: impl FnOnce(Walk, &[Operand]) -> R) -> R {
        let len = sources.iter().map(|source| source.len()).max().unwrap_or(0);
        let (mut op, mut sources) = (self, sources);
        let mut derived: SmallVec<[Str; 2]> = SmallVec::new();
        if self == Op::Not {
            // An exclusive or with ones leaves the bits past the end clear.
            let mut ones = Chunked::default();
            ones.append(Piece::Ones(len));
            derived.push(Str(Form::Chunked(Box::new(ones))));
            op = Op::Xor;
        }
        while sources.len() + derived.len() > BATCH {
            let (earlier, later) = sources.split_at(sources.len() + derived.len() - BATCH);
            let batch: Vec<_> =
                later.iter().copied().chain(derived.iter().map(Str::view)).collect();
            derived = self.summarise(&batch);
            sources = earlier;
        }
        let sources: Few<_> =
            sources.iter().copied().chain(derived.iter().map(Str::view)).collect();
        let operands: Few<_> = sources.iter().map(|&source| Operand::root(source)).collect();
        run(Walk { op, sources: &sources, len, scratch: Vec::new(), events: Vec::new() }, &operands)
    }

    /// One or two strings that can stand in for a batch of sources other than the first.
    fn summarise(self, batch: &[StrRef]) -> SmallVec<[Str; 2]> {
        let fold = if matches!(self, Op::And | Op::Xor) { self } else { Op::Or };
        let mut summary = SmallVec::<[Str; 2]>::from_iter([fold.apply(batch, None)]);
        if self == Op::One {
            // A bit that several sources have must still be seen twice.
            let once = Op::One.apply(batch, None);
            summary.push(Op::Diff.apply(&[summary[0].view(), once.view()], None));
        }
        summary
    }
}

/// The result of an operation on short strings.
pub struct ShortResult {
    bytes: [u8; ALWAYS_FLAT],
    len: usize,
    ones: u64,
}

impl ShortResult {
    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

type Few<T> = SmallVec<[T; 8]>;

/// What one source holds in the span being walked.
#[derive(Clone, Copy)]
enum Operand<'a> {
    List {
        background: bool,
        flips: &'a [u32],
    },
    /// Bytes from the start of the span, then zeros.
    Bytes(&'a [u8]),
    /// A node and its level. The root of a short source is below the span, and zeros follow it.
    Node(&'a Node, u32),
}

impl<'a> Operand<'a> {
    const ZEROS: Operand<'a> = Operand::List { background: false, flips: &[] };

    fn root(source: StrRef<'a>) -> Operand<'a> {
        match source {
            StrRef::Flat([]) => Operand::ZEROS,
            StrRef::Flat(bytes) => Operand::Bytes(bytes),
            StrRef::Chunked(Chunked { root: Node::List { background: false, flips }, .. }) => {
                Operand::List { background: false, flips }
            }
            StrRef::Chunked(chunked) => Operand::Node(&chunked.root, chunked.span().level),
        }
    }

    /// Opens a node that is a list of just this span.
    #[inline]
    fn at(self, span: Span) -> Operand<'a> {
        match self {
            Operand::Node(Node::List { background, flips }, level) if level == span.level => {
                Operand::List { background: *background, flips }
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

struct Walk<'a> {
    /// Never `Not`.
    op: Op,
    sources: &'a [StrRef<'a>],
    /// The length of the result in bytes.
    len: usize,
    /// Pages in which lists are laid out for the kernel.
    scratch: Vec<u8>,
    events: Vec<u64>,
}

impl Walk<'_> {
    fn build(&mut self, span: Span, operands: &[Operand], spare: Node) -> Node {
        let operands: Few<_> = operands.iter().map(|operand| operand.at(span)).collect();
        if let Some(node) = self.shortcut(span, &operands) {
            return node;
        }
        if span.level > 0 {
            let mut spares = match spare {
                Node::Branch { children, .. } => Arc::try_unwrap(children).unwrap_or_default(),
                _ => Default::default(),
            };
            for (index, child) in spares.iter_mut().enumerate() {
                let operands: Few<_> =
                    operands.iter().map(|operand| operand.child(span, index)).collect();
                *child = self.build(span.child(index), &operands, std::mem::take(child));
            }
            return Node::branch(span, spares);
        }
        let len = self.page_len(span);
        let mut bytes = match spare {
            Node::Page { bytes, .. } if bytes.is_unique() && bytes.len() == len => bytes,
            _ => Arc::new(vec![0; len]),
        };
        let ones = self.combine_page(span, &operands, Arc::make_mut(&mut bytes).as_mut_slice());
        let mut page = Node::Page { ones, bytes };
        page.settle(span);
        page
    }

    fn count(&mut self, span: Span, operands: &[Operand], page: &mut [u8]) -> u64 {
        let operands: Few<_> = operands.iter().map(|operand| operand.at(span)).collect();
        if let Some(node) = self.shortcut(span, &operands) {
            return node.ones(span);
        }
        if span.level == 0 {
            return self.combine_page(span, &operands, &mut page[..self.page_len(span)]);
        }
        let count_child = |index| {
            let operands: Few<_> =
                operands.iter().map(|operand| operand.child(span, index)).collect();
            self.count(span.child(index), &operands, page)
        };
        (0..FANOUT).map(count_child).sum()
    }

    fn page_len(&self, span: Span) -> usize {
        PAGE_BYTES.min(self.len - span.bytes().start)
    }

    /// The result for a span, if it can be had without reading pages.
    fn shortcut(&mut self, span: Span, operands: &[Operand]) -> Option<Node> {
        // Past these lengths, sorting or probing costs more than going down or running the kernel.
        let (merge_max, probe_max) = match span.level {
            0 => (32 * operands.len(), 64),
            _ => (LIST_MAX, LIST_MAX),
        };
        let listed = operands.iter().try_fold(0, |total, operand| match operand {
            Operand::List { flips, .. } => Some(total + flips.len()),
            _ => None,
        });
        self.by_constants(span, operands)
            .or_else(|| {
                listed.filter(|&total| total <= merge_max).map(|_| self.merge(span, operands))
            })
            .or_else(|| self.probe(operands, probe_max))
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
                Some(Node::List { background: background != on_zeros, flips: flips.to_vec() })
            }
            (Operand::Node(node, level), None) if level == span.level && !on_zeros => {
                Some(node.clone())
            }
            _ => None,
        }
    }

    /// Combines lists by sorting their flips together and deciding at each offset.
    fn merge(&mut self, span: Span, operands: &[Operand]) -> Node {
        const OF_FIRST: u64 = 2;
        const CLEARS: u64 = 1;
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
        Node::list(span, background, flips)
    }

    /// Where the result lies within a short list of ones, tests just those bits.
    fn probe(&self, operands: &[Operand], probe_max: usize) -> Option<Node> {
        let bounding = match self.op {
            Op::And => operands,
            Op::Diff | Op::AndOr => &operands[..1],
            _ => return None,
        };
        let lists = bounding.iter().filter_map(|operand| match *operand {
            Operand::List { background: false, flips } if flips.len() <= probe_max => Some(flips),
            _ => None,
        });
        let (first, others) = self.sources.split_first()?;
        let mut flips = lists.min_by_key(|flips| flips.len())?.to_vec();
        flips.retain(|&flip| {
            let set = others.iter().filter(|other| other.bit(flip.into())).count();
            self.op.decide(first.bit(flip.into()), set, others.len())
        });
        flips.shrink_to_fit();
        Some(Node::List { background: false, flips })
    }

    /// Runs the kernel on a span of level 0, and returns the number of ones in `out`.
    fn combine_page(&mut self, span: Span, operands: &[Operand], out: &mut [u8]) -> u64 {
        static ZEROS: [u8; PAGE_BYTES] = [0; PAGE_BYTES];
        static ONES: [u8; PAGE_BYTES] = [0xff; PAGE_BYTES];
        let has_flips =
            |operand: &&Operand| matches!(operand, Operand::List { flips: [_, ..], .. });
        let needed = operands.iter().filter(has_flips).count() * out.len();
        self.scratch.resize(needed.max(self.scratch.len()), 0);
        let mut scratch = self.scratch.chunks_mut(out.len());
        let pages = operands.iter().map(|operand| match *operand {
            Operand::List { background, flips: [] } => {
                &(if background { &ONES } else { &ZEROS })[..]
            }
            Operand::List { background, flips } => {
                let page = scratch.next().expect("each list has a scratch page");
                let list = Part {
                    bits: span.start..span.end(),
                    content: Content::List { background, flips },
                };
                list.copy_to(span.bytes().start, page);
                page
            }
            Operand::Bytes(bytes) => bytes,
            Operand::Node(Node::Page { bytes, .. }, _) => bytes,
            Operand::Node(..) => unreachable!("a node of level 0 that is not a list is a page"),
        });
        kernels::combine(Simd::active(), self.op, &pages.collect::<Few<_>>(), out)
    }
}
