//! The `cmsgpack` library: MessagePack, less binary and extension types.

use rmp::Marker;
use rmp::encode::{self, ByteBuf};

use crate::engine::Engine;
use crate::engine::scripting::lua::{At, Outcome, Raise, Stack, Value, native};
use crate::engine::scripting::sandbox::Member::{Constant, Function};
use crate::engine::scripting::sandbox::Members;

pub const MEMBERS: Members = &[
    ("pack", Function(native(pack))),
    ("unpack", Function(native(|stack, _| unpack(stack, 0, 0)))),
    ("unpack_one", Function(native(unpack_one))),
    ("unpack_limit", Function(native(unpack_limit))),
    ("_NAME", Constant(Value::String(b"cmsgpack"))),
];

/// A table nested deeper than this is packed as nil, which also ends a cycle.
const MAX_PACKED_DEPTH: usize = 16;
const MAX_UNPACKED_DEPTH: usize = 1000;

fn pack(stack: &mut Stack, _: &mut Engine) -> Outcome {
    if stack.top() == 0 {
        return Err(Raise::argument(0, "MessagePack pack needs input."));
    }
    let mut out = ByteBuf::with_capacity(128);
    (1..=stack.top()).try_for_each(|at| pack_value(stack, at, 0, &mut out))?;
    stack.push_bytes(out.as_slice());
    Ok(1)
}

/// Writing to memory cannot fail, so what `encode` returns is dropped.
fn pack_value(stack: &mut Stack, at: At, depth: usize, out: &mut ByteBuf) -> Outcome<()> {
    const INTEGERS: std::ops::Range<f64> = i64::MIN as f64..i64::MAX as f64;
    match stack.get(at) {
        Value::String(bytes) => {
            let len = u32::try_from(bytes.len()).map_err(|_| Raise::message("string too long"))?;
            _ = encode::write_str_len(out, len);
            out.as_mut_vec().extend_from_slice(bytes);
        }
        Value::Number(n) if INTEGERS.contains(&n) && n as i64 as f64 == n => {
            _ = encode::write_sint(out, n as i64);
        }
        Value::Number(n) if f64::from(n as f32) == n => _ = encode::write_f32(out, n as f32),
        Value::Number(n) => _ = encode::write_f64(out, n),
        Value::Boolean(yes) => _ = encode::write_bool(out, yes),
        Value::Table if depth < MAX_PACKED_DEPTH => pack_table(stack, at, depth + 1, out)?,
        _ => _ = encode::write_nil(out),
    }
    stack.check_memory(out.as_slice().len(), 0)
}

/// A table is an array if its keys are 1 to n.
fn pack_table(stack: &mut Stack, table: At, depth: usize, out: &mut ByteBuf) -> Outcome<()> {
    if !stack.reserve(4) {
        return Err(Raise::argument(0, "Too many arguments for MessagePack pack."));
    }
    let (largest_index, count) = (stack.largest_index(table), stack.count_entries(table));
    if largest_index != Some(count) {
        _ = encode::write_map_len(out, count as u32);
        return stack.for_each(table, |stack, key| {
            pack_value(stack, key, depth, out)?;
            pack_value(stack, key + 1, depth, out)
        });
    }
    _ = encode::write_array_len(out, count as u32);
    for index in 1..=count {
        let item = stack.push_item(table, index as i32);
        pack_value(stack, item, depth, out)?;
        stack.pop();
    }
    Ok(())
}

fn unpack_one(stack: &mut Stack, _: &mut Engine) -> Outcome {
    unpack(stack, 1, stack.optional_integer(2)?.unwrap_or(0))
}

fn unpack_limit(stack: &mut Stack, _: &mut Engine) -> Outcome {
    unpack(stack, stack.integer_argument(2)?, stack.optional_integer(3)?.unwrap_or(0))
}

/// With a limit or an offset, the first result is the next offset, or -1 at the end.
fn unpack(stack: &mut Stack, limit: i64, offset: i64) -> Outcome {
    let (takes_all, arguments) = (limit == 0 && offset == 0, stack.top());
    stack.with_string(1, |stack, whole| {
        let len = whole.len();
        if offset < 0 || limit < 0 {
            let text =
                format!("Invalid request to unpack with offset of {offset} and limit of {limit}.");
            return Err(Raise::message(text));
        }
        let mut input = whole.get(offset as usize..).ok_or_else(|| {
            Raise::message(format!("Start offset {offset} greater than input length {len}."))
        })?;
        while !input.is_empty() && (takes_all || i64::from(stack.top() - arguments) < limit) {
            push_next(stack, &mut input, 0)?;
        }
        if !takes_all {
            stack.push_number(if input.is_empty() { -1.0 } else { (len - input.len()) as f64 });
            stack.insert(arguments + 1);
        }
        Ok(stack.top() - arguments)
    })
}

fn take<'a>(input: &mut &'a [u8], len: usize) -> Outcome<&'a [u8]> {
    input.split_off(..len).ok_or_else(|| Raise::message("Missing bytes in input."))
}

fn unsigned(input: &mut &[u8], len: usize) -> Outcome<u64> {
    Ok(take(input, len)?.iter().fold(0, |number, &byte| number << 8 | u64::from(byte)))
}

fn signed(input: &mut &[u8], len: usize) -> Outcome<f64> {
    let unused_bits = 64 - 8 * len;
    Ok((((unsigned(input, len)? << unused_bits) as i64) >> unused_bits) as f64)
}

fn push_next(stack: &mut Stack, input: &mut &[u8], depth: usize) -> Outcome<()> {
    if depth > MAX_UNPACKED_DEPTH || !stack.reserve(4) {
        return Err(Raise::message(
            "stack overflow (too many return values at once; use unpack_one or unpack_limit instead.)",
        ));
    }
    let marker = Marker::from_u8(take(input, 1)?[0]);
    // The number that the marker holds, or that follows it.
    let mut size = || match marker {
        Marker::FixPos(n) | Marker::FixStr(n) | Marker::FixArray(n) | Marker::FixMap(n) => {
            Ok(n.into())
        }
        Marker::U8 | Marker::Str8 => unsigned(input, 1),
        Marker::U16 | Marker::Str16 | Marker::Array16 | Marker::Map16 => unsigned(input, 2),
        Marker::U64 | Marker::F64 => unsigned(input, 8),
        _ => unsigned(input, 4),
    };
    let value = match marker {
        Marker::Null => Value::Nil,
        Marker::True | Marker::False => Value::Boolean(marker == Marker::True),
        Marker::FixPos(_) | Marker::U8 | Marker::U16 | Marker::U32 | Marker::U64 => {
            Value::Number(size()? as f64)
        }
        Marker::FixNeg(number) => Value::Number(number.into()),
        Marker::I8 => Value::Number(signed(input, 1)?),
        Marker::I16 => Value::Number(signed(input, 2)?),
        Marker::I32 => Value::Number(signed(input, 4)?),
        Marker::I64 => Value::Number(signed(input, 8)?),
        Marker::F32 => Value::Number(f32::from_bits(size()? as u32).into()),
        Marker::F64 => Value::Number(f64::from_bits(size()?)),
        Marker::FixStr(_) | Marker::Str8 | Marker::Str16 | Marker::Str32 => {
            let len = size()? as usize;
            Value::String(take(input, len)?)
        }
        Marker::FixArray(_) | Marker::Array16 | Marker::Array32 => {
            return push_table(stack, size()? as usize, false, input, depth + 1);
        }
        Marker::FixMap(_) | Marker::Map16 | Marker::Map32 => {
            return push_table(stack, size()? as usize, true, input, depth + 1);
        }
        _ => return Err(Raise::message("Bad data format in input.")),
    };
    stack.push(value);
    Ok(())
}

/// A declared length reserves nothing. That also leaves a map's keys in the order that Redis has.
fn push_table(
    stack: &mut Stack,
    len: usize,
    is_map: bool,
    input: &mut &[u8],
    depth: usize,
) -> Outcome<()> {
    let table = stack.push_table(0, 0);
    for index in 1..=len {
        stack.check_memory(0, index)?;
        push_next(stack, input, depth)?;
        if !is_map {
            stack.set_item(table, index);
        } else if stack.get(table + 1).is_key() {
            push_next(stack, input, depth)?;
            stack.set(table);
        } else {
            return Err(Raise::message("table index is nil or NaN"));
        }
    }
    Ok(())
}
