//! Function libraries: loading one, and the set that the server holds.

use std::collections::BTreeMap;
use std::rc::Rc;

use ahash::{HashMap, HashSet};

use super::flags::{self, ScriptFlags};
use super::lua::{At, Kept, Lua, Outcome, Stack, Value};
use super::replies::raise;
use super::run::{self, Kind, Routine};
use super::sandbox;
use crate::commands::{Error, Result};
use crate::engine::Engine;

pub struct Function {
    pub routine: Routine,
    pub description: Option<Vec<u8>>,
    library_name: Rc<[u8]>,
}

pub struct Library {
    pub name: Rc<[u8]>,
    pub source: Vec<u8>,
    /// By name, in lower case.
    pub functions: BTreeMap<Vec<u8>, Rc<Function>>,
}

/// A library whose top level is running.
pub struct Loading {
    lua: Rc<Lua>,
    library: Library,
    /// Names and descriptions are copied out of the interpreter, where they may be one string.
    copied_bytes: usize,
}

#[derive(Default)]
pub struct Libraries {
    lua: Option<Rc<Lua>>,
    by_name: BTreeMap<Rc<[u8]>, Library>,
    /// By name, in lower case.
    functions: HashMap<Vec<u8>, Rc<Function>>,
}

/// What becomes of the libraries that are there when others are added.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Policy {
    Append,
    /// One of the same name gives way.
    Replace,
    Flush,
}

impl Libraries {
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Library> {
        self.by_name.values()
    }

    pub fn function_count(&self) -> usize {
        self.functions.len()
    }

    pub fn source_bytes(&self) -> usize {
        self.iter().map(|library| library.source.len()).sum()
    }

    pub fn interpreter_bytes(&self) -> usize {
        self.lua.as_ref().map_or(0, |lua| lua.used_bytes())
    }

    /// The name may be in any letter case.
    #[inline]
    pub fn function(&self, name: &[u8]) -> Option<&Rc<Function>> {
        self.functions.get(name).or_else(|| self.functions.get(&name.to_ascii_lowercase()))
    }

    /// Says whether there was such a library.
    pub fn remove(&mut self, name: &[u8]) -> bool {
        let library = self.by_name.remove(name);
        for name in library.iter().flat_map(|library| library.functions.keys()) {
            self.functions.remove(name);
        }
        library.is_some()
    }

    /// Adds all of them or none.
    fn add(&mut self, libraries: Vec<Library>, replaces: bool) -> Result {
        let (mut names, mut function_names) = (HashSet::default(), HashSet::default());
        for Library { name, .. } in &libraries {
            if !names.insert(name) || !replaces && self.by_name.contains_key(name) {
                return Err(Error::quoting("ERR Library ", name, " already exists"));
            }
        }
        for (key, function) in libraries.iter().flat_map(|library| &library.functions) {
            let stays = |old: &Rc<Function>| !names.contains(&old.library_name);
            if !function_names.insert(key) || self.functions.get(key).is_some_and(stays) {
                return Err(Error::quoting(
                    "ERR Function ",
                    &function.routine.name,
                    " already exists",
                ));
            }
        }
        libraries.iter().for_each(|library| _ = self.remove(&library.name));
        for library in libraries {
            self.functions.extend(library.functions.clone());
            self.by_name.insert(Rc::clone(&library.name), library);
        }
        Ok(())
    }

    pub fn contains(&self, name: &[u8]) -> bool {
        self.by_name.contains_key(name)
    }
}

impl Engine {
    /// The source of each function library, for a snapshot.
    pub fn function_libraries(&self) -> Vec<Vec<u8>> {
        self.scripts.libraries.iter().map(|library| library.source.clone()).collect()
    }

    /// Replaces the function libraries with those of a snapshot.
    pub fn load_function_libraries(
        &mut self,
        sources: &[Vec<u8>],
    ) -> std::result::Result<(), String> {
        let loaded = match self.scripts.run.kind {
            Some(_) => Err(Error::new("a script is running")),
            None => self.add_libraries(sources, Policy::Flush, true),
        };
        loaded.map_err(|error| {
            format!("cannot load a function library: {}", error.as_bytes().escape_ascii())
        })
    }

    /// Adds all of them or none.
    pub(super) fn add_libraries(
        &mut self,
        sources: &[impl AsRef<[u8]>],
        policy: Policy,
        is_replayed: bool,
    ) -> Result {
        let mut lua = self.scripts.libraries.lua.clone().filter(|_| policy != Policy::Flush);
        let mut libraries = Vec::new();
        for source in sources {
            let lua = lua.get_or_insert_with(|| sandbox::new(Kind::Function));
            libraries.push(self.load_library(lua, source.as_ref(), is_replayed)?);
        }
        if policy == Policy::Flush {
            let mut fresh = Libraries::default();
            fresh.add(libraries, false)?;
            self.scripts.libraries = fresh;
        } else {
            self.scripts.libraries.add(libraries, policy == Policy::Replace)?;
        }
        self.scripts.libraries.lua = lua;
        Ok(())
    }

    fn load_library(&mut self, lua: &Rc<Lua>, source: &[u8], is_replayed: bool) -> Result<Library> {
        let (name, code) = flags::of_library(source)?;
        let library =
            Library { name: name.into(), source: source.into(), functions: BTreeMap::new() };
        self.scripts.loading = Some(Loading { lua: Rc::clone(lua), library, copied_bytes: 0 });
        self.ticks = self.clock.ticks();
        let ran = self.with_lua(lua, Kind::Load, is_replayed, |engine, stack| {
            if stack.compile(code, c"@user_function").is_err() {
                let reason = stack.text(stack.top());
                return Err(Error::quoting("ERR Error compiling function: ", &reason, ""));
            }
            sandbox::set_loading(stack, true);
            let ended = stack.protected_call(engine, stack.top(), false, None);
            sandbox::set_loading(stack, false);
            ended.map_err(|failure| {
                let (reason, _) = run::error_text(stack, failure, &engine.scripts.run);
                Error::quoting("ERR Error registering functions: ", &reason, "")
            })
        });
        let library = self.scripts.loading.take().map(|loading| loading.library);
        ran?;
        library
            .filter(|it| !it.functions.is_empty())
            .ok_or(Error::new("ERR No functions registered"))
    }
}

/// `redis.register_function`
pub fn register(stack: &mut Stack, engine: &mut Engine) -> Outcome {
    let registered = match &mut engine.scripts.loading {
        Some(loading) => loading.register(stack),
        None => Err(Error::new(
            "ERR redis.register_function can only be called on FUNCTION LOAD command",
        )),
    };
    registered.map(|()| 0).map_err(|error| raise(stack, &error))
}

/// The arguments of `redis.register_function`.
#[derive(Default)]
struct Registration {
    name: Option<Vec<u8>>,
    callback: Option<At>,
    description: Option<Vec<u8>>,
    flags: ScriptFlags,
}

impl Loading {
    fn register(&mut self, stack: &mut Stack) -> Result {
        let Registration { name, callback, description, flags } = match stack.top() {
            1 => Registration::named(stack)?,
            2 => Registration::positional(stack)?,
            _ => {
                return Err(Error::new("ERR wrong number of arguments to redis.register_function"));
            }
        };
        let missing = |what: &[u8]| {
            Error::quoting("ERR redis.register_function must get a ", what, " argument")
        };
        let name = name.ok_or_else(|| missing(b"function name"))?;
        let callback = callback.ok_or_else(|| missing(b"callback"))?;
        flags::check_name(&name)?;
        let key = name.to_ascii_lowercase();
        self.copied_bytes += name.len() + key.len() + description.as_ref().map_or(0, Vec::len);
        stack.check_memory(self.copied_bytes, 0).map_err(|_| Error::new(run::NO_MEMORY))?;
        if self.library.functions.contains_key(&key) {
            return Err(Error::new("ERR Function already exists in the library"));
        }
        stack.push_copy(callback);
        let function = Kept::pop(&self.lua, stack);
        let routine = Routine { name: name.into(), function, flags: Some(flags) };
        let library_name = Rc::clone(&self.library.name);
        self.library
            .functions
            .insert(key, Rc::new(Function { routine, description, library_name }));
        Ok(())
    }
}

fn string_at(stack: &Stack, at: At) -> Option<Vec<u8>> {
    matches!(stack.get(at), Value::String(_) | Value::Number(_)).then(|| stack.text(at))
}

impl Registration {
    fn positional(stack: &Stack) -> Result<Registration> {
        let name = string_at(stack, 1)
            .ok_or(Error::new("ERR first argument to redis.register_function must be a string"))?;
        if stack.get(2) != Value::Function {
            return Err(Error::new(
                "ERR second argument to redis.register_function must be a function",
            ));
        }
        Ok(Registration { name: Some(name), callback: Some(2), ..Registration::default() })
    }

    fn named(stack: &mut Stack) -> Result<Registration> {
        if stack.get(1) != Value::Table {
            return Err(Error::new(
                "ERR calling redis.register_function with a single argument is only applicable \
                 to Lua table (representing named arguments).",
            ));
        }
        let (mut read, mut callback_key) = (Registration::default(), None);
        stack.for_each(1, |stack, key| {
            let (name, value) = (stack.text(key), key + 1);
            let must_be = |what| {
                let rule = format!(" argument given to redis.register_function must be a {what}");
                Error::quoting("ERR ", &name, &rule)
            };
            let string = |stack: &Stack| string_at(stack, value).ok_or_else(|| must_be("string"));
            match &name.to_ascii_lowercase()[..] {
                b"function_name" => read.name = Some(string(stack)?),
                b"description" => read.description = Some(string(stack)?),
                b"callback" if stack.get(value) != Value::Function => {
                    return Err(must_be("function"));
                }
                b"callback" => callback_key = Some(name),
                b"flags" => read.flags = flags_at(stack, value)?,
                _ => {
                    return Err(Error::new(
                        "ERR unknown argument given to redis.register_function",
                    ));
                }
            }
            Ok(())
        })?;
        read.callback = callback_key.map(|key| {
            stack.push_bytes(&key);
            stack.look_up(1)
        });
        Ok(read)
    }
}

fn flags_at(stack: &mut Stack, table: At) -> Result<ScriptFlags> {
    if stack.get(table) != Value::Table {
        return Err(Error::new(
            "ERR flags argument to redis.register_function must be a table representing function flags",
        ));
    }
    let mut flags = ScriptFlags::empty();
    stack.for_each(table, |stack, key| {
        flags |= ScriptFlags::named(&stack.text(key + 1).to_ascii_lowercase())
            .ok_or(Error::new("ERR unknown flag given"))?;
        Result::Ok(())
    })?;
    Ok(flags)
}
