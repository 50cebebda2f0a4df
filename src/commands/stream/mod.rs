//! The stream commands.

use super::Command;

pub const COMMANDS: &[&[Command]] = &[];
