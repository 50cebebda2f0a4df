//! `cjson.encode`

use super::{ARRAY_MARK, Invalid, MAX_DEPTH, Settings, expect_one_argument};
use crate::engine::Engine;
use crate::engine::scripting::lua::{At, Outcome, Raise, Stack, Value, number_text};
use crate::engine::scripting::sandbox;

pub fn encode(stack: &mut Stack, engine: &mut Engine) -> Outcome {
    expect_one_argument(stack)?;
    let mut encoder = Encoder { settings: engine.scripts.run.json, out: Vec::with_capacity(256) };
    encoder.value(stack, 1, 0)?;
    stack.push_bytes(&encoder.out);
    Ok(1)
}

struct Encoder {
    settings: Settings,
    out: Vec<u8>,
}

#[cold]
fn cannot(value: Value, reason: &str) -> Raise {
    Raise::message(format!("Cannot serialise {}: {reason}", value.type_name()))
}

impl Encoder {
    fn value(&mut self, stack: &mut Stack, at: At, depth: i32) -> Outcome<()> {
        match stack.get(at) {
            Value::String(bytes) => self.string(stack, bytes)?,
            Value::Number(number) => self.number(number)?,
            Value::Boolean(yes) => self.out.extend(if yes { "true" } else { "false" }.bytes()),
            Value::Absent | Value::Nil | Value::Null => self.out.extend(b"null"),
            Value::Table => self.table(stack, at, depth + 1)?,
            other => return Err(cannot(other, "type not supported")),
        }
        stack.check_memory(self.out.len(), 0)
    }

    fn string(&mut self, stack: &Stack, mut bytes: &[u8]) -> Outcome<()> {
        let is_special = |&byte: &u8| matches!(byte, ..b' ' | b'"' | b'/' | b'\\' | 0x7f);
        self.out.push(b'"');
        while let Some(at) = bytes.iter().position(is_special) {
            self.out.extend_from_slice(&bytes[..at]);
            match super::ESCAPES.iter().find(|&&(_, byte)| byte == bytes[at]) {
                Some(&(letter, _)) => self.out.extend([b'\\', letter]),
                None => self.out.extend(format!("\\u{:04x}", bytes[at]).bytes()),
            }
            bytes = &bytes[at + 1..];
            stack.check_memory(self.out.len(), 0)?;
        }
        self.out.extend_from_slice(bytes);
        self.out.push(b'"');
        Ok(())
    }

    fn number(&mut self, number: f64) -> Outcome<()> {
        match self.settings.encodes_invalid {
            Invalid::Refused if !number.is_finite() => {
                return Err(cannot(Value::Number(number), "must not be NaN or Inf"));
            }
            Invalid::Null if !number.is_finite() => self.out.extend(b"null"),
            _ if number.is_nan() => self.out.extend(b"nan"),
            _ => number_text(&mut self.out, number, self.settings.digits as usize),
        }
        Ok(())
    }

    fn table(&mut self, stack: &mut Stack, table: At, depth: i32) -> Outcome<()> {
        if depth > self.settings.encode_depth.min(MAX_DEPTH) || !stack.reserve(6) {
            return Err(Raise::message(format!("Cannot serialise, excessive nesting ({depth})")));
        }
        let Some(len) = self.array_len(stack, table)? else {
            return self.object(stack, table, depth);
        };
        self.out.push(b'[');
        for index in 1..=len {
            self.out.extend((index > 1).then_some(b','));
            let item = stack.push_item(table, index as i32);
            self.value(stack, item, depth)?;
            stack.pop();
        }
        self.out.push(b']');
        Ok(())
    }

    /// A table is an array if it is marked as one, or has keys and all are positive integers.
    fn array_len(&self, stack: &mut Stack, table: At) -> Outcome<Option<usize>> {
        if let Some(metatable) = stack.push_metatable(table) {
            let real = sandbox::push_real_table(stack, metatable).unwrap_or(metatable);
            let mark = stack.push_field(real, ARRAY_MARK);
            let is_marked = stack.get(mark).is_true();
            stack.truncate(metatable - 1);
            if is_marked {
                return Ok(Some(stack.len(table)));
            }
        }
        let Some(len @ 1..) = stack.largest_index(table) else { return Ok(None) };
        let Settings { converts_sparse, sparse_ratio, safe_len, .. } = self.settings;
        let is_sparse = sparse_ratio > 0
            && len > safe_len as usize
            && len > stack.count_entries(table) * sparse_ratio as usize;
        if is_sparse && !converts_sparse {
            return Err(cannot(Value::Table, "excessively sparse array"));
        }
        Ok((!is_sparse).then_some(len))
    }

    fn object(&mut self, stack: &mut Stack, table: At, depth: i32) -> Outcome<()> {
        self.out.push(b'{');
        let start = self.out.len();
        stack.for_each(table, |stack, key| {
            self.out.extend((self.out.len() > start).then_some(b','));
            match stack.get(key) {
                Value::String(name) => self.string(stack, name)?,
                Value::Number(number) => {
                    self.out.push(b'"');
                    self.number(number)?;
                    self.out.push(b'"');
                }
                other => return Err(cannot(other, "table key must be a number or string")),
            }
            self.out.push(b':');
            self.value(stack, key + 1, depth)
        })?;
        self.out.push(b'}');
        Ok(())
    }
}
