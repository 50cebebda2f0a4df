//! Limits for Lua's string functions.

use crate::engine::Engine;
use crate::engine::scripting::lua::{Outcome, Raise, Stack, Value, native};
use crate::engine::scripting::sandbox::Member::{Function, Wrapper};
use crate::engine::scripting::sandbox::Members;

pub const MEMBERS: Members = &[
    ("rep", Function(native(repeat))),
    ("find", Wrapper(native(find))),
    ("match", Wrapper(native(check_pattern))),
    ("gmatch", Wrapper(native(check_pattern))),
    ("gfind", Wrapper(native(check_pattern))),
    ("gsub", Wrapper(native(check_pattern))),
];

/// Lua's matcher recurses at each repetition and capture, with no limit of its own.
const MAX_RECURSIONS: usize = 5000;

fn check_pattern(stack: &mut Stack, _: &mut Engine) -> Outcome {
    match stack.get(2) {
        Value::String(pattern)
            if pattern.len() > MAX_RECURSIONS
                && pattern.iter().filter(|byte| b"?*+-()".contains(byte)).count()
                    > MAX_RECURSIONS =>
        {
            Err(Raise::message("pattern too complex"))
        }
        _ => Err(Raise::Forward),
    }
}

fn find(stack: &mut Stack, engine: &mut Engine) -> Outcome {
    let is_plain = stack.get(4).is_true();
    if is_plain { Err(Raise::Forward) } else { check_pattern(stack, engine) }
}

/// Refuses a string that cannot fit before any of it is made.
fn repeat(stack: &mut Stack, _: &mut Engine) -> Outcome {
    let (len, count) =
        (stack.string_argument(1)?.len(), stack.integer_argument(2)?.max(0) as usize);
    stack.check_memory(len.saturating_mul(count), 0)?;
    let repeated = stack.string_argument(1)?.repeat(count);
    stack.push_bytes(&repeated);
    Ok(1)
}
