//! Redis's glob patterns: `*`, `?`, `[a-z]`, `[^a]`, and `\` to take the next byte literally.

/// The most bytes of a pattern that may follow a `*` before the next. Matching may try them at
/// each place in the text.
const MAX_STRETCH: usize = 4096;

/// Whether no stretch of `pattern` is longer than [`MAX_STRETCH`].
pub fn is_bounded(mut pattern: &[u8]) -> bool {
    let mut after_star = None;
    while !pattern.is_empty() {
        match pattern {
            [b'*', rest @ ..] => (pattern, after_star) = (rest, Some(rest.len())),
            _ => pattern = match_one(pattern, 0).1,
        }
        if after_star.is_some_and(|len| len - pattern.len() > MAX_STRETCH) {
            return false;
        }
    }
    true
}

/// Whether `pattern` matches all of `text`. Only the latest `*` is ever retried, so the work is
/// at most the text's length times the longest stretch after a `*`, and nothing recurses.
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
        if let (true, rest) = match_one(pattern, *byte) {
            (pattern, text) = (rest, later);
        } else if let Some((after_star, [_, later @ ..])) = retry {
            (pattern, text) = (after_star, later);
            retry = Some((pattern, text));
        } else {
            return false;
        }
    }
}

/// Whether the first element of `pattern` takes `byte`, and what follows that element.
#[inline]
fn match_one(pattern: &[u8], byte: u8) -> (bool, &[u8]) {
    match pattern {
        [] => (false, pattern),
        [b'?', rest @ ..] => (true, rest),
        [b'[', b'^', class @ ..] => {
            let (found, rest) = match_class(class, byte);
            (!found, rest)
        }
        [b'[', class @ ..] => match_class(class, byte),
        [b'\\', literal, rest @ ..] | [literal, rest @ ..] => (*literal == byte, rest),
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
    use super::*;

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
    fn only_a_long_stretch_after_a_star_is_unbounded() {
        let most = "a".repeat(MAX_STRETCH);
        for bounded in [format!("{most}{most}*"), format!("*{most}*{most}"), "a*".repeat(50_000)] {
            assert!(is_bounded(bounded.as_bytes()));
        }
        for stretch in [format!("{most}b"), "\\*".repeat(MAX_STRETCH), format!("[*{most}")] {
            assert!(!is_bounded(format!("*{stretch}").as_bytes()));
        }
    }

    #[test]
    fn many_stars_do_not_multiply_the_work() {
        assert!(!matches(("a*".repeat(50_000) + "b").as_bytes(), &[b'a'; 100_000]));
    }
}
