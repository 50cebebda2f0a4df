//! The global allocator: mimalloc, with a count of the bytes in use.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

use mimalloc::MiMalloc;

pub struct CountingAllocator;

static SETTLED: AtomicIsize = AtomicIsize::new(0);

thread_local! {
    /// This thread's share of the count, kept apart so that most allocations need no atomic.
    static UNSETTLED: Cell<isize> = const { Cell::new(0) };
}

const SETTLE_AT: usize = 32 * 1024;

/// What the allocator sets aside for a request: steps of 16 bytes, then four to a doubling,
/// then whole pages.
#[inline]
pub fn size_class(bytes: usize) -> usize {
    let step = match bytes {
        0..=8 => 8,
        9..=128 => 16,
        129..=0x8_0000 => 1 << ((bytes - 1).ilog2() - 2),
        _ => 4096,
    };
    (bytes + step - 1) & !(step - 1)
}

#[inline]
fn count(allocated: usize, freed: usize) {
    let change = size_class(allocated) as isize - size_class(freed) as isize;
    UNSETTLED.set(UNSETTLED.get() + change);
    if UNSETTLED.get().unsigned_abs() > SETTLE_AT {
        settle();
    }
}

/// Makes this thread's allocations and frees visible to the others' [`used_bytes`].
pub fn settle() {
    SETTLED.fetch_add(UNSETTLED.replace(0), Relaxed);
}

#[inline]
pub fn used_bytes() -> usize {
    (SETTLED.load(Relaxed) + UNSETTLED.get()).max(0) as usize
}

pub fn resident_bytes() -> usize {
    memory_stats::memory_stats().map_or(0, |stats| stats.physical_mem)
}

/// Gives free memory back to the system. The allocator does so by itself only while it is busy.
pub fn release(thoroughly: bool) {
    // SAFETY: a collection may be asked for at any time, from any thread.
    unsafe { libmimalloc_sys::mi_collect(thoroughly) }
}

/// Lets [`release`] break up huge pages. By default one block in use keeps all 2 MiB of one.
pub fn prefer_releasing() {
    const LEAST_KIB: std::ffi::c_long = 64;
    // SAFETY: an option is a number that the allocator reads afresh each time.
    unsafe {
        libmimalloc_sys::mi_option_set(libmimalloc_sys::mi_option_arena_purge_min_size, LEAST_KIB)
    }
}

/// Whether `block` lies in a part-empty page of the allocator that a copy of it would not join.
pub fn is_stranded<T: ?Sized>(block: &T) -> bool {
    const MOST_PERCENT_USED: usize = 93;
    let (any_heap, address) = (std::ptr::null_mut(), std::ptr::from_ref(block).cast_mut().cast());
    // SAFETY: the call takes any address, and only reads the counts of its page, which `block`
    // keeps alive. If another thread is changing them, the answer is merely out of date.
    size_of_val(block) > 0
        && unsafe {
            libmimalloc_sys::mi_unsafe_heap_page_is_under_utilized(
                any_heap,
                address,
                MOST_PERCENT_USED,
            )
        }
}

// SAFETY: each method passes its arguments and its caller's promises to mimalloc unchanged.
unsafe impl GlobalAlloc for CountingAllocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size(), 0);
        // SAFETY: see above.
        unsafe { MiMalloc.alloc(layout) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size(), 0);
        // SAFETY: see above.
        unsafe { MiMalloc.alloc_zeroed(layout) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(0, layout.size());
        // SAFETY: see above.
        unsafe { MiMalloc.dealloc(block, layout) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        count(new_size, layout.size());
        // SAFETY: see above.
        unsafe { MiMalloc.realloc(block, layout, new_size) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// It fails if the copy of mimalloc that `build.rs` makes is not the one that is linked.
    #[test]
    fn blocks_of_whole_pages_are_not_staggered() {
        let layout = Layout::new::<[u8; 8192]>();
        // SAFETY: the size is not zero.
        let blocks = [(); 100].map(|()| unsafe { CountingAllocator.alloc(layout) });
        for block in blocks {
            assert_eq!(block.addr() % layout.size(), 0);
            // SAFETY: it was allocated above, with this layout.
            unsafe { CountingAllocator.dealloc(block, layout) }
        }
    }
}
