//! One frame of Lua's stack.
//!
//! It tracks its own height, so that checking a position or the room left costs a comparison.
//! A misuse panics. The comment on each `unsafe` block names what, beyond the state being alive,
//! makes the call valid.

use std::ffi::{CStr, c_int};

use mlua::ffi::{self as ffi, LUA_REGISTRYINDEX as REGISTRY};

use super::{Host, Native, Outcome, Raise, SLOTS, Shared};

/// A position in the frame, from 1.
pub type At = c_int;

/// A place for a value outside the stack.
#[derive(Clone, Copy)]
pub struct Slot(pub(super) c_int);

impl Slot {
    /// One of those that every interpreter has, from 1.
    pub const fn fixed(number: c_int) -> Slot {
        assert!(1 <= number && number <= SLOTS);
        Slot(number)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Value<'a> {
    /// An argument that was left out.
    Absent,
    Nil,
    Boolean(bool),
    Number(f64),
    String(&'a [u8]),
    Table,
    Function,
    Thread,
    /// The null pointer that stands for JSON's null.
    Null,
}

/// Why a call or a compilation failed. Its error is at the top of the stack.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Failure {
    Error,
    Memory,
}

/// Lua raises an error for a table much larger than this.
const MAX_TABLE_ENTRIES: usize = 1 << 26;

/// Lua's lexer counts in an `int`.
const MAX_SOURCE_BYTES: usize = 512 << 20;

pub struct Stack<'a> {
    state: *mut ffi::lua_State,
    shared: &'a Shared,
    top: At,
    /// Values up to here cannot be removed or replaced.
    floor: At,
    /// Lua has made room up to here.
    room: At,
}

impl<'a> Stack<'a> {
    /// # Safety
    /// The current frame of `state` must hold `top` values and have room for 20 more.
    #[inline(always)]
    pub(super) unsafe fn new(state: *mut ffi::lua_State, shared: &'a Shared, top: At) -> Self {
        Stack { state, shared, top, floor: top, room: top + ffi::LUA_MINSTACK }
    }

    #[inline(always)]
    pub(super) fn with_arguments(self) -> Self {
        Stack { floor: 0, ..self }
    }

    #[inline(always)]
    pub fn top(&self) -> At {
        self.top
    }

    /// Accounts for an operation that pops and then pushes, and gives the state to do it on.
    #[inline(always)]
    fn shift(&mut self, popped: c_int, pushed: c_int) -> *mut ffi::lua_State {
        assert!(self.top - popped >= self.floor, "a pop below the floor");
        self.top += pushed - popped;
        assert!(self.top <= self.room, "a push with no room");
        self.state
    }

    #[inline(always)]
    fn valid(&self, at: At) -> At {
        assert!(1 <= at && at <= self.top, "a position outside the frame");
        at
    }

    #[inline(always)]
    fn table(&self, at: At) -> At {
        // SAFETY: the position is valid.
        assert!(unsafe { ffi::lua_type(self.state, self.valid(at)) } == ffi::LUA_TTABLE);
        at
    }

    /// Whether there is, or can be made, room for `count` more values. A frame holds 8,000.
    #[inline]
    #[must_use]
    pub fn reserve(&mut self, count: c_int) -> bool {
        if count > self.room - self.top {
            // SAFETY: it takes any count.
            if unsafe { ffi::lua_checkstack(self.state, count) } == 0 {
                return false;
            }
            self.room = self.top + count;
        }
        true
    }

    /// Fails if the interpreter could not hold `more_bytes`, or a table `entries`.
    #[inline]
    pub fn check_memory(&self, more_bytes: usize, entries: usize) -> Outcome<()> {
        let bytes = self.shared.used_bytes.get().saturating_add(more_bytes);
        if bytes > self.shared.limit_bytes.get() || entries >= MAX_TABLE_ENTRIES {
            return Err(Raise::message("not enough memory"));
        }
        Ok(())
    }

    #[inline(always)]
    pub fn get(&self, at: At) -> Value<'_> {
        if at > self.top {
            return Value::Absent;
        }
        let (state, mut len) = (self.state, 0);
        // SAFETY: the position is valid. A string stays where it is for as long as it is on the
        // stack, and taking it off needs `&mut self`.
        unsafe {
            match ffi::lua_type(state, self.valid(at)) {
                ffi::LUA_TSTRING => {
                    let start = ffi::lua_tolstring(state, at, &mut len);
                    Value::String(std::slice::from_raw_parts(start.cast(), len))
                }
                ffi::LUA_TNUMBER => Value::Number(ffi::lua_tonumber(state, at)),
                ffi::LUA_TBOOLEAN => Value::Boolean(ffi::lua_toboolean(state, at) != 0),
                ffi::LUA_TNIL => Value::Nil,
                ffi::LUA_TTABLE => Value::Table,
                ffi::LUA_TFUNCTION => Value::Function,
                ffi::LUA_TTHREAD => Value::Thread,
                _ => Value::Null,
            }
        }
    }

    /// The number at `at`, or the one that a string there spells.
    #[inline]
    pub fn to_number(&self, at: At) -> Option<f64> {
        match self.get(at) {
            Value::Number(number) => Some(number),
            // SAFETY: the position is valid.
            Value::String(_) => unsafe {
                (ffi::lua_isnumber(self.state, at) != 0).then(|| ffi::lua_tonumber(self.state, at))
            },
            _ => None,
        }
    }

    /// Runs `work` with every value that is now on the stack held in place.
    #[inline(always)]
    fn above<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let floor = std::mem::replace(&mut self.floor, self.top);
        let result = work(self);
        self.floor = floor;
        result
    }

    /// Lends a string argument to `work`, which may use the stack above it meanwhile.
    pub fn with_string<T>(
        &mut self,
        at: At,
        work: impl FnOnce(&mut Self, &[u8]) -> Outcome<T>,
    ) -> Outcome<T> {
        let bytes: *const [u8] = self.string_argument(at)?;
        // SAFETY: the floor keeps the string on the stack.
        self.above(|stack| work(stack, unsafe { &*bytes }))
    }

    #[inline(always)]
    pub fn push(&mut self, value: Value) {
        let state = self.shift(0, 1);
        // SAFETY: there is room.
        unsafe {
            match value {
                Value::Absent | Value::Nil => ffi::lua_pushnil(state),
                Value::Boolean(yes) => ffi::lua_pushboolean(state, yes.into()),
                Value::Number(number) => ffi::lua_pushnumber(state, number),
                Value::String(s) => ffi::lua_pushlstring_(state, s.as_ptr().cast(), s.len()),
                Value::Null => ffi::lua_pushlightuserdata(state, std::ptr::null_mut()),
                Value::Table => ffi::lua_createtable(state, 0, 0),
                Value::Function | Value::Thread => unreachable!("these are pushed by position"),
            }
        }
    }

    #[inline(always)]
    pub fn push_bytes(&mut self, bytes: &[u8]) {
        self.push(Value::String(bytes));
    }

    #[inline(always)]
    pub fn push_number(&mut self, number: impl Into<f64>) {
        self.push(Value::Number(number.into()));
    }

    /// Pushes a table with room for so many list items and other fields.
    #[inline(always)]
    pub fn push_table(&mut self, items: usize, fields: usize) -> At {
        let hint = |count: usize| count.min(MAX_TABLE_ENTRIES) as c_int;
        // SAFETY: there is room, and the sizes are ones that Lua takes.
        unsafe { ffi::lua_createtable(self.shift(0, 1), hint(items), hint(fields)) };
        self.top
    }

    #[inline(always)]
    pub fn push_strings(&mut self, strings: &[&[u8]]) -> Outcome<()> {
        self.check_memory(0, strings.len())?;
        let table = self.push_table(strings.len(), 0);
        for (index, string) in (1..).zip(strings) {
            self.push_bytes(string);
            // SAFETY: it is a table with room for this item.
            unsafe { ffi::lua_rawseti_(self.shift(1, 0), table, index) }
        }
        Ok(())
    }

    #[inline(always)]
    pub fn push_copy(&mut self, at: At) {
        let at = self.valid(at);
        // SAFETY: the position is valid and there is room.
        unsafe { ffi::lua_pushvalue(self.shift(0, 1), at) }
    }

    #[inline(always)]
    pub fn push_slot(&mut self, slot: Slot) -> At {
        // SAFETY: there is room.
        unsafe { ffi::lua_rawgeti_(self.shift(0, 1), REGISTRY, slot.0) };
        self.top
    }

    pub fn pop_to_slot(&mut self, slot: Slot) {
        // SAFETY: there is a value to pop.
        unsafe { ffi::lua_rawseti_(self.shift(1, 0), REGISTRY, slot.0) }
    }

    pub(super) fn pop_to_new_slot(&mut self) -> Slot {
        self.shift(0, 1);
        // SAFETY: there is a value to pop, and room for the one that it pushes meanwhile.
        Slot(unsafe { ffi::luaL_ref(self.shift(2, 0), REGISTRY) })
    }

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
            ffi::lua_pushcclosure(self.shift(2, 1), native.0, 2);
        }
    }

    /// In a wrapper, pushes the wrapped function's upvalue and then that function.
    pub fn push_wrapped(&mut self) {
        assert!(self.floor == 0 && !self.shared.host.get().is_null(), "no function is running");
        for number in [1, 2] {
            // SAFETY: there is room, and an upvalue that a function lacks reads as nil.
            unsafe { ffi::lua_pushvalue(self.shift(0, 1), ffi::lua_upvalueindex(number)) }
        }
    }

    /// Makes room for arguments in a coroutine. If Lua found no memory for that, it would raise
    /// the error in the coroutine, where nothing catches it.
    pub fn reserve_in_thread(&mut self, at: At, count: c_int) {
        if self.get(at) == Value::Thread {
            // SAFETY: it is a thread, and this takes any count.
            unsafe { ffi::lua_checkstack(ffi::lua_tothread(self.state, at), count) };
        }
    }

    #[inline(always)]
    pub fn truncate(&mut self, top: At) {
        assert!(top <= self.top);
        // SAFETY: it only pops, and not below the floor.
        unsafe { ffi::lua_settop(self.shift(self.top - top, 0), top) }
    }

    #[inline(always)]
    pub fn pop(&mut self) {
        self.truncate(self.top - 1);
    }

    /// Pops a value into another position.
    pub fn replace(&mut self, at: At) {
        assert!(self.valid(at) > self.floor);
        // SAFETY: the position is valid and nothing borrows from it.
        unsafe { ffi::lua_replace(self.shift(1, 0), at) }
    }

    /// Moves the top value down to a position, and those from there on up.
    pub fn insert(&mut self, at: At) {
        assert!(self.valid(at) > self.floor);
        // SAFETY: the position is valid.
        unsafe { ffi::lua_insert(self.state, at) }
    }

    /// As Lua's `#`.
    #[inline]
    pub fn len(&self, table: At) -> usize {
        // SAFETY: it is a table.
        unsafe { ffi::lua_objlen(self.state, self.table(table)) }
    }

    #[inline(always)]
    pub fn push_item(&mut self, table: At, index: c_int) -> At {
        let table = self.table(table);
        // SAFETY: it is a table, and there is room.
        unsafe { ffi::lua_rawgeti_(self.shift(0, 1), table, index) };
        self.top
    }

    /// Pops a value into a list.
    #[inline(always)]
    pub fn set_item(&mut self, table: At, index: usize) {
        assert!(index <= MAX_TABLE_ENTRIES);
        let table = self.table(table);
        // SAFETY: it is a table that may grow so far, and there is a value to pop.
        unsafe { ffi::lua_rawseti_(self.shift(1, 0), table, index as c_int) }
    }

    /// Replaces the key at the top with its value in a table.
    #[inline(always)]
    pub fn look_up(&mut self, table: At) -> At {
        let table = self.table(table);
        // SAFETY: it is a table, and there is a key.
        unsafe { ffi::lua_rawget_(self.shift(1, 1), table) };
        self.top
    }

    #[inline]
    pub fn push_field(&mut self, table: At, name: &str) -> At {
        self.push_bytes(name.as_bytes());
        self.look_up(table)
    }

    /// Pops a value, and the key below it, into a table. The key must not be nil or NaN.
    #[inline(always)]
    pub fn set(&mut self, table: At) {
        assert!(self.get(self.top - 1).is_key());
        let table = self.table(table);
        // SAFETY: it is a table, and there is a value and a key that it takes.
        unsafe { ffi::lua_rawset(self.shift(2, 0), table) }
    }

    /// Pops a value into a table.
    pub fn set_field(&mut self, table: At, name: &str) {
        self.push_bytes(name.as_bytes());
        self.insert(self.top - 1);
        self.set(table);
    }

    /// Gives `visit` the position of each key, which its value follows. It must not change the
    /// table.
    #[inline]
    pub fn for_each<E>(
        &mut self,
        table: At,
        mut visit: impl FnMut(&mut Self, At) -> Result<(), E>,
    ) -> Result<(), E> {
        let (table, key) = (self.table(table), self.top + 1);
        self.push(Value::Nil);
        // SAFETY: the floor keeps the table and the key, which is nil or one that it holds, and
        // there is room for a value.
        while unsafe { ffi::lua_next(self.shift(1, 2), table) } != 0 {
            let visited = self.above(|stack| visit(stack, key));
            self.truncate(key - c_int::from(visited.is_err()));
            visited?;
        }
        self.top = key - 1;
        Ok(())
    }

    /// Pushes a value's metatable, if it has one.
    #[inline]
    pub fn push_metatable(&mut self, at: At) -> Option<At> {
        let at = self.valid(at);
        // SAFETY: the position is valid and there is room.
        let found = unsafe { ffi::lua_getmetatable(self.shift(0, 1), at) } != 0;
        self.top -= c_int::from(!found);
        found.then_some(self.top)
    }

    /// Pops the metatable for a table.
    pub fn set_metatable(&mut self, table: At) {
        let (table, _) = (self.table(table), self.table(self.top));
        // SAFETY: both are tables.
        unsafe { ffi::lua_setmetatable(self.shift(1, 0), table) };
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
