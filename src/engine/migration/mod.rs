//! MIGRATE, which hands keys to another server as RESTORE commands.
//!
//! As in Redis, nothing else runs meanwhile, so no client sees a key in both places or in neither.
//! A key is removed only once the target has confirmed it.

mod target;

use std::time::Duration;

use super::{ClientId, Command, Engine, command};
use crate::base::number::parse_i64;
use crate::commands::common::MAX_REPLY_BYTES;
use crate::commands::{Args, Error, Flags, KeyUse, Keys, Result, args};
use crate::persistence::rdb::payload;
use crate::protocol::encode_command;
use target::{Address, Target};
pub use target::{Link, Targets};

pub const COMMANDS: &[&[Command]] = &[&[command("migrate", -6, Flags::WRITE, migrate)
    .also(Flags::DANGEROUS)
    .keys(Keys::at(KEY_AT), KeyUse::POPS)
    .keys(Keys::Unknown, KeyUse::POPS)
    .exact_keys(moved_keys)
    .doc(
        "host port key destination-db timeout [COPY] [REPLACE] \
         [AUTH password | AUTH2 username password] [KEYS key [key ...]]",
        "Moves or copies keys to another server.",
    )]];

const KEY_AT: usize = 3;
const OPTIONS_AT: usize = 6;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(1);

/// The target's answers are read after about this many bytes of requests, which bounds what
/// either side holds.
const BATCH_BYTES: usize = 256 << 10;

struct Options<'a> {
    copy: bool,
    replace: bool,
    /// The arguments of AUTH, if any.
    credentials: &'a [&'a [u8]],
    keys: std::ops::Range<usize>,
}

impl<'a> Options<'a> {
    fn parse(words: &'a [&'a [u8]]) -> Result<Options<'a>> {
        let mut args = Args::new(words, 0);
        args.words(OPTIONS_AT)?;
        let keys = KEY_AT..KEY_AT + 1;
        let mut options = Options { copy: false, replace: false, credentials: &[], keys };
        while let Some(option) = args.keyword() {
            match option.as_bytes() {
                b"COPY" => options.copy = true,
                b"REPLACE" => options.replace = true,
                b"AUTH" => options.credentials = args.words(1)?,
                b"AUTH2" => options.credentials = args.words(2)?,
                b"KEYS" if words[KEY_AT].is_empty() => {
                    return Ok(Options { keys: words.len() - args.len()..words.len(), ..options });
                }
                b"KEYS" => {
                    return Err(Error::new(
                        "ERR When using MIGRATE KEYS option, the key argument must be set to the \
                         empty string",
                    ));
                }
                _ => return Err(Error::SYNTAX),
            }
        }
        Ok(options)
    }
}

fn moved_keys(words: &[&[u8]], visit: &mut dyn FnMut(usize, KeyUse)) {
    Options::parse(words)
        .into_iter()
        .flat_map(|options| options.keys)
        .for_each(|at| visit(at, KeyUse::POPS));
}

fn migrate(engine: &mut Engine, id: ClientId, args: Args) -> Result {
    let (words, options) = (args.all(), Options::parse(args.all())?);
    let timeout = match args::int(words[5])? {
        ..=0 => DEFAULT_TIMEOUT,
        ms => Duration::from_millis(ms as u64),
    };
    let db = args::int(words[4])?;
    let mut keys = words[options.keys.clone()].to_vec();
    keys.retain(|key| {
        engine.keyspace.expire_fields(key);
        engine.keyspace.get(key).is_some()
    });
    if keys.is_empty() {
        engine.reply(id).status("NOKEY");
        return Ok(());
    }
    let address = Address {
        host: String::from_utf8_lossy(words[1]).into(),
        port: parse_i64(words[2]).and_then(|port| port.try_into().ok()).ok_or(target::NO_LINK)?,
        credentials: options.credentials.iter().map(|word| word.to_vec()).collect(),
    };
    let mut target = engine.targets.open(address, db, timeout)?;
    let mut outcome = Ok(());
    let mut keys = keys.into_iter();
    while keys.len() > 0 {
        outcome = outcome.and(engine.move_batch(&mut target, &mut keys, &options)?);
    }
    engine.targets.keep(target, engine.clock.now_ms());
    outcome.and_then(|()| engine.ok(id))
}

impl Engine {
    /// Moves the next few keys. The outer error is the link's, and the inner one is for the first
    /// key that could not be moved, which does not stop the others.
    fn move_batch<'a>(
        &mut self,
        target: &mut Target,
        keys: &mut impl Iterator<Item = &'a [u8]>,
        options: &Options,
    ) -> Result<Result> {
        let (mut requests, mut sent, mut outcome) = (Vec::new(), Vec::new(), Ok(()));
        while requests.len() < BATCH_BYTES
            && let Some(key) = keys.next()
        {
            // A key that is named twice may have gone already.
            let Some(entry) = self.keyspace.peek(key) else { continue };
            let Some(payload) = payload::of_value(entry.value(), &self.config, MAX_REPLY_BYTES)
            else {
                outcome = Err(Error::new("ERR a value would exceed 2 GB when serialized"));
                continue;
            };
            let ttl_ms = entry.deadline_ms().map_or(0, |at_ms| (at_ms - self.now_ms()).max(1));
            let ttl_ms = ttl_ms.to_string();
            let words = [b"RESTORE", key, ttl_ms.as_bytes(), &payload, b"REPLACE"];
            encode_command(&mut requests, &words[..4 + usize::from(options.replace)]);
            sent.push(key);
        }
        target.send(&requests)?;
        for key in sent {
            let answer = target.answer()?;
            if answer.is_ok() && !options.copy && self.keyspace.slot(key).remove("del") {
                self.emit(self.keyspace.selected(), &[b"DEL", key]);
            }
            outcome = outcome.and(answer);
        }
        Ok(outcome)
    }
}
