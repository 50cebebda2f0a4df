//! The quick way through the door, for data commands that nothing can refuse and nobody watches.
//!
//! What the door checks cannot be changed by a data command, so it is checked once and not for
//! each. A streak is one such command, or several of one brief kind in a row, which then share a
//! reading of the clock.

use super::lookahead::{self, Request};
use super::registry::{Row, Run};
use super::{Caller, ClientId, Engine, State};
use crate::commands::Flags;

/// A streak ends once its requests and replies come to this, so a large command is its last and
/// is the one that SLOWLOG names.
const STREAK_BYTES: usize = 8 << 10;

impl Request {
    /// Its row, if it may run in a streak.
    #[inline(always)]
    pub fn streak_row(&self) -> Option<&'static Row> {
        self.row.filter(|row| {
            matches!(row.run, Run::Data(_))
                && !row.is(Flags::BLOCKING)
                && !row.is_renamed
                && row.takes(self.words.len())
        })
    }
}

impl Engine {
    /// Whether, memory allowing, the door would admit any data command of this client and do
    /// nothing else about it. Ask again after any request that was not in a streak.
    #[inline]
    pub(super) fn allows_streaks(&self, id: ClientId) -> bool {
        let special = State::IN_MULTI | State::SUBSCRIBED | State::LISTENS | State::WATCHED;
        !self.clients[id].state.intersects(special | State::LINKED)
            && self.is_unrestricted(id)
            && !self.interrupted
            && !self.writes_are_paused()
            && self.ignores_quick_commands()
            && self.check_writable(Flags::WRITE).is_ok()
    }

    /// Runs requests from `first`, which starts at `input_start`, and says which was the last.
    #[inline(always)]
    pub(super) fn run_streak(
        &mut self,
        id: ClientId,
        row: &'static Row,
        (requests, first): (&mut [Request], usize),
        all_words: &[&[u8]],
        input_start: usize,
    ) -> usize {
        let (started, db) = (self.ticks, self.clients[id].db);
        let room = if row.is(Flags::FAST | Flags::BRIEF) { STREAK_BYTES } else { 0 };
        let mut reply_start = self.reply(id).len();
        let (end, mut last) = (input_start + self.reply(id).len_with_loans() + room, first);
        self.current = Some(id);
        loop {
            let words = &all_words[requests[last].words.clone()];
            if let Some(clue) = requests[last].clue {
                self.keyspace.expect(words[row.first_key], clue);
            }
            self.execute(id, row, words, Caller::Connection, true);
            self.end_unit(id, row, reply_start);
            reply_start = self.reply(id).len();
            let goes_on = requests[last].input_end + self.reply(id).len_with_loans() < end
                && requests.get(last + 1).is_some_and(|next| {
                    next.row.is_some_and(|next| std::ptr::eq(next, row))
                        && row.takes(next.words.len())
                })
                && !self.waiters.has_ready_keys()
                && !self.is_over_memory_limit();
            if !goes_on {
                self.account(
                    id,
                    row,
                    words,
                    Caller::Connection,
                    started,
                    (last - first) as u64 + 1,
                );
                self.keyspace.expect_nothing();
                self.current = None;
                self.follow_clock(started);
                self.serve_waiters();
                return last;
            }
            last += 1;
            lookahead::advance(&self.keyspace.dbs()[db], requests, all_words, last);
        }
    }
}
