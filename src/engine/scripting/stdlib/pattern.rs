//! Lua's patterns.
//!
//! A match can take exponential time. Lua's own matcher cannot be interrupted, and recurses until
//! the thread's stack overflows. This one keeps its choices in a list and reports as it works.

use std::ops::Range;

use smallvec::SmallVec;

use crate::engine::scripting::lua::{Outcome, Raise};

const MAX_CAPTURES: usize = 32;

/// How many repetitions in one match may still have other lengths to try.
const MAX_CHOICES: usize = 100_000;

const STEPS_PER_PAUSE: usize = 1 << 16;

/// Is called every so often, and may end the search.
pub type Pause<'a> = &'a mut dyn FnMut() -> Outcome<()>;

#[derive(Clone)]
pub enum Capture {
    Text(Range<usize>),
    Position(usize),
}

/// A repetition that may be tried again with another length.
struct Choice<'a> {
    /// What follows it in the pattern, and where in the subject that was last tried.
    rest: &'a [u8],
    at: usize,
    way: Way<'a>,
    captures: usize,
    open: u32,
}

enum Way<'a> {
    /// Down to this end.
    Shorter(usize),
    /// By one more of this class.
    Longer(&'a [u8]),
}

pub struct Matcher<'a> {
    pub subject: &'a [u8],
    pattern: &'a [u8],
    /// The rest of the pattern, and the place in the subject that it is to match at.
    rest: &'a [u8],
    at: usize,
    captures: SmallVec<Capture, 4>,
    /// A bit for each capture that has yet to be closed.
    open: u32,
    choices: SmallVec<Choice<'a>, 4>,
    steps: usize,
}

impl<'a> Matcher<'a> {
    /// In Lua 5.1 a zero byte ends a pattern.
    pub fn new(subject: &'a [u8], pattern: &'a [u8]) -> Matcher<'a> {
        let pattern = &pattern[..memchr::memchr(0, pattern).unwrap_or(pattern.len())];
        let (captures, choices) = (SmallVec::new(), SmallVec::new());
        Matcher { subject, pattern, rest: pattern, at: 0, captures, open: 0, choices, steps: 0 }
    }

    /// The first match that starts at one of `starts`.
    pub fn find(&mut self, starts: Range<usize>, pause: Pause) -> Outcome<Option<Range<usize>>> {
        for start in starts {
            (self.rest, self.at, self.open) = (self.pattern, start, 0);
            self.captures.clear();
            self.choices.clear();
            loop {
                if self.rest.is_empty() {
                    return Ok(Some(start..self.at));
                }
                if !self.advance(pause)? && !self.backtrack() {
                    break;
                }
            }
        }
        Ok(None)
    }

    pub fn capture_count(&self) -> usize {
        self.captures.len()
    }

    /// The whole match stands in for the first capture if the pattern has none.
    pub fn result_count(&self) -> usize {
        self.captures.len().max(1)
    }

    /// A capture of the latest match.
    pub fn capture(&self, index: usize, whole: &Range<usize>) -> Outcome<Capture> {
        match self.captures.get(index) {
            Some(_) if self.open >> index & 1 == 1 => Err(Raise::message("unfinished capture")),
            Some(capture) => Ok(capture.clone()),
            None if index == 0 => Ok(Capture::Text(whole.clone())),
            None => Err(Raise::message("invalid capture index")),
        }
    }

    #[inline]
    fn count_steps(&mut self, steps: usize, pause: Pause) -> Outcome<()> {
        self.steps += steps;
        if self.steps >= STEPS_PER_PAUSE {
            self.steps = 0;
            pause()?;
        }
        Ok(())
    }

    /// Matches the next item of the pattern, and says whether it could.
    #[inline]
    fn advance(&mut self, pause: Pause) -> Outcome<bool> {
        let ahead = &self.subject[self.at..];
        // The rest of the pattern, the bytes matched, and the work that it took.
        let (rest, len, steps) = match self.rest {
            [b'(', b')', rest @ ..] => (rest, self.begin(Capture::Position(self.at))?, 1),
            [b'(', rest @ ..] => (rest, self.begin(Capture::Text(self.at..self.at))?, 1),
            [b')', rest @ ..] => (rest, self.close()?, 1),
            [b'$'] => (&[][..], ahead.is_empty().then_some(0), 1),
            [b'%', b'b', opening, closing, rest @ ..] => {
                let len = balanced_len(ahead, *opening, *closing);
                let scanned = if ahead.starts_with(&[*opening]) { ahead.len() } else { 1 };
                (rest, len, len.unwrap_or(scanned))
            }
            [b'%', b'b', ..] => return Err(Raise::message("unbalanced pattern")),
            [b'%', b'f', rest @ ..] => {
                if !rest.starts_with(b"[") {
                    return Err(Raise::message("missing '[' after '%f' in pattern"));
                }
                let (set, rest) = split_class(rest)?;
                let before = *self.subject[..self.at].last().unwrap_or(&0);
                let enters = !is_in(set, before) && is_in(set, *ahead.first().unwrap_or(&0));
                (rest, enters.then_some(0), set.len())
            }
            [b'%', digit @ b'0'..=b'9', rest @ ..] => {
                let earlier = self.closed_text(usize::from(digit.wrapping_sub(b'1')))?;
                let len = earlier.filter(|text| ahead.starts_with(text)).map(<[u8]>::len);
                (rest, len, 1 + earlier.map_or(0, <[u8]>::len))
            }
            _ => return self.repeat(pause),
        };
        self.count_steps(steps, pause)?;
        (self.rest, self.at) = (rest, self.at + len.unwrap_or(0));
        Ok(len.is_some())
    }

    fn begin(&mut self, capture: Capture) -> Outcome<Option<usize>> {
        if self.captures.len() == MAX_CAPTURES {
            return Err(Raise::message("too many captures"));
        }
        self.open |= u32::from(matches!(capture, Capture::Text(_))) << self.captures.len();
        self.captures.push(capture);
        Ok(Some(0))
    }

    fn close(&mut self) -> Outcome<Option<usize>> {
        let latest =
            self.open.checked_ilog2().ok_or_else(|| Raise::message("invalid pattern capture"))?;
        self.open ^= 1 << latest;
        if let Capture::Text(range) = &mut self.captures[latest as usize] {
            range.end = self.at;
        }
        Ok(Some(0))
    }

    /// What a back reference stands for. One to a position matches nothing.
    fn closed_text(&self, index: usize) -> Outcome<Option<&'a [u8]>> {
        match self.captures.get(index).filter(|_| self.open >> index & 1 == 0) {
            Some(Capture::Text(range)) => Ok(Some(&self.subject[range.clone()])),
            Some(Capture::Position(_)) => Ok(None),
            None => Err(Raise::message("invalid capture index")),
        }
    }

    /// Matches a class as often as the suffix after it allows.
    #[inline]
    fn repeat(&mut self, pause: Pause) -> Outcome<bool> {
        let ((class, rest), start) = (split_class(self.rest)?, self.at);
        let (least, most, suffix_len) = match rest.first() {
            Some(b'?') => (0, 1, 1),
            Some(b'*') => (0, usize::MAX, 1),
            Some(b'+') => (1, usize::MAX, 1),
            Some(b'-') => (0, 0, 1),
            _ => (1, 1, 0),
        };
        self.rest = &rest[suffix_len..];
        loop {
            self.count_steps(class.len(), pause)?;
            if self.at - start == most || !self.accepts(class, self.at) {
                break;
            }
            self.at += 1;
        }
        if most == 0 || self.at > start + least {
            if self.choices.len() == MAX_CHOICES {
                return Err(Raise::message("pattern too complex"));
            }
            let way = if most == 0 { Way::Longer(class) } else { Way::Shorter(start + least) };
            let (captures, open) = (self.captures.len(), self.open);
            self.choices.push(Choice { rest: self.rest, at: self.at, way, captures, open });
        }
        Ok(self.at >= start + least)
    }

    #[inline]
    fn accepts(&self, class: &[u8], at: usize) -> bool {
        self.subject.get(at).is_some_and(|&byte| is_in(class, byte))
    }

    /// Goes back to the latest repetition that has another length to try, if there is one.
    #[inline]
    fn backtrack(&mut self) -> bool {
        while let Some(mut choice) = self.choices.pop() {
            match choice.way {
                Way::Shorter(least) if choice.at > least => choice.at -= 1,
                Way::Longer(class) if self.accepts(class, choice.at) => {
                    self.steps += class.len();
                    choice.at += 1;
                }
                _ => continue,
            }
            (self.rest, self.at, self.open) = (choice.rest, choice.at, choice.open);
            self.captures.truncate(choice.captures);
            self.choices.push(choice);
            return true;
        }
        false
    }
}

fn balanced_len(text: &[u8], opening: u8, closing: u8) -> Option<usize> {
    let mut depth = 1usize;
    let last = text.strip_prefix(&[opening])?.iter().position(|&byte| {
        depth = if byte == closing { depth - 1 } else { depth + usize::from(byte == opening) };
        depth == 0
    });
    last.map(|last| last + 2)
}

/// Splits off the item at the start of a pattern that stands for one byte.
#[inline]
fn split_class(pattern: &[u8]) -> Outcome<(&[u8], &[u8])> {
    let len = match pattern {
        [b'%'] => return Err(Raise::message("malformed pattern (ends with '%')")),
        [b'%', ..] => 2,
        [b'[', ..] => {
            // The first member may be a closing bracket.
            let mut at = 1 + usize::from(pattern.get(1) == Some(&b'^'));
            loop {
                at += 1 + usize::from(pattern.get(at) == Some(&b'%'));
                match pattern.get(at) {
                    Some(b']') => break at + 1,
                    Some(_) => {}
                    None => return Err(Raise::message("malformed pattern (missing ']')")),
                }
            }
        }
        _ => 1,
    };
    Ok(pattern.split_at(len))
}

#[inline]
fn is_in(class: &[u8], byte: u8) -> bool {
    match *class {
        [single] => single == b'.' || single == byte,
        [b'%', letter] => is_of_kind(letter, byte),
        [b'[', b'^', ref members @ .., _] => !is_member(members, byte),
        _ => is_member(&class[1..class.len() - 1], byte),
    }
}

fn is_member(mut members: &[u8], byte: u8) -> bool {
    loop {
        let (is_found, rest) = match *members {
            [] => return false,
            [b'%', letter, ref rest @ ..] => (is_of_kind(letter, byte), rest),
            // A range has taken the escape's first byte, and this one takes the bracket.
            [b'%'] => return byte == b']',
            [first, b'-', last, ref rest @ ..] => ((first..=last).contains(&byte), rest),
            [single, ref rest @ ..] => (single == byte, rest),
        };
        if is_found {
            return true;
        }
        members = rest;
    }
}

/// A capital letter stands for the opposite kind, and any other byte for itself.
#[inline]
fn is_of_kind(letter: u8, byte: u8) -> bool {
    let is = match letter.to_ascii_lowercase() {
        b'a' => byte.is_ascii_alphabetic(),
        b'c' => byte.is_ascii_control(),
        b'd' => byte.is_ascii_digit(),
        b'l' => byte.is_ascii_lowercase(),
        b'p' => byte.is_ascii_punctuation(),
        b's' => matches!(byte, b' ' | b'\t'..=b'\r'),
        b'u' => byte.is_ascii_uppercase(),
        b'w' => byte.is_ascii_alphanumeric(),
        b'x' => byte.is_ascii_hexdigit(),
        b'z' => byte == 0,
        _ => return letter == byte,
    };
    is == letter.is_ascii_lowercase()
}
