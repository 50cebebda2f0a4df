//! The sort commands.

use super::Command;

pub const COMMANDS: &[&[Command]] = &[];
