//! A range of a chunked string as it stood, to be read a little at a time.

use std::io::IoSlice;
use std::ops::Range;

use bytes::Buf;

use super::part::Content;
use super::{Chunked, StrRef};

/// How much of a thin stretch is laid out at once.
const WINDOW_BYTES: usize = 256 << 10;

/// It shares the string's pages, so later writes copy what they change and do not show here.
pub struct Reader {
    string: Chunked,
    unread: Range<usize>,
    /// Holds the unread bytes from `window_read` on, whenever no page holds the first of them.
    window: Vec<u8>,
    window_read: usize,
}

impl Chunked {
    /// Whether so many bytes are better sent through a [`Reader`] than copied. Each thin stretch
    /// ends a write, so a thin string must be longer to gain.
    #[inline]
    pub fn is_worth_lending(&self, bytes: usize) -> bool {
        let rare_bits = self.ones().min(self.len as u64 * 8 - self.ones());
        let is_mostly_pages = rare_bits > self.len as u64 / 8;
        bytes >= if is_mostly_pages { 8 << 10 } else { 32 << 10 }
    }

    pub fn reader(&self, range: Range<usize>) -> Reader {
        let mut reader =
            Reader { string: self.clone(), unread: range, window: Vec::new(), window_read: 0 };
        // A reader may wait in a long queue, so it starts with a small window.
        reader.lay_out(64);
        reader
    }
}

impl Reader {
    /// The unread bytes that are in memory, up to the first that are not.
    fn slices(&self) -> impl Iterator<Item = &[u8]> {
        let window = &self.window[self.window_read..];
        let rest = self.unread.start + window.len()..self.unread.end;
        let pages = StrRef::Chunked(&self.string).byte_parts(rest).map_while(|(part, share)| {
            let Content::Bytes(bytes) = part.content else { return None };
            Some(&bytes[share.start - (part.bits.start / 8) as usize..][..share.len()])
        });
        Some(window).filter(|window| !window.is_empty()).into_iter().chain(pages)
    }

    fn lay_out(&mut self, most_bytes: usize) {
        if self.slices().next().is_none() {
            let Range { start, end } = self.unread;
            self.window.clear();
            self.window_read = 0;
            let string = StrRef::Chunked(&self.string);
            string.append_to(start..end.min(start + most_bytes), &mut self.window);
        }
    }
}

impl Buf for Reader {
    fn remaining(&self) -> usize {
        self.unread.len()
    }

    fn chunk(&self) -> &[u8] {
        self.slices().next().unwrap_or_default()
    }

    fn chunks_vectored<'a>(&'a self, out: &mut [IoSlice<'a>]) -> usize {
        out.iter_mut().zip(self.slices()).map(|(out, slice)| *out = IoSlice::new(slice)).count()
    }

    fn advance(&mut self, count: usize) {
        assert!(count <= self.remaining(), "a reader stays inside its range");
        self.unread.start += count;
        self.window_read = self.window.len().min(self.window_read + count);
        self.lay_out(WINDOW_BYTES);
    }
}
