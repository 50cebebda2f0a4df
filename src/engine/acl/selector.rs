//! One set of commands, keys and channels. A user may run what any one of its selectors allows
//! in full.

use crate::base::glob;
use crate::commands::{Flags, KeyUse};
use crate::engine::pubsub::{self, Kind};
use crate::engine::registry::{CATEGORIES, Registry, Row, is_foreign};

/// Why a rule cannot be applied.
pub type Applied<T = ()> = Result<T, &'static str>;

pub const SYNTAX: &str = "Syntax error";
const UNKNOWN: &str = "Unknown command or category name in ACL";
const AFTER_ALL_KEYS: &str = "Adding a pattern after the * pattern (or the 'allkeys' flag) is not \
    valid and does not have any effect. Try 'resetkeys' to start with an empty list of patterns";
const AFTER_ALL_CHANNELS: &str = "Adding a pattern after the * pattern (or the 'allchannels' flag) \
    is not valid and does not have any effect. Try 'resetchannels' to start with an empty list of \
    channels";

bitflags::bitflags! {
    #[derive(Clone, Copy, PartialEq, Eq)]
    struct Rights: u8 {
        const READ = 1;
        const WRITE = 1 << 1;
    }
}

impl From<KeyUse> for Rights {
    fn from(usage: KeyUse) -> Rights {
        let mut rights = Rights::empty();
        rights.set(Rights::READ, usage.contains(KeyUse::ACCESS));
        rights
            .set(Rights::WRITE, usage.intersects(KeyUse::UPDATE | KeyUse::INSERT | KeyUse::DELETE));
        rights
    }
}

/// What stopped a command. Of several selectors' reasons, the greatest is reported.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    Auth,
    Command,
    Key,
    Channel,
}

/// A reason, how many keys passed before it arose, and the name of what was refused.
pub type Denial<'a> = (Reason, usize, &'a [u8]);

#[derive(Clone)]
pub struct Selector {
    /// By row id.
    allowed: Vec<bool>,
    /// Rows that are allowed with one first argument only, as by `+select|0`.
    first_arguments: Vec<(usize, Vec<u8>)>,
    /// The rules that led to `allowed`. The first is `+@all` or `-@all`.
    command_rules: Vec<Vec<u8>>,
    /// A pattern that allows everything is alone in its list.
    keys: Vec<(Vec<u8>, Rights)>,
    channels: Vec<Vec<u8>>,
}

/// Whether a word would survive a line of the ACL file.
pub fn is_one_word(word: &[u8]) -> bool {
    !word.iter().any(|byte| byte.is_ascii_whitespace() || matches!(byte, 0 | 0x0b))
}

fn check_pattern(pattern: &[u8]) -> Applied {
    if !is_one_word(pattern) {
        return Err(SYNTAX);
    }
    glob::is_bounded(pattern)
        .then_some(())
        .ok_or("The pattern has more than 4096 bytes in a row after a '*'")
}

impl Selector {
    pub fn new(registry: &Registry, all_channels: bool) -> Selector {
        Selector {
            allowed: vec![false; registry.len()],
            first_arguments: Vec::new(),
            command_rules: vec![b"-@all".into()],
            keys: Vec::new(),
            channels: all_channels.then(|| b"*".into()).into_iter().collect(),
        }
    }

    pub fn apply(&mut self, registry: &Registry, rule: &[u8]) -> Applied {
        let lower = rule.to_ascii_lowercase();
        match &lower[..] {
            b"allkeys" => return self.add_keys(b"*", Rights::all()),
            b"resetkeys" => self.keys.clear(),
            b"allchannels" | b"&*" => self.channels = vec![b"*".into()],
            b"resetchannels" => self.channels.clear(),
            b"allcommands" | b"+@all" => self.reset_commands(true),
            b"nocommands" | b"-@all" => self.reset_commands(false),
            [b'~', ..] => return self.add_keys(&rule[1..], Rights::all()),
            [b'%', ..] => return self.add_keys_with_rights(&rule[1..]),
            [b'&', ..] => return self.add_channels(&rule[1..]),
            [b'+' | b'-', ..] => return self.change_commands(registry, lower),
            _ => return Err(SYNTAX),
        }
        Ok(())
    }

    fn add_keys_with_rights(&mut self, mut rule: &[u8]) -> Applied {
        let mut rights = Rights::empty();
        while let Some(letter) = rule.split_off_first().filter(|&&letter| letter != b'~') {
            rights |= match letter.to_ascii_uppercase() {
                b'R' if !rights.contains(Rights::READ) => Rights::READ,
                b'W' if !rights.contains(Rights::WRITE) => Rights::WRITE,
                _ => return Err(SYNTAX),
            };
        }
        if rights.is_empty() { Err(SYNTAX) } else { self.add_keys(rule, rights) }
    }

    fn add_keys(&mut self, pattern: &[u8], rights: Rights) -> Applied {
        if self.has_every_key(Rights::all()) && (pattern != b"*" || !rights.is_all()) {
            return Err(AFTER_ALL_KEYS);
        }
        check_pattern(pattern)?;
        match self.keys.iter_mut().find(|(known, _)| known == pattern) {
            Some((_, known)) => *known |= rights,
            None => self.keys.push((pattern.into(), rights)),
        }
        if self.has_every_key(Rights::all()) {
            self.keys.retain(|(pattern, _)| pattern == b"*");
        }
        Ok(())
    }

    fn add_channels(&mut self, pattern: &[u8]) -> Applied {
        if self.has_every_channel() {
            return Err(AFTER_ALL_CHANNELS);
        }
        check_pattern(pattern)?;
        if !self.channels.iter().any(|known| known == pattern) {
            self.channels.push(pattern.into());
        }
        Ok(())
    }

    fn reset_commands(&mut self, allow: bool) {
        self.allowed.fill(allow);
        self.first_arguments.clear();
        self.command_rules = vec![if allow { b"+@all" } else { b"-@all" }.into()];
    }

    fn change_commands(&mut self, registry: &Registry, rule: Vec<u8>) -> Applied {
        let (allow, name) = (rule[0] == b'+', &rule[1..]);
        let category = name
            .strip_prefix(b"@")
            .and_then(|name| CATEGORIES.iter().find(|c| c.as_bytes() == name));
        if !is_one_word(name) {
            return Err(UNKNOWN);
        } else if let Some(category) = category {
            let rows = registry.rows.iter().filter(|row| row.categories.contains(category));
            rows.for_each(|row| self.set_allowed(row.id, allow));
        } else if let Some(row) = registry.named(name) {
            row.subcommands.iter().chain([&row.id]).for_each(|&id| self.set_allowed(id, allow));
        } else if !is_foreign(name) {
            let bar = memchr::memrchr(b'|', name).filter(|_| allow).ok_or(UNKNOWN)?;
            let (row, argument) = (registry.named(&name[..bar]).ok_or(UNKNOWN)?, &name[bar + 1..]);
            if row.name_words > 1 {
                return Err("Allowing first-arg of a subcommand is not supported");
            } else if argument.is_empty() {
                return Err(SYNTAX);
            } else if !row.subcommands.is_empty() {
                return Err(UNKNOWN);
            }
            let entry = (row.id, argument.into());
            if !self.first_arguments.contains(&entry) {
                self.first_arguments.push(entry);
            }
        }
        // The rule replaces earlier ones for the same name, and for its subcommands.
        let is_replaced = |old: &[u8]| matches!(old[1..].strip_prefix(name), Some([] | [b'|', ..]));
        self.command_rules.retain(|old| !is_replaced(old));
        self.command_rules.push(rule);
        Ok(())
    }

    fn set_allowed(&mut self, id: usize, allow: bool) {
        self.allowed[id] = allow;
        self.first_arguments.retain(|(row, _)| *row != id);
    }

    fn has_every_key(&self, rights: Rights) -> bool {
        self.keys.iter().any(|(pattern, granted)| pattern == b"*" && granted.contains(rights))
    }

    fn has_every_channel(&self) -> bool {
        self.channels == [b"*"]
    }

    pub fn allows_everything(&self) -> bool {
        !self.allowed.contains(&false)
            && self.has_every_key(Rights::all())
            && self.has_every_channel()
    }

    /// Whether it lets `row` read whichever keys it likes.
    pub fn reads_any_key_with(&self, row: &Row) -> bool {
        self.allowed[row.id] && self.has_every_key(Rights::READ)
    }

    /// A subscription to a pattern is allowed only by the very same pattern.
    pub fn allows_channel(&self, kind: Kind, name: &[u8]) -> bool {
        let allows = |pattern: &Vec<u8>| match kind {
            Kind::Pattern => pattern == name,
            Kind::Channel | Kind::Shard => glob::matches(pattern, name),
        };
        self.has_every_channel() || self.channels.iter().any(allows)
    }

    pub fn check<'a>(&self, row: &Row, words: &[&'a [u8]]) -> Result<(), Denial<'a>> {
        let by_argument = |(id, argument): &(usize, Vec<u8>)| {
            *id == row.id && words.get(1).is_some_and(|word| word.eq_ignore_ascii_case(argument))
        };
        if !(self.allowed[row.id]
            || row.is(Flags::NO_AUTH)
            || self.first_arguments.iter().any(by_argument))
        {
            return Err((Reason::Command, 0, row.spec.name.as_bytes()));
        }
        if !self.has_every_key(Rights::all()) {
            self.check_keys(row, words)?;
        }
        if row.is(Flags::PUBSUB) {
            let (kind, names) = pubsub::channels_used(row, words);
            if let Some(at) = names.iter().position(|name| !self.allows_channel(kind, name)) {
                return Err((Reason::Channel, at, names[at]));
            }
        }
        Ok(())
    }

    fn check_keys<'a>(&self, row: &Row, words: &[&'a [u8]]) -> Result<(), Denial<'a>> {
        let (mut passed, mut outcome) = (0, Ok(()));
        row.spec.for_each_key(words, |key, usage| {
            let allows = |(pattern, rights): &(Vec<u8>, Rights)| {
                rights.contains(usage.into()) && glob::matches(pattern, key)
            };
            if outcome.is_ok() && !usage.contains(KeyUse::NOT_KEY) && !self.keys.iter().any(allows)
            {
                outcome = Err((Reason::Key, passed, key));
            }
            passed += 1;
        });
        outcome
    }

    pub fn command_rules(&self) -> &[Vec<u8>] {
        &self.command_rules
    }

    pub fn key_rules(&self) -> Vec<Vec<u8>> {
        let rule = |(pattern, rights): &(Vec<u8>, Rights)| match *rights {
            Rights::READ => [b"%R~", &pattern[..]].concat(),
            Rights::WRITE => [b"%W~", &pattern[..]].concat(),
            _ => [b"~", &pattern[..]].concat(),
        };
        self.keys.iter().map(rule).collect()
    }

    pub fn channel_rules(&self) -> Vec<Vec<u8>> {
        self.channels.iter().map(|pattern| [b"&", &pattern[..]].concat()).collect()
    }

    /// Rules that make this selector from a new one, whatever `acl-pubsub-default` says.
    pub fn rules(&self) -> Vec<Vec<u8>> {
        let mut rules = self.key_rules();
        rules.extend((!self.has_every_channel()).then(|| b"resetchannels".into()));
        rules.extend(self.channel_rules());
        rules.extend_from_slice(&self.command_rules);
        rules
    }
}
