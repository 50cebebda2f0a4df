//! Commands of one kind in a pipeline share their checks and their timing, and nobody can tell.

use crate::support::{Server, cmd};

#[test]
fn every_call_of_a_streak_is_counted() {
    let server = Server::start();
    let mut client = server.client();
    client.ok("RPUSH list a");
    let replies = client.pipeline((0..200).map(|i| match i {
        50 => cmd!["INCR", "list"],
        60 => cmd!["INCR"],
        _ => cmd!["INCR", "n"],
    }));
    assert!(replies[50].is_error() && replies[60].is_error() && replies[199].int() == 198);
    let stats = client.ok("INFO commandstats").text();
    let line = stats.lines().find(|line| line.starts_with("cmdstat_incr:calls=199,")).unwrap();
    assert!(line.ends_with("rejected_calls=1,failed_calls=1"), "{line}");
    assert_eq!(client.ok("LATENCY HISTOGRAM incr")[1].field("calls").int(), 199);
}

#[test]
fn a_change_of_rules_holds_from_the_next_request_in_the_pipeline() {
    for (change, said) in [
        ("ACL SETUSER default -incr", "NOPERM"),
        ("CONFIG SET maxmemory 1", "OOM"),
        ("CONFIG SET min-replicas-to-write 1", "NOREPLICAS"),
        ("SUBSCRIBE news", "Can't execute"),
        ("MULTI", "QUEUED"),
    ] {
        let server = Server::start();
        let replies = server.client().pipeline(["INCR n", "INCR n", change, "INCR n"]);
        assert_eq!(replies[1].int(), 2);
        assert!(replies[3].to_string().contains(said), "{change}: {}", replies[3]);
    }
}

#[test]
fn a_waiter_is_served_between_two_pushes() {
    let server = Server::start();
    let (mut waiter, mut pusher) = (server.client(), server.client());
    waiter.send("BLPOP jobs 0");
    pusher.wait_for_blocked(1);
    let lengths = pusher.pipeline(["LPUSH jobs a", "LPUSH jobs b", "LPUSH jobs c"]);
    assert_eq!(lengths.iter().map(|reply| reply.int()).collect::<Vec<_>>(), [1, 1, 2]);
    assert_eq!(waiter.read().texts(), ["jobs", "a"]);
}
