//! Directives of Redis and Valkey that are not settings here, and what becomes of each.

use std::collections::BTreeMap;

use super::WRONG_COUNT;
use super::kinds::{Kind, YesNo, parse_size};
use crate::base::number::parse_i64;

/// The value last given for each foreign directive that was used.
pub type Foreigners = BTreeMap<&'static str, Vec<u8>>;

#[derive(Clone, Copy)]
enum Stance {
    /// It tunes an internal that Tessera lacks, so no client could tell one value from another.
    /// Any value is stored and read back.
    Tuning,
    /// It asks for something visible, but nothing is at risk without it. A file may give any
    /// value; CONFIG SET takes only the one that describes Tessera.
    Cosmetic,
    /// It guards data or access. Any value but the one that describes Tessera is refused, for
    /// this reason.
    Guard(&'static str),
}

/// Each row is a name, and after `=` the value that CONFIG GET starts with, if it is not empty.
const GROUPS: &[(Stance, &str)] = &[
    (
        Stance::Tuning,
        "activedefrag=no active-defrag-cycle-max=25 active-defrag-cycle-min=1
        active-defrag-cycle-us=500 active-defrag-ignore-bytes=104857600
        active-defrag-max-scan-fields=1000 active-defrag-threshold-lower=10
        active-defrag-threshold-upper=100 active-expire-effort=1 activerehashing=yes
        dynamic-hz=yes jemalloc-bg-thread=yes lookahead=16 prefetch-batch-max-size=16
        lazyfree-lazy-eviction=no lazyfree-lazy-expire=no lazyfree-lazy-server-del=no
        lazyfree-lazy-user-del=no replica-lazy-flush=no slave-lazy-flush=no
        list-compress-depth=0 list-max-ziplist-entries=512 list-max-ziplist-value=64
        array-slice-size=4096 array-sparse-kmax=10 array-sparse-kmin=5
        maxmemory-eviction-tenacity=10 max-new-connections-per-cycle=10
        max-new-tls-connections-per-cycle=1 io-threads-do-reads=no
        aof-rewrite-incremental-fsync=yes rdb-save-incremental-fsync=yes
        rdb-key-save-delay=0 key-load-delay=0 loading-process-events-interval-bytes=2097152
        repl-diskless-sync=yes repl-diskless-sync-delay=0 repl-diskless-sync-max-replicas=0
        repl-diskless-load=swapdb repl-disable-tcp-nodelay=no repl-rdb-channel=no
        dual-channel-replication-enabled=no replica-full-sync-buffer-limit=0
        vset-force-single-threaded-execution=no",
    ),
    (
        Stance::Cosmetic,
        "always-show-logo=no set-proc-title=no proc-title-template locale-collate
        syslog-enabled=no syslog-facility=local0 syslog-ident=redis log-format=legacy
        log-timestamp-format=iso8601 hide-user-data-from-log=yes ignore-warnings
        crash-log-enabled=no crash-memcheck-enabled=no disable-thp=no oom-score-adj=no
        oom-score-adj-values io-threads=1 mptcp=no repl-mptcp=no availability-zone hash-seed
        server-cpulist bio-cpulist aof-rewrite-cpulist bgsave-cpulist
        server_cpulist bio_cpulist aof_rewrite_cpulist bgsave_cpulist
        enable-module-command=no extended-redis-compatibility=yes lua-replicate-commands=yes
        rdbchecksum=yes sanitize-dump-payload=yes rdb-version-check=strict
        rdb-del-sync-files=yes aof-use-rdb-preamble=yes no-appendfsync-on-rewrite=no
        aof-load-corrupt-tail-max-size=0 repl-backlog-ttl=0 key-memory-histograms=no
        slowlog-entry-max-argc=32 slowlog-entry-max-string-len=128
        commandlog-large-reply-max-len=0 commandlog-large-request-max-len=0
        commandlog-reply-larger-than=-1 commandlog-request-larger-than=-1
        stream-idmp-duration stream-idmp-maxsize rdma-bind rdma-completion-vector rdma-rx-size
        tls-dh-params-file tls-prefer-server-ciphers=no tls-session-caching=yes
        tls-session-cache-size tls-session-cache-timeout tls-cluster=no",
    ),
    (
        Stance::Cosmetic,
        "cluster-allow-pubsubshard-when-down cluster-allow-reads-when-down
        cluster-allow-replica-migration cluster-announce-bus-port cluster-announce-client-ipv4
        cluster-announce-client-ipv6 cluster-announce-client-port
        cluster-announce-client-tls-port cluster-announce-hostname
        cluster-announce-human-nodename cluster-announce-ip cluster-announce-port
        cluster-announce-tls-port cluster-blacklist-ttl cluster-compatibility-sample-ratio
        cluster-config-file cluster-config-save-behavior cluster-databases
        cluster-link-sendbuf-limit cluster-manual-failover-timeout cluster-migration-barrier
        cluster-node-timeout cluster-port cluster-preferred-endpoint-type
        cluster-replica-no-failover cluster-replica-validity-factor
        cluster-require-full-coverage cluster-slave-no-failover cluster-slave-validity-factor
        cluster-slot-migration-handoff-max-lag-bytes cluster-slot-migration-log-max-len
        cluster-slot-migration-write-pause-timeout cluster-slot-stats-enabled
        slot-migration-max-failover-repl-bytes",
    ),
    (Stance::Guard("Tessera has no cluster mode"), "cluster-enabled=no"),
    (Stance::Guard("Tessera loads no modules"), "loadmodule"),
    (Stance::Guard("Tessera is not a Sentinel: run redis-sentinel beside it"), "sentinel"),
    (Stance::Guard("Tessera does not serve this protocol"), "gopher-enabled=no rdma-port=0"),
    (
        Stance::Guard("Tessera reads only unencrypted private keys"),
        "tls-key-file-pass tls-client-key-file-pass",
    ),
    (
        Stance::Guard("Tessera's TLS 1.2 ciphers are fixed: ECDHE with AES-GCM or ChaCha20"),
        "tls-ciphers",
    ),
    (Stance::Guard("a certificate does not log a client in"), "tls-auth-clients-user=off"),
    (Stance::Guard("certificates are reloaded only by CONFIG SET"), "tls-auto-reload-interval=0"),
    (Stance::Guard("the Unix socket has the server's own group"), "unixsocketgroup"),
    (
        Stance::Guard("outgoing connections take the system's default address and mark"),
        "bind-source-addr socket-mark-id=0",
    ),
    (Stance::Guard("the append-only log holds no timestamps"), "aof-timestamp-enabled=no"),
    (
        Stance::Guard("a signal stops the server as a plain SHUTDOWN does"),
        "shutdown-on-sigint=default shutdown-on-sigterm=default",
    ),
    (
        Stance::Guard("a replica leaves eviction to its primary"),
        "replica-ignore-maxmemory=yes slave-ignore-maxmemory=yes",
    ),
    (
        Stance::Guard("a replica takes no writes that it cannot keep"),
        "replica-ignore-disk-write-errors=no",
    ),
    // The nearest of Redis's values: a replica stops its link, though not its process.
    (Stance::Cosmetic, "propagation-error-behavior=panic-on-replicas"),
    (Stance::Guard("a primary always expires and evicts keys"), "import-mode=no"),
];

#[derive(Clone, Copy)]
pub struct Foreign {
    pub name: &'static str,
    ours: &'static str,
    stance: Stance,
}

impl Foreign {
    pub fn all() -> impl Iterator<Item = Foreign> {
        GROUPS.iter().flat_map(|&(stance, rows)| {
            rows.split_whitespace().map(move |row| {
                let (name, ours) = row.split_once('=').unwrap_or((row, ""));
                Foreign { name, ours, stance }
            })
        })
    }

    pub fn get(self, given: &Foreigners) -> Vec<u8> {
        let stored = given.get(self.name).filter(|_| matches!(self.stance, Stance::Tuning));
        stored.cloned().unwrap_or_else(|| self.ours.into())
    }

    /// Takes the directive from a file or a flag.
    pub fn load(self, given: &mut Foreigners, words: &[Vec<u8>]) -> Result<(), String> {
        let value = words.join(&b' ');
        match self.stance {
            Stance::Guard(why) if words.is_empty() || !self.is_ours(&value) => {
                return Err(format!("not supported: {why}"));
            }
            Stance::Guard(_) => return Ok(()),
            _ if words.is_empty() => return Err(WRONG_COUNT.into()),
            Stance::Tuning => given.insert(self.name, self.tuning(value)?),
            Stance::Cosmetic => given.insert(self.name, value),
        };
        Ok(())
    }

    /// Takes the directive from CONFIG SET.
    pub fn set(self, given: &mut Foreigners, value: &[u8]) -> Result<(), String> {
        if matches!(self.stance, Stance::Cosmetic) && !self.is_ours(value) {
            return Err(format!("not supported: its only value in Tessera is '{}'", self.ours));
        }
        self.load(given, &[value.into()])
    }

    fn is_ours(self, value: &[u8]) -> bool {
        let is_same_size = parse_size(value).is_some_and(|size| size.to_string() == self.ours);
        is_same_size || value.eq_ignore_ascii_case(self.ours.as_bytes())
    }

    /// Checks that a value is of the same sort as the one it replaces.
    fn tuning(self, value: Vec<u8>) -> Result<Vec<u8>, String> {
        if matches!(self.ours, "yes" | "no") {
            Ok(YesNo.render(&YesNo.parse(&[value], &false)?))
        } else if parse_i64(self.ours.as_bytes()).is_some() {
            let number = parse_size(&value).or(parse_i64(&value));
            Ok(number.ok_or("argument couldn't be parsed into an integer")?.to_string().into())
        } else {
            Ok(value)
        }
    }
}
