//! Data on disk: the RDB codec, snapshot files and the append-only log. It knows nothing of clients.

pub mod disk;
pub mod dump;
pub mod load;
pub mod log;
pub mod rdb;
pub mod snapshot;
mod thin;
