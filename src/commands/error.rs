//! The error that a command answers with, and the texts that several families share.

use std::borrow::Cow;

use crate::keyspace::WrongType;

/// An error reply, starting with its code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Cow<'static, [u8]>);

pub type Result<T = ()> = std::result::Result<T, Error>;

/// Redis quotes no more than this of a user's word in an error.
pub const QUOTED_BYTES: usize = 128;

impl Error {
    pub const SYNTAX: Error = Error::new("ERR syntax error");
    pub const WRONG_TYPE: Error =
        Error::new("WRONGTYPE Operation against a key holding the wrong kind of value");
    pub const NOT_INTEGER: Error = Error::new("ERR value is not an integer or out of range");
    pub const NOT_FLOAT: Error = Error::new("ERR value is not a valid float");
    pub const NOT_POSITIVE: Error = Error::new("ERR value is out of range, must be positive");
    pub const OUT_OF_RANGE: Error = Error::new("ERR value is out of range");
    pub const OVERFLOW: Error = Error::new("ERR increment or decrement would overflow");
    pub const NAN_OR_INFINITY: Error = Error::new("ERR increment would produce NaN or Infinity");
    pub const NO_SUCH_KEY: Error = Error::new("ERR no such key");
    pub const NO_KEYS: Error = Error::new("ERR numkeys should be greater than 0");
    pub const NEGATIVE_LIMIT: Error = Error::new("ERR LIMIT can't be negative");
    pub const TOO_LONG: Error =
        Error::new("ERR string exceeds maximum allowed size (proto-max-bulk-len)");
    pub const NO_SUCH_DB: Error = Error::new("ERR DB index is out of range");

    pub const fn new(text: &'static str) -> Error {
        Error(Cow::Borrowed(text.as_bytes()))
    }

    /// An error that quotes a user's word between two fixed texts.
    #[cold]
    pub fn quoting(before: &str, word: &[u8], after: &str) -> Error {
        [before.as_bytes(), word, after.as_bytes()].concat().into()
    }

    /// `command` is as Redis spells it, such as `mset` or `xgroup|create`.
    #[cold]
    pub fn arity(command: &str) -> Error {
        format!("ERR wrong number of arguments for '{command}' command").into()
    }

    #[cold]
    pub fn expire_time(command: &str) -> Error {
        format!("ERR invalid expire time in '{command}' command").into()
    }

    /// A subcommand has options that it cannot make sense of.
    #[cold]
    pub fn subcommand_syntax(words: &[&[u8]]) -> Error {
        let help = format!("'. Try {} HELP.", words[0].to_ascii_uppercase().escape_ascii());
        Error::quoting("ERR unknown subcommand or wrong number of arguments for '", words[1], &help)
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

impl From<WrongType> for Error {
    fn from(_: WrongType) -> Error {
        Error::WRONG_TYPE
    }
}

impl From<Vec<u8>> for Error {
    fn from(text: Vec<u8>) -> Error {
        Error(text.into())
    }
}

impl From<String> for Error {
    fn from(text: String) -> Error {
        text.into_bytes().into()
    }
}
