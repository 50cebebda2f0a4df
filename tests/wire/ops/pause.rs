//! CLIENT PAUSE.

use super::count;
use crate::support::{Client, Server, wait_until};

fn paused_for_writes() -> (Server, Client) {
    let server = Server::start();
    let mut admin = server.client();
    admin.ok("CLIENT PAUSE 600000 WRITE");
    (server, admin)
}

#[test]
fn writes_wait_in_order_while_reads_go_on() {
    let (server, mut admin) = paused_for_writes();
    let mut writers = [(); 3].map(|()| server.client());
    for (turn, writer) in writers.iter_mut().enumerate() {
        writer.send_raw(format!("RPUSH list {turn}\r\nPING\r\n").as_bytes());
        admin.wait_for_blocked(turn + 1);
    }
    admin.check("LLEN list", "0");
    assert_eq!(admin.info("paused_actions"), "write");
    admin.ok("CLIENT UNPAUSE");
    for (turn, writer) in writers.iter_mut().enumerate() {
        assert_eq!((writer.read().int(), writer.read().text()), (turn as i64 + 1, "PONG".into()));
    }
}

#[test]
fn whatever_may_reach_a_replica_counts_as_a_write() {
    let (server, mut admin) = paused_for_writes();
    admin.check("EVAL_RO 'return 1' 0", "1");
    admin.check("EVAL '#!lua flags=no-writes\\x0areturn 1' 0", "1");
    assert_eq!(admin.pipeline(["MULTI", "GET k", "EXEC"])[2].to_string(), "[nil]");
    let held = ["PUBLISH news a", "PFCOUNT k", "EVAL 'return 1' 0", "FLUSHALL"].map(|command| {
        let mut client = server.client();
        client.send(command);
        client
    });
    admin.wait_for_blocked(held.len());
    drop(held);
    admin.wait_for_blocked(0);
}

#[test]
fn a_transaction_queued_before_the_pause_waits_whole() {
    let server = Server::start();
    let (mut admin, mut writer) = (server.client(), server.client());
    writer.pipeline(["MULTI", "GET n", "INCR n"]);
    admin.ok("CLIENT PAUSE 600000 WRITE");
    writer.send("EXEC");
    admin.wait_for_blocked(1);
    admin.advance_clock(600_001);
    assert_eq!(writer.read().to_string(), "[nil, 1]");
}

#[test]
fn keys_neither_expire_nor_are_evicted_meanwhile() {
    let server = Server::with("--maxmemory-policy allkeys-lru");
    let mut c = server.client();
    c.pipeline(["SET brief v EX 100", "SET lasting v", "CLIENT PAUSE 600000 WRITE"]);
    c.advance_clock(200_000);
    c.ok("CONFIG SET maxmemory 1");
    c.check("GET brief", "nil");
    c.check("DBSIZE", "2");
    c.pipeline(["CONFIG SET maxmemory 0", "CLIENT UNPAUSE"]);
    wait_until("the key expires", || count(&mut c, "expired_keys") == 1);
    c.check("GET lasting", "'v'");
}

#[test]
fn a_pause_of_everything_holds_reads_and_ends_by_itself() {
    let server = Server::start();
    let mut c = server.client();
    let replies = c.pipeline(["TIME", "CLIENT PAUSE 50", "TIME"]);
    let [before, after] = [&replies[0], &replies[2]]
        .map(|time| time.items()[0].float() * 1e3 + time.items()[1].float() / 1e3);
    assert!(after - before >= 45.0, "only {} ms passed", after - before);
}
