//! Comparing and copying short byte strings. Most keys and values are so short that a call to
//! `memcmp` or `memcpy` costs more than the work; two overlapping loads cover them instead.
#![allow(unsafe_code)]

#[inline(always)]
pub fn equal(a: &[u8], b: &[u8]) -> bool {
    #[inline(always)]
    fn ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        (a.first_chunk::<N>() == b.first_chunk()) & (a.last_chunk::<N>() == b.last_chunk())
    }
    match a.len() {
        len if len != b.len() => false,
        8..=16 => ends::<8>(a, b),
        4..8 => ends::<4>(a, b),
        2..4 => ends::<2>(a, b),
        17..=32 => ends::<16>(a, b),
        _ => a == b,
    }
}

/// # Safety
/// `to` has room for `bytes`, and does not overlap them.
#[inline(always)]
pub unsafe fn copy(bytes: &[u8], to: *mut u8) {
    let (from, len) = (bytes.as_ptr(), bytes.len());
    // SAFETY: each call copies `n` bytes from both ends of the `len` bytes, with `n <= len`.
    let ends = |n: usize| unsafe {
        to.copy_from_nonoverlapping(from, n);
        to.add(len - n).copy_from_nonoverlapping(from.add(len - n), n);
    };
    match len {
        // SAFETY: the caller's promise.
        33.. => unsafe { to.copy_from_nonoverlapping(from, len) },
        16.. => ends(16),
        8.. => ends(8),
        4.. => ends(4),
        2.. => ends(2),
        1 => ends(1),
        0 => {}
    }
}

/// Appends a few parts with one check of the room. Reserving for all of them at once also keeps
/// a short last part from doubling a huge buffer.
#[inline(always)]
pub fn append<const N: usize>(out: &mut Vec<u8>, parts: [&[u8]; N]) {
    let total = parts.iter().fold(0usize, |total, part| total.saturating_add(part.len()));
    out.reserve(total);
    let (start, mut len) = (out.as_mut_ptr(), out.len());
    // SAFETY: the room was just reserved, and is filled before the length covers it.
    unsafe {
        for part in parts {
            copy(part, start.add(len));
            len += part.len();
        }
        out.set_len(len);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_length_is_copied_and_compared_whole() {
        for len in 0..70 {
            let bytes: Vec<u8> = (1..=len).collect();
            let mut out = vec![0];
            append(&mut out, [&bytes, b"end"]);
            assert_eq!(out, [&[0], &bytes[..], b"end"].concat());
            assert!(equal(&bytes, &out[1..=len.into()]) && !equal(&bytes, &out));
            for at in 0..bytes.len() {
                let mut other = bytes.clone();
                other[at] = 0;
                assert!(!equal(&bytes, &other), "byte {at} of {len}");
            }
        }
    }
}
