//! The string functions whose stock versions have no bound on their time or memory.

use std::ops::Range;

use super::base::check_time;
use super::pattern::{Capture, Matcher};
use crate::engine::Engine;
use crate::engine::scripting::lua::{At, Outcome, Raise, Stack, Value, native};
use crate::engine::scripting::sandbox::Member::Function;
use crate::engine::scripting::sandbox::Members;

pub const MEMBERS: Members = &[
    ("rep", Function(native(repeat))),
    ("find", Function(native(search::<true>))),
    ("match", Function(native(search::<false>))),
    ("gmatch", Function(native(gmatch))),
    ("gfind", Function(native(gmatch))),
    ("gsub", Function(native(gsub))),
];

/// Refuses a string that cannot fit before any of it is made.
fn repeat(stack: &mut Stack, _: &mut Engine) -> Outcome {
    let (len, count) =
        (stack.string_argument(1)?.len(), stack.integer_argument(2)?.max(0) as usize);
    stack.check_memory(len.saturating_mul(count), 0)?;
    let repeated = stack.string_argument(1)?.repeat(count);
    stack.push_bytes(&repeated);
    Ok(1)
}

/// The pattern without its anchor, and whether it had one.
fn unanchored(pattern: &[u8]) -> (&[u8], bool) {
    pattern.strip_prefix(b"^").map_or((pattern, false), |rest| (rest, true))
}

fn find(
    matcher: &mut Matcher,
    from: usize,
    is_anchored: bool,
    stack: &mut Stack,
    engine: &mut Engine,
) -> Outcome<Option<Range<usize>>> {
    let last = if is_anchored { from.min(matcher.subject.len()) } else { matcher.subject.len() };
    matcher.find(from..last + 1, &mut || check_time(stack, engine))
}

/// The next place to search from. An empty match must not be found again.
fn after(found: &Range<usize>) -> usize {
    found.end + usize::from(found.is_empty())
}

fn push_captures(
    stack: &mut Stack,
    matcher: &Matcher,
    found: &Range<usize>,
    count: usize,
) -> Outcome {
    if !stack.reserve(count as i32 + 2) {
        return Err(Raise::message("stack overflow (too many captures)"));
    }
    for index in 0..count {
        match matcher.capture(index, found)? {
            Capture::Position(at) => stack.push_number((at + 1) as f64),
            Capture::Text(range) => {
                stack.check_memory(range.len(), 0)?;
                stack.push_bytes(&matcher.subject[range]);
            }
        }
    }
    Ok(count as i32)
}

/// `string.find`, which gives the match's place, and `string.match`, which does not.
fn search<const GIVES_PLACE: bool>(stack: &mut Stack, engine: &mut Engine) -> Outcome {
    stack.with_strings(1, |stack, subject, whole_pattern| {
        let from = match stack.optional_integer(3)?.unwrap_or(1) {
            back @ ..0 => subject.len().saturating_sub(back.unsigned_abs() as usize),
            first => (first.max(1) as usize - 1).min(subject.len()),
        };
        let (pattern, is_anchored) = unanchored(whole_pattern);
        let mut matcher = Matcher::new(subject, pattern);
        let is_special = |byte: &u8| b"^$*+?.([%-".contains(byte);
        let is_plain = GIVES_PLACE
            && (stack.get(4).is_true()
                || !whole_pattern.iter().take_while(|&&b| b != 0).any(is_special));
        let found = if is_plain {
            let start = memchr::memmem::find(&subject[from..], whole_pattern);
            start.map(|start| from + start..from + start + whole_pattern.len())
        } else {
            find(&mut matcher, from, is_anchored, stack, engine)?
        };
        let Some(found) = found else {
            stack.push(Value::Nil);
            return Ok(1);
        };
        if !GIVES_PLACE {
            return push_captures(stack, &matcher, &found, matcher.result_count());
        }
        stack.push_number((found.start + 1) as f64);
        stack.push_number(found.end as f64);
        Ok(2 + push_captures(stack, &matcher, &found, matcher.capture_count())?)
    })
}

/// The iterator's upvalues are the subject, and a list of the pattern and the next place.
fn gmatch(stack: &mut Stack, _: &mut Engine) -> Outcome {
    stack.string_argument(1)?;
    stack.string_argument(2)?;
    stack.push_copy(1);
    let state = stack.push_table(2, 0);
    stack.push_copy(2);
    stack.set_item(state, 1);
    stack.push_closure(native(next_match));
    Ok(1)
}

fn next_match(stack: &mut Stack, engine: &mut Engine) -> Outcome {
    stack.truncate(0);
    stack.push_upvalues();
    // The frame becomes the list, the subject, the pattern and the place.
    stack.insert(1);
    let (state, from) = (1, 4);
    stack.push_item(state, 1);
    stack.push_item(state, 2);
    stack.with_strings(2, |stack, subject, pattern| {
        let (mut matcher, from) =
            (Matcher::new(subject, pattern), stack.to_number(from).unwrap_or(0.0));
        let Some(found) = find(&mut matcher, from as usize, false, stack, engine)? else {
            return Ok(0);
        };
        stack.push_number(after(&found) as f64);
        stack.set_item(state, 2);
        push_captures(stack, &matcher, &found, matcher.result_count())
    })
}

const REPLACEMENT: At = 3;

fn gsub(stack: &mut Stack, engine: &mut Engine) -> Outcome {
    if matches!(stack.get(REPLACEMENT), Value::Number(_)) {
        stack.string_argument(REPLACEMENT)?;
    }
    stack.with_strings(1, |stack, subject, pattern| {
        let most = stack.optional_integer(4)?.unwrap_or(i64::MAX);
        if !matches!(stack.get(REPLACEMENT), Value::String(_) | Value::Table | Value::Function) {
            return Err(Raise::argument(REPLACEMENT, "string/function/table expected"));
        }
        let (pattern, is_anchored) = unanchored(pattern);
        let (mut matcher, mut out) = (Matcher::new(subject, pattern), Vec::new());
        let (mut count, mut copied, mut from) = (0, 0, 0);
        while count < if is_anchored { most.min(1) } else { most }
            && let Some(found) = find(&mut matcher, from, is_anchored, stack, engine)?
        {
            out.extend_from_slice(&subject[copied..found.start]);
            match stack.get(REPLACEMENT) {
                Value::String(template) => expand(template, &matcher, &found, stack, &mut out)?,
                _ => ask_for_replacement(&matcher, &found, stack, engine, &mut out)?,
            }
            stack.check_memory(out.len(), 0)?;
            (count, copied, from) = (count + 1, found.end, after(&found));
        }
        out.extend_from_slice(&subject[copied..]);
        stack.push_bytes(&out);
        stack.push_number(count as f64);
        Ok(2)
    })
}

fn expand(
    template: &[u8],
    matcher: &Matcher,
    found: &Range<usize>,
    stack: &Stack,
    out: &mut Vec<u8>,
) -> Outcome<()> {
    let mut bytes = template.iter().copied();
    while let Some(byte) = bytes.next() {
        // After a last `%`, Lua reads the zero that ends every string.
        let capture = match (byte == b'%').then(|| bytes.next().unwrap_or(0)) {
            Some(b'0') => Capture::Text(found.clone()),
            Some(digit @ b'1'..=b'9') => matcher.capture(usize::from(digit - b'1'), found)?,
            escaped => {
                out.push(escaped.unwrap_or(byte));
                continue;
            }
        };
        match capture {
            Capture::Text(range) => out.extend_from_slice(&matcher.subject[range]),
            Capture::Position(at) => out.extend(itoa::Buffer::new().format(at + 1).bytes()),
        }
        stack.check_memory(out.len(), 0)?;
    }
    Ok(())
}

/// Calls the replacement with the captures, or looks the first up in it.
fn ask_for_replacement(
    matcher: &Matcher,
    found: &Range<usize>,
    stack: &mut Stack,
    engine: &mut Engine,
    out: &mut Vec<u8>,
) -> Outcome<()> {
    let (result, is_table) = (stack.top() + 1, stack.get(REPLACEMENT) == Value::Table);
    if is_table && stack.push_metatable(REPLACEMENT).is_none() {
        push_captures(stack, matcher, found, 1)?;
        stack.look_up(REPLACEMENT);
    } else {
        if is_table {
            stack.pop();
            stack.compile(b"local t, k = ... return t[k]", c"=gsub").map_err(|_| Raise::Top)?;
        }
        stack.push_copy(REPLACEMENT);
        push_captures(stack, matcher, found, if is_table { 1 } else { matcher.result_count() })?;
        stack.protected_call(engine, result, false, None).map_err(|_| Raise::Top)?;
    }
    match stack.get(result) {
        Value::String(text) => out.extend_from_slice(text),
        Value::Number(_) => out.extend(stack.text(result)),
        value if !value.is_true() => out.extend_from_slice(&matcher.subject[found.clone()]),
        value => {
            return Err(Raise::message(format!(
                "invalid replacement value (a {})",
                value.type_name()
            )));
        }
    }
    stack.pop();
    Ok(())
}
