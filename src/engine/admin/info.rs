//! The INFO command.

use std::env::consts::{ARCH, OS};
use std::fmt::Display;

use xxhash_rust::xxh3::xxh3_64;

use crate::base::cpu::Simd;
use crate::base::os;
use crate::commands::{Args, Flags, Result};
use crate::config::Config;
use crate::engine::pubsub::Kind;
use crate::engine::{ANYTIME, Client, ClientId, Command, Engine, REDIS_VERSION, State, command};
use crate::keyspace::Among;

pub const COMMANDS: &[Command] = &[command("info", -1, ANYTIME.union(Flags::DANGEROUS), info)
    .doc("[section [section ...]]", "Reports the server's state and counters.")];

const BUILD: &str = concat!(env!("CARGO_PKG_NAME"), " ", env!("CARGO_PKG_VERSION"));

/// A title, whether it is shown by default, and what writes it.
type Section = (&'static str, bool, fn(&Engine, &mut Report));

const SECTIONS: &[Section] = &[
    ("Server", true, server),
    ("Clients", true, clients),
    ("Memory", true, super::memory::report),
    ("Persistence", true, Engine::report_durability),
    ("Stats", true, stats),
    ("Replication", true, Engine::report_replication),
    ("CPU", true, cpu),
    ("Modules", true, |_, _| ()),
    ("Commandstats", false, commands),
    ("Errorstats", true, errors),
    ("Latencystats", false, latencies),
    ("Cluster", true, |_, report| report.field("cluster_enabled", 0)),
    ("Keyspace", true, keyspace),
];

#[derive(Default)]
pub struct Report(String);

impl Report {
    /// Whatever the value holds, it stays on its one line.
    pub fn field(&mut self, name: impl Display, value: impl Display) {
        self.0 += &format!("{name}:{value}").replace(char::is_control, " ");
        self.0 += "\r\n";
    }

    /// A size, and the same for people.
    pub fn bytes(&mut self, name: &str, bytes: usize) {
        self.field(name, bytes);
        let power = (bytes.max(1).ilog2() / 10).min(5) as usize;
        let scaled = bytes as f64 / (1u64 << (power * 10)) as f64;
        let (unit, decimals) = (["B", "K", "M", "G", "T", "P"][power], power.min(1) * 2);
        self.field(format_args!("{name}_human"), format_args!("{scaled:.decimals$}{unit}"));
    }
}

fn info(engine: &mut Engine, id: ClientId, args: Args) -> Result {
    let asked =
        |name: &str| args.rest().iter().any(|word| word.eq_ignore_ascii_case(name.as_bytes()));
    let (all, usual) = (asked("all") || asked("everything"), args.is_empty() || asked("default"));
    engine.stats.peak_bytes = engine.stats.peak_bytes.max(engine.keyspace.used_bytes());
    let mut sections = Vec::new();
    for (title, _, write) in SECTIONS.iter().filter(|s| all || usual && s.1 || asked(s.0)) {
        let mut report = Report(format!("# {title}\r\n"));
        write(engine, &mut report);
        sections.push(report.0);
    }
    engine.reply(id).text(sections.join("\r\n"));
    Ok(())
}

/// The kernel's name and release, where it gives them, and the processor's architecture.
fn system() -> String {
    let kernel = |what| std::fs::read_to_string(format!("/proc/sys/kernel/{what}"));
    match (kernel("ostype"), kernel("osrelease")) {
        (Ok(name), Ok(release)) => format!("{} {} {ARCH}", name.trim(), release.trim()),
        _ => format!("{OS} {ARCH}"),
    }
}

fn server(engine: &Engine, report: &mut Report) {
    let uptime_seconds = (engine.now_ms() - engine.stats.started_ms) / 1000;
    report.field("redis_version", REDIS_VERSION);
    report.field("tessera_version", env!("CARGO_PKG_VERSION"));
    // As in a Redis that was built from a release archive.
    report.field("redis_git_sha1", "00000000");
    report.field("redis_git_dirty", 0);
    report.field("redis_build_id", format_args!("{:016x}", xxh3_64(BUILD.as_bytes())));
    report.field("redis_mode", "standalone");
    report.field("os", system());
    report.field("arch_bits", usize::BITS);
    report.field("multiplexing_api", if OS == "linux" { "epoll" } else { "kqueue" });
    report.field("vector_kernels", Simd::active().name());
    report.field("process_id", std::process::id());
    report
        .field("process_supervised", if engine.config.is_supervised() { "systemd" } else { "no" });
    report.field("run_id", &engine.stats.run_id);
    report.field("tcp_port", engine.config.port);
    report.field("server_time_usec", engine.clock.since_epoch().as_micros());
    report.field("uptime_in_seconds", uptime_seconds);
    report.field("uptime_in_days", uptime_seconds / 86_400);
    report.field("hz", engine.rounds_a_second());
    report.field("configured_hz", engine.config.hz);
    report.field("lru_clock", super::lru_clock(engine.now_ms()));
    report.field("executable", std::env::current_exe().unwrap_or_default().display());
    report.field("config_file", engine.config.file.clone().unwrap_or_default().display());
    report.field("io_threads_active", 0);
    engine.report_countdown(report);
    listeners(&engine.config)
        .enumerate()
        .for_each(|(n, it)| report.field(format!("listener{n}"), it));
}

fn listeners(config: &Config) -> impl Iterator<Item = String> {
    let addresses: String = config.bind.iter().map(|address| format!(",bind={address}")).collect();
    let network = |name, port| (port != 0).then(|| format!("name={name}{addresses},port={port}"));
    let path = Some(config.unixsocket.display().to_string()).filter(|path| !path.is_empty());
    let unix = path.map(|path| format!("name=unix,bind={path}"));
    [network("tcp", config.port), unix, network("tls", config.tls_port)].into_iter().flatten()
}

fn clients(engine: &Engine, report: &mut Report) {
    let clients = || engine.connections().map(|(_, client)| client);
    let count = |state| clients().filter(|client| client.state.intersects(state)).count();
    let largest = |size: fn(&Client) -> usize| clients().map(size).max().unwrap_or(0);
    report.field("connected_clients", clients().count() - count(State::REPLICA));
    report.field("cluster_connections", 0);
    report.field("maxclients", engine.config.maxclients);
    report.field("client_recent_max_input_buffer", largest(|client| client.input_bytes.1));
    report.field(
        "client_recent_max_output_buffer",
        largest(|client| client.peak_output_bytes.max(client.unsent_bytes())),
    );
    report.field("blocked_clients", count(State::BLOCKED | State::HELD));
    report.field("tracking_clients", engine.tracking_clients());
    report.field("pubsub_clients", count(State::SUBSCRIBED));
    report
        .field("watching_clients", clients().filter(|c| c.transaction.watched_keys() > 0).count());
    report.field("clients_in_timeout_table", engine.waiters.with_deadline());
    report.field("total_watched_keys", engine.watchers.keys());
    report.field("total_blocking_keys", engine.waiters.keys.keys());
    report.field("total_blocking_keys_on_nokey", engine.keys_needed_by_waiters());
    engine.report_pause(report);
}

fn stats(engine: &Engine, report: &mut Report) {
    let (counts, keys) = (&engine.stats.counts, engine.keyspace.stats());
    let [commands, input, output, repl_input, repl_output, turns, turn_nanos] =
        engine.stats.rates();
    let over_limit_ms = engine.stats.over_limit_ms(engine.now_ms());
    let millis = |nanos: u64| format!("{:.2}", nanos as f64 / 1e6);
    report.field("total_connections_received", counts.connections);
    report.field("total_commands_processed", engine.stats.calls());
    report.field("instantaneous_ops_per_sec", commands as u64);
    report.field("total_net_input_bytes", counts.input.bytes);
    report.field("total_net_output_bytes", counts.output.bytes);
    report.field("total_net_repl_input_bytes", counts.input.replication_bytes);
    report.field("total_net_repl_output_bytes", counts.output.replication_bytes);
    for (name, rate) in [
        ("input", input),
        ("output", output),
        ("input_repl", repl_input),
        ("output_repl", repl_output),
    ] {
        report.field(format!("instantaneous_{name}_kbps"), format!("{:.2}", rate / 1024.0));
    }
    report.field("rejected_connections", counts.rejected_connections);
    report.field("sync_full", counts.full_syncs);
    report.field("sync_partial_ok", counts.partial_syncs);
    report.field("sync_partial_err", counts.refused_partial_syncs);
    report.field("expired_subkeys", keys.expired_fields);
    report.field("expired_keys", keys.expired_keys);
    report.field("expired_time_cap_reached_count", counts.expiry_steps_cut_short);
    report.field("expire_cycle_cpu_milliseconds", counts.expiry_nanos / 1_000_000);
    report.field("evicted_keys", keys.evicted_keys);
    report.field("evicted_clients", counts.evicted_clients);
    report.field("evicted_scripts", engine.evicted_scripts());
    report.field("total_eviction_exceeded_time", counts.over_limit_ms + over_limit_ms);
    report.field("current_eviction_exceeded_time", over_limit_ms);
    report.field("keyspace_hits", keys.hits.get());
    report.field("keyspace_misses", keys.misses.get());
    report.field("pubsub_channels", engine.subscribers.of(Kind::Channel).len());
    report.field("pubsub_patterns", engine.subscribers.of(Kind::Pattern).len());
    report.field("pubsubshard_channels", engine.subscribers.of(Kind::Shard).len());
    report.field("latest_fork_usec", 0);
    report.field("total_forks", 0);
    engine.targets.report(report);
    report.field("total_active_defrag_time", counts.compaction_nanos / 1_000_000);
    engine.report_ops(report);
    report.field("total_error_replies", counts.errors);
    report.field("total_reads_processed", counts.reads);
    report.field("total_writes_processed", counts.writes);
    report.field("client_query_buffer_limit_disconnections", counts.input_limit_disconnections);
    report.field("client_output_buffer_limit_disconnections", counts.output_limit_disconnections);
    report.field("eventloop_cycles", counts.turns.count);
    report.field("eventloop_duration_sum", counts.turns.nanos / 1000);
    report.field("instantaneous_eventloop_cycles_per_sec", turns as u64);
    report.field("instantaneous_eventloop_duration_usec", (turn_nanos / turns / 1000.0) as u64);
    report.field("slowlog_commands_count", counts.slow.count);
    report.field("slowlog_commands_time_ms_max", millis(counts.slow.longest_nanos));
    report.field("slowlog_commands_time_ms_sum", millis(counts.slow.nanos));
    engine.report_acl(report);
}

fn cpu(_: &Engine, report: &mut Report) {
    const USERS: &[(&str, libc::c_int)] = &[
        ("", libc::RUSAGE_SELF),
        ("_children", libc::RUSAGE_CHILDREN),
        #[cfg(target_os = "linux")]
        ("_main_thread", libc::RUSAGE_THREAD),
    ];
    for &(suffix, who) in USERS {
        let (user, system) = os::cpu_time(who);
        for (mode, time) in [("sys", system), ("user", user)] {
            report.field(format!("used_cpu_{mode}{suffix}"), format!("{:.6}", time.as_secs_f64()));
        }
    }
}

fn commands(engine: &Engine, report: &mut Report) {
    for (row, stats) in engine.registry.rows.iter().zip(&engine.stats.commands) {
        let (calls, rejected, failed) = (stats.calls, stats.rejected, stats.failed);
        let (micros, each) =
            (stats.nanos / 1000, stats.nanos as f64 / 1000.0 / calls.max(1) as f64);
        if calls + rejected + failed > 0 {
            report.field(
                format_args!("cmdstat_{}", row.spec.name),
                format_args!("calls={calls},usec={micros},usec_per_call={each:.2},rejected_calls={rejected},failed_calls={failed}"),
            );
        }
    }
}

fn latencies(engine: &Engine, report: &mut Report) {
    let percents = engine.config.latency_percentiles.iter().filter_map(|text| text.parse().ok());
    let percents: Vec<f64> = percents.filter(|_| engine.config.latency_tracking).collect();
    for (row, stats) in engine.registry.rows.iter().zip(&engine.stats.commands) {
        if !stats.times.is_empty() && !percents.is_empty() {
            let micros = |percent| stats.times.percentile(percent) as f64 / 1000.0;
            let values: Vec<_> =
                percents.iter().map(|&p| format!("p{p}={:.3}", micros(p))).collect();
            report.field(
                format_args!("latency_percentiles_usec_{}", row.spec.name),
                values.join(","),
            );
        }
    }
}

fn errors(engine: &Engine, report: &mut Report) {
    for (code, count) in &engine.stats.errors {
        let code: String =
            code.iter().map(|&b| if b.is_ascii_alphanumeric() { b.into() } else { '_' }).collect();
        report.field(format_args!("errorstat_{code}"), format_args!("count={count}"));
    }
}

fn keyspace(engine: &Engine, report: &mut Report) {
    for (number, db) in engine.keyspace.dbs().iter().enumerate() {
        let (keys, expiring) = (db.table.len(Among::All), db.table.len(Among::Expiring));
        let (ttl, hashes) =
            (if expiring > 0 { db.average_ttl_ms() } else { 0 }, db.hashes_with_deadlines());
        if keys > 0 {
            report.field(
                format_args!("db{number}"),
                format_args!("keys={keys},expires={expiring},avg_ttl={ttl},subexpiry={hashes}"),
            );
        }
    }
}
