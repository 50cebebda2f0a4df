//! Values of every type at the sizes where their serialized forms change, and ways to copy them.

use tessera_server::config::Config;
use tessera_server::persistence::rdb::{Loader, Record, payload};

use super::{Family, Gen, compare};
use crate::support::{Client, Command, Reply, Server, cmd};

/// Of each width that a length or a packed integer can have.
const LENGTHS: [usize; 12] = [0, 1, 63, 64, 126, 513, 4095, 4096, 16_378, 16_379, 16_384, 70_000];

/// Commands that make the values. All that Redis 7.2 has.
pub fn commands() -> Vec<Command> {
    let mut rng = fastrand::Rng::with_seed(1);
    let edges = (0..64).map(|bit| 1i64 << bit);
    let ints = edges.flat_map(|edge| [edge, edge.wrapping_sub(1), edge.wrapping_neg(), !edge]);
    let mut elements: Command = ints.collect();
    for len in LENGTHS {
        elements.0.push(vec![b'r'; len]);
        elements.0.push((0..len).map(|_| rng.u8(..)).collect());
    }
    let mut commands =
        vec![cmd!["RPUSH", "list", elements.clone()], cmd!["SADD", "set", &elements]];
    for (nth, element) in elements.0.iter().enumerate() {
        let score = [f64::NEG_INFINITY, 0.0, rng.f64(), 1e300, f64::INFINITY][nth % 5];
        commands.push(cmd!["ZADD", "zset", score, element]);
        commands.push(cmd!["HSET", "hash", element, &elements.0[nth / 2]]);
        commands.push(cmd!["SET", format!("string:{nth}"), element]);
        let id = format!("{}-{}", 1u64 << (nth / 5), [0, 1, 5000, 1 << 63, u64::MAX][nth % 5]);
        commands.push(cmd!["XADD", "stream", id, ["a", "a", "7"][nth % 3], element]);
    }
    let numbered =
        |prefix: &str| (0..3000).map(|nth| format!("{prefix}{nth}")).collect::<Command>();
    commands.extend([
        cmd!["RPUSH", "list:long", numbered("element")],
        cmd!["SADD", "set:long", numbered("")],
        cmd!["PFADD", "hll:dense", numbered("a"), numbered("b")],
    ]);
    let rest = [
        "SADD set:ints -1 70000 5000000000",
        "PFADD hll:sparse a b c",
        "GEOADD geo 13.361389 38.115556 Palermo 15.087269 37.502669 Catania",
        "SETBIT bitmap:thin 7 1",
        "SETBIT bitmap:thin 300000 1",
        "SETBIT bitmap:thin 1000000 0",
        "BITOP NOT bitmap:full bitmap:thin",
        "SET expiring v PXAT 4200000000000",
        "XGROUP CREATE stream readers 0",
        "XGROUP CREATE stream idle $",
        "XGROUP CREATECONSUMER stream idle nobody",
        "XREADGROUP GROUP readers ann COUNT 4 STREAMS stream >",
        "XREADGROUP GROUP readers bob COUNT 4 STREAMS stream >",
        "XCLAIM stream readers bob 0 1-1 RETRYCOUNT 9",
        "XDEL stream 1-0 2-1",
        "XGROUP CREATE stream:empty readers $ MKSTREAM",
    ];
    commands.extend(rest.map(Command::from));
    commands
}

/// Commands that make hashes with field deadlines, small and large.
pub fn field_deadlines() -> Vec<Command> {
    let fields: Command = (0..2000).collect();
    vec![
        "HSET timed:small a 1 b 2 c 3".into(),
        "HPEXPIREAT timed:small 4200000000000 FIELDS 2 a c".into(),
        cmd!["HSET", "timed:large", fields],
        "HPEXPIREAT timed:large 4200000000000 FIELDS 2 0 2".into(),
        "HPEXPIREAT timed:large 70368744177663 FIELDS 1 4".into(),
    ]
}

const WITH_FIELD_DEADLINES: &str = "000000007ded790f8984b943b66611aefb08974b";

/// The files that other servers saved, each with the digest of its data.
pub const SAMPLES: [(&str, &str); 5] = [
    ("redis-6.2.6", "000000009e7b28672d3e12b51e5516b07fa49a0b"),
    ("redis-7.2.11", "000000009b98a056729a1be9744b278c44acdcc5"),
    ("redis-7.4.7", WITH_FIELD_DEADLINES),
    ("redis-8.8.0", WITH_FIELD_DEADLINES),
    ("valkey-9.1.0", WITH_FIELD_DEADLINES),
];

pub fn sample(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/samples/{name}.rdb", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// A server that has been given, key by key, what the codec reads from a sample.
pub fn holding_sample(name: &str) -> Server {
    let (file, config, mut commands) = (sample(name), Config::default(), Vec::new());
    let mut loader = Loader::new(&file[..], &config).unwrap();
    while let Some(record) = loader.read().unwrap() {
        let Record::Entry(entry) = record else { continue };
        let payload = payload::of_value(entry.value.into_value().view(), &config, usize::MAX);
        commands.push(cmd!["SELECT", entry.db]);
        commands.push(cmd![
            "RESTORE",
            entry.key,
            entry.deadline_ms.unwrap_or(0),
            payload,
            "ABSTTL"
        ]);
    }
    let server = Server::start();
    run(&server, commands);
    server
}

#[track_caller]
pub fn run(server: &Server, commands: Vec<Command>) {
    let replies = server.client().pipeline(commands);
    assert_eq!(replies.iter().find(|reply| reply.is_error()), None);
}

/// Runs random commands of some families on `from`, now and then copying all it has to `to`.
pub fn copy_random_data(families: &[&'static Family], rounds: usize, from: &Server, to: &Server) {
    let (mut generator, mut client) = (Gen::new(1, families), from.client());
    for _ in 0..rounds {
        client.pipeline(generator.steps(250).iter().map(|step| &step.command));
        copy(from, to);
    }
}

pub fn keys(client: &mut Client) -> Command {
    client.ok("KEYS *").items().iter().map(Reply::bytes).collect()
}

/// Makes `to` equal to `from` with DUMP and RESTORE, and checks that it is.
#[track_caller]
pub fn copy(from: &Server, to: &Server) {
    let (mut source, mut target) = (from.client(), to.client());
    target.ok("FLUSHALL");
    for db in 0..16 {
        source.ok(cmd!["SELECT", db]);
        target.ok(cmd!["SELECT", db]);
        let keys = keys(&mut source).0;
        let payloads = source.pipeline(keys.iter().map(|key| cmd!["DUMP", key]));
        let deadlines = source.pipeline(keys.iter().map(|key| cmd!["PEXPIRETIME", key]));
        let restores =
            keys.iter().zip(payloads).zip(deadlines).map(|((key, payload), deadline)| {
                cmd!["RESTORE", key, deadline.int().max(0), payload.bytes(), "ABSTTL"]
            });
        for (key, reply) in keys.iter().zip(target.pipeline(restores)) {
            assert_eq!(reply, "+OK", "restoring {}", key.escape_ascii());
        }
    }
    assert_equal(from, to);
}

#[track_caller]
pub fn assert_equal(a: &Server, b: &Server) {
    if let Err(difference) = compare::datasets([a, b]) {
        let [a, b] = difference.replies.map(|reply| reply.to_string());
        panic!("{:.200} gives\n{a:.2000}\nand\n{b:.2000}", difference.command.to_string());
    }
}
