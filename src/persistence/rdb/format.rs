//! The numbers that the format is made of.

use crc_fast::CrcAlgorithm;

pub const CHECKSUM: CrcAlgorithm = CrcAlgorithm::Crc64Redis;
pub const NEWEST_REDIS_VERSION: u16 = 14;
pub const VALKEY_VERSION: u16 = 80;

/// The versions that we write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    Plain = 11,
    /// For data in which some hash field has a deadline.
    FieldDeadlines = 12,
}

/// The two families of versions, which give some bytes different meanings.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Redis,
    Valkey,
}

impl Dialect {
    pub fn of(version: u16) -> Option<Dialect> {
        match version {
            ..=NEWEST_REDIS_VERSION => Some(Dialect::Redis),
            VALKEY_VERSION => Some(Dialect::Valkey),
            _ => None,
        }
    }
}

/// The first byte of a record that is not a value.
pub mod opcode {
    /// Under Valkey, the state of a slot import.
    pub const KEY_METADATA: u8 = 243;
    pub const SLOT_SIZES: u8 = 244;
    pub const FUNCTION: u8 = 245;
    pub const PRERELEASE_FUNCTION: u8 = 246;
    pub const MODULE_DATA: u8 = 247;
    pub const IDLE_SECONDS: u8 = 248;
    pub const USE_COUNT: u8 = 249;
    pub const AUX: u8 = 250;
    pub const SIZES: u8 = 251;
    pub const DEADLINE_MS: u8 = 252;
    pub const DEADLINE_SECONDS: u8 = 253;
    pub const SELECT: u8 = 254;
    pub const END: u8 = 255;
}

/// The type byte of a value.
pub mod kind {
    pub const STRING: u8 = 0;
    pub const LIST: u8 = 1;
    pub const SET: u8 = 2;
    pub const ZSET_TEXT_SCORES: u8 = 3;
    pub const HASH: u8 = 4;
    pub const ZSET: u8 = 5;
    pub const PRERELEASE_MODULE: u8 = 6;
    pub const MODULE: u8 = 7;
    pub const HASH_ZIPMAP: u8 = 9;
    pub const LIST_ZIPLIST: u8 = 10;
    pub const SET_INTSET: u8 = 11;
    pub const ZSET_ZIPLIST: u8 = 12;
    pub const HASH_ZIPLIST: u8 = 13;
    pub const LIST_OF_ZIPLISTS: u8 = 14;
    pub const STREAM: u8 = 15;
    pub const HASH_LISTPACK: u8 = 16;
    pub const ZSET_LISTPACK: u8 = 17;
    pub const LIST_OF_LISTPACKS: u8 = 18;
    /// Each later stream type adds to the one before it.
    pub const STREAM_WITH_HISTORY: u8 = 19;
    pub const SET_LISTPACK: u8 = 20;
    pub const STREAM_WITH_ACTIVE_TIMES: u8 = 21;
    pub const VALKEY_TIMED_HASH: u8 = 22;
    pub const TIMED_HASH: u8 = 24;
    pub const TIMED_HASH_LISTPACK: u8 = 25;
    pub const STREAM_WITH_PRODUCERS: u8 = 26;
    pub const STREAM_WITH_RELEASED: u8 = 27;
    pub const ARRAY: u8 = 28;
}

/// The first byte of a length or string. Below these, it is a length of 6 bits or starts one of 14.
pub mod lead {
    pub const LEN_14: u8 = 0x40;
    pub const LEN_32: u8 = 0x80;
    pub const LEN_64: u8 = 0x81;
    pub const INT_8: u8 = 0xc0;
    pub const INT_16: u8 = 0xc1;
    pub const INT_32: u8 = 0xc2;
    pub const LZF: u8 = 0xc3;
}

/// A module's value is a run of fields, each after one of these tags.
pub mod field {
    pub const END: u64 = 0;
    pub const SIGNED: u64 = 1;
    pub const UNSIGNED: u64 = 2;
    pub const FLOAT: u64 = 3;
    pub const DOUBLE: u64 = 4;
    pub const STRING: u64 = 5;
}

/// The name in a module type's id: nine characters of 6 bits, above a version of 10 bits.
pub fn module_name(id: u64) -> String {
    const LETTERS: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    (0..9).map(|nth| char::from(LETTERS[(id >> (58 - 6 * nth)) as usize & 63])).collect()
}

/// A little-endian two's complement number of 1 to 8 bytes.
#[inline]
pub fn signed(bytes: &[u8]) -> i64 {
    let unused_bits = 64 - 8 * bytes.len();
    let value = bytes.iter().rev().fold(0, |value, &byte| value << 8 | i64::from(byte));
    value << unused_bits >> unused_bits
}
