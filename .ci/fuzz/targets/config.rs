//! Configuration files. One is refused in a single line, or its values survive CONFIG REWRITE.

#![no_main]

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use tempfile::TempDir;
use tessera_fuzz::seeds;
use tessera_server::base::words;
use tessera_server::config::{self, SETTINGS};

static DIR: LazyLock<TempDir> = LazyLock::new(|| TempDir::new().unwrap());

fn files() -> Vec<Vec<u8>> {
    let defaults = SETTINGS.iter().map(|s| format!("{} \"{}\"\n", s.name, s.default));
    let others = [
        "\u{feff}PORT\t7000\r\n# comment\r\nmaxmemory 1GB\r\nsave 900 1\r\nsave 60 5\r\n",
        "requirepass \"a\\x00\\n\"\nuser alice on >pw ~k:* +@read\nrename-command GET ''\n",
        "cluster-enabled no\nactivedefrag yes\nreplicaof 127.0.0.1 1\nnotify-keyspace-events KEA\n",
    ];
    defaults.chain(others.map(String::from)).map(String::into_bytes).collect()
}

/// An input must not lead to files that are not its own.
fn includes_files(path: &Path) -> bool {
    let lines = config::read_lines(path).unwrap_or_default();
    let mut words = lines.iter().filter_map(|(_, line)| words::split(line)).flatten();
    words.any(|word| word.eq_ignore_ascii_case(b"include"))
}

fuzz_target!(init: seeds::plant(files), |text: &[u8]| {
    let (given, rewritten) = (DIR.path().join("given"), DIR.path().join("rewritten"));
    fs::write(&given, text).unwrap();
    if includes_files(&given) {
        return;
    }
    match config::load(&[given.into()]) {
        Err(reason) => assert!(!reason.contains(['\r', '\n']), "{reason:?}"),
        Ok(loaded) => {
            fs::write(&rewritten, "").unwrap();
            config::rewrite(&rewritten, &loaded).unwrap();
            let again = config::load(&[rewritten.into()]).unwrap();
            for setting in SETTINGS {
                assert_eq!(setting.get(&loaded), setting.get(&again), "{}", setting.name);
            }
        }
    }
});
