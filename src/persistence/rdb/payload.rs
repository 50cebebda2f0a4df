//! The payloads of DUMP and FUNCTION DUMP: a body, its version in 2 bytes, and a CRC-64.

use super::decode::Decoder;
use super::encode;
use super::error::{Problem, Result, ensure};
use super::format::{CHECKSUM, Dialect, Version, kind, opcode};
use super::input::Reader;
use super::output::{Compression, Output, Spill};
use crate::config::Config;
use crate::keyspace::{Value, ValueRef};
use crate::types::string::Str;

const SEAL_BYTES: usize = 10;

fn encode_in_parts(value: ValueRef, config: &Config, take: Spill) {
    // A thin bitmap's runs are compressed whatever the setting says, as a payload is held whole.
    let compression = if config.rdbcompression { Compression::Full } else { Compression::Runs };
    let mut buffer = Vec::with_capacity(256);
    encode::value(&mut Output { buffer: &mut buffer, compression, spill: Some(take) }, value);
    take(&buffer);
}

fn seal(mut body: Vec<u8>, version: Version) -> Vec<u8> {
    body.extend((version as u16).to_le_bytes());
    body.extend(crc_fast::checksum(CHECKSUM, &body).to_le_bytes());
    body
}

/// `None` if it would be longer than `max_bytes`, in which case no more than that is held.
pub fn of_value(value: ValueRef, config: &Config, max_bytes: usize) -> Option<Vec<u8>> {
    let kind = encode::kind_of(value);
    let mut body = Some(vec![kind]);
    encode_in_parts(value, config, &mut |part| {
        body.take_if(|body| body.len() + part.len() + SEAL_BYTES > max_bytes);
        if let Some(body) = &mut body {
            body.reserve(part.len() + SEAL_BYTES);
            body.extend_from_slice(part);
        }
    });
    let version = if kind == kind::TIMED_HASH { Version::FieldDeadlines } else { Version::Plain };
    Some(seal(body?, version))
}

/// The payload of some function libraries, given as their sources.
pub fn of_functions(sources: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Vec<u8> {
    let mut body = Vec::new();
    let mut out = Output { buffer: &mut body, compression: Compression::Full, spill: None };
    for source in sources {
        out.byte(opcode::FUNCTION);
        out.bytes(source.as_ref());
    }
    seal(body, Version::Plain)
}

/// The bytes that a value takes in a payload or a file, without its type.
pub fn encoded_len(value: ValueRef, config: &Config) -> usize {
    let mut len = 0;
    encode_in_parts(value, config, &mut |part| len += part.len());
    len
}

/// A payload whose version and checksum are right.
pub struct Payload<'a> {
    body: &'a [u8],
    dialect: Dialect,
}

impl<'a> Payload<'a> {
    /// As in a file, a checksum of zero stands for one that was not computed.
    pub fn open(bytes: &'a [u8]) -> Option<Payload<'a>> {
        let (covered, stated) = bytes.split_last_chunk()?;
        let (body, version) = covered.split_last_chunk()?;
        let dialect = Dialect::of(u16::from_le_bytes(*version))?;
        let stated = u64::from_le_bytes(*stated);
        (stated == 0 || stated == crc_fast::checksum(CHECKSUM, covered))
            .then_some(Payload { body, dialect })
    }

    pub fn value(&self, config: &Config) -> std::result::Result<Value, Problem> {
        let (mut input, mut decoder) = (Reader::new(self.body), Decoder::new(self.dialect, config));
        let mut read = || -> Result<Value> {
            let kind = input.byte()?;
            let value = decoder.read(&mut input, kind)?;
            ensure(input.offset() == self.body.len() as u64, "more follows the value")?;
            Ok(value.unwrap_or_else(|| Str::from_bytes(decoder.short()).into()))
        };
        read().map_err(|problem| *problem)
    }

    /// The sources of the function libraries that it holds.
    pub fn functions(&self) -> std::result::Result<Vec<Vec<u8>>, Problem> {
        let mut input = Reader::new(self.body);
        let mut read = || -> Result<Option<Vec<u8>>> {
            if input.offset() == self.body.len() as u64 {
                return Ok(None);
            }
            ensure(input.byte()? == opcode::FUNCTION, "a record that is not a function")?;
            input.string().map(Some)
        };
        std::iter::from_fn(|| read().map_err(|problem| *problem).transpose()).collect()
    }
}
