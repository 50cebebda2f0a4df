//! Entry ids.

/// An entry's id: a time in milliseconds, and a sequence number within it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Id {
    pub ms: u64,
    pub seq: u64,
}

impl Id {
    pub const MIN: Id = Id { ms: 0, seq: 0 };
    pub const MAX: Id = Id { ms: u64::MAX, seq: u64::MAX };

    /// The id as one number, which sorts as the id does.
    #[inline]
    pub fn to_bits(self) -> u128 {
        u128::from(self.ms) << 64 | u128::from(self.seq)
    }

    #[inline]
    pub fn from_bits(bits: u128) -> Id {
        Id { ms: (bits >> 64) as u64, seq: bits as u64 }
    }

    #[inline]
    pub fn successor(self) -> Option<Id> {
        self.to_bits().checked_add(1).map(Id::from_bits)
    }

    #[inline]
    pub fn predecessor(self) -> Option<Id> {
        self.to_bits().checked_sub(1).map(Id::from_bits)
    }

    /// The id as clients see it, `ms-seq`.
    #[inline]
    pub fn text(self) -> IdText {
        let mut text = IdText { bytes: [b'-'; _], len: 0 };
        let mut digits = itoa::Buffer::new();
        for (part, gap) in [(self.ms, 0), (self.seq, 1)] {
            let (part, start) = (digits.format(part), text.len + gap);
            text.len = start + part.len();
            text.bytes[start..text.len].copy_from_slice(part.as_bytes());
        }
        text
    }
}

/// A spelled id, held on the stack.
pub struct IdText {
    bytes: [u8; 41],
    len: usize,
}

impl std::ops::Deref for IdText {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}
