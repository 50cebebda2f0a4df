//! Where the memory is: MEMORY's reports, and INFO's section.

use super::Report;
use crate::base::memory;
use crate::commands::{Args, Flags, Result};
use crate::config::Setting;
use crate::engine::{Client, ClientId, ClientKind, Command, Engine, command};
use crate::keyspace::Among;
use crate::protocol::Reply;

pub const COMMANDS: &[Command] = &[
    command("memory|stats", 2, Flags::empty(), stats).doc("", "Breaks down the memory in use."),
    command("memory|doctor", 2, Flags::empty(), doctor).doc("", "Points out wasted memory."),
    command("memory|purge", 2, Flags::empty(), purge)
        .doc("", "Gives free memory back to the system."),
    command("memory|malloc-stats", 2, Flags::empty(), allocator_stats)
        .doc("", "Gives the allocator's totals."),
];

/// Waste below this is not worth a doctor's remark.
const NOTABLE_BYTES: usize = 32 << 20;

/// Sizes are in bytes.
struct Survey {
    used: usize,
    resident: usize,
    peak: usize,
    startup: usize,
    backlog: usize,
    replicas: usize,
    other_clients: usize,
    indexes: usize,
    keys: usize,
}

fn ratio(part: usize, whole: usize) -> f64 {
    part as f64 / whole.max(1) as f64
}

impl Survey {
    fn of(engine: &Engine) -> Survey {
        let clients = |replicas| {
            let all = engine.connections().map(|(_, client)| client);
            let chosen = all.filter(|client| (client.kind() == ClientKind::Replica) == replicas);
            chosen.map(|client| size_of::<Client>() + client.buffer_bytes()).sum()
        };
        let tables = || engine.keyspace.dbs().iter().map(|db| &db.table);
        let used = engine.keyspace.used_bytes();
        Survey {
            used,
            resident: memory::resident_bytes(),
            peak: engine.stats.peak_bytes.max(used),
            startup: engine.stats.startup_bytes,
            backlog: engine.backlog_bytes(),
            replicas: clients(true),
            other_clients: clients(false),
            indexes: tables()
                .map(|table| table.index_bytes(Among::All) + table.index_bytes(Among::Expiring))
                .sum(),
            keys: engine.keyspace.key_count(Among::All),
        }
    }

    fn overhead(&self) -> usize {
        let buffers = self.backlog + self.replicas + self.other_clients;
        (self.startup + buffers + self.indexes).min(self.used)
    }

    fn dataset(&self) -> usize {
        self.used - self.overhead()
    }

    fn since_startup(&self) -> usize {
        self.used.saturating_sub(self.startup)
    }

    fn dataset_percent(&self) -> f64 {
        100.0 * ratio(self.dataset(), self.since_startup())
    }

    fn peak_percent(&self) -> f64 {
        100.0 * ratio(self.used, self.peak)
    }

    /// Negative when memory is swapped out, or is allocated and has yet to be touched.
    fn fragmentation(&self) -> i64 {
        self.resident as i64 - self.used as i64
    }
}

/// The machine's memory, where the system says.
fn system_bytes() -> Option<usize> {
    let text = std::fs::read_to_string("/proc/meminfo").ok()?;
    let kilobytes = text.strip_prefix("MemTotal:")?.split_ascii_whitespace().next()?;
    Some(kilobytes.parse::<usize>().ok()? * 1024)
}

pub fn report(engine: &Engine, report: &mut Report) {
    let survey = Survey::of(engine);
    let policy =
        Setting::find(b"maxmemory-policy").expect("it is in the table").get(&engine.config);
    report.bytes("used_memory", survey.used);
    report.bytes("used_memory_rss", survey.resident);
    report.bytes("used_memory_peak", survey.peak);
    report.field("used_memory_peak_perc", format_args!("{:.2}%", survey.peak_percent()));
    report.field("used_memory_overhead", survey.overhead());
    report.field("used_memory_startup", survey.startup);
    report.field("used_memory_dataset", survey.dataset());
    report.field("used_memory_dataset_perc", format_args!("{:.2}%", survey.dataset_percent()));
    report.field("allocator_allocated", memory::used_bytes());
    if let Some(bytes) = system_bytes() {
        report.bytes("total_system_memory", bytes);
    }
    engine.report_scripts(report);
    report.bytes("maxmemory", engine.config.maxmemory);
    report.field("maxmemory_policy", policy.escape_ascii());
    let fragmentation = ratio(survey.resident, survey.used);
    report.field("mem_fragmentation_ratio", format_args!("{fragmentation:.2}"));
    report.field("mem_fragmentation_bytes", survey.fragmentation());
    report.field("mem_not_counted_for_evict", engine.uncounted_bytes());
    report.field("mem_replication_backlog", survey.backlog);
    report.field("mem_total_replication_buffers", survey.backlog + survey.replicas);
    report.field("mem_clients_slaves", survey.replicas);
    report.field("mem_clients_normal", survey.other_clients);
    report.field("mem_allocator", "mimalloc");
    report.field("active_defrag_running", u8::from(engine.is_compacting()));
    report.field("lazyfree_pending_objects", engine.keyspace.pending_frees());
    report.field("lazyfreed_objects", engine.keyspace.finished_frees());
}

fn sizes<const N: usize>(reply: &mut Reply, sizes: [(&str, usize); N]) {
    for (name, size) in sizes {
        reply.bulk(name);
        reply.count(size);
    }
}

fn stats(engine: &mut Engine, id: ClientId, _: Args) -> Result {
    let survey = Survey::of(engine);
    let tables = engine.keyspace.dbs().iter().map(|db| &db.table).enumerate();
    let tables: Vec<_> = tables.filter(|(_, table)| table.len(Among::All) > 0).collect();
    let totals = [
        ("peak.allocated", survey.peak),
        ("total.allocated", survey.used),
        ("startup.allocated", survey.startup),
        ("replication.backlog", survey.backlog),
        ("clients.slaves", survey.replicas),
        ("clients.normal", survey.other_clients),
        ("overhead.total", survey.overhead()),
        ("keys.count", survey.keys),
        ("keys.bytes-per-key", survey.since_startup().checked_div(survey.keys).unwrap_or(0)),
        ("dataset.bytes", survey.dataset()),
        ("allocator.allocated", memory::used_bytes()),
    ];
    let ratios = [
        ("dataset.percentage", survey.dataset_percent()),
        ("peak.percentage", survey.peak_percent()),
        ("fragmentation", ratio(survey.resident, survey.used)),
    ];
    let reply = &mut engine.clients[id].reply;
    reply.map(totals.len() + tables.len() + ratios.len() + 1);
    sizes(reply, totals);
    for (number, table) in tables {
        reply.bulk(format!("db.{number}"));
        reply.map(2);
        let (main, expires) = (table.index_bytes(Among::All), table.index_bytes(Among::Expiring));
        sizes(reply, [("overhead.hashtable.main", main), ("overhead.hashtable.expires", expires)]);
    }
    for (name, ratio) in ratios {
        reply.bulk(name);
        reply.double(ratio);
    }
    reply.bulk("fragmentation.bytes");
    reply.int(survey.fragmentation());
    Ok(())
}

fn doctor(engine: &mut Engine, id: ClientId, _: Args) -> Result {
    let Survey { used, resident, peak, replicas, other_clients, .. } = Survey::of(engine);
    let suspects = [
        (peak - used, "less is in use than at the peak. Size the machine for the peak."),
        (
            resident.saturating_sub(used),
            "is resident but not in use. MEMORY PURGE may return some.",
        ),
        (other_clients, "is in clients' buffers. CLIENT LIST shows whose, as tot-mem."),
        (replicas, "is in replicas' buffers. They are not keeping up."),
    ];
    let notable = suspects.iter().filter(|(bytes, _)| *bytes > NOTABLE_BYTES.max(used / 3));
    let text: String =
        notable.map(|(bytes, what)| format!("{} MB {what}\n", bytes >> 20)).collect();
    engine.reply(id).text(if text.is_empty() { "No memory problems found.\n" } else { &text });
    Ok(())
}

fn purge(engine: &mut Engine, id: ClientId, _: Args) -> Result {
    memory::release(true);
    engine.ok(id)
}

fn allocator_stats(engine: &mut Engine, id: ClientId, _: Args) -> Result {
    let (allocated, resident) = (memory::used_bytes(), memory::resident_bytes());
    engine.reply(id).text(format!("mimalloc\nallocated: {allocated}\nresident: {resident}\n"));
    Ok(())
}
