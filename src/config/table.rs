//! The table of settings.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::Change::{AnyTime, AtStart, Protected};
use super::Setting;
use super::foreign::Foreigners;
use super::kinds::*;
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
            /// The working directory at start-up, where a relative `include` is looked for.
            pub(super) started_in: PathBuf,
            pub(super) foreigners: Foreigners,
            /// Where each line of a repeated directive was given: `file:line: `, or `--`.
            pub(super) places: BTreeMap<&'static str, Vec<String>>,
        }

        pub static SETTINGS: &[Setting] = &[$(Setting {
            name: $name,
            aliases: &[$($alias),*],
            about: concat!($($about),+).trim_ascii(),
            default: $default,
            change: $change,
            shape: shape::<$type, _>(&$kind),
            apply: |config, words| {
                config.$field = $kind.parse(words, &config.$field)?;
                Ok(())
            },
            render: |config| $kind.render(&config.$field),
            lines: |config| $kind.lines(&config.$field),
        }),+];

        impl Default for Config {
            fn default() -> Config {
                let mut config = Config {
                    $($field: Default::default(),)+
                    file: None,
                    started_in: PathBuf::new(),
                    foreigners: Foreigners::new(),
                    places: BTreeMap::new(),
                };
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

    /// Working directory, where data files go and relative paths start.
    dir: PathBuf = Text, Protected, "dir" ".";
    /// Least important messages to log: debug, verbose, notice, warning or nothing.
    loglevel: LogLevel = LOG_LEVEL, AnyTime, "loglevel" "notice";
    /// File that messages are appended to; empty for standard output.
    logfile: PathBuf = Text, AtStart, "logfile" "";
    /// File that holds the process id while the server runs; empty for none.
    pidfile: PathBuf = Text, AtStart, "pidfile" "";
    /// Whether the server moves to the background once it is ready.
    daemonize: bool = YesNo, AtStart, "daemonize" "no";
    /// Whether systemd is told when the server is ready: no, systemd or auto.
    supervised: Supervisor = SUPERVISOR, AtStart, "supervised" "no";
    /// Number of databases.
    databases: usize = Integer(1, 65536), AtStart, "databases" "16";
    /// Rounds of background work, such as expiry, a second.
    hz: u32 = Integer(0, INT), AnyTime, "hz" "10";
    /// Who may use DEBUG: no, local or yes.
    enable_debug_command: Access = ACCESS, AtStart, "enable-debug-command" "no";
    /// Keyspace events to publish, in Redis's letters.
    notify_keyspace_events: Events = EventLetters, AnyTime, "notify-keyspace-events" "";
    /// Who may change `dir` and `dbfilename` at run time: no, local or yes.
    enable_protected_configs: Access = ACCESS, AtStart, "enable-protected-configs" "no";
    /// Milliseconds that a script may run before other clients are answered BUSY; 0 for never.
    busy_reply_threshold: u64 = Integer(0, LONG), AnyTime,
        "busy-reply-threshold" "5000", "lua-time-limit";
    /// Most memory that scripts may hold.
    lua_memory_limit: usize = Size(MB, LONG), AnyTime, "lua-memory-limit" "1gb";

    /// Whether each write goes to the append-only log before it is answered.
    appendonly: bool = YesNo, AnyTime, "appendonly" "yes";
    /// When the log is forced to disk: always, everysec or no.
    appendfsync: Fsync = FSYNC, AnyTime, "appendfsync" "everysec";
    /// Start of the names of the log's files.
    appendfilename: PathBuf = FileName, AtStart, "appendfilename" "appendonly.aof";
    /// Directory of the log, inside `dir`.
    appenddirname: PathBuf = FileName, AtStart, "appenddirname" "appendonlydir";
    /// Whether a torn end of the log is set aside at start-up, rather than stopping it.
    aof_load_truncated: bool = YesNo, AnyTime, "aof-load-truncated" "yes";
    /// Growth, in percent, after which the log is rewritten; 0 for never.
    auto_aof_rewrite_percentage: u64 = Integer(0, INT), AnyTime,
        "auto-aof-rewrite-percentage" "100";
    /// Size below which the log is not rewritten by itself.
    auto_aof_rewrite_min_size: usize = Size(0, LONG), AnyTime, "auto-aof-rewrite-min-size" "64mb";
    /// Pairs of seconds and writes after which a snapshot is saved; empty for none.
    save: Vec<SaveRule> = SaveRules, AnyTime, "save" "3600 1 300 100 60 10000";
    /// Name of the snapshot file.
    dbfilename: PathBuf = FileName, Protected, "dbfilename" "dump.rdb";
    /// Whether long strings are compressed in snapshots.
    rdbcompression: bool = YesNo, AnyTime, "rdbcompression" "yes";
    /// Whether writes are refused while the latest snapshot has failed.
    stop_writes_on_bgsave_error: bool = YesNo, AnyTime, "stop-writes-on-bgsave-error" "yes";

    /// Host and port of the primary to follow; empty for none.
    replicaof: Vec<String> = HostAndPort, AtStart, "replicaof" "", "slaveof";
    /// User to log in to the primary as; empty for the default user.
    masteruser: Vec<u8> = Text, AnyTime, "masteruser" "", "primaryuser";
    /// Password to log in to the primary with.
    masterauth: Vec<u8> = Text, AnyTime, "masterauth" "", "primaryauth";
    /// Whether the link to the primary uses TLS.
    tls_replication: bool = YesNo, AnyTime, "tls-replication" "no";
    /// Whether a replica refuses writes from clients.
    replica_read_only: bool = YesNo, AnyTime, "replica-read-only" "yes", "slave-read-only";
    /// Whether a replica answers reads while its link is down.
    replica_serve_stale_data: bool = YesNo, AnyTime, "replica-serve-stale-data" "yes", "slave-serve-stale-data";
    /// Sentinel promotes the replica with the lowest number, and never one with 0.
    replica_priority: u32 = Integer(0, INT), AnyTime, "replica-priority" "100", "slave-priority";
    /// Whether Sentinel shows this replica to clients.
    replica_announced: bool = YesNo, AnyTime, "replica-announced" "yes";
    /// Address that a replica reports to its primary; empty for the one it connects from.
    replica_announce_ip: Vec<u8> = Text, AnyTime, "replica-announce-ip" "", "slave-announce-ip";
    /// Port that a replica reports to its primary; 0 for its own.
    replica_announce_port: u16 = Integer(0, 65535), AnyTime, "replica-announce-port" "0", "slave-announce-port";
    /// Recent writes kept so that a replica can resume without a full sync.
    repl_backlog_size: usize = Size(1, LONG), AnyTime, "repl-backlog-size" "10mb";
    /// Seconds of silence after which a replication link is dropped.
    repl_timeout: i64 = Integer(1, INT), AnyTime, "repl-timeout" "60";
    /// Seconds between a primary's pings to its replicas.
    repl_ping_replica_period: i64 = Integer(1, INT), AnyTime, "repl-ping-replica-period" "10", "repl-ping-slave-period";
    /// Seconds for which a stop holds writes and waits for replicas that are behind; 0 for none.
    shutdown_timeout: i64 = Integer(0, INT), AnyTime, "shutdown-timeout" "10";
    /// Replicas that must be in touch for writes to be taken.
    min_replicas_to_write: usize = Integer(0, INT), AnyTime, "min-replicas-to-write" "0", "min-slaves-to-write";
    /// Seconds within which a replica must have reported to count as in touch.
    min_replicas_max_lag: i64 = Integer(0, INT), AnyTime, "min-replicas-max-lag" "10", "min-slaves-max-lag";

    /// Password of the default user; empty for none.
    requirepass: Vec<u8> = Text, AnyTime, "requirepass" "";
    /// Whether only local clients are served while the default user has no password.
    protected_mode: bool = YesNo, AnyTime, "protected-mode" "yes";
    /// A user's name and rules. Give it once for each user.
    users: Lines = EachLine, AtStart, "user" "";
    /// File of users, in place of `user` directives.
    aclfile: PathBuf = Text, AtStart, "aclfile" "";
    /// Whether a new user may use every channel: allchannels or resetchannels.
    acl_all_channels: bool = OneOf(&[("allchannels", true), ("resetchannels", false)]), AnyTime,
        "acl-pubsub-default" "resetchannels";
    /// Most entries in ACL LOG.
    acllog_max_len: usize = Integer(0, LONG), AnyTime, "acllog-max-len" "128";
    /// A command and its new name, or "" to remove it. Give it once for each command.
    renamed_commands: Lines = EachPair, AtStart, "rename-command" "";
    /// Path of a Unix socket to listen on; empty for none.
    unixsocket: PathBuf = Text, AtStart, "unixsocket" "";
    /// Permissions of the Unix socket, in octal; 0 leaves them to the umask.
    unixsocketperm: u32 = Octal, AtStart, "unixsocketperm" "0";
    /// TLS port; 0 for none.
    tls_port: u16 = Integer(0, 65535), AtStart, "tls-port" "0";
    /// The server's certificate chain, in PEM.
    tls_cert_file: PathBuf = Text, AnyTime, "tls-cert-file" "";
    /// The server's private key, in PEM.
    tls_key_file: PathBuf = Text, AnyTime, "tls-key-file" "";
    /// The certificate chain that a replica shows its primary; empty for the server's.
    tls_client_cert_file: PathBuf = Text, AnyTime, "tls-client-cert-file" "";
    /// The private key of that certificate.
    tls_client_key_file: PathBuf = Text, AnyTime, "tls-client-key-file" "";
    /// Certificates of the authorities that peers are checked against, in PEM.
    tls_ca_cert_file: PathBuf = Text, AnyTime, "tls-ca-cert-file" "";
    /// A directory of such files.
    tls_ca_cert_dir: PathBuf = Text, AnyTime, "tls-ca-cert-dir" "";
    /// Whether TLS clients must show a certificate: yes, optional or no.
    tls_auth_clients: Certificates = CERTIFICATES, AnyTime, "tls-auth-clients" "yes";
    /// TLS versions to accept, from TLSv1.2 and TLSv1.3; empty for both.
    tls_protocols: Vec<String> = WordList, AnyTime, "tls-protocols" "";
    /// TLS 1.3 cipher suites to accept, joined by colons; empty for all.
    tls_ciphersuites: Vec<u8> = Text, AnyTime, "tls-ciphersuites" "";

    /// Microseconds from which a command enters SLOWLOG; negative for never.
    slowlog_log_slower_than: i64 = Integer(-1, LONG), AnyTime,
        "slowlog-log-slower-than" "10000", "commandlog-execution-slower-than";
    /// Most entries in SLOWLOG.
    slowlog_max_len: usize = Integer(0, LONG), AnyTime,
        "slowlog-max-len" "128", "commandlog-slow-execution-max-len";
    /// Milliseconds from which a pause enters LATENCY's history; 0 for never.
    latency_monitor_threshold: u64 = Integer(0, LONG), AnyTime, "latency-monitor-threshold" "0";
    /// Whether each command's times are kept for INFO latencystats and LATENCY HISTOGRAM.
    latency_tracking: bool = YesNo, AnyTime, "latency-tracking" "yes";
    /// The percentiles that INFO latencystats shows.
    latency_percentiles: Vec<String> = Percentiles, AnyTime,
        "latency-tracking-info-percentiles" "50 99 99.9";
    /// Most keys remembered for clients that cache; 0 for no limit.
    tracking_table_max_keys: usize = Integer(0, LONG), AnyTime, "tracking-table-max-keys" "1000000";

    /// Memory limit; 0 for none.
    maxmemory: usize = Size(0, LONG), AnyTime, "maxmemory" "0";
    /// What happens at the limit: noeviction, allkeys- or volatile- lru, lfu or random, or
    /// volatile-ttl.
    maxmemory_policy: Eviction = EVICTION, AnyTime, "maxmemory-policy" "noeviction";
    /// Most input and output that all clients together may have waiting, as a size or a percentage
    /// of `maxmemory`; 0 for no limit. Past it, those with the most are closed.
    maxmemory_clients: Portion = SizeOrPercent, AnyTime, "maxmemory-clients" "0";
    /// Keys sampled for each eviction; twice as many under an LFU policy.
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
