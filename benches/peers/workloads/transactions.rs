//! Transactions.

use super::{any, text};
use crate::support::cmd;
use crate::workload::{Dataset, Row};

#[rustfmt::skip]
pub fn datasets() -> Vec<Dataset> {
    vec![
        Dataset::empty([
            Row::rate("transactions/multi", "MULTI, INCR, SET, GET, EXEC over 100k keys", |r| [
                cmd!["MULTI"],
                cmd!["INCR", any(r, "hits:", 50_000)],
                cmd!["SET", any(r, "key:", 50_000), text(r, 24)],
                cmd!["GET", any(r, "key:", 50_000)],
                cmd!["EXEC"],
            ]).target(2.0),
        ]),
    ]
}
