//! A primary and one replica of the same program.
//!
//! The replica shares the client's core, as it would not share the primary's machine. The peers
//! are spared their five seconds' wait, and load from the socket as Tessera does.

use std::time::{Duration, Instant};

use fastrand::Rng;

use super::{MILLION, any, name, text};
use crate::driver::{Driver, Result, Role, Script};
use crate::figure::Unit;
use crate::measure::Trial;
use crate::support::{Launcher, Server, cmd, wait_until};
use crate::workload::{Dataset, Row};

const FLAGS: &str = "--repl-diskless-sync-delay 0 --repl-diskless-load swapdb";

#[rustfmt::skip]
pub fn datasets() -> Vec<Dataset> {
    let strings = |keys, row| {
        let set = |r: &mut Rng, i| cmd!["SET", name("key:", i), text(r, 24)];
        Dataset::new(move |load| load.each(keys, set), [row]).flags(FLAGS)
    };
    vec![
        strings(5 * MILLION, Row::trial("replication/full-sync", "Full sync of 5M keys", Unit::Seconds, full_sync)
            .slow_to_fill().target(2.0)),
        strings(100_000, Row::trial("replication/set", "SET over 100k keys, until a replica has them all", Unit::PerSecond, writes)
            .target(2.0)),
    ]
}

/// A replica that has the primary's data, and how long that took.
fn attach_replica(trial: &Trial, primary: &Server) -> Result<(Server, Duration)> {
    let replica = Launcher::new(trial.program).flags(FLAGS).try_start()?;
    let (mut client, started) = (replica.client(), Instant::now());
    client.ok(cmd!["REPLICAOF", "127.0.0.1", primary.port()]);
    let is_up = || client.ok("INFO replication").text().contains("master_link_status:up");
    wait_until("the replica has loaded", is_up);
    let took = started.elapsed();
    if client.ok("DBSIZE").int() != primary.client().ok("DBSIZE").int() {
        return Err("the replica lacks keys".into());
    }
    Ok((replica, took))
}

fn full_sync(trial: &Trial) -> Result<f64> {
    Ok(attach_replica(trial, &trial.start_filled("")?)?.1.as_secs_f64())
}

/// From 50 connections at pipeline 64.
fn writes(trial: &Trial) -> Result<f64> {
    const COUNT: usize = MILLION / 2;
    let (primary, mut rng) = (trial.start_filled("")?, Rng::with_seed(1));
    let _replica = attach_replica(trial, &primary)?;
    let set = |_| vec![cmd!["SET", any(&mut rng, "key:", 100_000), text(&mut rng, 24)]];
    let script = Script::render((0..COUNT).map(set), 64);
    let mut driver = Driver::new((0..50).map(|_| (Role::Worker, primary.client())))?;
    let mut client = primary.client();
    // The peers' WAIT covers only what came before its own connection's last write.
    let mut confirm = || client.pipeline(["SET last 1", "WAIT 1 0"]);
    confirm();
    let started = Instant::now();
    driver.run(&script, Duration::MAX)?;
    confirm();
    Ok(COUNT as f64 / started.elapsed().as_secs_f64())
}
