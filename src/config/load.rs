//! Reading settings from a file and from flags, in redis-server's syntax.
//!
//! No message quotes a value, as any value may be a password in the wrong place.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::foreign::Foreign;
use super::kinds::Shape;
use super::{Config, Directive, SETTINGS, Setting, WRONG_COUNT, file};
use crate::base::words;

const MAX_INCLUDE_DEPTH: usize = 16;
/// An unknown word further than this from every directive is not a typo, and may be a secret.
const MAX_TYPO_EDITS: usize = 3;

pub const COMMENT_HINT: &str = " (a comment needs a line of its own)";

/// One line that says where a setting is wrong, and why.
pub type LoadError = String;

#[derive(Default)]
pub(super) struct Loading {
    pub config: Config,
    /// The directives that `include`d files gave.
    pub included: Vec<&'static str>,
    /// The settings that have been given, and so no longer hold their defaults.
    given: Vec<&'static str>,
    depth: usize,
}

/// Reads `[file] [--directive value ...]`, where `-` is standard input. Later ones win.
pub fn load(arguments: &[OsString]) -> Result<Config, LoadError> {
    let mut loading = Loading::new(std::env::current_dir().unwrap_or_default());
    let mut rest = arguments;
    while let [first, later @ ..] = rest {
        let place = arguments.len() - later.len();
        rest = later;
        if let Some(flag) = first.as_bytes().strip_prefix(b"--") {
            let words = flag_words(flag, &mut rest).ok_or("a flag has unbalanced quotes")?;
            let name = name_in(&words[0]);
            loading.apply(&words, "--").map_err(|why| format!("--{name}: {why}"))?;
        } else if first == "-" {
            let name = Path::new("standard input");
            loading.read(name, &file::read_standard_input(name)?)?;
        } else if place == 1 {
            loading.read(first.as_ref(), &file::read(first.as_ref())?)?;
            loading.config.file = std::path::absolute(first).ok();
        } else {
            return Err(format!("argument {place} is neither the first file nor a --directive"));
        }
    }
    Ok(loading.config)
}

/// A flag's name and its values, which it takes from `rest`.
fn flag_words(flag: &[u8], rest: &mut &[OsString]) -> Option<Vec<Vec<u8>>> {
    let mut words = match flag.iter().find(|byte| b"= ".contains(byte)) {
        Some(b' ') if !flag.starts_with(b" ") => words::split(flag)?,
        _ => flag.splitn(2, |&byte| byte == b'=').map(Vec::from).collect(),
    };
    let is_save = flag.eq_ignore_ascii_case(b"save");
    while let [next, later @ ..] = rest {
        // A first value may look like a flag. Otherwise a password that starts with dashes, or
        // an unset shell variable, would leave the server open.
        let needs_value = words.len() == 1 && !is_save;
        if !needs_value && (next.as_bytes().starts_with(b"--") || next == "-") {
            break;
        }
        words.push(next.as_bytes().into());
        *rest = later;
    }
    if is_save && words.len() == 1 {
        words.push(Vec::new());
    }
    Some(words)
}

impl Config {
    /// How a message starts that is about one of the lines of a repeated directive, such as `user`.
    /// Only the engine can judge those, long after they were read.
    pub fn place_of(&self, name: &str, index: usize) -> String {
        let place = self.places.get(name).and_then(|places| places.get(index));
        format!("{}{name}", place.map_or("", String::as_str))
    }
}

impl Loading {
    pub fn new(started_in: PathBuf) -> Loading {
        Loading { config: Config { started_in, ..Config::default() }, ..Loading::default() }
    }

    pub fn read(&mut self, path: &Path, text: &[u8]) -> Result<(), LoadError> {
        for (number, line) in file::numbered(text) {
            let place = format!("{}:{number}: ", file::shown(path));
            self.read_line(line, &place).map_err(|why| place + &why)?;
        }
        Ok(())
    }

    fn read_line(&mut self, line: &[u8], place: &str) -> Result<(), String> {
        let words = words::split(line).ok_or("unbalanced quotes")?;
        self.apply(&words, place).map_err(|mut why| {
            if words.iter().skip(2).any(|word| word.starts_with(b"#")) {
                why += COMMENT_HINT;
            }
            let name = name_in(&words[0]);
            let is_shown = !name.is_empty() && nearest(&name).0 <= MAX_TYPO_EDITS;
            if is_shown { format!("{name}: {why}") } else { why }
        })
    }

    fn apply(&mut self, words: &[Vec<u8>], place: &str) -> Result<(), String> {
        let (name, values) = (&words[0], &words[1..]);
        if name.eq_ignore_ascii_case(b"include") {
            return self.include(values);
        }
        let directive = Directive::find(name).ok_or_else(|| unknown(name))?;
        if self.depth > 0 {
            self.included.push(directive.name());
        }
        let setting = match directive {
            Directive::Foreign(foreign) => {
                return foreign.load(&mut self.config.foreigners, values);
            }
            Directive::Own(setting) => setting,
        };
        if self.given.contains(&setting.name) {
            setting.add(&mut self.config, values)?;
        } else {
            self.given.push(setting.name);
            setting.set(&mut self.config, values)?;
        }
        if setting.shape == Shape::Repeated {
            // It has either added a line or dropped them all.
            let count = (setting.lines)(&self.config).len();
            self.config.places.entry(setting.name).or_default().resize(count, place.into());
        }
        Ok(())
    }

    fn include(&mut self, values: &[Vec<u8>]) -> Result<(), String> {
        let [pattern] = values else { return Err(WRONG_COUNT.into()) };
        if self.depth == MAX_INCLUDE_DEPTH {
            return Err("files include each other".into());
        }
        self.depth += 1;
        // Redis enters `dir` as soon as it reads it, so later includes start from there.
        let dir = self.config.started_in.join(&self.config.dir).components().collect::<PathBuf>();
        for path in file::expand(&dir, pattern)? {
            self.read(&path, &file::read(&path)?)?;
        }
        self.depth -= 1;
        Ok(())
    }
}

/// The start of a word that could be a directive's name: not the value in `requirepass=secret`.
fn name_in(word: &[u8]) -> String {
    let name = word.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(byte));
    name.take(64).map(|byte| char::from(byte.to_ascii_lowercase())).collect()
}

/// The directive that is fewest edits from `name`, after that number.
fn nearest(name: &str) -> (usize, &'static str) {
    let names = SETTINGS.iter().flat_map(Setting::names).chain(Foreign::all().map(|row| row.name));
    let distance = |known| (strsim::damerau_levenshtein(known, name), known);
    names.chain(["include"]).map(distance).min_by_key(|pair| pair.0).unwrap_or_default()
}

fn unknown(word: &[u8]) -> String {
    let name = name_in(word);
    if name.is_empty() {
        return match word.first().filter(|byte| !byte.is_ascii_graphic()) {
            Some(byte) => format!("a directive must start with a letter, not the byte {byte:#04x}"),
            None => "a directive must start with a letter".into(),
        };
    }
    match nearest(&name) {
        (0, _) => "only a plain space or a tab may come between a directive and its value".into(),
        (_, name) => format!("unknown directive; the nearest is '{name}'"),
    }
}
