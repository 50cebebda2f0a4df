//! A set of integers: a sorted array, each of the fewest of 2, 4 or 8 bytes that fit them all.

use bytemuck::{Pod, cast_slice};

use crate::types::packed::Buffer;

#[derive(Clone, Default)]
pub struct Ints {
    buffer: Buffer,
}

/// The array at its present width.
#[derive(Clone, Copy)]
pub enum Sorted<'a> {
    Short(&'a [i16]),
    Medium(&'a [i32]),
    Long(&'a [i64]),
}

/// Evaluates `$body` with `$array` as the slice inside a [`Sorted`].
macro_rules! at_any_width {
    ($sorted:expr, $array:ident => $body:expr) => {
        match $sorted {
            Sorted::Short($array) => $body,
            Sorted::Medium($array) => $body,
            Sorted::Long($array) => $body,
        }
    };
}

impl Sorted<'_> {
    #[inline]
    pub fn get(self, index: usize) -> i64 {
        fn widen<T: Pod + Into<i64>>(array: &[T], index: usize) -> i64 {
            array[index].into()
        }
        at_any_width!(self, array => widen(array, index))
    }

    /// Keeps those of the ascending `values` whose presence here is `wanted`, in one merge that
    /// has no branch to mispredict.
    pub fn retain(self, values: &mut Vec<i64>, wanted: bool) {
        fn merge<T: Pod + Into<i64>>(array: &[T], values: &mut Vec<i64>, wanted: bool) {
            let (mut read, mut kept, mut at) = (0, 0, 0);
            while let (Some(&value), Some(&other)) = (values.get(read), array.get(at)) {
                let other = other.into();
                values[kept] = value;
                kept += usize::from(if wanted { value == other } else { value < other });
                read += usize::from(value <= other);
                at += usize::from(value >= other);
            }
            values.drain(kept..if wanted { values.len() } else { read });
        }
        at_any_width!(self, array => merge(array, values, wanted))
    }

    /// Where `value` is, or where it belongs.
    #[inline]
    pub fn search(self, value: i64) -> Result<usize, usize> {
        fn search<T: Pod + Into<i64>>(array: &[T], value: i64) -> Result<usize, usize> {
            array.binary_search_by_key(&value, |&other| other.into())
        }
        at_any_width!(self, array => search(array, value))
    }
}

fn width_of(value: i64) -> usize {
    match (i16::try_from(value), i32::try_from(value)) {
        (Ok(_), _) => 2,
        (_, Ok(_)) => 4,
        _ => 8,
    }
}

#[inline]
fn write(value: i64, out: &mut [u8]) {
    match out.len() {
        2 => out.copy_from_slice(&(value as i16).to_ne_bytes()),
        4 => out.copy_from_slice(&(value as i32).to_ne_bytes()),
        _ => out.copy_from_slice(&value.to_ne_bytes()),
    }
}

impl Ints {
    /// A set leaves this form at this size, whatever its settings allow.
    pub const MAX_LEN: usize = 1 << 27;

    /// `values` are ascending and distinct.
    pub fn from_sorted(values: &[i64]) -> Ints {
        let ends = values.first().into_iter().chain(values.last());
        Ints::with_width(values.iter().copied(), ends.map(|&end| width_of(end)).max().unwrap_or(2))
    }

    fn with_width(values: impl ExactSizeIterator<Item = i64>, width: usize) -> Ints {
        let mut buffer = Buffer::default();
        let out = buffer.splice(0..0, values.len() * width, values.len());
        values.zip(out.chunks_exact_mut(width)).for_each(|(value, out)| write(value, out));
        Ints { buffer }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.buffer.count()
    }

    pub fn heap_bytes(&self) -> usize {
        self.buffer.heap_bytes()
    }

    pub fn compact(&mut self) {
        self.buffer.compact();
    }

    #[inline]
    pub fn prefetch(&self) {
        self.buffer.prefetch();
    }

    #[inline]
    fn width(&self) -> usize {
        match self.buffer.len() {
            bytes if bytes == 2 * self.len() => 2,
            bytes if bytes == 4 * self.len() => 4,
            _ => 8,
        }
    }

    #[inline]
    pub fn sorted(&self) -> Sorted<'_> {
        match self.width() {
            2 => Sorted::Short(cast_slice(&self.buffer)),
            4 => Sorted::Medium(cast_slice(&self.buffer)),
            _ => Sorted::Long(cast_slice(&self.buffer)),
        }
    }

    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = i64> + Clone {
        let sorted = self.sorted();
        (0..self.len()).map(move |index| sorted.get(index))
    }

    #[inline]
    pub fn insert(&mut self, value: i64) -> bool {
        let Err(index) = self.sorted().search(value) else { return false };
        let width = self.width().max(width_of(value));
        if width > self.width() {
            *self = Ints::with_width(self.iter(), width);
        }
        write(value, self.buffer.splice(index * width..index * width, width, self.len() + 1));
        true
    }

    pub fn remove_at(&mut self, index: usize) {
        let width = self.width();
        self.buffer.splice(index * width..(index + 1) * width, 0, self.len() - 1);
    }
}
