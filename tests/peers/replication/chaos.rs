//! Random writes to a small fleet, while its links are cut and its processes killed.

use std::thread;

use super::{Workload, assert_same, start};
use crate::random::{Gen, REDIS_FAMILIES, bloom};
use crate::support::{Client, Command, Program, Relay, Server, cmd, following, wait_until};

const STORAGE: &str = "--appendonly yes --repl-backlog-size 100kb";

/// What the families leave out, because it needs a payload or another server, or removes all.
fn rare_writes(g: &mut Gen, client: &mut Client, elsewhere: &Server, round: u32) -> Vec<Command> {
    let payload = client.ok(cmd!["DUMP", g.foreign_keys(1)]);
    let payload = if payload.is_nil() { &[] } else { payload.bytes() };
    let library =
        format!("#!lua name=l{round}\nredis.register_function('f{round}', function() end)");
    let sweeping = match round {
        7 => "FLUSHDB",
        21 => "FLUSHALL",
        30 => "FUNCTION FLUSH",
        40 => "FUNCTION DELETE l35",
        _ => "PING",
    };
    vec![
        cmd![
            g.one_of("RESTORE|RESTORE-ASKING"),
            "restored",
            g.pick(&[0, 1 << 30]),
            payload,
            "REPLACE"
        ],
        cmd!["MIGRATE", "127.0.0.1", elsewhere.port(), g.foreign_keys(1), 0, 60_000, "REPLACE"],
        cmd!["FUNCTION", "LOAD", library],
        sweeping.into(),
    ]
}

#[test]
#[ignore = "takes several seconds"]
fn every_node_ends_with_the_same_data() {
    let mut workload = Workload::new(&[REDIS_FAMILIES, &[&bloom::FAMILY]].concat());
    // Node 0 is the primary, 1 and 2 follow it, and 3 follows 2. Each is reached by its relay.
    let (mut nodes, mut relays) = (Vec::<Server>::new(), Vec::<Relay>::new());
    for upstream in [None, Some(0), Some(0), Some(2)] {
        let follows = upstream.map(|index: usize| following(relays[index].port()));
        nodes.push(start(Program::Tessera, &format!("{STORAGE} {}", follows.unwrap_or_default())));
        relays.push(Relay::to(nodes.last().unwrap().port()));
    }
    let elsewhere = Server::start();
    for round in 1..=60 {
        let (index, mishap) =
            (workload.generator.rng.usize(..nodes.len()), workload.generator.rng.u8(..6));
        if mishap < 3 {
            relays[index].stall_after(workload.generator.rng.usize(..5000));
        }
        workload.run(&mut nodes[0].client(), 300);
        relays[index].cut();
        match mishap {
            0 | 3 => nodes[index].restart(),
            1 => {
                nodes[index].signal("TERM");
                nodes[index].wait_for_exit();
                nodes[index].restart();
            }
            4 => _ = nodes[index].client().run("BGREWRITEAOF"),
            _ => {}
        }
        workload.run(&mut nodes[0].client(), 100);
        let mut client = nodes[0].client();
        let rare = rare_writes(&mut workload.generator, &mut client, &elsewhere, round);
        workload.send(&mut client, &rare);
        relays[index].open(nodes[index].port());
        if round % 4 == 0 {
            for node in &nodes[1..] {
                assert_same(node, &nodes[0]);
                let [ours, theirs] =
                    [node, &nodes[0]].map(|n| n.client().ok("DEBUG DIGEST").text());
                assert_eq!(ours, theirs, "round {round}");
                let [ours, theirs] =
                    [node, &nodes[0]].map(|n| n.client().ok("FUNCTION LIST").items().len());
                assert_eq!(ours, theirs, "round {round}");
            }
        }
    }
    let mut missed = nodes[0].client().ok("COMMAND LIST FILTERBY ACLCAT write").texts();
    missed.retain(|name| !workload.names.contains(&name.split('|').next().unwrap().to_uppercase()));
    assert!(missed.is_empty(), "the workload never sent {missed:?}");
}

#[test]
#[ignore = "needs Redis"]
fn no_write_that_wait_confirmed_is_lost_with_the_primary() {
    use Program::{Redis, Tessera};
    for (first, second) in [(Tessera, Tessera), (Tessera, Redis), (Redis, Tessera)] {
        let mut primary = start(first, "");
        let relay = Relay::to(primary.port());
        let replica = start(second, &following(relay.port()));
        replica.catch_up_with(&primary);
        let writers = [0, 1, 2, 3].map(|writer| {
            let mut client = primary.client();
            thread::spawn(move || {
                let mut confirmed = 0;
                while let Ok(count) = client.try_run(cmd!["INCR", writer])
                    && let Ok(replicas) = client.try_run("WAIT 1 5")
                {
                    confirmed = if replicas == "1" { count.int() } else { confirmed };
                }
                confirmed
            })
        });
        // The link dies first, so the primary takes writes that the replica never gets.
        let count = |server: &Server, writer| server.client().ok(cmd!["GET", writer]).number();
        wait_until("all have written", || (0..4).all(|w| count(&replica, w) > Some(50.0)));
        relay.stall_after(0);
        let ahead = count(&primary, 0).map(|count| count + 2.0);
        wait_until("the primary is ahead", || count(&primary, 0) > ahead);
        primary.kill();
        relay.cut();
        replica.client().ok("REPLICAOF NO ONE");
        for (writer, thread) in (0..).zip(writers) {
            let confirmed = thread.join().unwrap() as f64;
            assert!(confirmed > 0.0 && count(&replica, writer) >= Some(confirmed));
        }
    }
}
