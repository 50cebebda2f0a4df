//! The maximum of dense sketches, taken without unpacking them.
//!
//! Six bytes hold eight registers. Two of them are the high bits of a byte, so a maximum of whole
//! bytes finds theirs. Three are whole in the 16-bit words, and three in the words that start a byte
//! earlier, so a mask isolates them. That is less than half the work of widening each to a byte.
#![deny(unsafe_code)]

use bytemuck::{Zeroable, cast, pod_read_unaligned};

use crate::types::hll::{DENSE_LEN, HEADER_LEN};

const WINDOW_BYTES: usize = 64;
const WINDOWS: usize = DENSE_LEN.div_ceil(WINDOW_BYTES);
type Words = [u16; WINDOW_BYTES / 2];

struct Masks {
    bytes: Words,
    words: Words,
    early_words: Words,
}

impl Masks {
    /// For a window that starts at this word of a group of six bytes.
    const fn from_word(first: usize) -> Masks {
        let (mut masks, mut lane) =
            (Masks { bytes: [0; _], words: [0; _], early_words: [0; _] }, 0);
        while lane < masks.words.len() {
            let word = (first + lane) % 3;
            masks.bytes[lane] = [0, 0x00fc, 0xfc00][word];
            masks.words[lane] = [0x0fc0, 0x3f00, 0x03f0][word];
            masks.early_words[lane] = [0x3f00, 0x03f0, 0x0fc0][word];
            lane += 1;
        }
        masks
    }
}

static MASKS: [Masks; 3] = [Masks::from_word(0), Masks::from_word(1), Masks::from_word(2)];

/// Where a window starts in a sketch. All but the outer two are cache lines, which those overlap.
#[inline(always)]
fn start(window: usize) -> usize {
    (window * WINDOW_BYTES).clamp(HEADER_LEN, DENSE_LEN - WINDOW_BYTES)
}

#[inline(always)]
fn words_at(sketch: &[u8; DENSE_LEN], at: usize) -> Words {
    pod_read_unaligned(&sketch[at..at + WINDOW_BYTES])
}

/// The highest registers so far, in their places: those found in a window, and in its early words.
#[derive(Clone, Copy, Zeroable)]
#[repr(align(64))]
struct Highest([Words; 2]);

/// Empty until it is first raised, which spares it a pass of zeros.
pub struct Packed(Vec<Highest>);

impl Default for Packed {
    fn default() -> Packed {
        Packed(Vec::with_capacity(WINDOWS))
    }
}

impl Packed {
    #[inline(always)]
    pub(super) fn raise(&mut self, sketches: &[&[u8; DENSE_LEN]]) {
        for window in 0..WINDOWS {
            if window == self.0.len() {
                self.0.push(Highest::zeroed());
            }
            let Highest(highest) = &mut self.0[window];
            let at = start(window);
            let masks = &MASKS[(at - HEADER_LEN) / 2 % 3];
            let [mut words, mut early_words] = *highest;
            let mut bytes: [u8; WINDOW_BYTES] = cast(words);
            for (word, mask) in words.iter_mut().zip(&masks.words) {
                *word &= mask;
            }
            for sketch in sketches {
                let (next, early) = (words_at(sketch, at), words_at(sketch, at - 1));
                for lane in 0..words.len() {
                    words[lane] = words[lane].max(next[lane] & masks.words[lane]);
                    early_words[lane] =
                        early_words[lane].max(early[lane] & masks.early_words[lane]);
                }
                let next: [u8; WINDOW_BYTES] = cast(next);
                for lane in 0..WINDOW_BYTES {
                    bytes[lane] = bytes[lane].max(next[lane]);
                }
            }
            let bytes: Words = cast(bytes);
            for lane in 0..words.len() {
                words[lane] |= bytes[lane] & masks.bytes[lane];
            }
            *highest = [words, early_words];
        }
    }

    /// Fills the body of a dense sketch.
    #[inline(always)]
    pub(super) fn write(&self, sketch: &mut [u8; DENSE_LEN]) {
        for (window, Highest([words, _])) in self.0.iter().enumerate() {
            sketch[start(window)..][..WINDOW_BYTES].copy_from_slice(bytemuck::bytes_of(words));
        }
        for (window, Highest([_, early_words])) in self.0.iter().enumerate() {
            let at = start(window) - 1;
            let mut words = words_at(sketch, at);
            for lane in 0..words.len() {
                words[lane] |= early_words[lane];
            }
            sketch[at..at + WINDOW_BYTES].copy_from_slice(bytemuck::bytes_of(&words));
        }
    }
}

const _: () = assert!(cfg!(target_endian = "little"), "the masks are for little-endian words");
