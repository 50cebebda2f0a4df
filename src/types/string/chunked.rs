//! A chunked string: a length and the root of a tree, in which every bit past the length is zero.

use super::node::{FANOUT, Node, PAGE_BYTES, Span};
use super::part::{Content, Part};
use super::piece::Piece;
use super::{Form, MAX_LEN, Str};

/// A long or thin string.
#[derive(Clone, Default)]
pub struct Chunked {
    pub(super) len: usize,
    /// Stands for `Span::covering(len)`.
    pub(super) root: Node,
}

/// The tree of a string that is no longer wanted, if it has the shape of one for `span`. Its pages
/// are then written over, since fresh memory costs more than the work.
pub(super) fn spare_root(spare: Option<Str>, span: Span) -> Node {
    match spare {
        Some(Str(Form::Chunked(chunked))) if chunked.span().level == span.level => chunked.root,
        _ => Node::default(),
    }
}

impl Chunked {
    pub(super) fn from_bytes(bytes: &[u8], spare: Option<Str>) -> Chunked {
        assert!(bytes.len() <= MAX_LEN, "a string is at most 512 MB");
        let span = Span::covering(bytes.len());
        Chunked { len: bytes.len(), root: Node::from_bytes(span, bytes, spare_root(spare, span)) }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(super) fn span(&self) -> Span {
        Span::covering(self.len)
    }

    #[inline]
    pub(super) fn ones(&self) -> u64 {
        self.root.ones(self.span())
    }

    /// Pads with zeros to `len` bytes, which is no less than the present length.
    pub(super) fn grow(&mut self, len: usize) {
        assert!(len <= MAX_LEN, "a string is at most 512 MB");
        // A list on a background of zeros means the same at every level.
        if !matches!(self.root, Node::List { background: false, .. }) {
            for level in self.span().level + 1..=Span::covering(len).level {
                let mut children: [Node; FANOUT] = Default::default();
                children[0] = std::mem::take(&mut self.root);
                self.root = Node::branch(Span { start: 0, level }, children.into());
            }
        }
        self.len = len;
    }

    /// Changes the bit at `offset`, which is not `bit` yet, to `bit`.
    #[inline]
    pub(super) fn flip(&mut self, offset: u64, bit: bool) {
        assert!(offset / 8 < self.len as u64, "a write stays inside the string");
        self.root.flip(self.span(), offset, bit);
    }

    pub(super) fn write(&mut self, at: usize, piece: Piece) {
        assert!(at + piece.len() <= self.len, "a write stays inside the string");
        if !piece.is_empty() {
            self.root.write(self.span(), at, piece);
        }
    }

    pub(super) fn append(&mut self, piece: Piece) {
        let at = self.len;
        self.grow(at + piece.len());
        if !matches!(piece, Piece::Zeros(_)) {
            self.write(at, piece);
        }
    }

    /// The list or page that holds the bit at `offset`, or the zeros that follow one.
    #[inline]
    pub(super) fn part_at(&self, offset: u64) -> Part<'_> {
        let (mut node, mut span) = (&self.root, self.span());
        if offset >= span.end() {
            return Part::zeros(span.end()..u64::MAX);
        }
        loop {
            match node {
                Node::Branch { children, .. } => {
                    let index = span.index_of(offset);
                    (node, span) = (&children[index], span.child(index));
                }
                Node::Page { bytes, .. } => {
                    return Part::of_bytes(bytes, span.start..span.end(), offset);
                }
                Node::List { background, flips } => {
                    let content = Content::List { background: *background, flips };
                    return Part { bits: span.start..span.end(), content };
                }
            }
        }
    }

    /// The set bits before `offset`, from the counts on the way down and part of one leaf.
    pub(super) fn rank(&self, offset: u64) -> u64 {
        let (mut node, mut span) = (&self.root, self.span());
        if offset >= self.len as u64 * 8 {
            return self.ones();
        }
        let mut before = 0;
        while let Node::Branch { children, .. } = node
            && offset > span.start
        {
            let index = span.index_of(offset);
            span = span.child(index);
            before += children[..index].iter().map(|child| child.ones(span)).sum::<u64>();
            node = &children[index];
        }
        if offset == span.start {
            return before;
        }
        // The count of the whole leaf is known, so only its shorter side need be read.
        let leaf = self.part_at(span.start);
        if offset - span.start < leaf.bits.end.saturating_sub(offset) {
            before + leaf.count(span.start..offset)
        } else {
            before + node.ones(span) - leaf.count(offset..span.end())
        }
    }

    /// An upper estimate: there is at most a leaf for each page's span, and for each few ones.
    pub(super) fn drop_cost(&self) -> usize {
        match self.root {
            Node::Branch { ones, .. } => (self.len / PAGE_BYTES).min(ones as usize / 8),
            _ => 1,
        }
    }
}
