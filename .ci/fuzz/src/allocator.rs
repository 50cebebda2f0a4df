//! Makes one outsized allocation a crash, even if its pages are never touched. libFuzzer can do
//! that by itself only under a sanitizer.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static MOST_BYTES: AtomicUsize = AtomicUsize::new(64 << 20);

/// For a target whose input may rightly ask for more than 64 MB at once.
pub fn allow(bytes: usize) {
    MOST_BYTES.store(bytes, Relaxed);
}

struct Capped;

#[global_allocator]
static ALLOCATOR: Capped = Capped;

// SAFETY: it is the system's allocator, but for some refusals, which any allocator may give.
unsafe impl GlobalAlloc for Capped {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() > MOST_BYTES.load(Relaxed) {
            return std::ptr::null_mut();
        }
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block came from `alloc`.
        unsafe { System.dealloc(block, layout) }
    }
}
