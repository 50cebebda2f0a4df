//! The RDB format: snapshot files and DUMP payloads.
