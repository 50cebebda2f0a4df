//! The whole command table, gathered from every family, and the lookup of a request's row.

mod foreign;
mod names;

use super::{ANYTIME, DEBUG, FAMILIES, Handler};
use crate::commands::{
    self, Command, Error, Family, Flags, KeyUse, Keys, QUOTED_BYTES, Result, Spec,
};
use crate::config::Config;
pub use foreign::is_foreign;
use names::Names;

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
    /// Where the first key usually is, for loading it early; 0 if that is not known.
    pub first_key: usize,
    /// Whether `rename-command` has changed or taken away the name that clients call it by.
    pub is_renamed: bool,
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

    /// The name of the command, or of a subcommand's container.
    fn first_word(&self) -> &'static [u8] {
        self.spec.name.split('|').next().unwrap_or_default().as_bytes()
    }

    /// A request as it would be had nothing been renamed.
    #[cold]
    pub fn under_own_name<'a>(&self, words: &[&'a [u8]]) -> Vec<&'a [u8]> {
        [&[self.first_word()], &words[1..]].concat()
    }

    #[inline]
    pub fn takes(&self, words: usize) -> bool {
        let arity = self.spec.arity.unsigned_abs() as usize;
        words == arity || self.spec.arity < 0 && words > arity
    }
}

pub struct Registry {
    pub rows: Vec<Row>,
    /// The names that clients use.
    public_names: Names,
    /// The names that the log and the replication stream use, whatever has been renamed.
    own_names: Names,
}

impl Registry {
    pub fn new(config: &Config) -> std::result::Result<Registry, String> {
        let mut registry =
            Registry { rows: Vec::new(), public_names: Names::new(), own_names: Names::new() };
        registry.add_families(commands::FAMILIES, Run::Data);
        registry.add_families(FAMILIES, Run::Engine);
        registry.public_names = registry.own_names.renamed(config)?;
        for row in &mut registry.rows {
            let name = row.first_word();
            row.is_renamed = registry.public_names.get(name) != registry.own_names.get(name);
        }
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
        // DEBUG is guarded as a whole: its container and its HELP are as guarded as the rest.
        let guard = if spec.flags.contains(Flags::PROTECTED) { DEBUG } else { Flags::empty() };
        let generated = |name, arity, flags: Flags, summary| {
            Command::with_handler(name, arity, flags | guard, ()).doc("", summary).spec
        };
        let help = Run::Engine(super::admin::help);
        if let Some(container) = container {
            if self.own_names.get(container.as_bytes()).is_none() {
                self.add(
                    generated(container, -2, Flags::empty(), "Holds subcommands."),
                    help,
                    group,
                    &[],
                );
            }
            let parent = self.own_names.get(container.as_bytes()).expect("it was just added");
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
            self.own_names.insert(spec.name.as_bytes(), self.rows.len());
            self.rows.push(row(self.rows.len(), spec, run, group, categories));
        }
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// The rows that are not subcommands, and that clients can call.
    pub fn commands(&self) -> impl Iterator<Item = &Row> {
        let is_callable = |row: &Row| !row.is_renamed || self.public_names.leads_to(row.id);
        self.rows.iter().filter(move |row| row.name_words == 1 && is_callable(row))
    }

    pub fn subcommands<'a>(&'a self, row: &'a Row) -> impl ExactSizeIterator<Item = &'a Row> {
        row.subcommands.iter().map(|&id| &self.rows[id])
    }

    /// The command that clients call by this name.
    #[inline]
    pub fn public_command(&self, name: &[u8]) -> Option<&Row> {
        self.public_names.get(name).map(|id| &self.rows[id])
    }

    /// The command that has this name when nothing is renamed.
    #[inline]
    pub fn command(&self, name: &[u8]) -> Option<&Row> {
        self.own_names.get(name).map(|id| &self.rows[id])
    }

    fn subcommand<'a>(&'a self, container: &'a Row, name: &[u8]) -> Option<&'a Row> {
        self.subcommands(container).find(|row| name.eq_ignore_ascii_case(row.own_name().as_bytes()))
    }

    /// The row of `get` or `config|get`, whatever `rename-command` has made of the name.
    pub fn named(&self, name: &[u8]) -> Option<&Row> {
        self.find_recorded(&name.splitn(2, |&byte| byte == b'|').collect::<Vec<_>>())
            .filter(|row| name.eq_ignore_ascii_case(row.spec.name.as_bytes()))
    }

    /// The row for a request, which has at least one word. Its arity is not checked.
    #[inline]
    pub fn find(&self, words: &[&[u8]]) -> Option<&Row> {
        self.descend(self.public_command(words[0])?, words)
    }

    /// The row for a command from a log or a primary. Redis records the names that its clients
    /// used, so a new name is known here too.
    #[inline]
    pub fn find_recorded(&self, words: &[&[u8]]) -> Option<&Row> {
        self.descend(self.command(words[0]).or_else(|| self.public_command(words[0]))?, words)
    }

    #[inline]
    fn descend<'a>(&'a self, row: &'a Row, words: &[&[u8]]) -> Option<&'a Row> {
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
        if let Some(container) = self.public_command(words[0]) {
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
        // Redis puts these two in the category without the flag, so MONITOR still shows them.
        ("admin", is(Flags::ADMIN) || matches!(spec.name, "lastsave" | "role")),
        ("fast", is(Flags::FAST)),
        ("slow", !is(Flags::FAST)),
        ("blocking", is(Flags::BLOCKING)),
        ("dangerous", is(Flags::ADMIN | Flags::DANGEROUS)),
    ];
    let applies = |name: &&str| own.contains(name) || by_flags.contains(&(name, true));
    let categories = CATEGORIES.iter().copied().filter(applies).collect();
    let first_key = match spec.keys[0] {
        Some((Keys::Range { first, .. }, usage)) if !usage.contains(KeyUse::NOT_KEY) => first,
        Some((Keys::Counted(at), _)) => at + 1,
        _ => 0,
    };
    let name_words = 1 + usize::from(spec.name.contains('|'));
    let (subcommands, is_renamed) = (Vec::new(), false);
    Row { id, spec, run, group, categories, subcommands, name_words, first_key, is_renamed }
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
