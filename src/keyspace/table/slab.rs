//! The allocator of entries.
//!
//! General allocators round small blocks up to 16 bytes, which would waste a tenth of a typical
//! key's memory. Here each 4 KiB page holds blocks of one size, a multiple of 8. Pages with a
//! free block are in a doubly linked list for their size, and an empty page is given back.

use std::alloc::{self, Layout};
use std::iter::StepBy;
use std::ops::Range;
use std::ptr::{NonNull, null_mut};

use crate::base::memory::is_stranded;

const PAGE_BYTES: usize = 4096;
const PAGE: Layout = match Layout::from_size_align(PAGE_BYTES, PAGE_BYTES) {
    Ok(layout) => layout,
    Err(_) => unreachable!(),
};
pub const ALIGN: usize = 8;

/// Larger blocks come from the global allocator.
const MAX_BLOCK: usize = 256;

/// The start of a page. A free block starts with the offset of the next, or 0.
struct Page {
    previous: *mut Page,
    next: *mut Page,
    first_free: u16,
    used: u16,
}

pub struct Slab {
    with_room: [*mut Page; MAX_BLOCK / ALIGN + 1],
    /// Bytes of pages that are not in blocks.
    idle_bytes: usize,
}

// SAFETY: a slab owns its pages, and nothing ties them to a thread.
unsafe impl Send for Slab {}

fn allocate(layout: Layout) -> NonNull<u8> {
    // SAFETY: no layout in this file has a size of zero.
    let block = unsafe { alloc::alloc(layout) };
    assert!(block.addr() >> 48 == 0, "an entry's address must fit an index payload");
    NonNull::new(block).unwrap_or_else(|| alloc::handle_alloc_error(layout))
}

fn large(size: usize) -> Layout {
    Layout::from_size_align(size, ALIGN).expect("an entry's key already fits in memory")
}

/// Where a page's blocks start.
fn offsets(size: usize) -> StepBy<Range<usize>> {
    (size_of::<Page>()..PAGE_BYTES - size + 1).step_by(size)
}

/// Whether a page has room to spare, and is not the one that is being filled.
fn is_sparse(page: &Page, size: usize) -> bool {
    usize::from(page.used) * 16 < offsets(size).len() * 15 && !page.previous.is_null()
}

impl Slab {
    pub fn new() -> Slab {
        Slab { with_room: [null_mut(); _], idle_bytes: 0 }
    }

    pub fn idle_bytes(&self) -> usize {
        self.idle_bytes
    }

    /// A block of `size` bytes, which is a positive multiple of [`ALIGN`].
    #[inline]
    pub fn allocate(&mut self, size: usize) -> NonNull<u8> {
        if size > MAX_BLOCK {
            return allocate(large(size));
        }
        if self.with_room[size / ALIGN].is_null() {
            self.add_page(size);
        }
        let page = self.with_room[size / ALIGN];
        self.idle_bytes -= size;
        // SAFETY: a listed page is live, and `first_free` is the offset of a free block in it.
        unsafe {
            let block = page.cast::<u8>().add((*page).first_free.into());
            (*page).first_free = block.cast::<u16>().read();
            (*page).used += 1;
            if (*page).first_free == 0 {
                self.unlist(page, size);
            }
            NonNull::new_unchecked(block)
        }
    }

    /// # Safety
    /// `block` came from this slab with this `size`, and is not used again.
    #[inline]
    pub unsafe fn free(&mut self, block: NonNull<u8>, size: usize) {
        let block = block.as_ptr();
        // SAFETY: a large block came with this layout. A small one lies in a live page, whose
        // header is at the aligned address below it.
        unsafe {
            if size > MAX_BLOCK {
                return alloc::dealloc(block, large(size));
            }
            let offset = block.addr() % PAGE_BYTES;
            let page = block.sub(offset).cast::<Page>();
            if (*page).first_free == 0 {
                self.list(page, size);
            }
            block.cast::<u16>().write((*page).first_free);
            (*page).first_free = offset as u16;
            (*page).used -= 1;
            self.idle_bytes += size;
            // The only page with room stays, lest one key that comes and goes cost a page each time.
            if (*page).used == 0 && !((*page).previous.is_null() && (*page).next.is_null()) {
                self.release(page, size);
            }
        }
    }

    /// Empties those pages of `blocks`, given with their sizes, that are part empty or lie in a
    /// part-empty page of the global allocator. Tells `moved` of each block and its copy.
    ///
    /// # Safety
    /// The blocks are in use, and came from this slab with these sizes. Nothing refers to a block
    /// of this slab once `moved` has been told of it.
    pub unsafe fn compact(
        &mut self,
        mut blocks: Vec<(NonNull<u8>, usize)>,
        mut moved: impl FnMut(NonNull<u8>, NonNull<u8>),
    ) {
        for (block, _) in blocks.iter_mut().filter(|(_, size)| *size <= MAX_BLOCK) {
            // SAFETY: a small block's page starts at the aligned address below it.
            *block = unsafe { block.sub(block.addr().get() % PAGE_BYTES) };
        }
        blocks.sort_unstable();
        blocks.dedup();
        for (start, size) in blocks {
            // SAFETY: `start` is a live page or large block, as only its own turn frees it.
            unsafe {
                let is_stranded = is_stranded(start.as_ref());
                if size > MAX_BLOCK && is_stranded {
                    moved(start, self.copy(start, size));
                    self.free(start, size);
                } else if size <= MAX_BLOCK
                    && (is_stranded || is_sparse(start.cast().as_ref(), size))
                {
                    self.vacate(start, size, &mut moved);
                }
            }
        }
    }

    /// # Safety
    /// `block` has `size` bytes.
    unsafe fn copy(&mut self, block: NonNull<u8>, size: usize) -> NonNull<u8> {
        let copy = self.allocate(size);
        // SAFETY: both have that size, and the new one is apart from all others.
        unsafe { copy.copy_from_nonoverlapping(block, size) };
        copy
    }

    /// # Safety
    /// `start` is a live page of blocks of `size` bytes.
    unsafe fn vacate(
        &mut self,
        start: NonNull<u8>,
        size: usize,
        moved: &mut impl FnMut(NonNull<u8>, NonNull<u8>),
    ) {
        let (page, mut is_free) = (start.cast::<Page>().as_ptr(), [false; PAGE_BYTES / ALIGN]);
        // SAFETY: offsets are inside the page. Once it is unlisted, no copy can land in it.
        unsafe {
            let mut offset = usize::from((*page).first_free);
            if offset != 0 {
                self.unlist(page, size);
            }
            while offset != 0 {
                is_free[offset / ALIGN] = true;
                offset = start.add(offset).cast::<u16>().read().into();
            }
            for offset in offsets(size).filter(|offset| !is_free[offset / ALIGN]) {
                moved(start.add(offset), self.copy(start.add(offset), size));
                self.idle_bytes += size;
            }
            self.idle_bytes -= PAGE_BYTES;
            alloc::dealloc(start.as_ptr(), PAGE);
        }
    }

    #[cold]
    fn add_page(&mut self, size: usize) {
        let page = allocate(PAGE).as_ptr();
        let mut first_free = 0;
        self.idle_bytes += PAGE_BYTES;
        // SAFETY: every write is aligned and inside the new page.
        unsafe {
            for offset in offsets(size).rev() {
                page.add(offset).cast::<u16>().write(first_free);
                first_free = offset as u16;
            }
            let page = page.cast::<Page>();
            page.write(Page { previous: null_mut(), next: null_mut(), first_free, used: 0 });
            self.list(page, size);
        }
    }

    /// # Safety
    /// `page` is live and not listed.
    unsafe fn list(&mut self, page: *mut Page, size: usize) {
        let next = std::mem::replace(&mut self.with_room[size / ALIGN], page);
        // SAFETY: listed pages are live.
        unsafe {
            ((*page).previous, (*page).next) = (null_mut(), next);
            if let Some(next) = next.as_mut() {
                next.previous = page;
            }
        }
    }

    /// # Safety
    /// `page` is listed under `size`.
    unsafe fn unlist(&mut self, page: *mut Page, size: usize) {
        // SAFETY: listed pages are live.
        unsafe {
            let Page { previous, next, .. } = *page;
            *previous.as_mut().map_or(&mut self.with_room[size / ALIGN], |p| &mut p.next) = next;
            if let Some(next) = next.as_mut() {
                next.previous = previous;
            }
        }
    }

    /// # Safety
    /// `page` is listed under `size`, and none of its blocks is in use.
    unsafe fn release(&mut self, page: *mut Page, size: usize) {
        self.idle_bytes -= PAGE_BYTES;
        // SAFETY: nothing else points into the page once it is unlisted.
        unsafe {
            self.unlist(page, size);
            alloc::dealloc(page.cast(), PAGE);
        }
    }
}

impl Drop for Slab {
    fn drop(&mut self) {
        for class in 0..self.with_room.len() {
            while !self.with_room[class].is_null() {
                // SAFETY: the table that owns the slab has freed all its entries by now.
                unsafe { self.release(self.with_room[class], class * ALIGN) }
            }
        }
    }
}
