//! One frame of Lua's stack.
//!
//! It tracks its own height, so that checking a position or the room left costs a comparison.
//! A misuse panics. The comment on each `unsafe` block names what, beyond the state being alive,
//! makes the call valid.

mod code;
mod tables;

use std::ffi::c_int;

use mlua_sys::{self as ffi, LUA_REGISTRYINDEX as REGISTRY};

pub use code::Failure;

use super::{Outcome, Raise, SLOTS, Shared};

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

/// Lua raises an error for a table much larger than this.
const MAX_TABLE_ENTRIES: usize = 1 << 26;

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
}
