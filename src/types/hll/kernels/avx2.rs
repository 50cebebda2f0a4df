//! 64 lanes in two AVX2 registers.

use super::vector::Lanes;
use std::arch::x86_64::*;

#[derive(Clone, Copy)]
pub struct Avx2(());

#[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
pub fn enter<R>(kernel: impl FnOnce(Avx2) -> R) -> R {
    kernel(Avx2(()))
}

#[inline]
#[target_feature(enable = "avx2")]
fn unpack_half(packed: &[u8; 24]) -> __m256i {
    // Each 16 bits get the two bytes that hold two registers. The second load starts 4 bytes early.
    const SPREAD: [[u8; 16]; 2] = [
        [0, 1, 1, 2, 3, 4, 4, 5, 6, 7, 7, 8, 9, 10, 10, 11],
        [4, 5, 5, 6, 7, 8, 8, 9, 10, 11, 11, 12, 13, 14, 14, 15],
    ];
    // SAFETY: both loads of 16 bytes stay within the array.
    let loaded =
        unsafe { _mm256_loadu2_m128i(packed.as_ptr().add(8).cast(), packed.as_ptr().cast()) };
    let twos = _mm256_shuffle_epi8(loaded, bytemuck::cast(SPREAD));
    let twos = _mm256_blend_epi16::<0xaa>(twos, _mm256_srli_epi16::<4>(twos));
    let seconds = _mm256_and_si256(_mm256_slli_epi16::<2>(twos), _mm256_set1_epi16(63 << 8));
    _mm256_or_si256(_mm256_and_si256(twos, _mm256_set1_epi16(63)), seconds)
}

#[inline]
#[target_feature(enable = "avx2")]
fn pack_half(registers: __m256i, packed: &mut [u8]) {
    const GATHER: [u8; 16] = [0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, 0, 0, 0, 0];
    let twos = _mm256_maddubs_epi16(registers, _mm256_set1_epi16(1 | 64 << 8));
    let fours = _mm256_madd_epi16(twos, _mm256_set1_epi32(1 | 4096 << 16));
    let gathered = _mm256_shuffle_epi8(fours, bytemuck::cast([GATHER; 2]));
    let joined = _mm256_permutevar8x32_epi32(gathered, _mm256_setr_epi32(0, 1, 2, 4, 5, 6, 0, 0));
    packed.copy_from_slice(&bytemuck::bytes_of(&joined)[..24]);
}

#[inline]
#[target_feature(enable = "avx2")]
fn spans_half(opcodes: __m256i, tails: u32) -> (__m256i, __m256i) {
    const BYTE_OF_LANE: [[u8; 8]; 4] = [[0; 8], [1; 8], [2; 8], [3; 8]];
    let bit_of_lane = _mm256_set1_epi64x(0x8040_2010_0804_0201_u64 as i64);
    let tails = _mm256_shuffle_epi8(_mm256_set1_epi32(tails as i32), bytemuck::cast(BYTE_OF_LANE));
    let tails = _mm256_cmpeq_epi8(_mm256_and_si256(tails, bit_of_lane), bit_of_lane);

    let like_heads = _mm256_cmpgt_epi8(opcodes, _mm256_set1_epi8(63));
    let value_run = _mm256_and_si256(opcodes, _mm256_set1_epi8(3));
    let run = _mm256_blendv_epi8(_mm256_andnot_si256(like_heads, opcodes), value_run, opcodes);
    let low = _mm256_blendv_epi8(_mm256_add_epi8(run, _mm256_set1_epi8(1)), opcodes, tails);
    let heads = _mm256_andnot_si256(tails, like_heads);
    (low, _mm256_and_si256(heads, _mm256_and_si256(opcodes, _mm256_set1_epi8(63))))
}

/// Every lane of `carried` holds the sum so far.
#[inline]
#[target_feature(enable = "avx2")]
fn running_sum_half(carried: &mut __m256i, low: __m256i, high: __m256i) -> [__m256i; 2] {
    // Interleaving works within each 128 bits, so the middle quarters change places first.
    let low = _mm256_permute4x64_epi64::<0b11_01_10_00>(low);
    let high = _mm256_permute4x64_epi64::<0b11_01_10_00>(high);
    let mut parts = [_mm256_unpacklo_epi8(low, high), _mm256_unpackhi_epi8(low, high)];
    for sums in &mut parts {
        *sums = _mm256_add_epi16(*sums, _mm256_bslli_epi128::<2>(*sums));
        *sums = _mm256_add_epi16(*sums, _mm256_bslli_epi128::<4>(*sums));
        *sums = _mm256_add_epi16(*sums, _mm256_bslli_epi128::<8>(*sums));
        let totals = _mm256_shuffle_epi8(*sums, _mm256_set1_epi16(15 << 8 | 14));
        let swapped = _mm256_permute2x128_si256::<0x01>(totals, totals);
        let earlier = _mm256_blend_epi32::<0xf0>(_mm256_setzero_si256(), swapped);
        *sums = _mm256_add_epi16(_mm256_add_epi16(*sums, earlier), *carried);
        *carried = _mm256_add_epi16(*carried, _mm256_add_epi16(totals, swapped));
    }
    parts
}

impl Lanes for Avx2 {
    type Bytes = [__m256i; 2];

    #[inline(always)]
    fn load(self, bytes: &[u8; 64]) -> [__m256i; 2] {
        // SAFETY: `self` proves the instructions are there, and the access stays within the array.
        unsafe { bytes.as_ptr().cast::<[__m256i; 2]>().read_unaligned() }
    }

    #[inline(always)]
    fn store(self, vector: [__m256i; 2], bytes: &mut [u8; 64]) {
        // SAFETY: `self` proves the instructions are there, and the access stays within the array.
        unsafe { bytes.as_mut_ptr().cast::<[__m256i; 2]>().write_unaligned(vector) }
    }

    #[inline(always)]
    fn splat(self, byte: u8) -> [__m256i; 2] {
        // SAFETY: `self` proves the instructions are there.
        unsafe { [_mm256_set1_epi8(byte as i8); 2] }
    }

    #[inline(always)]
    fn and(self, a: [__m256i; 2], b: [__m256i; 2]) -> [__m256i; 2] {
        // SAFETY: `self` proves the instructions are there.
        unsafe { [_mm256_and_si256(a[0], b[0]), _mm256_and_si256(a[1], b[1])] }
    }

    #[inline(always)]
    fn min(self, a: [__m256i; 2], b: [__m256i; 2]) -> [__m256i; 2] {
        // SAFETY: `self` proves the instructions are there.
        unsafe { [_mm256_min_epu8(a[0], b[0]), _mm256_min_epu8(a[1], b[1])] }
    }

    #[inline(always)]
    fn max(self, a: [__m256i; 2], b: [__m256i; 2]) -> [__m256i; 2] {
        // SAFETY: `self` proves the instructions are there.
        unsafe { [_mm256_max_epu8(a[0], b[0]), _mm256_max_epu8(a[1], b[1])] }
    }

    #[inline(always)]
    fn equal(self, a: [__m256i; 2], b: [__m256i; 2]) -> u64 {
        // SAFETY: `self` proves the instructions are there.
        unsafe {
            let low = _mm256_movemask_epi8(_mm256_cmpeq_epi8(a[0], b[0])) as u32;
            let high = _mm256_movemask_epi8(_mm256_cmpeq_epi8(a[1], b[1])) as u32;
            u64::from(low) | u64::from(high) << 32
        }
    }

    #[inline(always)]
    fn tally(self, counts: [__m256i; 2], a: [__m256i; 2], b: [__m256i; 2]) -> [__m256i; 2] {
        // SAFETY: `self` proves the instructions are there.
        unsafe {
            [
                _mm256_sub_epi8(counts[0], _mm256_cmpeq_epi8(a[0], b[0])),
                _mm256_sub_epi8(counts[1], _mm256_cmpeq_epi8(a[1], b[1])),
            ]
        }
    }

    #[inline(always)]
    fn sum(self, low: [__m256i; 2], high: [__m256i; 2]) -> u32 {
        // SAFETY: `self` proves the instructions are there.
        unsafe {
            let zero = _mm256_setzero_si256();
            let low =
                _mm256_add_epi64(_mm256_sad_epu8(low[0], zero), _mm256_sad_epu8(low[1], zero));
            let high =
                _mm256_add_epi64(_mm256_sad_epu8(high[0], zero), _mm256_sad_epu8(high[1], zero));
            let four = _mm256_add_epi64(low, _mm256_slli_epi64::<8>(high));
            let two =
                _mm_add_epi64(_mm256_castsi256_si128(four), _mm256_extracti128_si256::<1>(four));
            _mm_cvtsi128_si32(_mm_add_epi64(two, _mm_unpackhi_epi64(two, two))) as u32
        }
    }

    #[inline(always)]
    fn running_sum(self, start: u16, low: [__m256i; 2], high: [__m256i; 2]) -> [u16; 64] {
        // SAFETY: `self` proves the instructions are there.
        unsafe {
            let mut carried = _mm256_set1_epi16(start as i16);
            let first = running_sum_half(&mut carried, low[0], high[0]);
            bytemuck::cast([first, running_sum_half(&mut carried, low[1], high[1])])
        }
    }

    #[inline(always)]
    fn unpack(self, packed: &[u8; 48]) -> [__m256i; 2] {
        // SAFETY: `self` proves the instructions are there.
        unsafe {
            let halves = packed.as_chunks().0;
            [unpack_half(&halves[0]), unpack_half(&halves[1])]
        }
    }

    #[inline(always)]
    fn pack(self, registers: [__m256i; 2], packed: &mut [u8; 48]) {
        // SAFETY: `self` proves the instructions are there.
        unsafe {
            pack_half(registers[0], &mut packed[..24]);
            pack_half(registers[1], &mut packed[24..]);
        }
    }

    #[inline(always)]
    fn spans(self, opcodes: [__m256i; 2], tails: u64) -> ([__m256i; 2], [__m256i; 2]) {
        // SAFETY: `self` proves the instructions are there.
        unsafe {
            let first = spans_half(opcodes[0], tails as u32);
            let second = spans_half(opcodes[1], (tails >> 32) as u32);
            ([first.0, second.0], [first.1, second.1])
        }
    }
}
