//! `kill -9` at random moments.

use std::thread;
use std::time::Duration;

use super::*;
use crate::support::wait_until;

/// Sends numbered transactions until the server is gone, and returns the last one acknowledged.
fn write_until_killed(mut client: Client, mut acknowledged: i64) -> i64 {
    use std::io::Write;
    loop {
        let mut batch = Vec::new();
        for number in acknowledged + 1..=acknowledged + 4 {
            let writes = [
                cmd!["MULTI"],
                cmd!["SETBIT", "bits", number * 1000, 1],
                cmd!["SET", format!("key:{}", number % 500), number],
                cmd!["INCR", "count"],
                cmd!["EXEC"],
            ];
            writes.iter().for_each(|command| command.encode(&mut batch));
        }
        if client.socket().write_all(&batch).is_err() {
            return acknowledged;
        }
        for _ in 0..4 * 5 {
            let Ok(reply) = client.try_read() else { return acknowledged };
            assert!(!reply.is_error(), "{reply}");
            acknowledged = reply.as_items().map_or(acknowledged, |replies| replies[2].int());
        }
    }
}

#[test]
fn a_hundred_kills_lose_no_acknowledged_write_and_split_no_transaction() {
    let mut rng = fastrand::Rng::with_seed(5);
    let mut server = Server::with("--appendonly yes --auto-aof-rewrite-min-size 20kb");
    server.client().ok("SET count 0");
    let (mut count, mut during_rewrites) = (0, 0);
    for round in 0..100 {
        let (writer, mut control) = (server.client(), server.client());
        let writing = thread::spawn(move || write_until_killed(writer, count));
        thread::sleep(Duration::from_micros(rng.u64(..8000)));
        match round % 10 {
            0 => {
                control.pipeline(["DEBUG SNAPSHOT-STEPS 0", "BGREWRITEAOF"]);
                wait_until("the rewrite starts", || log_files(&server).len() > 2);
            }
            1..5 => _ = control.run("BGREWRITEAOF"),
            5 => _ = control.run("BGSAVE"),
            _ => {}
        }
        thread::sleep(Duration::from_micros(rng.u64(..8000)));
        server.kill();
        let acknowledged = writing.join().unwrap();
        during_rewrites += usize::from(log_files(&server).len() > 2);

        server.restart();
        let mut client = server.client();
        count = client.ok("GET count").text().parse().unwrap();
        assert!(count >= acknowledged, "round {round}: {count} of {acknowledged} survived");
        client.check("BITCOUNT bits", &count.to_string());
        if count > 0 {
            assert_eq!(client.ok(format!("GET key:{}", count % 500)).text(), count.to_string());
        }
    }
    assert!(during_rewrites >= 5 && count > 100, "{during_rewrites} rewrites, {count} writes");
}
