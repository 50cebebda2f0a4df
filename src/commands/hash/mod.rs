//! The hash commands.

use super::Command;

pub const COMMANDS: &[&[Command]] = &[];
