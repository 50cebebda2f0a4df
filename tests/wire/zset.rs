//! Sorted sets, as a client sees them.

use std::collections::{HashMap, HashSet};

use crate::support::{Client, Command, LARGE_ENCODINGS, Server, cmd};

fn in_both_forms(test: impl Fn(&mut Client)) {
    for flags in ["", LARGE_ENCODINGS] {
        test(&mut Server::with(flags).client());
    }
}

/// Adds the members `m0`, `m1` and so on, each scored by its number.
fn fill(client: &mut Client, key: &str, numbers: std::ops::Range<usize>) {
    client.ok(cmd!["ZADD", key, numbers.map(|n| cmd![n, format!("m{n}")]).collect::<Command>()]);
}

#[test]
fn a_positive_count_draws_distinct_members_with_their_scores() {
    in_both_forms(|client| {
        fill(client, "z", 0..50);
        for count in [1, 10, 49, 50] {
            let words = client.ok(cmd!["ZRANDMEMBER", "z", count, "WITHSCORES"]).texts();
            assert!(words.chunks(2).all(|pair| pair[0] == format!("m{}", pair[1])));
            assert_eq!(words.len(), count * 2);
            assert_eq!(words.iter().collect::<HashSet<_>>().len(), count * 2);
        }
    });
}

#[test]
fn every_member_is_drawn_about_as_often() {
    in_both_forms(|client| {
        fill(client, "z", 0..5);
        for (count, times) in [(-1000, 1), (2, 500)] {
            let mut tally = HashMap::<_, u32>::new();
            for _ in 0..times {
                for member in client.ok(cmd!["ZRANDMEMBER", "z", count]).texts() {
                    *tally.entry(member).or_default() += 1;
                }
            }
            // 200 each, give or take seven standard deviations.
            assert!(
                tally.len() == 5 && tally.values().all(|n| (110..290).contains(n)),
                "{tally:?}"
            );
        }
    });
}

#[test]
fn an_absurd_draw_is_refused() {
    let server = Server::start();
    let mut client = server.client();
    client.ok(cmd!["ZADD", "z", 1, vec![b'x'; 1 << 20]]);
    client.check("ZRANDMEMBER z -9223372036854775807", "-ERR value is out of range");
    client.check("ZRANDMEMBER z -10000", "-ERR reply would exceed 2 GB");
    client.check("ZCARD z", "1");
}

#[test]
fn a_scan_returns_every_member_that_stays_while_others_come_and_go() {
    let server = Server::start();
    let mut client = server.client();
    fill(&mut client, "z", 0..3000);
    let (mut seen, mut cursor) = (HashSet::new(), "0".to_owned());
    for page_number in 0.. {
        let page = client.ok(cmd!["ZSCAN", "z", cursor, "COUNT", 50]);
        assert!(page[1].items().len() < 400, "a page is near its COUNT");
        seen.extend(page[1].texts());
        cursor = page[0].text().to_owned();
        match page_number {
            _ if cursor == "0" => break,
            5 => fill(&mut client, "z", 3000..9000),
            20 => client.check("ZREMRANGEBYSCORE z 500 +inf", "8500"),
            _ => {}
        }
    }
    assert!((0..500).all(|number| seen.contains(&format!("m{number}"))));
}

#[test]
fn a_copy_keeps_its_members_when_the_original_changes() {
    in_both_forms(|client| {
        fill(client, "z", 0..100);
        client.check("COPY z copy", "1");
        client.check("ZINCRBY z 0.5 m1", "'1.5'");
        client.check("ZREMRANGEBYRANK z 2 -1", "98");
        client.check("ZRANGE copy 1 2 WITHSCORES", "['m1', '1', 'm2', '2']");
        client.check("ZREVRANK copy m0", "99");
    });
}

#[test]
fn waiters_are_served_in_the_order_they_came() {
    let server = Server::start();
    let mut writer = server.client();
    let commands = ["BZPOPMAX other z 0", "BZMPOP 0 1 z MIN COUNT 2", "BZPOPMIN z 0"];
    let mut waiters = Vec::new();
    for command in commands {
        let mut waiter = server.client();
        waiter.send(command);
        waiters.push(waiter);
        writer.wait_for_blocked(waiters.len() as _);
    }
    writer.check("ZADD z 1 a 2 b 3 c", "3");
    assert_eq!(waiters[0].read().to_string(), "['z', 'c', '3']");
    assert_eq!(waiters[1].read().to_string(), "['z', [['a', '1'], ['b', '2']]]");
    writer.check("EXISTS z", "0");
    writer.check("ZADD source 7 d", "1");
    writer.check("ZUNIONSTORE z 1 source", "1");
    assert_eq!(waiters[2].read().to_string(), "['z', 'd', '7']");
}

#[test]
fn a_waiter_ignores_other_types_until_its_timeout() {
    let server = Server::start();
    let (mut waiter, mut writer) = (server.client(), server.client());
    waiter.send("BZPOPMIN z 1000");
    writer.wait_for_blocked(1);
    writer.check("SET z text", "+OK");
    assert!(waiter.is_silent());
    writer.advance_clock(1_000_001);
    assert_eq!(waiter.read().to_string(), "nil[]");
}

#[test]
fn only_changes_publish_events() {
    let server = Server::with("--notify-keyspace-events Kzg");
    let (mut listener, mut client) = (server.client(), server.client());
    listener.ok("SUBSCRIBE __keyspace@0__:z");
    for (command, events) in [
        ("ZADD z XX 1 a", ""),
        ("ZADD z 1 a 2 b 3 c 4 d 5 e 6 f 7 g", "zadd"),
        ("ZADD z 1 a", ""),
        ("ZINCRBY z 0 a", ""),
        ("ZADD z INCR 0.5 a", "zincr"),
        ("ZREM z nobody", ""),
        ("ZREM z a", "zrem"),
        ("ZPOPMIN z 0", ""),
        ("BZPOPMIN z 0", "zpopmin"),
        ("ZMPOP 1 z MAX", "zpopmax"),
        ("ZUNIONSTORE z 1 z", "zunionstore"),
        ("ZINTERSTORE z 1 z", "zinterstore"),
        ("ZDIFFSTORE z 1 z", "zdiffstore"),
        ("ZRANGESTORE z z 0 -1", "zrangestore"),
        ("ZREMRANGEBYSCORE z 8 9", ""),
        ("ZREMRANGEBYSCORE z 3 3", "zremrangebyscore"),
        ("ZREMRANGEBYRANK z 0 0", "zremrangebyrank"),
        ("ZREMRANGEBYLEX z - +", "zremrangebylex del"),
        ("ZADD z 1 a", "zadd"),
        ("ZDIFFSTORE z 2 z z", "del"),
    ] {
        client.ok(command);
        for event in events.split_whitespace() {
            assert_eq!(listener.read()[2].text(), event, "after {command}");
        }
    }
    assert!(listener.is_silent());
}
