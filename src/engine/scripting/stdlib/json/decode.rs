//! `cjson.decode`

use std::borrow::Cow;

use super::{ESCAPES, MAX_DEPTH, Settings, expect_one_argument};
use crate::base::number::parse_f64_lenient;
use crate::engine::Engine;
use crate::engine::scripting::lua::{Outcome, Raise, Stack, Value};
use crate::engine::scripting::sandbox;

pub fn decode(stack: &mut Stack, engine: &mut Engine) -> Outcome {
    expect_one_argument(stack)?;
    stack.with_string(1, |stack, text| {
        if matches!(text, [0, _, ..] | [_, 0, ..]) {
            return Err(Raise::message("JSON parser does not support UTF-16 or UTF-32"));
        }
        let mut decoder = Decoder { settings: engine.scripts.run.json, text, start: 0, at: 0 };
        let first = decoder.token();
        decoder.value(stack, first, 0)?;
        match decoder.token() {
            Token::End => Ok(1),
            other => Err(decoder.unexpected(&other, "the end")),
        }
    })
}

enum Token<'a> {
    /// One of `{}[]:,`.
    Mark(u8),
    String(Cow<'a, [u8]>),
    Scalar(Value<'static>),
    End,
    Invalid(&'static str),
}

struct Decoder<'a> {
    settings: Settings,
    text: &'a [u8],
    /// Where the latest token starts, or where it went wrong.
    start: usize,
    at: usize,
}

impl<'a> Decoder<'a> {
    /// Scripts match on these texts, so tokens have the names that they have in Redis.
    #[cold]
    fn unexpected(&self, token: &Token, expected: &str) -> Raise {
        let found = match token {
            Token::Mark(b'{') => "T_OBJ_BEGIN",
            Token::Mark(b'}') => "T_OBJ_END",
            Token::Mark(b'[') => "T_ARR_BEGIN",
            Token::Mark(b']') => "T_ARR_END",
            Token::Mark(b':') => "T_COLON",
            Token::Mark(_) => "T_COMMA",
            Token::String(_) => "T_STRING",
            Token::Scalar(Value::Number(_)) => "T_NUMBER",
            Token::Scalar(Value::Null) => "T_NULL",
            Token::Scalar(_) => "T_BOOLEAN",
            Token::End => "T_END",
            Token::Invalid(reason) => reason,
        };
        Raise::message(format!(
            "Expected {expected} but found {found} at character {}",
            self.start + 1
        ))
    }

    fn value(&mut self, stack: &mut Stack, token: Token, depth: i32) -> Outcome<()> {
        match token {
            Token::String(bytes) => stack.push_bytes(&bytes),
            Token::Scalar(value) => stack.push(value),
            Token::Mark(mark @ (b'{' | b'[')) => return self.table(stack, mark == b'[', depth + 1),
            other => return Err(self.unexpected(&other, "value")),
        }
        Ok(())
    }

    fn table(&mut self, stack: &mut Stack, is_array: bool, depth: i32) -> Outcome<()> {
        if depth > self.settings.decode_depth.min(MAX_DEPTH) || !stack.reserve(3) {
            let text =
                format!("Found too many nested data structures ({depth}) at character {}", self.at);
            return Err(Raise::message(text));
        }
        let (closing, expected) =
            if is_array { (b']', "comma or array end") } else { (b'}', "comma or object end") };
        let table = stack.push_table(0, 0);
        if is_array && self.settings.marks_arrays {
            stack.push_slot(sandbox::JSON_ARRAY);
            stack.set_metatable(table);
        }
        let mut token = self.token();
        if matches!(token, Token::Mark(mark) if mark == closing) {
            return Ok(());
        }
        for count in 1.. {
            stack.check_memory(0, count)?;
            if is_array {
                self.value(stack, token, depth)?;
                stack.set_item(table, count);
            } else {
                let first = self.key(stack, token)?;
                self.value(stack, first, depth)?;
                stack.set(table);
            }
            token = match self.token() {
                Token::Mark(b',') => self.token(),
                Token::Mark(mark) if mark == closing => break,
                other => return Err(self.unexpected(&other, expected)),
            };
        }
        Ok(())
    }

    /// Pushes a key, and returns the first token of its value.
    fn key(&mut self, stack: &mut Stack, token: Token) -> Outcome<Token<'a>> {
        let Token::String(key) = token else {
            return Err(self.unexpected(&token, "object key string"));
        };
        stack.push_bytes(&key);
        match self.token() {
            Token::Mark(b':') => Ok(self.token()),
            other => Err(self.unexpected(&other, "colon")),
        }
    }

    fn token(&mut self) -> Token<'a> {
        self.at += self.text[self.at..].iter().take_while(|b| b" \t\n\r".contains(b)).count();
        self.start = self.at;
        let (len, token) = match self.text[self.at..] {
            [] | [0, ..] => (0, Token::End),
            [mark @ (b'{' | b'}' | b'[' | b']' | b':' | b','), ..] => (1, Token::Mark(mark)),
            [b'"', ..] => return self.string().map_or_else(Token::Invalid, Token::String),
            [b't', b'r', b'u', b'e', ..] => (4, Token::Scalar(Value::Boolean(true))),
            [b'f', b'a', b'l', b's', b'e', ..] => (5, Token::Scalar(Value::Boolean(false))),
            [b'n', b'u', b'l', b'l', ..] => (4, Token::Scalar(Value::Null)),
            [b'-' | b'+' | b'0'..=b'9' | b'i' | b'I' | b'n' | b'N', ..] => self.number(),
            _ => (0, Token::Invalid("invalid token")),
        };
        self.at += len;
        token
    }

    /// Unless a setting forbids it, this takes what C's `strtod` does.
    fn number(&self) -> (usize, Token<'a>) {
        let rest = &self.text[self.at..];
        let unsigned = rest.strip_prefix(b"-").unwrap_or(rest);
        let is_standard = !matches!(
            unsigned,
            [b'+' | b'i' | b'I' | b'n' | b'N', ..] | [b'0', b'x' | b'X' | b'0'..=b'9', ..]
        );
        let parsed = if matches!(unsigned, [b'0', b'x' | b'X', ..]) {
            let in_number = |byte: &&u8| byte.is_ascii_hexdigit() || b"xXpP.+-".contains(byte);
            let len = rest.iter().take_while(in_number).count();
            parse_f64_lenient(&rest[..len]).map(|number| (number, len))
        } else {
            fast_float2::parse_partial(rest).ok()
        };
        match parsed.filter(|_| is_standard || self.settings.decodes_invalid) {
            Some((number, len)) => (len, Token::Scalar(Value::Number(number))),
            None if !rest[0].is_ascii_alphabetic() => (0, Token::Invalid("invalid number")),
            None => (0, Token::Invalid("invalid token")),
        }
    }

    fn string(&mut self) -> Result<Cow<'a, [u8]>, &'static str> {
        let (opening, mut unescaped) = (self.start, Vec::new());
        self.at += 1;
        loop {
            let rest = &self.text[self.at..];
            let (plain, rest) =
                rest.split_at(memchr::memchr3(b'"', b'\\', 0, rest).unwrap_or(rest.len()));
            self.at += plain.len();
            if rest.starts_with(b"\"") && unescaped.is_empty() {
                self.at += 1;
                return Ok(plain.into());
            }
            unescaped.extend_from_slice(plain);
            self.start = self.at;
            self.at += match rest {
                [b'"', ..] => {
                    (self.start, self.at) = (opening, self.at + 1);
                    return Ok(unescaped.into());
                }
                [b'\\', b'u', ..] => {
                    let letter = unicode_escape(rest).ok_or("invalid unicode escape code")?;
                    unescaped.extend(letter.encode_utf8(&mut [0; 4]).bytes());
                    letter.len_utf16() * r"\u0000".len()
                }
                [b'\\', after @ ..] => {
                    let escape = ESCAPES.iter().find(|(letter, _)| after.first() == Some(letter));
                    unescaped.push(escape.ok_or("invalid escape code")?.1);
                    2
                }
                _ => return Err("unexpected end of string"),
            };
        }
    }
}

/// The character that one `\uXXXX` stands for, or a surrogate pair of them.
fn unicode_escape(text: &[u8]) -> Option<char> {
    let units = text.as_chunks::<6>().0.iter().map_while(|escape| {
        let mut unit = [0; 2];
        hex::decode_to_slice(escape.strip_prefix(br"\u")?, &mut unit).ok()?;
        Some(u16::from_be_bytes(unit))
    });
    char::decode_utf16(units).next()?.ok()
}
