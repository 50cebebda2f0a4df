//! Stopping a primary whose replica is behind.

use super::distant_replica_of;
use crate::support::{Relay, Server, cmd, wait_until};

const NOT_STOPPED: &str = "-ERR Errors trying to SHUTDOWN. Check logs.";

/// A primary, and a replica that lacks its key `a` until the link is opened.
fn pair() -> (Server, Server, Relay) {
    let primary = Server::with("--shutdown-timeout 1000");
    let (replica, relay) = distant_replica_of(&primary, "");
    relay.stall_after(0);
    primary.client().ok("SET a 1");
    (primary, replica, relay)
}

#[test]
fn writes_are_held_until_the_replica_has_them_all() {
    for by_signal in [false, true] {
        let (mut primary, replica, relay) = pair();
        let [mut client, mut stopper, mut writer] = [(); 3].map(|()| primary.client());
        if by_signal {
            primary.signal("TERM")
        } else {
            stopper.send("SHUTDOWN")
        }
        wait_until("the stop has begun", || client.info("paused_actions") == "write");
        let left_ms: u64 = client.info("shutdown_in_milliseconds").parse().unwrap();
        assert!((900_000..=1_000_000).contains(&left_ms), "{left_ms}");
        client.ok("CLIENT UNPAUSE");
        writer.send("SET b 2");
        assert!(writer.is_silent());
        client.check("GET a", "'1'");
        relay.open(primary.port());
        assert!(primary.wait_for_exit().success());
        assert!(stopper.is_closed() && writer.is_closed());
        replica.client().check("KEYS *", "['a']");
    }
}

#[test]
fn the_wait_ends_at_the_timeout_or_when_told_to() {
    for ending in ["DEBUG ADVANCE-CLOCK 1000000", "SHUTDOWN NOW", "CLIENT KILL TYPE REPLICA"] {
        let (mut primary, _replica, _relay) = pair();
        let (mut client, mut stopper) = (primary.client(), primary.client());
        stopper.send("SHUTDOWN");
        client.wait_for_blocked(1);
        client.send(ending);
        assert!(primary.wait_for_exit().success(), "{ending}");
    }
    let (mut primary, _replica, _relay) = pair();
    primary.client().ok("CONFIG SET shutdown-timeout 0");
    primary.signal("TERM");
    assert!(primary.wait_for_exit().success());
}

#[test]
fn abort_answers_every_caller_and_lets_writes_go_on() {
    let (primary, _replica, _relay) = pair();
    let [mut client, mut first, mut second, mut writer] = [(); 4].map(|()| primary.client());
    first.send("SHUTDOWN");
    first.send("GET a");
    second.send("SHUTDOWN NOSAVE");
    client.wait_for_blocked(2);
    writer.send("INCR a");
    client.wait_for_blocked(3);
    client.check("SHUTDOWN ABORT", "+OK");
    assert_eq!([first.read(), second.read(), writer.read()], [NOT_STOPPED, NOT_STOPPED, "2"]);
    assert_eq!(first.read(), "'1'");
    client.check("SHUTDOWN ABORT", "-ERR No shutdown in progress.");
}

#[test]
fn a_save_that_fails_after_the_wait_calls_the_stop_off() {
    let (primary, _replica, relay) = pair();
    let (mut client, mut stopper) = (primary.client(), primary.client());
    client.ok("CONFIG SET stop-writes-on-bgsave-error no");
    client.ok("DEBUG FAIL-DISK RENAME");
    stopper.send("SHUTDOWN SAVE");
    client.wait_for_blocked(1);
    relay.open(primary.port());
    assert_eq!(stopper.read(), NOT_STOPPED);
    stopper.check("INCR a", "2");
}

#[test]
fn a_later_stop_keeps_the_options_that_it_does_not_change() {
    for (rules, first, second, is_saved) in [
        ("", "SHUTDOWN SAVE", "SHUTDOWN NOW", true),
        ("", "SHUTDOWN", "SHUTDOWN SAVE", true),
        ("1000 1", "SHUTDOWN NOSAVE", "SHUTDOWN NOW", false),
        ("1000 1", "SHUTDOWN SAVE", "SHUTDOWN NOSAVE", false),
    ] {
        let (mut primary, _replica, relay) = pair();
        let [mut client, mut earlier, mut later] = [(); 3].map(|()| primary.client());
        client.ok(cmd!["CONFIG", "SET", "save", rules]);
        earlier.send(first);
        client.wait_for_blocked(1);
        later.send(second);
        if !second.ends_with("NOW") {
            client.wait_for_blocked(2);
            relay.open(primary.port());
        }
        assert!(primary.wait_for_exit().success());
        assert_eq!(primary.dir().join("dump.rdb").exists(), is_saved, "{first}, then {second}");
    }
}

#[test]
fn a_stop_that_is_refused_leaves_the_waiting_one_as_it_was() {
    let (mut primary, _replica, relay) = pair();
    let (mut client, mut stopper) = (primary.client(), primary.client());
    client.ok("DEBUG FAIL-DISK RENAME");
    stopper.send("SHUTDOWN NOSAVE");
    client.wait_for_blocked(1);
    client.check("SHUTDOWN SAVE NOW", NOT_STOPPED);
    relay.open(primary.port());
    assert!(primary.wait_for_exit().success());
}
