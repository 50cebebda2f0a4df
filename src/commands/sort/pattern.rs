//! The patterns of BY and GET, which name a value for each element.

use std::borrow::Cow;
use std::cmp::Ordering;

use crate::base::number::parse_f64;
use crate::commands::elements::write_item;
use crate::commands::string::reply_string;
use crate::keyspace::{Keyspace, ValueRef};
use crate::protocol::Reply;
use crate::types::packed::Item;
use crate::types::string::{Piece, StrRef};

/// How many keys are asked of memory before the first of them is read.
const LOOKAHEAD: usize = 16;

#[derive(Clone, Copy)]
pub enum Pattern<'a> {
    /// `#`: the element itself.
    Element,
    /// No `*`, so it names nothing.
    Constant,
    /// `prefix*suffix` names a string, and `prefix*suffix->field` a field of a hash.
    Key { prefix: &'a [u8], suffix: &'a [u8], field: Option<Item<'a>> },
}

/// What a pattern names.
#[derive(Clone, Copy)]
pub enum Found<'a> {
    Nothing,
    Item(Item<'a>),
    /// A string that is not stored in one piece.
    Scattered(StrRef<'a>),
}

impl<'a> Pattern<'a> {
    pub fn parse(text: &'a [u8]) -> Pattern<'a> {
        let Some(star) = memchr::memchr(b'*', text) else {
            return if text == b"#" { Pattern::Element } else { Pattern::Constant };
        };
        let (prefix, rest) = (&text[..star], &text[star + 1..]);
        match memchr::memmem::find(rest, b"->").filter(|arrow| arrow + 2 < rest.len()) {
            Some(arrow) => {
                let field = Some(Item::new(&rest[arrow + 2..]));
                Pattern::Key { prefix, suffix: &rest[..arrow], field }
            }
            None => Pattern::Key { prefix, suffix: rest, field: None },
        }
    }

    pub fn reads_keys(&self) -> bool {
        matches!(self, Pattern::Key { .. })
    }

    /// What the pattern names for each of `elements`.
    pub fn look_up<'d>(self, db: &'d Keyspace, elements: &[Item<'d>]) -> Vec<Found<'d>> {
        let (prefix, suffix, field) = match self {
            Pattern::Element => return elements.iter().copied().map(Found::Item).collect(),
            Pattern::Constant => return vec![Found::Nothing; elements.len()],
            Pattern::Key { prefix, suffix, field } => (prefix, suffix, field),
        };
        let mut found = Vec::with_capacity(elements.len());
        let mut keys: [Vec<u8>; LOOKAHEAD] = Default::default();
        for batch in elements.chunks(LOOKAHEAD) {
            for (key, element) in keys.iter_mut().zip(batch) {
                key.clear();
                key.extend_from_slice(prefix);
                element.with_bytes(|bytes| key.extend_from_slice(bytes));
                key.extend_from_slice(suffix);
                db.prefetch(key);
            }
            found.extend(keys[..batch.len()].iter().map(|key| read(db, key, field)));
        }
        found
    }
}

fn read<'d>(db: &'d Keyspace, key: &[u8], field: Option<Item>) -> Found<'d> {
    match (db.get(key).map(|entry| entry.value()), field) {
        (Some(ValueRef::Str(string)), None) => {
            string.as_flat().map_or(Found::Scattered(string), |text| Found::Item(Item::Text(text)))
        }
        (Some(ValueRef::Hash(hash)), Some(field)) => hash
            .record(field)
            .filter(|record| db.is_field_live(key, record.deadline_ms))
            .map_or(Found::Nothing, |record| Found::Item(record.value)),
        _ => Found::Nothing,
    }
}

/// Stops at the first other byte, so a thin bitmap is not laid out to learn that it is no number.
#[cold]
fn is_printable(string: StrRef) -> bool {
    const PIECE_BYTES: usize = 4096;
    let mut piece = Vec::with_capacity(PIECE_BYTES);
    (0..string.len()).step_by(PIECE_BYTES).all(|start| {
        piece.clear();
        string.append_to(start..string.len().min(start + PIECE_BYTES), &mut piece);
        piece.iter().all(u8::is_ascii_graphic)
    })
}

/// Compares by bytes, in time that follows what thin bitmaps store and not their length.
fn compare_strings(a: StrRef, b: StrRef) -> Ordering {
    let byte = |piece: Piece, at: usize| {
        let mut byte = [0];
        piece.slice(at..at + 1).copy_to(&mut byte);
        byte
    };
    let (mut lefts, mut rights) = (a.pieces(), b.pieces());
    let mut heads = (lefts.next(), rights.next());
    while let (Some(left), Some(right)) = heads {
        let len = left.len().min(right.len());
        if left.slice(0..len) != right.slice(0..len)
            && let Some(at) = (0..len).find(|&at| byte(left, at) != byte(right, at))
        {
            return byte(left, at).cmp(&byte(right, at));
        }
        let [left, right] = [left, right]
            .map(|piece| Some(piece.slice(len..piece.len())).filter(|rest| !rest.is_empty()));
        heads = (left.or_else(|| lefts.next()), right.or_else(|| rights.next()));
    }
    a.len().cmp(&b.len())
}

impl<'a> Found<'a> {
    /// Compares by bytes, with nothing first, and lays out neither.
    pub fn compare(self, other: Found) -> Ordering {
        match (self, other) {
            (Found::Nothing, Found::Nothing) => Ordering::Equal,
            (Found::Nothing, _) => Ordering::Less,
            (_, Found::Nothing) => Ordering::Greater,
            _ => self.with_string(|a| other.with_string(|b| compare_strings(a, b))),
        }
    }

    fn with_string<R>(self, read: impl FnOnce(StrRef) -> R) -> R {
        match self {
            Found::Nothing => read(StrRef::default()),
            Found::Item(item) => item.with_bytes(|bytes| read(StrRef::Flat(bytes))),
            Found::Scattered(string) => read(string),
        }
    }

    pub fn text_len(self) -> usize {
        match self {
            Found::Nothing => 0,
            Found::Item(item) => item.text_len(),
            Found::Scattered(string) => string.len(),
        }
    }

    pub fn text(self) -> Option<Cow<'a, [u8]>> {
        match self {
            Found::Nothing => None,
            Found::Item(Item::Text(text)) => Some(text.into()),
            Found::Item(number) => Some(number.to_vec().into()),
            Found::Scattered(string) => Some(string.to_bytes()),
        }
    }

    /// Nothing weighs zero. `None` if the value is not a number.
    #[inline]
    pub fn weight(self) -> Option<f64> {
        match self {
            Found::Item(Item::Int(number)) => Some(number as f64),
            Found::Scattered(string) if !is_printable(string) => None,
            _ => self.text().map_or(Some(0.0), |text| parse_f64(&text)),
        }
    }

    pub fn reply(self, reply: &mut Reply) {
        match self {
            Found::Nothing => reply.null(),
            Found::Item(item) => write_item(reply, item),
            Found::Scattered(string) => reply_string(reply, Some(string)),
        }
    }
}
