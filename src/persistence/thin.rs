//! A thin bitmap as the commands that rebuild it.
//!
//! In an RDB file a string takes at least an 88th of its length, however few bits it has set.
//! Where commands may follow the RDB, they take space in proportion to those bits.

use std::io::{self, Write};

use crate::protocol::encode_command;
use crate::types::string::{Piece, StrRef};

/// The most that LZF shrinks a run.
const BEST_COMPRESSION: usize = 88;

/// About what a command takes apart from its key and data, and one `SET u8 #offset value`.
const COMMAND_BYTES: usize = 64;
const FIELD_BYTES: usize = 42;

const FIELDS_A_COMMAND: usize = 256;

/// From this many bytes in a row, SETRANGE is shorter than BITFIELD.
const SHORTEST_RANGE: usize = 3;

/// Gives `visit` the offset and content of each stretch of bytes that are not zero, until it
/// returns false. Says whether it came to the end.
fn stretches(string: StrRef, mut visit: impl FnMut(usize, &[u8]) -> bool) -> bool {
    static ONES: [u8; 4096] = [0xff; 4096];
    let mut end = 0;
    string.pieces().all(|piece| {
        let start = end;
        end += piece.len();
        match piece {
            Piece::Zeros(_) => true,
            Piece::Ones(_) => (start..end)
                .step_by(ONES.len())
                .all(|at| visit(at, &ONES[..ONES.len().min(end - at)])),
            Piece::Bytes(bytes) => {
                let mut at = start;
                bytes.chunk_by(|a, b| (*a == 0) == (*b == 0)).all(|stretch| {
                    at += stretch.len();
                    stretch[0] == 0 || visit(at - stretch.len(), stretch)
                })
            }
        }
    })
}

/// Whether commands are smaller than the string in an RDB file.
pub fn is_thin(key: &[u8], string: StrRef, compress: bool) -> bool {
    let command_bytes = COMMAND_BYTES + key.len();
    let least_ratio = if compress { BEST_COMPRESSION } else { 2 };
    let Some(mut room) = (string.len() / least_ratio).checked_sub(2 * command_bytes) else {
        return false;
    };
    stretches(string, |_, bytes| {
        let cost = match bytes.len() {
            len @ SHORTEST_RANGE.. => command_bytes + len,
            len => len * (FIELD_BYTES + command_bytes / FIELDS_A_COMMAND),
        };
        room = room.saturating_sub(cost);
        room > 0
    })
}

pub fn write_select(out: &mut impl Write, db: usize) -> io::Result<()> {
    write_command(out, &[b"SELECT", db.to_string().as_bytes()])
}

fn write_command(out: &mut impl Write, words: &[&[u8]]) -> io::Result<()> {
    let mut command = Vec::new();
    encode_command(&mut command, words);
    out.write_all(&command)
}

/// Sets the bytes in `fields`, by offset and value, and empties it.
fn write_fields(out: &mut impl Write, key: &[u8], fields: &mut Vec<[String; 2]>) -> io::Result<()> {
    if fields.is_empty() {
        return Ok(());
    }
    let fields = std::mem::take(fields);
    let sets = fields.iter().flat_map(|[at, byte]| ["SET", "u8", at, byte]).map(str::as_bytes);
    write_command(out, &[b"BITFIELD", key].into_iter().chain(sets).collect::<Vec<_>>())
}

/// `string` must be one that [`is_thin`] accepts.
pub fn write(
    out: &mut impl Write,
    key: &[u8],
    string: StrRef,
    deadline_ms: Option<i64>,
) -> io::Result<()> {
    let last_bit = (string.len() as u64 * 8 - 1).to_string();
    let mut outcome = write_command(out, &[b"SETBIT", key, last_bit.as_bytes(), b"0"]);
    let mut fields = Vec::new();
    stretches(string, |at, bytes| {
        if outcome.is_err() {
            return false;
        }
        if bytes.len() >= SHORTEST_RANGE {
            outcome = write_command(out, &[b"SETRANGE", key, at.to_string().as_bytes(), bytes]);
        } else {
            fields.extend((at..).zip(bytes).map(|(at, byte)| [format!("#{at}"), byte.to_string()]));
            if fields.len() >= FIELDS_A_COMMAND {
                outcome = write_fields(out, key, &mut fields);
            }
        }
        true
    });
    outcome?;
    write_fields(out, key, &mut fields)?;
    deadline_ms
        .map_or(Ok(()), |ms| write_command(out, &[b"PEXPIREAT", key, ms.to_string().as_bytes()]))
}
