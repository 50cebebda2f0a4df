//! The snapshot of a full sync, loaded into a keyspace of its own as it arrives.
//!
//! It is `$length` and an RDB, or `$EOF:mark`, an RDB and the mark again. Tessera puts thin
//! bitmaps, as commands, before that second mark.

use std::io::{self, BufRead, Read};

use super::line::Line;
use crate::base::number::parse_i64;
use crate::engine::{LinkProgress, Position};
use crate::keyspace::Keyspace;
use crate::persistence::load::{Extras, blank_keyspace, read_rdb};
use crate::protocol::{Limits, Parsed, Parser, Words};
use crate::types::string::MAX_LEN;

const MARK_BYTES: usize = 40;

pub fn load(line: &mut Line, position: Position) -> io::Result<()> {
    line.report(LinkProgress::Loading { read_bytes: 0, total_bytes: None })?;
    let engine = line.engine();
    let mut keyspace = blank_keyspace(&engine.config, engine.now_ms());
    match read(line, &mut keyspace) {
        Ok(extras) => {
            line.engine().take_synced_data(keyspace, extras, position).map_err(io::Error::other)
        }
        Err(error) => {
            (0..keyspace.dbs().len()).for_each(|db| keyspace.in_db(db, |db| db.flush(true)));
            Err(error)
        }
    }
}

fn read(line: &mut Line, keyspace: &mut Keyspace) -> io::Result<Extras> {
    let header = line.next_line()?;
    let (header, config) = (header.trim_ascii(), line.engine().config.clone());
    let mark = header.strip_prefix(b"$EOF:").filter(|mark| mark.len() == MARK_BYTES);
    let total_bytes = header.strip_prefix(b"$").and_then(|len| parse_i64(len)?.try_into().ok());
    if mark.is_none() && total_bytes.is_none() {
        let header = header.escape_ascii();
        return Err(io::Error::other(format!("it sent \"{header}\" in place of a snapshot")));
    }
    line.report(LinkProgress::Loading { read_bytes: 0, total_bytes })?;
    let mut rdb = line.by_ref().take(total_bytes.unwrap_or(u64::MAX));
    let extras = read_rdb(&mut rdb, keyspace, &config, None, &mut |_| true)
        .map_err(|why| io::Error::other(format!("its snapshot cannot be loaded: {why}")))?;
    match mark {
        Some(mark) => run_commands(line, keyspace, mark)?,
        None if rdb.limit() > 0 => return Err(damaged()),
        None => {}
    }
    Ok(extras)
}

fn damaged() -> io::Error {
    io::Error::other("its snapshot does not end as it should")
}

/// Runs what comes before `mark`. Nothing follows that until we answer.
fn run_commands(line: &mut Line, keyspace: &mut Keyspace, mark: &[u8]) -> io::Result<()> {
    let limits = Limits { max_words: 1 << 16, max_word_bytes: MAX_LEN };
    let (mut input, mut parser) = (Vec::new(), Parser::default());
    while input != mark {
        let before = input.len();
        input.extend_from_slice(line.fill_buf()?);
        line.consume(input.len() - before);
        let mut rest = &input[..];
        while !mark.starts_with(rest) {
            let mut words = Words::new();
            match (rest[0], parser.parse(rest, limits, &mut words)) {
                (b'*', Ok(Parsed::Request(len))) => rest = &rest[len..],
                (b'*', Ok(Parsed::Incomplete)) => break,
                _ => return Err(damaged()),
            }
            line.engine().apply_to(keyspace, &words).map_err(|error| {
                let error = error.as_bytes().escape_ascii();
                io::Error::other(format!("a bitmap in its snapshot cannot be built: {error}"))
            })?;
        }
        input.drain(..input.len() - rest.len());
    }
    Ok(())
}
