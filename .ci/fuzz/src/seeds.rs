//! First inputs, which each target makes from this project's own tests as it starts.

use std::fs;
use std::path::{Path, PathBuf};

use tessera_server::protocol::encode_command;

use crate::{Words, script, text};

/// Writes seeds into the folder that `FUZZ_SEEDS` names, if it is set.
pub fn plant(seeds: impl FnOnce() -> Vec<Vec<u8>>) {
    let Some(dir) = std::env::var_os("FUZZ_SEEDS").map(PathBuf::from) else { return };
    for (index, seed) in seeds().iter().enumerate() {
        fs::write(dir.join(format!("seed-{index}")), seed).unwrap();
    }
}

/// The contents of the files under a folder of `tests` whose names end in `ending`.
pub fn files(folder: impl AsRef<Path>, ending: &str) -> Vec<Vec<u8>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests").join(folder);
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|e| e.unwrap().path()).collect();
    paths.sort();
    let contents = |path: PathBuf| match path.to_string_lossy().ends_with(ending) {
        true => vec![fs::read(path).unwrap()],
        false if path.is_dir() => files(path, ending),
        false => Vec::new(),
    };
    paths.into_iter().flat_map(contents).collect()
}

/// The commands of `tests/cases`, a few at a time.
pub fn cases() -> Vec<Vec<Words>> {
    let commands = |case: Vec<u8>| {
        let text = String::from_utf8(case).unwrap();
        let lines = text.lines().filter(|line| !line.starts_with('#')).filter_map(text::split);
        let unmarked = lines.map(|mut words| {
            words.retain(|word| !word.starts_with(b"@"));
            words
        });
        let is_short = |words: &Words| (1..500).contains(&words.concat().len());
        let usable: Vec<_> = unmarked.filter(|w| is_short(w) && script::may_run(w)).collect();
        usable.chunks(20).map(<[_]>::to_vec).collect::<Vec<_>>()
    };
    files("cases", ".txt").into_iter().flat_map(commands).collect()
}

pub fn as_requests(commands: &[Words]) -> Vec<u8> {
    let mut bytes = Vec::new();
    commands.iter().for_each(|words| encode_command(&mut bytes, words));
    bytes
}
