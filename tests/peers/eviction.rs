//! What `maxmemory` promises: a bound on resident memory, and a hit rate no worse than Redis's.

use fastrand::Rng;

use crate::support::{Client, Command, Launcher, Program, Server, cmd};

const LIMIT: usize = 16 << 20;

fn limited(program: Program, policy: &str, limit: usize) -> Server {
    // Counters decay as the wall clock passes a minute, which would strike only one of two runs.
    let flags = format!("--maxmemory {limit} --maxmemory-policy {policy} --lfu-decay-time 0");
    Launcher::new(program).flags(&flags).start()
}

/// Makes the write of a key, and says roughly how many bytes it stores.
type Writer = fn(&str, &mut Rng) -> (Command, usize);

fn string(key: &str, len: usize) -> (Command, usize) {
    (cmd!["SET", key, vec![b'x'; len]], len + 24)
}

/// Adds to `start` a label and a filler of `len` bytes, `count` times.
fn collection(start: Command, count: usize, len: usize) -> (Command, usize) {
    let add = |command: Command, i| command.arg(i).arg(format!("{i:x<len$}"));
    ((0..count).fold(start, add), 48 + count * (len + 4))
}

fn any_type(key: &str, rng: &mut Rng) -> (Command, usize) {
    let count = 1 << rng.usize(..9);
    match rng.usize(..7) {
        0 => collection(cmd!["HSET", key], count, rng.usize(8..100)),
        1 => collection(cmd!["RPUSH", key], count, rng.usize(8..100)),
        2 => collection(cmd!["SADD", key], count, rng.usize(8..100)),
        3 => collection(cmd!["ZADD", key], count, rng.usize(8..100)),
        4 => collection(cmd!["XADD", key, "*"], count, rng.usize(8..100)),
        5 => (cmd!["SETBIT", key, rng.u32(..), 1], 200),
        _ => string(key, rng.usize(..count * 100)),
    }
}

/// Has each writer in turn write twice the limit, and checks resident memory all the while.
fn check_resident_memory(policy: &str, writers: &[Writer]) {
    let server = limited(Program::Tessera, policy, LIMIT);
    let (mut client, mut rng) = (server.client(), Rng::with_seed(7));
    let (before, mut most, mut keys) = (server.resident_bytes(), 0, 0..);
    for writer in writers {
        for _ in 0..128 {
            let (mut commands, mut bytes) = (Vec::new(), 0);
            while bytes < LIMIT / 64 {
                let (command, size) = writer(&format!("key:{}", keys.next().unwrap()), &mut rng);
                commands.push(command);
                bytes += size;
            }
            assert!(client.pipeline(commands).iter().all(|reply| !reply.is_error()));
            most = most.max(server.resident_bytes());
        }
    }
    let growth = (most - before) as f64 / LIMIT as f64;
    println!("{policy}: resident memory grew by {growth:.2} of the limit");
    assert!((0.7..=1.2).contains(&growth));
}

#[test]
#[ignore = "takes several seconds"]
fn resident_memory_stays_near_the_limit_with_every_type_and_size() {
    let long: Writer = |key, rng| {
        let scale = 256 << rng.usize(..10);
        string(key, rng.usize(scale..scale * 2))
    };
    check_resident_memory("allkeys-lfu", &[long; 3]);
    check_resident_memory("allkeys-lru", &[any_type]);
}

/// Random eviction is the hard case: it leaves some old keys in every page.
#[test]
#[ignore = "takes several seconds"]
fn resident_memory_stays_near_the_limit_while_sizes_shift() {
    check_resident_memory(
        "allkeys-random",
        &[
            |key, rng| string(key, rng.usize(150..230)),
            |key, _| string(key, 1000),
            |key, _| string(key, 20_000),
            |key, _| collection(cmd!["HSET", key], 20, 60),
            |key, _| string(key, 3000),
        ],
    );
}

/// Uses the server as a cache of keys whose popularity follows Zipf's law. The first half of
/// the requests only warms it.
fn hit_rate(client: &mut Client, value_len: usize) -> f64 {
    const KEYS: usize = 200_000;
    const ROUNDS: usize = 600;
    const BATCH: usize = 200;
    let mut total = 0.0;
    let mut add = |rank: usize| {
        total += 1.0 / rank as f64;
        total
    };
    let (totals, mut rng) = (Vec::from_iter((1..=KEYS).map(&mut add)), Rng::with_seed(7));
    let mut misses = 0;
    for round in 0..ROUNDS {
        let points = (0..BATCH).map(|_| rng.f64() * total);
        let keys = Vec::from_iter(
            points.map(|at| format!("key:{}", totals.partition_point(|&sum| sum < at))),
        );
        let values = client.pipeline(keys.iter().map(|key| cmd!["GET", key]));
        let missed = keys.iter().zip(values).filter(|(_, value)| value.is_nil());
        let stored = client.pipeline(missed.map(|(key, _)| string(key, value_len).0));
        misses += if round < ROUNDS / 2 { 0 } else { stored.len() };
    }
    1.0 - misses as f64 / (ROUNDS / 2 * BATCH) as f64
}

#[test]
#[ignore = "needs Redis"]
fn a_zipf_workload_hits_as_often_as_in_redis() {
    for policy in ["allkeys-lru", "allkeys-lfu"] {
        for (value_len, limit) in [(100, 4 << 20), (4100, 32 << 20)] {
            let [ours, theirs] = [Program::Tessera, Program::Redis]
                .map(|program| hit_rate(&mut limited(program, policy, limit).client(), value_len));
            let result = format!("{policy}, {value_len} bytes: {ours:.4} against {theirs:.4}");
            println!("{result}");
            assert!(ours >= theirs && theirs > 0.5, "{result}");
        }
    }
}
