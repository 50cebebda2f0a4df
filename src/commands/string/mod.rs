//! The string commands.

mod condition;
mod counter;
mod get;
mod lcs;
mod options;
mod range;
mod set;

pub use get::reply_string;
pub use range::{is_reversed, window};

use super::Command;

pub const COMMANDS: &[&[Command]] = &[
    get::COMMANDS,
    set::COMMANDS,
    condition::COMMANDS,
    range::COMMANDS,
    counter::COMMANDS,
    lcs::COMMANDS,
];
