//! A row's syntax line as the tree of arguments that COMMAND DOCS gives and redis-cli hints from.

use std::iter::Peekable;

use crate::protocol::Reply;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Argument {
    name: String,
    kind: &'static str,
    token: Option<&'static str>,
    optional: bool,
    multiple: bool,
    /// Each repetition starts with the token again.
    multiple_token: bool,
    parts: Vec<Argument>,
}

pub fn parse(syntax: &'static str) -> Vec<Argument> {
    let pieces = syntax.split(' ').flat_map(|word| {
        let opened = word.len() - word.trim_start_matches(['[', '<']).len();
        let closed = word.trim_end_matches([']', '>']).len().max(opened);
        let marks = |from, to| (from..to).map(move |at| &word[at..=at]);
        marks(0, opened).chain([&word[opened..closed]]).chain(marks(closed, word.len()))
    });
    let mut choices = choices(&mut pieces.filter(|piece| !piece.is_empty()).peekable()).0;
    if choices.len() == 1 { choices.remove(0) } else { vec![one_of(choices)] }
}

/// Reads `a b | c` up to its closing bracket, and says whether it ended in `...`.
fn choices(
    pieces: &mut Peekable<impl Iterator<Item = &'static str>>,
) -> (Vec<Vec<Argument>>, bool) {
    let (mut done, mut sequence, mut repeats) = (Vec::new(), Vec::<Argument>::new(), false);
    let is_token = |piece: &str| !piece.contains(|c: char| c.is_ascii_lowercase());
    while let Some(piece) = pieces.next() {
        match piece {
            "]" | ">" => break,
            "|" => done.push(std::mem::take(&mut sequence)),
            "..." => repeats = true,
            "[" | "<" => match choices(pieces) {
                (inner, true) => repeat(&mut sequence, inner),
                (inner, false) => {
                    sequence.push(Argument { optional: piece == "[", ..one_of(inner) })
                }
            },
            token if is_token(token) => {
                sequence.push(match pieces.next_if(|next| !is_token(next)) {
                    Some(name) => Argument { token: Some(token), ..value(name) },
                    None => Argument {
                        kind: "pure-token",
                        token: Some(token),
                        ..value(&token.to_lowercase())
                    },
                })
            }
            name => sequence.push(value(name)),
        }
    }
    done.push(sequence);
    (done, repeats)
}

/// Folds `[x y ...]` into the `x y` before it; with none before, it is optional and repeated.
fn repeat(sequence: &mut Vec<Argument>, inner: Vec<Vec<Argument>>) {
    let count = if inner.len() == 1 { inner[0].len() } else { 1 };
    let again = one_of(inner);
    let before = block(sequence[sequence.len().saturating_sub(count)..].to_vec());
    let multiple_token = again.token.is_some();
    if before.name == again.name {
        sequence.truncate(sequence.len() - count);
        sequence.push(Argument { multiple: true, multiple_token, ..before });
    } else {
        sequence.push(Argument { optional: true, multiple: true, multiple_token, ..again });
    }
}

fn value(name: &str) -> Argument {
    let kind = match name {
        "key" | "key1" | "key2" | "newkey" | "source" | "destination" | "destkey" | "sourcekey" => {
            "key"
        }
        "pattern" => "pattern",
        "unix-time-seconds" | "unix-time-milliseconds" => "unix-time",
        "count" | "numkeys" | "numfields" | "seconds" | "milliseconds" | "offset" | "index"
        | "cursor" => "integer",
        "score" | "longitude" | "latitude" | "radius" | "width" | "height" => "double",
        _ => "string",
    };
    Argument { name: name.into(), kind, ..Argument::default() }
}

fn group(kind: &'static str, mut parts: Vec<Argument>) -> Argument {
    if parts.len() == 1 {
        return parts.remove(0);
    }
    let name = parts.iter().map(|part| &part.name[..]).collect::<Vec<_>>().join("-");
    Argument { name, kind, parts, ..Argument::default() }
}

fn block(mut parts: Vec<Argument>) -> Argument {
    // A block's leading token belongs to the block.
    let leads = parts.len() > 1
        && parts[0].kind != "pure-token"
        && !parts[0].optional
        && !parts[0].multiple;
    let token = if leads { parts[0].token.take() } else { None };
    let block = group("block", parts);
    Argument { token: token.or(block.token), ..block }
}

fn one_of(choices: Vec<Vec<Argument>>) -> Argument {
    group("oneof", choices.into_iter().map(block).collect())
}

pub fn write(reply: &mut Reply, arguments: &[Argument]) {
    reply.array(arguments.len());
    for argument in arguments {
        let Argument { name, kind, token, parts, .. } = argument;
        let flags = [
            ("optional", argument.optional),
            ("multiple", argument.multiple),
            ("multiple_token", argument.multiple_token),
        ];
        let flags: Vec<&str> = flags.iter().filter(|flag| flag.1).map(|flag| flag.0).collect();
        reply.map(3 + usize::from(token.is_some()) + usize::from(!flags.is_empty()));
        let mut texts = vec!["name", name, "type", kind];
        texts.extend(parts.is_empty().then_some(["display_text", name]).into_iter().flatten());
        texts.extend(token.map(|token| ["token", token]).into_iter().flatten());
        texts.iter().for_each(|text| reply.bulk(text));
        if !flags.is_empty() {
            reply.bulk("flags");
            super::introspection::statuses(reply, &flags);
        }
        if !parts.is_empty() {
            reply.bulk("arguments");
            write(reply, parts);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_choices_blocks_and_repeats() {
        let [key, condition, limit, pairs, get] = &parse(
            "key [NX | XX] [LIMIT offset count] score member [score member ...] [GET pattern [GET pattern ...]]",
        )[..] else {
            panic!("there are five arguments");
        };
        assert_eq!((key.kind, key.optional), ("key", false));
        assert_eq!((condition.kind, condition.optional), ("oneof", true));
        assert_eq!(condition.parts[1].token, Some("XX"));
        assert_eq!((limit.kind, limit.token, limit.parts.len()), ("block", Some("LIMIT"), 2));
        assert_eq!((pairs.kind, pairs.multiple, pairs.optional), ("block", true, false));
        assert_eq!((get.token, get.multiple_token, get.optional), (Some("GET"), true, true));
        assert_eq!(parse(""), []);
    }
}
