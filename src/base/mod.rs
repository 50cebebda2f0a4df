//! Small tools that every layer may use. They know nothing of keys, commands or sockets.

pub mod cpu;
pub mod number;
