//! Hashes, as a client sees them.

use std::collections::BTreeSet;

use crate::support::{Client, Command, LARGE_ENCODINGS, Server, cmd, wait_until};

/// Runs `test` on a compact hash and on a large one, with no active expiry.
fn in_both_forms(test: impl Fn(&Server, &mut Client)) {
    for flags in ["", LARGE_ENCODINGS] {
        let server = Server::with(flags);
        let mut client = server.client();
        client.ok("DEBUG SET-ACTIVE-EXPIRE 0");
        test(&server, &mut client);
    }
}

#[test]
fn no_command_sees_an_expired_field() {
    let commands = [
        ("HGET h old", "nil"),
        ("HLEN h", "1"),
        ("HGETALL h", "['kept', '2']"),
        ("HSCAN h 0 NOVALUES", "['0', ['kept']]"),
        ("HRANDFIELD h -3", "['kept', 'kept', 'kept']"),
        ("HSET h old 5", "1"),
        ("HSETNX h old 5", "1"),
        ("HINCRBY h old 5", "5"),
        ("HDEL h old", "0"),
        ("HTTL h FIELDS 1 old", "[-2]"),
        ("HPERSIST h FIELDS 1 old", "[-2]"),
        ("HEXPIRE h 100 FIELDS 1 old", "[-2]"),
        ("HGETEX h PERSIST FIELDS 1 old", "[nil]"),
        ("HGETDEL h FIELDS 1 old", "[nil]"),
        ("HSETEX h FXX FIELDS 1 old 5", "0"),
    ];
    in_both_forms(|_, c| {
        for (command, expected) in commands {
            c.ok("DEL h");
            c.ok("HSET h old 1 kept 2");
            c.check("HEXPIRE h 100 FIELDS 1 old", "[1]");
            c.advance_clock(100_001);
            c.check(command, expected);
        }
    });
}

#[test]
fn a_hash_goes_with_its_last_field() {
    in_both_forms(|_, c| {
        c.ok("HSETEX h EX 100 FIELDS 2 a 1 b 2");
        c.ok("EXPIRE h 100000");
        c.advance_clock(100_001);
        c.check("HSET h c 3", "1");
        c.check("HKEYS h", "['c']");
        c.check("TTL h", "-1");
    });
}

#[test]
fn fields_that_nobody_reads_expire_too() {
    let server = Server::start();
    let mut c = server.client();
    let pairs: Command = (0..3000).map(|n| cmd![n, "v"]).collect();
    c.ok(cmd!["HSETEX", "large", "EX", 100, "FIELDS", 3000, pairs]);
    c.ok("HSETEX small EX 100 FIELDS 1 a 1");
    c.ok("RENAME small renamed");
    c.ok("HSETEX later EX 9999 FIELDS 1 a 1");
    c.advance_clock(100_001);
    wait_until("the hashes are gone", || c.run("DBSIZE").int() == 1);
    c.check("HGET later a", "'1'");
}

#[test]
fn changes_publish_the_events_that_redis_does() {
    let commands: [(&str, &[&str]); 12] = [
        ("HSETEX h EX 0 FIELDS 1 a 1", &["hset", "hdel", "del"]),
        ("HSETEX h EX 100 FIELDS 3 a 1 b 2 c 3", &["hset", "hexpire"]),
        ("HSETNX h a 2", &[]),
        ("HINCRBY h a 1", &["hincrby"]),
        ("HINCRBYFLOAT h a 1", &["hincrbyfloat"]),
        ("HEXPIRE h 5 NX FIELDS 1 a", &[]),
        ("HGETEX h PERSIST FIELDS 1 a", &["hpersist"]),
        ("HPERSIST h FIELDS 1 a", &[]),
        ("HGETDEL h FIELDS 1 a", &["hdel"]),
        ("HEXPIRE h 0 FIELDS 1 b", &["hdel"]),
        ("DEBUG ADVANCE-CLOCK 100001", &[]),
        ("HGET h c", &["hexpired", "del"]),
    ];
    in_both_forms(|server, c| {
        c.ok("CONFIG SET notify-keyspace-events KA");
        let mut listener = server.client();
        listener.ok("SUBSCRIBE __keyspace@0__:h");
        for (command, events) in commands {
            c.ok(command);
            c.ok("PUBLISH __keyspace@0__:h end");
            for event in events.iter().chain(&["end"]) {
                assert_eq!(listener.read()[2].text(), *event, "{command}");
            }
        }
    });
}

#[test]
fn a_scan_returns_every_lasting_field_while_the_hash_grows() {
    let server = Server::start();
    let mut c = server.client();
    let pairs = |first: usize, len: usize| -> Command {
        (first..first + len).map(|n| cmd![n, format!("value {n}")]).collect()
    };
    c.ok(cmd!["HSET", "h", pairs(0, 1000)]);
    let (mut cursor, mut seen) = ("0".to_owned(), BTreeSet::new());
    for page in 0.. {
        let reply = c.ok(cmd!["HSCAN", "h", cursor, "COUNT", 100]);
        for [field, value] in reply[1].texts().as_chunks().0 {
            assert_eq!(*value, format!("value {field}"));
            seen.insert(field.parse::<usize>().unwrap());
        }
        cursor = reply[0].text();
        if cursor == "0" {
            assert!(page > 5, "a large hash comes in pages");
            break;
        }
        c.ok(cmd!["HSET", "h", pairs(1000 + page * 100, 100)]);
    }
    assert!((0..1000).all(|field| seen.contains(&field)));
}

#[test]
fn absurd_replies_are_refused() {
    let server = Server::start();
    let mut c = server.client();
    c.ok(cmd!["HSET", "h", "f", vec![b'v'; 1 << 20]]);
    let (fields, too_long) =
        ((0..3000).map(|_| "f").collect::<Command>(), "-ERR reply would exceed 2 GB");
    c.check("HRANDFIELD h -4000000000", "-ERR value is out of range");
    c.check("HRANDFIELD h -3000 WITHVALUES", too_long);
    c.check(cmd!["HMGET", "h", fields.clone()], too_long);
    c.check(cmd!["HGETEX", "h", "EX", 100, "FIELDS", 3000, fields], too_long);
    c.check("HTTL h FIELDS 1 f", "[-1]");
    assert_eq!(c.ok("HRANDFIELD h -3 WITHVALUES").items().len(), 6);
}
