//! The functions that scripts have besides stock Lua's, or in place of them.

mod base;
mod bit;
pub mod json;
mod msgpack;
mod pattern;
mod random;
mod redis;
mod strings;
mod structs;

pub use base::GLOBALS;

use super::run::Kind;
use super::sandbox::Members;

pub const REDIS_WHILE_LOADING: &[Members] = &[redis::ANYTIME, redis::LOADING];

/// Each global table, and what is added to it.
pub fn tables(kind: Kind) -> [(&'static str, &'static [Members]); 10] {
    let redis: &[Members] = match kind {
        Kind::Script => &[redis::ANYTIME, redis::RUNNING, redis::LEGACY],
        _ => &[redis::ANYTIME, redis::RUNNING],
    };
    [
        ("redis", redis),
        ("coroutine", &[base::COROUTINE]),
        ("table", &[base::TABLE]),
        ("os", &[base::OS]),
        ("string", &[strings::MEMBERS]),
        ("math", &[random::MEMBERS]),
        ("bit", &[bit::MEMBERS]),
        ("cjson", &[json::MEMBERS]),
        ("cmsgpack", &[msgpack::MEMBERS]),
        ("struct", &[structs::MEMBERS]),
    ]
}
