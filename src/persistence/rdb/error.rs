//! Why some input cannot be loaded.

use std::{fmt, io};

#[derive(Debug)]
pub enum Problem {
    Io(io::Error),
    Truncated,
    /// Says what is wrong.
    Damaged(&'static str),
    /// Names something sound that this server has no way to hold.
    Unsupported(String),
}

/// Boxed, so that the results of the smallest reads fit in registers.
pub type Result<T = ()> = std::result::Result<T, Box<Problem>>;

#[cold]
pub fn damaged(what: &'static str) -> Box<Problem> {
    Box::new(Problem::Damaged(what))
}

#[cold]
pub fn unsupported(what: impl Into<String>) -> Box<Problem> {
    Box::new(Problem::Unsupported(what.into()))
}

#[inline]
pub fn ensure(sound: bool, otherwise: &'static str) -> Result {
    if sound { Ok(()) } else { Err(damaged(otherwise)) }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Problem::Io(error) => error.fmt(f),
            Problem::Truncated => f.write_str("the data ends too soon"),
            Problem::Damaged(what) => write!(f, "the data is damaged ({what})"),
            Problem::Unsupported(what) => write!(f, "this server cannot hold {what}"),
        }
    }
}

#[derive(Debug)]
pub struct LoadError {
    /// How far reading had come, from the start of the header.
    pub offset: u64,
    /// The key whose value was being read.
    pub key: Option<Vec<u8>>,
    pub problem: Problem,
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const SHOWN_BYTES: usize = 256;
        write!(f, "at offset {}", self.offset)?;
        if let Some(key) = &self.key {
            write!(f, ", in key '{}'", key[..key.len().min(SHOWN_BYTES)].escape_ascii())?;
        }
        write!(f, ": {}", self.problem)
    }
}

impl std::error::Error for LoadError {}
