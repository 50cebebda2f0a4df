//! Redis's glob patterns: `*`, `?`, `[a-z]`, `[^a]`, and `\` to take the next byte literally.

/// Whether `pattern` matches all of `text`. Only the latest `*` is ever retried, so the work is
/// at most the product of the two lengths, and nothing recurses.
pub fn matches(pattern: &[u8], text: &[u8]) -> bool {
    let (mut pattern, mut text) = (pattern, text);
    let mut retry: Option<(&[u8], &[u8])> = None;
    loop {
        if let [b'*', rest @ ..] = pattern {
            if rest.is_empty() {
                return true;
            }
            pattern = rest;
            retry = Some((pattern, text));
            continue;
        }
        let [byte, later @ ..] = text else { return pattern.is_empty() };
        if let Some(rest) = match_one(pattern, *byte) {
            (pattern, text) = (rest, later);
        } else if let Some((after_star, [_, later @ ..])) = retry {
            (pattern, text) = (after_star, later);
            retry = Some((pattern, text));
        } else {
            return false;
        }
    }
}

/// What is left of `pattern` if its first element takes `byte`.
#[inline]
fn match_one(pattern: &[u8], byte: u8) -> Option<&[u8]> {
    match pattern {
        [] => None,
        [b'?', rest @ ..] => Some(rest),
        [b'[', b'^', class @ ..] => Some(match_class(class, byte)).filter(|m| !m.0).map(|m| m.1),
        [b'[', class @ ..] => Some(match_class(class, byte)).filter(|m| m.0).map(|m| m.1),
        [b'\\', literal, rest @ ..] | [literal, rest @ ..] => (*literal == byte).then_some(rest),
    }
}

/// Whether the class holds `byte`, and what follows it. An unclosed class runs to the end.
fn match_class(mut class: &[u8], byte: u8) -> (bool, &[u8]) {
    let mut found = false;
    loop {
        let (low, high, rest) = match class {
            [] => return (found, class),
            [b']', rest @ ..] => return (found, rest),
            [b'\\', literal, rest @ ..] => (literal, literal, rest),
            [from, b'-', to, rest @ ..] => (from.min(to), from.max(to), rest),
            [literal, rest @ ..] => (literal, literal, rest),
        };
        found |= (low..=high).contains(&&byte);
        class = rest;
    }
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn each_element_matches_what_it_should() {
        for (pattern, yes, no) in [
            ("h?llo", "hello", "hllo"),
            ("a*b*c", "aXbXbXc", "aXcXb"),
            ("a**", "a", "ba"),
            ("[a-c]x", "bx", "dx"),
            ("[c-a]", "b", "-"),
            ("[^ab]", "c", "a"),
            ("[\\]]", "]", "\\"),
            ("\\*", "*", "x"),
            ("a\\", "a\\", "a"),
            ("[ab", "b", "["),
            ("", "", "a"),
        ] {
            assert!(matches(pattern.as_bytes(), yes.as_bytes()), "{pattern} on {yes}");
            assert!(!matches(pattern.as_bytes(), no.as_bytes()), "{pattern} on {no}");
        }
    }

    #[test]
    fn many_stars_do_not_multiply_the_work() {
        assert!(!matches(("a*".repeat(50_000) + "b").as_bytes(), &[b'a'; 100_000]));
    }
}
