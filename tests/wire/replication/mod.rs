//! Replication between Tessera servers, and against a primary or a replica that a test plays.

mod failover;
mod protocol;
mod roles;
mod stopping;
mod syncing;

use crate::support::{Relay, Server, cmd, following};

#[track_caller]
fn replica_of(primary: &Server, flags: &str) -> Server {
    let replica = Server::with(&format!("{} {flags}", following(primary.port())));
    replica.catch_up_with(primary);
    replica
}

/// A replica whose link can be cut.
#[track_caller]
fn distant_replica_of(primary: &Server, flags: &str) -> (Server, Relay) {
    let relay = Relay::to(primary.port());
    let replica = Server::with(&format!("{} {flags}", following(relay.port())));
    replica.catch_up_with(primary);
    (replica, relay)
}

#[track_caller]
fn assert_same(replica: &Server, primary: &Server) {
    replica.catch_up_with(primary);
    assert_eq!(
        replica.client().ok("DEBUG DIGEST").text(),
        primary.client().ok("DEBUG DIGEST").text()
    );
}

/// Sets `count` keys to `len` bytes that do not compress.
fn fill(server: &Server, count: usize, len: usize) {
    let (mut rng, mut value) = (fastrand::Rng::with_seed(1), vec![0; len]);
    let sets = (0..count).map(|n| {
        rng.fill(&mut value);
        cmd!["SET", format!("key:{n}"), &value]
    });
    assert!(server.client().pipeline(sets).iter().all(|reply| *reply == "+OK"));
}
