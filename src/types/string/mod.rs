//! Strings, which are also bitmaps and HyperLogLogs.
//!
//! A string is *flat*, one run of bytes, while it is short. When it is long, or so thin that a
//! list of its set bits is far smaller, it is *chunked*: a tree described in [`node`]. Either
//! way it reads back as the same bytes. Bit 0 is the most significant bit of byte 0.
//!
//! The shortest strings live inside their key's entry and never become a [`Str`], so the
//! operations are on the views [`StrRef`] and [`StrMut`].

pub mod bitop;
mod bits;
mod chunked;
pub mod field;
pub mod float;
mod kernels;
pub mod lcs;
mod node;
mod part;
mod piece;
mod read;
mod reader;
#[cfg(test)]
mod tests;
mod walk;

pub use chunked::Chunked;
pub use piece::{Builder, Piece};

use super::Stored;
use crate::base::memory::is_stranded;

/// The longest string, in bytes. Every bit offset in it fits a `u32`.
pub const MAX_LEN: usize = 512 << 20;
/// The longest string that is kept flat.
const FLAT_MAX: usize = 16 << 10;
/// Up to this length a string is flat however thin it is.
const ALWAYS_FLAT: usize = 512;
/// A short string is listed once that takes an eighth of its bytes, and flattened again once it
/// takes half. The gap keeps a string near the edge from changing form on every write.
const THIN_BYTES_PER_ONE: usize = 32;
const THICK_BYTES_PER_ONE: usize = 8;
/// Sketches are read as flat bytes, even while their registers are nearly all zero.
const SKETCH_MAGIC: &[u8] = b"HYLL";

/// A string that is too long to live inside its key's entry.
#[derive(Clone)]
pub struct Str(Form);

#[derive(Clone)]
enum Form {
    /// The allocator's size classes are the spare capacity: most growth stays in place.
    Flat(Box<[u8]>),
    Chunked(Box<Chunked>),
}

/// A string to read, wherever it lives.
#[derive(Clone, Copy)]
pub enum StrRef<'a> {
    Flat(&'a [u8]),
    Chunked(&'a Chunked),
}

/// A string to change in place, at its present length.
pub enum StrMut<'a> {
    Flat(&'a mut [u8]),
    Chunked(&'a mut Chunked),
}

/// Whether `bytes`, padded with zeros to `len`, are best kept flat.
fn suits_flat(bytes: &[u8], len: usize) -> bool {
    let most_ones = (len / THIN_BYTES_PER_ONE).min(node::LEAF_LIST_MAX / 2);
    len <= ALWAYS_FLAT
        || (len <= FLAT_MAX
            && (bytes.starts_with(SKETCH_MAGIC) || !bits::at_most(bytes, true, most_ones)))
}

impl Default for Str {
    fn default() -> Str {
        Str(Form::Flat(Box::default()))
    }
}

impl Str {
    /// Copies at most [`MAX_LEN`] bytes.
    pub fn from_bytes(bytes: &[u8]) -> Str {
        Str::in_place_of(None, bytes)
    }

    /// The same, in what it can use of the memory of `spare`.
    pub fn in_place_of(spare: Option<Str>, bytes: &[u8]) -> Str {
        if suits_flat(bytes, bytes.len()) {
            Str(Form::Flat(bytes.into()))
        } else {
            Str(Form::Chunked(Box::new(Chunked::from_bytes(bytes, spare))))
        }
    }

    fn from_chunked(chunked: Chunked) -> Str {
        let mut string = Str(Form::Chunked(Box::new(chunked)));
        string.grow(0);
        string
    }

    #[inline]
    pub fn view(&self) -> StrRef<'_> {
        match &self.0 {
            Form::Flat(bytes) => StrRef::Flat(bytes),
            Form::Chunked(chunked) => StrRef::Chunked(chunked),
        }
    }

    /// Pads with zeros up to `min_len` bytes, at most [`MAX_LEN`], choosing the encoding that suits.
    #[inline]
    pub fn grow(&mut self, min_len: usize) -> StrMut<'_> {
        let ready = match &self.0 {
            Form::Flat(bytes) => min_len <= bytes.len(),
            Form::Chunked(chunked) => min_len <= chunked.len() && chunked.len() > FLAT_MAX,
        };
        if !ready {
            self.reshape(min_len.max(self.view().len()));
        }
        match &mut self.0 {
            Form::Flat(bytes) => StrMut::Flat(bytes),
            Form::Chunked(chunked) => StrMut::Chunked(chunked),
        }
    }

    fn reshape(&mut self, len: usize) {
        let flat = match &self.0 {
            // Looking at the contents once per doubling keeps appends cheap.
            Form::Flat(bytes) if len <= bytes.len().next_power_of_two().min(FLAT_MAX) => true,
            Form::Flat(bytes) => suits_flat(bytes, len),
            Form::Chunked(chunked) => {
                let most_ones = (len / THICK_BYTES_PER_ONE).min(node::LEAF_LIST_MAX);
                len <= ALWAYS_FLAT || (len <= FLAT_MAX && chunked.ones() > most_ones as u64)
            }
        };
        match &mut self.0 {
            _ if flat => drop(self.resize_flat(len)),
            Form::Chunked(chunked) => chunked.grow(len),
            Form::Flat(bytes) => {
                let mut chunked = Chunked::from_bytes(bytes, None);
                chunked.grow(len);
                self.0 = Form::Chunked(Box::new(chunked));
            }
        }
    }

    /// Cuts or zero-pads to exactly `len` contiguous bytes. For short strings, such as sketches.
    pub fn resize_flat(&mut self, len: usize) -> &mut [u8] {
        if !matches!(&self.0, Form::Flat(bytes) if bytes.len() == len) {
            let mut bytes = match std::mem::take(self).0 {
                Form::Flat(bytes) => bytes.into_vec(),
                Form::Chunked(chunked) => {
                    let mut bytes = Vec::with_capacity(len);
                    StrRef::Chunked(&chunked).append_to(0..len, &mut bytes);
                    bytes
                }
            };
            bytes.reserve_exact(len.saturating_sub(bytes.len()));
            bytes.resize(len, 0);
            self.0 = Form::Flat(bytes.into());
        }
        match &mut self.0 {
            Form::Flat(bytes) => bytes,
            Form::Chunked(_) => unreachable!("the string was just flattened"),
        }
    }
}

impl StrMut<'_> {
    #[inline]
    pub fn view(&self) -> StrRef<'_> {
        match self {
            StrMut::Flat(bytes) => StrRef::Flat(bytes),
            StrMut::Chunked(chunked) => StrRef::Chunked(chunked),
        }
    }

    /// Sets a bit inside the string and returns what it was.
    #[inline]
    pub fn set_bit(&mut self, offset: u64, bit: bool) -> bool {
        let old = self.view().bit(offset);
        match self {
            StrMut::Flat(bytes) => bits::flip_if(bytes, offset as usize, old != bit),
            StrMut::Chunked(chunked) if old != bit => chunked.flip(offset, bit),
            StrMut::Chunked(_) => {}
        }
        old
    }

    /// Overwrites bytes inside the string.
    #[inline]
    pub fn write(&mut self, at: usize, new: &[u8]) {
        match self {
            StrMut::Flat(bytes) => bytes[at..at + new.len()].copy_from_slice(new),
            StrMut::Chunked(chunked) => chunked.write(at, Piece::Bytes(new)),
        }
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
        match &self.0 {
            Form::Flat(bytes) => bytes.len(),
            Form::Chunked(chunked) => size_of::<Chunked>() + chunked.root.heap_bytes(),
        }
    }

    fn drop_cost(&self) -> usize {
        match &self.0 {
            Form::Flat(_) => 1,
            Form::Chunked(chunked) => chunked.drop_cost(),
        }
    }

    fn compact(&mut self) {
        match &mut self.0 {
            Form::Flat(bytes) if is_stranded(&**bytes) => *bytes = bytes.clone(),
            Form::Flat(_) => {}
            Form::Chunked(chunked) => {
                if is_stranded(&**chunked) {
                    *chunked = chunked.clone();
                }
                chunked.root.compact();
            }
        }
    }
}
