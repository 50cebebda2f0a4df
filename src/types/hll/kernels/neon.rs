//! 64 lanes in four NEON registers, interleaved: lane `4 i + j` is byte `i` of register `j`.
//! That is the order in which three packed bytes widen to four registers without a shuffle.

use super::vector::Lanes;
use std::arch::aarch64::*;

#[derive(Clone, Copy)]
pub struct Neon(());

#[target_feature(enable = "neon")]
pub fn enter<R>(kernel: impl FnOnce(Neon) -> R) -> R {
    kernel(Neon(()))
}

macro_rules! each {
    ($operation:ident($($vector:expr),+)) => {
        uint8x16x4_t(
            $operation($($vector.0),+),
            $operation($($vector.1),+),
            $operation($($vector.2),+),
            $operation($($vector.3),+),
        )
    };
}

/// Sets every bit of the lanes that `bits` names.
#[inline]
#[target_feature(enable = "neon")]
fn expand(bits: u64) -> uint8x16x4_t {
    let bytes = vreinterpretq_u8_u64(vdupq_n_u64(bits));
    let doubled = vzip1q_u8(bytes, bytes);
    let test = |bit: u16| vtstq_u8(doubled, vreinterpretq_u8_u16(vdupq_n_u16(0x1001 << bit)));
    uint8x16x4_t(test(0), test(1), test(2), test(3))
}

#[inline]
#[target_feature(enable = "neon")]
fn add_lanes(vector: uint8x16x4_t) -> u32 {
    let sums = vpadalq_u8(vpaddlq_u8(vector.0), vector.1);
    vaddvq_u16(vpadalq_u8(vpadalq_u8(sums, vector.2), vector.3)).into()
}

/// The running sum of 32 interleaved 16-bit lanes.
#[inline]
#[target_feature(enable = "neon")]
fn running_sum_half(start: uint16x8_t, lanes: uint8x16x4_t) -> uint16x8x4_t {
    let one = vreinterpretq_u16_u8(lanes.0);
    let two = vaddq_u16(one, vreinterpretq_u16_u8(lanes.1));
    let three = vaddq_u16(two, vreinterpretq_u16_u8(lanes.2));
    let four = vaddq_u16(three, vreinterpretq_u16_u8(lanes.3));
    let zero = vdupq_n_u16(0);
    let mut earlier = vextq_u16::<7>(start, four);
    earlier = vaddq_u16(earlier, vextq_u16::<7>(zero, earlier));
    earlier = vaddq_u16(earlier, vextq_u16::<6>(zero, earlier));
    earlier = vaddq_u16(earlier, vextq_u16::<4>(zero, earlier));
    let add = |sums| vaddq_u16(earlier, sums);
    uint16x8x4_t(add(one), add(two), add(three), add(four))
}

impl Lanes for Neon {
    type Bytes = uint8x16x4_t;

    #[inline(always)]
    fn load(self, bytes: &[u8; 64]) -> uint8x16x4_t {
        // SAFETY: `self` proves the instructions are there, and the access stays within the array.
        unsafe { vld4q_u8(bytes.as_ptr()) }
    }

    #[inline(always)]
    fn store(self, vector: uint8x16x4_t, bytes: &mut [u8; 64]) {
        // SAFETY: `self` proves the instructions are there, and the access stays within the array.
        unsafe { vst4q_u8(bytes.as_mut_ptr(), vector) }
    }

    #[inline(always)]
    fn splat(self, byte: u8) -> uint8x16x4_t {
        // SAFETY: `self` proves the instructions are there.
        unsafe {
            let bytes = vdupq_n_u8(byte);
            uint8x16x4_t(bytes, bytes, bytes, bytes)
        }
    }

    #[inline(always)]
    fn and(self, a: uint8x16x4_t, b: uint8x16x4_t) -> uint8x16x4_t {
        // SAFETY: `self` proves the instructions are there.
        unsafe { each!(vandq_u8(a, b)) }
    }

    #[inline(always)]
    fn min(self, a: uint8x16x4_t, b: uint8x16x4_t) -> uint8x16x4_t {
        // SAFETY: `self` proves the instructions are there.
        unsafe { each!(vminq_u8(a, b)) }
    }

    #[inline(always)]
    fn max(self, a: uint8x16x4_t, b: uint8x16x4_t) -> uint8x16x4_t {
        // SAFETY: `self` proves the instructions are there.
        unsafe { each!(vmaxq_u8(a, b)) }
    }

    #[inline(always)]
    fn equal(self, a: uint8x16x4_t, b: uint8x16x4_t) -> u64 {
        // SAFETY: `self` proves the instructions are there.
        unsafe {
            let same = each!(vceqq_u8(a, b));
            let nibbles =
                vsriq_n_u8::<2>(vsriq_n_u8::<1>(same.3, same.2), vsriq_n_u8::<1>(same.1, same.0));
            let doubled = vreinterpretq_u16_u8(vsriq_n_u8::<4>(nibbles, nibbles));
            vget_lane_u64::<0>(vreinterpret_u64_u8(vshrn_n_u16::<4>(doubled)))
        }
    }

    #[inline(always)]
    fn tally(self, counts: uint8x16x4_t, a: uint8x16x4_t, b: uint8x16x4_t) -> uint8x16x4_t {
        // SAFETY: `self` proves the instructions are there.
        unsafe {
            let same = each!(vceqq_u8(a, b));
            each!(vsubq_u8(counts, same))
        }
    }

    #[inline(always)]
    fn sum(self, low: uint8x16x4_t, high: uint8x16x4_t) -> u32 {
        // SAFETY: `self` proves the instructions are there.
        unsafe { add_lanes(low) + 256 * add_lanes(high) }
    }

    #[inline(always)]
    fn running_sum(self, start: u16, low: uint8x16x4_t, high: uint8x16x4_t) -> [u16; 64] {
        let mut sums = [0; 64];
        // SAFETY: `self` proves the instructions are there, and each store fills half of the array.
        unsafe {
            let first = running_sum_half(vdupq_n_u16(start), each!(vzip1q_u8(low, high)));
            let second =
                running_sum_half(vdupq_laneq_u16::<7>(first.3), each!(vzip2q_u8(low, high)));
            vst4q_u16(sums.as_mut_ptr(), first);
            vst4q_u16(sums.as_mut_ptr().add(32), second);
        }
        sums
    }

    #[inline(always)]
    fn unpack(self, packed: &[u8; 48]) -> uint8x16x4_t {
        // SAFETY: `self` proves the instructions are there, and the access stays within the array.
        unsafe {
            let uint8x16x3_t(a, b, c) = vld3q_u8(packed.as_ptr());
            let mask = vdupq_n_u8(63);
            uint8x16x4_t(
                vandq_u8(a, mask),
                vandq_u8(vsliq_n_u8::<2>(vshrq_n_u8::<6>(a), b), mask),
                vandq_u8(vsliq_n_u8::<4>(vshrq_n_u8::<4>(b), c), mask),
                vshrq_n_u8::<2>(c),
            )
        }
    }

    #[inline(always)]
    fn pack(self, registers: uint8x16x4_t, packed: &mut [u8; 48]) {
        // SAFETY: `self` proves the instructions are there, and the access stays within the array.
        unsafe {
            let uint8x16x4_t(a, b, c, d) = registers;
            let bytes = uint8x16x3_t(
                vsliq_n_u8::<6>(a, b),
                vsliq_n_u8::<4>(vshrq_n_u8::<2>(b), c),
                vsliq_n_u8::<2>(vshrq_n_u8::<4>(c), d),
            );
            vst3q_u8(packed.as_mut_ptr(), bytes);
        }
    }

    #[inline(always)]
    fn spans(self, opcodes: uint8x16x4_t, tails: u64) -> (uint8x16x4_t, uint8x16x4_t) {
        // SAFETY: `self` proves the instructions are there.
        unsafe {
            let (tails, one, six_bits) = (expand(tails), self.splat(1), self.splat(63));
            let like_zeros = each!(vcleq_u8(opcodes, six_bits));
            let like_values = each!(vtstq_u8(opcodes, self.splat(128)));
            let value_bits = self.and(like_values, self.splat(3));
            let run = self.and(opcodes, each!(vorrq_u8(like_zeros, value_bits)));
            let run = each!(vaddq_u8(run, one));
            let others = each!(vorrq_u8(like_zeros, like_values));
            let others = each!(vorrq_u8(others, tails));
            let head_bits = each!(vbicq_u8(six_bits, others));
            (each!(vbslq_u8(tails, opcodes, run)), self.and(opcodes, head_bits))
        }
    }
}
