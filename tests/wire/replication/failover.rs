//! FAILOVER.

use super::{assert_same, distant_replica_of, replica_of};
use crate::support::{Relay, Server, cmd};

#[test]
fn the_two_change_places_once_the_replica_has_every_write() {
    let old = Server::start();
    let (new, relay) = distant_replica_of(&old, "");
    let sibling = replica_of(&old, "");
    let (mut client, mut writer) = (old.client(), old.client());
    relay.stall_after(0);
    client.ok("SET a 1");
    client.ok(cmd!["FAILOVER", "TO", "127.0.0.1", new.port()]);
    writer.send("SET b 2");
    assert!(writer.is_silent());
    assert_eq!(old.link_info("master_failover_state"), "waiting-for-sync");
    client.check("REPLICAOF NO ONE", "-ERR REPLICAOF not allowed while failing over.");
    relay.open(old.port());
    assert!(writer.read().text().starts_with("READONLY"));
    new.client().check("INCR a", "2");
    [&old, &sibling].into_iter().for_each(|server| assert_same(server, &new));
    assert_eq!(new.syncs(), [0, 1]);
}

#[test]
fn one_that_cannot_finish_leaves_the_primary_as_it_was() {
    let primary = Server::start();
    let mut client = primary.client();
    client.check("FAILOVER", "-ERR FAILOVER requires connected replicas.");
    let dead_end = Relay::to(primary.port());
    dead_end.cut();
    let announce = format!("--replica-announce-port {}", dead_end.port());
    let (replica, relay) = distant_replica_of(&primary, &announce);
    client.check("FAILOVER TO 127.0.0.1 0", "-ERR FAILOVER target HOST and PORT is not a replica.");
    client.check("FAILOVER TIMEOUT 0", "-ERR FAILOVER timeout must be greater than 0");
    relay.stall_after(0);
    client.ok("INCR n");
    assert_eq!(client.pipeline(["FAILOVER TIMEOUT 20", "INCR n"]), ["+OK", "2"]);
    assert_eq!(client.pipeline(["FAILOVER", "FAILOVER ABORT", "INCR n"]), ["+OK", "+OK", "3"]);
    relay.open(primary.port());
    assert_eq!(client.pipeline(["FAILOVER", "INCR n"]), ["+OK", "4"]);
    assert_same(&replica, &primary);
}

#[test]
fn a_forced_one_gives_up_what_the_replica_lacks() {
    let old = Server::start();
    let (new, relay) = distant_replica_of(&old, "");
    old.wait_for_info(
        "slave0",
        &format!("ip=127.0.0.1,port={},state=online,offset=0,lag=0", new.port()),
    );
    relay.stall_after(0);
    old.client().ok("SET lost 1");
    old.client().ok(cmd!["FAILOVER", "TO", "127.0.0.1", new.port(), "FORCE", "TIMEOUT", 20]);
    assert_same(&old, &new);
    old.client().check("DBSIZE", "0");
}
