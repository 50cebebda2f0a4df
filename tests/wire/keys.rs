//! Keys over time, and in numbers.

use std::collections::HashSet;

use crate::support::{Client, Server, cmd, wait_until};

fn fill(c: &mut Client, prefix: &str, count: usize, options: &str) {
    c.pipeline((0..count).map(|i| format!("SET {prefix}{i} v {options}")));
}

#[test]
fn an_expired_key_is_missing_to_every_command() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("DEBUG SET-ACTIVE-EXPIRE 0");
    for (command, reply) in [
        ("GET k", "nil"),
        ("TTL k", "-2"),
        ("DEL k", "0"),
        ("PERSIST k", "0"),
        ("KEYS *", "[]"),
        ("SCAN 0", "['0', []]"),
        ("RANDOMKEY", "nil"),
        ("COPY k other", "0"),
        ("MOVE k 1", "0"),
        ("RENAME k other", "-ERR no such key"),
        ("SUNIONSTORE k k", "0"),
    ] {
        c.ok("SET k v EX 10");
        c.advance_clock(10_001);
        c.check("DBSIZE", "1");
        c.check(command, reply);
        c.check("DBSIZE", "0");
    }
    assert_eq!(c.info("expired_keys"), "11");
}

#[test]
fn keys_that_nobody_asks_for_expire_too() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("SELECT 9");
    fill(&mut c, "short", 5000, "EX 100");
    fill(&mut c, "long", 100, "EX 1000");
    fill(&mut c, "lasting", 100, "");
    c.advance_clock(101_000);
    wait_until("the keys expire", || c.run("DBSIZE").int() == 200);
}

#[test]
fn a_deadline_follows_its_value() {
    let server = Server::start();
    let mut c = server.client();
    c.pipeline([
        "SET a 1 EX 100",
        "APPEND a 2",
        "SETBIT a 99999 1",
        "RENAME a b",
        "COPY b c DB 1",
        "MOVE b 2",
    ]);
    c.pipeline(["SWAPDB 0 1", "SET d 1 EX 100", "SET d 2"]);
    c.check("TTL c", "100");
    c.advance_clock(101_000);
    c.check("KEYS *", "['d']");
    c.ok("SELECT 2");
    c.check("EXISTS b", "0");
}

#[test]
fn a_scan_sees_every_lasting_key_while_the_table_grows() {
    let server = Server::start();
    let mut c = server.client();
    fill(&mut c, "old", 1000, "");
    let (mut seen, mut cursor) = (HashSet::new(), "0".to_owned());
    for round in 0.. {
        let page = c.run(cmd!["SCAN", cursor, "MATCH", "old*", "COUNT", 200]);
        seen.extend(page[1].texts());
        cursor = page[0].text();
        if cursor == "0" {
            break;
        }
        fill(&mut c, &format!("new{round}:"), 300, "");
    }
    assert_eq!(seen.len(), 1000);
}

#[test]
fn idle_time_and_use_counts_follow_use() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("SET k v");
    c.advance_clock(100_100);
    c.pipeline(["TYPE k", "TTL k", "EXISTS k"]);
    assert!((100..110).contains(&c.run("OBJECT IDLETIME k").int()));
    c.ok("TOUCH k");
    assert!(c.run("OBJECT IDLETIME k").int() < 10);
    c.pipeline([
        "CONFIG SET maxmemory-policy allkeys-lfu lfu-log-factor 0 lfu-decay-time 0",
        "SET new v",
        "GET new",
        "GET new",
    ]);
    c.check("OBJECT FREQ new", "7");
}

#[test]
fn memory_is_freed_after_a_flush() {
    let server = Server::start();
    let mut c = server.client();
    let before: usize = c.info("used_memory").parse().unwrap();
    for flush in ["FLUSHALL SYNC", "FLUSHDB ASYNC"] {
        c.pipeline((0..2000).map(|i| cmd!["RPUSH", i, "x".repeat(1000)]));
        c.ok(flush);
        c.check("DBSIZE", "0");
        wait_until("memory is freed", || {
            c.info("used_memory").parse::<usize>().unwrap() < before + 500_000
        });
    }
}

#[test]
fn sort_orders_thin_bitmaps_without_laying_them_out() {
    let server = Server::start();
    let mut c = server.client();
    c.pipeline(["SETBIT w:a 4294967295 1", "SETBIT w:b 4294967294 1", "SETBIT w:c 4294967295 0"]);
    c.pipeline(["SET w:d text", "SETBIT w:e 999999 0", "SETBIT w:f 80 0", "SETBIT w:g 999999 1"]);
    c.ok("RPUSH l a b c d e f g none");
    c.check("SORT l BY w:* ALPHA", "['none', 'f', 'e', 'c', 'a', 'b', 'g', 'd']");
    assert!(server.peak_resident_bytes() < 256 << 20);
    let sorted = c.ok("SORT l BY w:* ALPHA DESC LIMIT 1 1 GET w:* GET #");
    assert!(sorted[0].bytes() == c.ok("GET w:g").bytes() && sorted[1].text() == "g");
}
