//! Strings, which are also bitmaps and HyperLogLogs.

pub mod float;

use super::Stored;

/// A string that is too long to live inside its key's entry.
#[derive(Clone, Default)]
pub struct Str(Box<[u8]>);

/// A string to read, wherever it lives.
#[derive(Clone, Copy)]
pub enum StrRef<'a> {
    Flat(&'a [u8]),
}

/// A string to change in place, at its present length.
pub enum StrMut<'a> {
    Flat(&'a mut [u8]),
}

impl Str {
    pub fn from_bytes(bytes: &[u8]) -> Str {
        Str(bytes.into())
    }

    pub fn view(&self) -> StrRef<'_> {
        StrRef::Flat(&self.0)
    }

    /// Pads with zeros up to `min_len` bytes, choosing the encoding that suits.
    pub fn grow(&mut self, min_len: usize) -> StrMut<'_> {
        StrMut::Flat(self.resize_flat(min_len.max(self.0.len())))
    }

    /// Cuts or zero-pads to exactly `len` contiguous bytes. For short strings, such as sketches.
    pub fn resize_flat(&mut self, len: usize) -> &mut [u8] {
        let mut bytes = std::mem::take(&mut self.0).into_vec();
        bytes.resize(len, 0);
        self.0 = bytes.into();
        &mut self.0
    }
}

impl<'a> StrRef<'a> {
    pub fn len(self) -> usize {
        let StrRef::Flat(bytes) = self;
        bytes.len()
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// The bytes in one piece, copied only if they are not stored that way.
    pub fn to_bytes(self) -> std::borrow::Cow<'a, [u8]> {
        let StrRef::Flat(bytes) = self;
        bytes.into()
    }
}

impl Stored for Str {
    fn is_vacant(&self) -> bool {
        false
    }
    fn encoding(&self) -> &'static str {
        "raw"
    }
    fn heap_bytes(&self) -> usize {
        self.0.len()
    }
    fn drop_cost(&self) -> usize {
        1
    }
}
