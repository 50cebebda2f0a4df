//! A long mixed load on a primary and its replica, with expiry, eviction, snapshots, rewrites,
//! broken links and clients that vanish. Memory must stay flat, no descriptor may leak, and the
//! replica and the log must end with the primary's data.

mod load;

use std::fs;
use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::driver::{Driver, Result, Role, Script};
use crate::figure::Unit;
use crate::support::{Client, Server, cmd, wait_until};

const LOG: &str = "--appendonly yes --auto-aof-rewrite-min-size 16mb";
const EVICTION: &str = "--maxmemory 32mb --maxmemory-policy allkeys-lru";
const ROUND_OPERATIONS: usize = 10_000;
/// The data is at its full size once this many keys have been evicted.
const WARM_EVICTIONS: u64 = 20_000;
/// How much more memory the last quarter of the run may hold than the second.
const MOST_GROWTH: f64 = 1.1;
/// Resident memory moves by whole huge pages, and by a snapshot's buffers.
const SLACK_BYTES: f64 = 8e6;

/// The fields of INFO that show that the run did what it is meant to.
const EVENTS: [&str; 6] =
    ["expired_keys", "evicted_keys", "rdb_saves", "aof_rewrites", "sync_full", "sync_partial_ok"];

/// How many rounds pass between chores, which come in turn.
const CHORE_ROUNDS: usize = 5;
const CHORES: [fn(&mut Soak); 4] = [
    |soak| _ = soak.admin.run("BGSAVE SCHEDULE"),
    |soak| _ = soak.admin.ok("CLIENT KILL TYPE replica"),
    |soak| _ = soak.admin.run("BGREWRITEAOF"),
    Soak::force_full_sync,
];

struct Soak {
    /// The primary and the replica.
    servers: [Server; 2],
    admin: Client,
    driver: Driver,
    rng: Rng,
    rounds: usize,
}

pub fn run(duration: Duration) -> Result<()> {
    let mut soak = Soak::start()?;
    let descriptors = soak.descriptors()?;
    while soak.count("evicted_keys") < WARM_EVICTIONS {
        soak.round()?;
    }
    let (start, mut samples, mut minutes) = (Instant::now(), Vec::new(), 0);
    // However short the run, each quarter of it has every chore.
    while start.elapsed() < duration || samples.len() < 4 * CHORE_ROUNDS * CHORES.len() {
        soak.round()?;
        let resident = soak.servers.each_ref().map(|server| server.resident_bytes() as f64);
        samples.push(resident);
        if start.elapsed().as_secs() / 60 > minutes {
            minutes += 1;
            let [primary, replica] = resident.map(|bytes| Unit::Bytes.show(bytes));
            println!("Minute {minutes}: the primary holds {primary}, and the replica {replica}");
        }
    }
    println!("{} operations", soak.rounds * ROUND_OPERATIONS);
    soak.come_to_rest();
    for event in EVENTS {
        let count = soak.count(event);
        check(count > 0, format!("{event}: {count}"))?;
    }
    check_memory(&samples)?;
    let now = soak.descriptors()?;
    check(
        now == descriptors,
        format!("Descriptors: {descriptors:?} at first, {now:?} at the end"),
    )?;
    soak.compare_data()
}

fn check(holds: bool, finding: String) -> Result<()> {
    if !holds {
        return Err(finding.into());
    }
    println!("{finding}");
    Ok(())
}

/// Compares the lowest readings. A leak raises those, and a full sync's second copy does not.
fn check_memory(samples: &[[f64; 2]]) -> Result<()> {
    for (index, role) in ["primary", "replica"].into_iter().enumerate() {
        let lowest = [1, 3].map(|nth| {
            let quarter = &samples[samples.len() * nth / 4..samples.len() * (nth + 1) / 4];
            quarter.iter().map(|sample| sample[index]).fold(f64::INFINITY, f64::min)
        });
        let [early, late] = lowest.map(|bytes| Unit::Bytes.show(bytes));
        let finding =
            format!("The {role}'s least memory: {early} in the second quarter, {late} in the last");
        check(lowest[1] <= lowest[0] * MOST_GROWTH + SLACK_BYTES, finding)?;
    }
    Ok(())
}

impl Soak {
    fn start() -> Result<Self> {
        let primary = Server::with(&format!("{LOG} {EVICTION}"));
        let replica = Server::with(&format!("{LOG} --replicaof 127.0.0.1 {}", primary.port()));
        let mut subscriber = primary.client();
        subscriber.ok("SUBSCRIBE news");
        let workers = (0..16).map(|_| (Role::Worker, primary.client()));
        let driver = Driver::new(workers.chain([(Role::Subscriber, subscriber)]))?;
        let (admin, rng) = (primary.client(), Rng::with_seed(1));
        let mut soak = Self { servers: [primary, replica], admin, driver, rng, rounds: 0 };
        soak.wait_for_replica();
        Ok(soak)
    }

    fn count(&mut self, field: &str) -> u64 {
        self.admin.info(field).parse().expect("it is a number")
    }

    fn round(&mut self) -> Result<()> {
        let operations = (0..ROUND_OPERATIONS).map(|_| load::operation(&mut self.rng));
        self.driver.run(&Script::render(operations, 16), Duration::MAX)?;
        load::vanish(&self.servers[0], &mut self.rng);
        self.rounds += 1;
        if self.rounds.is_multiple_of(CHORE_ROUNDS) {
            CHORES[self.rounds / CHORE_ROUNDS % CHORES.len()](self);
        }
        Ok(())
    }

    /// A write of its own gives the replica a history that the primary cannot continue.
    fn force_full_sync(&mut self) {
        let mut replica = self.servers[1].client();
        // One that is still in its last sync is left to finish it.
        if replica.info("master_link_status") == "up" {
            replica.ok("REPLICAOF NO ONE");
            replica.ok("SET stray 1");
            replica.ok(cmd!["REPLICAOF", "127.0.0.1", self.servers[0].port()]);
        }
    }

    fn wait_for_replica(&mut self) {
        let mut replica = self.servers[1].client();
        wait_until("the replica has caught up", || {
            replica.info("master_link_status") == "up"
                && replica.info("master_repl_offset") == self.admin.info("master_repl_offset")
        });
    }

    /// Waits until the data has stopped changing, then breaks the link once more with nothing missed.
    fn come_to_rest(&mut self) {
        self.admin.ok("CONFIG SET maxmemory 0");
        std::thread::sleep(Duration::from_millis(load::LONGEST_LIFE_MS + 1));
        self.wait_for_replica();
        self.admin.ok("CLIENT KILL TYPE replica");
        wait_until("the replica is back", || self.admin.info("connected_slaves") == "1");
        self.wait_for_replica();
    }

    /// How many each server has open, once its files are written and passing clients have left.
    fn descriptors(&self) -> Result<Vec<usize>> {
        const JOBS: [&str; 3] =
            ["rdb_bgsave_in_progress", "aof_rewrite_in_progress", "aof_rewrite_scheduled"];
        let count = |server: &Server| {
            let mut client = server.client();
            wait_until("the files are written", || JOBS.iter().all(|job| client.info(job) == "0"));
            std::thread::sleep(Duration::from_millis(300));
            Ok(fs::read_dir(format!("/proc/{}/fd", server.pid()))?.count())
        };
        self.servers.iter().map(count).collect()
    }

    fn compare_data(mut self) -> Result<()> {
        let digest = |server: &Server| server.client().ok("DEBUG DIGEST").text();
        let [primary, replica] = &mut self.servers;
        let (expected, copied) = (digest(primary), digest(replica));
        check(
            copied == expected,
            format!("Digests: {expected} on the primary, {copied} on the replica"),
        )?;
        replica.kill();
        primary.restart_with(LOG)?;
        let replayed = digest(primary);
        check(replayed == expected, format!("After a kill and a restart: {replayed}"))
    }
}
