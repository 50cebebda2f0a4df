//! Functions that are written in Rust and called from Lua.

use std::ffi::c_int;

use mlua_sys as ffi;

use super::{At, Host, Shared, Stack};

/// How many values at the top of the stack are the results, or else what to raise.
pub type Outcome<T = c_int> = Result<T, Raise>;

pub enum Raise {
    /// A message, after the script's name and line.
    Message(Box<str>),
    /// A complaint about an argument.
    Argument(At, Box<str>),
    /// The value at the top of the stack.
    Top,
    /// No error: the call goes on to the function that [`Stack::wrap`] wrapped.
    Forward,
}

impl Raise {
    #[cold]
    pub fn message(text: impl Into<Box<str>>) -> Raise {
        Raise::Message(text.into())
    }

    #[cold]
    pub fn argument(at: At, text: impl Into<Box<str>>) -> Raise {
        Raise::Argument(at, text.into())
    }
}

#[derive(Clone, Copy)]
pub struct Native(pub(super) ffi::lua_CFunction);

/// Makes a function, or a closure that captures nothing, callable from Lua.
pub const fn native<F: Fn(&mut Stack, &mut Host) -> Outcome + Copy>(_function: F) -> Native {
    const { assert!(size_of::<F>() == 0) };
    Native(trampoline::<F>)
}

/// What is left to do once the Rust function has returned. Any text is on the Lua stack by then.
#[derive(Clone, Copy)]
enum Exit {
    Return(c_int),
    Message,
    Argument(At),
    Top,
    Forward,
}

/// Runs Rust code on behalf of Lua code.
///
/// # Safety
/// `state` must be in a C function or a hook that has pushed nothing, under a protected call.
/// `shared` must be its own.
#[inline(always)]
pub(super) unsafe fn enter<T>(
    state: *mut ffi::lua_State,
    shared: &Shared,
    work: impl FnOnce(&mut Stack, &mut Host) -> T,
) -> T {
    // SAFETY: such a frame has room for 20 values, and the protected call lent the host.
    unsafe {
        let mut stack = Stack::new(state, shared, ffi::lua_gettop(state)).with_arguments();
        shared.in_lua.set(false);
        let result = work(&mut stack, &mut *shared.host.get());
        shared.in_lua.set(true);
        result
    }
}

#[inline(always)]
fn exit_of(stack: &mut Stack, outcome: Outcome) -> Exit {
    match outcome {
        Ok(results) => {
            assert!((0..=stack.top()).contains(&results), "the results are on the stack");
            Exit::Return(results)
        }
        Err(Raise::Forward) => Exit::Forward,
        Err(raise) => exit_with_error(stack, raise),
    }
}

#[cold]
fn exit_with_error(stack: &mut Stack, raise: Raise) -> Exit {
    let (text, exit) = match raise {
        Raise::Message(text) => (text, Exit::Message),
        Raise::Argument(at, text) => (text, Exit::Argument(at)),
        Raise::Top | Raise::Forward => {
            assert!(stack.top() > 0, "the error is on the stack");
            return Exit::Top;
        }
    };
    stack.truncate(0);
    stack.push_bytes(text.as_bytes());
    exit
}

unsafe extern "C-unwind" fn trampoline<F: Fn(&mut Stack, &mut Host) -> Outcome + Copy>(
    state: *mut ffi::lua_State,
) -> c_int {
    // SAFETY: Lua calls this under a protected call. `F` has no bytes, and `native` was shown a
    // value of it. Whatever raises does so from this frame, which has nothing to drop.
    unsafe {
        let shared = Shared::of(state);
        // Rust code is never refused memory, so calls to it alone could pass the limit without
        // end. This allocation is Lua's own, and raises unless the collector makes room.
        if shared.used_bytes.get() > shared.limit_bytes.get() {
            ffi::lua_newuserdata(state, 1);
            ffi::lua_pop(state, 1);
        }
        let exit = enter(state, shared, |stack, host| {
            let outcome = std::mem::zeroed::<F>()(stack, host);
            exit_of(stack, outcome)
        });
        match exit {
            Exit::Return(results) => results,
            Exit::Forward => match ffi::lua_tocfunction(state, ffi::lua_upvalueindex(2)) {
                Some(wrapped) => wrapped(state),
                None => ffi::luaL_error(state, c"no function is wrapped".as_ptr()),
            },
            Exit::Argument(at) => ffi::luaL_argerror(state, at, ffi::lua_tostring(state, -1)),
            Exit::Top => ffi::lua_error(state),
            Exit::Message => {
                ffi::luaL_where(state, 1);
                ffi::lua_insert(state, -2);
                ffi::lua_concat(state, 2);
                ffi::lua_error(state)
            }
        }
    }
}
