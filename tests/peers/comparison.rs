//! Sends the same random commands to Tessera and Redis, and compares replies and data.
//!
//! `SEED` chooses another run, and `STEPS` its length in each protocol and encoding.

use crate::random::compare::{self, Difference};
use crate::random::{self, Family, Gen, Step};
use crate::support::{LARGE_ENCODINGS, Launcher, Program, Protocol};

/// Commands in one pipeline. The datasets are compared after each.
const BATCH: usize = 250;
const HISTORY_SHOWN: u64 = 40;
const LONGEST_REPLY_SHOWN: usize = 2000;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().expect("a whole number"))
}

fn compare_with_redis(families: &[&'static Family]) {
    let (seed, steps) = (setting("SEED", 1), setting("STEPS", 5000) as usize);
    let mut generator = Gen::new(seed, families);
    for (encoding, flags) in [("default", ""), ("large", LARGE_ENCODINGS)] {
        for protocol in Protocol::BOTH {
            if let Err(report) = run(&mut generator, steps, flags, protocol) {
                panic!("SEED={seed} STEPS={steps}, {protocol:?}, {encoding} encodings\n{report}");
            }
        }
    }
}

fn run(generator: &mut Gen, steps: usize, flags: &str, protocol: Protocol) -> Result<(), String> {
    let servers = [Program::Tessera, Program::Redis].map(|p| Launcher::new(p).flags(flags).start());
    let mut clients = servers.each_ref().map(|server| server.client_in(protocol));
    let mut history = Vec::new();
    while history.len() < steps {
        let start = history.len();
        history.extend(generator.steps(BATCH));
        compare::replies(&mut clients, &history[start..])
            .map_err(|difference| report(&history[..start + difference.index], &difference))?;
        compare::datasets(servers.each_ref())
            .map_err(|difference| report(&history, &difference))?;
    }
    Ok(())
}

/// The latest commands on the keys of the one that differed, then that one with its replies.
fn report(history: &[Step], Difference { command, replies, .. }: &Difference) -> String {
    let is_key = |word: &&Vec<u8>| word.contains(&b':') || word == &b"other";
    let keys: Vec<_> = command.0.iter().filter(is_key).collect();
    let is_related = |step: &&Step| {
        keys.is_empty()
            || matches!(step.command.name().as_str(), "SELECT" | "SWAPDB")
            || step.command.0.iter().any(|word| keys.contains(&word))
    };
    let related: Vec<_> = history.iter().filter(is_related).collect();
    let left_out = related.len().saturating_sub(setting("HISTORY", HISTORY_SHOWN) as usize);
    let lines: String = related[left_out..].iter().map(|s| format!("{}\n", s.command)).collect();
    let [ours, theirs] = replies.each_ref().map(ToString::to_string);
    format!(
        "# {left_out} earlier commands left out; HISTORY sets how many are shown\n{lines}{command}\n    \
         Tessera: {ours:.LONGEST_REPLY_SHOWN$}\n    Redis:   {theirs:.LONGEST_REPLY_SHOWN$}"
    )
}

macro_rules! compare_alone {
    ($($family:ident),*) => {$(
        #[test]
        #[ignore = "needs Redis"]
        fn $family() {
            compare_with_redis(&[&random::$family::FAMILY]);
        }
    )*};
}
compare_alone!(bitmap, dump, geo, hash, hll, keys, list, set, stream, string, transactions, zset);

#[test]
#[ignore = "needs Redis"]
fn all_families_together() {
    compare_with_redis(random::REDIS_FAMILIES);
}
