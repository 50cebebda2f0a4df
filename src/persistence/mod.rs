//! Data on disk: the RDB codec, snapshot files and the append-only log. It knows nothing of clients.

pub mod rdb;
