//! The geo commands. Their keys are sorted sets, which the sorted-set commands can also change.

mod members;
mod query;
mod search;
mod words;

use super::Command;

pub const COMMANDS: &[&[Command]] = &[members::COMMANDS, search::COMMANDS];
