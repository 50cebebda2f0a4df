//! The bytes of a large hash or set: records end to end in pages shared copy-on-write.
//!
//! ```text
//! record:  | item count, with DEAD set once removed | key | value? | deadline? |
//! address: | page id: 32 bits | offset: 16 bits |
//! ```
//!
//! New records go to the open page, and a long one gets a page to itself. A removed record
//! leaves a hole. A page with no records is freed, and one with too many holes is handed back to
//! the table to be emptied, so the holes stay a bounded share of the whole. Pages are reached
//! through groups, also shared, so a clone touches one counter for each 256 pages.

use std::iter::repeat_n;
use std::{mem, slice};

use triomphe::Arc;

use super::record::Record;
use crate::base::cpu::prefetch;
use crate::base::memory::size_class;
use crate::types::packed::Item;
use crate::types::rebuild;
use crate::types::slices::unshare;

const DEAD: u8 = 0x80;
const OFFSET_BITS: u32 = 16;
const GROUP_PAGES: usize = 256;
const ARC_HEADER_BYTES: usize = size_of::<usize>();
const NO_PAGE: u32 = u32::MAX;

/// A page takes about this many records, within the two sizes below: enough that the gap at its
/// end is small, and few enough that emptying it is quick.
const PAGE_RECORDS: usize = 64;
const MIN_FULL_PAGE_BYTES: usize = 4 << 10;
const MAX_PAGE_BYTES: usize = 1 << OFFSET_BITS;
const MAX_SHARING_RECORD_BYTES: usize = MAX_PAGE_BYTES / PAGE_RECORDS;

/// A longer record gets a page to itself once its length changes. It may well change again, and
/// each hole that it left would have its neighbours moved.
const MAX_RESTLESS_RECORD_BYTES: usize = 256;

/// A page may have holes of half of its live bytes, and this many more for each record.
/// Moving a record costs about the same at any size, so short ones are moved less eagerly.
const HOLE_BYTES_PER_RECORD: usize = 12;

#[derive(Clone, Default)]
pub struct Page {
    bytes: Option<Arc<[u8]>>,
    /// Bytes written, holes included. In a free page, the id of the next free one.
    used: u32,
    hole_bytes: u16,
    records: u16,
}

impl Page {
    #[inline(always)]
    fn block(&self) -> &[u8] {
        self.bytes.as_deref().unwrap_or_default()
    }

    #[inline]
    fn block_mut(&mut self) -> &mut [u8] {
        unshare(self.bytes.as_mut().expect("a page in use has bytes"))
    }

    #[inline]
    fn run(&self) -> &[u8] {
        self.bytes.as_ref().map_or(&[], |bytes| &bytes[..self.used as usize])
    }

    fn heap_bytes(&self) -> usize {
        self.bytes.as_ref().map_or(0, |bytes| bytes.len() + ARC_HEADER_BYTES)
    }

    fn is_sparse(&self) -> bool {
        let (holes, records) = (usize::from(self.hole_bytes), usize::from(self.records));
        holes > (self.used as usize - holes) / 2 + records * HOLE_BYTES_PER_RECORD
    }
}

#[inline(always)]
fn split(address: u64) -> (u32, usize) {
    ((address >> OFFSET_BITS) as u32, address as u16 as usize)
}

#[inline(always)]
fn join(id: u32, offset: usize) -> u64 {
    u64::from(id) << OFFSET_BITS | offset as u64
}

/// The record that `run` starts with unless it is a hole, and its length.
#[inline(always)]
pub fn read(run: &[u8]) -> (Option<Record<'_>>, usize) {
    let (record, bytes) = Record::read(&run[1..], (run[0] & !DEAD).into());
    ((run[0] & DEAD == 0).then_some(record), 1 + bytes)
}

#[inline]
fn write(record: Record, out: &mut [u8]) {
    let items = record.shape().items();
    out[0] = items as u8;
    record.items()[..items].iter().fold(&mut out[1..], |out, item| item.write(out));
}

#[derive(Clone)]
pub struct Pages {
    groups: Vec<Arc<[Page]>>,
    block_bytes: usize,
    /// How many ids have ever been given out.
    ids: u32,
    in_use: u32,
    first_free: u32,
    open: u32,
}

impl Default for Pages {
    fn default() -> Pages {
        let groups = Vec::with_capacity(1);
        Pages { groups, block_bytes: 0, ids: 0, in_use: 0, first_free: NO_PAGE, open: NO_PAGE }
    }
}

impl Pages {
    pub fn in_use(&self) -> usize {
        self.in_use as usize
    }

    #[inline]
    pub fn is_due_a_rebuild(&self, records: usize) -> bool {
        rebuild::is_due(records, self.block_bytes, self.in_use(), self.ids as usize)
    }

    pub fn heap_bytes(&self) -> usize {
        self.block_bytes
            + self.ids as usize * size_of::<Page>()
            + self.groups.capacity() * size_of::<Arc<[Page]>>()
    }

    #[inline(always)]
    fn page(&self, id: u32) -> &Page {
        &self.groups[id as usize / GROUP_PAGES][id as usize % GROUP_PAGES]
    }

    #[inline]
    fn page_mut(&mut self, id: u32) -> &mut Page {
        &mut unshare(&mut self.groups[id as usize / GROUP_PAGES])[id as usize % GROUP_PAGES]
    }

    #[inline(always)]
    fn bytes_at(&self, address: u64) -> &[u8] {
        let (id, offset) = split(address);
        &self.page(id).block()[offset..]
    }

    #[inline]
    pub fn prefetch(&self, address: u64) {
        prefetch(self.bytes_at(address).as_ptr());
    }

    /// Starts loading what a write at `address` touches: the bytes, and their page's share count.
    #[inline]
    pub fn prefetch_for_write(&self, address: u64) {
        let (id, offset) = split(address);
        let start = self.page(id).block().as_ptr();
        prefetch(start.wrapping_sub(ARC_HEADER_BYTES));
        prefetch(start.wrapping_add(offset));
    }

    /// The same for the place where the next record is likely to go.
    #[inline]
    pub fn prefetch_end(&self) {
        if self.open != NO_PAGE {
            self.prefetch_for_write(join(self.open, self.page(self.open).used as usize));
        }
    }

    #[inline(always)]
    pub fn key(&self, address: u64) -> Item<'_> {
        Item::read(&self.bytes_at(address)[1..]).0
    }

    #[inline(always)]
    pub fn record(&self, address: u64) -> Record<'_> {
        read(self.bytes_at(address)).0.expect("the index points at live records")
    }

    /// The records of each page, holes included: see [`read`].
    pub fn runs(&self) -> Runs<'_> {
        Runs { groups: self.groups.iter(), pages: [].iter() }
    }

    #[inline]
    pub fn add(&mut self, record: Record) -> u64 {
        let (address, out) = self.allocate(1 + record.packed_bytes());
        write(record, out);
        address
    }

    /// Adds a record that takes over from one of another length.
    #[inline]
    pub fn add_resized(&mut self, record: Record) -> u64 {
        let bytes = 1 + record.packed_bytes();
        if bytes <= MAX_RESTLESS_RECORD_BYTES {
            return self.add(record);
        }
        let id = self.page_for_one(bytes);
        let (address, out) = self.allocate_in(id, bytes);
        write(record, out);
        address
    }

    /// Replaces a record with one of the same packed length.
    #[inline]
    pub fn overwrite(&mut self, address: u64, record: Record) {
        let (id, offset) = split(address);
        write(record, &mut self.page_mut(id).block_mut()[offset..]);
    }

    /// Replaces the item that is `skipped_bytes` into a record with one of the same length.
    pub fn overwrite_item(&mut self, address: u64, skipped_bytes: usize, item: Item) {
        let (id, offset) = split(address);
        item.write(&mut self.page_mut(id).block_mut()[offset + 1 + skipped_bytes..]);
    }

    /// Removes a record. If that leaves its page sparse, the page's other records get new
    /// addresses, and `moved` hears of each as its key, old address and new address.
    #[inline]
    pub fn remove(&mut self, address: u64, moved: impl FnOnce(&[(Item, u64, u64)])) {
        let bytes = read(self.bytes_at(address)).1;
        let (id, offset) = split(address);
        let page = self.page_mut(id);
        page.records -= 1;
        if page.records == 0 {
            let page = self.take(id);
            return self.free(id, page);
        }
        page.block_mut()[offset] |= DEAD;
        page.hole_bytes += bytes as u16;
        if page.is_sparse() {
            self.evacuate(id, moved);
        }
    }

    #[cold]
    fn evacuate(&mut self, id: u32, moved: impl FnOnce(&[(Item, u64, u64)])) {
        let page = self.take(id);
        let (run, mut offset) = (page.run(), 0);
        let mut moves = Vec::with_capacity(page.records.into());
        while offset < run.len() {
            let (record, bytes) = read(&run[offset..]);
            if let Some(record) = record {
                let (address, out) = self.allocate(bytes);
                out.copy_from_slice(&run[offset..offset + bytes]);
                moves.push((record.key, join(id, offset), address));
            }
            offset += bytes;
        }
        moved(&moves);
        self.free(id, page);
    }

    /// Takes a page out, keeping its id from reuse until [`Pages::free`].
    fn take(&mut self, id: u32) -> Page {
        if self.open == id {
            self.open = NO_PAGE;
        }
        let page = mem::take(self.page_mut(id));
        self.block_bytes -= page.heap_bytes();
        page
    }

    fn free(&mut self, id: u32, page: Page) {
        drop(page);
        self.page_mut(id).used = mem::replace(&mut self.first_free, id);
        self.in_use -= 1;
    }

    #[inline]
    fn allocate(&mut self, bytes: usize) -> (u64, &mut [u8]) {
        let has_room = |page: &Page| page.used as usize + bytes <= page.block().len();
        let fits = self.open != NO_PAGE && has_room(self.page(self.open));
        let id = if fits { self.open } else { self.make_room(bytes) };
        self.allocate_in(id, bytes)
    }

    #[inline]
    fn allocate_in(&mut self, id: u32, bytes: usize) -> (u64, &mut [u8]) {
        let page = self.page_mut(id);
        let offset = page.used as usize;
        page.used = u32::try_from(offset + bytes).expect("a record is under 4 GiB");
        page.records += 1;
        (join(id, offset), &mut page.block_mut()[offset..offset + bytes])
    }

    /// The id of a page with room for a record of `bytes`.
    #[cold]
    fn make_room(&mut self, bytes: usize) -> u32 {
        if bytes > MAX_SHARING_RECORD_BYTES {
            return self.page_for_one(bytes);
        }
        let suited = (bytes * PAGE_RECORDS).min(self.block_bytes / 8);
        let full = size_class(suited).max(MIN_FULL_PAGE_BYTES) - ARC_HEADER_BYTES;
        if self.open == NO_PAGE || self.page(self.open).used as usize + bytes > full {
            self.trim_open_page();
            self.open = self.new_page();
        }
        // The open page grows in steps that are small beside the whole.
        let wanted = self.page(self.open).used as usize + bytes + self.block_bytes / 12;
        self.resize(self.open, wanted.min(full));
        self.open
    }

    /// Long records can leave a gap at the end that is worth a size class.
    fn trim_open_page(&mut self) {
        if self.open != NO_PAGE {
            let page = self.page(self.open);
            let used = page.used as usize;
            if size_class(used + ARC_HEADER_BYTES) < page.heap_bytes() {
                self.resize(self.open, used);
            }
        }
    }

    fn page_for_one(&mut self, bytes: usize) -> u32 {
        let id = self.new_page();
        self.resize(id, bytes);
        id
    }

    fn resize(&mut self, id: u32, min_bytes: usize) {
        let block_bytes = size_class(min_bytes + ARC_HEADER_BYTES);
        let page = self.page_mut(id);
        let mut block: Arc<[u8]> = repeat_n(0, block_bytes - ARC_HEADER_BYTES).collect();
        unshare(&mut block)[..page.run().len()].copy_from_slice(page.run());
        let old_bytes = page.heap_bytes();
        page.bytes = Some(block);
        self.block_bytes = self.block_bytes - old_bytes + block_bytes;
    }

    fn new_page(&mut self) -> u32 {
        self.in_use += 1;
        if self.first_free != NO_PAGE {
            let id = self.first_free;
            self.first_free = mem::take(&mut self.page_mut(id).used);
            return id;
        }
        let (group, slot) = (self.ids as usize / GROUP_PAGES, self.ids as usize % GROUP_PAGES);
        if slot == 0 {
            self.groups.push(repeat_n(Page::default(), 1).collect());
        } else if slot == self.groups[group].len() {
            let old = &self.groups[group];
            let doubled = (0..2 * slot).map(|at| old.get(at).cloned().unwrap_or_default());
            self.groups[group] = doubled.collect();
        }
        self.ids += 1;
        self.ids - 1
    }
}

#[derive(Clone, Default)]
pub struct Runs<'a> {
    groups: slice::Iter<'a, Arc<[Page]>>,
    pages: slice::Iter<'a, Page>,
}

impl<'a> Iterator for Runs<'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        loop {
            match self.pages.next() {
                Some(page) => return Some(page.run()),
                None => self.pages = self.groups.next()?.iter(),
            }
        }
    }
}
