//! The table of settings.

use std::path::PathBuf;

use super::Change::{AnyTime, AtStart};
use super::Setting;
use super::kinds::{Integer, Kind, OneOf, Size, Text, WordList, YesNo, is_list};
use super::values::*;

/// A row is: what it does, then `field: type = kind, when it may change, "name" "default"`, then
/// any older spellings.
macro_rules! settings {
    ($(
        $(#[doc = $about:literal])+
        $field:ident: $type:ty = $kind:expr, $change:ident, $name:literal $default:literal $(, $alias:literal)*;
    )+) => {
        #[derive(Clone)]
        pub struct Config {
            $($(#[doc = $about])+ pub $field: $type,)+
            /// The file that the settings came from.
            pub file: Option<PathBuf>,
        }

        pub static SETTINGS: &[Setting] = &[$(Setting {
            name: $name,
            aliases: &[$($alias),*],
            about: concat!($($about),+).trim_ascii(),
            default: $default,
            change: $change,
            is_list: is_list::<$type, _>(&$kind),
            apply: |config, words| {
                config.$field = $kind.parse(words, &config.$field)?;
                Ok(())
            },
            render: |config| $kind.render(&config.$field),
        }),+];

        impl Default for Config {
            fn default() -> Config {
                let mut config = Config { $($field: Default::default(),)+ file: None };
                for setting in SETTINGS {
                    setting.set(&mut config, &[setting.default.into()]).expect("defaults are valid");
                }
                config
            }
        }
    };
}

const INT: i64 = i32::MAX as i64;
const LONG: i64 = i64::MAX;
const MB: i64 = 1 << 20;

settings! {
    /// Addresses to listen on. `*` and `::*` mean all; a leading `-` marks one that may be missing.
    bind: Vec<String> = WordList, AtStart, "bind" "127.0.0.1 -::1";
    /// TCP port; 0 for none.
    port: u16 = Integer(0, 65535), AtStart, "port" "6379";
    /// Connections that may wait to be accepted.
    tcp_backlog: i32 = Integer(0, INT), AtStart, "tcp-backlog" "4096";
    /// Seconds of silence before TCP checks that a client is still there; 0 for never.
    tcp_keepalive: u64 = Integer(0, INT), AnyTime, "tcp-keepalive" "300";
    /// Seconds of silence after which a client is closed; 0 for never.
    timeout: i64 = Integer(0, INT), AnyTime, "timeout" "0";
    /// Most connections at once.
    maxclients: usize = Integer(1, u32::MAX as i64), AnyTime, "maxclients" "10000";
    /// Longest argument, and longest string.
    proto_max_bulk_len: usize = Size(MB, 512 * MB), AnyTime, "proto-max-bulk-len" "512mb";
    /// Most input that one client may have waiting to run.
    client_query_buffer_limit: usize = Size(MB, LONG), AnyTime, "client-query-buffer-limit" "1gb";
    /// For each class of client: the unsent output that closes it at once, and the amount that
    /// closes it after so many seconds.
    client_output_buffer_limit: BufferLimits = BufferClasses, AnyTime, "client-output-buffer-limit"
        "normal 0 0 0 replica 256mb 64mb 60 pubsub 32mb 8mb 60";

    /// Working directory.
    dir: PathBuf = Text, AtStart, "dir" ".";
    /// Least important messages to log: debug, verbose, notice, warning or nothing.
    loglevel: LogLevel = LOG_LEVEL, AtStart, "loglevel" "notice";
    /// Number of databases.
    databases: usize = Integer(1, 65536), AtStart, "databases" "16";
    /// Rounds of background work, such as expiry, a second.
    hz: u32 = Integer(0, INT), AnyTime, "hz" "10";
    /// Who may use DEBUG: no, local or yes.
    enable_debug_command: Access = ACCESS, AtStart, "enable-debug-command" "no";
    /// Keyspace events to publish, in Redis's letters.
    notify_keyspace_events: Events = EventLetters, AnyTime, "notify-keyspace-events" "";
    /// Snapshot rules. There are no snapshots, so only the empty list is accepted.
    save: bool = OneOf(&[("", false)]), AnyTime, "save" "";
    /// Whether writes are logged. There is no log, so only `no` is accepted.
    appendonly: bool = OneOf(&[("no", false)]), AnyTime, "appendonly" "no";

    /// Memory limit; 0 for none.
    maxmemory: usize = Size(0, LONG), AnyTime, "maxmemory" "0";
    /// What happens at the limit: noeviction, allkeys- or volatile- lru, lfu or random, or
    /// volatile-ttl.
    maxmemory_policy: Eviction = EVICTION, AnyTime, "maxmemory-policy" "noeviction";
    /// Keys sampled for each eviction.
    maxmemory_samples: usize = Integer(1, 64), AnyTime, "maxmemory-samples" "5";
    /// How slowly a key's use counter climbs.
    lfu_log_factor: u32 = Integer(0, INT), AnyTime, "lfu-log-factor" "10";
    /// Idle minutes that take one from a key's use counter; 0 for never.
    lfu_decay_time: u32 = Integer(0, INT), AnyTime, "lfu-decay-time" "1";
    /// Whether FLUSHDB and FLUSHALL free memory in the background when not told which way.
    lazyfree_lazy_user_flush: bool = YesNo, AnyTime, "lazyfree-lazy-user-flush" "yes";

    /// Longest sparse HyperLogLog.
    hll_sparse_max_bytes: usize = Size(0, LONG), AnyTime, "hll-sparse-max-bytes" "3000";
    /// Most members in a compact sorted set.
    zset_max_listpack_entries: usize = Integer(0, LONG), AnyTime,
        "zset-max-listpack-entries" "128", "zset-max-ziplist-entries";
    /// Longest member in a compact sorted set.
    zset_max_listpack_value: usize = Size(0, LONG), AnyTime,
        "zset-max-listpack-value" "64", "zset-max-ziplist-value";
    /// Most fields in a compact hash.
    hash_max_listpack_entries: usize = Integer(0, LONG), AnyTime,
        "hash-max-listpack-entries" "512", "hash-max-ziplist-entries";
    /// Longest field or value in a compact hash.
    hash_max_listpack_value: usize = Size(0, LONG), AnyTime,
        "hash-max-listpack-value" "64", "hash-max-ziplist-value";
    /// Most members in an integer set.
    set_max_intset_entries: usize = Integer(0, LONG), AnyTime, "set-max-intset-entries" "512";
    /// Most members in a compact set.
    set_max_listpack_entries: usize = Integer(0, LONG), AnyTime, "set-max-listpack-entries" "128";
    /// Longest member in a compact set.
    set_max_listpack_value: usize = Integer(0, LONG), AnyTime, "set-max-listpack-value" "64";
    /// Size of a list's blocks: so many elements, or from -1 to -5 for 4 to 64 KB.
    list_max_listpack_size: i32 = Integer(-INT - 1, INT), AnyTime,
        "list-max-listpack-size" "-2", "list-max-ziplist-size";
    /// Most entries in a stream's block; 0 for no limit.
    stream_node_max_entries: usize = Integer(0, LONG), AnyTime, "stream-node-max-entries" "100";
    /// Most bytes in a stream's block; 0 for no limit.
    stream_node_max_bytes: usize = Size(0, LONG), AnyTime, "stream-node-max-bytes" "4096";
}
