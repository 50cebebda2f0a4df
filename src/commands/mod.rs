//! The data commands: one module a family, each row of the table beside its handler.
//!
//! A handler is a plain function that parses, checks, and only then changes. It knows nothing
//! of sockets or of other clients.

pub mod args;
pub mod common;
mod context;
mod elements;
mod error;
pub mod table;

mod bitmap;
mod bloom;
mod dump;
mod geo;
mod hash;
mod hll;
mod keys;
mod list;
mod set;
mod sort;
mod stream;
mod string;
mod zset;

pub use args::{Args, Keyword};
pub use context::{Context, Effects, Timeout, Wait};
pub use error::{Error, QUOTED_BYTES, Result};
pub use keys::{db_index, encoding_of};
pub use table::{Command, Flags, KeyUse, Keys, Spec};

/// Some rows of the table, with their group in COMMAND DOCS and their ACL categories beyond
/// those that follow from their flags.
pub struct Family<H: 'static = table::Handler> {
    pub group: &'static str,
    pub categories: &'static [&'static str],
    pub commands: &'static [&'static [Command<H>]],
}

pub const FAMILIES: &[Family] = &[
    Family { group: "generic", categories: &["keyspace"], commands: keys::COMMANDS },
    Family { group: "generic", categories: &["keyspace"], commands: dump::COMMANDS },
    Family { group: "server", categories: &[], commands: &[keys::MEMORY_COMMANDS] },
    Family {
        group: "generic",
        categories: &["set", "sortedset", "list"],
        commands: sort::COMMANDS,
    },
    Family { group: "string", categories: &["string"], commands: string::COMMANDS },
    Family { group: "bitmap", categories: &["bitmap"], commands: bitmap::COMMANDS },
    Family { group: "hyperloglog", categories: &["hyperloglog"], commands: hll::COMMANDS },
    Family { group: "sorted-set", categories: &["sortedset"], commands: zset::COMMANDS },
    Family { group: "geo", categories: &["geo"], commands: geo::COMMANDS },
    Family { group: "hash", categories: &["hash"], commands: hash::COMMANDS },
    Family { group: "list", categories: &["list"], commands: list::COMMANDS },
    Family { group: "set", categories: &["set"], commands: set::COMMANDS },
    Family { group: "stream", categories: &["stream"], commands: stream::COMMANDS },
    Family { group: "bf", categories: &["bloom"], commands: bloom::COMMANDS },
];
