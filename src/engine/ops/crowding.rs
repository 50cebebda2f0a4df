//! `maxmemory-clients`: closing the clients with the largest buffers when all together have too much.

use crate::engine::{Client, ClientId, Engine, State};

/// A lower limit would close clients for ordinary requests.
const LEAST_LIMIT_BYTES: usize = 128 << 10;

#[derive(Default)]
pub struct Crowding {
    /// 0 for none.
    limit_bytes: usize,
    /// The sum of what each client weighed when it was last active.
    total_bytes: usize,
}

impl Client {
    /// What it has waiting, if it may be closed for that.
    fn weight_bytes(&self) -> usize {
        let is_exempt = self.state.intersects(State::REPLICA | State::PRIMARY | State::KILLED);
        match is_exempt || self.ops.no_evict {
            true => 0,
            false => self.input_bytes.0 + self.transaction.queued_bytes() + self.unsent_bytes(),
        }
    }
}

impl Engine {
    pub(super) fn configure_crowding(&mut self) {
        let limit = self.config.maxmemory_clients.of(self.config.maxmemory);
        self.ops.crowding.limit_bytes = if limit == 0 { 0 } else { limit.max(LEAST_LIMIT_BYTES) };
    }

    /// 0 for none.
    #[inline]
    pub(in crate::engine) fn crowding_limit_bytes(&self) -> usize {
        self.ops.crowding.limit_bytes
    }

    /// Call it when a client's buffers may have grown.
    #[inline]
    pub fn weigh_client(&mut self, id: ClientId) {
        if self.ops.crowding.limit_bytes != 0 {
            self.set_weight(id, self.clients[id].weight_bytes());
            if self.ops.crowding.total_bytes > self.ops.crowding.limit_bytes {
                self.close_heaviest();
            }
        }
    }

    pub(super) fn set_weight(&mut self, id: ClientId, bytes: usize) {
        let before = std::mem::replace(&mut self.clients[id].ops.weight_bytes, bytes);
        self.ops.crowding.total_bytes = self.ops.crowding.total_bytes - before + bytes;
    }

    #[cold]
    fn close_heaviest(&mut self) {
        // Output that has been sent since a client was weighed must not count against anyone.
        let weigh = |&id: &ClientId| (self.clients[id].weight_bytes(), id);
        let mut weights: Vec<_> = self.numbered.values().map(weigh).collect();
        weights.iter().for_each(|&(bytes, id)| self.set_weight(id, bytes));
        weights.sort_unstable();
        while self.ops.crowding.total_bytes > self.ops.crowding.limit_bytes
            && let Some((bytes, id)) = weights.pop()
        {
            let address = &self.clients[id].peer.address;
            tracing::warn!("closing {address}: its {bytes} bytes are past maxmemory-clients");
            self.stats.counts.evicted_clients += 1;
            self.set_weight(id, 0);
            self.kill(id);
        }
    }
}
