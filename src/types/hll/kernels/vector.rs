//! The kernels, 64 bytes at a time.
//!
//! Everything here is inlined into a function compiled for one family of instructions. A closure
//! might not be, so none uses `Lanes`.
//!
//! A sparse body is read in blocks of 64 bytes without decoding it in order. Bit arithmetic on the
//! bytes that look like heads tells heads from tails. Each byte then gets a span, such that the
//! spans of an opcode's bytes add up to its run: 256 n + 1 for a head and n for its tail. A sum of
//! spans skips a block, and their running sum places each opcode in it.
#![deny(unsafe_code)]

use super::{RegisterSet, SetBits};
use crate::base::cpu;
use crate::types::hll::sparse::{self, HEAD, KIND_MASK, Place, Run, VALUE};
use crate::types::hll::{DENSE_LEN, HEADER_LEN, Histogram, REGISTERS, Registers, SketchError};

/// Operations on 64 bytes. A value of the type proves that the processor can run them.
pub trait Lanes: Copy {
    type Bytes: Copy;

    fn load(self, bytes: &[u8; 64]) -> Self::Bytes;
    fn store(self, vector: Self::Bytes, bytes: &mut [u8; 64]);
    fn splat(self, byte: u8) -> Self::Bytes;
    fn and(self, a: Self::Bytes, b: Self::Bytes) -> Self::Bytes;
    fn min(self, a: Self::Bytes, b: Self::Bytes) -> Self::Bytes;
    fn max(self, a: Self::Bytes, b: Self::Bytes) -> Self::Bytes;
    /// A bit for each lane in which `a` equals `b`.
    fn equal(self, a: Self::Bytes, b: Self::Bytes) -> u64;
    /// Adds one to each lane of `counts` in which `a` equals `b`.
    fn tally(self, counts: Self::Bytes, a: Self::Bytes, b: Self::Bytes) -> Self::Bytes;
    /// The sum of `low + 256 * high` over the lanes.
    fn sum(self, low: Self::Bytes, high: Self::Bytes) -> u32;
    /// `start` plus that sum over the lanes up to and including each.
    fn running_sum(self, start: u16, low: Self::Bytes, high: Self::Bytes) -> [u16; 64];
    /// Widens six-bit registers to bytes that compare as they do. [`Lanes::tidy`] gives their values.
    fn unpack(self, packed: &[u8; 48]) -> Self::Bytes;
    fn pack(self, registers: Self::Bytes, packed: &mut [u8; 48]);
    /// The low and the high byte of each sparse byte's span, given which of them are tails.
    fn spans(self, opcodes: Self::Bytes, tails: u64) -> (Self::Bytes, Self::Bytes);

    #[inline(always)]
    fn tidy(self, unpacked: Self::Bytes) -> Self::Bytes {
        unpacked
    }

    /// Loads fewer than 64 bytes, followed by zeros.
    #[inline(always)]
    fn load_short(self, bytes: &[u8]) -> Self::Bytes {
        let mut padded = [0; 64];
        padded[..bytes.len()].copy_from_slice(bytes);
        self.load(&padded)
    }

    #[inline(always)]
    fn to_array(self, vector: Self::Bytes) -> [u8; 64] {
        let mut bytes = [0; 64];
        self.store(vector, &mut bytes);
        bytes
    }

    /// A bit for each lane whose bits under `mask` are `pattern`.
    #[inline(always)]
    fn matching(self, vector: Self::Bytes, mask: u8, pattern: u8) -> u64 {
        self.equal(self.and(vector, self.splat(mask)), self.splat(pattern))
    }
}

#[inline(always)]
pub fn merge_dense<L: Lanes>(lanes: L, registers: &mut Registers, sketches: &[&[u8; DENSE_LEN]]) {
    // Four blocks of registers are three cache lines of each sketch.
    const PART_BYTES: usize = 4 * 48;
    let ahead = if sketches.len() == 1 { 5 * PART_BYTES } else { 2 * PART_BYTES };
    for (nth, blocks) in registers.0.as_chunks_mut().0.as_chunks_mut::<4>().0.iter_mut().enumerate()
    {
        let mut highest = [lanes.splat(0); 4];
        for sketch in sketches {
            let part = &sketch[HEADER_LEN + nth * PART_BYTES..][..PART_BYTES];
            // The processor's own prefetch stops at each page, and a sketch spans four.
            for line in 0..3 {
                cpu::prefetch(part.as_ptr().wrapping_add(ahead + 64 * line));
            }
            for (highest, packed) in highest.iter_mut().zip(part.as_chunks().0) {
                *highest = lanes.max(*highest, lanes.unpack(packed));
            }
        }
        for (block, highest) in blocks.iter_mut().zip(highest) {
            lanes.store(lanes.max(lanes.load(block), lanes.tidy(highest)), block);
        }
    }
}

#[inline(always)]
pub fn pack<L: Lanes>(lanes: L, registers: &Registers, body: &mut [u8]) {
    for (block, packed) in registers.0.as_chunks().0.iter().zip(body.as_chunks_mut().0) {
        lanes.pack(lanes.load(block), packed);
    }
}

/// Registers crowd into a dozen values above the lowest, each half as common as the one before.
/// Those are counted four to a pass, and the few that are left one by one.
#[inline(always)]
pub fn histogram<L: Lanes>(lanes: L, registers: &Registers) -> Histogram {
    const FEW: u32 = 96;
    // A lane's count is a byte.
    const BLOCKS_PER_TALLY: usize = 128;
    let blocks = registers.0.as_chunks().0;
    let zero = lanes.splat(0);

    let mut lowest = [lanes.splat(u8::MAX); 4];
    for four in blocks.as_chunks::<4>().0 {
        for nth in 0..4 {
            lowest[nth] = lanes.min(lowest[nth], lanes.load(&four[nth]));
        }
    }
    let lowest = lanes.min(lanes.min(lowest[0], lowest[1]), lanes.min(lowest[2], lowest[3]));
    let mut next = lanes.to_array(lowest).into_iter().fold(u8::MAX, u8::min);

    let mut histogram = [0; _];
    let mut uncounted = REGISTERS as u32;
    while uncounted > FEW && next <= 60 {
        let values = [
            lanes.splat(next),
            lanes.splat(next + 1),
            lanes.splat(next + 2),
            lanes.splat(next + 3),
        ];
        for part in blocks.chunks(BLOCKS_PER_TALLY) {
            let mut counts = [zero; 4];
            for block in part {
                let block = lanes.load(block);
                counts = [
                    lanes.tally(counts[0], block, values[0]),
                    lanes.tally(counts[1], block, values[1]),
                    lanes.tally(counts[2], block, values[2]),
                    lanes.tally(counts[3], block, values[3]),
                ];
            }
            for (total, counts) in histogram[usize::from(next)..].iter_mut().zip(counts) {
                let found = lanes.sum(counts, zero);
                *total += found;
                uncounted -= found;
            }
        }
        next += 4;
    }
    if uncounted > 0 {
        let floor = lanes.splat(next);
        for block in blocks {
            for lane in SetBits(lanes.equal(lanes.min(lanes.load(block), floor), floor)) {
                histogram[usize::from(block[lane])] += 1;
            }
        }
    }
    histogram
}

#[inline(always)]
pub fn differences<L: Lanes>(lanes: L, a: &Registers, b: &Registers) -> RegisterSet {
    let mut set = [0; _];
    for (word, (a, b)) in set.iter_mut().zip(a.0.as_chunks().0.iter().zip(b.0.as_chunks().0)) {
        *word = !lanes.equal(lanes.load(a), lanes.load(b));
    }
    set
}

/// Reads a sparse body block by block.
struct Scan<'a, L> {
    lanes: L,
    body: &'a [u8],
    at: usize,
    /// The sum of the spans before `at`.
    covered: usize,
    /// 1 if the byte at `at` is a tail.
    carry: u64,
}

struct Block<L: Lanes> {
    at: usize,
    /// The sum of the spans before the block.
    covered: usize,
    opcodes: L::Bytes,
    tails: u64,
    spans: (L::Bytes, L::Bytes),
}

impl<'a, L: Lanes> Scan<'a, L> {
    #[inline(always)]
    fn new(lanes: L, body: &'a [u8]) -> Self {
        Scan { lanes, body, at: 0, covered: 0, carry: 0 }
    }

    /// The next block, unless the body has ended or overrun the registers.
    #[inline(always)]
    fn next(&mut self) -> Option<Block<L>> {
        const EVEN: u64 = 0x5555_5555_5555_5555;
        let lanes = self.lanes;
        let rest = &self.body[self.at..];
        let (opcodes, len) = match rest.first_chunk() {
            Some(bytes) => (lanes.load(bytes), 64),
            None if rest.is_empty() => return None,
            None => (lanes.load_short(rest), rest.len()),
        };

        // In a streak of bytes that look like heads, every other one is, from the first. Adding
        // its first bit clears a streak, which picks out those that start on an even lane.
        let like_heads = lanes.matching(opcodes, KIND_MASK, HEAD);
        let streaks = like_heads & !self.carry;
        let starts = streaks & !(streaks << 1);
        let odd_streaks = streaks & streaks.wrapping_add(starts & EVEN);
        let heads = streaks & (odd_streaks ^ EVEN);
        let tails = heads << 1 | self.carry;
        // This is `heads >> 63`, but does not make the next block wait for the lines above.
        if like_heads != u64::MAX {
            self.carry = u64::from(like_heads.leading_ones() & 1);
        }

        let spans = lanes.spans(opcodes, tails);
        let block = Block { at: self.at, covered: self.covered, opcodes, tails, spans };
        // Each byte of padding reads as one zero register.
        self.covered += lanes.sum(spans.0, spans.1) as usize - (64 - len);
        self.at += len;
        (self.covered <= REGISTERS).then_some(block)
    }

    /// Reads what is left, and checks the whole body.
    #[inline(always)]
    fn finish(mut self) -> Result<(), SketchError> {
        while self.covered <= REGISTERS && self.next().is_some() {}
        let sound = self.covered == REGISTERS && !sparse::is_tail(self.body, self.body.len());
        if sound { Ok(()) } else { Err(SketchError::Damaged) }
    }
}

impl<L: Lanes> Block<L> {
    /// The running sum of the spans, up to and including each byte's.
    #[inline(always)]
    fn ends(&self, lanes: L) -> [u16; 64] {
        lanes.running_sum(self.covered as u16, self.spans.0, self.spans.1)
    }

    #[inline(always)]
    fn values(&self, lanes: L) -> u64 {
        lanes.matching(self.opcodes, VALUE, VALUE) & !self.tails
    }
}

#[inline(always)]
pub fn locate<L: Lanes>(
    lanes: L,
    body: &[u8],
    index: usize,
    check_all: bool,
) -> Result<Place, SketchError> {
    let mut scan = Scan::new(lanes, body);
    let block = loop {
        let block = scan.next().ok_or(SketchError::Damaged)?;
        if scan.covered > index {
            break block;
        }
    };
    if check_all {
        scan.finish()?;
    }
    let ends = block.ends(lanes);
    let (mut lane, mut first) = (0u16, block.covered as u16);
    for end in ends {
        let passed = end <= index as u16;
        lane += u16::from(passed);
        first = first.max(if passed { end } else { 0 });
    }
    let mut place = Place { at: block.at + usize::from(lane), first: first.into() };
    if block.tails >> lane & 1 == 1 {
        place.at -= 1;
        place.first -= 256 * usize::from(body[place.at] & !KIND_MASK) + 1;
    }
    Ok(place)
}

#[inline(always)]
pub fn merge_sparse<L: Lanes>(
    lanes: L,
    registers: &mut Registers,
    body: &[u8],
) -> Result<(), SketchError> {
    let mut scan = Scan::new(lanes, body);
    // Decoding is a long chain of vector steps, and the loops over values end unpredictably. In
    // batches, the chains overlap instead of starting after each misprediction.
    let mut batch = [(0, [0; 64], 0, 0); 8];
    loop {
        let mut filled = 0;
        for slot in &mut batch {
            let Some(block) = scan.next() else { break };
            let values = block.values(lanes);
            let longer = values & !lanes.matching(block.opcodes, 3, 0);
            *slot = (block.at, block.ends(lanes), values, longer);
            filled += 1;
        }
        for (at, ends, values, longer) in &batch[..filled] {
            let opcodes = &body[*at..];
            let mut raise = |lane: usize, back: usize| {
                // A body that ends in a head can overrun by one before `finish` refuses it.
                let register = &mut registers.0[(usize::from(ends[lane]) - back) % REGISTERS];
                *register = Run::of_value(opcodes[lane]).value.max(*register);
            };
            // Most runs are of one register, so the last of each is done with no inner loop.
            SetBits(*values).for_each(|lane| raise(lane, 1));
            for lane in SetBits(*longer) {
                let len = Run::of_value(opcodes[lane]).len;
                for back in [2, len.min(3), len] {
                    raise(lane, back);
                }
            }
        }
        if filled < batch.len() {
            return scan.finish();
        }
    }
}

#[inline(always)]
pub fn sparse_histogram<L: Lanes>(lanes: L, body: &[u8]) -> Result<Histogram, SketchError> {
    let mut histogram = [0; _];
    // Fifteen in sixteen values are one of the first four, and nearly all stand alone.
    let mut common = [0; 4];
    let mut scan = Scan::new(lanes, body);
    while let Some(block) = scan.next() {
        let mut values = block.values(lanes);
        for (value, count) in (1..).zip(&mut common) {
            let opcode = lanes.splat(sparse::value_opcode(value, 1));
            let found = lanes.equal(block.opcodes, opcode) & values;
            *count += found.count_ones();
            values ^= found;
        }
        for lane in SetBits(values) {
            let run = Run::of_value(body[block.at + lane]);
            histogram[usize::from(run.value)] += run.len as u32;
        }
    }
    scan.finish()?;
    for (total, count) in histogram[1..].iter_mut().zip(common) {
        *total += count;
    }
    histogram[0] = REGISTERS as u32 - histogram.iter().sum::<u32>();
    Ok(histogram)
}
