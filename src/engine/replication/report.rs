//! ROLE and INFO replication. Sentinel reads both, so their words are Redis's.

use super::replicas::Stage;
use super::upstream::{Link, Progress, Upstream};
use crate::commands::{Args, Flags, Result};
use crate::engine::admin::Report;
use crate::engine::{ANYTIME, ClientId, Command, Engine, command};
use crate::protocol::Reply;

pub const COMMANDS: &[Command] = &[command("role", 1, ANYTIME, role)
    .also(Flags::NOSCRIPT.union(Flags::FAST).union(Flags::DANGEROUS))
    .doc("", "Says whether this is a primary or a replica, and who its peers are.")];

fn role(engine: &mut Engine, id: ClientId, _: Args) -> Result {
    engine.catch_up();
    let (mut reply, offset) = (Reply::default(), engine.replication.history.offset() as i64);
    if let Some(upstream) = &engine.replication.upstream {
        reply.array(5);
        reply.bulk("slave");
        reply.bulk(&upstream.host);
        reply.int(upstream.port.into());
        reply.bulk(match upstream.link {
            Link::Down | Link::Stopped => "connect",
            Link::Starting(Progress::Connecting) => "connecting",
            Link::Starting(Progress::Greeting) => "handshake",
            Link::Starting(Progress::Loading { .. }) => "sync",
            Link::Up(_) => "connected",
        });
        reply.int(engine.primary_client().map_or(-1, |_| offset));
    } else {
        reply.array(3);
        reply.bulk("master");
        reply.int(offset);
        reply.array(engine.replication.replicas.online().count());
        for replica in engine.replication.replicas.online() {
            let (host, port) = engine.replica_address(replica);
            reply.bulks([host, &port.to_string(), &replica.applied.unwrap_or(0).to_string()]);
        }
    }
    engine.reply(id).raw(reply.as_bytes());
    Ok(())
}

impl Engine {
    pub(in crate::engine) fn report_replication(&self, report: &mut Report) {
        let (replication, config) = (&self.replication, &self.config);
        let (history, backlog) = (&replication.history, &replication.history.backlog);
        report.field("role", if self.is_replica() { "slave" } else { "master" });
        if let Some(upstream) = &replication.upstream {
            self.report_upstream(upstream, report);
        }
        report.field("connected_slaves", replication.replicas.all.len());
        if config.min_replicas_to_write != 0 && config.min_replicas_max_lag != 0 {
            report.field("min_slaves_good_slaves", self.good_replicas());
        }
        for (index, replica) in replication.replicas.all.iter().enumerate() {
            let (host, port) = self.replica_address(replica);
            let (state, lag) = match replica.stage {
                Stage::Queued => ("wait_bgsave", 0),
                Stage::Receiving | Stage::Loading => ("send_bulk", 0),
                Stage::Online => ("online", (self.now_ms() - replica.heard_ms) / 1000),
            };
            let (host, offset) = (host.escape_debug(), replica.applied.unwrap_or(0));
            report.field(
                format_args!("slave{index}"),
                format_args!("ip={host},port={port},state={state},offset={offset},lag={lag}"),
            );
        }
        // Redis numbers bytes from one.
        let (old_id, old_end) = (history.previous.clone())
            .map_or(("0".repeat(40), -1), |(id, offset)| (id, offset as i64 + 1));
        let unshipped = self.feed.finished().len() - replication.shipped;
        let unshipped = if replication.wants_effects() { unshipped as u64 } else { 0 };
        report.field("master_failover_state", self.failover_state());
        report.field("master_replid", &history.id);
        report.field("master_replid2", old_id);
        report.field("master_repl_offset", history.offset() + unshipped);
        report.field("second_repl_offset", old_end);
        report.field("repl_backlog_active", u8::from(history.is_kept));
        report.field("repl_backlog_size", config.repl_backlog_size);
        let first_byte = if history.is_kept { backlog.start() + 1 } else { 0 };
        report.field("repl_backlog_first_byte_offset", first_byte);
        report.field("repl_backlog_histlen", backlog.len());
    }

    fn report_upstream(&self, upstream: &Upstream, report: &mut Report) {
        let seconds_since = |ms: Option<i64>| ms.map_or(-1, |ms| (self.now_ms() - ms) / 1000);
        let primary = self.primary_client().map(|id| &self.clients[id]);
        let offset = self.replication.history.offset();
        let unapplied = primary.map_or(0, |client| client.input_bytes.0 as u64);
        report.field("master_host", upstream.host.escape_debug());
        report.field("master_port", upstream.port);
        report.field("master_link_status", if primary.is_some() { "up" } else { "down" });
        report.field("master_last_io_seconds_ago", seconds_since(primary.map(|c| c.active_ms)));
        if let Link::Starting(Progress::Loading { read_bytes, total_bytes }) = upstream.link {
            report.field("master_sync_in_progress", 1);
            report.field("master_sync_total_bytes", total_bytes.unwrap_or(0));
            report.field("master_sync_read_bytes", read_bytes);
        } else {
            report.field("master_sync_in_progress", 0);
        }
        report.field("slave_read_repl_offset", offset + unapplied);
        report.field("slave_repl_offset", offset);
        if primary.is_none() {
            report.field("master_link_down_since_seconds", seconds_since(upstream.down_since_ms));
            report.field("master_link_stopped", u8::from(upstream.link == Link::Stopped));
        }
        if let Some(trouble) = &upstream.trouble {
            report.field("master_link_error", trouble.replace(char::is_control, " "));
        }
        report.field("slave_priority", self.config.replica_priority);
        report.field("slave_read_only", u8::from(self.config.replica_read_only));
        report.field("replica_announced", u8::from(self.config.replica_announced));
    }

    pub(in crate::engine) fn backlog_bytes(&self) -> usize {
        self.replication.history.backlog.len()
    }
}
