//! Lists, as a client sees them.

use crate::support::{Client, Server, cmd};

#[track_caller]
fn assert_gets(client: &mut Client, expected: &str) {
    assert_eq!(client.read().to_string(), expected);
}

#[test]
fn waiters_are_served_in_the_order_they_came() {
    let server = Server::start();
    let commands = [
        "BLPOP q 0",
        "BRPOP other q 0",
        "BLMOVE q done LEFT LEFT 0",
        "BLMPOP 0 1 q LEFT COUNT 2",
        "BLPOP q 0",
    ];
    let mut waiters: Vec<_> =
        commands.iter().zip(1..).map(|(command, nth)| server.waiter(command, nth)).collect();
    let mut c = server.client();
    c.check("RPUSH q a b c d e", "5");
    let replies = ["['q', 'a']", "['q', 'e']", "'b'", "['q', ['c', 'd']]"];
    waiters.iter_mut().zip(replies).for_each(|(waiter, reply)| assert_gets(waiter, reply));
    c.check("EXISTS q", "0");
    c.wait_for_blocked(1);
    c.check("LPUSH q f", "1");
    assert_gets(&mut waiters[4], "['q', 'f']");
}

#[test]
fn a_waiter_is_served_before_the_pushers_next_command() {
    let server = Server::start();
    let mut first = server.waiter("BLPOP q q 0", 1);
    let replies = server.client().pipeline(["RPUSH q a b", "LPOP q"]);
    assert_eq!(replies[1].text(), "b");
    assert_gets(&mut first, "['q', 'a']");
}

#[test]
fn commands_sent_behind_a_wait_run_after_it() {
    let server = Server::start();
    let mut first = server.waiter("BLPOP q 0", 1);
    first.send("RPUSH log served");
    assert!(first.is_silent());
    let mut c = server.client();
    c.check("EXISTS log", "0");
    c.ok("RPUSH q a");
    assert_gets(&mut first, "['q', 'a']");
    assert_gets(&mut first, "1");
}

#[test]
fn each_waiter_times_out_at_its_own_deadline() {
    let server = Server::start();
    let mut forever = server.waiter("BLPOP q 0", 1);
    let mut late = server.waiter("BLMOVE q done LEFT LEFT 2000", 2);
    let mut early = server.waiter("BLMPOP 1000 1 q LEFT", 3);
    let mut c = server.client();
    c.advance_clock(1_000_001);
    assert_gets(&mut early, "nil[]");
    c.wait_for_blocked(2);
    c.advance_clock(1_000_000);
    assert_gets(&mut late, "nil[]");
    c.check("RPUSH q a b", "2");
    assert_gets(&mut forever, "['q', 'a']");
    c.check("LRANGE q 0 -1", "['b']");
}

#[test]
fn client_unblock_ends_a_wait_as_a_timeout_or_an_error() {
    let server = Server::start();
    let (mut c, mut blocked) = (server.client(), server.client());
    let id = blocked.run("CLIENT ID").int();
    let endings =
        [("TIMEOUT", "nil[]"), ("ERROR", "-UNBLOCKED client unblocked via CLIENT UNBLOCK")];
    for (how, reply) in endings {
        blocked.send("BRPOP q 0");
        c.wait_for_blocked(1);
        c.check(cmd!["CLIENT", "UNBLOCK", id, how], "1");
        assert_gets(&mut blocked, reply);
    }
    c.check(cmd!["CLIENT", "UNBLOCK", id], "0");
    c.ok("RPUSH q a");
    c.check("LLEN q", "1");
}

#[test]
fn one_push_runs_down_a_chain_of_moves() {
    let server = Server::start();
    let mut last = server.waiter("BLPOP c 0", 1);
    let mut second = server.waiter("BRPOPLPUSH b c 0", 2);
    let mut first = server.waiter("BLMOVE a b LEFT RIGHT 0", 3);
    let replies = server.client().pipeline(["RPUSH a job", "EXISTS a b c"]);
    assert_eq!(replies[1].int(), 0);
    assert_gets(&mut first, "'job'");
    assert_gets(&mut second, "'job'");
    assert_gets(&mut last, "['c', 'job']");
}

#[test]
fn a_move_to_the_wrong_type_leaves_the_element_for_the_next_waiter() {
    let server = Server::start();
    let mut mover = server.waiter("BLMOVE q text LEFT LEFT 0", 1);
    let mut next = server.waiter("BLPOP q 0", 2);
    server.client().pipeline(["SET text v", "RPUSH q a"]);
    assert!(mover.read().to_string().starts_with("-WRONGTYPE"));
    assert_gets(&mut next, "['q', 'a']");
}

#[test]
fn waiters_see_only_the_outcome_of_a_transaction() {
    let server = Server::start();
    let mut first = server.waiter("BLPOP q 0", 1);
    let mut c = server.client();
    c.pipeline(["MULTI", "RPUSH q gone", "DEL q", "EXEC"]);
    c.pipeline(["MULTI", "RPUSH q gone", "SET q text", "EXEC", "DEL q"]);
    assert!(first.is_silent());
    c.pipeline(["MULTI", "LPUSH q a", "LPUSH q b", "LLEN q"]);
    c.check("EXEC", "[1, 2, 2]");
    assert_gets(&mut first, "['q', 'b']");
}

#[test]
fn any_way_of_making_the_list_wakes_a_waiter() {
    let server = Server::start();
    let mut c = server.client();
    let ways: [&[&str]; 5] = [
        &["RPUSH made 1", "RENAME made q"],
        &["RPUSH made 1", "COPY made q"],
        &["SORT made STORE q"],
        &["SELECT 1", "RPUSH q 1", "MOVE q 0"],
        &["RPUSH q 1", "SWAPDB 0 1"],
    ];
    for way in ways {
        let mut first = server.waiter("BLPOP q 0", 1);
        c.pipeline(way.iter().copied());
        assert_gets(&mut first, "['q', '1']");
    }
}

#[test]
fn nothing_is_handed_to_a_waiter_that_has_gone() {
    let server = Server::start();
    let gone = [server.waiter("BLPOP q 0", 1), server.waiter("BRPOPLPUSH q done 0", 2)];
    let mut stayed = server.waiter("BLPOP q 0", 3);
    drop(gone);
    let mut c = server.client();
    c.wait_for_blocked(1);
    c.check("RPUSH q a b", "2");
    assert_gets(&mut stayed, "['q', 'a']");
    c.check("LRANGE q 0 -1", "['b']");
    c.check("EXISTS done", "0");
}

#[test]
fn a_waiter_that_leaves_another_database_is_forgotten_there() {
    let server = Server::start();
    let (mut c, mut gone) = (server.client(), server.client());
    gone.ok("SELECT 9");
    gone.send("BLPOP q 0");
    c.wait_for_blocked(1);
    drop(gone);
    c.wait_for_blocked(0);
    assert_eq!(c.info("total_blocking_keys"), "0");
    let _other = server.waiter("BLPOP r 0", 1);
    c.ok("SELECT 9");
    c.check("RPUSH q a", "1");
    c.check("LLEN q", "1");
}

#[test]
fn changes_are_announced_under_redis_names() {
    let server = Server::with("--notify-keyspace-events Klg");
    let (mut c, mut listener) = (server.client(), server.client());
    listener.ok("PSUBSCRIBE __keyspace@0__:*");
    for (command, events) in [
        ("RPUSH a 1 2 3 4 5", "a:rpush"),
        ("LPUSHX a 0", "a:lpush"),
        ("LPOP a 0", ""),
        ("LSET a 0 9", "a:lset"),
        ("LINSERT a BEFORE none 8", ""),
        ("LINSERT a BEFORE 9 8", "a:linsert"),
        ("LREM a 0 none", ""),
        ("LREM a 0 8", "a:lrem"),
        ("LTRIM a 0 -1", "a:ltrim"),
        ("SORT a LIMIT 0 1 STORE b", "b:sortstore"),
        ("RPOPLPUSH b b", "b:lpush b:rpop"),
        ("LMOVE b a LEFT RIGHT", "a:rpush b:lpop b:del"),
        ("BRPOP a 0", "a:rpop"),
        ("LMPOP 1 a LEFT COUNT 9", "a:lpop a:del"),
        ("LPUSH a 1", "a:lpush"),
        ("SORT none STORE a", "a:del"),
    ] {
        c.ok(command);
        for expected in events.split_whitespace() {
            let message = listener.read().texts();
            let key = message[2].trim_start_matches("__keyspace@0__:");
            assert_eq!(format!("{key}:{}", message[3]), expected, "{command}");
        }
    }
}

#[test]
fn huge_elements_sit_among_small_ones() {
    let server = Server::start();
    let mut c = server.client();
    let huge = vec![b'h'; 5 << 20];
    c.check(cmd!["RPUSH", "l", "a", &huge[..], "b"], "3");
    c.check(cmd!["LINSERT", "l", "BEFORE", &huge[..], "c"], "4");
    c.check(cmd!["LSET", "l", -1, &huge[..]], "+OK");
    c.check(cmd!["LPOS", "l", &huge[..], "COUNT", 0], "[2, 3]");
    assert!(c.run("RPOPLPUSH l l").bytes() == huge);
    c.check(cmd!["LREM", "l", 0, &huge[..]], "2");
    c.check("LRANGE l 0 -1", "['a', 'c']");
}

#[test]
fn sort_does_not_see_expired_keys_or_fields() {
    let server = Server::start();
    let mut c = server.client();
    c.pipeline([
        "RPUSH l a",
        "SET s:a text EX 100",
        "HSET h:a f v g w",
        "HEXPIRE h:a 100 FIELDS 1 f",
    ]);
    let sort = "SORT l BY nosort GET s:* GET h:*->f GET h:*->g";
    c.check(sort, "['text', 'v', 'w']");
    c.advance_clock(100_001);
    c.check(sort, "[nil, nil, 'w']");
}

#[test]
fn sort_refuses_patterns_that_name_too_much() {
    let server = Server::start();
    let mut c = server.client();
    c.pipeline(["RPUSH l a a a a a", "SETBIT thin:a 4294967295 1"]);
    for options in ["BY nosort GET thin:*", "BY nosort GET thin:* STORE l", "BY thin:* ALPHA"] {
        let error = "-ERR the values that SORT's patterns name would exceed 2 GB";
        c.check(format!("SORT l {options}").as_str(), error);
    }
    c.check("LLEN l", "5");
}

#[test]
fn sort_weighs_long_strings_without_inflating_thin_ones() {
    let server = Server::start();
    let mut c = server.client();
    let long_two = format!("{}2", "0".repeat(40_000));
    c.ok(cmd!["SET", "w:a", &long_two[..]]);
    c.pipeline(["RPUSH l a b c", "SET w:b 3", "SET w:c 1"]);
    c.check("SORT l BY w:*", "['c', 'a', 'b']");
    c.ok("SETRANGE w:a 536870911 2");
    c.check("SORT l BY w:*", "-ERR One or more scores can't be converted into double");
    assert!(server.peak_resident_bytes() < 128 << 20);
}

#[test]
fn sort_orders_text_by_all_its_bytes() {
    let server = Server::start();
    let mut c = server.client();
    let rng = &mut fastrand::Rng::with_seed(1);
    let mut random_text = || {
        let tail = (0..rng.usize(..14)).map(|_| [0, 0, 0, 0xff][rng.usize(..4)]);
        b"user:".iter().copied().chain(tail).collect::<Vec<u8>>()
    };
    let mut texts: Vec<_> = (0..500).map(|_| random_text()).collect();
    c.pipeline(texts.iter().map(|text| cmd!["RPUSH", "l", &text[..]]));
    texts.sort();
    let sorted = c.run("SORT l ALPHA");
    assert!(sorted.items().iter().map(|item| item.bytes()).eq(&texts));
    let page = c.run("SORT l ALPHA DESC LIMIT 100 50");
    assert!(page.items().iter().map(|item| item.bytes()).eq(texts.iter().rev().skip(100).take(50)));
}

/// Redis keeps only the low 32 bits of the index, and overwrites the element they point at.
#[test]
fn lset_refuses_an_index_past_32_bits() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("RPUSH l a b");
    for index in [1 << 32, i64::MAX, i64::MIN] {
        c.check(cmd!["LSET", "l", index, "x"], "-ERR index out of range");
    }
    c.check("LRANGE l 0 -1", "['a', 'b']");
}
