//! A run of neighbouring entries in one allocation, shared copy-on-write.
//!
//! ```text
//! | field count, field names | entry 0 | entry 1 | .. free .. | slot 1 | slot 0 |
//! ```
//!
//! The names are those of the first entry, whose id is the block's base. A slot is four bytes:
//! its entry's offset above two flags, so a search by id is a binary one and reading backwards
//! costs no more than forwards. An entry is its id, then its values if its names are the
//! block's, or else its field count and its names and values in turn. All but ids are packed
//! [`Item`]s.
//!
//! An id is a byte that holds two widths, then two little-endian numbers of those widths: the
//! milliseconds since the base, and the sequence number, less the base's in the same millisecond.
//!
//! A deleted entry stays, flagged, until its whole block goes. Approximate trimming removes whole
//! blocks, so clients can see where they are cut. To cut where Redis does, a block also tracks
//! the size of the listpack that Redis would hold in its place.

use std::iter::repeat_n;
use std::ops::Range;

use triomphe::Arc;

use super::Id;
use crate::types::packed::{Item, Items};
use crate::types::slices::{partition_point, read_le, unshare};

const SLOT_BYTES: usize = 4;
const DELETED: u32 = 1;
const OWN_NAMES: u32 = 2;
const FLAG_BITS: u32 = 2;
/// What a slot's offset can reach, which is also Redis's limit for a block.
const MAX_BYTES: usize = 1 << (u32::BITS - FLAG_BITS);
/// The most that a slot, an id and the field counts take.
const ENTRY_OVERHEAD_BYTES: usize = 32;
/// The most that packing adds to an item.
const ITEM_OVERHEAD_BYTES: usize = 5;
/// A block starts as large as the one before it ended, up to this.
const MAX_STARTING_BYTES: usize = 4096;

/// When a block is full. Zero means no limit.
#[derive(Clone, Copy, Debug)]
pub struct BlockLimits {
    pub entries: usize,
    pub bytes: usize,
}

/// The names and values, in turn, of an entry that is about to be added.
#[derive(Clone)]
pub struct NewFields<I> {
    items: I,
    count: usize,
    text_bytes: usize,
}

impl<'a, I: Iterator<Item = &'a [u8]> + Clone> NewFields<I> {
    /// `None` if the entry is too large for any block.
    #[inline]
    pub fn new(items: I) -> Option<Self> {
        let (len, text_bytes) =
            items.clone().fold((0, 0), |(len, bytes), item| (len + 1, bytes + item.len()));
        assert!(len % 2 == 0, "every field has a value");
        let fields = NewFields { items, count: len / 2, text_bytes };
        (fields.most_bytes() <= MAX_BYTES).then_some(fields)
    }

    fn most_bytes(&self) -> usize {
        self.text_bytes + 2 * self.count * ITEM_OVERHEAD_BYTES + ENTRY_OVERHEAD_BYTES
    }

    #[inline]
    fn every(&self, skip: usize, step: usize) -> impl Iterator<Item = Item<'a>> {
        self.items.clone().skip(skip).step_by(step).map(Item::new)
    }
}

/// An entry, borrowed from its block.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub id: Id,
    pub field_count: usize,
    shared_names: Option<&'a [u8]>,
    body: &'a [u8],
}

impl<'a> Entry<'a> {
    /// Each field's name and value.
    #[inline]
    pub fn fields(&self) -> impl Iterator<Item = (Item<'a>, Item<'a>)> + use<'a> {
        let (mut names, mut body) = (self.shared_names.map(Items::new), Items::new(self.body));
        (0..self.field_count).map_while(move |_| {
            let name = names.as_mut().unwrap_or(&mut body).next()?;
            Some((name, body.next()?))
        })
    }
}

#[derive(Clone)]
pub struct Block {
    bytes: Arc<[u8]>,
    /// Where the last entry ends.
    end: u32,
    /// Entries, deleted ones included.
    slots: u32,
    live: u32,
    /// Every entry before this one is deleted.
    first_live: u32,
    /// Without its counts of live and deleted entries, whose sizes change.
    listpack_bytes: usize,
}

/// What an item takes in a Redis listpack: its encoding, then that encoding's length.
#[inline]
fn listpack_item_bytes(item: Item) -> usize {
    let encoded = match item {
        Item::Int(0..128) => 1,
        Item::Int(-4096..4096) => 2,
        Item::Int(-0x8000..0x8000) => 3,
        Item::Int(-0x80_0000..0x80_0000) => 4,
        Item::Int(-0x8000_0000..0x8000_0000) => 5,
        Item::Int(_) => 9,
        Item::Text(text) => match text.len() {
            len @ ..64 => len + 1,
            len @ ..4096 => len + 2,
            len => len + 5,
        },
    };
    encoded + (encoded | 1).ilog2() as usize / 7 + 1
}

#[inline]
fn listpack_number_bytes(number: u64) -> usize {
    listpack_item_bytes(Item::Int(number as i64))
}

/// A field count, and the run that follows it.
#[inline]
fn read_count(run: &[u8]) -> (usize, &[u8]) {
    match Item::read(run) {
        (Item::Int(count), len) => (count as usize, &run[len..]),
        _ => unreachable!("a field count is an integer"),
    }
}

/// Reads the id that `run` starts with, and returns the rest.
#[inline]
fn read_id(run: &[u8], base: Id) -> (Id, &[u8]) {
    let (ms, rest) = run[1..].split_at(usize::from(run[0] >> 4));
    let (seq, rest) = rest.split_at(usize::from(run[0] & 15));
    let seq_base = if ms.is_empty() { base.seq } else { 0 };
    (Id { ms: base.ms + read_le(ms), seq: seq_base + read_le(seq) }, rest)
}

impl Block {
    /// An empty block for `fields`, which the caller pushes next.
    pub fn new<'a>(
        fields: &NewFields<impl Iterator<Item = &'a [u8]> + Clone>,
        previous_bytes: usize,
    ) -> Block {
        // A listpack's header, its end mark and the zero that closes its names.
        const LISTPACK_FRAME_BYTES: usize = 9;
        let capacity = fields.most_bytes().max(previous_bytes.min(MAX_STARTING_BYTES));
        let mut block = Block {
            bytes: repeat_n(0, capacity).collect(),
            end: 0,
            slots: 0,
            live: 0,
            first_live: 0,
            listpack_bytes: LISTPACK_FRAME_BYTES,
        };
        block.write_items([Item::Int(fields.count as i64)].into_iter().chain(fields.every(0, 2)));
        block
    }

    pub fn heap_bytes(&self) -> usize {
        self.bytes.len()
    }

    /// Entries that are not deleted.
    #[inline]
    pub fn live(&self) -> usize {
        self.live as usize
    }

    /// Whether `fields` must start a new block.
    #[inline]
    pub fn is_full_for<'a>(
        &self,
        fields: &NewFields<impl Iterator<Item = &'a [u8]> + Clone>,
        limits: BlockLimits,
    ) -> bool {
        let listpack_bytes = self.listpack_bytes
            + listpack_number_bytes(self.live.into())
            + listpack_number_bytes((self.slots - self.live).into());
        (1..=self.slots as usize).contains(&limits.entries)
            || (1..=listpack_bytes + fields.text_bytes).contains(&limits.bytes)
            || self.used_bytes() + fields.most_bytes() > MAX_BYTES
    }

    fn used_bytes(&self) -> usize {
        self.end as usize + self.slots as usize * SLOT_BYTES
    }

    #[cold]
    fn resize(&mut self, capacity: usize) {
        let old = std::mem::replace(&mut self.bytes, repeat_n(0, capacity).collect());
        let (end, slots_bytes) = (self.end as usize, self.slots as usize * SLOT_BYTES);
        let bytes = self.bytes_mut();
        bytes[..end].copy_from_slice(&old[..end]);
        bytes[capacity - slots_bytes..].copy_from_slice(&old[old.len() - slots_bytes..]);
    }

    /// Gives back the free space, unless it is too little to be worth a copy.
    pub fn shrink(&mut self) {
        if self.bytes.len() - self.used_bytes() > self.bytes.len() / 128 {
            self.resize(self.used_bytes());
        }
    }

    #[inline]
    fn bytes_mut(&mut self) -> &mut [u8] {
        unshare(&mut self.bytes)
    }

    #[inline]
    fn write_items<'a>(&mut self, items: impl Iterator<Item = Item<'a>>) {
        let (end, capacity) = (self.end as usize, self.bytes.len());
        let (mut free, mut listpack_bytes) = (&mut self.bytes_mut()[end..], 0);
        for item in items {
            free = item.write(free);
            listpack_bytes += listpack_item_bytes(item);
        }
        self.end = (capacity - free.len()) as u32;
        self.listpack_bytes += listpack_bytes;
    }

    #[inline]
    fn write_id(&mut self, base: Id, id: Id) {
        let (ms, seq) =
            (id.ms - base.ms, if id.ms == base.ms { id.seq - base.seq } else { id.seq });
        let [ms_width, seq_width] = [ms, seq].map(|part| part.bit_width().div_ceil(8) as usize);
        let end = self.end as usize;
        // Whole words are written, and what is beyond each width is then overwritten or free.
        let out = &mut self.bytes_mut()[end..end + 17];
        out[0] = (ms_width << 4 | seq_width) as u8;
        out[1..9].copy_from_slice(&ms.to_le_bytes());
        out[1 + ms_width..9 + ms_width].copy_from_slice(&seq.to_le_bytes());
        self.end += (1 + ms_width + seq_width) as u32;
        self.listpack_bytes +=
            listpack_number_bytes(ms) + listpack_number_bytes(id.seq.wrapping_sub(base.seq));
    }

    /// Adds an entry whose id is above all the others.
    #[inline]
    pub fn push<'a>(
        &mut self,
        base: Id,
        id: Id,
        fields: &NewFields<impl Iterator<Item = &'a [u8]> + Clone>,
    ) {
        // A new block already has room for its first entry, and its names are that entry's.
        let needed = self.used_bytes() + fields.most_bytes();
        if self.slots > 0 && needed > self.bytes.len() {
            self.resize(needed.max(self.bytes.len() * 3 / 2));
        }
        let (count, names) = read_count(&self.bytes);
        let shares_names =
            count == fields.count && fields.every(0, 2).zip(Items::new(names)).all(|(a, b)| a == b);
        let start = self.end << FLAG_BITS;
        self.write_id(base, id);
        let (flags, listpack_items) = if shares_names {
            self.write_items(fields.every(1, 2));
            (0, 3 + fields.count)
        } else {
            self.write_items(
                [Item::Int(fields.count as i64)].into_iter().chain(fields.every(0, 1)),
            );
            (OWN_NAMES, 4 + 2 * fields.count)
        };
        // Redis opens an entry with its flags and closes it with its number of items.
        self.listpack_bytes += 2 + listpack_number_bytes(listpack_items as u64);
        self.set_slot(self.slots, start | flags);
        self.slots += 1;
        self.live += 1;
    }

    #[inline]
    fn slot(&self, index: u32) -> u32 {
        let (_, slots) = self.bytes.as_rchunks();
        u32::from_le_bytes(slots[slots.len() - 1 - index as usize])
    }

    #[inline]
    fn set_slot(&mut self, index: u32, slot: u32) {
        let (_, slots) = self.bytes_mut().as_rchunks_mut();
        slots[slots.len() - 1 - index as usize] = slot.to_le_bytes();
    }

    #[inline]
    fn id_at(&self, base: Id, index: u32) -> Id {
        read_id(&self.bytes[(self.slot(index) >> FLAG_BITS) as usize..], base).0
    }

    #[inline]
    pub fn first_live_id(&self, base: Id) -> Id {
        self.id_at(base, self.first_live)
    }

    /// The id of the last entry, even a deleted one.
    #[inline]
    pub fn last_id(&self, base: Id) -> Id {
        self.id_at(base, self.slots - 1)
    }

    /// The index of the first entry that is not `before`, leaving out any deleted at the start.
    #[inline]
    fn partition(&self, base: Id, before: impl Fn(Id) -> bool) -> u32 {
        let indexes = self.first_live as usize..self.slots as usize;
        partition_point(indexes, |index| before(self.id_at(base, index as u32))) as u32
    }

    /// The indexes of the entries from `start` to `end`, both included.
    #[inline]
    pub fn indexes(&self, base: Id, start: Id, end: Id) -> Range<u32> {
        let from =
            if start <= base { self.first_live } else { self.partition(base, |id| id < start) };
        let to = if self.last_id(base) <= end {
            self.slots
        } else {
            self.partition(base, |id| id <= end)
        };
        from..to
    }

    /// The entry at `index`, unless it is deleted.
    #[inline]
    pub fn entry(&self, base: Id, index: u32) -> Option<Entry<'_>> {
        let slot = self.slot(index);
        if slot & DELETED != 0 {
            return None;
        }
        let (id, body) = read_id(&self.bytes[(slot >> FLAG_BITS) as usize..], base);
        Some(if slot & OWN_NAMES == 0 {
            let (field_count, names) = read_count(&self.bytes);
            Entry { id, field_count, shared_names: Some(names), body }
        } else {
            let (field_count, body) = read_count(body);
            Entry { id, field_count, shared_names: None, body }
        })
    }

    /// The index of the live entry that has this id.
    #[inline]
    pub fn find(&self, base: Id, id: Id) -> Option<u32> {
        let index = self.partition(base, |other| other < id);
        (index < self.slots && self.slot(index) & DELETED == 0 && self.id_at(base, index) == id)
            .then_some(index)
    }

    /// Deletes a live entry.
    #[inline]
    pub fn delete(&mut self, index: u32) {
        self.set_slot(index, self.slot(index) | DELETED);
        self.live -= 1;
        while self.first_live < self.slots && self.slot(self.first_live) & DELETED != 0 {
            self.first_live += 1;
        }
    }

    /// Drops the entries from `id` on. There must be some, and all must be deleted.
    #[cold]
    pub fn forget_deleted_from(&mut self, base: Id, id: Id) {
        self.slots = self.partition(base, |other| other < id);
        self.end = self.slot(self.slots) >> FLAG_BITS;
    }

    #[inline]
    pub fn delete_first(&mut self) {
        self.delete(self.first_live);
    }
}
