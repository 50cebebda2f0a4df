//! Settings. One table drives the file, the flags, `--help`, and CONFIG GET, SET and REWRITE.

mod directive;
mod file;
mod foreign;
pub mod host;
mod kinds;
mod load;
mod rewrite;
mod table;
mod values;

pub use directive::Directive;
pub use file::{numbered, read_lines, replace_file};
pub use load::{COMMENT_HINT, LoadError, load};
pub use rewrite::rewrite;
pub use table::{Config, SETTINGS};
pub use values::{
    Access, BufferLimit, BufferLimits, Certificates, Events, Eviction, Fsync, LogLevel, SaveRule,
    Supervisor, Victim,
};

use kinds::{Lines, Shape};

const WRONG_COUNT: &str = "wrong number of arguments";

/// When a setting may change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Change {
    AtStart,
    AnyTime,
    /// At run time only with `enable-protected-configs`, as it decides where files are written.
    Protected,
}

type Apply = fn(&mut Config, &[Vec<u8>]) -> Result<(), String>;

pub struct Setting {
    pub name: &'static str,
    /// Older spellings.
    pub aliases: &'static [&'static str],
    pub about: &'static str,
    pub default: &'static str,
    pub change: Change,
    shape: Shape,
    apply: Apply,
    render: fn(&Config) -> Vec<u8>,
    lines: fn(&Config) -> Lines,
}

impl Setting {
    pub fn find(name: &[u8]) -> Option<&'static Setting> {
        SETTINGS
            .iter()
            .find(|setting| setting.names().any(|n| name.eq_ignore_ascii_case(n.as_bytes())))
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        std::iter::once(self.name).chain(self.aliases.iter().copied())
    }

    pub fn get(&self, config: &Config) -> Vec<u8> {
        (self.render)(config)
    }

    fn grows(&self) -> bool {
        matches!(self.shape, Shape::Growing | Shape::Repeated)
    }

    /// Replaces the value.
    pub fn set(&self, config: &mut Config, words: &[Vec<u8>]) -> Result<(), String> {
        if self.grows() {
            (self.apply)(config, &[])?;
        }
        self.add(config, words)
    }

    /// Takes the words after a directive. A list may also come as one word, as in CONFIG SET.
    fn add(&self, config: &mut Config, words: &[Vec<u8>]) -> Result<(), String> {
        match words {
            [only] if self.shape != Shape::Word => {
                let words = crate::base::words::split(only).ok_or("unbalanced quotes")?;
                (self.apply)(config, &words)
            }
            // As in Redis, a bare `save` drops the default rules and adds none.
            [] if self.shape == Shape::Growing => Ok(()),
            [_] => (self.apply)(config, words),
            [_, _, ..] if self.shape != Shape::Word => (self.apply)(config, words),
            _ => Err(WRONG_COUNT.into()),
        }
    }
}
