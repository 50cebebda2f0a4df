//! Random workloads through the log and the dump, in Tessera and in the peers.
//!
//! `SEED` chooses another run, and `STEPS` its length.

mod chance;

use std::collections::BTreeSet;

use crate::random::{self, Family, Gen, Step, compare};
use crate::support::{Client, LARGE_ENCODINGS, Launcher, Program, Server, cmd, copy_dir};

const BATCH: usize = 250;
const LOGGING: &str = "--appendonly yes";

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().expect("a whole number"))
}

fn generator(extra: &[&'static Family]) -> Gen {
    Gen::new(setting("SEED", 1), &[random::REDIS_FAMILIES, extra].concat())
}

/// Returns the commands, one a line.
fn run_batch(client: &mut Client, generator: &mut Gen) -> String {
    let mut steps = generator.steps(BATCH);
    // A log holds no settings, and one of them decides the bytes of a sketch.
    steps.retain(|step| step.command.name() != "CONFIG");
    // A peer can stall on what is pipelined behind a command that blocks.
    let may_block =
        |step: &Step| ["BL", "BR", "BZ"].iter().any(|start| step.command.name().starts_with(start));
    for steps in steps.split_inclusive(may_block) {
        client.pipeline(steps.iter().map(|step| &step.command));
    }
    steps.iter().map(|step| format!("{:.300}\n", step.command.to_string())).collect()
}

/// The write commands that the server has never run with success.
fn unused_writes(client: &mut Client) -> Vec<String> {
    let stats = client.ok("INFO commandstats").text();
    let has_worked = |name: &String| {
        let line = stats.lines().find_map(|line| line.strip_prefix(&format!("cmdstat_{name}:")));
        let counts = line.into_iter().flat_map(|line| line.split(','));
        let count = |field| counts.clone().find_map(|count: &str| count.strip_prefix(field));
        count("calls=") != count("failed_calls=")
    };
    let writes = client.ok("COMMAND LIST FILTERBY ACLCAT write").texts();
    writes.into_iter().filter(|name| !has_worked(name)).collect()
}

/// Each key with its database, deadline and digest, and each function library.
fn inventory(client: &mut Client) -> BTreeSet<(String, String)> {
    let mut keys = BTreeSet::new();
    for db in 0..16 {
        client.ok(cmd!["SELECT", db]);
        for key in client.ok("KEYS *").items() {
            let facts =
                [cmd!["PEXPIRETIME", key.bytes()], cmd!["DEBUG", "DIGEST-VALUE", key.bytes()]];
            let facts = format!("{db} {:?}", client.pipeline(facts));
            // Zeros stand for a hash whose fields have all expired, which may go at any moment.
            keys.extend((!facts.contains("+0\\{40}")).then(|| (key.text(), facts)));
        }
    }
    let libraries = client.ok("FUNCTION LIST WITHCODE");
    keys.extend(libraries.items().iter().map(|it| ("FUNCTION".into(), it.to_string())));
    keys
}

#[track_caller]
fn assert_replay_changes_nothing(client: &mut Client, commands: &str) {
    let before = inventory(client);
    client.ok("DEBUG LOADAOF");
    if let Some((key, facts)) = before.symmetric_difference(&inventory(client)).next() {
        let related: Vec<_> = commands.lines().filter(|line| line.contains(key)).collect();
        panic!("{key} ({facts}) differs after:\n{}", related.join("\n"));
    }
}

#[test]
fn replaying_the_log_of_every_write_command_gives_the_same_data() {
    let mut generator =
        generator(&[&random::bloom::FAMILY, &chance::FAMILY, &chance::TIME, &chance::SCRIPTS]);
    let least_batches = setting("STEPS", 5000) as usize / BATCH;
    for encodings in ["", LARGE_ENCODINGS] {
        let server = Server::with(&format!("{LOGGING} {encodings}"));
        let (mut client, mut control) = (server.client(), server.client());
        for batch in 0.. {
            // MIGRATE needs a second server, and its own tests read what it logs.
            let unused = unused_writes(&mut control);
            if batch >= least_batches && (unused == ["migrate"] || !encodings.is_empty()) {
                break;
            }
            assert!(batch < least_batches + 150, "these commands need a rule: {unused:?}");
            let commands = run_batch(&mut client, &mut generator);
            assert_replay_changes_nothing(&mut control, &commands);
            if batch % 3 == 0 {
                control.ok("BGREWRITEAOF");
            }
        }
    }
}

fn start_on_files_of(server: &Server, program: Program, flags: &str) -> Server {
    let launcher = Launcher::new(program).flags(flags);
    copy_dir(&server.dir(), &launcher.dir());
    launcher.start()
}

#[track_caller]
fn assert_same_data(servers: [&Server; 2]) {
    if let Err(difference) = compare::datasets(servers) {
        let [left, right] = &difference.replies;
        panic!("{}\n    {left}\n    {right}", difference.command);
    }
}

/// Runs a workload on `writer`, and now and then starts `reader` on a copy of its files.
fn carry_files(writer: Program, reader: Program, flags: &str, families: &[&'static Family]) {
    let server = Launcher::new(writer).flags(flags).start();
    let (mut client, mut control) = (server.client(), server.client());
    let mut generator = Gen::new(setting("SEED", 1), families);
    control.pipeline(["SETBIT thin 80000000 1", "SETBIT thin 77 1"]);
    for batch in 1..=setting("STEPS", 4000) as usize / BATCH {
        run_batch(&mut client, &mut generator);
        if batch % 4 == 0 {
            control.ok(if flags == LOGGING { "PING" } else { "SAVE" });
            // A peer's log leaves out a few effects, so the standard is what the peer makes of it.
            let peer =
                (writer != Program::Tessera).then(|| start_on_files_of(&server, writer, flags));
            let standard = peer.as_ref().unwrap_or(&server);
            assert_same_data([standard, &start_on_files_of(&server, reader, flags)]);
            control.ok("DEL thin");
        }
        if batch % 4 == 1 && flags == LOGGING {
            control.run_and_settle("BGREWRITEAOF");
        }
    }
}

#[test]
#[ignore = "needs Redis"]
fn redis_starts_from_our_log_and_our_dump() {
    let families = [random::REDIS_FAMILIES, &[&chance::FAMILY, &chance::SCRIPTS]].concat();
    for flags in [LOGGING, ""] {
        carry_files(Program::Tessera, Program::Redis, flags, &families);
    }
}

/// Valkey differs from Redis in field deadlines, a group's lag and faulty transactions.
fn valkey_families() -> Vec<&'static Family> {
    let mut families = random::REDIS_FAMILIES.to_vec();
    families.retain(|family| !["hash", "stream", "transactions"].contains(&family.name));
    families
}

#[test]
#[ignore = "needs Valkey"]
fn valkey_starts_from_our_dump() {
    carry_files(Program::Tessera, Program::Valkey, "", &valkey_families());
}

#[test]
#[ignore = "needs Redis and Valkey"]
fn we_start_from_the_peers_logs_and_dumps() {
    for flags in [LOGGING, ""] {
        carry_files(Program::Redis, Program::Tessera, flags, random::REDIS_FAMILIES);
        carry_files(Program::Valkey, Program::Tessera, flags, &valkey_families());
    }
}

#[test]
#[ignore = "needs Redis"]
fn a_directory_that_redis_kept_both_files_in_opens_as_it_is() {
    let flags = "--appendonly yes --save '3600 1'";
    let mut redis = Launcher::new(Program::Redis).flags(flags).start();
    let (mut client, mut generator) = (redis.client(), generator(&[]));
    run_batch(&mut client, &mut generator);
    client.run_and_settle("BGREWRITEAOF");
    client.pipeline(["SAVE", "SET later 1"]);
    assert_same_data([&redis, &start_on_files_of(&redis, Program::Tessera, flags)]);

    redis.signal("TERM");
    redis.wait_for_exit();
    let ours = [flags, ""].map(|flags| start_on_files_of(&redis, Program::Tessera, flags));
    redis.restart();
    ours.iter().for_each(|ours| assert_same_data([&redis, ours]));
}
