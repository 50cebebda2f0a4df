//! An entry: a key, its deadline and its value in one allocation.
//!
//! | Bytes | Field |
//! | --- | --- |
//! | 4 | four flag bits, and above them 28 bits that say how the key has been used |
//! | 1 | length of an inline string |
//! | 1 | length of the key; 255 means that the length follows in 8 more bytes |
//! | n | the key |
//! | 8 | the deadline in Unix milliseconds, if there is one |
//! | n | an inline string; or padding to a multiple of 8, and a [`Value`] |

use std::marker::PhantomData;
use std::ptr::NonNull;

use super::slab::ALIGN;
use crate::base::cpu::prefetch;
use crate::base::short;
use crate::keyspace::value::{Value, ValueRef};
use crate::types::string::StrRef;

/// The longest string that lives inside its entry.
pub const MAX_INLINE: usize = 255;

const HEADER: usize = 6;
const LONG_KEY: usize = 255;

/// The entry holds a `Value` rather than an inline string.
const HAS_VALUE: u32 = 1;
const HAS_DEADLINE: u32 = 2;
/// An inline string was changed in place, so Redis would call its encoding raw.
const EDITED: u32 = 4;
/// Compared with the table's own, it says whether a running snapshot is still owed the entry.
const MARK: u32 = 8;
const USAGE_SHIFT: u32 = 4;

const _: () = assert!(size_of::<Value>() <= 24 && align_of::<Value>() <= ALIGN);

/// An entry's address is a multiple of 8, so its low bits can say what is worth prefetching:
/// how many more cache lines a long entry spans, and whether it leads to a value on the heap.
pub(super) const HINTS: u64 = ALIGN as u64 - 1;
const HINT_LINES: u64 = 3;
const HINT_VALUE: u64 = 4;
const SHORT_ENTRY: usize = 48;

/// Starts loading the entry at `address`, and says whether it holds a [`Value`].
#[inline(always)]
pub fn prefetch_at(address: u64) -> bool {
    let start = (address & !HINTS) as usize;
    prefetch(start as *const u8);
    for line in 0..=(address & HINT_LINES) as usize {
        prefetch((start + SHORT_ENTRY - 1 + line * 64) as *const u8);
    }
    address & HINT_VALUE != 0
}

/// What an entry is to hold.
pub enum Content<'a> {
    Inline { bytes: &'a [u8], edited: bool },
    Value(Value),
}

#[inline(always)]
fn key_offset(key_len: usize) -> usize {
    if key_len < LONG_KEY { HEADER } else { HEADER + 8 }
}

/// The size of an entry whose inline string has this length, or that holds a `Value`.
#[inline(always)]
pub fn size_for(key_len: usize, has_deadline: bool, inline_len: Option<usize>) -> usize {
    let before = key_offset(key_len) + key_len + if has_deadline { 8 } else { 0 };
    (before + inline_len.unwrap_or(size_of::<Value>())).next_multiple_of(ALIGN)
}

/// A view of an entry that stays live, and unchanged but for its usage, during `'a`.
#[derive(Clone, Copy)]
pub struct Entry<'a>(NonNull<u8>, PhantomData<&'a Value>);

impl<'a> Entry<'a> {
    /// # Safety
    /// `address` is that of an entry, which stays live during `'a`.
    #[inline(always)]
    pub(super) unsafe fn at(address: u64) -> Entry<'a> {
        let block = std::ptr::with_exposed_provenance_mut((address & !HINTS) as usize);
        // SAFETY: an entry's address is not null.
        Entry(unsafe { NonNull::new_unchecked(block) }, PhantomData)
    }

    /// Fills `block`, and returns the address of the new entry.
    ///
    /// # Safety
    /// `block` is aligned, has the size that [`size_for`] gives, and holds no live `Value`.
    #[inline(always)]
    pub(super) unsafe fn write(
        block: NonNull<u8>,
        key: &[u8],
        key_in_place: bool,
        deadline_ms: Option<i64>,
        content: Content,
        (usage, mark): (u32, bool),
    ) -> u64 {
        let mut flags = usage << USAGE_SHIFT | if mark { MARK } else { 0 };
        let (mut offset, mut hints) = (key_offset(key.len()), 0);
        // SAFETY: these writes follow the layout that `size_for` measures.
        unsafe {
            if !key_in_place {
                block.add(5).write(key.len().min(LONG_KEY) as u8);
                if key.len() >= LONG_KEY {
                    block.add(HEADER).cast::<u64>().write_unaligned(key.len() as u64);
                }
                short::copy(key, block.add(offset).as_ptr());
            }
            offset += key.len();
            if let Some(deadline_ms) = deadline_ms {
                flags |= HAS_DEADLINE;
                block.add(offset).cast::<i64>().write_unaligned(deadline_ms);
                offset += 8;
            }
            match content {
                Content::Inline { bytes, edited } => {
                    flags |= if edited { EDITED } else { 0 };
                    block
                        .add(4)
                        .write(u8::try_from(bytes.len()).expect("an inline string is short"));
                    short::copy(bytes, block.add(offset).as_ptr());
                    offset += bytes.len();
                }
                Content::Value(value) => {
                    flags |= HAS_VALUE;
                    hints = HINT_VALUE;
                    block.add(offset.next_multiple_of(ALIGN)).cast::<Value>().write(value);
                    offset += size_of::<Value>();
                }
            }
            block.cast::<u32>().write(flags);
        }
        let more_lines = offset.saturating_sub(SHORT_ENTRY).div_ceil(64) as u64;
        block.expose_provenance().get() as u64 | hints | more_lines.min(HINT_LINES)
    }

    pub(super) fn block(self) -> NonNull<u8> {
        self.0
    }

    #[inline(always)]
    fn flags(self) -> u32 {
        // SAFETY: an entry starts with its aligned flags.
        unsafe { self.0.cast().read() }
    }

    #[inline(always)]
    fn set_flags(self, flags: u32) {
        // SAFETY: no reference ever covers the flags, and an `Entry` cannot leave its thread.
        unsafe { self.0.cast().write(flags) }
    }

    #[inline(always)]
    fn key_part(self) -> NonNull<[u8]> {
        // SAFETY: the header is always there, and a long key's length follows it.
        unsafe {
            let len = match usize::from(self.0.add(5).read()) {
                LONG_KEY => self.0.add(HEADER).cast::<u64>().read_unaligned() as usize,
                len => len,
            };
            NonNull::slice_from_raw_parts(self.0.add(key_offset(len)), len)
        }
    }

    /// Where the deadline is, or would be.
    #[inline(always)]
    pub(super) fn deadline_part(self) -> NonNull<i64> {
        let key = self.key_part();
        // SAFETY: the key ends inside the entry, or at its end.
        unsafe { key.cast::<u8>().add(key.len()).cast() }
    }

    /// Where the inline string is, or else the `Value`.
    #[inline(always)]
    pub(super) fn content_part(self) -> Result<NonNull<[u8]>, NonNull<Value>> {
        // SAFETY: the flags say which parts the entry has.
        unsafe {
            let start = self.deadline_part().add(usize::from(self.has_deadline())).cast::<u8>();
            if self.flags() & HAS_VALUE == 0 {
                Ok(NonNull::slice_from_raw_parts(start, self.0.add(4).read().into()))
            } else {
                Err(start.add(start.addr().get().wrapping_neg() % ALIGN).cast())
            }
        }
    }

    #[inline(always)]
    pub fn key(self) -> &'a [u8] {
        // SAFETY: the entry is live and unchanged during `'a`.
        unsafe { self.key_part().as_ref() }
    }

    #[inline(always)]
    pub fn has_deadline(self) -> bool {
        self.flags() & HAS_DEADLINE != 0
    }

    #[inline(always)]
    pub fn deadline_ms(self) -> Option<i64> {
        // SAFETY: the flag says that the deadline is there.
        self.has_deadline().then(|| unsafe { self.deadline_part().read_unaligned() })
    }

    #[inline(always)]
    pub fn value(self) -> ValueRef<'a> {
        // SAFETY: the entry is live and unchanged during `'a`.
        unsafe {
            match self.content_part() {
                Ok(bytes) => ValueRef::Str(StrRef::Flat(bytes.as_ref())),
                Err(value) => value.as_ref().view(),
            }
        }
    }

    /// The value, unless it is an inline string.
    #[inline(always)]
    pub fn stored(self) -> Option<&'a Value> {
        // SAFETY: the entry is live and unchanged during `'a`.
        self.content_part().err().map(|value| unsafe { value.as_ref() })
    }

    /// The size of the allocation.
    #[inline(always)]
    pub fn size(self) -> usize {
        let inline_len = self.content_part().ok().map(|bytes| bytes.len());
        size_for(self.key_part().len(), self.has_deadline(), inline_len)
    }

    /// Sets the mark, and says whether that changed it.
    #[inline(always)]
    pub(super) fn set_mark(self, mark: bool) -> bool {
        let differs = (self.flags() & MARK != 0) != mark;
        if differs {
            self.set_flags(self.flags() ^ MARK);
        }
        differs
    }

    /// Starts loading the entry.
    #[inline(always)]
    pub fn prefetched(self) -> Self {
        prefetch_at(self.0.addr().get() as u64);
        self
    }

    /// # Safety
    /// Nothing borrows the inline string.
    #[inline(always)]
    pub(super) unsafe fn resize_in_place(self, len: usize) -> bool {
        let fits = len <= MAX_INLINE
            && size_for(self.key_part().len(), self.has_deadline(), Some(len)) == self.size();
        let Some(old) = self.content_part().ok().filter(|_| fits) else { return false };
        // SAFETY: an entry of this size has room for `len` bytes.
        unsafe {
            short::copy(
                &[0; ALIGN][..len.saturating_sub(old.len())],
                old.cast::<u8>().add(old.len()).as_ptr(),
            );
            self.0.add(4).write(len as u8);
        }
        true
    }

    pub fn is_edited(self) -> bool {
        self.flags() & EDITED != 0
    }

    #[inline(always)]
    pub(super) fn mark_edited(self) {
        self.set_flags(self.flags() | EDITED);
    }

    #[inline(always)]
    pub fn usage(self) -> u32 {
        self.flags() >> USAGE_SHIFT
    }

    #[inline(always)]
    pub fn set_usage(self, usage: u32) {
        self.set_flags(self.flags() & ((1 << USAGE_SHIFT) - 1) | usage << USAGE_SHIFT);
    }
}
