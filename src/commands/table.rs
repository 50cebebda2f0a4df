//! A row of the command table: all that the server knows about a command.

use super::{Args, Context, Result};
use crate::base::number::parse_i64;
use crate::keyspace::ValueRef;

pub type Handler = fn(&mut Context, Args) -> Result;

/// Starts loading the memory that a command will touch inside the heap value of its first key. It
/// runs a little ahead of the handler, on words whose number alone has been checked.
pub type Prefetch = fn(ValueRef, &[&[u8]]);

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Flags: u32 {
        const WRITE = 1;
        const READONLY = 1 << 1;
        /// Refused when memory is over the limit.
        const DENYOOM = 1 << 2;
        const ADMIN = 1 << 3;
        const PUBSUB = 1 << 4;
        const NOSCRIPT = 1 << 5;
        const BLOCKING = 1 << 6;
        /// Runs while data is loading.
        const LOADING = 1 << 7;
        /// Runs on a replica that refuses to serve stale data.
        const STALE = 1 << 8;
        const SKIP_MONITOR = 1 << 9;
        const SKIP_SLOWLOG = 1 << 10;
        const FAST = 1 << 11;
        const NO_AUTH = 1 << 12;
        const NO_MULTI = 1 << 13;
        /// Runs while a script is busy.
        const ALLOW_BUSY = 1 << 14;

        // Redis's COMMAND does not list the rest.
        /// May have effects though it is not a write, as PFCOUNT and PUBLISH do.
        const MAY_REPLICATE = 1 << 16;
        /// In the `@dangerous` category, as every ADMIN command also is.
        const DANGEROUS = 1 << 17;
        /// Runs at once inside MULTI.
        const UNQUEUED = 1 << 18;
        /// Runs on a RESP2 connection that has subscriptions.
        const SUBSCRIBED = 1 << 19;
        /// Needs `enable-debug-command`.
        const PROTECTED = 1 << 20;
        /// As quick as a FAST command, though Redis does not call it one.
        const BRIEF = 1 << 21;
    }
}

pub const READ: Flags = Flags::READONLY;
pub const READ_FAST: Flags = READ.union(Flags::FAST);
/// A write that cannot take more memory.
pub const WRITE: Flags = Flags::WRITE;
pub const WRITE_FAST: Flags = WRITE.union(Flags::FAST);
/// A write that can take more memory.
pub const GROW: Flags = WRITE.union(Flags::DENYOOM);
pub const GROW_FAST: Flags = GROW.union(Flags::FAST);
pub const GROW_BRIEF: Flags = GROW.union(Flags::BRIEF);

bitflags::bitflags! {
    /// What a command does to a key, in the words of Redis's key specifications.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct KeyUse: u16 {
        const RO = 1;
        const RW = 1 << 1;
        const OW = 1 << 2;
        const RM = 1 << 3;
        /// Reveals the value: ACL needs read permission.
        const ACCESS = 1 << 4;
        /// This and the next two make ACL need write permission.
        const UPDATE = 1 << 5;
        const INSERT = 1 << 6;
        const DELETE = 1 << 7;
        /// A shard channel, which is routed like a key.
        const NOT_KEY = 1 << 8;
    }
}

impl KeyUse {
    /// Looks only at the key's existence, type or size.
    pub const PEEKS: KeyUse = KeyUse::RO;
    pub const READS: KeyUse = KeyUse::RO.union(KeyUse::ACCESS);
    pub const INSERTS: KeyUse = KeyUse::RW.union(KeyUse::INSERT);
    pub const UPDATES: KeyUse = KeyUse::RW.union(KeyUse::UPDATE);
    pub const READS_AND_UPDATES: KeyUse = KeyUse::UPDATES.union(KeyUse::ACCESS);
    pub const DELETES_FROM: KeyUse = KeyUse::RW.union(KeyUse::DELETE);
    pub const POPS: KeyUse = KeyUse::DELETES_FROM.union(KeyUse::ACCESS);
    pub const OVERWRITES: KeyUse = KeyUse::OW.union(KeyUse::UPDATE);
    pub const REMOVES: KeyUse = KeyUse::RM.union(KeyUse::DELETE);
}

/// Where some of a command's keys are. The command's name is word 0.
#[derive(Clone, Copy)]
pub enum Keys {
    /// Every `step`th word from `first` to `last`, which counts from the end if negative.
    Range { first: usize, last: isize, step: usize },
    /// The word at this position says how many keys follow it.
    Counted(usize),
    /// The first half of the words after this keyword, which is looked for from this position.
    HalfAfter(&'static str, usize),
    /// The word after each use of this keyword, from this position on.
    After(&'static str, usize),
    /// Only the row's [`KeyFinder`] can tell.
    Unknown,
}

/// Gives the position and use of every key, for a command in which they depend on its options.
/// ACL relies on it, so it must read the words exactly as the handler does.
pub type KeyFinder = fn(&[&[u8]], &mut dyn FnMut(usize, KeyUse));

impl Keys {
    /// All the words before the last, which is a timeout.
    pub const BEFORE_TIMEOUT: Keys = Keys::Range { first: 1, last: -2, step: 1 };

    pub const fn at(position: usize) -> Keys {
        Keys::Range { first: position, last: position as isize, step: 1 }
    }

    /// All the words from `first` on.
    pub const fn from(first: usize) -> Keys {
        Keys::Range { first, last: -1, step: 1 }
    }

    /// Gives `visit` the position of each key. Of a malformed command it gives what it can.
    pub fn positions(self, words: &[&[u8]], visit: impl FnMut(usize)) {
        let end = words.len();
        let is = |keyword: &str, at: usize| words[at].eq_ignore_ascii_case(keyword.as_bytes());
        match self {
            Keys::Range { first, last, step } => {
                let stop = if last < 0 {
                    (end + 1).saturating_add_signed(last)
                } else {
                    last as usize + 1
                };
                (first..stop.min(end)).step_by(step).for_each(visit);
            }
            Keys::Counted(at) => {
                let count = words.get(at).and_then(|count| parse_i64(count)).unwrap_or(0);
                // A count that runs past the end is left to the handler, which refuses it.
                let stop = (at + 1).saturating_add(count.max(0) as usize);
                (at + 1..stop).take_while(|_| stop <= end).for_each(visit);
            }
            Keys::HalfAfter(keyword, from) => {
                let first = (from..end).find(|&at| is(keyword, at)).map_or(end, |at| at + 1);
                (first..first + (end - first) / 2).for_each(visit);
            }
            Keys::After(keyword, from) => {
                (from + 1..end).filter(|&at| is(keyword, at - 1)).for_each(visit)
            }
            Keys::Unknown => {}
        }
    }
}

#[derive(Clone, Copy)]
pub struct Spec {
    /// In lower case. A subcommand is `container|name`; its container needs no row.
    pub name: &'static str,
    /// The number of words, name included; if negative, the least number.
    pub arity: i32,
    pub flags: Flags,
    pub keys: [Option<(Keys, KeyUse)>; 3],
    /// Takes the place of `keys`, which then only describe the command to clients.
    pub key_finder: Option<KeyFinder>,
    /// The arguments as Redis's manual writes them: `key [NX | XX] member [member ...]`.
    pub syntax: &'static str,
    pub summary: &'static str,
    /// The second follows the first, for memory that can be found only once that has arrived.
    pub prefetch: [Option<Prefetch>; 2],
}

impl Spec {
    /// Gives `visit` each key of the command in `words`.
    pub fn for_each_key<'a>(&self, words: &[&'a [u8]], mut visit: impl FnMut(&'a [u8], KeyUse)) {
        if let Some(find) = self.key_finder {
            return find(words, &mut |at, usage| visit(words[at], usage));
        }
        for &(keys, usage) in self.keys.iter().flatten() {
            keys.positions(words, |at| visit(words[at], usage));
        }
    }
}

/// A row. The engine's own commands have another type of handler.
#[derive(Clone, Copy)]
pub struct Command<H = Handler> {
    pub spec: Spec,
    pub handler: H,
}

impl Command {
    pub const fn new(name: &'static str, arity: i32, flags: Flags, handler: Handler) -> Command {
        Command::with_handler(name, arity, flags, handler)
    }
}

impl<H: Copy> Command<H> {
    pub const fn with_handler(name: &'static str, arity: i32, flags: Flags, handler: H) -> Self {
        let spec = Spec {
            name,
            arity,
            flags,
            keys: [None; 3],
            key_finder: None,
            syntax: "",
            summary: "",
            prefetch: [None; 2],
        };
        Command { spec, handler }
    }

    /// The first argument is a key.
    pub const fn key(self, usage: KeyUse) -> Self {
        self.keys(Keys::at(1), usage)
    }

    /// Adds a group of keys.
    pub const fn keys(mut self, keys: Keys, usage: KeyUse) -> Self {
        let mut free = 0;
        while self.spec.keys[free].is_some() {
            free += 1;
        }
        self.spec.keys[free] = Some((keys, usage));
        self
    }

    pub const fn exact_keys(mut self, finder: KeyFinder) -> Self {
        self.spec.key_finder = Some(finder);
        self
    }

    pub const fn also(mut self, flags: Flags) -> Self {
        self.spec.flags = self.spec.flags.union(flags);
        self
    }

    pub const fn prefetch(mut self, prefetch: Prefetch) -> Self {
        self.spec.prefetch[self.spec.prefetch[0].is_some() as usize] = Some(prefetch);
        self
    }

    pub const fn doc(mut self, syntax: &'static str, summary: &'static str) -> Self {
        (self.spec.syntax, self.spec.summary) = (syntax, summary);
        self
    }
}
