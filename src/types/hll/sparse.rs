//! The sparse body: the registers in order, as runs.
//!
//! | Opcode | Meaning |
//! | --- | --- |
//! | `00nnnnnn` | n + 1 zeros |
//! | `01nnnnnn nnnnnnnn` | n + 1 zeros; these two bytes are called its head and its tail |
//! | `1vvvvvnn` | n + 1 registers of value v + 1 |
//!
//! A body is sound if it ends with a whole opcode and its runs add up to the number of registers.
//!
//! The same registers have many spellings, and clients see the spelling. Redis's depends on the
//! order of the writes: each splits one run and then joins equal values nearby, nowhere else.
//! [`raise`] makes the same edits, and [`raise_all`] is a series of them.

use super::{Buffer, HEADER_LEN, Observation, Registers, kernels, mark_stale};
use crate::base::cpu::Simd;

pub const KIND_MASK: u8 = 0xc0;
pub const HEAD: u8 = 0x40;
pub const VALUE: u8 = 0x80;
const MAX_SHORT_ZEROS: usize = 64;
const MAX_VALUE: u8 = 32;
const MAX_VALUE_RUN: usize = 4;
/// How many joins or moves follow a write, starting at the opcode before it.
const JOIN_STEPS: usize = 5;

/// A decoded opcode.
#[derive(Clone, Copy)]
pub struct Run {
    pub value: u8,
    pub len: usize,
    pub bytes: usize,
}

impl Run {
    /// The opcode that starts at `at`, if all of it is there.
    #[inline]
    pub fn read(body: &[u8], at: usize) -> Option<Run> {
        let byte = *body.get(at)?;
        let low_bits = usize::from(byte & !KIND_MASK);
        Some(match byte {
            VALUE.. => Run::of_value(byte),
            HEAD.. => {
                let tail = usize::from(*body.get(at + 1)?);
                Run { value: 0, len: (low_bits << 8 | tail) + 1, bytes: 2 }
            }
            _ => Run { value: 0, len: low_bits + 1, bytes: 1 },
        })
    }

    #[inline]
    pub fn of_value(opcode: u8) -> Run {
        Run { value: (opcode >> 2 & 31) + 1, len: usize::from(opcode & 3) + 1, bytes: 1 }
    }
}

#[inline]
pub fn value_opcode(value: u8, len: usize) -> u8 {
    VALUE | (value - 1) << 2 | (len - 1) as u8
}

/// Where a run is: the offset of its opcode in the body, and its first register.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub at: usize,
    pub first: usize,
}

/// Whether offset `at` is that of a tail. A byte that does not look like a head ends an opcode,
/// and those that follow it and do look like one are heads and tails by turns.
#[inline]
pub fn is_tail(body: &[u8], at: usize) -> bool {
    body[..at].iter().rev().take_while(|byte| *byte & KIND_MASK == HEAD).count() % 2 == 1
}

/// The run before the opcode at `at`, unless it is of zeros.
#[inline]
fn value_before(body: &[u8], at: usize) -> Option<Run> {
    let previous = at.checked_sub(1)?;
    (body[previous] >= VALUE && !is_tail(body, previous)).then(|| Run::of_value(body[previous]))
}

/// The runs of a body, up to the last whole opcode.
pub fn runs(body: &[u8]) -> impl Iterator<Item = (Place, Run)> {
    let mut next = Place::default();
    std::iter::from_fn(move || {
        let (place, run) = (next, Run::read(body, next.at)?);
        next = Place { at: place.at + run.bytes, first: place.first + run.len };
        Some((place, run))
    })
}

pub fn describe(body: &[u8]) -> String {
    let words = runs(body).map(|(_, run)| match run {
        Run { value: 0, len, bytes: 1 } => format!("z:{len}"),
        Run { value: 0, len, .. } => format!("Z:{len}"),
        Run { value, len, .. } => format!("v:{value},{len}"),
    });
    words.collect::<Vec<_>>().join(" ")
}

/// The up to five bytes that replace a run, the first in the low byte.
#[derive(Default)]
struct Opcodes {
    word: u64,
    len: usize,
}

impl Opcodes {
    #[inline]
    fn push(&mut self, value: u8, run_len: usize) {
        let Some(n) = run_len.checked_sub(1) else { return };
        let (opcode, bytes) = if value != 0 {
            (value_opcode(value, run_len).into(), 1)
        } else if run_len <= MAX_SHORT_ZEROS {
            (n as u16, 1)
        } else {
            (u16::from(HEAD) | (n as u16).swap_bytes(), 2)
        };
        self.word |= u64::from(opcode) << (8 * self.len);
        self.len += bytes;
    }
}

pub enum Raise {
    Unchanged,
    Changed,
    /// The register must rise, but the result has no sparse form within the limit.
    NeedsDense,
}

/// Raises a register of a sound sketch, given the run that holds it.
#[inline]
pub fn raise(sketch: &mut impl Buffer, place: Place, seen: Observation, max_bytes: usize) -> Raise {
    let old_len = sketch.bytes().len();
    let run = Run::read(&sketch.bytes()[HEADER_LEN..], place.at).expect("a place is an opcode's");
    if run.value >= seen.rank {
        return Raise::Unchanged;
    }
    if seen.rank > MAX_VALUE {
        return Raise::NeedsDense;
    }
    let before = seen.index - place.first;
    let mut opcodes = Opcodes::default();
    opcodes.push(run.value, before);
    opcodes.push(seen.rank, 1);
    opcodes.push(run.value, run.len - before - 1);

    // The limit applies before values are joined, and only to growth.
    let split_len = old_len - run.bytes + opcodes.len;
    if split_len > old_len.max(max_bytes) {
        return Raise::NeedsDense;
    }
    let bytes = sketch.resize(split_len.max(old_len));
    mark_stale(bytes);
    let at = HEADER_LEN + place.at;
    if split_len != old_len {
        bytes.copy_within(at + run.bytes..old_len, at + opcodes.len);
    }
    bytes[at..at + opcodes.len].copy_from_slice(&opcodes.word.to_le_bytes()[..opcodes.len]);
    let new_len = HEADER_LEN + join_values(&mut bytes[HEADER_LEN..split_len], place.at);
    if new_len != bytes.len() {
        sketch.resize(new_len);
    }
    Raise::Changed
}

/// Joins neighbouring runs of one value around an edit, and returns the body's new length.
#[inline]
fn join_values(mut body: &mut [u8], edited_at: usize) -> usize {
    let (mut at, steps) = match value_before(body, edited_at) {
        Some(_) => (edited_at - 1, JOIN_STEPS),
        None => (edited_at, JOIN_STEPS - usize::from(edited_at > 0)),
    };
    for _ in 0..steps {
        let Some(&[left, right]) = body.get(at..at + 2) else { break };
        // One test with no short circuit: it rarely holds, but its parts are unpredictable.
        let same_value = (left & right >= VALUE) & (left >> 2 == right >> 2);
        if same_value & (usize::from((left & 3) + (right & 3)) + 2 <= MAX_VALUE_RUN) {
            body[at] = left + (right & 3) + 1;
            body.copy_within(at + 2.., at + 1);
            body = body.split_last_mut().expect("two opcodes were there").1;
        } else {
            at += 1 + usize::from(left & KIND_MASK == HEAD);
        }
    }
    body.len()
}

/// The sketch after each of its registers is raised to `union`'s, in order, or `None` if one of
/// those steps needs the dense form. The sketch is sound, and no register is above `union`'s.
///
/// The old body is copied in just ahead of the edits, so that each moves only a few bytes.
pub fn raise_all(simd: Simd, old: &[u8], union: &Registers, max_bytes: usize) -> Option<Vec<u8>> {
    const LOOKAHEAD: usize = 2 * (JOIN_STEPS + 2);
    let (header, mut rest) = old.split_at(HEADER_LEN);
    let mut held = Registers::new();
    kernels::merge_sparse(simd, &mut held, rest).expect("the sketch is sound");
    let mut sketch = Vec::with_capacity(4096);
    sketch.extend_from_slice(header);

    let mut place = Place::default();
    for index in kernels::differences(simd, &held, union) {
        loop {
            if sketch.len() < HEADER_LEN + place.at + LOOKAHEAD && !rest.is_empty() {
                sketch.extend_from_slice(rest.split_off(..rest.len().min(2 * LOOKAHEAD))?);
            }
            let run = Run::read(&sketch[HEADER_LEN..], place.at).expect("the sketch is sound");
            if index < place.first + run.len {
                break;
            }
            place = Place { at: place.at + run.bytes, first: place.first + run.len };
        }
        // The edit may join its run to a value before it, so the next search starts there.
        let resume = value_before(&sketch[HEADER_LEN..], place.at)
            .map_or(place, |run| Place { at: place.at - 1, first: place.first - run.len });
        let seen = Observation { index, rank: union.0[index] };
        let room = max_bytes.saturating_sub(rest.len());
        if let Raise::NeedsDense = raise(&mut sketch, place, seen, room) {
            return None;
        }
        place = resume;
    }
    sketch.extend_from_slice(rest);
    Some(sketch)
}
