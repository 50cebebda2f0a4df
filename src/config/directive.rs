//! Any name that a file, a flag or CONFIG may use.

use super::foreign::Foreign;
use super::kinds::{Lines, Shape};
use super::{Change, Config, SETTINGS, Setting};

#[derive(Clone, Copy)]
pub enum Directive {
    Own(&'static Setting),
    Foreign(Foreign),
}

impl Directive {
    pub(super) fn all() -> impl Iterator<Item = Directive> {
        SETTINGS.iter().map(Directive::Own).chain(Foreign::all().map(Directive::Foreign))
    }

    pub fn find(name: &[u8]) -> Option<Directive> {
        let foreign = || Foreign::all().find(|row| name.eq_ignore_ascii_case(row.name.as_bytes()));
        Setting::find(name).map(Directive::Own).or_else(|| foreign().map(Directive::Foreign))
    }

    pub fn name(self) -> &'static str {
        match self {
            Directive::Own(setting) => setting.name,
            Directive::Foreign(foreign) => foreign.name,
        }
    }

    pub fn change(self) -> Change {
        match self {
            Directive::Own(setting) => setting.change,
            Directive::Foreign(_) => Change::AnyTime,
        }
    }

    /// Whether CONFIG GET shows it.
    pub fn is_shown(self) -> bool {
        !matches!(self, Directive::Own(setting) if setting.shape == Shape::Repeated)
    }

    pub fn get(self, config: &Config) -> Vec<u8> {
        match self {
            Directive::Own(setting) => setting.get(config),
            Directive::Foreign(foreign) => foreign.get(&config.foreigners),
        }
    }

    /// Takes a value as CONFIG SET gives it.
    pub fn set(self, config: &mut Config, value: &[u8]) -> Result<(), String> {
        match self {
            Directive::Own(setting) => setting.set(config, &[value.into()]),
            Directive::Foreign(foreign) => foreign.set(&mut config.foreigners, value),
        }
    }

    /// What follows its name on each line that gives its value in a file.
    pub(super) fn lines(self, config: &Config) -> Lines {
        match self {
            Directive::Own(setting) => (setting.lines)(config),
            Directive::Foreign(_) => vec![vec![self.get(config)]],
        }
    }
}

impl Config {
    /// The directives that were given and have no effect.
    pub fn without_effect(&self) -> Vec<&'static str> {
        self.foreigners.keys().copied().collect()
    }
}
