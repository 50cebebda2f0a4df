//! Writing a file.

use std::io::{self, Write};

use crc_fast::Digest;

use super::encode;
use super::format::{CHECKSUM, Version, opcode};
use super::output::{Compression, Output, SPILL_BYTES};
use crate::keyspace::{Value, ValueRef};

/// Whether a value is better cloned and given to [`Writer::entry`] on another thread than
/// encoded at once.
#[inline]
pub fn is_large(value: &Value) -> bool {
    match value {
        Value::Str(string) => string.view().len() > 2 << 10,
        other => other.heap_bytes() > 16 << 10,
    }
}

#[inline]
fn in_memory(buffer: &mut Vec<u8>) -> Output<'_> {
    Output { buffer, compression: Compression::Runs, spill: None }
}

/// Appends a key's record, for [`Writer::batch`]. It spends no time looking for repeats.
#[inline]
pub fn encode_entry(out: &mut Vec<u8>, key: &[u8], value: ValueRef, deadline_ms: Option<i64>) {
    put_entry(&mut in_memory(out), key, value, deadline_ms);
}

/// Appends the record that says which database the next keys are in.
pub fn encode_select(out: &mut Vec<u8>, db: usize) {
    out.push(opcode::SELECT);
    in_memory(out).count(db);
}

#[inline]
fn put_entry(out: &mut Output, key: &[u8], value: ValueRef, deadline_ms: Option<i64>) {
    if let Some(deadline_ms) = deadline_ms {
        out.byte(opcode::DEADLINE_MS);
        out.time_ms(deadline_ms);
    }
    out.byte(encode::kind_of(value));
    out.bytes(key);
    encode::value(out, value);
}

/// Writes records through a buffer of its own. After an error the file is of no use.
pub struct Writer<W> {
    out: W,
    buffer: Vec<u8>,
    digest: Digest,
    compression: Compression,
}

impl<W: Write> Writer<W> {
    pub fn new(out: W, version: Version, compress: bool) -> Writer<W> {
        let mut buffer = Vec::with_capacity(SPILL_BYTES);
        buffer.extend(format!("REDIS{:04}", version as u16).bytes());
        let compression = if compress { Compression::Full } else { Compression::Off };
        Writer { out, buffer, digest: Digest::new(CHECKSUM), compression }
    }

    fn write(&mut self, put: impl FnOnce(&mut Output)) -> io::Result<()> {
        let mut result = Ok(());
        let mut spill = |bytes: &[u8]| {
            if result.is_ok() {
                self.digest.update(bytes);
                result = self.out.write_all(bytes);
            }
        };
        let (buffer, compression) = (&mut self.buffer, self.compression);
        put(&mut Output { buffer, compression, spill: Some(&mut spill) });
        result
    }

    /// A note that any server may ignore.
    pub fn aux(&mut self, name: &str, value: &[u8]) -> io::Result<()> {
        self.write(|out| {
            out.byte(opcode::AUX);
            out.bytes(name.as_bytes());
            out.bytes(value);
        })
    }

    pub fn select(&mut self, db: usize) -> io::Result<()> {
        self.write(|out| encode_select(out.buffer, db))
    }

    /// A hint of how many keys the selected database has.
    pub fn sizes(&mut self, keys: usize, with_deadlines: usize) -> io::Result<()> {
        self.write(|out| {
            out.byte(opcode::SIZES);
            out.count(keys);
            out.count(with_deadlines);
        })
    }

    pub fn function(&mut self, source: &[u8]) -> io::Result<()> {
        self.write(|out| {
            out.byte(opcode::FUNCTION);
            out.bytes(source);
        })
    }

    /// Records made by [`encode_entry`] and [`encode_select`].
    pub fn batch(&mut self, encoded: &[u8]) -> io::Result<()> {
        self.write(|out| out.raw(encoded))
    }

    /// A key of any size, in bounded memory.
    pub fn entry(
        &mut self,
        key: &[u8],
        value: ValueRef,
        deadline_ms: Option<i64>,
    ) -> io::Result<()> {
        self.write(|out| put_entry(out, key, value, deadline_ms))
    }

    /// Ends the file and flushes it.
    pub fn finish(mut self) -> io::Result<W> {
        self.buffer.push(opcode::END);
        self.digest.update(&self.buffer);
        self.buffer.extend(self.digest.finalize().to_le_bytes());
        self.out.write_all(&self.buffer)?;
        self.out.flush()?;
        Ok(self.out)
    }
}
