//! The bitmap commands.

use super::Command;

pub const COMMANDS: &[&[Command]] = &[];
