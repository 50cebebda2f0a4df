//! Making, reading and changing tables, with no regard to their metatables.

use std::ffi::c_int;

use mlua_sys as ffi;

use super::{At, MAX_TABLE_ENTRIES, Stack, Value};
use crate::engine::scripting::lua::Outcome;

impl Stack<'_> {
    #[inline(always)]
    pub(super) fn table(&self, at: At) -> At {
        // SAFETY: the position is valid.
        assert!(unsafe { ffi::lua_type(self.state, self.valid(at)) } == ffi::LUA_TTABLE);
        at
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
}
