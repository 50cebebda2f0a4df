//! A cursor over a command's arguments.

use std::ops::RangeInclusive;

use super::{Error, Result};
use crate::base::number::{parse_f64, parse_i64};

/// A word in upper case, to match against byte strings. One too long for any keyword is empty.
pub struct Keyword([u8; 24], usize);

impl Keyword {
    #[inline]
    pub fn new(word: &[u8]) -> Keyword {
        let mut upper = [0; 24];
        let word = if word.len() > upper.len() { &[] } else { word };
        upper.iter_mut().zip(word).for_each(|(to, from)| *to = from.to_ascii_uppercase());
        Keyword(upper, word.len())
    }

    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        &self.0[..self.1]
    }
}

#[inline]
pub fn int(word: &[u8]) -> Result<i64> {
    parse_i64(word).ok_or(Error::NOT_INTEGER)
}

#[inline]
pub fn float(word: &[u8]) -> Result<f64> {
    parse_f64(word).ok_or(Error::NOT_FLOAT)
}

/// A handler gets it just past the command's name, with the row's arity already checked. Asking
/// for a word that is not there is a syntax error.
#[derive(Clone, Copy)]
pub struct Args<'a> {
    all: &'a [&'a [u8]],
    rest: &'a [&'a [u8]],
}

impl<'a> Args<'a> {
    #[inline]
    pub fn new(all: &'a [&'a [u8]], name_words: usize) -> Args<'a> {
        Args { all, rest: &all[name_words..] }
    }

    /// The whole command, name included.
    #[inline]
    pub fn all(&self) -> &'a [&'a [u8]] {
        self.all
    }

    /// The words not yet taken.
    #[inline]
    pub fn rest(&self) -> &'a [&'a [u8]] {
        self.rest
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.rest.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    #[inline]
    pub fn peek(&self) -> Option<&'a [u8]> {
        self.rest.first().copied()
    }

    #[inline]
    pub fn optional(&mut self) -> Option<&'a [u8]> {
        self.rest.split_off_first().copied()
    }

    #[inline]
    pub fn word(&mut self) -> Result<&'a [u8]> {
        self.optional().ok_or(Error::SYNTAX)
    }

    #[inline]
    pub fn words(&mut self, count: usize) -> Result<&'a [&'a [u8]]> {
        self.rest.split_off(..count).ok_or(Error::SYNTAX)
    }

    /// Takes the next word if it is `keyword`, in any letter case.
    #[inline]
    pub fn take(&mut self, keyword: &str) -> bool {
        let found = self.peek().is_some_and(|word| word.eq_ignore_ascii_case(keyword.as_bytes()));
        if found {
            self.optional();
        }
        found
    }

    /// The next word, for `while let Some(option) = args.keyword() { match option.as_bytes() .. }`.
    #[inline]
    pub fn keyword(&mut self) -> Option<Keyword> {
        self.optional().map(Keyword::new)
    }

    /// What the next word stands for; a syntax error if it is none of `choices`.
    #[inline]
    pub fn one_of<T: Copy>(&mut self, choices: &[(&str, T)]) -> Result<T> {
        choices
            .iter()
            .find(|choice| self.take(choice.0))
            .map(|choice| choice.1)
            .ok_or(Error::SYNTAX)
    }

    #[inline]
    pub fn int(&mut self) -> Result<i64> {
        int(self.word()?)
    }

    /// An integer in `range`; anything else is `error`.
    #[inline]
    pub fn int_or(&mut self, range: RangeInclusive<i64>, error: Error) -> Result<i64> {
        parse_i64(self.word()?).filter(|number| range.contains(number)).ok_or(error)
    }

    /// An integer in `range`, with Redis's general errors.
    pub fn int_in(&mut self, range: RangeInclusive<i64>) -> Result<i64> {
        let (number, min, max) = (self.int()?, range.start(), range.end());
        if !range.contains(&number) {
            return Err(
                format!("ERR value is out of range, value must between {min} and {max}").into()
            );
        }
        Ok(number)
    }

    /// A count of zero or more.
    #[inline]
    pub fn count(&mut self) -> Result<usize> {
        Ok(self.int_or(0..=i64::MAX, Error::NOT_POSITIVE)? as usize)
    }

    #[inline]
    pub fn float(&mut self) -> Result<f64> {
        float(self.word()?)
    }

    /// A syntax error if any word is left.
    #[inline]
    pub fn finish(&self) -> Result {
        if self.is_empty() { Ok(()) } else { Err(Error::SYNTAX) }
    }
}
