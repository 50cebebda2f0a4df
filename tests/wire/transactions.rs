//! WATCH, between clients and over time.

use crate::support::{Client, Server};

/// Whether a transaction runs.
fn commits(c: &mut Client) -> bool {
    !c.pipeline(["MULTI", "PING", "EXEC"])[2].is_nil()
}

#[test]
fn only_a_real_change_stops_a_watcher() {
    let server = Server::start();
    let (mut c, mut other) = (server.client(), server.client());
    for (setup, change, stops) in [
        ("SET k 1", "SET k 1", true),
        ("SET k 1", "EXPIRE k 100", true),
        ("SET k 1", "RENAME k j", true),
        ("SET j 1", "COPY j k", true),
        ("SET k 1", "MOVE k 1", true),
        ("SET k 1", "FLUSHALL", true),
        ("SET k 1", "SWAPDB 0 1", true),
        ("SET k 1 EX 10", "DEBUG ADVANCE-CLOCK 11000", true),
        ("SADD k a", "SPOP k", true),
        ("SET j 1", "FLUSHALL", false),
        ("SET j 1", "SWAPDB 0 1", false),
        ("SET j 1", "DEL k", false),
        ("SET j 1", "ZADD k XX 1 a", false),
        ("SET k 1", "SETNX k 2", false),
        ("SET k 1", "LPUSH k wrong", false),
        ("SADD k a", "SADD k a", false),
        ("SETBIT k 3 1", "SETBIT k 3 1", false),
        ("PFADD k a", "PFADD k a", false),
    ] {
        c.pipeline(["FLUSHALL", setup, "WATCH k k"]);
        other.run(change);
        assert_eq!(commits(&mut c), !stops, "{setup}, then {change}");
    }
}

#[test]
fn a_key_that_had_expired_before_it_was_watched_changes_nothing() {
    let server = Server::start();
    let mut c = server.client();
    c.pipeline([
        "DEBUG SET-ACTIVE-EXPIRE 0",
        "SET k v EX 1",
        "DEBUG ADVANCE-CLOCK 2000",
        "WATCH k",
        "DEL k",
    ]);
    assert!(commits(&mut c));
}

#[test]
fn watches_end_with_the_transaction_or_the_connection() {
    let server = Server::start();
    let mut c = server.client();
    for ending in [&["UNWATCH"][..], &["MULTI", "DISCARD"], &["MULTI", "EXEC"], &["RESET"]] {
        c.ok("WATCH k");
        c.pipeline(ending.iter().copied());
        c.ok("INCR k");
        assert!(commits(&mut c), "{ending:?}");
    }
    let mut leaver = server.client();
    leaver.pipeline(["WATCH k", "MULTI", "SET k lost", "QUIT"]);
    assert!(leaver.is_closed());
    assert_eq!(c.info("total_watched_keys"), "0");
    c.check("GET k", "'4'");
}

#[test]
fn time_stands_still_inside_a_transaction() {
    let server = Server::start();
    let replies =
        server.client().pipeline(["MULTI", "SET k v PX 1", "DEBUG SLEEP 0.005", "GET k", "EXEC"]);
    assert_eq!(replies[4].to_string(), "[+OK, +OK, 'v']");
}

#[test]
fn a_queue_of_empty_words_counts_against_the_input_limit() {
    let server = Server::with("--client-query-buffer-limit 1mb");
    let mut c = server.client();
    let push = format!("RPUSH list{}", " ''".repeat(20_000));
    c.ok("MULTI");
    let queued = (0..20).take_while(|_| c.try_run(&push[..]).is_ok()).count();
    assert_eq!(queued, 6);
    assert_eq!(server.client().info("client_query_buffer_limit_disconnections"), "1");
}
