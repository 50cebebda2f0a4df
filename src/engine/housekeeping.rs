//! Work that no command asks for. Each piece is short, because every client waits for it.

use super::{ClientId, Engine, State};
use crate::base::memory;
use crate::keyspace::{Among, Deadlines};

/// Client buffers no larger than this are never shrunk.
pub const SMALL_BUFFER_BYTES: usize = 16 * 1024;

/// The pace of work that repeats.
#[derive(Default)]
pub struct Beat {
    next_ms: i64,
}

impl Beat {
    /// Says whether the work is due, and if so starts its next period.
    pub fn strikes(&mut self, now_ms: i64, period_ms: i64) -> bool {
        // The distance also catches a wall clock that has been set back.
        let is_due = !(1..=period_ms).contains(&(self.next_ms - now_ms));
        if is_due {
            self.next_ms = now_ms + period_ms;
        }
        is_due
    }
}

#[derive(Default)]
pub struct Chores {
    rounds: Beat,
    seconds: Beat,
    /// Databases that this round has yet to finish with, counting down.
    dbs_left: usize,
    evicting: bool,
    pub compaction: super::maxmemory::Compaction,
    pub active_expiry_off: bool,
    /// The most memory in use since free memory was last given back.
    high_water_bytes: usize,
}

impl Engine {
    /// Does a step of whatever is due, and returns the milliseconds until it should run again.
    pub fn keep_house(&mut self) -> u64 {
        self.read_clock();
        let stop_ms = self.stop_step();
        if self.stopping {
            return 0;
        }
        let now_ms = self.now_ms();
        self.time_out_waiters();
        let period_ms = 1000 / self.rounds_a_second();
        if self.chores.rounds.strikes(now_ms, period_ms) {
            self.start_round();
        }
        if self.chores.dbs_left > 0 {
            let started = self.clock.ticks();
            self.expire_for_a_moment();
            self.stats.counts.expiry_nanos += self.clock.nanos_between(started, self.clock.ticks());
            self.stats.counts.expiry_steps_cut_short += u64::from(self.chores.dbs_left > 0);
            self.note_latency("expire-cycle", started);
        }
        if self.chores.evicting {
            self.chores.evicting =
                !self.writes_are_paused() && self.make_room() && self.is_over_memory_limit();
        }
        let compacting = self.compact_for_a_moment(usize::MAX);
        self.serve_waiters();
        let others_ms = [stop_ms, self.ops_step(), self.durability_step(), self.replication_step()]
            .into_iter()
            .flatten()
            .min();
        if self.chores.dbs_left > 0 || self.chores.evicting || compacting {
            return 0;
        }
        let timeout_ms =
            self.waiters.next_deadline_ms().map_or(i64::MAX, |ms| ms.saturating_add(1));
        ((self.chores.rounds.next_ms.min(timeout_ms) - now_ms).max(0) as u64)
            .min(others_ms.unwrap_or(u64::MAX))
    }

    /// Call it when a pause of writes starts or ends, and when this server's role changes.
    pub fn update_deadlines(&mut self) {
        let rule = if self.writes_are_paused() || self.is_replica() {
            Deadlines::Hidden
        } else {
            Deadlines::Enforced
        };
        self.keyspace.set_deadlines(rule);
    }

    pub(super) fn rounds_a_second(&self) -> i64 {
        self.config.hz.clamp(1, 500).into()
    }

    fn start_round(&mut self) {
        let (now_ms, used_bytes) = (self.now_ms(), self.keyspace.used_bytes());
        if self.chores.dbs_left == 0 && !self.chores.active_expiry_off {
            self.chores.dbs_left = self.config.databases;
        }
        self.chores.evicting = self.is_over_memory_limit();
        self.stats.note_memory_limit(self.chores.evicting, now_ms);
        self.check_resident_memory();
        self.stats.sample(now_ms, used_bytes);
        self.targets.close_idle(now_ms);
        self.keyspace.drop_visible_hash();
        self.chores.high_water_bytes = self.chores.high_water_bytes.max(used_bytes);
        if self.chores.seconds.strikes(now_ms, 1000) {
            let clients: Vec<ClientId> = self.numbered.values().copied().collect();
            clients.into_iter().for_each(|id| self.look_after(id));
            self.give_back_memory(used_bytes);
        }
    }

    fn expire_for_a_moment(&mut self) {
        if self.keyspace.deadlines() != Deadlines::Enforced {
            self.chores.dbs_left = 0;
        }
        let stop_at = self.ticks + self.clock.ticks_per_ms() / 2;
        while let Some(db) = self.chores.dbs_left.checked_sub(1) {
            let data = &self.keyspace.dbs()[db];
            let has_deadlines = data.table.len(Among::Expiring) + data.hashes_with_deadlines() > 0;
            if !(has_deadlines && self.keyspace.in_db(db, |keyspace| keyspace.expire_some())) {
                self.chores.dbs_left = db;
            }
            self.spread_changes();
            if has_deadlines && self.clock.ticks() > stop_at {
                return;
            }
        }
    }

    fn look_after(&mut self, id: ClientId) {
        self.enforce_output_limit(id);
        let (now_ms, timeout) = (self.now_ms(), self.config.timeout);
        let client = &mut self.clients[id];
        // Reading a long reply is not silence.
        let unsent_bytes = client.unsent_bytes();
        if unsent_bytes < std::mem::replace(&mut client.unsent_at_last_look, unsent_bytes)
            && !client.state.contains(State::PRIMARY)
        {
            client.active_ms = now_ms;
        }
        let may_be_silent =
            State::BLOCKED | State::HELD | State::SUBSCRIBED | State::LISTENS | State::LINKED;
        let idle_seconds = (now_ms - client.active_ms) / 1000;
        if timeout != 0 && idle_seconds > timeout && !client.state.intersects(may_be_silent) {
            return self.kill(id);
        }
        let needed = std::mem::take(&mut client.peak_output_bytes).max(client.reply.len());
        let buffer = client.reply.buffer();
        if buffer.capacity() > SMALL_BUFFER_BYTES.max(needed * 4) {
            buffer.shrink_to(needed);
        }
        if client.input_bytes.1 > SMALL_BUFFER_BYTES && idle_seconds > 0 {
            client.state.insert(State::SHRINK_INPUT);
            self.attend(id);
        }
    }

    fn give_back_memory(&mut self, used_bytes: usize) {
        if self.chores.high_water_bytes - used_bytes > (used_bytes / 8).max(4 << 20) {
            self.chores.high_water_bytes = used_bytes;
            memory::release(false);
            self.keyspace.release_memory();
        }
    }

    /// Closes a client whose waiting input is past its limit.
    pub fn kill_for_input(&mut self, id: ClientId) {
        tracing::warn!(
            "closing {}: its input is past client-query-buffer-limit",
            self.clients[id].peer.address
        );
        self.stats.counts.input_limit_disconnections += 1;
        self.kill(id);
    }
}
