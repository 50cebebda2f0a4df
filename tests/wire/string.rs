//! Strings, as a client sees them.

use crate::support::{Server, cmd};

#[test]
fn relative_deadlines_run_from_now() {
    let server = Server::start();
    let mut client = server.client();
    for command in [
        "SET k v EX 100",
        "SET k v PX 100000",
        "SETEX k 100 v",
        "PSETEX k 100000 v",
        "MSETEX 1 k v EX 100",
        "GETEX k EX 100",
        "INCREX k PX 100000",
    ] {
        client.ok("SET k 1");
        client.ok(command);
        client.advance_clock(60_000);
        client.check("EXISTS k", "1");
        client.advance_clock(41_000);
        client.check("GET k", "nil");
    }
}

#[test]
fn an_expired_value_passes_nothing_on() {
    let server = Server::start();
    let mut client = server.client();
    for (command, reply) in [
        ("APPEND k ab", "2"),
        ("SETRANGE k 0 a", "1"),
        ("INCR k", "1"),
        ("SETNX k v", "1"),
        ("SET k v KEEPTTL GET", "nil"),
    ] {
        client.ok("SET k 777 EX 10");
        client.advance_clock(11_000);
        client.check(command, reply);
        client.check("TTL k", "-1");
    }
}

#[test]
fn long_values_come_back_whole() {
    let server = Server::start();
    let mut client = server.client();
    let mut value = vec![0; 3 << 20];
    fastrand::Rng::with_seed(1).fill(&mut value[1 << 20..2 << 20]);
    value[5000..90_000].fill(0xff);
    client.ok(cmd!["SET", "k", &value]);
    assert!(client.run("GET k").bytes() == value);
    assert!(
        client.run("GETRANGE k 4999 -1000000").bytes() == &value[4999..=value.len() - 1_000_000]
    );
    assert!(client.run("MEMORY USAGE k").int() < 1_100_000);
}

#[test]
fn absurd_replies_are_refused() {
    let server = Server::start();
    let mut client = server.client();
    client.check("SETRANGE k 536870911 x", "536870912");
    client.check("APPEND k x", "-ERR string exceeds maximum allowed size (proto-max-bulk-len)");
    client.check("MGET k k k k k", "-ERR reply would exceed 2 GB");
    assert!(client.run("LCS k k").is_error());
    assert!(server.resident_bytes() < 100 << 20);
}

#[test]
fn clashing_conditions_get_one_error() {
    let server = Server::start();
    let mut client = server.client();
    client.ok("SET k v");
    client.check("SET k w IFEQ v NX", "-ERR syntax error");
    client.check("SET k w IFDEQ 0 GET", "-ERR must be exactly 16 hexadecimal characters");
    client.check("GET k", "'v'");
}
