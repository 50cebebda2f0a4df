//! Integers of any width at any bit offset, as `BITFIELD` sees them: big-endian and in two's
//! complement.

use super::{StrMut, StrRef};

/// What becomes of a value that its field cannot hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Overflow {
    #[default]
    Wrap,
    /// The nearer bound takes its place.
    Saturate,
    Fail,
}

/// A width and a signedness whose values all fit an `i64`.
#[derive(Clone, Copy, Debug)]
pub struct FieldType {
    signed: bool,
    width: u32,
}

impl FieldType {
    /// Signed fields have 1 to 64 bits and unsigned ones 1 to 63.
    #[inline]
    pub fn new(signed: bool, width: i64) -> Option<FieldType> {
        (1..=63 + i64::from(signed))
            .contains(&width)
            .then_some(FieldType { signed, width: width as u32 })
    }

    #[inline]
    pub fn width(self) -> u64 {
        self.width.into()
    }

    /// The value of the field that fills the top of `word`.
    #[inline]
    fn value_at_top(self, word: u64) -> i64 {
        let unused = 64 - self.width;
        if self.signed { word as i64 >> unused } else { (word >> unused) as i64 }
    }

    /// What Redis stores for a saturating SET: it takes some negative values for too high.
    pub fn saturate_as_redis(self, wanted: i64) -> i64 {
        let [min, max] =
            [i128::MIN, i128::MAX].map(|end| self.fit(end, Overflow::Saturate).unwrap_or(0));
        let seems_high = if self.signed {
            self.width < 64 && max.checked_sub(wanted).is_none()
        } else {
            wanted < 0
        };
        if seems_high { max } else { wanted.clamp(min, max) }
    }

    /// The value to store for `wanted`, if any.
    #[inline]
    pub fn fit(self, wanted: i128, overflow: Overflow) -> Option<i64> {
        let wrapped = self.value_at_top((wanted as u64) << (64 - self.width));
        let max = (u64::MAX >> (64 - self.width) >> u32::from(self.signed)) as i64;
        match overflow {
            _ if i128::from(wrapped) == wanted => Some(wrapped),
            Overflow::Wrap => Some(wrapped),
            Overflow::Saturate if wanted > 0 => Some(max),
            Overflow::Saturate => Some(if self.signed { !max } else { 0 }),
            Overflow::Fail => None,
        }
    }
}

/// An integer's place in a string.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub kind: FieldType,
    pub bit_offset: u64,
}

impl Field {
    /// The length of the shortest string that holds the field.
    #[inline]
    pub fn end_byte(self) -> usize {
        (self.bit_offset + self.kind.width()).div_ceil(8) as usize
    }

    #[inline]
    fn first_byte(self) -> usize {
        (self.bit_offset / 8) as usize
    }

    /// The bytes that the field touches, at the top of a wide word.
    #[inline]
    fn window(self, string: StrRef) -> u128 {
        let (first, end) = (self.first_byte(), self.end_byte());
        let mut copy = [0; 9];
        let bytes = string.as_flat().and_then(|bytes| bytes.get(first..end)).unwrap_or_else(|| {
            string.copy_to(first, &mut copy[..end - first]);
            &copy[..end - first]
        });
        bytes.iter().fold(0, |word, &byte| (word << 8) | u128::from(byte))
            << (128 - 8 * bytes.len())
    }

    #[inline]
    fn value_in(self, window: u128) -> i64 {
        self.kind.value_at_top((window << (self.bit_offset % 8) >> 64) as u64)
    }

    #[inline]
    pub fn get(self, string: StrRef) -> i64 {
        self.value_in(self.window(string))
    }

    /// Stores what `change` makes of the value, unless that is nothing, and returns the old value
    /// and the new. The field lies inside the string.
    #[inline]
    pub fn update(
        self,
        string: &mut StrMut,
        change: impl FnOnce(i64) -> Option<i64>,
    ) -> Option<(i64, i64)> {
        let window = self.window(string.view());
        let old = self.value_in(window);
        let new = change(old)?;
        if new != old {
            let flipped = ((old ^ new) as u128) << (128 - self.kind.width) >> (self.bit_offset % 8);
            let first = self.first_byte();
            string.write(first, &(window ^ flipped).to_be_bytes()[..self.end_byte() - first]);
        }
        Some((old, new))
    }
}
