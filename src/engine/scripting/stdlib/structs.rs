//! The `struct` library: numbers and strings to and from C's binary layouts.

use crate::engine::Engine;
use crate::engine::scripting::lua::{Outcome, Raise, Stack, Value, native};
use crate::engine::scripting::sandbox::Member::Function;
use crate::engine::scripting::sandbox::Members;

pub const MEMBERS: Members = &[
    ("pack", Function(native(|stack, _| stack.with_string(1, pack)))),
    ("unpack", Function(native(unpack))),
    ("size", Function(native(|stack, _| stack.with_string(1, size)))),
];

const MAX_INTEGER_BYTES: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Signed,
    Unsigned,
    Float,
    Padding,
    /// So many bytes; with a size of 0, all of a string, or as many as the number before says.
    Chars,
    /// Bytes that end with a zero.
    Terminated,
}

struct Field {
    kind: Kind,
    size: usize,
    /// Where it starts, once it is aligned.
    start: usize,
}

struct Format<'a> {
    rest: &'a [u8],
    is_big_endian: bool,
    alignment: usize,
}

impl Format<'_> {
    fn new(rest: &[u8]) -> Format<'_> {
        Format { rest, is_big_endian: cfg!(target_endian = "big"), alignment: 1 }
    }

    fn number_or(&mut self, default: usize) -> Outcome<usize> {
        let len = self.rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let Some(digits @ [_, ..]) = self.rest.split_off(..len) else { return Ok(default) };
        let number = String::from_utf8_lossy(digits).parse::<i32>();
        Ok(number.map_err(|_| Raise::message("integral size overflow"))? as usize)
    }

    /// The next field, for data that has reached `position`.
    fn next(&mut self, position: usize) -> Outcome<Option<Field>> {
        while let Some(&option) = self.rest.split_off_first() {
            let integer = if option.is_ascii_lowercase() { Kind::Signed } else { Kind::Unsigned };
            let (kind, size) = match option {
                b'b' | b'B' => (integer, 1),
                b'h' | b'H' => (integer, 2),
                b'i' | b'I' => (integer, self.number_or(4)?),
                b'l' | b'L' | b'T' => (integer, 8),
                b'f' => (Kind::Float, 4),
                b'd' => (Kind::Float, 8),
                b'x' => (Kind::Padding, 1),
                b'c' => (Kind::Chars, self.number_or(1)?),
                b's' => (Kind::Terminated, 0),
                _ => {
                    self.set(option)?;
                    continue;
                }
            };
            if kind == integer && size > MAX_INTEGER_BYTES {
                let text =
                    format!("integral size {size} is larger than limit of {MAX_INTEGER_BYTES}");
                return Err(Raise::message(text));
            }
            let step = if kind == Kind::Chars { 1 } else { size.clamp(1, self.alignment) };
            // A mask, as in C, though a size need not be a power of two.
            let start = position + ((step - (position & (step - 1))) & (step - 1));
            return Ok(Some(Field { kind, size, start }));
        }
        Ok(None)
    }

    fn set(&mut self, option: u8) -> Outcome<()> {
        match option {
            b' ' => {}
            b'<' | b'>' => self.is_big_endian = option == b'>',
            b'!' => self.alignment = self.number_or(8)?,
            _ => {
                let text = format!("invalid format option '{}'", option.escape_ascii());
                return Err(Raise::argument(1, text));
            }
        }
        if !self.alignment.is_power_of_two() {
            return Err(Raise::message(format!(
                "alignment {} is not a power of 2",
                self.alignment
            )));
        }
        Ok(())
    }

    /// Turns a number's bytes from little-endian order to the format's, or back.
    fn reorder(&self, bytes: &mut [u8]) {
        if self.is_big_endian {
            bytes.reverse();
        }
    }
}

fn pack(stack: &mut Stack, format: &[u8]) -> Outcome {
    let (mut format, mut out, mut at) = (Format::new(format), Vec::new(), 1);
    while let Some(Field { kind, size, start }) = format.next(out.len())? {
        out.resize(start, 0);
        at += i32::from(kind != Kind::Padding);
        match kind {
            Kind::Padding => out.push(0),
            Kind::Chars | Kind::Terminated => {
                let text = match stack.get(at) {
                    Value::String(_) | Value::Number(_) => stack.text(at),
                    _ => return Err(stack.wrong_type(at, "string")),
                };
                let text = text.get(..if size == 0 { text.len() } else { size });
                out.extend(text.ok_or_else(|| Raise::argument(at, "string too short"))?);
                out.extend((kind == Kind::Terminated).then_some(0));
            }
            _ => {
                let number = stack.number_argument(at)?;
                let bits = match kind {
                    Kind::Float if size == 4 => (number as f32).to_bits().into(),
                    Kind::Float => number.to_bits(),
                    _ if number < 0.0 => number as i64 as u64,
                    _ => number as u64,
                };
                out.extend(bits.to_le_bytes());
                out.resize(start + size, 0);
                format.reorder(&mut out[start..]);
            }
        }
        stack.check_memory(out.len(), 0)?;
    }
    stack.push_bytes(&out);
    Ok(1)
}

/// The last result is the position after what was read.
fn unpack(stack: &mut Stack, _: &mut Engine) -> Outcome {
    stack.with_strings(1, |stack, format, data| match stack.optional_integer(3)?.unwrap_or(1) {
        ..1 => Err(Raise::argument(3, "offset must be 1 or greater")),
        first => read(stack, Format::new(format), data, first as usize - 1),
    })
}

fn read(stack: &mut Stack, mut format: Format, data: &[u8], mut position: usize) -> Outcome {
    let (arguments, too_short) = (stack.top(), || Raise::argument(2, "data string too short"));
    while let Some(Field { kind, mut size, start }) = format.next(position)? {
        let rest = data.get(start..).ok_or_else(too_short)?;
        if !stack.reserve(2) {
            return Err(Raise::message("stack overflow (too many results)"));
        }
        if kind == Kind::Terminated {
            size = memchr::memchr(0, rest)
                .ok_or_else(|| Raise::message("unfinished string in data"))?;
        } else if kind == Kind::Chars && size == 0 {
            let previous = stack.to_number(stack.top()).filter(|_| stack.top() > arguments);
            size = previous.ok_or_else(|| Raise::message("format 'c0' needs a previous size"))?
                as i64 as usize;
            stack.pop();
        }
        let bytes = rest.get(..size).ok_or_else(too_short)?;
        match kind {
            Kind::Padding => {}
            Kind::Chars | Kind::Terminated => stack.push_bytes(bytes),
            _ => stack.push_number(read_number(&format, kind, bytes)),
        }
        position = start + size + usize::from(kind == Kind::Terminated);
    }
    stack.push_number((position + 1) as f64);
    Ok(stack.top() - arguments)
}

/// Of an integer of more than 8 bytes, only the lowest 8 count.
fn read_number(format: &Format, kind: Kind, bytes: &[u8]) -> f64 {
    let (mut ordered, size) = ([0; MAX_INTEGER_BYTES], bytes.len());
    ordered[..size].copy_from_slice(bytes);
    format.reorder(&mut ordered[..size]);
    let bits = u64::from_le_bytes(std::array::from_fn(|at| ordered[at]));
    let unused_bits = 64 - 8 * size.clamp(1, 8);
    match kind {
        Kind::Float if size == 4 => f32::from_bits(bits as u32).into(),
        Kind::Float => f64::from_bits(bits),
        Kind::Signed => (((bits << unused_bits) as i64) >> unused_bits) as f64,
        _ => bits as f64,
    }
}

fn size(stack: &mut Stack, format: &[u8]) -> Outcome {
    let (mut format, mut end) = (Format::new(format), 0);
    while let Some(field) = format.next(end)? {
        end = match (field.kind, field.size) {
            (Kind::Terminated, _) => {
                return Err(Raise::argument(1, "option 's' has no fixed size"));
            }
            (Kind::Chars, 0) => return Err(Raise::argument(1, "option 'c0' has no fixed size")),
            (_, size) => field.start + size,
        };
    }
    stack.push_number(end as f64);
    Ok(1)
}
