//! Finds where two servers disagree.

use std::collections::BTreeSet;

use super::Step;
use crate::support::{Client, Command, Mark, Reply, Server, cmd};

/// How far apart two servers may have run a command that sets a relative deadline.
const DEADLINE_SLACK: Mark = Mark::Near(30_000.0);
const DATABASES: usize = 16;

pub struct Difference {
    /// The position of the command among those compared together.
    pub index: usize,
    pub command: Command,
    pub replies: [Reply; 2],
}

/// Pipelines `steps` to both clients, and compares the replies.
pub fn replies(clients: &mut [Client; 2], steps: &[Step]) -> Result<(), Box<Difference>> {
    let [left, right] = clients.each_mut().map(|c| c.pipeline(steps.iter().map(|s| &s.command)));
    let pairs = left.into_iter().zip(right);
    for (index, (Step { command, mark }, pair)) in steps.iter().zip(pairs).enumerate() {
        let replies = <[Reply; 2]>::from(pair).map(|reply| mark.normalise(command, reply));
        if !mark.agree(&replies[0], &replies[1]) {
            return Err(Box::new(Difference { index, command: command.clone(), replies }));
        }
    }
    Ok(())
}

/// Compares every key of every database: its type, deadline and contents.
pub fn datasets(servers: [&Server; 2]) -> Result<(), Box<Difference>> {
    let mut clients = servers.map(Server::client);
    for db in 0..DATABASES {
        let mut keys = BTreeSet::new();
        for client in &mut clients {
            client.ok(cmd!["SELECT", db]);
            keys.extend(client.ok("KEYS *").items().iter().map(|key| key.bytes().to_vec()));
        }
        let steps: Vec<_> = keys.iter().flat_map(|key| probes(&mut clients[1], key)).collect();
        replies(&mut clients, &steps)?;
    }
    Ok(())
}

/// The commands that show everything about `key`.
fn probes(client: &mut Client, key: &[u8]) -> Vec<Step> {
    let mut steps = Vec::new();
    let mut add = |mark, command| steps.push(Step { command, mark });
    add(Mark::Exact, cmd!["TYPE", key]);
    add(DEADLINE_SLACK, cmd!["PEXPIRETIME", key]);
    match client.ok(cmd!["TYPE", key]).text().as_str() {
        "none" => {}
        "string" => add(Mark::Exact, cmd!["GET", key]),
        "list" => add(Mark::Exact, cmd!["LRANGE", key, 0, -1]),
        "set" => add(Mark::Unordered, cmd!["SMEMBERS", key]),
        "zset" => add(Mark::Exact, cmd!["ZRANGE", key, 0, -1, "WITHSCORES"]),
        "hash" => {
            add(Mark::Pairs, cmd!["HGETALL", key]);
            let fields = client.ok(cmd!["HKEYS", key]);
            let fields: Command = fields.items().iter().map(Reply::bytes).collect();
            add(DEADLINE_SLACK, cmd!["HPEXPIRETIME", key, "FIELDS", fields.0.len(), fields]);
        }
        "stream" => {
            add(Mark::Exact, cmd!["XRANGE", key, "-", "+"]);
            add(Mark::Exact, cmd!["XINFO", "GROUPS", key]);
            for group in client.ok(cmd!["XINFO", "GROUPS", key]).items() {
                add(Mark::Exact, cmd!["XPENDING", key, group.field("name").bytes()]);
            }
        }
        "MBbloom--" => add(Mark::Exact, cmd!["BF.INFO", key]),
        other => panic!("no way to read a key of type {other}"),
    }
    steps
}
