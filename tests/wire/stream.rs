//! Streams, as a client sees them: time, blocking, events and where we differ from Redis.

use crate::support::{Client, Server, cmd};

/// Far longer than a test runs, so that real time is lost in rounding.
const HOUR_MS: u64 = 3_600_000;

/// A server with the empty stream `s` and its group `g`.
fn start_with_group() -> (Server, Client) {
    let server = Server::start();
    let mut client = server.client();
    client.check("XGROUP CREATE s g $ MKSTREAM", "+OK");
    (server, client)
}

#[track_caller]
fn assert_reads(client: &mut Client, expected: &str) {
    assert_eq!(client.read().to_string(), expected);
}

/// Each pending entry as `id consumer idle-hours deliveries`.
fn pending(client: &mut Client, filter: &str) -> Vec<String> {
    let reply = client.ok(format!("XPENDING s g {filter} - + 10").as_str());
    let rows = reply.items().iter().map(|row| {
        let hours = row[2].int() / HOUR_MS as i64;
        format!("{} {} {hours} {}", row[0].text(), row[1].text(), row[3].int())
    });
    rows.collect()
}

#[test]
fn chosen_ids_follow_the_clock_and_always_rise() {
    let (_server, mut client) = start_with_group();
    let add_many = |client: &mut Client| -> Vec<(u64, u64)> {
        let ids = client.pipeline(["XADD s * f v"; 300]).into_iter().map(|id| {
            let id = id.text();
            let (ms, seq) = id.split_once('-').unwrap();
            (ms.parse().unwrap(), seq.parse().unwrap())
        });
        ids.collect()
    };
    let early = add_many(&mut client);
    assert!(early.is_sorted_by(|&(ms, seq), &next| next == (ms, seq + 1) || next.0 > ms));
    client.advance_clock(HOUR_MS);
    let (ms, seq) = add_many(&mut client)[0];
    assert_eq!(((ms - early[299].0) / HOUR_MS, seq), (1, 0));
}

#[test]
fn deliveries_are_timed_and_counted() {
    let (_server, mut client) = start_with_group();
    client.pipeline((1..=4).map(|id| cmd!["XADD", "s", id, "f", "v"]));
    client.ok("XREADGROUP GROUP g ann COUNT 3 STREAMS s >");
    client.advance_clock(2 * HOUR_MS);
    client.ok("XREADGROUP GROUP g ann COUNT 1 STREAMS s 0");
    client.advance_clock(HOUR_MS);
    assert_eq!(pending(&mut client, ""), ["1-0 ann 1 2", "2-0 ann 3 1", "3-0 ann 3 1"]);
    assert_eq!(pending(&mut client, "IDLE 7200000"), ["2-0 ann 3 1", "3-0 ann 3 1"]);

    client.check("XCLAIM s g bo 7200000 1 2 JUSTID", "['2-0']");
    client.check("XAUTOCLAIM s g cy 7200000 -", "['0-0', [['3-0', ['f', 'v']]], []]");
    client.ok("XCLAIM s g bo 0 4 FORCE IDLE 18000000");
    let expected = ["1-0 ann 1 2", "2-0 bo 0 1", "3-0 cy 0 2", "4-0 bo 5 2"];
    assert_eq!(pending(&mut client, ""), expected);

    client.ok("XCLAIM s g bo 0 1 RETRYCOUNT 9 TIME 99999999999999");
    client.ok("XGROUP SETID s g 2");
    client.ok("XREADGROUP GROUP g ann COUNT 1 STREAMS s >");
    assert_eq!(pending(&mut client, ""), ["1-0 bo 0 9", "2-0 bo 0 1", "3-0 ann 0 1", "4-0 bo 5 2"]);
}

#[test]
fn a_consumer_is_idle_since_it_asked_and_inactive_since_it_got_an_entry() {
    let (_server, mut client) = start_with_group();
    client.ok("XREADGROUP GROUP g ann STREAMS s >");
    assert_eq!(client.ok("XINFO CONSUMERS s g")[0].field("inactive").int(), -1);
    client.ok("XADD s 1 f v");
    client.ok("XREADGROUP GROUP g ann STREAMS s >");
    client.advance_clock(2 * HOUR_MS);
    client.ok("XREADGROUP GROUP g ann STREAMS s >");
    client.check("XGROUP CREATECONSUMER s g ann", "0");
    client.advance_clock(HOUR_MS);
    client.check("XGROUP CREATECONSUMER s g ann", "0");
    let consumers = client.ok("XINFO CONSUMERS s g");
    let hours = ["idle", "inactive"].map(|name| consumers[0].field(name).int() / HOUR_MS as i64);
    assert_eq!(hours, [1, 3]);
}

#[test]
fn xautoclaim_looks_at_ten_entries_for_each_it_may_claim() {
    let (_server, mut client) = start_with_group();
    client.pipeline((1..=30).map(|id| cmd!["XADD", "s", id, "f", "v"]));
    client.ok("XREADGROUP GROUP g ann STREAMS s >");
    client.check("XAUTOCLAIM s g bo 7200000 - COUNT 2", "['21-0', [], []]");
    client.check("XAUTOCLAIM s g bo 0 30 COUNT 576460752303423487 JUSTID", "['0-0', ['30-0'], []]");
}

#[test]
fn every_reader_gets_what_came_after_it_began_to_wait() {
    let (server, mut client) = start_with_group();
    client.ok("XADD s 1 f old");
    let mut ahead = server.waiter("XREAD BLOCK 0 STREAMS s 5", 1);
    let mut both = server.waiter("XREAD BLOCK 0 STREAMS t s $ $", 2);
    let mut one = server.waiter("XREAD BLOCK 0 COUNT 1 STREAMS s $", 3);
    client.pipeline(["MULTI", "XADD s 2 f a", "XADD s 3 f b", "EXEC"]);
    assert_reads(&mut both, "[['s', [['2-0', ['f', 'a']], ['3-0', ['f', 'b']]]]]");
    assert_reads(&mut one, "[['s', [['2-0', ['f', 'a']]]]]");
    assert_eq!(client.info("blocked_clients"), "1");
    client.ok("XADD s 6 f c");
    assert_reads(&mut ahead, "[['s', [['6-0', ['f', 'c']]]]]");
}

#[test]
fn a_reader_outwaits_the_loss_of_its_key() {
    let (server, mut client) = start_with_group();
    let mut next = server.waiter("XREAD BLOCK 0 STREAMS s $", 1);
    let mut last = server.waiter("XREAD BLOCK 0 STREAMS s +", 2);
    client.pipeline(["DEL s", "RPUSH s x", "SET s text", "DEL s"]);
    client.pipeline(["MULTI", "XADD s 1 f gone", "DEL s", "EXEC"]);
    client.pipeline(["XADD other 1 f v", "RENAME other s"]);
    assert_reads(&mut next, "[['s', [['1-0', ['f', 'v']]]]]");
    assert_reads(&mut last, "[['s', [['1-0', ['f', 'v']]]]]");
}

#[test]
fn a_group_serves_its_waiters_in_turn_and_skips_one_that_left() {
    let (server, mut client) = start_with_group();
    let gone = server.waiter("XREADGROUP GROUP g gone BLOCK 0 STREAMS s >", 1);
    let mut first = server.waiter("XREADGROUP GROUP g first BLOCK 0 STREAMS s >", 2);
    let mut second = server.waiter("XREADGROUP GROUP g second BLOCK 0 STREAMS s >", 3);
    drop(gone);
    client.wait_for_blocked(2);
    client.ok("XADD s 1 f a");
    assert_reads(&mut first, "[['s', [['1-0', ['f', 'a']]]]]");
    client.ok("XADD s 2 f b");
    assert_reads(&mut second, "[['s', [['2-0', ['f', 'b']]]]]");
    assert_eq!(pending(&mut client, ""), ["1-0 first 0 1", "2-0 second 0 1"]);
}

#[test]
fn a_waiting_consumer_is_told_when_its_group_is_gone() {
    let no_group = "-NOGROUP No such key 's' or consumer group 'g' in XREADGROUP with GROUP option";
    let wrong_type = "-WRONGTYPE Operation against a key holding the wrong kind of value";
    for (command, error) in [
        ("XGROUP DESTROY s g", no_group),
        ("DEL s", no_group),
        ("RENAME s t", no_group),
        ("FLUSHALL", no_group),
        ("SWAPDB 0 1", no_group),
        ("SET s text", wrong_type),
    ] {
        let (server, mut client) = start_with_group();
        let mut consumer = server.waiter("XREADGROUP GROUP g ann BLOCK 0 STREAMS s >", 1);
        client.ok(command);
        assert_eq!(consumer.read().to_string(), error, "after {command}");
    }
}

#[test]
fn a_wait_times_out_and_leaves_its_consumer() {
    let (_server, mut client) = start_with_group();
    client.check("XREAD BLOCK 1 STREAMS s $", "nil[]");
    client.check("XREADGROUP GROUP g ann BLOCK 1 STREAMS s >", "nil[]");
    client.check("XGROUP CREATECONSUMER s g ann", "0");
}

#[test]
fn writes_announce_their_events() {
    let server = Server::with("--notify-keyspace-events Kt");
    let (mut client, mut listener) = (server.client(), server.client());
    listener.ok("SUBSCRIBE __keyspace@0__:s");
    for (command, events) in [
        ("XGROUP CREATE s g 0 MKSTREAM", "xgroup-create"),
        ("XADD s MAXLEN 1 1 f v", "xadd"),
        ("XADD s MAXLEN 1 2 f v", "xadd xtrim"),
        ("XREADGROUP GROUP g ann STREAMS s >", "xgroup-createconsumer"),
        ("XCLAIM s g bo 0 2", "xgroup-createconsumer"),
        ("XAUTOCLAIM s g cy 0 -", "xgroup-createconsumer"),
        ("XACK s g 2", ""),
        ("XGROUP CREATECONSUMER s g ann", ""),
        ("XGROUP DELCONSUMER s g nobody", ""),
        ("XGROUP DELCONSUMER s g ann", "xgroup-delconsumer"),
        ("XGROUP SETID s g 0", "xgroup-setid"),
        ("XTRIM s MAXLEN 5", ""),
        ("XDEL s 1", ""),
        ("XDEL s 2", "xdel"),
        ("XSETID s 9", "xsetid"),
        ("XGROUP DESTROY s g", "xgroup-destroy"),
    ] {
        client.ok(command);
        for event in events.split_whitespace() {
            assert_eq!(listener.read()[2].text(), event, "after {command}");
        }
    }
}

#[test]
fn only_a_change_to_the_entries_fails_a_watch() {
    let (server, mut client) = start_with_group();
    client.pipeline(["XADD s 1 f v", "XADD s 2 f v"]);
    let mut watcher = server.client();
    for (command, exec_reply) in [
        ("XREADGROUP GROUP g ann STREAMS s >", "[]"),
        ("XCLAIM s g bo 0 1", "[]"),
        ("XACK s g 1", "[]"),
        ("XGROUP CREATE s h 0", "[]"),
        ("XDEL s 7", "[]"),
        ("XDEL s 1", "nil[]"),
        ("XADD s 3 f v", "nil[]"),
        ("XTRIM s MAXLEN 0", "nil[]"),
    ] {
        watcher.pipeline(["WATCH s", "MULTI"]);
        client.ok(command);
        assert_eq!(watcher.run("EXEC").to_string(), exec_reply, "after {command}");
    }
}
