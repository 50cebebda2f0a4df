//! Reading settings from a file and from flags, in redis-server's syntax.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::{Config, SETTINGS, Setting};
use crate::base::words;

const MAX_INCLUDE_DEPTH: usize = 16;

/// One line that says where a setting is wrong, and why.
pub type LoadError = String;

#[derive(Default)]
struct Loading {
    config: Config,
    /// The settings that have been given, and so no longer hold their defaults.
    given: Vec<&'static str>,
}

/// Reads `[file] [--directive value ...]`. Flags win over the file.
pub fn load(arguments: &[OsString]) -> Result<Config, LoadError> {
    let mut loading = Loading::default();
    let is_flag = |argument: &OsString| argument.as_bytes().starts_with(b"--");
    for group in arguments.chunk_by(|_, next| !is_flag(next)) {
        if let Some(flag) = group[0].as_bytes().strip_prefix(b"--") {
            let values = group[1..].iter().map(|value| value.as_bytes());
            let mut words: Vec<_> =
                flag.splitn(2, |&b| b == b'=').chain(values).map(Vec::from).collect();
            if words.len() == 1 {
                words.push(Vec::new());
            }
            apply(&mut loading, &words, 0)
                .map_err(|why| format!("--{}: {why}", words[0].escape_ascii()))?;
        } else if let [file] = group {
            read_file(&mut loading, file.as_ref(), 0)?;
            loading.config.file = std::path::absolute(file).ok();
        } else {
            return Err(format!(
                "{:?} is neither the configuration file nor a --directive",
                group[1]
            ));
        }
    }
    Ok(loading.config)
}

fn read_file(loading: &mut Loading, path: &Path, depth: usize) -> Result<(), LoadError> {
    let name = path.as_os_str().as_bytes().escape_ascii();
    let text = std::fs::read(path).map_err(|error| format!("cannot read {name}: {error}"))?;
    if text.contains(&0) {
        return Err(format!("{name} holds NUL bytes, as UTF-16 does: save it as UTF-8"));
    }
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text);
    let line_end = if text.contains(&b'\n') { b'\n' } else { b'\r' };
    for (number, line) in (1..).zip(text.split(|&byte| byte == line_end).map(<[u8]>::trim_ascii)) {
        if line.is_empty() || line.starts_with(b"#") {
            continue;
        }
        let words =
            words::split(line).ok_or_else(|| format!("{name}:{number}: unbalanced quotes"))?;
        apply(loading, &words, depth)
            .map_err(|why| format!("{name}:{number}: {}: {why}", words[0].escape_ascii()))?;
    }
    Ok(())
}

fn apply(loading: &mut Loading, words: &[Vec<u8>], depth: usize) -> Result<(), String> {
    let (directive, values) = (words[0].to_ascii_lowercase(), &words[1..]);
    match (&directive[..], values) {
        (b"include", _) if depth == MAX_INCLUDE_DEPTH => Err("files include each other".into()),
        (b"include", [path]) => read_file(loading, OsStr::from_bytes(path).as_ref(), depth + 1),
        _ => {
            let setting = Setting::find(&directive).ok_or_else(|| unknown(&directive))?;
            let take =
                if loading.given.contains(&setting.name) { Setting::add } else { Setting::set };
            loading.given.push(setting.name);
            take(setting, &mut loading.config, values)
        }
    }
}

fn unknown(directive: &[u8]) -> String {
    let directive = String::from_utf8_lossy(directive);
    let names = SETTINGS.iter().flat_map(Setting::names);
    let nearest = names.min_by_key(|name| strsim::damerau_levenshtein(name, &directive));
    format!("unknown directive; the nearest is '{}'", nearest.unwrap_or_default())
}
