//! Saving the dump.

use super::*;
use crate::support::wait_until;

const BY_RULE: &str = "--save '3600 1 60 3'";

/// Changes every kind of value in place, and the keys around them.
fn churn(client: &mut Client, round: usize) {
    let mut lines = Vec::new();
    for i in (round..3000).step_by(23) {
        lines.push(match i % 5 {
            0 => format!("APPEND key{i} !"),
            1 => format!("DEL key{i}"),
            2 => format!("RENAME key{i} key{}", i + 1),
            3 => format!("PEXPIRE key{i} 1"),
            _ => format!("MOVE key{i} 2"),
        });
        lines.extend([
            format!("SETBIT bitmap {} 1", i * 997),
            format!("GEOADD places {} 10 member{i}", round % 90),
            format!("HSET hash field{i} {round}"),
            format!("LSET list {i} {round}"),
            format!("SREM set member{i}"),
            format!("XADD stream * round {round}"),
            format!("BF.ADD filter {i}"),
            format!("PFADD visitors {i}"),
        ]);
    }
    client.pipeline(lines);
}

#[test]
fn a_snapshot_is_of_one_moment_whatever_happens_during_its_walk() {
    let mut server = Server::start();
    let mut client = server.client();
    for db in [1, 3, 0] {
        client.ok(cmd!["SELECT", db]);
        fill(&mut client, "key", 3000);
    }
    let members = || (0..3000).map(|i| format!("member{i}"));
    client.pipeline(members().map(|member| format!("SADD set {member}")));
    client.pipeline(members().map(|member| format!("RPUSH list {member}")));
    client.pipeline(members().map(|member| format!("GEOADD places 1 2 {member}")));
    client.pipeline(members().map(|member| format!("HSET hash {member} 1")));
    client.pipeline([
        "SETRANGE bitmap 300000 x",
        "EXPIRE key9 1000",
        "XADD stream * a b",
        "BF.ADD filter a",
    ]);
    let before = digest(&mut client);

    client.ok("DEBUG SNAPSHOT-STEPS 0");
    client.check("BGSAVE", "+Background saving started");
    client.check("BGSAVE", "-ERR Background save already in progress");
    client.check("SAVE", "-ERR Background save already in progress");
    for round in 0..8 {
        client.ok("DEBUG SNAPSHOT-STEPS 8");
        churn(&mut client, round);
        match round {
            1 => fill(&mut client, "new", 20_000),
            2 => client.advance_clock(2_000_000),
            3 => _ = client.pipeline(["SELECT 1", "FLUSHDB", "SET key1 new", "SELECT 0"]),
            4 => _ = client.ok("SWAPDB 0 3"),
            6 => _ = client.ok("FLUSHALL"),
            _ => {}
        }
    }
    assert_eq!(client.info("rdb_bgsave_in_progress"), "1");
    client.run_and_settle("DEBUG SNAPSHOT-STEPS -1");
    server.restart();
    assert_eq!(digest(&mut server.client()), before);
}

#[test]
fn a_save_waits_for_the_end_of_its_transaction() {
    let mut server = Server::start();
    let mut client = server.client();
    let replies = client.pipeline(["MULTI", "INCR a", "BGSAVE", "INCR a", "EXEC"]);
    assert_eq!(replies[4].items()[1].text(), "Background saving scheduled");
    client.settle();
    assert_survives_kill(&mut server);
}

#[test]
fn a_rule_saves_once_both_its_time_and_its_writes_are_reached() {
    let mut server = Server::with(BY_RULE);
    let mut client = server.client();
    let started = client.ok("LASTSAVE").int();
    client.pipeline(["INCR a", "INCR a", "DEBUG ADVANCE-CLOCK 61000"]);
    client.settle();
    assert_eq!(client.info("rdb_changes_since_last_save"), "2");
    client.run_and_settle("INCR a");
    assert_eq!(client.info("rdb_changes_since_last_save"), "0");
    assert!(client.ok("LASTSAVE").int() > started + 60);
    client.pipeline(["INCR a"; 5]);
    client.settle();
    server.restart();
    server.client().check("INCR a", "4");
}

#[test]
fn a_stop_saves_as_the_rules_and_its_options_say() {
    for (flags, command, is_saved) in [
        (BY_RULE, "SHUTDOWN", true),
        (BY_RULE, "SHUTDOWN NOSAVE NOW", false),
        ("", "SHUTDOWN", false),
        ("", "SHUTDOWN SAVE", true),
    ] {
        let mut server = Server::with(flags);
        server.client().pipeline(["SET a 1", "DEBUG SNAPSHOT-STEPS 0", "BGSAVE", "SET b 1"]);
        shut_down(&mut server, command);
        assert!(!server.dir().join("dump.rdb.tmp").exists());
        server.restart();
        assert_eq!(server.client().ok("DBSIZE").int(), if is_saved { 2 } else { 0 }, "{command}");
    }
    let mut server = Server::with(BY_RULE);
    let mut client = server.client();
    client.check("SHUTDOWN SAVE NOSAVE", "-ERR syntax error");
    client.check("SHUTDOWN ABORT NOW", "-ERR syntax error");
    client.check("SHUTDOWN ABORT", "-ERR No shutdown in progress.");
    client.ok("SET a 1");
    server.signal("TERM");
    assert!(server.wait_for_exit().success());
    server.restart();
    server.client().check("DBSIZE", "1");
}

#[test]
fn with_save_rules_flushall_empties_the_dump_too() {
    let mut server = Server::with(BY_RULE);
    let mut client = server.client();
    client.pipeline(["SET a 1", "SAVE", "DEBUG SNAPSHOT-STEPS 0", "BGSAVE", "FLUSHALL"]);
    assert_eq!(client.info("rdb_changes_since_last_save"), "0");
    client.run_and_settle("DEBUG SNAPSHOT-STEPS -1");
    assert_survives_kill(&mut server);
    server.client().pipeline(["FLUSHALL", "SET b 1", "SAVE"]);
    assert_survives_kill(&mut server);
}

#[test]
fn a_reload_keeps_the_data_and_without_a_save_goes_back_to_the_dump() {
    let mut server = Server::with(LOGGING);
    let mut client = server.client();
    churn(&mut client, 0);
    client.pipeline(["SET marker 1", "HEXPIRE hash 1000 FIELDS 1 field0"]);
    client.advance_clock(10);
    let before = digest(&mut client);
    client.ok("DEBUG RELOAD");
    assert_eq!(digest(&mut client), before);
    client.ok("INCR marker");
    client.run_and_settle("DEBUG RELOAD NOSAVE");
    assert_eq!(digest(&mut client), before);
    client.ok("INCR marker");
    assert_survives_kill(&mut server);

    fs::write(dump(&server), "REDIS0011\0").unwrap();
    let mut client = server.client();
    assert_has(&client.run("DEBUG RELOAD NOSAVE").text(), &["ERR cannot load", "ends too soon"]);
    client.check("INCR marker", "3");
}

#[test]
fn a_thin_bitmap_is_never_inflated_and_compression_can_be_turned_off() {
    let mut server = Server::start();
    server.client().pipeline(["SETBIT wide 800000000 1", "SAVE"]);
    assert!(fs::metadata(dump(&server)).unwrap().len() < 100_000_000 / 80);
    assert_survives_kill(&mut server);
    assert!(server.client().info("used_memory_peak").parse::<u64>().unwrap() < 10 << 20);
    server.client().pipeline([
        "DEL wide",
        "SETBIT narrow 800000 1",
        "CONFIG SET rdbcompression no",
        "SAVE",
    ]);
    assert!(fs::metadata(dump(&server)).unwrap().len() > 100_000);
}

#[test]
fn the_dump_goes_where_the_settings_say_at_the_time() {
    let server = Server::with("--enable-protected-configs yes");
    let (mut client, other) = (server.client(), tempfile::tempdir().unwrap());
    client.ok("SAVE");
    client.ok(cmd!["CONFIG", "SET", "dir", other.path().to_str().unwrap(), "dbfilename", "b.rdb"]);
    client.ok("BGSAVE");
    wait_until("the dump is there", || other.path().join("b.rdb").exists());
}

#[test]
fn changes_are_counted_by_the_element_as_in_redis() {
    let server = Server::start();
    let (mut client, mut total) = (server.client(), 0);
    for (command, changes) in [
        ("SET a 1 EX 100", 1),
        ("MSET b 1 c 1", 2),
        ("SET a 1 NX", 0),
        ("RENAME a z", 1),
        ("SADD set 1 2 3 3 4", 4),
        ("SREM set 1 2 9", 2),
        ("SPOP set 5", 2),
        ("RPUSH list 1 2 3 4 5 6", 6),
        ("LTRIM list 1 -2", 2),
        ("LMOVE list other LEFT LEFT", 1),
        ("LPOP list 9", 3),
        ("HSET hash a 1 b 2", 2),
        ("HDEL hash a b", 2),
        ("ZADD zset 1 a 2 b 3 c 4 d", 4),
        ("ZADD zset 1 a 5 b", 1),
        ("ZPOPMIN zset 2", 2),
        ("ZREMRANGEBYRANK zset 0 -1", 2),
        ("DEL b missing", 1),
        ("FLUSHDB", 3),
    ] {
        client.ok(command);
        total += changes;
        assert_eq!(client.info("rdb_changes_since_last_save"), total.to_string(), "{command}");
    }
}

#[test]
fn eviction_during_a_snapshot_takes_no_more_than_it_must_and_none_from_the_snapshot() {
    let mut server = Server::with("--maxmemory-policy allkeys-random");
    let mut client = server.client();
    (0..400).for_each(|i| _ = client.ok(cmd!["SET", i, [b'v'; 50_000]]));
    fill(&mut client, "key", 400);
    let (before, used) =
        (digest(&mut client), client.info("used_memory").parse::<usize>().unwrap());
    client.pipeline(["DEBUG SNAPSHOT-STEPS 0", "BGSAVE"]);
    client.ok(cmd!["CONFIG", "SET", "maxmemory", used * 9 / 10]);
    wait_until("keys are evicted", || client.info("evicted_keys") != "0");
    client.run_and_settle("DEBUG SNAPSHOT-STEPS -1");
    assert!(client.ok("DBSIZE").int() > 600);
    server.restart();
    assert_eq!(digest(&mut server.client()), before);
}
