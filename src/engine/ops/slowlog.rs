//! SLOWLOG: the latest commands that took too long.

use std::collections::VecDeque;

use crate::commands::{Args, Error, Flags, Result};
use crate::engine::acl::redact;
use crate::engine::registry::Row;
use crate::engine::{ANYTIME, ClientId, Command, Engine, command};

const SLOWLOG: Flags = ANYTIME.union(Flags::ADMIN);

pub const COMMANDS: &[Command] = &[
    command("slowlog|get", -2, SLOWLOG, get)
        .doc("[count]", "Gives the latest slow commands: 10, or all for a count of -1."),
    command("slowlog|len", 2, SLOWLOG, len).doc("", "Counts the slow commands that are kept."),
    command("slowlog|reset", 2, SLOWLOG, reset).doc("", "Forgets the slow commands."),
];

const KEPT_WORDS: usize = 32;
const KEPT_WORD_BYTES: usize = 128;

struct Entry {
    number: i64,
    unix_seconds: i64,
    micros: i64,
    words: Vec<Vec<u8>>,
    address: String,
    name: Vec<u8>,
}

#[derive(Default)]
pub struct Slowlog {
    /// Newest first.
    entries: VecDeque<Entry>,
    next_number: i64,
}

impl Slowlog {
    pub fn keep(&mut self, most_entries: usize) {
        self.entries.truncate(most_entries);
    }
}

fn abridged(words: &[&[u8]]) -> Vec<Vec<u8>> {
    let abridge = |word: &&[u8]| match word.split_at_checked(KEPT_WORD_BYTES) {
        Some((kept, rest @ [_, ..])) => {
            [kept, format!("... ({} more bytes)", rest.len()).as_bytes()].concat()
        }
        _ => word.to_vec(),
    };
    if words.len() <= KEPT_WORDS {
        return words.iter().map(abridge).collect();
    }
    let (kept, rest) = words.split_at(KEPT_WORDS - 1);
    kept.iter()
        .map(abridge)
        .chain([format!("... ({} more arguments)", rest.len()).into()])
        .collect()
}

impl Engine {
    /// The time from which a command is slow.
    pub(super) fn slow_nanos(&self) -> u64 {
        u64::try_from(self.config.slowlog_log_slower_than)
            .map_or(u64::MAX, |micros| micros.saturating_mul(1000))
    }

    #[cold]
    pub(super) fn log_slow(&mut self, id: ClientId, row: &Row, words: &[&[u8]], nanos: u64) {
        let (client, log) = (&self.clients[id], &mut self.ops.slowlog);
        log.entries.push_front(Entry {
            number: log.next_number,
            unix_seconds: self.clock.now_ms() / 1000,
            micros: (nanos / 1000) as i64,
            words: abridged(&redact(row, words)),
            address: client.peer.address.clone(),
            name: client.name.clone(),
        });
        log.next_number += 1;
        log.keep(self.config.slowlog_max_len);
        self.stats.counts.slow.add(nanos);
    }
}

fn get(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    const BAD_COUNT: Error = Error::new("ERR count should be greater than or equal to -1");
    let count = match args.len() {
        0 => 10,
        1 => usize::try_from(args.int_or(-1..=i64::MAX, BAD_COUNT)?).unwrap_or(usize::MAX),
        _ => return Err(Error::subcommand_syntax(args.all())),
    };
    let entries = engine.ops.slowlog.entries.iter().take(count);
    let reply = &mut engine.clients[id].reply;
    reply.array(entries.len());
    for entry in entries {
        reply.array(6);
        [entry.number, entry.unix_seconds, entry.micros].into_iter().for_each(|n| reply.int(n));
        reply.bulks(&entry.words);
        reply.bulk(&entry.address);
        reply.bulk(&entry.name);
    }
    Ok(())
}

fn len(engine: &mut Engine, id: ClientId, _: Args) -> Result {
    engine.clients[id].reply.count(engine.ops.slowlog.entries.len());
    Ok(())
}

fn reset(engine: &mut Engine, id: ClientId, _: Args) -> Result {
    engine.ops.slowlog.entries = VecDeque::new();
    engine.ok(id)
}
