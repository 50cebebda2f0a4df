//! What a primary and a replica each do for their clients.

use std::fs;

use super::{assert_same, distant_replica_of, fill, replica_of};
use crate::support::{Relay, Server, cmd, wait_until};

const READ_ONLY: &str = "-READONLY You can't write against a read only replica.";

#[test]
fn each_describes_the_other() {
    let primary = Server::start();
    primary.client().check("ROLE", "['master', 0, []]");
    let announce =
        "--replica-announce-ip far.example --replica-announce-port 7 --replica-priority 9";
    let replica = replica_of(&primary, announce);
    primary.wait_for_info("slave0", "ip=far.example,port=7,state=online,offset=0,lag=0");
    primary.client().check("ROLE", "['master', 0, [['far.example', '7', '0']]]");
    let (mut client, port) = (replica.client(), primary.port());
    client.check("ROLE", &format!("['slave', '127.0.0.1', {port}, 'connected', 0]"));
    client.check(cmd!["SLAVEOF", "127.0.0.1", port], "+OK Already connected to specified master");
    assert_eq!(*client.ok("HELLO").field("role"), "'replica'");
    assert_eq!(replica.link_info("slave_priority"), "9");

    client.check("CLIENT KILL TYPE master", "1");
    wait_until("it resumes", || primary.syncs() == [1, 1]);
    primary.client().check("CLIENT KILL TYPE replica", "1");
    wait_until("it resumes again", || primary.syncs() == [1, 2]);
}

#[test]
fn a_replica_refuses_writes_and_if_told_stale_reads() {
    let primary = Server::start();
    let (replica, relay) = distant_replica_of(&primary, "--replica-serve-stale-data no");
    let mut client = replica.client();
    client.check("SET a 1", READ_ONLY);
    assert_eq!(client.pipeline(["MULTI", "DEL a", "DISCARD"])[1], READ_ONLY);
    client.check("GET a", "nil");
    relay.cut();
    replica.wait_for_info("master_link_status", "down");
    assert!(client.run("GET a").text().starts_with("MASTERDOWN"));
    client.ok("CONFIG SET replica-serve-stale-data yes");
    client.check("GET a", "nil");
}

#[test]
fn a_replica_hides_what_has_expired_and_leaves_the_removal_to_its_primary() {
    let primary = Server::start();
    let replica = replica_of(&primary, "");
    let (mut writer, mut reader) = (primary.client(), replica.client());
    writer.pipeline([
        "SET n 1 EX 20",
        "PFADD seen a",
        "EXPIRE seen 20",
        "HSET h a 1 b 2",
        "HSET g a 1",
    ]);
    writer.pipeline(["HEXPIRE h 20 FIELDS 1 a", "HEXPIRE g 20 FIELDS 1 a", "RPUSH l h"]);
    replica.catch_up_with(&primary);
    reader.advance_clock(21_000);
    for (command, expected) in [
        ("GET n", "nil"),
        ("PFCOUNT seen", "0"),
        ("HGETALL h", "['b', '2']"),
        ("HLEN g", "0"),
        ("SORT_RO l BY nosort GET *->a GET *->b", "[nil, '2']"),
        ("DBSIZE", "5"),
    ] {
        reader.check(command, expected);
    }
    // By the primary's clock they are alive, and that is what counts.
    writer.pipeline(["INCR n", "PERSIST n", "PERSIST seen", "HPERSIST h FIELDS 1 a"]);
    replica.catch_up_with(&primary);
    reader.check("GET n", "'2'");
    reader.check("PFCOUNT seen", "1");
    reader.check("HLEN h", "2");
    writer.advance_clock(21_000);
    wait_until("the primary removes it", || reader.ok("DBSIZE") == "4");
}

#[test]
fn a_writable_replica_expires_its_own_keys_and_passes_none_on() {
    let primary = Server::start();
    let replica = replica_of(&primary, "--replica-read-only no");
    let below = replica_of(&replica, "");
    let mut client = replica.client();
    client.ok("SET own 1 EX 20");
    primary.client().ok("SET given 1 EX 20");
    assert_same(&below, &primary);
    client.advance_clock(21_000);
    wait_until("its own key goes", || client.ok("DBSIZE") == "1");
    assert_eq!(replica.link_info("expired_keys"), "1");
}

#[test]
fn a_replica_takes_all_whatever_its_memory_limit() {
    let primary = Server::start();
    let replica = replica_of(&primary, "--maxmemory 1 --maxmemory-policy allkeys-lru");
    fill(&primary, 100, 100);
    assert_same(&replica, &primary);
}

#[test]
fn messages_and_stream_entries_reach_those_who_wait_on_a_replica() {
    let primary = Server::with("--appendonly yes");
    let replica = replica_of(&primary, "");
    let (mut writer, mut listener, mut waiter) =
        (primary.client(), replica.client(), replica.client());
    listener.ok("SUBSCRIBE news");
    listener.ok("SSUBSCRIBE shard");
    waiter.send("XREAD BLOCK 0 STREAMS s $");
    replica.client().wait_for_blocked(1);
    writer.pipeline(["XADD s 1-1 a b", "PUBLISH news 1", "MULTI", "SPUBLISH shard 2", "EXEC"]);
    assert_eq!(listener.read(), "['message', 'news', '1']");
    assert_eq!(listener.read(), "['smessage', 'shard', '2']");
    assert_eq!(waiter.read(), "[['s', [['1-1', ['a', 'b']]]]]");
    replica.client().check("PUBLISH news 3", "1");
    assert_same(&replica, &primary);
}

#[test]
fn wait_counts_only_replicas_that_have_the_writes() {
    let primary = Server::start();
    let _near = replica_of(&primary, "");
    let (_far, relay) = distant_replica_of(&primary, "");
    let (mut client, mut other) = (primary.client(), primary.client());
    relay.stall_after(0);
    assert_eq!(client.pipeline(["SET a 1", "WAIT 1 0", "WAIT 2 20"])[1..], ["1", "1"]);
    assert_eq!(client.pipeline(["MULTI", "WAIT 2 0", "EXEC"])[2], "[1]");
    client.check("WAITAOF 0 1 20", "[0, 0]");
    let number = client.ok("CLIENT ID").int();
    client.send("WAIT 2 0");
    other.wait_for_blocked(1);
    other.check(cmd!["CLIENT", "UNBLOCK", number], "1");
    assert_eq!(client.read(), "1");
    client.send("WAIT 2 0");
    other.wait_for_blocked(1);
    relay.open(primary.port());
    assert_eq!(client.read(), "2");
}

#[test]
fn writes_need_enough_replicas_in_touch() {
    const REFUSED: &str = "-NOREPLICAS Not enough good replicas to write.";
    let primary = Server::with("--min-replicas-to-write 1");
    let mut client = primary.client();
    client.check("SET a 1", REFUSED);
    client.check("GET a", "nil");
    let replica = replica_of(&primary, "");
    wait_until("the replica counts", || client.run("SET a 1") == "+OK");
    replica.signal("STOP");
    wait_until("it lags", || {
        client.advance_clock(11_000);
        client.run("SET a 1") == REFUSED
    });
}

#[test]
fn a_demotion_ends_waits_and_outlasts_a_rewritten_configuration() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let (server, primary) = (Server::with(&format!("{:?}", file.path())), Server::start());
    let (mut client, relay) = (server.client(), Relay::to(primary.port()));
    let waiters = ["BLPOP list 0", "WAIT 1 0"].map(|command| {
        let mut waiter = server.client();
        waiter.send(command);
        waiter
    });
    client.wait_for_blocked(2);
    server.follow(relay.port());
    for mut waiter in waiters {
        assert!(waiter.read().text().starts_with("UNBLOCKED") && waiter.is_closed());
    }
    client.ok("CONFIG REWRITE");
    let text = || fs::read_to_string(file.path()).unwrap();
    assert!(text().contains(&format!("replicaof 127.0.0.1 {}", relay.port())));
    client.pipeline([
        "MULTI",
        "SLAVEOF NO ONE",
        "CONFIG REWRITE",
        "CLIENT KILL TYPE normal",
        "EXEC",
    ]);
    assert!(!text().contains("replicaof"));
    client.ok("SET a 1");
}
