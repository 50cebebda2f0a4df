//! Which stream of writes the data has come from, and how far along it is.
//!
//! Two servers with the same id and offset hold the same data. A server that starts to write on
//! its own account takes a new id, and remembers up to where the old one is also true of it, so
//! that those who followed the old one can go on from where they are.

use super::backlog::Backlog;
use crate::base::number::parse_i64;
use crate::engine::stats::random_id;
use crate::persistence::load::Aux;

/// A place in a history.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Position {
    pub id: String,
    pub offset: u64,
    /// The database that the stream has selected there.
    pub db: usize,
}

const AUX_NAMES: [&str; 3] = ["repl-id", "repl-offset", "repl-stream-db"];

pub fn parse_id(word: &[u8]) -> Option<String> {
    let is_id = word.len() == 40 && word.iter().all(u8::is_ascii_alphanumeric);
    is_id.then(|| String::from_utf8_lossy(word).into_owned())
}

fn aux_value<'a>(aux: &'a Aux, name: &str) -> Option<&'a [u8]> {
    aux.iter().find(|field| field.0 == name.as_bytes()).map(|field| &field.1[..])
}

/// The database that an RDB says the stream after it starts in.
pub fn stream_db(aux: &Aux) -> Option<usize> {
    parse_i64(aux_value(aux, AUX_NAMES[2])?)?.try_into().ok()
}

impl Position {
    pub fn parse(id: &[u8], offset: &[u8], db: usize) -> Option<Position> {
        Some(Position { id: parse_id(id)?, offset: parse_i64(offset)?.try_into().ok()?, db })
    }

    pub fn from_aux(aux: &Aux) -> Option<Position> {
        let [id, offset, _] = AUX_NAMES.map(|name| aux_value(aux, name));
        Position::parse(id?, offset?, stream_db(aux)?)
    }

    /// As fields of an RDB.
    pub fn into_aux(self) -> impl Iterator<Item = (&'static str, String)> {
        AUX_NAMES.into_iter().zip([self.id, self.offset.to_string(), self.db.to_string()])
    }
}

pub struct History {
    pub id: String,
    /// The id before, and the offset up to which it holds.
    pub previous: Option<(String, u64)>,
    pub backlog: Backlog,
    /// Whether the offset follows the data. Until a replica or a primary appears it does not,
    /// and writes cost nothing here.
    pub is_kept: bool,
}

impl History {
    /// One that no other server has a part in.
    pub fn unrelated(offset: u64, is_kept: bool) -> History {
        History { id: random_id(), previous: None, backlog: Backlog::at(offset), is_kept }
    }

    pub fn at(position: Position) -> History {
        History { id: position.id, ..History::unrelated(position.offset, true) }
    }

    #[inline]
    pub fn offset(&self) -> u64 {
        self.backlog.end()
    }

    /// Goes on from here under another id.
    pub fn branch(&mut self, id: String) {
        let old = std::mem::replace(&mut self.id, id);
        self.previous = self.is_kept.then_some((old, self.offset()));
    }

    /// Whether a replica that has this much of the history `id` can be given just the rest.
    pub fn can_resume(&self, id: &[u8], offset: u64) -> bool {
        let is_ours = id.eq_ignore_ascii_case(self.id.as_bytes())
            || (self.previous.as_ref()).is_some_and(|(old, end)| {
                id.eq_ignore_ascii_case(old.as_bytes()) && offset <= *end
            });
        self.is_kept && is_ours && (self.backlog.start()..=self.offset()).contains(&offset)
    }
}
