//! Keeps the two reference pages equal to the tables that they are made from.

use std::collections::BTreeMap;
use std::fmt::Write;

use crate::config::{Change, Config, SETTINGS};
use crate::engine::registry::{Registry, Row};

const HOW: &str = "UPDATE_DOCS=1 cargo test --lib reference";

fn check(page: &str, text: &str) {
    let path = format!("{}/docs/{page}", env!("CARGO_MANIFEST_DIR"));
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, text).unwrap();
    }
    let is_current = std::fs::read_to_string(&path).is_ok_and(|written| written == text);
    assert!(is_current, "docs/{page} is stale: run `{HOW}`");
}

/// Text as code in a table's cell.
fn code(text: &str) -> String {
    format!("`{}`", text.trim_end().replace('|', "\\|"))
}

#[test]
fn commands_page_is_current() {
    let registry = Registry::new(&Config::default()).unwrap();
    let mut groups = BTreeMap::<&str, Vec<&Row>>::new();
    // A container that only holds subcommands says nothing that they do not.
    for row in registry.rows.iter().filter(|row| row.subcommands.is_empty() || row.takes(1)) {
        groups.entry(row.group).or_default().push(row);
    }
    let mut text = format!(
        "# Commands\n\nEvery command, by group. Upper-case words are literal, `[...]` is optional, and \
         `<A | B>` is a choice.\nThis page is made from the command table by `{HOW}`.\n"
    );
    for (group, mut rows) in groups {
        rows.sort_by_key(|row| row.spec.name);
        _ = writeln!(text, "\n## {group}\n\n| Command | What it does |\n| --- | --- |");
        for Row { spec, .. } in rows {
            let name = spec.name.to_uppercase().replace('|', " ");
            assert!(!spec.summary.is_empty(), "{name} has no summary");
            _ = writeln!(
                text,
                "| {} | {} |",
                code(&format!("{name} {}", spec.syntax)),
                spec.summary
            );
        }
    }
    check("commands.md", &text);
}

#[test]
fn settings_page_is_current() {
    let mut text = format!(
        "# Settings\n\nGive a setting in the configuration file, or as `--name value`. Those marked \
         \"yes\" can also be changed with\n`CONFIG SET`; \"protected\" ones need \
         `enable-protected-configs` for that. Other spellings follow the name.\n\
         This page is made from the table of settings by `{HOW}`.\n\n\
         | Setting | Default | At run time | Meaning |\n| --- | --- | --- | --- |\n"
    );
    for setting in SETTINGS {
        let names = setting.names().map(code).collect::<Vec<_>>().join(", ");
        let default = if setting.default.is_empty() { "empty" } else { &code(setting.default) };
        let at_run_time = match setting.change {
            Change::AtStart => "no",
            Change::AnyTime => "yes",
            Change::Protected => "protected",
        };
        _ = writeln!(text, "| {names} | {default} | {at_run_time} | {} |", setting.about);
    }
    check("settings.md", &text);
}
