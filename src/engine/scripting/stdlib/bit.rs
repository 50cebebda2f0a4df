//! The `bit` library: operations on signed 32-bit integers.

use crate::engine::Engine;
use crate::engine::scripting::lua::{At, Outcome, Stack, native};
use crate::engine::scripting::sandbox::Member::Function;
use crate::engine::scripting::sandbox::Members;

pub const MEMBERS: Members = &[
    ("tobit", Function(native(|stack, _| unary(stack, |bits| bits)))),
    ("bnot", Function(native(|stack, _| unary(stack, |bits| !bits)))),
    ("bswap", Function(native(|stack, _| unary(stack, u32::swap_bytes)))),
    ("band", Function(native(|stack, _| fold(stack, |a, b| a & b)))),
    ("bor", Function(native(|stack, _| fold(stack, |a, b| a | b)))),
    ("bxor", Function(native(|stack, _| fold(stack, |a, b| a ^ b)))),
    ("lshift", Function(native(|stack, _| shift(stack, u32::wrapping_shl)))),
    ("rshift", Function(native(|stack, _| shift(stack, u32::wrapping_shr)))),
    (
        "arshift",
        Function(native(|stack, _| shift(stack, |b, n| (b as i32).wrapping_shr(n) as u32))),
    ),
    ("rol", Function(native(|stack, _| shift(stack, u32::rotate_left)))),
    ("ror", Function(native(|stack, _| shift(stack, u32::rotate_right)))),
    ("tohex", Function(native(to_hex))),
];

/// Adding 2^52 + 2^51 rounds a number to even and leaves its low bits at the end of the double.
fn bits_at(stack: &Stack, at: At) -> Outcome<u32> {
    Ok((stack.number_argument(at)? + (3u64 << 51) as f64).to_bits() as u32)
}

fn give(stack: &mut Stack, bits: u32) -> Outcome {
    stack.push_number(bits as i32);
    Ok(1)
}

fn unary(stack: &mut Stack, operation: fn(u32) -> u32) -> Outcome {
    give(stack, operation(bits_at(stack, 1)?))
}

fn shift(stack: &mut Stack, operation: fn(u32, u32) -> u32) -> Outcome {
    give(stack, operation(bits_at(stack, 1)?, bits_at(stack, 2)?))
}

fn fold(stack: &mut Stack, operation: fn(u32, u32) -> u32) -> Outcome {
    let mut bits = bits_at(stack, 1)?;
    for at in 2..=stack.top() {
        bits = operation(bits, bits_at(stack, at)?);
    }
    give(stack, bits)
}

/// A negative number of digits asks for capitals.
fn to_hex(stack: &mut Stack, _: &mut Engine) -> Outcome {
    let bits = bits_at(stack, 1)?;
    let digits = if stack.top() < 2 { 8 } else { bits_at(stack, 2)? as i32 };
    let text = if digits < 0 { format!("{bits:08X}") } else { format!("{bits:08x}") };
    stack.push_bytes(&text.as_bytes()[8 - digits.unsigned_abs().min(8) as usize..]);
    Ok(1)
}
