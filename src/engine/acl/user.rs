//! A user: its passwords and its selectors, and the rules that change them.

use sha2::{Digest, Sha256};
use subtle::{Choice, ConstantTimeEq};

use super::selector::{Applied, Denial, SYNTAX, Selector, is_one_word};
use crate::engine::pubsub::Kind;
use crate::engine::registry::{Registry, Row};

pub const DEFAULT: &[u8] = b"default";

type Hash = [u8; 32];

/// What rules are read against.
#[derive(Clone, Copy)]
pub struct Grammar {
    pub registry: &'static Registry,
    /// A new selector has every channel.
    pub all_channels: bool,
}

impl Grammar {
    fn selector(self) -> Selector {
        Selector::new(self.registry, self.all_channels)
    }
}

pub enum BadRule {
    /// The word that opens a selector which nothing closes.
    Unclosed(Vec<u8>),
    Refused(Vec<u8>, &'static str),
}

#[derive(Clone)]
pub struct User {
    pub name: Vec<u8>,
    pub enabled: bool,
    /// Any password will do.
    pub no_password: bool,
    /// Kept only to be shown: RESTORE checks its payload for every user.
    skips_sanitizing: bool,
    passwords: Vec<Hash>,
    /// The first takes the rules that are not in parentheses.
    pub selectors: Vec<Selector>,
    // These two follow from the selectors.
    pub is_unrestricted: bool,
    pub reads_any_key: bool,
}

impl User {
    /// A user that is off and may do nothing.
    pub fn new(grammar: Grammar, name: &[u8]) -> User {
        User {
            name: name.into(),
            enabled: false,
            no_password: false,
            skips_sanitizing: false,
            passwords: Vec::new(),
            selectors: vec![grammar.selector()],
            is_unrestricted: false,
            reads_any_key: false,
        }
    }

    /// The default user, as it is until someone says otherwise.
    pub fn open(grammar: Grammar) -> User {
        let user =
            User::new(grammar, DEFAULT).with(grammar, &["on", "nopass", "~*", "&*", "+@all"]);
        user.ok().expect("the rules are valid")
    }

    pub fn check_name(name: &[u8]) -> Applied {
        match name {
            [] => Err("Usernames can't be empty"),
            _ if is_one_word(name) => Ok(()),
            _ => Err("Usernames can't contain spaces or null characters"),
        }
    }

    /// Applies rules in order. A selector may be spread over several words.
    pub fn with(mut self, grammar: Grammar, words: &[impl AsRef<[u8]>]) -> Result<User, BadRule> {
        for rule in join_selectors(words)? {
            self.apply(grammar, &rule).map_err(|why| BadRule::Refused(rule, why))?;
        }
        self.is_unrestricted = self.selectors.iter().any(Selector::allows_everything);
        let mut sorts =
            [&b"sort"[..], b"sort_ro"].into_iter().filter_map(|name| grammar.registry.named(name));
        self.reads_any_key =
            sorts.any(|row| self.selectors.iter().any(|selector| selector.reads_any_key_with(row)));
        Ok(self)
    }

    fn apply(&mut self, grammar: Grammar, rule: &[u8]) -> Applied {
        match &rule.to_ascii_lowercase()[..] {
            b"" => {}
            b"on" => self.enabled = true,
            b"off" => self.enabled = false,
            b"sanitize-payload" => self.skips_sanitizing = false,
            b"skip-sanitize-payload" => self.skips_sanitizing = true,
            b"nopass" => self.set_only_password(b""),
            b"resetpass" => (self.no_password, self.passwords) = (false, Vec::new()),
            b"clearselectors" => self.selectors.truncate(1),
            b"reset" => *self = User::new(grammar, &self.name),
            [b'>', ..] => self.add_password(hash(&rule[1..])),
            [b'#', ..] => self.add_password(parse_hash(&rule[1..])?),
            [b'<', ..] => self.remove_password(hash(&rule[1..]))?,
            [b'!', ..] => self.remove_password(parse_hash(&rule[1..])?)?,
            [b'(', .., b')'] => {
                let mut selector = grammar.selector();
                for rule in split_rules(&rule[1..rule.len() - 1]) {
                    selector.apply(grammar.registry, rule)?;
                }
                // A pattern that ends in `)` would close the selector early when it is read back.
                if selector.rules().iter().any(|rule| rule.ends_with(b")")) {
                    return Err(SYNTAX);
                }
                self.selectors.push(selector);
            }
            _ => self.selectors[0].apply(grammar.registry, rule)?,
        }
        Ok(())
    }

    /// As `requirepass` does: an empty one means that any will do.
    pub fn set_only_password(&mut self, password: &[u8]) {
        self.no_password = password.is_empty();
        self.passwords = (!self.no_password).then(|| hash(password)).into_iter().collect();
    }

    fn add_password(&mut self, hash: Hash) {
        self.no_password = false;
        if !self.passwords.contains(&hash) {
            self.passwords.push(hash);
        }
    }

    fn remove_password(&mut self, hash: Hash) -> Applied {
        let missing = "The password you are trying to remove from the user does not exist";
        self.passwords
            .remove(self.passwords.iter().position(|known| *known == hash).ok_or(missing)?);
        Ok(())
    }

    /// The time taken says nothing of how near the password was, or which one it matched.
    pub fn accepts(&self, offered: &Hash) -> bool {
        let matches = self.passwords.iter().map(|known| known[..].ct_eq(offered));
        let found = matches.fold(Choice::from(0), |found, matches| found | matches);
        self.enabled & (self.no_password | bool::from(found))
    }

    pub fn check<'a>(&self, row: &Row, words: &[&'a [u8]]) -> Result<(), Denial<'a>> {
        let mut nearest = None;
        for selector in &self.selectors {
            let Err(denial) = selector.check(row, words) else { return Ok(()) };
            nearest = nearest.max(Some(denial));
        }
        nearest.map_or(Ok(()), Err)
    }

    pub fn allows_channel(&self, kind: Kind, name: &[u8]) -> bool {
        self.selectors.iter().any(|selector| selector.allows_channel(kind, name))
    }

    pub fn flags(&self) -> Vec<&'static str> {
        let switch = if self.enabled { "on" } else { "off" };
        let payloads =
            if self.skips_sanitizing { "skip-sanitize-payload" } else { "sanitize-payload" };
        [switch].into_iter().chain(self.no_password.then_some("nopass")).chain([payloads]).collect()
    }

    pub fn password_hashes(&self) -> impl ExactSizeIterator<Item = String> {
        self.passwords.iter().map(hex::encode)
    }

    /// Its name, and rules that make it from a new user.
    pub fn directive(&self) -> Vec<Vec<u8>> {
        let mut words = vec![self.name.clone()];
        words.extend(self.flags().into_iter().map(Vec::from));
        words.extend(self.password_hashes().map(|hash| format!("#{hash}").into()));
        words.extend(self.selectors[0].rules());
        let enclosed =
            |selector: &Selector| [b"(", &selector.rules().join(&b' ')[..], b")"].concat();
        words.extend(self.selectors[1..].iter().map(enclosed));
        words
    }

    /// Its line in ACL LIST and in the ACL file.
    pub fn line(&self) -> Vec<u8> {
        [b"user ", &self.directive().join(&b' ')[..]].concat()
    }
}

pub fn hash(password: &[u8]) -> Hash {
    Sha256::digest(password).into()
}

fn parse_hash(text: &[u8]) -> Applied<Hash> {
    let mut hash = Hash::default();
    if text.iter().any(u8::is_ascii_uppercase) || hex::decode_to_slice(text, &mut hash).is_err() {
        return Err("The password hash must be exactly 64 characters and contain only lowercase \
                    hexadecimal characters");
    }
    Ok(hash)
}

/// Quotes mean nothing here: they may be part of a password or a pattern.
pub fn split_rules(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
}

fn join_selectors(words: &[impl AsRef<[u8]>]) -> Result<Vec<Vec<u8>>, BadRule> {
    let (mut words, mut rules) = (words.iter().map(AsRef::as_ref), Vec::new());
    while let Some(first) = words.next() {
        let mut rule = first.to_vec();
        while rule.starts_with(b"(") && !rule.ends_with(b")") {
            rule.push(b' ');
            rule.extend(words.next().ok_or_else(|| BadRule::Unclosed(first.into()))?);
        }
        rules.push(rule);
    }
    Ok(rules)
}
