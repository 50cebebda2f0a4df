//! Keeps the recordings in `tests/cases` true to Redis.

use crate::support::Program;
use crate::support::cases::{self, Case};

/// With `RECORD` set, records the cases it selects instead.
#[test]
#[ignore = "needs Redis"]
fn recordings_are_what_redis_replies() {
    match std::env::var("RECORD") {
        Ok(filters) => Case::matching(&filters).iter().for_each(Case::record),
        Err(_) => cases::check(Program::Redis),
    }
}
