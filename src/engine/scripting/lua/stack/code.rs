//! Making functions and calling them.

use std::ffi::{CStr, c_int};

use mlua_sys as ffi;

use super::{At, Stack};
use crate::engine::scripting::lua::{Host, Native};

/// Lua's lexer counts in an `int`.
const MAX_SOURCE_BYTES: usize = 512 << 20;

/// Why a call or a compilation failed. Its error is at the top of the stack.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Failure {
    Error,
    Memory,
}

impl Stack<'_> {
    /// Pops a table, makes it the globals of what is compiled from now on, and pushes the old ones.
    pub fn swap_globals(&mut self) -> At {
        let table = self.table(self.top);
        // SAFETY: there is room for one more value, and the new globals are a table.
        unsafe {
            ffi::lua_pushvalue(self.shift(0, 1), ffi::LUA_GLOBALSINDEX);
            ffi::lua_insert(self.shift(2, 2), table);
            ffi::lua_replace(self.shift(1, 0), ffi::LUA_GLOBALSINDEX);
        }
        table
    }

    pub fn push_native(&mut self, native: Native) {
        // SAFETY: there is room.
        unsafe { ffi::lua_pushcfunction(self.shift(0, 1), native.0) }
    }

    /// Replaces the stock function at the top with `native`, which may forward calls to it. A
    /// forwarded call runs in the wrapper's frame, so that takes over the function's upvalue.
    pub fn wrap(&mut self, native: Native) {
        let (wrapped, state) = (self.valid(self.top), self.shift(1, 2));
        // SAFETY: the position is valid and there is room for the upvalue.
        unsafe {
            assert!(ffi::lua_iscfunction(state, wrapped) != 0);
            if ffi::lua_getupvalue(state, wrapped, 1).is_null() {
                ffi::lua_pushnil(state);
            }
            ffi::lua_insert(state, wrapped);
        }
        self.push_closure(native);
    }

    /// Replaces the two values at the top with a function that has them as its upvalues.
    pub fn push_closure(&mut self, native: Native) {
        // SAFETY: there are two values to pop.
        unsafe { ffi::lua_pushcclosure(self.shift(2, 1), native.0, 2) }
    }

    /// Pushes the running function's two. A wrapper's second is the function that it wraps.
    pub fn push_upvalues(&mut self) {
        assert!(self.floor == 0 && !self.shared.host.get().is_null(), "no function is running");
        for number in [1, 2] {
            // SAFETY: there is room, and an upvalue that a function lacks reads as nil.
            unsafe { ffi::lua_pushvalue(self.shift(0, 1), ffi::lua_upvalueindex(number)) }
        }
    }

    /// Lets Lua run `work`, which must catch its own errors, and finds the stack's new height.
    #[inline(always)]
    fn in_lua(&mut self, work: impl FnOnce() -> c_int) -> Result<(), Failure> {
        self.shared.in_lua.set(true);
        let status = work();
        self.shared.in_lua.set(false);
        // SAFETY: the state is alive.
        self.top = unsafe { ffi::lua_gettop(self.state) };
        self.room = self.room.max(self.top);
        match status {
            ffi::LUA_OK => Ok(()),
            ffi::LUA_ERRMEM => Err(Failure::Memory),
            _ => Err(Failure::Error),
        }
    }

    /// Pushes the function that `source` spells. Bytecode, which Lua does not check, is refused.
    pub fn compile(&mut self, source: &[u8], name: &CStr) -> Result<(), Failure> {
        let refusal: &[u8] = if source.starts_with(&ffi::LUA_SIGNATURE[..1]) {
            b"binary chunks are not allowed"
        } else if source.len() > MAX_SOURCE_BYTES {
            b"the chunk is longer than 512 MB"
        } else {
            let (state, text) = (self.shift(0, 1), source.as_ptr().cast());
            // SAFETY: there is room, and the parser catches its own errors.
            return self.in_lua(|| unsafe {
                ffi::luaL_loadbuffer(state, text, source.len(), name.as_ptr())
            });
        };
        self.push_bytes(refusal);
        Err(Failure::Error)
    }

    /// Calls the function at a position with the values above it, and leaves its results, or its
    /// first alone, in their place. A `handler` sees an error before the stack unwinds.
    #[inline(always)]
    pub fn protected_call(
        &mut self,
        host: &mut Host,
        function: At,
        all_results: bool,
        handler: Option<At>,
    ) -> Result<(), Failure> {
        assert!(self.valid(function) > self.floor && handler.is_none_or(|at| at < function));
        let (state, arguments) = (self.state, self.top - function);
        let handler = handler.map_or(0, |at| self.valid(at));
        let results = if all_results { ffi::LUA_MULTRET } else { 1 };
        let outer_host = self.shared.host.replace(host);
        // SAFETY: the positions are valid, and the host is lent for as long as the call runs.
        let ended = self.in_lua(|| unsafe { ffi::lua_pcall(state, arguments, results, handler) });
        self.shared.host.set(outer_host);
        if outer_host.is_null() {
            self.shared.stopped.set(false);
        }
        ended
    }

    /// The source and line of the innermost Lua code that is running.
    pub fn place(&self) -> Option<(Vec<u8>, c_int)> {
        // SAFETY: zeroes are a valid record, and `source` is set once `lua_getinfo` has run.
        unsafe {
            let mut record: ffi::lua_Debug = std::mem::zeroed();
            let mut level = 0;
            while ffi::lua_getstack(self.state, level, &mut record) != 0 {
                ffi::lua_getinfo(self.state, c"Sl".as_ptr(), &mut record);
                if record.currentline > 0 {
                    return Some((
                        CStr::from_ptr(record.source).to_bytes().into(),
                        record.currentline,
                    ));
                }
                level += 1;
            }
            None
        }
    }
}
