//! The whole command table, gathered from every family, and the lookup of a request's row.

use super::{ANYTIME, FAMILIES, Handler};
use crate::commands::{
    self, Command, Error, Family, Flags, KeyUse, Keys, QUOTED_BYTES, Result, Spec,
};
use crate::config::Config;

#[derive(Clone, Copy)]
pub enum Run {
    Data(commands::table::Handler),
    Engine(Handler),
}

pub struct Row {
    /// The row's place in [`Registry::rows`].
    pub id: usize,
    pub spec: Spec,
    pub run: Run,
    pub group: &'static str,
    pub categories: Vec<&'static str>,
    /// The ids of a container's subcommands.
    pub subcommands: Vec<usize>,
    /// 2 for a subcommand, else 1.
    pub name_words: usize,
    /// The position of the first key if it is always there, or else 0.
    pub first_key: usize,
}

impl Row {
    #[inline]
    pub fn is(&self, flags: Flags) -> bool {
        self.spec.flags.intersects(flags)
    }

    /// The name without its container's.
    pub fn own_name(&self) -> &'static str {
        self.spec.name.rsplit('|').next().unwrap_or_default()
    }

    #[inline]
    pub fn takes(&self, words: usize) -> bool {
        let arity = self.spec.arity.unsigned_abs() as usize;
        words == arity || self.spec.arity < 0 && words > arity
    }
}

const SLOTS: usize = 4096;

type Named = (&'static [u8], usize);

pub struct Registry {
    pub rows: Vec<Row>,
    /// An open-addressed table of names and row ids. Its content is fixed and it is nearly
    /// empty, so a hash of a few bytes is enough.
    by_name: Box<[Option<Named>; SLOTS]>,
}

#[inline]
fn slot_of(name: &[u8]) -> usize {
    let at = |position: usize| name.get(position).map_or(0, |byte| byte | 0x20);
    let len = name.len();
    let sample = [len as u8, at(0), at(1), at(2), at(len / 2), at(len.wrapping_sub(1)), 0, 0];
    (u64::from_le_bytes(sample).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 52) as usize
}

impl Registry {
    pub fn new(_config: &Config) -> std::result::Result<Registry, String> {
        let mut registry = Registry { rows: Vec::new(), by_name: Box::new([None; SLOTS]) };
        registry.add_families(commands::FAMILIES, Run::Data);
        registry.add_families(FAMILIES, Run::Engine);
        Ok(registry)
    }

    fn add_families<H: Copy>(&mut self, families: &[Family<H>], run: fn(H) -> Run) {
        for family in families {
            for command in family.commands.iter().copied().flatten() {
                self.add(command.spec, run(command.handler), family.group, family.categories);
            }
        }
    }

    /// A container's own row, if it has one, must come before its subcommands'.
    fn add(&mut self, spec: Spec, run: Run, group: &'static str, categories: &[&'static str]) {
        let container = spec.name.split_once('|').map(|(container, _)| container);
        let generated = |name, arity, flags, summary| {
            Command::with_handler(name, arity, flags, ()).doc("", summary).spec
        };
        let help = Run::Engine(super::admin::help);
        if let Some(container) = container {
            if self.command(container.as_bytes()).is_none() {
                self.add(
                    generated(container, -2, Flags::empty(), "Holds subcommands."),
                    help,
                    group,
                    &[],
                );
            }
            let parent = self.command(container.as_bytes()).expect("it was just added").id;
            let id = self.rows.len();
            self.rows[parent].subcommands.push(id);
            self.rows.push(row(id, spec, run, group, categories));
            if self.rows[parent].subcommands.len() == 1 {
                let name = format!("{container}|help").leak();
                self.add(
                    generated(name, 2, ANYTIME, "Lists the subcommands."),
                    help,
                    group,
                    categories,
                );
            }
        } else {
            assert!(self.command(spec.name.as_bytes()).is_none(), "{} has two rows", spec.name);
            let mut slot = slot_of(spec.name.as_bytes());
            while self.by_name[slot].is_some() {
                slot = (slot + 1) % SLOTS;
            }
            self.by_name[slot] = Some((spec.name.as_bytes(), self.rows.len()));
            self.rows.push(row(self.rows.len(), spec, run, group, categories));
        }
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// The rows that are not subcommands.
    pub fn commands(&self) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(|row| row.name_words == 1)
    }

    pub fn subcommands<'a>(&'a self, row: &'a Row) -> impl ExactSizeIterator<Item = &'a Row> {
        row.subcommands.iter().map(|&id| &self.rows[id])
    }

    #[inline]
    pub fn command(&self, name: &[u8]) -> Option<&Row> {
        let mut slot = slot_of(name);
        loop {
            let (known, id) = self.by_name[slot % SLOTS]?;
            if known.len() == name.len()
                && known.iter().zip(name).all(|(k, n)| *k == n.to_ascii_lowercase())
            {
                return Some(&self.rows[id]);
            }
            slot += 1;
        }
    }

    fn subcommand<'a>(&'a self, container: &'a Row, name: &[u8]) -> Option<&'a Row> {
        self.subcommands(container).find(|row| name.eq_ignore_ascii_case(row.own_name().as_bytes()))
    }

    /// The row of `get` or `config|get`.
    pub fn named(&self, name: &[u8]) -> Option<&Row> {
        self.find(&name.splitn(2, |&byte| byte == b'|').collect::<Vec<_>>())
            .filter(|row| name.eq_ignore_ascii_case(row.spec.name.as_bytes()))
    }

    /// The row for a request, which has at least one word. Its arity is not checked.
    #[inline]
    pub fn find(&self, words: &[&[u8]]) -> Option<&Row> {
        let row = self.command(words[0])?;
        if row.subcommands.is_empty() || words.len() == 1 {
            Some(row)
        } else {
            self.subcommand(row, words[1])
        }
    }

    /// Passes on what [`Registry::find`] gave if the request can run, or says why it cannot.
    #[inline]
    pub fn check<'a>(&self, row: Option<&'a Row>, words: &[&[u8]]) -> Result<&'a Row> {
        match row {
            Some(row) if row.takes(words.len()) => Ok(row),
            Some(row) => Err(Error::arity(row.spec.name)),
            None => Err(self.unknown(words)),
        }
    }

    #[cold]
    fn unknown(&self, words: &[&[u8]]) -> Error {
        // Redis formats these as C strings, so a NUL ends each.
        fn cut(word: &[u8], most: usize) -> &[u8] {
            &word[..word.iter().take(most).take_while(|&&byte| byte != 0).count()]
        }
        if let Some(container) = self.command(words[0]) {
            let help = format!("'. Try {} HELP.", container.spec.name.to_ascii_uppercase());
            return Error::quoting("ERR unknown subcommand '", cut(words[1], QUOTED_BYTES), &help);
        }
        let mut shown = Vec::new();
        for word in &words[1..] {
            let Some(room @ 1..) = QUOTED_BYTES.checked_sub(shown.len()) else { break };
            shown.extend([b"'", cut(word, room), b"' "].concat());
        }
        let joint: &[u8] = if shown.is_empty() { b"'" } else { b"', with args beginning with: " };
        [b"ERR unknown command '", cut(words[0], QUOTED_BYTES), joint, &shown].concat().into()
    }
}

fn row(id: usize, spec: Spec, run: Run, group: &'static str, own: &[&'static str]) -> Row {
    let is = |flags| spec.flags.intersects(flags);
    let by_flags = [
        ("read", is(Flags::READONLY) && group != "scripting"),
        ("write", is(Flags::WRITE)),
        ("pubsub", is(Flags::PUBSUB)),
        ("admin", is(Flags::ADMIN)),
        ("fast", is(Flags::FAST)),
        ("slow", !is(Flags::FAST)),
        ("blocking", is(Flags::BLOCKING)),
        ("dangerous", is(Flags::ADMIN | Flags::DANGEROUS)),
    ];
    let applies = |name: &&str| own.contains(name) || by_flags.contains(&(name, true));
    let categories = CATEGORIES.iter().copied().filter(applies).collect();
    let first_key = match spec.keys[0] {
        Some((Keys::Range { first, .. }, usage)) if !usage.contains(KeyUse::NOT_KEY) => first,
        _ => 0,
    };
    let name_words = 1 + usize::from(spec.name.contains('|'));
    Row { id, spec, run, group, categories, subcommands: Vec::new(), name_words, first_key }
}

/// ACL categories, in the order that Redis lists them.
pub const CATEGORIES: &[&str] = &[
    "keyspace",
    "read",
    "write",
    "set",
    "sortedset",
    "list",
    "hash",
    "string",
    "bitmap",
    "hyperloglog",
    "geo",
    "stream",
    "pubsub",
    "admin",
    "fast",
    "slow",
    "blocking",
    "dangerous",
    "connection",
    "transaction",
    "scripting",
    "bloom",
];
