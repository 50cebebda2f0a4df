//! 64 lanes in one AVX-512 register.

use super::vector::Lanes;
use std::arch::x86_64::*;

#[derive(Clone, Copy)]
pub struct Avx512(());

#[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512vbmi,bmi1,bmi2,lzcnt,popcnt")]
pub fn enter<R>(kernel: impl FnOnce(Avx512) -> R) -> R {
    kernel(Avx512(()))
}

const PACKED_LANES: u64 = (1 << 48) - 1;
/// Gives each eight lanes the six bytes that hold their registers.
const SPREAD: [u8; 64] = regroup(8, 6);
/// Takes the low three bytes of every four.
const GATHER: [u8; 64] = regroup(3, 4);

/// A permutation that starts each group of `to` lanes at the next group of `from`.
const fn regroup(to: u8, from: u8) -> [u8; 64] {
    let mut indexes = [0; 64];
    let mut lane = 0;
    while lane < 64 {
        indexes[lane as usize] = lane / to * from + lane % to;
        lane += 1;
    }
    indexes
}

#[inline]
#[target_feature(enable = "avx512f,avx512bw")]
fn running_sum_half(low: __m256i, high: __m256i) -> __m512i {
    let high = _mm512_slli_epi16::<8>(_mm512_cvtepu8_epi16(high));
    let mut sums = _mm512_or_si512(_mm512_cvtepu8_epi16(low), high);
    sums = _mm512_add_epi16(sums, _mm512_bslli_epi128::<2>(sums));
    sums = _mm512_add_epi16(sums, _mm512_bslli_epi128::<4>(sums));
    sums = _mm512_add_epi16(sums, _mm512_bslli_epi128::<8>(sums));
    // Each group of eight is done. Add the total of the group before, then of the two before that.
    for last_of_earlier in
        [[[0; 8], [7; 8], [15; 8], [23; 8]], [[0; 8], [0; 8], [7; 8], [15u16; 8]]]
    {
        // SAFETY: any 64 bytes are a vector.
        let earlier = unsafe { _mm512_loadu_si512(last_of_earlier.as_ptr().cast()) };
        let present = _mm512_test_epi16_mask(earlier, earlier);
        sums = _mm512_add_epi16(sums, _mm512_maskz_permutexvar_epi16(present, earlier, sums));
    }
    sums
}

impl Lanes for Avx512 {
    type Bytes = __m512i;

    #[inline(always)]
    fn load(self, bytes: &[u8; 64]) -> __m512i {
        // SAFETY: `self` proves the instructions are there, and the access stays within the array.
        unsafe { _mm512_loadu_si512(bytes.as_ptr().cast()) }
    }

    #[inline(always)]
    fn load_short(self, bytes: &[u8]) -> __m512i {
        // SAFETY: `self` proves the instructions are there, and the mask covers only the slice.
        unsafe {
            let present = _bzhi_u64(u64::MAX, bytes.len().min(64) as u32);
            _mm512_maskz_loadu_epi8(present, bytes.as_ptr().cast())
        }
    }

    #[inline(always)]
    fn store(self, vector: __m512i, bytes: &mut [u8; 64]) {
        // SAFETY: `self` proves the instructions are there, and the access stays within the array.
        unsafe { _mm512_storeu_si512(bytes.as_mut_ptr().cast(), vector) }
    }

    #[inline(always)]
    fn splat(self, byte: u8) -> __m512i {
        // SAFETY: `self` proves the instructions are there.
        unsafe { _mm512_set1_epi8(byte as i8) }
    }

    #[inline(always)]
    fn and(self, a: __m512i, b: __m512i) -> __m512i {
        // SAFETY: `self` proves the instructions are there.
        unsafe { _mm512_and_si512(a, b) }
    }

    #[inline(always)]
    fn min(self, a: __m512i, b: __m512i) -> __m512i {
        // SAFETY: `self` proves the instructions are there.
        unsafe { _mm512_min_epu8(a, b) }
    }

    #[inline(always)]
    fn max(self, a: __m512i, b: __m512i) -> __m512i {
        // SAFETY: `self` proves the instructions are there.
        unsafe { _mm512_max_epu8(a, b) }
    }

    #[inline(always)]
    fn equal(self, a: __m512i, b: __m512i) -> u64 {
        // SAFETY: `self` proves the instructions are there.
        unsafe { _mm512_cmpeq_epi8_mask(a, b) }
    }

    #[inline(always)]
    fn tally(self, counts: __m512i, a: __m512i, b: __m512i) -> __m512i {
        // SAFETY: `self` proves the instructions are there.
        unsafe { _mm512_mask_add_epi8(counts, self.equal(a, b), counts, self.splat(1)) }
    }

    #[inline(always)]
    fn sum(self, low: __m512i, high: __m512i) -> u32 {
        // SAFETY: `self` proves the instructions are there.
        unsafe {
            let zero = _mm512_setzero_si512();
            let high = _mm512_slli_epi64::<8>(_mm512_sad_epu8(high, zero));
            _mm512_reduce_add_epi64(_mm512_add_epi64(_mm512_sad_epu8(low, zero), high)) as u32
        }
    }

    #[inline(always)]
    fn running_sum(self, start: u16, low: __m512i, high: __m512i) -> [u16; 64] {
        // SAFETY: `self` proves the instructions are there, and any bytes are integers.
        unsafe {
            let first = running_sum_half(_mm512_castsi512_si256(low), _mm512_castsi512_si256(high));
            let first = _mm512_add_epi16(first, _mm512_set1_epi16(start as i16));
            let second = running_sum_half(
                _mm512_extracti64x4_epi64::<1>(low),
                _mm512_extracti64x4_epi64::<1>(high),
            );
            let carried = _mm512_permutexvar_epi16(_mm512_set1_epi16(31), first);
            std::mem::transmute::<[__m512i; 2], [u16; 64]>([
                first,
                _mm512_add_epi16(second, carried),
            ])
        }
    }

    #[inline(always)]
    fn unpack(self, packed: &[u8; 48]) -> __m512i {
        // SAFETY: `self` proves the instructions are there, and the mask covers only the array.
        unsafe {
            let packed = _mm512_maskz_loadu_epi8(PACKED_LANES, packed.as_ptr().cast());
            let spread = _mm512_permutexvar_epi8(self.load(&SPREAD), packed);
            // Each register lands in the top of its byte, above two bits of its neighbour.
            let shifts = _mm512_set1_epi64(i64::from_le_bytes([62, 4, 10, 16, 22, 28, 34, 40]));
            _mm512_multishift_epi64_epi8(shifts, spread)
        }
    }

    #[inline(always)]
    fn tidy(self, unpacked: __m512i) -> __m512i {
        // SAFETY: `self` proves the instructions are there.
        unsafe { self.and(_mm512_srli_epi16::<2>(unpacked), self.splat(63)) }
    }

    #[inline(always)]
    fn pack(self, registers: __m512i, packed: &mut [u8; 48]) {
        // SAFETY: `self` proves the instructions are there, and the mask covers only the array.
        unsafe {
            let twos = _mm512_maddubs_epi16(registers, _mm512_set1_epi16(1 | 64 << 8));
            let fours = _mm512_madd_epi16(twos, _mm512_set1_epi32(1 | 4096 << 16));
            let gathered = _mm512_permutexvar_epi8(self.load(&GATHER), fours);
            _mm512_mask_storeu_epi8(packed.as_mut_ptr().cast(), PACKED_LANES, gathered);
        }
    }

    #[inline(always)]
    fn spans(self, opcodes: __m512i, tails: u64) -> (__m512i, __m512i) {
        // SAFETY: `self` proves the instructions are there.
        unsafe {
            let like_heads = _mm512_cmpgt_epi8_mask(opcodes, self.splat(63));
            let like_values = _mm512_movepi8_mask(opcodes);
            let run = _mm512_maskz_mov_epi8(!like_heads, opcodes);
            let run = _mm512_mask_mov_epi8(run, like_values, self.and(opcodes, self.splat(3)));
            let low = _mm512_mask_add_epi8(opcodes, !tails, run, self.splat(1));
            (low, _mm512_maskz_sub_epi8(like_heads & !tails, opcodes, self.splat(64)))
        }
    }
}
