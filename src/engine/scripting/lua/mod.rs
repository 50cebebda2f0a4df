//! Lua 5.1 behind a safe interface, at the cost of its C API and no more.
//!
//! Lua raises an error with `longjmp`, which must never pass a Rust frame that has something to
//! drop or finish. Three rules see to that:
//!
//! - Lua code runs only inside [`Stack::protected_call`], where every jump lands.
//! - No other method of [`Stack`] can raise. They bypass metamethods, scripts can make no
//!   finalizer, and the allocator refuses memory only to Lua code. Rust code that builds
//!   something large asks [`Stack::check_memory`] as it goes, and none is called past the limit.
//! - A function written in Rust returns its error. It is raised afterwards, from a frame that
//!   holds nothing but a pointer and an integer.
#![allow(unsafe_code)]

mod arguments;
mod native;
mod stack;

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ptr;
use std::rc::Rc;

use mlua_sys as ffi;

pub use arguments::number_text;
pub use native::{Native, Outcome, Raise, native};
pub use stack::{At, Failure, Slot, Stack, Value};

/// What functions written in Rust work on.
type Host = crate::engine::Engine;

/// Is called every so often while Lua code runs, and says whether that must stop.
pub type Watchdog = fn(&mut Stack, &mut Host) -> bool;

const INSTRUCTIONS_PER_CHECK: c_int = 1000;

/// How many [`Slot`]s there are.
const SLOTS: c_int = 16;

/// What the allocator and the callbacks need. Lua keeps a pointer to it.
struct Shared {
    used_bytes: Cell<usize>,
    limit_bytes: Cell<usize>,
    /// Whether Lua code is running, as opposed to Rust code that it called or that called it.
    in_lua: Cell<bool>,
    /// The watchdog has stopped the outermost call, which has yet to return.
    stopped: Cell<bool>,
    /// Lent by the innermost protected call.
    host: Cell<*mut Host>,
    watchdog: Watchdog,
}

impl Shared {
    /// # Safety
    /// `state` must be a thread of a [`Lua`] that outlives `'a`.
    #[inline(always)]
    unsafe fn of<'a>(state: *mut ffi::lua_State) -> &'a Shared {
        let mut shared = ptr::null_mut();
        // SAFETY: the allocator's data is the `Shared` that the `Lua` owns.
        unsafe {
            ffi::lua_getallocf(state, &mut shared);
            &*shared.cast()
        }
    }
}

pub struct Lua {
    state: *mut ffi::lua_State,
    shared: Rc<Shared>,
}

impl Lua {
    /// An interpreter with the stock base, coroutine, table, string and math libraries. They
    /// can read files and load bytecode, so scripts must be given other globals.
    pub fn new(watchdog: Watchdog) -> Lua {
        let shared = Rc::new(Shared {
            used_bytes: Cell::new(0),
            limit_bytes: Cell::new(usize::MAX),
            in_lua: Cell::new(false),
            stopped: Cell::new(false),
            host: Cell::new(ptr::null_mut()),
            watchdog,
        });
        // SAFETY: `shared` outlives the state. Nothing here can fail but an allocation, which
        // ends the process, and a new state has room for 20 values.
        unsafe {
            let state = ffi::lua_newstate(allocate, Rc::as_ptr(&shared).cast_mut().cast());
            for open in
                [ffi::luaopen_base, ffi::luaopen_table, ffi::luaopen_string, ffi::luaopen_math]
            {
                ffi::lua_pushcfunction(state, open);
                ffi::lua_call(state, 0, 0);
            }
            for slot in 1..=SLOTS {
                ffi::lua_pushboolean(state, 0);
                ffi::lua_rawseti_(state, ffi::LUA_REGISTRYINDEX, slot);
            }
            // Lua makes these messages where no call protects it. Kept, they need no memory.
            for message in [c"C stack overflow", c"error in error handling"] {
                ffi::lua_pushstring_(state, message.as_ptr());
                ffi::luaL_ref(state, ffi::LUA_REGISTRYINDEX);
            }
            ffi::lua_sethook(state, Some(hook), ffi::LUA_MASKCOUNT, INSTRUCTIONS_PER_CHECK);
            Lua { state, shared }
        }
    }

    /// Lends out the stack. What `work` leaves on it is dropped.
    #[inline(always)]
    pub fn with_stack<T>(&self, work: impl FnOnce(&mut Stack) -> T) -> T {
        // SAFETY: the state is ours and no Lua code is running, as Rust code is. The values
        // that are on the stack already stay below the floor.
        unsafe {
            let has_room = ffi::lua_checkstack(self.state, ffi::LUA_MINSTACK) != 0;
            let top = ffi::lua_gettop(self.state);
            assert!(has_room, "the interpreter's stack is full");
            let result = work(&mut Stack::new(self.state, &self.shared, top));
            ffi::lua_settop(self.state, top);
            result
        }
    }

    #[inline]
    pub fn used_bytes(&self) -> usize {
        self.shared.used_bytes.get()
    }

    #[inline]
    pub fn set_limit(&self, bytes: usize) {
        self.shared.limit_bytes.set(bytes);
    }

    /// Frees all garbage, and undoes what scripts have told the collector.
    pub fn collect(&self) {
        // SAFETY: with no finalizers, a collection runs no code and cannot raise.
        unsafe {
            ffi::lua_gc(self.state, ffi::LUA_GCSETPAUSE, 200);
            ffi::lua_gc(self.state, ffi::LUA_GCSETSTEPMUL, 200);
            // Each collection only halves a string buffer or a stack that has grown.
            loop {
                let before = self.used_bytes();
                ffi::lua_gc(self.state, ffi::LUA_GCCOLLECT, 0);
                if self.used_bytes() >= before - before / 8 {
                    break;
                }
            }
        }
    }
}

impl Drop for Lua {
    fn drop(&mut self) {
        // SAFETY: whoever runs code in the state borrows `self`.
        unsafe { ffi::lua_close(self.state) }
    }
}

/// A Lua value that is kept from the collector.
pub struct Kept {
    lua: Rc<Lua>,
    slot: Slot,
}

impl Kept {
    /// Takes the top of a stack of `lua`'s.
    pub fn pop(lua: &Rc<Lua>, stack: &mut Stack) -> Kept {
        Kept { lua: Rc::clone(lua), slot: stack.pop_to_new_slot() }
    }

    #[inline]
    pub fn lua(&self) -> &Lua {
        &self.lua
    }

    #[inline]
    pub fn slot(&self) -> Slot {
        self.slot
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        // SAFETY: `with_stack` makes room for the one value that this pushes and pops.
        self.lua.with_stack(|_| unsafe {
            ffi::luaL_unref(self.lua.state, ffi::LUA_REGISTRYINDEX, self.slot.0);
        });
    }
}

/// Lua's allocator: the global one, within the limit.
unsafe extern "C" fn allocate(
    shared: *mut c_void,
    block: *mut c_void,
    old_bytes: usize,
    new_bytes: usize,
) -> *mut c_void {
    // SAFETY: Lua passes the data that `Lua::new` gave it, and a block that is null or came from
    // here with `old_bytes`. It holds nothing that needs more alignment than a double.
    unsafe {
        let shared = &*shared.cast::<Shared>();
        let old_layout = Layout::from_size_align_unchecked(old_bytes, align_of::<f64>());
        let used_bytes = (shared.used_bytes.get() - old_bytes).saturating_add(new_bytes);
        if new_bytes == 0 {
            if !block.is_null() {
                shared.used_bytes.set(used_bytes);
                alloc::dealloc(block.cast(), old_layout);
            }
            return ptr::null_mut();
        }
        if used_bytes > shared.limit_bytes.get() && new_bytes > old_bytes && shared.in_lua.get() {
            return ptr::null_mut();
        }
        let Ok(layout) = Layout::from_size_align(new_bytes, align_of::<f64>()) else {
            return ptr::null_mut();
        };
        let block = if block.is_null() {
            alloc::alloc(layout)
        } else {
            alloc::realloc(block.cast(), old_layout, new_bytes)
        };
        if !block.is_null() {
            shared.used_bytes.set(used_bytes);
        } else if !shared.in_lua.get() {
            alloc::handle_alloc_error(layout);
        }
        block.cast()
    }
}

/// Stops a script by running it out of memory, because that error alone skips `xpcall`'s
/// handler, which would run here with hooks off. From then on each instruction fails again, so
/// `pcall` cannot hold on.
unsafe extern "C-unwind" fn hook(state: *mut ffi::lua_State, _: *mut ffi::lua_Debug) {
    // SAFETY: Lua calls this inside a protected call, with room for 20 values. The jump leaves
    // only this frame, which has nothing to drop.
    unsafe {
        let shared = Shared::of(state);
        if shared.stopped.get() || native::enter(state, shared, shared.watchdog) {
            shared.stopped.set(true);
            shared.limit_bytes.set(0);
            ffi::lua_sethook(state, Some(hook), ffi::LUA_MASKCOUNT, 1);
            ffi::lua_newuserdata(state, 1);
        } else if ffi::lua_gethookcount(state) == 1 {
            ffi::lua_sethook(state, Some(hook), ffi::LUA_MASKCOUNT, INSTRUCTIONS_PER_CHECK);
        }
    }
}
