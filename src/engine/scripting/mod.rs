//! Lua scripts and function libraries.
//!
//! Scripts share one interpreter and libraries another, each made when first needed. A script
//! runs commands through the door as a client of its own, within the unit of effects and the
//! frozen time of the command that started it.

mod cache;
mod calls;
mod eval;
mod flags;
mod functions;
mod libraries;
mod lua;
mod replies;
mod run;
mod sandbox;
mod stdlib;

use super::admin::Report;
use super::registry::Row;
use super::{Command, Engine};
use crate::commands::{Error, Flags, KeyUse, Keys, Result};

pub const COMMANDS: &[&[Command]] = &[eval::COMMANDS, functions::COMMANDS];

/// The flags of a command that runs a script. Those of the script decide the rest.
const RUNS: Flags = Flags::NOSCRIPT.union(Flags::STALE).union(Flags::SKIP_MONITOR);

const fn may_write(name: &'static str, handler: super::Handler) -> Command {
    super::command(name, -3, RUNS.union(Flags::MAY_REPLICATE), handler)
        .keys(Keys::Counted(2), KeyUse::READS_AND_UPDATES)
}

const fn reads_only(name: &'static str, handler: super::Handler) -> Command {
    super::command(name, -3, RUNS.union(Flags::READONLY), handler)
        .keys(Keys::Counted(2), KeyUse::READS)
}

#[derive(Default)]
pub struct Scripts {
    cache: cache::Cache,
    libraries: libraries::Libraries,
    run: run::Run,

    loading: Option<libraries::Loading>,
}

impl Scripts {
    /// Whether this command runs a script or function that has the flag `no-writes`.
    pub fn declares_no_writes(&self, row: &Row, words: &[&[u8]]) -> bool {
        let declared = match row.spec.name {
            "eval" => flags::of_script(words[1]).ok().and_then(|(declared, _)| declared),
            "evalsha" => self.cache.with_digest(words[1]).and_then(|script| script.routine.flags),
            "fcall" => self.libraries.function(words[1]).and_then(|it| it.routine.flags),
            _ => None,
        };
        declared.is_some_and(|declared| declared.contains(flags::ScriptFlags::NO_WRITES))
    }
}

/// Splits what follows the number of keys into keys and other arguments.
#[inline]
fn split_keys<'a>(count: i64, words: &'a [&'a [u8]]) -> Result<[&'a [&'a [u8]]; 2]> {
    let count =
        usize::try_from(count).map_err(|_| Error::new("ERR Number of keys can't be negative"))?;
    words
        .split_at_checked(count)
        .map(Into::into)
        .ok_or(Error::new("ERR Number of keys can't be greater than number of args"))
}

impl Engine {
    /// For INFO's memory section.
    pub(super) fn report_scripts(&self, report: &mut Report) {
        let Scripts { cache, libraries, .. } = &self.scripts;
        let (scripts_vm, functions_vm) = (cache.interpreter_bytes(), libraries.interpreter_bytes());
        report.bytes("used_memory_lua", scripts_vm);
        report.field("used_memory_vm_eval", scripts_vm);
        report.field("used_memory_scripts_eval", cache.source_bytes());
        report.field("number_of_cached_scripts", cache.len());
        report.field("number_of_functions", libraries.function_count());
        report.field("number_of_libraries", libraries.iter().len());
        report.field("used_memory_vm_functions", functions_vm);
        report.bytes("used_memory_vm_total", scripts_vm + functions_vm);
        report.field("used_memory_functions", libraries.source_bytes());
        report.bytes("used_memory_scripts", cache.source_bytes() + libraries.source_bytes());
    }

    /// For INFO's stats section.
    pub(super) fn evicted_scripts(&self) -> u64 {
        self.scripts.cache.evicted
    }
}
