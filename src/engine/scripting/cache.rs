//! The compiled scripts that EVAL and SCRIPT LOAD have been given.

use std::cell::Cell;
use std::rc::Rc;

use ahash::HashMap;

use super::flags;
use super::lua::{Kept, Lua};
use super::run::{Kind, Routine};
use super::sandbox;
use crate::commands::{Error, Result};

/// How many scripts that came only through EVAL are kept. Some applications write their
/// arguments into the source, and so never send the same one twice.
const MAX_EVICTABLE: usize = 500;

/// A SHA-1 digest in lower-case hexadecimal.
pub type Digest = [u8; 40];

pub fn digest_of(bytes: &[u8]) -> Digest {
    let mut digest = [0; _];
    hex::encode_to_slice(sha1_smol::Sha1::from(bytes).digest().bytes(), &mut digest)
        .expect("a digest has 20 bytes");
    digest
}

pub struct Script {
    /// Its name is the digest of the source.
    pub routine: Routine,
    source: Rc<[u8]>,
    /// The count of look-ups at its latest.
    last_use: Cell<u64>,
}

#[derive(Default)]
pub struct Cache {
    lua: Option<Rc<Lua>>,
    by_digest: HashMap<Box<[u8]>, Rc<Script>>,
    /// Spares EVAL a digest, which would cost more than most scripts take to run.
    by_source: HashMap<Rc<[u8]>, Rc<Script>>,
    evictable: Vec<Rc<Script>>,
    source_bytes: usize,
    uses: Cell<u64>,
    pub evicted: u64,
}

impl Cache {
    pub fn len(&self) -> usize {
        self.by_digest.len()
    }

    pub fn source_bytes(&self) -> usize {
        self.source_bytes
    }

    pub fn interpreter_bytes(&self) -> usize {
        self.lua.as_ref().map_or(0, |lua| lua.used_bytes())
    }

    pub fn clear(&mut self) {
        *self = Cache { evicted: self.evicted, ..Cache::default() };
    }

    #[inline]
    fn touch<'a>(&self, script: &'a Rc<Script>) -> &'a Rc<Script> {
        self.uses.update(|uses| uses + 1);
        script.last_use.set(self.uses.get());
        script
    }

    /// The digest may be in any letter case.
    #[inline]
    pub fn with_digest(&self, digest: &[u8]) -> Option<&Rc<Script>> {
        let in_lower_case = || {
            self.by_digest.get(&Digest::try_from(digest).ok()?.map(|b| b.to_ascii_lowercase())[..])
        };
        self.by_digest.get(digest).or_else(in_lower_case).map(|script| self.touch(script))
    }

    /// Finds or compiles a script, which may be evicted later.
    #[inline]
    pub fn with_source(&mut self, source: &[u8], limit_bytes: usize) -> Result<Rc<Script>> {
        if let Some(script) = self.by_source.get(source) {
            return Ok(Rc::clone(self.touch(script)));
        }
        let script = self.add(source, limit_bytes)?;
        if self.evictable.len() == MAX_EVICTABLE {
            self.evict();
        }
        self.evictable.push(Rc::clone(&script));
        Ok(script)
    }

    /// Finds or compiles a script, which then stays until the cache is cleared.
    pub fn load(&mut self, source: &[u8], limit_bytes: usize) -> Result<Rc<Script>> {
        let Some(script) = self.by_source.get(source) else { return self.add(source, limit_bytes) };
        self.evictable.retain(|other| !Rc::ptr_eq(other, script));
        Ok(Rc::clone(script))
    }

    /// The cache may fill half of the limit, so that what is in it has room to run.
    fn add(&mut self, source: &[u8], limit_bytes: usize) -> Result<Rc<Script>> {
        let (flags, code) = flags::of_script(source)?;
        let lua = Rc::clone(self.lua.get_or_insert_with(|| sandbox::new(Kind::Script)));
        let is_full =
            |cache: &Cache| cache.source_bytes + source.len() + lua.used_bytes() > limit_bytes / 2;
        while is_full(self) {
            lua.collect();
            if is_full(self) && self.evictable.is_empty() {
                return Err(Error::new(
                    "OOM the script cache is full: use SCRIPT FLUSH, or raise lua-memory-limit",
                ));
            } else if is_full(self) {
                (0..self.evictable.len().div_ceil(2)).for_each(|_| self.evict());
            }
        }
        lua.set_limit(limit_bytes);
        let function = lua.with_stack(|stack| match stack.compile(code, c"@user_script") {
            Ok(()) => Ok(Kept::pop(&lua, stack)),
            Err(_) => {
                let reason = stack.text(stack.top());
                Err(Error::quoting("ERR Error compiling script (new function): ", &reason, ""))
            }
        })?;
        let routine = Routine { name: digest_of(source).into(), function, flags };
        let script = Rc::new(Script { routine, source: source.into(), last_use: Cell::new(0) });
        // Two sources can be made to share a digest, and then the first keeps it.
        self.by_digest.entry(script.routine.name.clone()).or_insert_with(|| Rc::clone(&script));
        self.by_source.insert(Rc::clone(&script.source), Rc::clone(self.touch(&script)));
        self.source_bytes += source.len();
        Ok(script)
    }

    fn evict(&mut self) {
        let places = 0..self.evictable.len();
        let Some(oldest) = places.min_by_key(|&at| self.evictable[at].last_use.get()) else {
            return;
        };
        let script = self.evictable.swap_remove(oldest);
        if self.by_digest.get(&script.routine.name).is_some_and(|it| Rc::ptr_eq(it, &script)) {
            self.by_digest.remove(&script.routine.name);
        }
        self.by_source.remove(&script.source);
        self.source_bytes -= script.source.len();
        self.evicted += 1;
    }
}
