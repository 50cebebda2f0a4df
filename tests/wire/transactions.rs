//! Transactions, as a client sees them.
