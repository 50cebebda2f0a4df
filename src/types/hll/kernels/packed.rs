//! The maximum of several dense bodies, taken without unpacking them.
//!
//! Six bytes hold eight registers. Read as three 16-bit words, they have two whole registers in
//! each; the other two are whole in the words that start a byte earlier. So three masks isolate
//! them all, and a register costs less than half of what widening it to a byte does.
#![deny(unsafe_code)]

use crate::types::hll::dense::BODY_LEN;
use crate::types::hll::{DENSE_LEN, HEADER_LEN};

const LANES: usize = 32;
type Words = [u16; LANES];

/// By word of the six bytes: its low register, its high one, and the one in the earlier word.
const MASKS: [[u16; 3]; 3] =
    [[0x003f, 0x0fc0, 0], [0x00fc, 0x3f00, 0x03f0], [0x03f0, 0xfc00, 0x0fc0]];

/// The same for each lane, which repeats after three vectors.
static LANE_MASKS: [[Words; 3]; 3] = {
    let (mut masks, mut word) = ([[[0; LANES]; 3]; 3], 0);
    while word < 3 * LANES * 3 {
        let (which, at) = (word % 3, word / 3);
        masks[at / LANES][which][at % LANES] = MASKS[at % 3][which];
        word += 1;
    }
    masks
};

#[inline(always)]
fn raise(highest: &mut Words, sketch: &[u8; DENSE_LEN], at: usize, mask: &Words) {
    let words: Words = bytemuck::pod_read_unaligned(&sketch[at..at + 2 * LANES]);
    for lane in 0..LANES {
        highest[lane] = highest[lane].max(u16::from_le(words[lane]) & mask[lane]);
    }
}

/// Fills a dense body with the highest registers of `sketches`.
#[inline(always)]
pub fn highest(sketches: &[&[u8; DENSE_LEN]], body: &mut [u8; BODY_LEN]) {
    let mut earlier = [0; BODY_LEN + 1];
    for (nth, out) in body.as_chunks_mut::<{ 2 * LANES }>().0.iter_mut().enumerate() {
        let (at, masks) = (HEADER_LEN + nth * 2 * LANES, &LANE_MASKS[nth % 3]);
        let [mut low, mut high, mut early] = [[0; LANES]; 3];
        for sketch in sketches {
            crate::base::cpu::prefetch(sketch.as_ptr().wrapping_add(at + 512));
            raise(&mut low, sketch, at, &masks[0]);
            raise(&mut high, sketch, at, &masks[1]);
            raise(&mut early, sketch, at - 1, &masks[2]);
        }
        for lane in 0..LANES {
            (low[lane], early[lane]) = ((low[lane] | high[lane]).to_le(), early[lane].to_le());
        }
        *out = bytemuck::cast(low);
        earlier[at - HEADER_LEN..][..2 * LANES].copy_from_slice(bytemuck::bytes_of(&early));
    }
    for at in 0..BODY_LEN {
        body[at] |= earlier[at + 1];
    }
}
