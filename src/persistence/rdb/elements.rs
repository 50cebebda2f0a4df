//! The elements of one value, gathered so that it can be built at once.

use std::ops::Range;

use super::error::{Result, damaged};
use super::format::signed;
use super::input::{Input, Stored};
use crate::types::packed::Item;

/// Buffers larger than this are not kept for the next value.
const KEPT_BYTES: usize = 1 << 20;

/// An integer, or where some text is.
#[derive(Clone)]
pub enum Cell {
    Int(i64),
    Text(Range<usize>),
}

/// Adds the cells of the packed run that fills `text` from an offset on. `None` if it is unsound.
pub type Unpack = fn(&[u8], usize, &mut Vec<Cell>) -> Option<()>;

#[derive(Default)]
pub struct Elements {
    text: Vec<u8>,
    cells: Vec<Cell>,
}

impl Elements {
    #[inline]
    pub fn clear(&mut self) {
        if self.text.capacity() + self.cells.capacity() * size_of::<Cell>() > KEPT_BYTES {
            *self = Elements::default();
        }
        self.text.clear();
        self.cells.clear();
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.cells.len()
    }

    pub fn text_len(&self) -> usize {
        self.text.len()
    }

    #[inline]
    pub fn push_int(&mut self, int: i64) {
        self.cells.push(Cell::Int(int));
    }

    /// Reads a string that is one element.
    #[inline]
    pub fn read(&mut self, input: &mut Input) -> Result {
        match input.string_start()? {
            Stored::Int(int) => self.push_int(int),
            stored => {
                let start = self.text.len();
                input.append_body(stored, &mut self.text)?;
                self.cells.push(Cell::Text(start..self.text.len()));
            }
        }
        Ok(())
    }

    /// Reads a string that holds a packed run of elements.
    pub fn read_packed(&mut self, input: &mut Input, unpack: Unpack) -> Result {
        let stored = input.string_start()?;
        self.read_packed_body(input, stored, unpack)
    }

    /// The same, once the string's start has been read.
    pub fn read_packed_body(
        &mut self,
        input: &mut Input,
        stored: Stored,
        unpack: Unpack,
    ) -> Result {
        let start = self.text.len();
        input.append_body(stored, &mut self.text)?;
        unpack(&self.text, start, &mut self.cells).ok_or_else(|| damaged("a malformed packed run"))
    }

    #[inline]
    pub fn item(&self, nth: usize) -> Item<'_> {
        match &self.cells[nth] {
            Cell::Int(int) => Item::Int(*int),
            Cell::Text(range) => Item::new(&self.text[range.clone()]),
        }
    }

    #[inline]
    pub fn items(&self) -> impl ExactSizeIterator<Item = Item<'_>> + Clone {
        (0..self.len()).map(|nth| self.item(nth))
    }

    /// The element, if there is one and it is an integer.
    #[inline]
    pub fn int(&self, nth: usize) -> Option<i64> {
        match (nth < self.len()).then(|| self.item(nth))? {
            Item::Int(int) => Some(int),
            Item::Text(_) => None,
        }
    }

    /// Turns an element into text, if it is an integer.
    #[inline]
    pub fn spell(&mut self, nth: usize) {
        if let Cell::Int(int) = self.cells[nth] {
            let start = self.text.len();
            self.text.extend_from_slice(itoa::Buffer::new().format(int).as_bytes());
            self.cells[nth] = Cell::Text(start..self.text.len());
        }
    }

    /// An element that has been [spelled](Elements::spell).
    #[inline]
    pub fn text(&self, nth: usize) -> &[u8] {
        match &self.cells[nth] {
            Cell::Text(range) => &self.text[range.clone()],
            Cell::Int(_) => unreachable!("the element has been spelled"),
        }
    }
}

/// An intset is a width and a count, of 4 bytes each, then rising integers of that width.
pub fn unpack_intset(text: &[u8], start: usize, cells: &mut Vec<Cell>) -> Option<()> {
    let (header, body) = text[start..].split_at_checked(8)?;
    let (width @ (2 | 4 | 8), count) = (signed(&header[..4]), signed(&header[4..])) else {
        return None;
    };
    (width * count == body.len() as i64).then_some(())?;
    let ints = body.chunks_exact(width as usize).map(signed);
    ints.clone().is_sorted_by(|a, b| a < b).then(|| cells.extend(ints.map(Cell::Int)))
}
