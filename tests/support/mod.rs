//! What the tests and the benchmark share: server processes, a client, and readable replies.

#![allow(dead_code, unused_imports, unused_macros, reason = "each binary uses its own part")]

pub mod cases;
mod client;
mod command;
mod forms;
mod mark;
mod program;
mod relay;
mod replication;
mod reply;
mod server;
mod storage;
mod text;
mod tls;

use std::time::{Duration, Instant};

pub use client::{Client, Protocol};
pub(crate) use command::cmd;
pub use command::{Arg, Command};
pub use forms::{Form, Word};
pub use mark::Mark;
pub use program::Program;
pub use relay::Relay;
pub use replication::following;
pub use reply::Reply;
pub use server::{LARGE_ENCODINGS, Launcher, Server, free_port};
pub use storage::copy_dir;
pub use tls::{Authority, TlsStream, ask};

/// How long anything may take before a test gives up. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Polls until `condition` holds, for what a server does in the background.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}
