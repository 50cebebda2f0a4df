//! The RDB format: snapshot files and DUMP payloads.
//!
//! A file is a header, then records, an end mark and a CRC-64. A key's record is its optional
//! deadline, a type byte, the key and the value. A payload is a type byte and a value, then a
//! version and a CRC-64.
//!
//! We write version 11, the newest that both Redis and Valkey load, using only the plain types.
//! Field deadlines need version 12, which Valkey refuses. We read `REDIS` up to 14 and
//! `VALKEY080`. Whatever we cannot hold is an error that names it, and is never skipped.
//!
//! Input is not trusted: memory follows the bytes that have arrived, not the lengths they claim.

mod bloom;
mod decode;
mod elements;
mod encode;
mod error;
mod format;
mod input;
mod listpack;
mod loader;
mod lzf;
mod output;
pub mod payload;
mod stream;
#[cfg(test)]
mod tests;
mod writer;
mod ziplist;

pub use decode::{Decoded, MAX_FIELD_DEADLINE_MS};
pub use error::{LoadError, Problem};
pub use format::Version;
pub use loader::{Loaded, Loader, Record};
pub use writer::{Writer, encode_entry, encode_select, is_large};
