//! The note that a clean stop leaves at the end of the log: `#AUX name=value ...`.
//!
//! Redis skips such a line. It ends in a bare line feed, which no command does, so nothing that
//! a client has written can pass for one.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use super::Found;
use crate::persistence::load::Aux;

const START: &str = "#AUX";

/// Redis reads no longer a line.
const MAX_BYTES: u64 = 1024;

/// Names and values must be plain words.
pub fn note(aux: &[(&str, String)]) -> String {
    let fields: String = aux.iter().map(|(name, value)| format!(" {name}={value}")).collect();
    format!("{START}{fields}\n")
}

/// The fields of the note that ends a log with no torn tail, if one does.
pub fn last_note(found: &Found) -> io::Result<Aux> {
    let Some((path, len)) = found.files.last() else { return Ok(Aux::new()) };
    let mut end = vec![0; MAX_BYTES.min(*len) as usize];
    let offset = len - end.len() as u64;
    File::open(path)?.read_exact_at(&mut end, offset)?;
    Ok(parse(&end).unwrap_or_default())
}

fn parse(end: &[u8]) -> Option<Aux> {
    let lines = end.strip_suffix(b"\n").filter(|lines| !lines.ends_with(b"\r"))?;
    let line = str::from_utf8(lines.rsplit(|&byte| byte == b'\n').next()?).ok()?;
    let fields = line.strip_prefix(START)?.split(' ').filter_map(|field| field.split_once('='));
    Some(fields.map(|(name, value)| (name.into(), value.into())).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_only_as_the_last_line_and_never_as_a_value() {
        let note = note(&[("repl-id", "abc".into()), ("repl-offset", "7".into())]);
        let fields = vec![("repl-id".into(), "abc".into()), ("repl-offset".into(), "7".into())];
        assert_eq!(parse(format!("$1\r\nv\r\n{note}").as_bytes()), Some(fields));
        assert_eq!(parse(format!("{note}*1\r\n$4\r\nPING\r\n").as_bytes()), None);
        assert_eq!(parse(b"$8\r\n#AUX a=b\r\n"), None);
        assert_eq!(parse(format!("{note}\r\n").as_bytes()), None);
    }
}
