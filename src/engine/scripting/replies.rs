//! Replies as Lua values, and Lua values as replies.
//!
//! What Lua has no type for is a table with one field: `err`, `ok`, `double`, `big_number`,
//! `verbatim_string`, `map` or `set`.

use super::lua::{At, Outcome, Raise, Stack, Value};
use crate::base::number::{parse_f64_lenient, parse_i64};
use crate::commands::Error;
use crate::protocol::Reply;

/// Marks an error that the statistics have counted. Scripts can see it, as they can in Redis.
const COUNTED: &str = "ignore_error_stats_update";

/// How deep a result may nest.
const MAX_DEPTH: usize = 1000;

/// Stack room for one level of a nested value.
const LEVEL_ROOM: i32 = 8;

/// Pushes `{[name] = ...}`, with what `push_value` pushes.
#[inline(always)]
fn push_wrapped<T>(stack: &mut Stack, name: &str, push_value: impl FnOnce(&mut Stack) -> T) -> T {
    let table = stack.push_table(0, 1);
    stack.push_bytes(name.as_bytes());
    let result = push_value(stack);
    stack.truncate(table + 2);
    stack.set(table);
    result
}

pub fn push_status(stack: &mut Stack, text: &[u8]) {
    push_wrapped(stack, "ok", |stack| stack.push_bytes(text));
}

#[cold]
pub fn push_error(stack: &mut Stack, text: &[u8], is_counted: bool) {
    push_wrapped(stack, "err", |stack| stack.push_bytes(text));
    if is_counted {
        stack.push(Value::Boolean(true));
        stack.set_field(stack.top() - 1, COUNTED);
    }
}

/// Raises an error as `redis.call` does.
#[cold]
pub fn raise(stack: &mut Stack, error: &Error) -> Raise {
    push_error(stack, error.as_bytes(), false);
    Raise::Top
}

/// The error that a table stands for, and whether the statistics have counted it.
pub fn error_in(stack: &mut Stack, table: At) -> Option<(Vec<u8>, bool)> {
    let (text, mark) = (stack.push_field(table, "err"), stack.push_field(table, COUNTED));
    let error = match stack.get(text) {
        Value::String(text) => Some((without_line_ends(text).to_vec(), stack.get(mark).is_true())),
        _ => None,
    };
    stack.truncate(text - 1);
    error
}

pub fn without_line_ends(text: &[u8]) -> &[u8] {
    let is_text = |byte: &u8| !b"\r\n".contains(byte);
    let end = text.iter().rposition(is_text).map_or(0, |last| last + 1);
    &text[text.iter().position(is_text).unwrap_or(0)..end]
}

/// Pushes the reply that a command wrote.
#[inline]
pub fn push(stack: &mut Stack, mut reply: &[u8]) -> Outcome<()> {
    stack.check_memory(reply.len(), 0)?;
    push_next(stack, &mut reply)
}

fn push_next(stack: &mut Stack, input: &mut &[u8]) -> Outcome<()> {
    let end = input.iter().position(|&byte| byte == b'\r').expect("a command has replied");
    let (kind, line) = (input[0], &input[1..end]);
    *input = &input[end + 2..];
    let number = || parse_i64(line).expect("the server writes whole numbers");
    match kind {
        b':' => stack.push_number(number() as f64),
        b'$' | b'*' if line == b"-1" => stack.push(Value::Boolean(false)),
        b'$' | b'=' => {
            let body = &input[..number() as usize];
            *input = &input[body.len() + 2..];
            if kind == b'$' { stack.push_bytes(body) } else { push_verbatim(stack, body) }
        }
        b'+' => push_status(stack, line),
        b'-' => push_error(stack, line, true),
        b'_' => stack.push(Value::Nil),
        b'#' => stack.push(Value::Boolean(line == b"t")),
        b',' => push_wrapped(stack, "double", |stack| {
            stack.push_number(parse_f64_lenient(line).unwrap_or(f64::NAN));
        }),
        b'(' => push_wrapped(stack, "big_number", |stack| stack.push_bytes(line)),
        _ => return push_aggregate(stack, kind, number() as usize, input),
    }
    Ok(())
}

fn push_verbatim(stack: &mut Stack, body: &[u8]) {
    push_wrapped(stack, "verbatim_string", |stack| {
        let table = stack.push_table(0, 2);
        for (name, text) in [("string", &body[4..]), ("format", &body[..3])] {
            stack.push_bytes(text);
            stack.set_field(table, name);
        }
    });
}

fn push_aggregate(stack: &mut Stack, kind: u8, len: usize, input: &mut &[u8]) -> Outcome<()> {
    stack.check_memory(len * 16, len)?;
    if !stack.reserve(LEVEL_ROOM) {
        return Err(Raise::message("stack overflow"));
    }
    if kind != b'%' && kind != b'~' {
        let table = stack.push_table(len, 0);
        for index in 1..=len {
            push_next(stack, input)?;
            stack.set_item(table, index);
        }
        return stack.check_memory(0, 0);
    }
    push_wrapped(stack, if kind == b'%' { "map" } else { "set" }, |stack| {
        let table = stack.push_table(0, len);
        for _ in 0..len {
            push_next(stack, input)?;
            if kind == b'%' {
                push_next(stack, input)?
            } else {
                stack.push(Value::Boolean(true))
            }
            if stack.get(table + 1).is_key() { stack.set(table) } else { stack.truncate(table) }
        }
        stack.check_memory(0, 0)
    })
}

pub enum Written {
    Reply,
    /// Nothing was written, as the result is this error. With whether it has been counted.
    Error(Vec<u8>, bool),
}

/// Writes a script's result. If it has asked for RESP3, its booleans stay booleans.
#[inline]
pub fn write(
    stack: &mut Stack,
    result: At,
    reply: &mut Reply,
    has_booleans: bool,
    limit_bytes: usize,
) -> Written {
    let start = reply.len();
    let mut writer = Writer { reply, has_booleans, end: start.saturating_add(limit_bytes) };
    writer.value(stack, result, 0).err().map_or(Written::Reply, |(text, is_counted)| {
        writer.reply.truncate(start);
        Written::Error(text, is_counted)
    })
}

struct Writer<'a> {
    reply: &'a mut Reply,
    has_booleans: bool,
    /// Tables can hold each other many times over, so a small result can make any reply.
    end: usize,
}

type Step<T = ()> = Result<T, (Vec<u8>, bool)>;

impl Writer<'_> {
    #[inline]
    fn value(&mut self, stack: &mut Stack, at: At, depth: usize) -> Step {
        match stack.get(at) {
            Value::String(bytes) => self.reply.bulk(bytes),
            // What no integer can hold becomes the least one, as in Redis.
            Value::Number(number) if number < i64::MAX as f64 => self.reply.int(number as i64),
            Value::Number(_) => self.reply.int(i64::MIN),
            Value::Boolean(yes) if self.has_booleans => self.reply.boolean(yes),
            Value::Boolean(true) => self.reply.int(1),
            Value::Table => self.table(stack, at, depth)?,
            _ => self.reply.null(),
        }
        if self.reply.len() > self.end {
            return Err((b"ERR the script's reply is larger than lua-memory-limit".into(), false));
        }
        Ok(())
    }

    fn table(&mut self, stack: &mut Stack, table: At, depth: usize) -> Step {
        if depth == MAX_DEPTH || !stack.reserve(LEVEL_ROOM) {
            self.reply.error(b"ERR reached lua stack limit");
            return Ok(());
        }
        let (top, border) = (stack.top(), stack.len(table));
        if !may_have_fields(stack, table, border) || !self.special(stack, table, depth)? {
            self.list(stack, table, border, depth)?;
        }
        stack.truncate(top);
        Ok(())
    }

    /// A list ends at its first nil, which is nearly always where Lua's `#` says.
    fn list(&mut self, stack: &mut Stack, table: At, border: usize, depth: usize) -> Step {
        let start = self.reply.len();
        self.reply.array(border);
        let header = start..self.reply.len();
        for index in 1..=border {
            let item = stack.push_item(table, index as i32);
            if stack.get(item).is_nil() {
                self.reply.replace(header, |reply| reply.array(index - 1));
                break;
            }
            self.value(stack, item, depth + 1)?;
            stack.pop();
        }
        Ok(())
    }

    /// Writes a table that stands for another type, and says whether it was one.
    fn special(&mut self, stack: &mut Stack, table: At, depth: usize) -> Step<bool> {
        for name in ["err", "ok", "double", "big_number", "verbatim_string", "map", "set"] {
            let field = stack.push_field(table, name);
            match (name, stack.get(field)) {
                ("err", Value::String(_)) if depth == 0 => {
                    return error_in(stack, table).map_or(Ok(false), Err);
                }
                ("err", Value::String(text)) => self.reply.error(without_line_ends(text)),
                ("ok", Value::String(text)) => self.reply.status(text),
                ("double", Value::Number(number)) => self.reply.double(number),
                ("big_number", Value::String(digits)) => self.reply.big_number(digits),
                ("verbatim_string", Value::Table) => {
                    if !self.verbatim(stack, field) {
                        stack.truncate(field - 1);
                        continue;
                    }
                }
                ("map" | "set", Value::Table) => {
                    self.entries(stack, field, name == "map", depth)?
                }
                _ => {
                    stack.truncate(field - 1);
                    continue;
                }
            }
            return Ok(true);
        }
        Ok(false)
    }

    fn verbatim(&mut self, stack: &mut Stack, table: At) -> bool {
        let (format, text) = (stack.push_field(table, "format"), stack.push_field(table, "string"));
        let (Value::String(format), Value::String(text)) = (stack.get(format), stack.get(text))
        else {
            return false;
        };
        self.reply.verbatim(&std::array::from_fn(|at| *format.get(at).unwrap_or(&b' ')), text);
        true
    }

    fn entries(&mut self, stack: &mut Stack, table: At, is_map: bool, depth: usize) -> Step {
        let write_header = if is_map { Reply::map } else { Reply::set };
        let (start, expected, mut len) = (self.reply.len(), stack.count_entries(table), 0);
        write_header(self.reply, expected);
        let header = start..self.reply.len();
        stack.for_each(table, |stack, key| {
            len += 1;
            (key..=key + At::from(is_map)).try_for_each(|at| self.value(stack, at, depth + 1))
        })?;
        // The collector may have taken entries from a weak table meanwhile.
        if len != expected {
            self.reply.replace(header, |reply| write_header(reply, len));
        }
        Ok(())
    }
}

/// A short list is quicker to look through than to ask for each special field.
#[inline]
fn may_have_fields(stack: &mut Stack, table: At, len: usize) -> bool {
    let is_index = |stack: &mut Stack, key| match stack.get(key) {
        Value::String(_) => Err(()),
        _ => Ok(()),
    };
    len > 8 || stack.for_each(table, is_index).is_err()
}
