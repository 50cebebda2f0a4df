//! RESP: the request parser and the reply writer. They know nothing of keys or sockets.

mod loans;
mod reply;
mod request;
#[cfg(test)]
mod tests;

pub use reply::{Deferred, Protocol, Reply, encode_command};
pub use request::{Limits, Parsed, Parser, ProtocolError, Words};
