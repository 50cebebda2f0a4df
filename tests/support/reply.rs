//! Replies, read and shown without loss: equal replies, or equal renderings, mean equal bytes.
//!
//! redis-protocol's decoders do not serve here, as they forget the order of maps, the digits of
//! doubles and which of RESP2's two nulls was sent.
//!
//! | Reply | Rendering |
//! | --- | --- |
//! | status, error | `+OK`, `-ERR syntax error` (quoted if a list would be ambiguous) |
//! | integer, double, big number, boolean | `7`, `double(1.5)`, `big(7)`, `true` |
//! | bulk string, verbatim string | `'a\x00'`, `='txt:a'` |
//! | null bulk string, null array, RESP3's null | `nil`, `nil[]`, `null` |
//! | array, set, push, map | `[1, 2]`, `~[1, 2]`, `>[1, 2]`, `{'a': 1}` |

use std::fmt;
use std::io::{self, BufRead, Read};

use super::text::{escape, quote};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reply {
    Status(Vec<u8>),
    Error(Vec<u8>),
    Int(i64),
    Double(String),
    Big(String),
    Bool(bool),
    Bulk(Vec<u8>),
    Verbatim(Vec<u8>),
    NilBulk,
    NilArray,
    Null,
    Array(Vec<Reply>),
    Set(Vec<Reply>),
    Push(Vec<Reply>),
    /// Keys and values in turn.
    Map(Vec<Reply>),
    /// What a [`Mark`](super::Mark) leaves in place of a value that may vary.
    Any(&'static str),
}

impl Reply {
    /// Reads one reply, and refuses any spelling but the canonical one.
    pub fn read(input: &mut impl BufRead) -> io::Result<Self> {
        let mut line = Vec::new();
        if input.read_until(b'\n', &mut line)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let malformed = || io::Error::other(format!("malformed reply at {}", quote(&line)));
        let [kind, body @ .., b'\r', b'\n'] = &line[..] else { return Err(malformed()) };
        let text = String::from_utf8_lossy(body);
        let int = text.parse::<i64>().ok().filter(|int| int.to_string() == text);
        let len = || int.and_then(|int| usize::try_from(int).ok()).ok_or_else(malformed);
        Ok(match (kind, body) {
            (b'+', _) => Self::Status(body.to_vec()),
            (b'-', _) => Self::Error(body.to_vec()),
            (b':', _) => Self::Int(int.ok_or_else(malformed)?),
            (b',', _) => Self::Double(text.to_string()),
            (b'(', _) => Self::Big(text.to_string()),
            (b'#', b"t" | b"f") => Self::Bool(body == b"t"),
            (b'$', b"-1") => Self::NilBulk,
            (b'*', b"-1") => Self::NilArray,
            (b'_', b"") => Self::Null,
            (b'$', _) => Self::Bulk(read_payload(input, len()?)?),
            (b'=', _) => Self::Verbatim(read_payload(input, len()?)?),
            (b'*', _) => Self::Array(read_items(input, len()?)?),
            (b'~', _) => Self::Set(read_items(input, len()?)?),
            (b'>', _) => Self::Push(read_items(input, len()?)?),
            (b'%', _) => Self::Map(read_items(input, 2 * len()?)?),
            _ => return Err(malformed()),
        })
    }

    pub fn is_error(&self) -> bool {
        matches!(self, Self::Error(_))
    }

    /// Whether this is any of the three nulls.
    pub fn is_nil(&self) -> bool {
        matches!(self, Self::NilBulk | Self::NilArray | Self::Null)
    }

    /// The value of an integer, a double, or a string that spells a number.
    pub fn number(&self) -> Option<f64> {
        match self {
            Self::Int(int) => Some(*int as f64),
            Self::Double(_) | Self::Bulk(_) => self.text().parse().ok(),
            _ => None,
        }
    }

    #[track_caller]
    pub fn int(&self) -> i64 {
        let Self::Int(int) = self else { panic!("not an integer: {self}") };
        *int
    }

    #[track_caller]
    pub fn float(&self) -> f64 {
        let Some(number) = self.number() else { panic!("not a number: {self}") };
        number
    }

    #[track_caller]
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Status(bytes) | Self::Error(bytes) | Self::Bulk(bytes) => bytes,
            Self::Verbatim(bytes) => &bytes["txt:".len()..],
            Self::Double(text) | Self::Big(text) => text.as_bytes(),
            _ => panic!("not a string: {self}"),
        }
    }

    #[track_caller]
    pub fn text(&self) -> String {
        String::from_utf8_lossy(self.bytes()).into_owned()
    }

    /// The elements of any aggregate. Those of a map are its keys and values in turn.
    pub fn as_items(&self) -> Option<&[Self]> {
        match self {
            Self::Array(items) | Self::Set(items) | Self::Push(items) | Self::Map(items) => {
                Some(items)
            }
            _ => None,
        }
    }

    pub(super) fn as_items_mut(&mut self) -> Option<&mut [Self]> {
        match self {
            Self::Array(items) | Self::Set(items) | Self::Push(items) | Self::Map(items) => {
                Some(items)
            }
            _ => None,
        }
    }

    #[track_caller]
    pub fn items(&self) -> &[Self] {
        let Some(items) = self.as_items() else { panic!("not an aggregate: {self}") };
        items
    }

    /// The elements of an aggregate of strings.
    #[track_caller]
    pub fn texts(&self) -> Vec<String> {
        self.items().iter().map(Self::text).collect()
    }

    /// The value of `name` in a map, or in the flat array that RESP2 has for one.
    #[track_caller]
    pub fn field(&self, name: &str) -> &Self {
        let pair = self.items().chunks(2).find(|pair| pair[0].bytes() == name.as_bytes());
        let Some([_, value]) = pair else { panic!("no field {name} in {self}") };
        value
    }

    fn render_nested(&self) -> String {
        let is_ambiguous = |text: &[u8]| text.iter().any(|byte| b",:]}".contains(byte));
        match self {
            Self::Status(text) if is_ambiguous(text) => format!("+{}", quote(text)),
            Self::Error(text) if is_ambiguous(text) => format!("-{}", quote(text)),
            _ => self.to_string(),
        }
    }
}

fn read_payload(input: &mut impl BufRead, len: usize) -> io::Result<Vec<u8>> {
    let mut payload = Vec::new();
    input.take(len as u64 + 2).read_to_end(&mut payload)?;
    if payload.get(len..) != Some(b"\r\n") {
        return Err(io::Error::other(format!("a string is not the {len} bytes it declares")));
    }
    payload.truncate(len);
    Ok(payload)
}

fn read_items(input: &mut impl BufRead, count: usize) -> io::Result<Vec<Reply>> {
    (0..count).map(|_| Reply::read(input)).collect()
}

impl fmt::Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let join = |items: &[Self], separator| {
            items.iter().map(Self::render_nested).collect::<Vec<_>>().join(separator)
        };
        match self {
            Self::Status(text) => write!(f, "+{}", escape(text)),
            Self::Error(text) => write!(f, "-{}", escape(text)),
            Self::Int(int) => write!(f, "{int}"),
            Self::Double(text) => write!(f, "double({text})"),
            Self::Big(text) => write!(f, "big({text})"),
            Self::Bool(value) => write!(f, "{value}"),
            Self::Bulk(bytes) => write!(f, "{}", quote(bytes)),
            Self::Verbatim(bytes) => write!(f, "={}", quote(bytes)),
            Self::NilBulk => write!(f, "nil"),
            Self::NilArray => write!(f, "nil[]"),
            Self::Null => write!(f, "null"),
            Self::Array(items) => write!(f, "[{}]", join(items, ", ")),
            Self::Set(items) => write!(f, "~[{}]", join(items, ", ")),
            Self::Push(items) => write!(f, ">[{}]", join(items, ", ")),
            Self::Map(items) => {
                let pairs: Vec<_> = items.chunks(2).map(|pair| join(pair, ": ")).collect();
                write!(f, "{{{}}}", pairs.join(", "))
            }
            Self::Any(kind) => write!(f, "<{kind}>"),
        }
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl PartialEq<&str> for Reply {
    fn eq(&self, rendering: &&str) -> bool {
        self.to_string().as_str() == *rendering
    }
}

impl std::ops::Index<usize> for Reply {
    type Output = Self;

    #[track_caller]
    fn index(&self, index: usize) -> &Self {
        &self.items()[index]
    }
}
