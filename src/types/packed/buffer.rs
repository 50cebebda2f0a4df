//! A byte buffer behind one pointer, so that a compact value and its tag fit in 16 bytes.
//!
//! ```text
//! | len: u32 | count: u32 | len bytes, aligned to 8 | slack up to the allocator's size class |
//! ```
//!
//! The capacity is a function of the length and is not stored. An empty buffer points at a
//! shared header, which is never written.
#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::ops::{Deref, DerefMut, Range};
use std::ptr::{self, NonNull};

use crate::base::memory::{is_stranded, size_class};

#[repr(C, align(8))]
struct Header {
    len: u32,
    count: u32,
}

static EMPTY: Header = Header { len: 0, count: 0 };

/// Bytes, and the number of elements that its owner says they hold.
pub struct Buffer(NonNull<Header>);

// SAFETY: a buffer owns its allocation as a `Box<[u8]>` does, and `EMPTY` is only read.
unsafe impl Send for Buffer {}
// SAFETY: nothing is written through a shared reference.
unsafe impl Sync for Buffer {}

#[inline]
fn block_bytes(len: usize) -> usize {
    if len == 0 { 0 } else { size_class(len + size_of::<Header>()) }
}

fn layout(block_bytes: usize) -> Layout {
    Layout::from_size_align(block_bytes, align_of::<Header>()).expect("a buffer is under 4 GiB")
}

impl Buffer {
    /// The greatest length that takes the same block as `len`.
    #[inline]
    pub fn capacity_for(len: usize) -> usize {
        block_bytes(len).saturating_sub(size_of::<Header>())
    }

    #[inline]
    fn header(&self) -> &Header {
        // SAFETY: the pointer is `EMPTY` or a live block that starts with a written header.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    fn data(&self) -> *mut u8 {
        self.0.as_ptr().wrapping_add(1).cast()
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.header().count as usize
    }

    pub fn heap_bytes(&self) -> usize {
        block_bytes(self.len())
    }

    pub fn compact(&mut self) {
        if is_stranded(&self[..]) {
            *self = self.clone();
        }
    }

    /// Asks for the first few cache lines without reading the length.
    #[inline]
    pub fn prefetch(&self) {
        for line in 0..4 {
            crate::base::cpu::prefetch(self.0.as_ptr().wrapping_byte_add(64 * line));
        }
    }

    /// Replaces `range` with `new_bytes` zeros, which it returns, and sets the element count.
    #[inline]
    pub fn splice(&mut self, range: Range<usize>, new_bytes: usize, count: usize) -> &mut [u8] {
        let old_len = self.len();
        assert!(range.start <= range.end && range.end <= old_len, "splice outside the buffer");
        let len = (old_len - range.len()).saturating_add(new_bytes);
        let header = Header {
            len: u32::try_from(len).expect("a buffer is under 4 GiB"),
            count: u32::try_from(count).expect("a buffer is under 4 GiB"),
        };
        if len == 0 {
            *self = Buffer::default();
            return &mut [];
        }
        let (old_block, block) = (block_bytes(old_len), block_bytes(len));
        let gap = range.start..range.start + new_bytes;
        // SAFETY: the block is grown before the tail moves up and shrunk after it moves down,
        // so it holds both lengths meanwhile. As `len` is not zero, it is not `EMPTY`.
        unsafe {
            if block > old_block {
                self.reallocate(old_block, block);
            }
            if range.end < old_len {
                let data = self.data();
                ptr::copy(data.add(range.end), data.add(gap.end), old_len - range.end);
            }
            self.data().add(gap.start).write_bytes(0, new_bytes);
            if block < old_block {
                self.reallocate(old_block, block);
            }
            self.0.write(header);
        }
        &mut self[gap]
    }

    /// # Safety
    /// `old_block` is the present block's size, `block` is not zero, and the caller then writes
    /// a header that agrees with it.
    unsafe fn reallocate(&mut self, old_block: usize, block: usize) {
        let wanted = layout(block);
        // SAFETY: `block` is not zero, and a block of `old_block` bytes was made with that layout.
        let address = unsafe {
            match old_block {
                0 => alloc::alloc(wanted),
                _ => alloc::realloc(self.0.as_ptr().cast(), layout(old_block), block),
            }
        };
        self.0 = NonNull::new(address.cast()).unwrap_or_else(|| alloc::handle_alloc_error(wanted));
    }
}

impl Default for Buffer {
    #[inline]
    fn default() -> Buffer {
        Buffer(NonNull::from(&EMPTY))
    }
}

impl Deref for Buffer {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        // SAFETY: `len` written bytes follow the header.
        unsafe { std::slice::from_raw_parts(self.data(), self.header().len as usize) }
    }
}

impl DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as for `deref`; the bytes are ours alone, and of `EMPTY` this covers nothing.
        unsafe { std::slice::from_raw_parts_mut(self.data(), self.header().len as usize) }
    }
}

impl Clone for Buffer {
    fn clone(&self) -> Buffer {
        let mut copy = Buffer::default();
        copy.splice(0..0, self.len(), self.count()).copy_from_slice(self);
        copy
    }
}

impl Drop for Buffer {
    #[inline]
    fn drop(&mut self) {
        if !self.is_empty() {
            // SAFETY: a buffer that is not empty owns a block made with this layout.
            unsafe { alloc::dealloc(self.0.as_ptr().cast(), layout(self.heap_bytes())) }
        }
    }
}
