//! Seeded random commands, and the means to compare two servers that ran them.
//!
//! Nothing here needs a peer. A family is a table of rules; see `keys.rs` for one. A rule must
//! leave the same data on any right server: no write may depend on chance or on the clock, so
//! deadlines are days away or already past.

#![allow(dead_code, reason = "each binary uses its own part")]

pub mod compare;
mod generator;

pub use generator::{Gen, Step};

use crate::support::{Command, Mark};

/// A weight, what may vary in the reply, and the command.
pub type Rule = (u32, Mark, fn(&mut Gen) -> Command);

pub struct Family {
    /// Also the prefix of its keys.
    pub name: &'static str,
    /// Gives the key `other` a type that is wrong for this family.
    pub wrong_type: &'static str,
    pub rules: &'static [Rule],
}

pub mod bitmap;
pub mod bloom;
pub mod dump;
pub mod geo;
pub mod hash;
pub mod hll;
pub mod keys;
pub mod list;
pub mod set;
pub mod specimens;
pub mod stream;
pub mod string;
pub mod transactions;
pub mod zset;

/// The families that Redis has without a module, which is all but Bloom filters.
pub const REDIS_FAMILIES: &[&Family] = &[
    &bitmap::FAMILY,
    &dump::FAMILY,
    &geo::FAMILY,
    &hash::FAMILY,
    &hll::FAMILY,
    &keys::FAMILY,
    &list::FAMILY,
    &set::FAMILY,
    &stream::FAMILY,
    &string::FAMILY,
    &transactions::FAMILY,
    &zset::FAMILY,
];
