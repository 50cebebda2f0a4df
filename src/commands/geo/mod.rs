//! The geo commands.

use super::Command;

pub const COMMANDS: &[&[Command]] = &[];
