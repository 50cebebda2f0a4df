//! Lua's basic functions, where the stock ones are unsafe, unlike Redis's, or slow.

use std::ffi::CString;

use crate::base::number::parse_i64;
use crate::base::os;
use crate::engine::Engine;
use crate::engine::scripting::lua::{Outcome, Raise, Stack, Value, native};
use crate::engine::scripting::run::watchdog;
use crate::engine::scripting::sandbox::Member::{Function, Wrapper};
use crate::engine::scripting::sandbox::{self, Members};

pub const GLOBALS: Members = &[
    ("pcall", Function(native(pcall))),
    ("unpack", Function(native(unpack))),
    ("loadstring", Function(native(loadstring))),
    ("load", Function(native(load))),
    ("tonumber", Wrapper(native(tonumber))),
    ("tostring", Wrapper(native(tostring))),
    ("collectgarbage", Wrapper(native(collectgarbage))),
];

pub const TABLE: Members = &[("insert", Wrapper(native(sandbox::refuse_view)))];

pub const COROUTINE: Members =
    &[("resume", Wrapper(native(resume))), ("wrap", Wrapper(native(wrap)))];

pub const OS: Members = &[("clock", Function(native(clock)))];

/// As in Redis, an error from `redis.call` is caught as its text.
fn pcall(stack: &mut Stack, engine: &mut Engine) -> Outcome {
    if stack.top() == 0 {
        return Err(Raise::argument(1, "value expected"));
    }
    stack.push(Value::Boolean(true));
    stack.insert(1);
    if stack.protected_call(engine, 2, true, None).is_ok() {
        return Ok(stack.top());
    }
    stack.push(Value::Boolean(false));
    stack.replace(1);
    if stack.get(2) == Value::Table {
        let text = stack.push_field(2, "err");
        if matches!(stack.get(text), Value::String(_)) { stack.replace(2) } else { stack.pop() }
    }
    Ok(2)
}

/// The stock one lets its count of results overflow.
fn unpack(stack: &mut Stack, _: &mut Engine) -> Outcome {
    stack.expect(1, Value::Table)?;
    let narrow = |index: i64| index.clamp(i32::MIN.into(), i32::MAX.into());
    let first = narrow(stack.optional_integer(2)?.unwrap_or(1));
    let last = narrow(stack.optional_integer(3)?.unwrap_or(stack.len(1) as i64));
    let count = narrow(last - first + 1).max(0) as i32;
    if !stack.reserve(count) {
        return Err(Raise::message("too many results to unpack"));
    }
    (first..=last).for_each(|index| _ = stack.push_item(1, index as i32));
    Ok(count)
}

/// The chunk's name is the second argument.
fn compile(stack: &mut Stack, source: &[u8], default_name: &[u8]) -> Outcome {
    let name = if stack.get(2).is_nil() { default_name.to_vec() } else { stack.text(2) };
    let name: Vec<u8> = name.into_iter().take_while(|&byte| byte != 0).collect();
    if stack.compile(source, &CString::new(name).expect("it stops at a NUL")).is_ok() {
        return Ok(1);
    }
    stack.push(Value::Nil);
    stack.insert(stack.top() - 1);
    Ok(2)
}

fn loadstring(stack: &mut Stack, _: &mut Engine) -> Outcome {
    stack.with_string(1, |stack, source| compile(stack, source, source))
}

/// Gathers the pieces first: Lua's parser is not safe against a reader that runs the collector.
fn load(stack: &mut Stack, engine: &mut Engine) -> Outcome {
    stack.expect(1, Value::Function)?;
    let (mut source, piece) = (Vec::new(), stack.top() + 1);
    loop {
        stack.push_copy(1);
        let failed = stack.protected_call(engine, piece, false, None).is_err();
        match stack.get(piece) {
            _ if failed => break,
            Value::Nil | Value::String(b"") => {
                stack.pop();
                return compile(stack, &source, b"=(load)");
            }
            Value::String(_) | Value::Number(_) => source.extend(stack.text(piece)),
            _ => {
                stack.push_bytes(b"reader function must return a string");
                break;
            }
        }
        stack.pop();
        stack.check_memory(source.len(), 0)?;
        check_time(stack, engine)?;
    }
    stack.push(Value::Nil);
    stack.insert(stack.top() - 1);
    Ok(2)
}

/// Most numbers in scripts are whole, and C's conversions take long over them.
fn tonumber(stack: &mut Stack, _: &mut Engine) -> Outcome {
    let whole = match stack.get(1) {
        Value::String(text) if stack.top() == 1 => parse_i64(text),
        _ => None,
    };
    stack.push_number(whole.ok_or(Raise::Forward)? as f64);
    Ok(1)
}

fn tostring(stack: &mut Stack, _: &mut Engine) -> Outcome {
    match stack.get(1) {
        Value::Number(number) if (1.0..1e14).contains(&number.abs()) && number.fract() == 0.0 => {
            stack.push_bytes(itoa::Buffer::new().format(number as i64).as_bytes());
            Ok(1)
        }
        _ => Err(Raise::Forward),
    }
}

/// `setpause`, `setstepmul` and `stop` are undone when the script ends.
fn collectgarbage(stack: &mut Stack, engine: &mut Engine) -> Outcome {
    let tunes =
        matches!(stack.get(1), Value::String([b's', b'e', b't', ..] | [b's', b't', b'o', ..]));
    engine.scripts.run.has_tuned_collector |= tunes;
    Err(Raise::Forward)
}

fn clock(stack: &mut Stack, _: &mut Engine) -> Outcome {
    let (user, system) = os::cpu_time(libc::RUSAGE_SELF);
    stack.push_number((user + system).as_secs_f64());
    Ok(1)
}

/// For loops that could go on with no one thread running enough instructions to meet the hook.
pub fn check_time(stack: &mut Stack, engine: &mut Engine) -> Outcome<()> {
    if watchdog(stack, engine) {
        Err(Raise::message("the script has been stopped"))
    } else {
        Ok(())
    }
}

fn resume(stack: &mut Stack, engine: &mut Engine) -> Outcome {
    check_time(stack, engine).and(Err(Raise::Forward))
}

/// What the stock one gives is wrapped in turn. Its upvalue is the coroutine.
fn wrap(stack: &mut Stack, engine: &mut Engine) -> Outcome {
    stack.expect(1, Value::Function)?;
    stack.push_upvalues();
    let function = stack.top();
    stack.push_copy(1);
    stack.protected_call(engine, function, false, None).map_err(|_| Raise::Top)?;
    stack.wrap(native(resume));
    Ok(1)
}
