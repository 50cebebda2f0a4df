//! Moving values in their serialized form.

use super::Command;

pub const COMMANDS: &[&[Command]] = &[];
