//! Lines of quoted words, as in inline commands, configuration files and MONITOR's output.

/// Splits at white space. Double quotes take `\n`, `\r`, `\t`, `\b`, `\a` and `\xNN`; single
/// quotes take only `\'`. `None` if a quote is left open or is not followed by a space.
pub fn split(line: &[u8]) -> Option<Vec<Vec<u8>>> {
    let mut words = Vec::new();
    let mut rest = line.trim_ascii_start();
    while !rest.is_empty() {
        let bare = |byte: &&u8| !byte.is_ascii_whitespace() && !b"\"'".contains(byte);
        let mut word: Vec<u8> = rest.iter().take_while(bare).copied().collect();
        rest = &rest[word.len()..];
        if let [quote @ (b'"' | b'\''), quoted @ ..] = rest {
            rest = unquote(*quote, quoted, &mut word)?;
            if rest.first().is_some_and(|byte| !byte.is_ascii_whitespace()) {
                return None;
            }
        }
        words.push(word);
        rest = rest.trim_ascii_start();
    }
    Some(words)
}

const ESCAPES: [(u8, u8); 5] = [(b'n', b'\n'), (b'r', b'\r'), (b't', b'\t'), (b'b', 8), (b'a', 7)];

fn unquote<'a>(quote: u8, mut text: &'a [u8], word: &mut Vec<u8>) -> Option<&'a [u8]> {
    loop {
        let mut coded = [0];
        let (byte, rest) = match (quote, text) {
            (_, []) => return None,
            (b'"', [b'\\', b'x', high, low, rest @ ..])
                if hex::decode_to_slice([*high, *low], &mut coded).is_ok() =>
            {
                (coded[0], rest)
            }
            (b'"', [b'\\', name, rest @ ..]) => {
                (ESCAPES.iter().find(|escape| escape.0 == *name).map_or(*name, |e| e.1), rest)
            }
            (b'\'', [b'\\', b'\'', rest @ ..]) => (b'\'', rest),
            (_, [byte, rest @ ..]) if *byte == quote => return Some(rest),
            (_, [byte, rest @ ..]) => (*byte, rest),
        };
        word.push(byte);
        text = rest;
    }
}

/// `word` in double quotes, in printable ASCII that [`split`] reads back.
pub fn quote(word: &[u8]) -> String {
    let mut text = String::from('"');
    for &byte in word {
        match ESCAPES.iter().find(|escape| escape.1 == byte) {
            Some(&(name, _)) => text.extend(['\\', name.into()]),
            None if byte == b'\'' => text.push('\''),
            None => text.extend(byte.escape_ascii().map(char::from)),
        }
    }
    text + "\""
}

/// As [`quote`], unless [`split`] reads `word` back as it is.
pub fn quote_if_needed(word: &[u8]) -> String {
    let is_plain = |byte: &u8| byte.is_ascii_graphic() && !b"\"'".contains(byte);
    if !word.is_empty() && word.iter().all(is_plain) {
        String::from_utf8_lossy(word).into()
    } else {
        quote(word)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_quoted_words() {
        let words = split(br#" set	"a b\x41\n\q" 'it\'s \n' x"y z" "" "#).unwrap();
        assert_eq!(words, [&b"set"[..], b"a bA\nq", br"it's \n", b"xy z", b""]);
        for unbalanced in [r#""a"#, "'a", r#""a"b"#, r#""a\"#] {
            assert_eq!(split(unbalanced.as_bytes()), None, "{unbalanced}");
        }
    }

    #[test]
    fn any_bytes_survive_quoting() {
        let word: Vec<u8> = (0..=255).collect();
        assert_eq!(split(quote(&word).as_bytes()), Some(vec![word]));
    }
}
