//! What happens at `maxmemory`.

use crate::support::{Client, Reply, Server, cmd, wait_until};

const ROOM: usize = 1 << 20;

/// A server with a megabyte to spare, and its limit.
fn limited(policy: &str) -> (Server, Client, usize) {
    let server = Server::with(&format!("--maxmemory-policy {policy}"));
    let mut c = server.client();
    let limit = c.info("used_memory").parse::<usize>().unwrap() + ROOM;
    c.ok(cmd!["CONFIG", "SET", "maxmemory", limit]);
    (server, c, limit)
}

/// Writes keys of about a kilobyte, a few at a time so that buffers stay small.
fn write(c: &mut Client, prefix: &str, count: usize, options: &str) -> Vec<Reply> {
    let sets: Vec<_> =
        (0..count).map(|i| format!("SET {prefix}{i} x\\{{1000}} {options}")).collect();
    sets.chunks(10).flat_map(|sets| c.pipeline(sets.iter().map(String::as_str))).collect()
}

fn count(c: &mut Client, prefix: &str) -> usize {
    c.run(format!("KEYS {prefix}*")).items().len()
}

#[test]
fn a_limit_that_no_flush_can_meet_holds_while_the_flush_is_freed() {
    let server = Server::start();
    let mut c = server.client();
    c.ok(cmd!["EVAL", "for i = 1, 20000 do redis.call('sadd', i, 'x') end", 0]);
    let replies = c.pipeline(["FLUSHALL ASYNC", "CONFIG SET maxmemory 1", "SET k v"]);
    assert!(replies[2].to_string().contains("OOM"), "{}", replies[2]);
}

#[test]
fn with_nothing_to_evict_writes_fail_and_the_rest_works() {
    for policy in ["noeviction", "volatile-lru"] {
        let (_server, mut c, limit) = limited(policy);
        assert!(write(&mut c, "k", 1200, "")[1199].text().starts_with("OOM"));
        c.ok(cmd!["CONFIG", "SET", "maxmemory", limit - ROOM / 2]);
        c.check("STRLEN k0", "1000");
        c.check("DEL k0", "1");
        let replies = c.pipeline(["MULTI", "SET a b", "EXEC"]);
        assert!(replies[1].text().starts_with("OOM") && replies[2].text().starts_with("EXECABORT"));
        assert_eq!(c.info("evicted_keys"), "0");
    }
}

#[test]
fn every_policy_stays_under_the_limit() {
    for scope in ["allkeys", "volatile"] {
        for victim in ["lru", "lfu", "random"] {
            let (_server, mut c, limit) = limited(&format!("{scope}-{victim}"));
            write(&mut c, "lasting", 200, "");
            assert!(write(&mut c, "k", 3000, "EX 1000").iter().all(|reply| reply.text() == "OK"));
            assert!(c.info("used_memory").parse::<usize>().unwrap() < limit + ROOM / 20);
            assert!(c.run("DBSIZE").int() > 700);
            assert_eq!(count(&mut c, "lasting") == 200, scope == "volatile", "{scope}-{victim}");
        }
    }
}

#[test]
fn the_keys_that_a_policy_values_survive() {
    for policy in ["allkeys-lru", "allkeys-lfu", "volatile-ttl"] {
        let (_server, mut c, _) = limited(policy);
        write(&mut c, "dear", 100, "EX 9000");
        for round in 0..20 {
            write(&mut c, &format!("k{round}:"), 100, "EX 1000");
            c.advance_clock(200);
            c.pipeline((0..100).map(|i| format!("STRLEN dear{i}")));
        }
        assert!(count(&mut c, "dear") >= 97, "{policy}");
    }
}

#[test]
fn under_lfu_a_key_that_returns_after_eviction_starts_ahead() {
    let server = Server::with("--maxmemory-policy allkeys-lfu --lfu-decay-time 0");
    let mut c = server.client();
    c.pipeline(["SET k v", "CONFIG SET maxmemory 1", "PING", "CONFIG SET maxmemory 0"]);
    c.check("DBSIZE", "0");
    c.ok("SET k v");
    c.check("OBJECT FREQ k", "6");
}

#[test]
fn a_lowered_limit_is_reached_without_further_commands() {
    let (_server, mut c, limit) = limited("allkeys-random");
    write(&mut c, "k", 800, "");
    c.ok(cmd!["CONFIG", "SET", "maxmemory", limit - ROOM / 2]);
    wait_until("keys are evicted", || c.run("DBSIZE").int() < 520);
}
