//! A request, written as a line of text or put together from values.

use std::fmt;

use redis_protocol::resp2::{encode::encode_borrowed, types::BorrowedFrame};

use super::text;

/// The words of a request, or of a part of one.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Command(pub Vec<Vec<u8>>);

/// A [`Command`] from any [`Arg`]s, none of which is split or unescaped: `cmd!["SET", key, 1.5]`.
macro_rules! cmd {
    ($($arg:expr),* $(,)?) => {
        $crate::support::Command::default()$(.arg($arg))*
    };
}
pub(crate) use cmd;

impl Command {
    pub fn arg(mut self, arg: impl Arg) -> Self {
        arg.append_to(&mut self);
        self
    }

    /// The first word, in upper case.
    pub fn name(&self) -> String {
        String::from_utf8_lossy(&self.0[0]).to_ascii_uppercase()
    }

    /// Appends the request as a client sends it.
    pub fn encode(&self, out: &mut Vec<u8>) {
        let words: Vec<_> = self.0.iter().map(|word| BorrowedFrame::BulkString(word)).collect();
        let frame = BorrowedFrame::Array(&words);
        let start = out.len();
        out.resize(start + frame.encode_len(false), 0);
        let written = encode_borrowed(&mut out[start..], &frame, false).unwrap();
        out.truncate(start + written);
    }
}

impl From<&str> for Command {
    fn from(line: &str) -> Self {
        Self(text::split(line).unwrap_or_else(|| panic!("bad quote or escape in: {line}")))
    }
}

impl From<String> for Command {
    fn from(line: String) -> Self {
        line.as_str().into()
    }
}

impl From<&String> for Command {
    fn from(line: &String) -> Self {
        line.as_str().into()
    }
}

impl From<&Command> for Command {
    fn from(command: &Command) -> Self {
        command.clone()
    }
}

impl<A: Arg> FromIterator<A> for Command {
    fn from_iter<I: IntoIterator<Item = A>>(args: I) -> Self {
        args.into_iter().fold(Self::default(), Self::arg)
    }
}

/// A line that can be pasted into a case file.
impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let words = self.0.iter().map(|word| {
            let plain = text::escape(word);
            if word.is_empty() || plain.contains([' ', '\'', '"', '\\']) {
                text::quote(word)
            } else {
                plain
            }
        });
        f.write_str(&words.collect::<Vec<_>>().join(" "))
    }
}

impl fmt::Debug for Command {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Text, bytes or a number is one word. `None` is no word, and a [`Command`] is all of its words.
pub trait Arg {
    fn append_to(&self, command: &mut Command);
}

macro_rules! displayed_args {
    ($($type:ty),*) => {$(
        impl Arg for $type {
            fn append_to(&self, command: &mut Command) {
                command.0.push(self.to_string().into_bytes());
            }
        }
    )*};
}
displayed_args!(str, String, char, u8, u16, u32, u64, usize, i32, i64, i128, isize, f64);

impl Arg for [u8] {
    fn append_to(&self, command: &mut Command) {
        command.0.push(self.to_vec());
    }
}

impl<const N: usize> Arg for [u8; N] {
    fn append_to(&self, command: &mut Command) {
        self[..].append_to(command);
    }
}

impl Arg for Vec<u8> {
    fn append_to(&self, command: &mut Command) {
        self[..].append_to(command);
    }
}

impl Arg for Command {
    fn append_to(&self, command: &mut Command) {
        command.0.extend_from_slice(&self.0);
    }
}

impl<A: Arg> Arg for Option<A> {
    fn append_to(&self, command: &mut Command) {
        if let Some(arg) = self {
            arg.append_to(command);
        }
    }
}

impl<A: Arg + ?Sized> Arg for &A {
    fn append_to(&self, command: &mut Command) {
        (**self).append_to(command);
    }
}
