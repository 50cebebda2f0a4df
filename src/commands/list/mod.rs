//! The list commands.

use super::Command;

pub const COMMANDS: &[&[Command]] = &[];
