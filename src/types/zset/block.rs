//! A sorted run of entries in one allocation: the whole of a small set, or a node of the skiplist.
//!
//! ```text
//! header | scores: n numbers | starts: n u16 | tags: n u8 | members, end to end | spare
//! ```
//!
//! Every column is in entry order, so a range is a scan of arrays. A member runs from its start to
//! the next one's, and the last to the header's total: only the last may end past 64 KiB. A tag is
//! a byte by which the owner finds an entry again without comparing members.
//!
//! The allocation follows the contents from one size class to the next, so a half-full block wastes
//! no more than a full one. It is shared by clones and copied by the first write.

use std::iter;
use std::ops::Range;

use bytemuck::{Pod, Zeroable, cast, cast_slice, cast_slice_mut};
use triomphe::Arc;

use super::Entry;
use crate::base::cpu::prefetch;
use crate::base::memory::{is_stranded, size_class};
use crate::types::slices::partition_point;

const WORD_BYTES: usize = 8;
const HEADER_BYTES: usize = size_of::<Header>();
const REFERENCE_COUNT_BYTES: usize = size_of::<usize>();
const CACHE_LINE_BYTES: usize = 64;

/// What an entry of a node takes beside its member.
pub const ENTRY_BYTES: usize = size_of::<f64>() + 3;

/// Larger nodes make each write move more bytes; smaller ones make a range cross more of them.
const NODE_BYTES: usize = if cfg!(test) { 256 } else { 2048 };

/// The bytes of entries that fill a node.
pub const NODE_ROOM: usize = NODE_BYTES - REFERENCE_COUNT_BYTES - HEADER_BYTES;

/// How much of a block to prefetch, in sixteenths.
pub const WHOLE: usize = 16;
pub const SCORES: usize = 7;

/// The most entries, and the most bytes before the last member, that the layout can address.
pub const ADDRESSABLE: usize = u16::MAX as usize;

/// The bytes that a block gives each score. Small sets mostly hold small whole numbers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Width {
    Short = 2,
    Int = 4,
    Double = 8,
}

impl Width {
    /// The narrowest width that keeps every bit of `score`.
    pub fn of(score: f64) -> Width {
        let whole = score as i32;
        if f64::from(whole).to_bits() != score.to_bits() {
            Width::Double
        } else if i16::try_from(whole).is_ok() {
            Width::Short
        } else {
            Width::Int
        }
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    member_bytes: u32,
    len: u16,
    score_bytes: u16,
}

/// Where each column begins, in bytes from the header.
struct Columns {
    starts: usize,
    tags: usize,
    members: usize,
    end: usize,
}

impl Header {
    #[inline]
    fn columns(self) -> Columns {
        let len = usize::from(self.len);
        let starts = HEADER_BYTES + len * usize::from(self.score_bytes);
        let members = starts + 3 * len;
        let end = members + self.member_bytes as usize;
        Columns { starts, tags: starts + 2 * len, members, end }
    }

    fn resized(self, len: usize, member_bytes: usize) -> Header {
        Header {
            len: len.try_into().expect("a block's entries are counted in 16 bits"),
            member_bytes: member_bytes.try_into().expect("a member is shorter than 4 GiB"),
            ..self
        }
    }

    /// The words to allocate: all of the allocator's size class that holds the contents.
    fn words(self) -> usize {
        let bytes = REFERENCE_COUNT_BYTES + self.columns().end;
        (size_class(bytes) - REFERENCE_COUNT_BYTES) / WORD_BYTES
    }

    #[inline]
    fn write_score(self, bytes: &mut [u8], position: usize, score: f64) {
        let out = &mut bytes[HEADER_BYTES + position * usize::from(self.score_bytes)..];
        match self.score_bytes {
            2 => out[..2].copy_from_slice(&(score as i16).to_ne_bytes()),
            4 => out[..4].copy_from_slice(&(score as i32).to_ne_bytes()),
            _ => out[..8].copy_from_slice(&score.to_ne_bytes()),
        }
    }
}

#[derive(Clone)]
pub struct Block(Arc<[u64]>);

impl Block {
    /// An empty block with room for a first short entry.
    pub fn new(width: Width) -> Block {
        Block::allocate(&[cast(Header { score_bytes: width as u16, ..Header::zeroed() })], 5)
    }

    fn allocate(contents: &[u64], words: usize) -> Block {
        let mut block = Block(iter::repeat_n(0, words).collect());
        block.words_mut()[..contents.len()].copy_from_slice(contents);
        block
    }

    #[inline]
    fn header(&self) -> Header {
        cast(self.0[0])
    }

    #[inline]
    fn words_mut(&mut self) -> &mut [u64] {
        Arc::get_mut(&mut self.0).expect("a block is copied before it is written")
    }

    fn reallocate(&mut self, words: usize) {
        let used = self.header().columns().end.div_ceil(WORD_BYTES);
        *self = Block::allocate(&self.0[..used], words);
    }

    /// The bytes, unshared and with room for `header`, which replaces the old one.
    #[inline]
    fn edit(&mut self, header: Header) -> &mut [u8] {
        if header.columns().end > self.0.len() * WORD_BYTES {
            self.reallocate(header.words());
        } else if !self.0.is_unique() {
            self.reallocate(self.0.len());
        }
        let words = self.words_mut();
        words[0] = cast(header);
        cast_slice_mut(words)
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.header().len.into()
    }

    #[inline]
    pub fn member_bytes(&self) -> usize {
        self.header().member_bytes as usize
    }

    /// The bytes that a node's entries take, to set against [`NODE_ROOM`].
    #[inline]
    pub fn load(&self) -> usize {
        self.len() * ENTRY_BYTES + self.member_bytes()
    }

    pub fn heap_bytes(&self) -> usize {
        REFERENCE_COUNT_BYTES + self.0.len() * WORD_BYTES
    }

    pub fn compact(&mut self) {
        if is_stranded(&*self.0) {
            self.0 = Arc::from(&*self.0);
        }
    }

    /// Asks for the first `sixteenths` of the block at once, without waiting for its header.
    #[inline]
    pub fn prefetch(&self, sixteenths: usize) {
        const LINE_WORDS: usize = CACHE_LINE_BYTES / WORD_BYTES;
        let words = self.0.len().min(NODE_BYTES / WORD_BYTES) * sixteenths / 16;
        for group in 0..words.div_ceil(4 * LINE_WORDS) {
            for line in 0..4 {
                prefetch(self.0[..].as_ptr().wrapping_add((group * 4 + line) * LINE_WORDS));
            }
        }
    }

    #[inline(always)]
    pub fn view(&self) -> View<'_> {
        let header = self.header();
        let columns = header.columns();
        let bytes: &[u8] = cast_slice(&self.0);
        let scores = &bytes[HEADER_BYTES..columns.starts];
        View {
            scores: match header.score_bytes {
                2 => Scores::Short(cast_slice(scores)),
                4 => Scores::Int(cast_slice(scores)),
                _ => Scores::Double(cast_slice(scores)),
            },
            starts: cast_slice(&bytes[columns.starts..columns.tags]),
            tags: &bytes[columns.tags..columns.members],
            members: &bytes[columns.members..columns.end],
        }
    }

    /// Puts an entry at `position`, which must be its place in the order.
    pub fn insert(&mut self, position: usize, entry: Entry, tag: u8) {
        let width = Width::of(entry.1);
        if width as u16 > self.header().score_bytes {
            let narrow = std::mem::replace(self, Block::new(width));
            let view = narrow.view();
            self.insert_run(0, view.entries(0..view.len()).zip(view.tags.iter().copied()));
        }
        self.insert_run(position, iter::once((entry, tag)));
    }

    /// Puts tagged entries at `position`, which must be their place in the order. The block must
    /// be wide enough for their scores.
    #[inline]
    pub fn insert_run<'a>(
        &mut self,
        position: usize,
        entries: impl Iterator<Item = (Entry<'a>, u8)> + Clone,
    ) {
        let (count, member_bytes) = entries
            .clone()
            .fold((0, 0), |(count, bytes), ((member, _), _)| (count + 1, bytes + member.len()));
        let old = self.header();
        let new = old.resized(self.len() + count, self.member_bytes() + member_bytes);
        let mut start = self.view().start(position);
        let from = cuts(old, position, start);
        let to = cuts(new, position + count, start + member_bytes);
        let bytes = self.edit(new);
        bytes.copy_within(from[3]..old.columns().end, to[3]);
        for column in (0..3).rev() {
            bytes.copy_within(from[column]..from[column + 1], to[column]);
        }

        let columns = new.columns();
        for (position, ((member, score), tag)) in (position..).zip(entries) {
            new.write_score(bytes, position, score);
            starts_mut(bytes, &columns)[position] =
                start.try_into().expect("a member starts in a block's first 64 KiB");
            bytes[columns.tags + position] = tag;
            bytes[columns.members + start..][..member.len()].copy_from_slice(member);
            start += member.len();
        }
        let later = &mut starts_mut(bytes, &columns)[position + count..];
        later.iter_mut().for_each(|start| *start += member_bytes as u16);
    }

    pub fn remove(&mut self, positions: Range<usize>) {
        let old = self.header();
        let view = self.view();
        let gone = view.start(positions.start)..view.start(positions.end);
        let new = old.resized(self.len() - positions.len(), self.member_bytes() - gone.len());
        let (first, last) =
            (cuts(old, positions.start, gone.start), cuts(old, positions.end, gone.end));
        let bytes = self.edit(new);
        let mut out = first[0];
        for kept in
            [last[0]..first[1], last[1]..first[2], last[2]..first[3], last[3]..old.columns().end]
        {
            bytes.copy_within(kept.clone(), out);
            out += kept.len();
        }
        let starts = &mut starts_mut(bytes, &new.columns())[positions.start..];
        starts.iter_mut().for_each(|start| *start -= gone.len() as u16);

        // The margin keeps a block on the edge of a size class from moving back and forth.
        if new.resized(self.len() + 2, self.member_bytes() * 17 / 16 + 8).words() < self.0.len() {
            self.reallocate(new.words());
        }
    }

    /// Changes the score at `position`, unless the entry would have to move or the block to widen.
    pub fn rescore(&mut self, position: usize, score: f64) -> bool {
        let (header, view) = (self.header(), self.view());
        let stays = Width::of(score) as u16 <= header.score_bytes
            && (position == 0 || view.score(position - 1) < score)
            && (position + 1 == view.len() || score < view.score(position + 1));
        if stays {
            header.write_score(self.edit(header), position, score);
        }
        stays
    }
}

/// Where each of the four columns holds the entry at `position`, whose member is at `start`.
#[inline]
fn cuts(header: Header, position: usize, start: usize) -> [usize; 4] {
    let columns = header.columns();
    [
        HEADER_BYTES + position * usize::from(header.score_bytes),
        columns.starts + 2 * position,
        columns.tags + position,
        columns.members + start,
    ]
}

#[inline]
fn starts_mut<'a>(bytes: &'a mut [u8], columns: &Columns) -> &'a mut [u16] {
    cast_slice_mut(&mut bytes[columns.starts..columns.tags])
}

#[derive(Clone, Copy)]
enum Scores<'a> {
    Short(&'a [i16]),
    Int(&'a [i32]),
    Double(&'a [f64]),
}

/// The columns of a block, for reading.
#[derive(Clone, Copy)]
pub struct View<'a> {
    scores: Scores<'a>,
    starts: &'a [u16],
    pub tags: &'a [u8],
    members: &'a [u8],
}

impl<'a> View<'a> {
    pub const EMPTY: View<'static> =
        View { scores: Scores::Double(&[]), starts: &[], tags: &[], members: &[] };

    #[inline]
    pub fn len(&self) -> usize {
        self.starts.len()
    }

    /// The scores, if they are stored as doubles.
    #[inline]
    pub fn doubles(&self) -> Option<&'a [f64]> {
        match self.scores {
            Scores::Double(scores) => Some(scores),
            _ => None,
        }
    }

    #[inline]
    pub fn score(&self, position: usize) -> f64 {
        match self.scores {
            Scores::Short(scores) => scores[position].into(),
            Scores::Int(scores) => scores[position].into(),
            Scores::Double(scores) => scores[position],
        }
    }

    #[inline]
    fn start(&self, position: usize) -> usize {
        self.starts.get(position).map_or(self.members.len(), |&start| start.into())
    }

    #[inline]
    pub fn member(&self, position: usize) -> &'a [u8] {
        &self.members[self.starts[position].into()..self.start(position + 1)]
    }

    #[inline]
    pub fn entry(&self, position: usize) -> Entry<'a> {
        (self.member(position), self.score(position))
    }

    pub fn entries(
        self,
        positions: Range<usize>,
    ) -> impl DoubleEndedIterator<Item = Entry<'a>> + Clone {
        positions.map(move |position| self.entry(position))
    }

    /// The position of `member`, if it is here under `tag`.
    #[inline]
    pub fn find(&self, member: &[u8], tag: u8) -> Option<usize> {
        memchr::memchr_iter(tag, self.tags).find(|&position| self.member(position) == member)
    }

    /// How many scores are below `score`.
    #[inline]
    pub fn count_below(&self, score: f64) -> usize {
        match self.scores {
            Scores::Short(scores) => scores.partition_point(|&other| f64::from(other) < score),
            Scores::Int(scores) => scores.partition_point(|&other| f64::from(other) < score),
            Scores::Double(scores) => count_leading(scores, |other| other < score),
        }
    }

    /// How many entries sort before `entry`.
    #[inline]
    pub fn count_before(&self, (member, score): Entry) -> usize {
        let first = self.count_below(score);
        let before = |position| self.score(position) == score && self.member(position) < member;
        if first == self.len() || !before(first) {
            return first;
        }
        partition_point(first + 1..self.len(), before)
    }
}

/// How many scores pass `test`, which holds for a leading part. It looks at one score in each
/// cache line and then at one line: unlike a binary search's, those loads wait for memory together.
#[inline(always)]
pub fn count_leading(scores: &[f64], test: impl Fn(f64) -> bool) -> usize {
    let (lines, rest) = scores.as_chunks::<8>();
    let passed = lines.iter().filter(|line| test(line[7])).count();
    let count = |scores: &[f64]| scores.iter().filter(|&&score| test(score)).count();
    passed * 8 + lines.get(passed).map_or_else(|| count(rest), |line| count(line))
}
