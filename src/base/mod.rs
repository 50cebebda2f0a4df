//! Small tools that every layer may use. They know nothing of keys, commands or sockets.

pub mod clock;
pub mod cpu;
pub mod glob;
pub mod memory;
pub mod number;
pub mod os;
pub mod short;
pub mod words;
