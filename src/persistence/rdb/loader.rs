//! Reading a file, a record at a time.

use std::io::BufRead;

use super::decode::{Decoded, Decoder};
use super::error::{LoadError, Problem, Result, damaged, ensure, unsupported};
use super::format::{Dialect, field, module_name, opcode};
use super::input::{Input, Reader};
use crate::config::Config;

const FIRST_VERSION_WITH_CHECKSUM: u16 = 5;

pub enum Record<'a> {
    Aux {
        name: &'a [u8],
        value: &'a [u8],
    },
    /// A hint, which nothing has checked.
    Sizes {
        db: usize,
        keys: u64,
        with_deadlines: u64,
    },
    /// The source of a function library.
    Function(&'a [u8]),
    Entry(Loaded<'a>),
}

/// A key. It may have expired, or have appeared before.
pub struct Loaded<'a> {
    /// Less than the configured number of databases.
    pub db: usize,
    pub key: &'a [u8],
    pub value: Decoded<'a>,
    pub deadline_ms: Option<i64>,
    pub idle_seconds: Option<u64>,
    pub use_count: Option<u8>,
}

pub struct Loader<R> {
    input: Reader<R>,
    decoder: Decoder,
    version: u16,
    databases: usize,
    db: usize,
    /// A key, or the name of an AUX field.
    name: Vec<u8>,
    text: Vec<u8>,
    has_ended: bool,
}

/// What the records ahead of a key say about it.
#[derive(Default)]
struct Preamble {
    deadline_ms: Option<i64>,
    idle_seconds: Option<u64>,
    use_count: Option<u8>,
    has_metadata: bool,
}

/// How far [`Loader::advance`] came.
enum Found {
    Aux,
    Sizes(u64, u64),
    Function,
    /// The type of the value that is next.
    Key(u8),
    End,
}

impl<R: BufRead> Loader<R> {
    /// Reads the header. Values are built within the compact limits of `config`.
    pub fn new(source: R, config: &Config) -> std::result::Result<Loader<R>, LoadError> {
        let mut input = Reader::new(source);
        let (version, dialect) = header(&mut input).map_err(|problem| LoadError {
            offset: 0,
            key: None,
            problem: *problem,
        })?;
        Ok(Loader {
            input,
            decoder: Decoder::new(dialect, config),
            version,
            databases: config.databases,
            db: 0,
            name: Vec::new(),
            text: Vec::new(),
            has_ended: false,
        })
    }

    /// How many bytes have been read.
    pub fn offset(&self) -> u64 {
        self.input.offset()
    }

    /// The next record. With `None` the checksum has matched, and the source is just past it.
    #[inline]
    pub fn read(&mut self) -> std::result::Result<Option<Record<'_>>, LoadError> {
        let mut preamble = Preamble::default();
        let found = self.advance(&mut preamble).map_err(|problem| self.error(*problem, None))?;
        Ok(Some(match found {
            Found::End => return Ok(None),
            Found::Aux => Record::Aux { name: &self.name, value: &self.text },
            Found::Sizes(keys, with_deadlines) => {
                Record::Sizes { db: self.db, keys, with_deadlines }
            }
            Found::Function => Record::Function(&self.text),
            Found::Key(kind) => {
                let Preamble { deadline_ms, idle_seconds, use_count, has_metadata } = preamble;
                let value = if has_metadata {
                    Err(unsupported("a key with a module's metadata"))
                } else {
                    self.decoder.read(&mut self.input, kind)
                };
                let value = value.map_err(|problem| self.error(*problem, Some(&self.name)))?;
                let value = value.map_or(Decoded::Short(self.decoder.short()), Decoded::Value);
                let (db, key) = (self.db, &self.name[..]);
                Record::Entry(Loaded { db, key, value, deadline_ms, idle_seconds, use_count })
            }
        }))
    }

    #[cold]
    fn error(&self, problem: Problem, key: Option<&[u8]>) -> LoadError {
        LoadError { offset: self.offset(), key: key.map(Vec::from), problem }
    }

    #[inline]
    fn advance(&mut self, preamble: &mut Preamble) -> Result<Found> {
        let input = &mut self.input;
        while !self.has_ended {
            match input.byte()? {
                kind @ ..opcode::KEY_METADATA => {
                    return input.string_into(&mut self.name).map(|()| Found::Key(kind));
                }
                opcode::DEADLINE_MS => preamble.deadline_ms = Some(input.time_ms()?),
                opcode::DEADLINE_SECONDS => {
                    let seconds = i32::from_le_bytes(input.array()?);
                    preamble.deadline_ms = Some(i64::from(seconds) * 1000);
                }
                opcode::IDLE_SECONDS => preamble.idle_seconds = Some(input.number()?),
                opcode::USE_COUNT => preamble.use_count = Some(input.byte()?),
                opcode::SELECT => self.db = database(input.number()?, self.databases)?,
                opcode::SIZES => return Ok(Found::Sizes(input.number()?, input.number()?)),
                opcode::SLOT_SIZES => (0..3).try_for_each(|_| input.number().map(drop))?,
                opcode::AUX => {
                    input.string_into(&mut self.name)?;
                    return input.string_into(&mut self.text).map(|()| Found::Aux);
                }
                opcode::FUNCTION => {
                    return input.string_into(&mut self.text).map(|()| Found::Function);
                }
                opcode::PRERELEASE_FUNCTION => {
                    return Err(unsupported("a function of a Redis 7.0 release candidate"));
                }
                opcode::MODULE_DATA => {
                    let module = module_name(input.number()?);
                    return Err(unsupported(format!("the data of the module type {module}")));
                }
                opcode::KEY_METADATA if self.decoder.dialect() == Dialect::Valkey => {
                    return Err(unsupported("a slot import in progress"));
                }
                opcode::KEY_METADATA => {
                    skip_metadata(input)?;
                    preamble.has_metadata = true;
                }
                opcode::END => {
                    if self.version >= FIRST_VERSION_WITH_CHECKSUM {
                        let (actual, stated) = (input.checksum(), input.array()?);
                        let is_sound = [0, actual].contains(&u64::from_le_bytes(stated));
                        ensure(is_sound, "the checksum does not match")?;
                    }
                    input.release();
                    self.has_ended = true;
                }
            }
        }
        Ok(Found::End)
    }
}

fn header(input: &mut Input) -> Result<(u16, Dialect)> {
    let header: [u8; 9] = input.array()?;
    let (dialect, digits) = match &header {
        [b'R', b'E', b'D', b'I', b'S', digits @ ..] => (Dialect::Redis, &digits[..]),
        [b'V', b'A', b'L', b'K', b'E', b'Y', digits @ ..] => (Dialect::Valkey, &digits[..]),
        _ => return Err(damaged("it is not an RDB file")),
    };
    let version = str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok());
    let version = version.filter(|&version| version > 0 && Dialect::of(version) == Some(dialect));
    let unknown = || unsupported(format!("data of the RDB version {}", header.escape_ascii()));
    Ok((version.ok_or_else(unknown)?, dialect))
}

fn database(number: u64, databases: usize) -> Result<usize> {
    usize::try_from(number).ok().filter(|&db| db < databases).ok_or_else(|| {
        unsupported(format!("database {number} while `databases` is set to {databases}"))
    })
}

/// Reads past a key's metadata, so that the refusal can name the key.
fn skip_metadata(input: &mut Input) -> Result {
    for _ in 0..input.number()? {
        let _class: [u8; 4] = input.array()?;
        loop {
            match input.number()? {
                field::END => break,
                field::SIGNED | field::UNSIGNED => _ = input.number()?,
                field::FLOAT => _ = input.take(4)?,
                field::DOUBLE => _ = input.double()?,
                field::STRING => _ = input.string()?,
                _ => return Err(damaged("a module's field of no known form")),
            }
        }
    }
    Ok(())
}
