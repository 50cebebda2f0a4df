//! The source of random commands, and the words that rules build them from.

use std::ops::RangeInclusive;

use fastrand::Rng;

use super::Family;
use crate::support::{Arg, Command, Mark, cmd};

const KEYS_PER_FAMILY: u8 = 5;

/// None of these is a number that a command would take as a size, an offset or a timeout.
const JUNK: [&str; 8] = ["", "junk", "nan", "1x", " 1", "--1", "1e9999", "a\r\nb"];

pub struct Step {
    pub command: Command,
    pub mark: Mark,
}

pub struct Gen {
    pub rng: Rng,
    families: Vec<&'static Family>,
    /// The family of the rule that is running.
    family: &'static Family,
    steps: Vec<Step>,
    may_damage: bool,
}

impl Gen {
    pub fn new(seed: u64, families: &[&'static Family]) -> Self {
        let families: Vec<_> = families.iter().copied().filter(|f| !f.rules.is_empty()).collect();
        let family = *families.first().expect("a family with rules");
        Self { rng: Rng::with_seed(seed), families, family, steps: Vec::new(), may_damage: true }
    }

    /// At least `count` further commands, of which about one in twenty is damaged.
    pub fn steps(&mut self, count: usize) -> Vec<Step> {
        while self.steps.len() < count {
            self.family = self.families[self.rng.usize(..self.families.len())];
            if self.chance(2) {
                self.emit(Mark::Exact, cmd!["DEL", "other"]);
                self.emit(Mark::Exact, self.family.wrong_type.into());
            }
            self.apply_a_rule();
        }
        std::mem::take(&mut self.steps)
    }

    fn apply_a_rule(&mut self) {
        let rules = self.family.rules.iter();
        let weighted = rules.flat_map(|rule| std::iter::repeat_n(rule, rule.0 as usize));
        let index = self.rng.usize(..weighted.clone().count());
        let &(_, mark, build) = weighted.clone().nth(index).unwrap();
        self.may_damage = true;
        let mut command = build(self);
        if self.may_damage && self.chance(5) {
            self.damage(&mut command);
            // It may still be valid but have lost the option that fixed its order.
            self.emit(Mark::Any, command);
        } else {
            self.emit(mark, command);
        }
    }

    fn damage(&mut self, Command(words): &mut Command) {
        let junk = self.pick(&JUNK).as_bytes().to_vec();
        match self.rng.u8(..3) {
            0 if words.len() > 1 => words.truncate(self.rng.usize(1..words.len())),
            1 if words.len() > 2 => {
                let index = self.rng.usize(2..words.len());
                words[index] = junk;
            }
            _ => words.push(junk),
        }
    }

    /// Sends a command ahead of the one that the rule returns.
    pub fn emit(&mut self, mark: Mark, command: Command) {
        self.steps.push(Step { command, mark });
    }

    /// Spares a command that, cut short or with junk in it, could block or write at random.
    pub fn intact(&mut self, command: Command) -> Command {
        self.may_damage = false;
        command
    }

    pub fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    /// One of the `|`-separated choices, each of any number of words: `"NX|XX|COUNT 3|"`.
    pub fn one_of(&mut self, choices: &str) -> Command {
        self.pick(&choices.split('|').collect::<Vec<_>>()).into()
    }

    /// Nothing two times in three, else [`one_of`](Self::one_of) the choices.
    pub fn maybe(&mut self, choices: &str) -> Option<Command> {
        self.sometimes(|g| g.one_of(choices))
    }

    /// Nothing two times in three, else what `build` gives.
    pub fn sometimes<A: Arg>(&mut self, build: impl FnOnce(&mut Self) -> A) -> Option<A> {
        self.chance(33).then(|| build(self))
    }

    pub fn many<A: Arg>(
        &mut self,
        count: RangeInclusive<usize>,
        mut build: impl FnMut(&mut Self) -> A,
    ) -> Command {
        (0..self.rng.usize(count)).map(|_| build(self)).collect()
    }

    /// As [`many`](Self::many), after the number of them, as in `numkeys key...`.
    pub fn counted<A: Arg>(
        &mut self,
        count: RangeInclusive<usize>,
        build: impl FnMut(&mut Self) -> A,
    ) -> Command {
        let count = self.rng.usize(count);
        cmd![count, self.many(count..=count, build)]
    }

    /// One of the family's few keys, or now and then a key of the wrong type.
    pub fn key(&mut self) -> String {
        if self.chance(3) { "other".to_owned() } else { self.key_of(self.family.name) }
    }

    pub fn key_of(&mut self, family: &str) -> String {
        format!("{family}:{}", self.rng.u8(..KEYS_PER_FAMILY))
    }

    /// `count` keys that belong to one family, which is any of those in the run.
    pub fn foreign_keys(&mut self, count: usize) -> Command {
        let family = self.families[self.rng.usize(..self.families.len())];
        self.many(count..=count, |g| g.key_of(family.name))
    }

    pub fn int(&mut self, range: RangeInclusive<i64>) -> i64 {
        self.rng.i64(range)
    }

    /// A position from either end of a small collection, or now and then an extreme one.
    pub fn index(&mut self) -> i64 {
        if self.chance(5) {
            self.pick(&[i64::MIN, -1000, 1000, i64::MAX])
        } else {
            self.int(-12..=12)
        }
    }

    /// A score or an increment: mostly halves, which tie, and some awkward spellings.
    pub fn float(&mut self) -> String {
        match self.rng.u8(..10) {
            0 => self.pick(&["inf", "-inf", "+inf", "1e3", ".5", "1e-7", "1e17", "0.1"]).to_owned(),
            1 => (self.rng.f64() * 2e3 - 1e3).to_string(),
            _ => (self.int(-10..=10) as f64 / 2.0).to_string(),
        }
    }

    /// One of a few dozen members or values: words, integers, near-integers, binary and long.
    pub fn member(&mut self) -> Vec<u8> {
        match self.rng.u8(..20) {
            0 => self.pick(&[&b""[..], b"\x00\xff", b"a b", b"007", b"-0", b"1.5"]).to_vec(),
            1 => vec![b'x'; self.pick(&[63, 64, 65, 300])],
            2 => self.pick(&[i64::MIN, -40_000, 1 << 32, i64::MAX]).to_string().into_bytes(),
            3..8 => self.int(-3..=9).to_string().into_bytes(),
            _ => vec![self.rng.u8(b'a'..=b'p')],
        }
    }

    pub fn bytes(&mut self, len: RangeInclusive<usize>) -> Vec<u8> {
        (0..self.rng.usize(len)).map(|_| self.rng.u8(..)).collect()
    }

    /// A time to live that no run outlasts, and that is unlikely to be near another.
    pub fn ttl_seconds(&mut self) -> i64 {
        self.int(100_000..=1_000_000_000)
    }

    /// A Unix time after the year 2100, or now and then one long past.
    pub fn deadline_seconds(&mut self) -> i64 {
        if self.chance(10) { 1000 } else { 4_200_000_000 + self.int(0..=5) * 1000 }
    }
}
