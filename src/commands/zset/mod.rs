//! The zset commands.

use super::Command;

pub const COMMANDS: &[&[Command]] = &[];
