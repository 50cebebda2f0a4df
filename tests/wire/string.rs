//! Strings, as a client sees them.

use crate::support::{Reply, Server, cmd};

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

/// A long reply is sent from the string's own pages, long after its command ran.
#[test]
fn a_long_reply_is_the_string_as_it_stood() {
    let server = Server::start();
    let (mut reader, mut writer) = (server.client(), server.client());
    let mut rng = fastrand::Rng::with_seed(7);
    let mut model = vec![0; 24 << 20];
    writer.ok(cmd!["SETRANGE", "k", model.len() - 1, b"\0"]);
    for _ in 0..200 {
        let len = *rng.choice(&[1, 100, 8192, 100_000]).unwrap();
        let (at, fill) = (rng.usize(..model.len() - len), rng.bool());
        model[at..at + len].fill_with(|| if fill { 0xff } else { rng.u8(..) });
        writer.ok(cmd!["SETRANGE", "k", at, &model[at..at + len]]);
    }
    let ranges = [0..model.len(), 5..40_000, 8191..3 << 20, 1..model.len()];
    reader.send("MULTI");
    ranges.iter().for_each(|range| reader.send(cmd!["GETRANGE", "k", range.start, range.end - 1]));
    for command in ["EXEC", "CLIENT REPLY SKIP", "GET k", "MGET k none k", "SET done 1"] {
        reader.send(command);
    }
    while writer.run("EXISTS done").int() == 0 {}
    writer.ok(cmd!["SETRANGE", "k", 0, &vec![1; model.len()]]);
    writer.ok("DEL k");
    (0..=ranges.len()).for_each(|_| drop(reader.read()));
    let parts = reader.read();
    assert!(parts.items().iter().map(Reply::bytes).eq(ranges.map(|range| &model[range])));
    let twice = reader.read();
    assert!([0, 2].iter().all(|&index| twice.items()[index].bytes() == model));
}

#[test]
fn a_thin_bitmap_is_sent_without_being_laid_out() {
    let server = Server::start();
    let mut client = server.client();
    client.ok("SETBIT k 4294967295 1");
    let before = server.resident_bytes();
    client.send("GET k");
    assert_eq!(client.read_raw(14), b"$536870912\r\n\0\0");
    assert!(server.resident_bytes() < before + (16 << 20));
}
