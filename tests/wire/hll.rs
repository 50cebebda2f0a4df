//! HyperLogLogs, as a client sees them.
