//! Running a client's input, in batches that [`lookahead`] loads memory for.

use std::ops::RangeInclusive;

use smallvec::SmallVec;

use super::lookahead::{self, Request};
use super::registry::Row;
use super::{ClientId, Engine, State};
use crate::base::short;
use crate::protocol::{Limits, Parsed, Parser, Words};
use crate::types::string::MAX_LEN;

const BATCH: usize = 64;

/// A client gives way to the others, and has its output sent, after adding about this much to it.
/// [`Engine::turn_bytes`] chooses.
const TURN_BYTES: RangeInclusive<usize> = 16 << 10..=1 << 20;

/// Or after running for this long.
const TURN_MS: i64 = 2;

/// A client's requests wait while it has this much unread. Its input is still taken, so one
/// that reads only after it has sent everything does not deadlock.
const MAX_UNSENT_BYTES: usize = 256 << 20;

pub struct Progress {
    /// Bytes of input that have been run.
    pub consumed: usize,
    /// The client gave way with requests left that could run now.
    pub gave_way: bool,
}

impl Engine {
    /// How much may be read from a client in one turn, and added to its output. Both count against
    /// its limits before it has had a chance to read, so a turn stays well below those.
    #[inline]
    pub fn turn_bytes(&self, id: ClientId) -> usize {
        if self.clients[id].state.contains(State::PRIMARY) {
            return *TURN_BYTES.end();
        }
        let output = &self.config.client_output_buffer_limit;
        let limits = [
            output.normal.hard_bytes,
            output.pubsub.hard_bytes,
            self.crowding_limit_bytes(),
            self.stranger_output_limit(id).unwrap_or(0),
        ];
        let least = limits.into_iter().filter(|&limit| limit != 0).min().unwrap_or(usize::MAX);
        (least / 8).clamp(*TURN_BYTES.start(), *TURN_BYTES.end())
    }

    /// Runs the whole requests at the start of `input`, or as many as it may in one turn.
    pub fn run_input(&mut self, id: ClientId, input: &[u8]) -> Progress {
        self.read_clock();
        let (started_ms, turn_bytes) = (self.now_ms(), self.turn_bytes(id));
        let client = &mut self.clients[id];
        client.active_ms = started_ms;
        let room = MAX_UNSENT_BYTES.saturating_sub(client.unsent_bytes());
        let output_end = client.reply.len_with_loans() + room.min(turn_bytes);
        let mut consumed = 0;
        let may_run = |engine: &Engine| {
            let client = &engine.clients[id];
            !client.state.intersects(State::HALTED)
                && client.reply.len_with_loans() < output_end
                && engine.now_ms() - started_ms < TURN_MS
        };
        while consumed < input.len()
            && may_run(self)
            && self.run_batch(id, input, &mut consumed, may_run)
        {}
        self.enforce_output_limit(id);
        let client = &mut self.clients[id];
        client.state.set(State::BACKED_UP, client.unsent_bytes() >= MAX_UNSENT_BYTES);
        let waits = client.state.intersects(State::HALTED | State::BACKED_UP);
        Progress { consumed, gave_way: consumed < input.len() && !waits && !may_run(self) }
    }

    /// Says whether more whole requests may follow.
    #[inline]
    fn run_batch(
        &mut self,
        id: ClientId,
        input: &[u8],
        consumed: &mut usize,
        may_run: impl Fn(&Engine) -> bool,
    ) -> bool {
        let strict = self.stranger_limits(id);
        let limits = strict.unwrap_or(Limits {
            max_words: i32::MAX as usize,
            max_word_bytes: if self.is_replaying(id) {
                MAX_LEN
            } else {
                self.config.proto_max_bulk_len
            },
        });
        let (mut words, mut requests) = (Words::new(), SmallVec::<Request, BATCH>::new());
        let (mut input_end, registry) = (*consumed, self.registry);
        let client = &mut self.clients[id];
        let (parser, db) = (&mut client.parser, &self.keyspace.dbs()[client.db]);
        // Pipelines mostly repeat one command.
        let mut latest: (&[u8], Option<&'static Row>) = (b"", None);
        let ending = loop {
            let start = words.len();
            match parser.parse(&input[input_end..], limits, &mut words) {
                Ok(Parsed::Request(len)) => input_end += len,
                other => break Some(other),
            }
            let row = words.get(start).and_then(|&name| {
                if !short::equal(name, latest.0) {
                    latest = (name, registry.public_command(name));
                }
                latest.1.and_then(|row| {
                    if row.subcommands.is_empty() {
                        Some(row)
                    } else {
                        registry.find(&words[start..])
                    }
                })
            });
            requests.push(Request::new(row, &words, start, input_end));
            // A stranger's next request may be AUTH, which lifts the limits for the one after.
            if requests.len() == BATCH
                || strict.is_some()
                || words.len() > Words::inline_size() / 4 * 3
            {
                break None;
            }
        };
        let (words, requests) = (&words[..], &mut requests[..]);
        lookahead::start(db, requests, words);
        let (mut next, mut allows_streaks) = (0, self.allows_streaks(id));
        while next < requests.len() {
            lookahead::advance(&self.keyspace.dbs()[self.clients[id].db], requests, words, next);
            let was_taken = if allows_streaks
                && let Some(row) = requests[next].streak_row()
                && !self.is_over_memory_limit()
            {
                next = self.run_streak(id, row, (requests, next), words, *consumed);
                true
            } else {
                let request = &requests[next];
                let was_taken = self.run_request(
                    id,
                    request.row,
                    &words[request.words.clone()],
                    &input[*consumed..request.input_end],
                );
                allows_streaks = self.allows_streaks(id);
                was_taken
            };
            if was_taken {
                *consumed = requests[next].input_end;
            }
            next += 1;
            if !may_run(self) {
                // What the parser knows is of a later request than the one that runs next.
                self.clients[id].parser = Parser::default();
                return false;
            }
        }
        match ending {
            Some(Ok(Parsed::Incomplete)) => return false,
            Some(Ok(Parsed::Inline(len, words))) => {
                let was_taken = self.run_inline(id, &words, &input[*consumed..][..len]);
                *consumed += if was_taken { len } else { 0 };
            }
            Some(Err(error)) if self.clients[id].state.contains(State::PRIMARY) => {
                self.stop_link(&error.message(false).escape_ascii().to_string());
            }
            Some(Err(error)) => self.dismiss(id, &error.message(strict.is_some())),
            _ => self.read_clock(),
        }
        true
    }

    /// Says whether the request was taken.
    #[inline(always)]
    fn run_request(
        &mut self,
        id: ClientId,
        row: Option<&'static Row>,
        words: &[&[u8]],
        bytes: &[u8],
    ) -> bool {
        if self.clients[id].state.intersects(State::LINKED) {
            self.submit_from_link(id, row, words, bytes)
        } else {
            words.is_empty() || self.submit(id, row, words)
        }
    }

    fn run_inline(&mut self, id: ClientId, words: &[Vec<u8>], bytes: &[u8]) -> bool {
        let words: Vec<&[u8]> = words.iter().map(Vec::as_slice).collect();
        match words.first() {
            name if self.clients[id].state.intersects(State::LINKED) => self.submit_from_link(
                id,
                name.and_then(|_| self.registry.find(&words)),
                &words,
                bytes,
            ),
            // A web page can make a browser send a request whose body is commands.
            Some(word)
                if word.eq_ignore_ascii_case(b"POST") || word.eq_ignore_ascii_case(b"Host:") =>
            {
                tracing::warn!(
                    "closing {}: it sent an HTTP request",
                    self.clients[id].peer.address
                );
                self.kill(id);
                true
            }
            Some(_) => self.submit(id, self.registry.find(&words), &words),
            None => true,
        }
    }
}
