//! Keeping passwords out of MONITOR and SLOWLOG.

use std::borrow::Cow;

use crate::engine::registry::Row;

const SECRET_SETTINGS: &[&str] = &[
    "requirepass",
    "masterauth",
    "masteruser",
    "primaryauth",
    "primaryuser",
    "tls-key-file-pass",
    "tls-client-key-file-pass",
];

/// A command's words, with each secret replaced. A command that failed is covered too.
pub fn redact<'w, 'a>(row: &Row, words: &'w [&'a [u8]]) -> Cow<'w, [&'a [u8]]> {
    let follows = |at: usize, distance: usize, keyword: &str| {
        at > distance && words[at - distance].eq_ignore_ascii_case(keyword.as_bytes())
    };
    let is_secret: &dyn Fn(usize) -> bool = match row.spec.name {
        "auth" | "acl|setuser" | "acl|getuser" | "acl|deluser" => &|_| true,
        "acl|dryrun" => &|at| at > 3,
        "hello" => &|at| follows(at, 1, "AUTH") || follows(at, 2, "AUTH"),
        "migrate" => &|at| {
            at > 6 && (follows(at, 1, "AUTH") || follows(at, 1, "AUTH2") || follows(at, 2, "AUTH2"))
        },
        "config|set" => &|at| SECRET_SETTINGS.iter().any(|name| follows(at, 1, name)),
        _ => return words.into(),
    };
    let shown = |at| if at >= row.name_words && is_secret(at) { b"(redacted)" } else { words[at] };
    (0..words.len()).map(shown).collect()
}
