//! The settings that shape each kind of collection, whether a command or a snapshot builds it.

use super::CompactLimits;
use super::list::ListLimit;
use super::set::SetLimits;
use crate::config::Config;

#[inline]
pub fn hash(config: &Config) -> CompactLimits {
    CompactLimits {
        entries: config.hash_max_listpack_entries,
        value_bytes: config.hash_max_listpack_value,
    }
}

#[inline]
pub fn set(config: &Config) -> SetLimits {
    let packed = CompactLimits {
        entries: config.set_max_listpack_entries,
        value_bytes: config.set_max_listpack_value,
    };
    SetLimits { integers: config.set_max_intset_entries, packed }
}

#[inline]
pub fn zset(config: &Config) -> CompactLimits {
    CompactLimits {
        entries: config.zset_max_listpack_entries,
        value_bytes: config.zset_max_listpack_value,
    }
}

#[inline]
pub fn list(config: &Config) -> ListLimit {
    ListLimit::from_setting(config.list_max_listpack_size.into())
}
