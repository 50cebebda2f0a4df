//! Bitwise operations over several strings.

use smallvec::SmallVec;

use super::chunked::spare_root;
use super::node::{PAGE_BYTES, Span};
use super::walk::{Few, Operand, Walk};
use super::{Chunked, Str, StrRef, kernels};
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

    /// Combines one or more sources into a string as long as the longest. It may use the memory
    /// of `spare`, a string that is no longer wanted.
    pub fn apply(self, sources: &[StrRef], spare: Option<Str>) -> Str {
        if let Some((flat, len)) = all_flat(sources) {
            let mut result = Str::default();
            kernels::combine(Simd::active(), self, &flat, result.resize_flat(len));
            return result;
        }

        self.prepare(sources, |mut walk, operands| {
            let (len, span) = (walk.len, Span::covering(walk.len));
            let spare = spare_root(spare, span);
            Str::from_chunked(Chunked { len, root: walk.build(span, operands, spare) })
        })
    }

    /// The number of set bits that [`Op::apply`] would give.
    pub fn count(self, sources: &[StrRef]) -> u64 {
        if let Some((flat, len)) = all_flat(sources) {
            return kernels::combine(Simd::active(), self, &flat, &mut vec![0; len]);
        }
        self.prepare(sources, |mut walk, operands| {
            let mut page = vec![0; walk.len.min(PAGE_BYTES)];
            walk.count(Span::covering(walk.len), operands, &mut page)
        })
    }

    /// Restates the job as a walk over at most [`BATCH`] sources, and gives it to `run`.
    fn prepare<R>(self, sources: &[StrRef], run: impl FnOnce(Walk, &[Operand]) -> R) -> R {
        let len = sources.iter().map(|source| source.len()).max().unwrap_or(0);
        let (mut sources, span) = (sources, Span::covering(len));
        let mut derived: SmallVec<Str, 2> = SmallVec::new();

        while sources.len() + derived.len() > BATCH {
            let (earlier, later) = sources.split_at(sources.len() + derived.len() - BATCH);
            let batch: Vec<_> =
                later.iter().copied().chain(derived.iter().map(Str::view)).collect();
            derived = self.summarise(&batch);
            sources = earlier;
        }
        let sources: Few<_> =
            sources.iter().copied().chain(derived.iter().map(Str::view)).collect();
        let mut operands: Few<_> = sources.iter().map(|&it| Operand::root(it, span)).collect();
        if self != Op::Not {
            return run(Walk::new(self, &sources, len), &operands);
        }
        // An exclusive or with ones leaves the bits past the end clear.
        operands.push(Operand::OnesBefore(len as u64 * 8).at(span));
        run(Walk::new(Op::Xor, &sources, len), &operands)
    }

    /// One or two strings that can stand in for a batch of sources other than the first.
    fn summarise(self, batch: &[StrRef]) -> SmallVec<Str, 2> {
        let fold = if matches!(self, Op::And | Op::Xor) { self } else { Op::Or };
        let mut summary = SmallVec::<Str, 2>::from_iter([fold.apply(batch, None)]);
        if self == Op::One {
            // A bit that several sources have must still be seen twice.
            let once = Op::One.apply(batch, None);
            summary.push(Op::Diff.apply(&[summary[0].view(), once.view()], None));
        }
        summary
    }
}

/// The bytes of every source and the greatest length, if all are flat.
#[inline]
fn all_flat<'a>(sources: &[StrRef<'a>]) -> Option<(Few<&'a [u8]>, usize)> {
    let (mut flat, mut len) = (Few::new(), 0);
    for source in sources {
        flat.push(source.as_flat()?);
        len = len.max(source.len());
    }
    Some((flat, len))
}
