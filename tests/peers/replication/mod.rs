//! Replication beside Redis, Valkey, Sentinel and twemproxy.

mod chaos;
mod fleets;
mod tools;

use std::collections::BTreeSet;

use crate::random::{Family, Gen, compare};
use crate::support::{Client, Command, Launcher, Program, Server, cmd};

/// Starts a server that gives a full sync with no delay.
fn start(program: Program, flags: &str) -> Server {
    Launcher::new(program).flags(&format!("{flags} --repl-diskless-sync-delay 0")).start()
}

/// Random commands, among them those that two servers would not run alike.
struct Workload {
    generator: Gen,
    /// Leaves out the writes that Valkey lacks, or runs differently from Redis.
    suits_valkey: bool,
    /// The names of the commands that have been run.
    names: BTreeSet<String>,
}

impl Workload {
    fn new(families: &[&'static Family]) -> Workload {
        let seed = std::env::var("SEED").map_or(1, |seed| seed.parse().expect("a whole number"));
        println!("SEED={seed}");
        Workload {
            generator: Gen::new(seed, families),
            suits_valkey: false,
            names: BTreeSet::new(),
        }
    }

    fn commands(&mut self, count: usize) -> Vec<Command> {
        let g = &mut self.generator;
        let mut commands: Vec<_> = g.steps(count).into_iter().map(|step| step.command).collect();
        // A setting changes on one server alone.
        commands.retain(|command| command.name() != "CONFIG");
        commands.retain(|command| !(self.suits_valkey && is_beyond_valkey(command)));
        commands.extend([
            cmd!["SPOP", g.key_of("set"), g.int(1..=2)],
            cmd!["XADD", "by-the-clock", "MAXLEN", "~", 3, "*", "a", g.member()],
            cmd!["SET", "brief", 1, "PX", g.int(1..=5)],
            cmd![
                "EVAL",
                "redis.call('SPOP', KEYS[1]) return redis.call('INCR', KEYS[2])",
                2,
                g.key_of("set"),
                "runs"
            ],
            cmd!["DEL", "brief"],
        ]);
        commands
    }

    fn run(&mut self, client: &mut Client, count: usize) {
        let commands = self.commands(count);
        self.send(client, &commands);
    }

    fn send(&mut self, client: &mut Client, commands: &[Command]) {
        self.names.extend(commands.iter().map(Command::name));
        // Valkey 9.1 can stall in a long pipeline that has a refused command in a transaction.
        let depth = if self.suits_valkey { 1 } else { usize::MAX };
        commands.chunks(depth).for_each(|commands| _ = client.pipeline(commands));
    }
}

fn is_beyond_valkey(command: &Command) -> bool {
    let line = command.to_string().to_uppercase();
    // It lets a group claim to have read more entries than there ever were.
    ["BITOP DIFF", "BITOP ANDOR", "BITOP ONE", "AGGREGATE COUNT", "ENTRIESREAD"]
        .iter()
        .any(|words| line.contains(words))
}

#[track_caller]
fn assert_same(replica: &Server, primary: &Server) {
    replica.catch_up_with(primary);
    if let Err(difference) = compare::datasets([replica, primary]) {
        let [ours, theirs] = &difference.replies;
        panic!("{}\n  replica: {ours}\n  primary: {theirs}", difference.command);
    }
}
