//! What the fuzz targets share. `.ci/fuzz/run` builds and runs them.

pub mod allocator;
pub mod grammar;
pub mod script;
pub mod seeds;
mod session;

#[allow(dead_code, reason = "the tests use more of it")]
#[path = "../../../tests/support/reply.rs"]
mod reply;
#[path = "../../../tests/support/text.rs"]
mod text;

pub use reply::Reply;
pub use session::{Session, data_commands};

/// The words of one command.
pub type Words = Vec<Vec<u8>>;
