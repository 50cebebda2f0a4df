//! Gathering the keys that eviction leaves scattered.
//!
//! A page of memory holds blocks of one size. When the sizes being written shift, the old keys
//! go from all over their pages, and the few that remain keep every page resident. A pass over
//! the keys moves those out of part-empty pages, which can then serve any size.

use super::Keyspace;
use super::table::Among;

/// How far a pass has come.
#[derive(Default)]
pub struct Pass {
    db: usize,
    cursor: u64,
}

impl Keyspace {
    /// A short step of a pass. Returns how many keys it covered, or `None` if the pass is over.
    pub fn compact_some(&mut self, pass: &mut Pass) -> Option<usize> {
        pass.db += self.dbs[pass.db..].iter().position(|db| db.table.len(Among::All) > 0)?;
        let covered = self.dbs[pass.db].table.compact(&mut pass.cursor);
        pass.db += usize::from(pass.cursor == 0);
        Some(covered)
    }

    /// The keys of all databases.
    pub fn key_count(&self, among: Among) -> usize {
        self.dbs.iter().map(|db| db.table.len(among)).sum()
    }
}
