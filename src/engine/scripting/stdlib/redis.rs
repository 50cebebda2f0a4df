//! The `redis` table.

use crate::commands::Error;
use crate::engine::scripting::cache::digest_of;
use crate::engine::scripting::lua::{Outcome, Stack, Value, native};
use crate::engine::scripting::replies::{self, raise};
use crate::engine::scripting::sandbox::Member::{self, Constant, Function};
use crate::engine::scripting::sandbox::Members;
use crate::engine::scripting::{calls, libraries};
use crate::engine::{Engine, REDIS_VERSION};
use crate::protocol::Protocol;

/// One large string can be given to `redis.log` thousands of times over.
const MAX_LOGGED_BYTES: usize = 64 * 1024;

const fn number(number: u32) -> Member {
    Constant(Value::Number(number as f64))
}

/// A byte for each part of the version.
const VERSION_NUMBER: u32 = {
    let [major, b'.', minor, b'.', patch] = *REDIS_VERSION.as_bytes() else { panic!() };
    u32::from_be_bytes([0, major - b'0', minor - b'0', patch - b'0'])
};

pub const ANYTIME: Members = &[
    ("log", Function(native(log))),
    ("LOG_DEBUG", number(0)),
    ("LOG_VERBOSE", number(1)),
    ("LOG_NOTICE", number(2)),
    ("LOG_WARNING", number(3)),
    ("REDIS_VERSION", Constant(Value::String(REDIS_VERSION.as_bytes()))),
    ("REDIS_VERSION_NUM", number(VERSION_NUMBER)),
];

pub const LOADING: Members = &[("register_function", Function(native(libraries::register)))];

pub const RUNNING: Members = &[
    ("call", Function(native(calls::call::<true>))),
    ("pcall", Function(native(calls::call::<false>))),
    ("acl_check_cmd", Function(native(calls::acl_check_cmd))),
    ("sha1hex", Function(native(sha1hex))),
    ("error_reply", Function(native(|stack, _| wrap_text(stack, push_error)))),
    ("status_reply", Function(native(|stack, _| wrap_text(stack, replies::push_status)))),
    ("setresp", Function(native(setresp))),
    ("set_repl", Function(native(set_repl))),
    ("REPL_NONE", number(0)),
    ("REPL_AOF", number(1)),
    ("REPL_SLAVE", number(2)),
    ("REPL_REPLICA", number(2)),
    ("REPL_ALL", number(3)),
];

/// Scripts always pass on their effects, and no debugger is ever attached.
pub const LEGACY: Members = &[
    ("replicate_commands", Function(native(|stack, _| answer(stack, true)))),
    ("breakpoint", Function(native(|stack, _| answer(stack, false)))),
    ("debug", Function(native(|_, _| Ok(0)))),
];

fn answer(stack: &mut Stack, yes: bool) -> Outcome {
    stack.push(Value::Boolean(yes));
    Ok(1)
}

fn refuse(stack: &mut Stack, text: &'static str) -> Outcome {
    Err(raise(stack, &Error::new(text)))
}

fn sha1hex(stack: &mut Stack, _: &mut Engine) -> Outcome {
    if stack.top() != 1 {
        return refuse(stack, "ERR wrong number of arguments");
    }
    let digest = digest_of(stack.string_argument(1).unwrap_or_default());
    stack.push_bytes(&digest);
    Ok(1)
}

fn wrap_text(stack: &mut Stack, push: fn(&mut Stack, &[u8])) -> Outcome {
    if stack.top() != 1 || !matches!(stack.get(1), Value::String(_)) {
        replies::push_error(stack, b"ERR wrong number or type of arguments", false);
        return Ok(1);
    }
    stack.with_string(1, |stack, text| {
        push(stack, text);
        Ok(1)
    })
}

/// The first of several words is the error's code.
fn push_error(stack: &mut Stack, text: &[u8]) {
    let text = replies::without_line_ends(text.strip_prefix(b"-").unwrap_or(text));
    let code: &[u8] = if text.contains(&b' ') { b"" } else { b"ERR " };
    replies::push_error(stack, &[code, text].concat(), false);
}

fn log(stack: &mut Stack, _: &mut Engine) -> Outcome {
    if stack.top() < 2 {
        return refuse(stack, "ERR redis.log() requires two arguments or more.");
    }
    let Some(level) = stack.to_number(1) else {
        return refuse(stack, "ERR First argument must be a number (log level).");
    };
    let message = || {
        let is_text = |&at: &i32| matches!(stack.get(at), Value::String(_) | Value::Number(_));
        let parts = (2..=stack.top()).filter(is_text).map(|at| stack.text(at));
        let spaced = parts.flat_map(|part| std::iter::once(b' ').chain(part));
        let text: Vec<u8> = spaced.skip(1).take(MAX_LOGGED_BYTES).collect();
        let mut line = String::new();
        for c in String::from_utf8_lossy(&text).chars() {
            if c.is_control() { line.extend(c.escape_default()) } else { line.push(c) }
        }
        line
    };
    match level as i64 {
        0 => tracing::trace!("script: {}", message()),
        1 => tracing::debug!("script: {}", message()),
        2 => tracing::info!("script: {}", message()),
        3 => tracing::warn!("script: {}", message()),
        _ => return refuse(stack, "ERR Invalid log level."),
    }
    Ok(0)
}

fn setresp(stack: &mut Stack, engine: &mut Engine) -> Outcome {
    if stack.top() != 1 {
        return refuse(stack, "ERR redis.setresp() requires one argument.");
    }
    let protocol = match stack.integer_argument(1) {
        Ok(2) => Protocol::Resp2,
        Ok(3) => Protocol::Resp3,
        _ => return refuse(stack, "ERR RESP version must be 2 or 3."),
    };
    if let Some(client) = engine.scripts.run.client {
        engine.reply(client).protocol = protocol;
    }
    Ok(0)
}

fn set_repl(stack: &mut Stack, engine: &mut Engine) -> Outcome {
    if stack.top() != 1 {
        return refuse(stack, "ERR redis.set_repl() requires one argument.");
    }
    match stack.integer_argument(1) {
        Ok(targets @ (0 | 3)) => {
            engine.scripts.run.is_unlogged = targets == 0;
            Ok(0)
        }
        Ok(1 | 2) => refuse(
            stack,
            "ERR The log and the replicas get the same effects here. Use REPL_ALL or REPL_NONE.",
        ),
        _ => refuse(
            stack,
            "ERR Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.",
        ),
    }
}
