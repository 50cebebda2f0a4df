//! The `cjson` library and its settings. Strings are bytes, which need not be UTF-8.

mod decode;
mod encode;

use crate::engine::Engine;
use crate::engine::scripting::lua::{At, Outcome, Raise, Stack, Value, native};
use crate::engine::scripting::sandbox::Member::{Constant, Function};
use crate::engine::scripting::sandbox::{self, Members};

pub const MEMBERS: Members = &[
    ("encode", Function(native(encode::encode))),
    ("decode", Function(native(decode::decode))),
    ("null", Constant(Value::Null)),
    ("new", Function(native(new))),
    ("encode_sparse_array", Function(native(sparse_array))),
    ("encode_invalid_numbers", Function(native(encode_invalid_numbers))),
    ("encode_max_depth", Function(native(|s, e| integer(s, &mut of(e).encode_depth, i32::MAX)))),
    ("decode_max_depth", Function(native(|s, e| integer(s, &mut of(e).decode_depth, i32::MAX)))),
    ("encode_number_precision", Function(native(|s, e| integer(s, &mut of(e).digits, 14)))),
    ("encode_keep_buffer", Function(native(|s, e| switch(s, &mut of(e).keeps_buffer)))),
    ("decode_invalid_numbers", Function(native(|s, e| switch(s, &mut of(e).decodes_invalid)))),
    ("decode_array_with_array_mt", Function(native(|s, e| switch(s, &mut of(e).marks_arrays)))),
    ("_NAME", Constant(Value::String(b"cjson"))),
    ("_VERSION", Constant(Value::String(b"2.1.0"))),
];

/// A table whose metatable has this field is an array, even if it is empty.
pub const ARRAY_MARK: &str = "__is_cjson_array";

const DEFAULT_DEPTH: i32 = 1000;
/// No setting allows more, as each level takes some of the thread's stack.
const MAX_DEPTH: i32 = 3000;

/// Each letter that may follow a backslash, and the byte that it stands for.
const ESCAPES: [(u8, u8); 8] = [
    (b'"', b'"'),
    (b'\\', b'\\'),
    (b'/', b'/'),
    (b'b', 8),
    (b'f', 12),
    (b'n', b'\n'),
    (b'r', b'\r'),
    (b't', b'\t'),
];

/// What becomes of NaN and the infinities.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Invalid {
    Refused,
    Spelled,
    Null,
}

/// They last for one run, so that no script can upset another.
#[derive(Clone, Copy)]
pub struct Settings {
    /// A sparse array becomes an object, not an error.
    converts_sparse: bool,
    /// An array is sparse if it is longer than this many times its items, and than `safe_len`.
    sparse_ratio: i32,
    safe_len: i32,
    encode_depth: i32,
    decode_depth: i32,
    digits: i32,
    /// Only for scripts to read back: it makes no difference that they could see.
    keeps_buffer: bool,
    encodes_invalid: Invalid,
    decodes_invalid: bool,
    marks_arrays: bool,
}

impl Default for Settings {
    #[inline]
    fn default() -> Settings {
        Settings {
            converts_sparse: false,
            sparse_ratio: 2,
            safe_len: 10,
            encode_depth: DEFAULT_DEPTH,
            decode_depth: DEFAULT_DEPTH,
            digits: 14,
            keeps_buffer: true,
            encodes_invalid: Invalid::Refused,
            decodes_invalid: true,
            marks_arrays: false,
        }
    }
}

fn of(engine: &mut Engine) -> &mut Settings {
    &mut engine.scripts.run.json
}

fn expect_one_argument(stack: &Stack) -> Outcome<()> {
    if stack.top() == 1 { Ok(()) } else { Err(Raise::argument(1, "expected 1 argument")) }
}

/// A table of the script's own, with the same settings.
fn new(stack: &mut Stack, _: &mut Engine) -> Outcome {
    let table = stack.push_table(0, MEMBERS.len());
    sandbox::add_members(stack, table, MEMBERS);
    Ok(1)
}

fn allow_arguments(stack: &Stack, most: At) -> Outcome<()> {
    if stack.top() > most {
        Err(Raise::argument(most + 1, "found too many arguments"))
    } else {
        Ok(())
    }
}

fn read_integer(stack: &Stack, at: At, setting: &mut i32, least: i32, most: i32) -> Outcome<()> {
    match stack.optional_integer(at)?.map(i32::try_from) {
        None => {}
        Some(Ok(number)) if (least..=most).contains(&number) => *setting = number,
        _ => {
            return Err(Raise::argument(1, format!("expected integer between {least} and {most}")));
        }
    }
    Ok(())
}

fn read_switch(stack: &mut Stack, setting: &mut bool) -> Outcome<()> {
    *setting = match stack.get(1) {
        Value::Absent | Value::Nil => *setting,
        Value::Boolean(on) => on,
        _ => match stack.string_argument(1)? {
            b"on" => true,
            b"off" => false,
            other => {
                return Err(Raise::argument(
                    1,
                    format!("invalid option '{}'", other.escape_ascii()),
                ));
            }
        },
    };
    Ok(())
}

/// Like each function below, changes a setting if it is given a value, and returns the setting.
fn integer(stack: &mut Stack, setting: &mut i32, most: i32) -> Outcome {
    allow_arguments(stack, 1)?;
    read_integer(stack, 1, setting, 1, most)?;
    stack.push_number(*setting);
    Ok(1)
}

fn switch(stack: &mut Stack, setting: &mut bool) -> Outcome {
    allow_arguments(stack, 1)?;
    read_switch(stack, setting)?;
    stack.push(Value::Boolean(*setting));
    Ok(1)
}

fn encode_invalid_numbers(stack: &mut Stack, engine: &mut Engine) -> Outcome {
    let setting = &mut of(engine).encodes_invalid;
    let given = stack.get(1);
    if given == Value::String(b"null") || given.is_nil() && *setting == Invalid::Null {
        *setting = Invalid::Null;
        stack.push_bytes(b"null");
        return Ok(1);
    }
    let mut is_on = *setting == Invalid::Spelled;
    let results = switch(stack, &mut is_on)?;
    *setting = if is_on { Invalid::Spelled } else { Invalid::Refused };
    Ok(results)
}

fn sparse_array(stack: &mut Stack, engine: &mut Engine) -> Outcome {
    let settings = of(engine);
    allow_arguments(stack, 3)?;
    read_switch(stack, &mut settings.converts_sparse)?;
    read_integer(stack, 2, &mut settings.sparse_ratio, 0, i32::MAX)?;
    read_integer(stack, 3, &mut settings.safe_len, 0, i32::MAX)?;
    stack.push(Value::Boolean(settings.converts_sparse));
    stack.push_number(settings.sparse_ratio);
    stack.push_number(settings.safe_len);
    Ok(3)
}
