//! The kinds of value that settings hold, and how each is read and shown.

use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use crate::base::number::parse_i64;

pub trait Kind<T> {
    const SHAPE: Shape = Shape::Word;

    /// Reads the words of a directive: exactly one, unless this is a list. `old` is the value
    /// being replaced, for kinds that change a part of it.
    fn parse(&self, words: &[Vec<u8>], old: &T) -> Result<T, String>;

    fn render(&self, value: &T) -> Vec<u8>;

    /// The directives that give this value in a file.
    fn lines(&self, value: &T) -> Lines {
        let text = self.render(value);
        vec![if Self::SHAPE == Shape::Word { vec![text] } else { spaced(&text) }]
    }
}

pub fn spaced(text: &[u8]) -> Vec<Vec<u8>> {
    text.split(|&byte| byte == b' ').map(Vec::from).collect()
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Word,
    List,
    /// A list that each further directive adds to, and that an empty one clears.
    Growing,
    /// A growing list of whole lines. They hold passwords and secret names, so CONFIG GET leaves
    /// them out.
    Repeated,
}

pub const fn shape<T, K: Kind<T>>(_: &K) -> Shape {
    K::SHAPE
}

pub struct YesNo;

impl Kind<bool> for YesNo {
    fn parse(&self, words: &[Vec<u8>], old: &bool) -> Result<bool, String> {
        let parsed = OneOf(&[("yes", true), ("no", false)]).parse(words, old);
        parsed.map_err(|_| "argument must be 'yes' or 'no'".into())
    }

    fn render(&self, value: &bool) -> Vec<u8> {
        if *value { "yes" } else { "no" }.into()
    }
}

fn within<T: TryFrom<i64>>(number: i64, min: i64, max: i64) -> Result<T, String> {
    let fitting = T::try_from(number).ok().filter(|_| (min..=max).contains(&number));
    fitting.ok_or_else(|| format!("argument must be between {min} and {max} inclusive"))
}

/// An integer from the first bound to the second.
pub struct Integer(pub i64, pub i64);

impl<T: TryFrom<i64> + ToString> Kind<T> for Integer {
    fn parse(&self, words: &[Vec<u8>], _: &T) -> Result<T, String> {
        let number = parse_i64(&words[0]).ok_or("argument couldn't be parsed into an integer")?;
        within(number, self.0, self.1)
    }

    fn render(&self, value: &T) -> Vec<u8> {
        value.to_string().into()
    }
}

/// A size between two bounds, in bytes or with a unit: `k` is 1000 and `kb` is 1024.
pub struct Size(pub i64, pub i64);

pub fn parse_size(word: &[u8]) -> Option<i64> {
    let (digits, unit) = word.split_at(word.iter().take_while(|b| b.is_ascii_digit()).count());
    let unit = match &unit.to_ascii_lowercase()[..] {
        b"" | b"b" => 1,
        b"k" => 1_000,
        b"m" => 1_000_000,
        b"g" => 1_000_000_000,
        b"kb" => 1 << 10,
        b"mb" => 1 << 20,
        b"gb" => 1 << 30,
        _ => return None,
    };
    str::from_utf8(digits).ok()?.parse::<i64>().ok()?.checked_mul(unit)
}

impl Kind<usize> for Size {
    fn parse(&self, words: &[Vec<u8>], _: &usize) -> Result<usize, String> {
        within(parse_size(&words[0]).ok_or("argument must be a memory value")?, self.0, self.1)
    }

    fn render(&self, value: &usize) -> Vec<u8> {
        value.to_string().into()
    }
}

pub struct OneOf<T: 'static>(pub &'static [(&'static str, T)]);

impl<T: Copy + PartialEq> Kind<T> for OneOf<T> {
    fn parse(&self, words: &[Vec<u8>], _: &T) -> Result<T, String> {
        let choice = self.0.iter().find(|(name, _)| words[0].eq_ignore_ascii_case(name.as_bytes()));
        choice.map(|choice| choice.1).ok_or_else(|| {
            let names: Vec<_> = self.0.iter().map(|choice| choice.0).collect();
            format!("argument(s) must be one of the following: {}", names.join(", "))
        })
    }

    fn render(&self, value: &T) -> Vec<u8> {
        self.0.iter().find(|choice| choice.1 == *value).map_or("", |choice| choice.0).into()
    }
}

/// Any bytes, or a path.
pub struct Text;

impl Kind<Vec<u8>> for Text {
    fn parse(&self, words: &[Vec<u8>], _: &Vec<u8>) -> Result<Vec<u8>, String> {
        Ok(words[0].clone())
    }

    fn render(&self, value: &Vec<u8>) -> Vec<u8> {
        value.clone()
    }
}

impl Kind<PathBuf> for Text {
    fn parse(&self, words: &[Vec<u8>], _: &PathBuf) -> Result<PathBuf, String> {
        Ok(std::ffi::OsString::from_vec(words[0].clone()).into())
    }

    fn render(&self, value: &PathBuf) -> Vec<u8> {
        value.as_os_str().as_bytes().into()
    }
}

/// File permissions.
pub struct Octal;

impl Kind<u32> for Octal {
    fn parse(&self, words: &[Vec<u8>], _: &u32) -> Result<u32, String> {
        let mode =
            str::from_utf8(&words[0]).ok().and_then(|text| u32::from_str_radix(text, 8).ok());
        mode.filter(|&mode| mode <= 0o777)
            .ok_or("argument must be an octal number up to 777".into())
    }

    fn render(&self, value: &u32) -> Vec<u8> {
        format!("{value:o}").into()
    }
}

/// The name of a file, with no directory.
pub struct FileName;

impl Kind<PathBuf> for FileName {
    fn parse(&self, words: &[Vec<u8>], old: &PathBuf) -> Result<PathBuf, String> {
        let path = Text.parse(words, old)?;
        let is_bare = path.file_name() == Some(path.as_os_str());
        if is_bare { Ok(path) } else { Err("argument must be a file name, not a path".into()) }
    }

    fn render(&self, value: &PathBuf) -> Vec<u8> {
        Text.render(value)
    }
}

/// The words of each use of a directive that may be given many times.
pub type Lines = Vec<Vec<Vec<u8>>>;

pub struct EachLine;

impl Kind<Lines> for EachLine {
    const SHAPE: Shape = Shape::Repeated;

    fn parse(&self, words: &[Vec<u8>], old: &Lines) -> Result<Lines, String> {
        Ok(if words.is_empty() { Vec::new() } else { [&old[..], &[words.to_vec()]].concat() })
    }

    fn render(&self, _: &Lines) -> Vec<u8> {
        Vec::new()
    }

    fn lines(&self, value: &Lines) -> Lines {
        value.clone()
    }
}

/// As [`EachLine`], with two words in each line.
pub struct EachPair;

impl Kind<Lines> for EachPair {
    const SHAPE: Shape = Shape::Repeated;

    fn parse(&self, words: &[Vec<u8>], old: &Lines) -> Result<Lines, String> {
        match words {
            [] | [_, _] => EachLine.parse(words, old),
            _ => Err(super::WRONG_COUNT.into()),
        }
    }

    fn render(&self, value: &Lines) -> Vec<u8> {
        EachLine.render(value)
    }

    fn lines(&self, value: &Lines) -> Lines {
        EachLine.lines(value)
    }
}

pub struct WordList;

impl Kind<Vec<String>> for WordList {
    const SHAPE: Shape = Shape::List;

    fn parse(&self, words: &[Vec<u8>], _: &Vec<String>) -> Result<Vec<String>, String> {
        let is_plain = |word: &String| !word.is_empty() && !word.contains([' ', '#', '"', '\'']);
        let text = |word: &Vec<u8>| String::from_utf8(word.clone()).ok().filter(is_plain);
        words.iter().map(text).collect::<Option<_>>().ok_or("arguments must be plain words".into())
    }

    fn render(&self, value: &Vec<String>) -> Vec<u8> {
        value.join(" ").into()
    }
}
