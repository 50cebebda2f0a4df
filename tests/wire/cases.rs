//! The files of `tests/cases`, against their recordings.

use crate::support::{Program, cases};

#[test]
fn replies_are_those_recorded_from_redis() {
    cases::check(Program::Tessera);
}
