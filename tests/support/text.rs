//! Bytes as text and back, in the notation of case files and of rendered replies.
//!
//! `\xNN` is a byte; `\r`, `\n`, `\t`, `\\`, `\'` and `\"` are as in Rust; and `\{n}` makes a run
//! of `n` out of the byte before it, so `\x00\{512}` is 512 zeros.

use std::fmt::Write;

const SHORTEST_RUN: usize = 16;

/// `bytes` on one line, with runs folded.
pub fn escape(bytes: &[u8]) -> String {
    let mut text = String::new();
    for run in bytes.chunk_by(|a, b| a == b) {
        let written = if run.len() < SHORTEST_RUN { run } else { &run[..1] };
        for &byte in written {
            match byte {
                b'\'' | b'"' => text.push(byte.into()),
                _ => text.extend(byte.escape_ascii().map(char::from)),
            }
        }
        if written.len() < run.len() {
            write!(text, "\\{{{}}}", run.len()).unwrap();
        }
    }
    text
}

/// `bytes` between single quotes, as [`split`] reads them.
pub fn quote(bytes: &[u8]) -> String {
    format!("'{}'", escape(bytes).replace('\'', "\\'"))
}

/// The words of a command line. Unlike a shell, it takes `#` as a plain byte and reads escapes
/// inside quotes and out.
pub fn split(line: &str) -> Option<Vec<Vec<u8>>> {
    let mut words = Vec::new();
    let mut word: Option<Vec<u8>> = None;
    let mut open_quote = None;
    let mut bytes = line.bytes();
    while let Some(byte) = bytes.next() {
        if open_quote.is_none() && byte.is_ascii_whitespace() {
            words.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_default();
        match byte {
            b'\\' => unescape(&mut bytes, word)?,
            b'\'' | b'"' if open_quote.is_none() => open_quote = Some(byte),
            _ if open_quote == Some(byte) => open_quote = None,
            _ => word.push(byte),
        }
    }
    words.extend(word);
    open_quote.is_none().then_some(words)
}

fn unescape(bytes: &mut std::str::Bytes, word: &mut Vec<u8>) -> Option<()> {
    match bytes.next()? {
        b'x' => word.extend(hex::decode([bytes.next()?, bytes.next()?]).ok()?),
        b'r' => word.push(b'\r'),
        b'n' => word.push(b'\n'),
        b't' => word.push(b'\t'),
        b'{' => {
            let digits: String = bytes.take_while(|&byte| byte != b'}').map(char::from).collect();
            let repeated = word.pop()?;
            word.extend(std::iter::repeat_n(repeated, digits.parse().ok()?));
        }
        other => word.push(other),
    }
    Some(())
}
