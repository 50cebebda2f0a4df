//! What scripts can see, and why they cannot change it.
//!
//! Stock Lua has no read-only tables. So each shared table, the globals included, is handed out
//! as a view: an empty table whose metatable reads from the real one and refuses writes. The few
//! functions that bypass metatables are wrapped to know about views. Scripts never hold a real
//! table, so nothing that one does is seen by the next.

use std::convert::Infallible;
use std::rc::Rc;

use super::lua::{At, Lua, Native, Outcome, Raise, Slot, Stack, Value, native};
use super::replies::raise;
use super::run::{self, Kind, Request};
use super::stdlib;
use crate::commands::Error;
use crate::engine::Engine;

/// The real globals.
const GLOBALS: Slot = Slot::fixed(1);
/// The few globals that a library has while it loads.
const LOADING_GLOBALS: Slot = Slot::fixed(2);
/// The metatable of the view of the globals.
const GLOBALS_GUARD: Slot = Slot::fixed(3);
/// The real table of each view.
const VIEWS: Slot = Slot::fixed(4);
/// What the metatables of views have in common.
const REFUSE_WRITE: Slot = Slot::fixed(5);
pub const ERROR_HANDLER: Slot = Slot::fixed(6);
/// The strings `KEYS` and `ARGV`.
const ARGUMENT_NAMES: [Slot; 2] = [Slot::fixed(7), Slot::fixed(8)];
/// The metatable that marks a table as a JSON array.
pub const JSON_ARRAY: Slot = Slot::fixed(9);

const READ_ONLY: &str = "Attempt to modify a readonly table";

/// What is kept of Lua's own globals. The rest reach files, the console, finalizers or other
/// functions' environments.
const STOCK: &str = "_VERSION assert collectgarbage coroutine error gcinfo getmetatable ipairs math \
     next pairs rawequal rawget rawset select setmetatable string table tonumber tostring type xpcall";

/// One thing in a table of the standard library.
#[derive(Clone, Copy)]
pub enum Member {
    Function(Native),
    /// Takes the place of the stock function of its name, and may forward calls to that.
    Wrapper(Native),
    Constant(Value<'static>),
}

pub type Members = &'static [(&'static str, Member)];

const GUARDS: Members = &[
    ("rawset", Member::Wrapper(native(refuse_view))),
    ("setmetatable", Member::Wrapper(native(refuse_view))),
    ("rawget", Member::Wrapper(native(see_through_view))),
    ("next", Member::Wrapper(native(see_through_view))),
    ("pairs", Member::Wrapper(native(copy_view))),
];

/// An interpreter for scripts, or for functions.
pub fn new(kind: Kind) -> Rc<Lua> {
    let lua = Lua::new(run::watchdog);
    lua.with_stack(|stack| {
        fill_slots(stack);
        let (globals, view) = (stack.push_table(0, 0), stack.push_table(0, 0));
        stack.push_copy(view);
        let stock = stack.swap_globals();
        for name in STOCK.split_ascii_whitespace() {
            stack.push_field(stock, name);
            stack.set_field(globals, name);
        }
        add_members(stack, globals, GUARDS);
        add_members(stack, globals, stdlib::GLOBALS);
        for (name, parts) in stdlib::tables(kind) {
            add_table(stack, globals, name, parts);
            stack.pop();
        }
        hide_string_metatable(stack, globals);
        stack.push_copy(view);
        stack.set_field(globals, "_G");
        refuse_unknown_names(stack, globals);
        guard(stack, view, globals);
        stack.push_metatable(view);
        stack.pop_to_slot(GLOBALS_GUARD);
        stack.truncate(globals);
        stack.pop_to_slot(GLOBALS);

        let loading_globals = stack.push_table(0, 0);
        let redis = add_table(stack, loading_globals, "redis", stdlib::REDIS_WHILE_LOADING);
        refuse_unknown_names(stack, redis);
        refuse_unknown_names(stack, loading_globals);
        stack.truncate(loading_globals);
        stack.pop_to_slot(LOADING_GLOBALS);
    });
    lua.collect();
    Rc::new(lua)
}

fn fill_slots(stack: &mut Stack) {
    stack.push(Value::Table);
    stack.pop_to_slot(VIEWS);
    stack.push_native(native(|_, _| Err(Raise::message(READ_ONLY))));
    stack.pop_to_slot(REFUSE_WRITE);
    stack.push_native(native(run::note_place));
    stack.pop_to_slot(ERROR_HANDLER);
    for (name, slot) in [b"KEYS", b"ARGV"].into_iter().zip(ARGUMENT_NAMES) {
        stack.push_bytes(name);
        stack.pop_to_slot(slot);
    }
    let array_mark = stack.push_table(0, 1);
    stack.push(Value::Boolean(true));
    stack.set_field(array_mark, stdlib::json::ARRAY_MARK);
    push_view(stack, array_mark);
    stack.pop_to_slot(JSON_ARRAY);
    stack.pop();
}

pub fn add_members(stack: &mut Stack, table: At, members: Members) {
    for &(name, member) in members {
        match member {
            Member::Function(function) => stack.push_native(function),
            Member::Wrapper(wrapper) => {
                stack.push_field(table, name);
                stack.wrap(wrapper);
            }
            Member::Constant(value) => stack.push(value),
        }
        stack.set_field(table, name);
    }
}

/// Makes a global a view of its stock table, if any, with more members. Pushes the real table.
fn add_table(stack: &mut Stack, globals: At, name: &str, parts: &[Members]) -> At {
    let table = stack.push_field(globals, name);
    if stack.get(table).is_nil() {
        stack.pop();
        stack.push(Value::Table);
    }
    parts.iter().for_each(|members| add_members(stack, table, members));
    push_view(stack, table);
    stack.set_field(globals, name);
    table
}

fn push_view(stack: &mut Stack, table: At) -> At {
    let view = stack.push_table(0, 0);
    guard(stack, view, table);
    view
}

fn guard(stack: &mut Stack, view: At, table: At) {
    let metatable = stack.push_table(0, 3);
    stack.push_copy(table);
    stack.set_field(metatable, "__index");
    stack.push_slot(REFUSE_WRITE);
    stack.set_field(metatable, "__newindex");
    // `getmetatable` gives this in place of the metatable. It is a view too, so it is safe.
    stack.push_copy(view);
    stack.set_field(metatable, "__metatable");
    stack.set_metatable(view);
    let views = stack.push_slot(VIEWS);
    stack.push_copy(view);
    stack.push_copy(table);
    stack.set(views);
    stack.pop();
}

/// Strings go on finding their methods in the real table.
fn hide_string_metatable(stack: &mut Stack, globals: At) {
    stack.push_bytes(b"");
    let string = stack.top();
    let metatable = stack.push_metatable(string).expect("the string library is open");
    let shown = stack.push_table(0, 1);
    stack.push_field(globals, "string");
    stack.set_field(shown, "__index");
    push_view(stack, shown);
    stack.set_field(metatable, "__metatable");
    stack.truncate(string - 1);
}

fn refuse_unknown_names(stack: &mut Stack, table: At) {
    let metatable = stack.push_table(0, 1);
    stack.push_native(native(|stack, _| {
        let name = stack.text(2);
        let name = String::from_utf8_lossy(&name);
        Err(Raise::message(format!(
            "Script attempted to access nonexistent global variable '{name}'"
        )))
    }));
    stack.set_field(metatable, "__index");
    stack.set_metatable(table);
}

/// If the value is a view, pushes its real table.
#[inline]
pub fn push_real_table(stack: &mut Stack, at: At) -> Option<At> {
    if at > stack.top() {
        return None;
    }
    let top = stack.push_metatable(at)? - 1;
    let views = stack.push_slot(VIEWS);
    stack.push_copy(at);
    let table = stack.look_up(views);
    if stack.get(table).is_nil() {
        stack.truncate(top);
        return None;
    }
    stack.replace(top + 1);
    stack.truncate(top + 1);
    Some(top + 1)
}

/// For a stock function that would write to its first argument whatever its metatable says.
pub fn refuse_view(stack: &mut Stack, _: &mut Engine) -> Outcome {
    match push_real_table(stack, 1) {
        Some(_) => Err(raise(stack, &Error::quoting("ERR ", READ_ONLY.as_bytes(), ""))),
        None => Err(Raise::Forward),
    }
}

/// For a stock function that reads its first argument, and does not give it back.
fn see_through_view(stack: &mut Stack, _: &mut Engine) -> Outcome {
    if push_real_table(stack, 1).is_some() {
        stack.replace(1);
    }
    Err(Raise::Forward)
}

/// For one that does give it back.
fn copy_view(stack: &mut Stack, _: &mut Engine) -> Outcome {
    if let Some(table) = push_real_table(stack, 1) {
        let copy = stack.push_table(0, 0);
        let Ok(()) = stack.for_each::<Infallible>(table, |stack, key| {
            stack.push_copy(key);
            stack.push_copy(key + 1);
            stack.set(copy);
            Ok(())
        });
        stack.replace(1);
    }
    Err(Raise::Forward)
}

/// Switches between the globals for loading a library and those for running its functions.
pub fn set_loading(stack: &mut Stack, is_loading: bool) {
    let guard = stack.push_slot(GLOBALS_GUARD);
    stack.push_slot(if is_loading { LOADING_GLOBALS } else { GLOBALS });
    stack.set_field(guard, "__index");
    stack.pop();
}

/// Gives a script KEYS and ARGV as globals, or pushes them as a function's two arguments.
#[inline]
pub fn pass_arguments(stack: &mut Stack, request: &Request) -> Outcome<()> {
    if request.kind == Kind::Function {
        stack.push_strings(request.keys)?;
        return stack.push_strings(request.arguments);
    }
    set_arguments(stack, [request.keys, request.arguments])
}

#[inline(always)]
fn set_arguments(stack: &mut Stack, lists: [&[&[u8]]; 2]) -> Outcome<()> {
    let globals = stack.push_slot(GLOBALS);
    for (name, words) in ARGUMENT_NAMES.into_iter().zip(lists) {
        stack.push_slot(name);
        stack.push_strings(words)?;
        stack.set(globals);
    }
    stack.pop();
    Ok(())
}

/// Lets go of the latest script's KEYS and ARGV, and whatever it put in them.
pub fn forget_arguments(lua: &Lua, kind: Kind) {
    if kind == Kind::Script {
        lua.set_limit(usize::MAX);
        _ = lua.with_stack(|stack| set_arguments(stack, [&[], &[]]));
    }
}
