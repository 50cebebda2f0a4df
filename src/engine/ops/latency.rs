//! LATENCY: the history of pauses past `latency-monitor-threshold`, and each command's times.

use std::collections::{BTreeMap, VecDeque};
use std::fmt::Write;

use crate::commands::{Args, Error, Result};
use crate::engine::registry::Row;
use crate::engine::{ADMIN, ClientId, Command, Engine, command};

pub const COMMANDS: &[Command] = &[
    command("latency|latest", 2, ADMIN, latest)
        .doc("", "Gives the latest and the worst spike of each kind of event."),
    command("latency|history", 3, ADMIN, history).doc("event", "Gives an event's recent spikes."),
    command("latency|graph", 3, ADMIN, graph).doc("event", "Draws an event's recent spikes."),
    command("latency|doctor", 2, ADMIN, doctor).doc("", "Sums up the spikes, with advice."),
    command("latency|reset", -2, ADMIN, reset)
        .doc("[event [event ...]]", "Forgets the spikes of some events, or of all."),
    command("latency|histogram", -2, ADMIN, histogram)
        .doc("[command [command ...]]", "Gives the spread of commands' running times."),
];

const KEPT_SPIKES: usize = 160;
const GRAPH_COLUMNS: u64 = 60;

#[derive(Clone, Copy)]
struct Spike {
    unix_seconds: i64,
    ms: u64,
}

/// Never empty.
#[derive(Default)]
struct History {
    /// The worst of each second, oldest first.
    spikes: VecDeque<Spike>,
    worst_ms: u64,
}

/// By event.
#[derive(Default)]
pub struct Spikes(BTreeMap<&'static [u8], History>);

impl Engine {
    /// The time from which a pause is a spike.
    pub(super) fn spike_nanos(&self) -> u64 {
        match self.config.latency_monitor_threshold {
            0 => u64::MAX,
            ms => ms.saturating_mul(1_000_000),
        }
    }

    /// Reports work that kept every client waiting from `started_ticks` until now.
    pub(in crate::engine) fn note_latency(&mut self, event: &'static str, started_ticks: u64) {
        if self.config.latency_monitor_threshold != 0 {
            self.note_spike(event, self.clock.nanos_between(started_ticks, self.clock.ticks()));
        }
    }

    pub(super) fn note_spike(&mut self, event: &'static str, nanos: u64) {
        if nanos < self.spike_nanos() {
            return;
        }
        let spike = Spike { unix_seconds: self.clock.now_ms() / 1000, ms: nanos / 1_000_000 };
        let History { spikes, worst_ms } = self.ops.spikes.0.entry(event.as_bytes()).or_default();
        *worst_ms = spike.ms.max(*worst_ms);
        match spikes.back_mut() {
            Some(last) if last.unix_seconds == spike.unix_seconds => {
                last.ms = last.ms.max(spike.ms)
            }
            _ => spikes.push_back(spike),
        }
        if spikes.len() > KEPT_SPIKES {
            spikes.pop_front();
        }
    }
}

fn latest(engine: &mut Engine, id: ClientId, _: Args) -> Result {
    let (events, reply) = (&engine.ops.spikes.0, &mut engine.clients[id].reply);
    reply.array(events.len());
    for (event, History { spikes, worst_ms }) in events {
        let last = spikes.back().expect("a history is never empty");
        reply.array(4);
        reply.bulk(event);
        [last.unix_seconds, last.ms as i64, *worst_ms as i64]
            .into_iter()
            .for_each(|n| reply.int(n));
    }
    Ok(())
}

fn history(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    let (history, reply) = (engine.ops.spikes.0.get(args.word()?), &mut engine.clients[id].reply);
    reply.array(history.map_or(0, |history| history.spikes.len()));
    for spike in history.iter().flat_map(|history| &history.spikes) {
        reply.array(2);
        reply.int(spike.unix_seconds);
        reply.int(spike.ms as i64);
    }
    Ok(())
}

fn graph(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    let (event, now_seconds) = (args.word()?, engine.now_ms() / 1000);
    let Some(History { spikes, worst_ms }) = engine.ops.spikes.0.get(event) else {
        return Err(Error::quoting("ERR No samples available for event '", event, "'"));
    };
    let (low, high) = spikes
        .iter()
        .fold((u64::MAX, 1), |(low, high), spike| (spike.ms.min(low), spike.ms.max(high)));
    let mut text = format!(
        "{} - high {high} ms, low {low} ms (all time high {worst_ms} ms)\n",
        event.escape_ascii()
    );
    for Spike { unix_seconds, ms } in spikes {
        let bar = "#".repeat((ms * GRAPH_COLUMNS).div_ceil(high) as usize);
        _ = writeln!(text, "{:>7}s ago {ms:>6} ms {bar}", now_seconds - unix_seconds);
    }
    engine.reply(id).text(text);
    Ok(())
}

fn advice(event: &[u8]) -> &'static str {
    match event {
        b"command" => "SLOWLOG GET names the commands.",
        b"fast-command" => {
            "These commands do little work, so look for swapping or a busy processor."
        }
        b"expire-cycle" => "Many keys, or very large ones, expire at the same moment.",
        b"eviction-cycle" => "Writes arrive while memory is at maxmemory.",
        b"active-defrag-cycle" => "Values of new sizes are replacing old ones at maxmemory.",
        _ => "This work waits for the disk, so check how busy it is.",
    }
}

fn doctor(engine: &mut Engine, id: ClientId, _: Args) -> Result {
    let events = &engine.ops.spikes.0;
    let mut text = match engine.config.latency_monitor_threshold {
        0 => "Spikes are not being recorded. Set latency-monitor-threshold to start.\n".into(),
        ms if events.is_empty() => format!("Nothing has taken {ms} ms or more.\n"),
        _ => String::new(),
    };
    for (event, History { spikes, worst_ms }) in events {
        let mean_ms = spikes.iter().map(|spike| spike.ms).sum::<u64>() / spikes.len() as u64;
        _ = writeln!(
            text,
            "{}: {} spikes, mean {mean_ms} ms, worst {worst_ms} ms. {}",
            event.escape_ascii(),
            spikes.len(),
            advice(event)
        );
    }
    engine.reply(id).text(text);
    Ok(())
}

fn reset(engine: &mut Engine, id: ClientId, args: Args) -> Result {
    let events = &mut engine.ops.spikes.0;
    let before = events.len();
    events.retain(|event, _| !args.is_empty() && !args.rest().contains(event));
    engine.clients[id].reply.count(before - events.len());
    Ok(())
}

fn histogram(engine: &mut Engine, id: ClientId, args: Args) -> Result {
    let registry = engine.registry;
    let mut is_wanted = vec![args.is_empty(); registry.len()];
    for row in args.rest().iter().filter_map(|name| registry.named(name)) {
        row.subcommands.iter().chain([&row.id]).for_each(|&id| is_wanted[id] = true);
    }
    let times = |row: &Row| &engine.stats.commands[row.id].times;
    let rows: Vec<&Row> =
        registry.rows.iter().filter(|row| is_wanted[row.id] && !times(row).is_empty()).collect();
    let reply = &mut engine.clients[id].reply;
    reply.map(rows.len());
    for row in rows {
        let steps = times(row).doublings();
        reply.bulk(row.spec.name);
        reply.map(2);
        reply.bulk("calls");
        reply.int(times(row).len() as i64);
        reply.bulk("histogram_usec");
        reply.map(steps.len());
        for (nanos, count) in steps {
            // Redis labels each step a little high: 33, 66, 132. Dashboards match on the labels.
            reply.int(((nanos + nanos / 128) / 1000) as i64);
            reply.int(count as i64);
        }
    }
    Ok(())
}
