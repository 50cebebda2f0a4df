//! Messages between clients, and keyspace notifications.

use crate::support::{Client, Protocol, Server, cmd};

fn next(c: &mut Client) -> String {
    c.read().to_string()
}

#[test]
fn each_subscription_gets_the_message_in_its_own_protocol() {
    let server = Server::start();
    let (mut old, mut new, mut c) =
        (server.client(), server.client_in(Protocol::Resp3), server.client());
    old.check("SUBSCRIBE news", "['subscribe', 'news', 1]");
    old.check("PSUBSCRIBE n*", "['psubscribe', 'n*', 2]");
    new.check("SUBSCRIBE news", ">['subscribe', 'news', 1]");
    new.check("SSUBSCRIBE news", ">['ssubscribe', 'news', 1]");
    c.check("PUBLISH news a", "3");
    c.check("SPUBLISH news b", "1");
    assert_eq!(
        [next(&mut old), next(&mut old)],
        ["['message', 'news', 'a']", "['pmessage', 'n*', 'news', 'a']"]
    );
    assert_eq!(
        [next(&mut new), next(&mut new)],
        [">['message', 'news', 'a']", ">['smessage', 'news', 'b']"]
    );
    c.check("PUBSUB NUMSUB news none", "['news', 2, 'none', 0]");
    old.ok("QUIT");
    assert!(old.is_closed());
    c.check("PUBLISH news c", "1");
}

#[test]
fn a_message_never_lands_inside_a_reply() {
    let server = Server::start();
    let mut c = server.client_in(Protocol::Resp3);
    c.ok("SUBSCRIBE news");
    assert_eq!(
        c.pipeline(["MULTI", "PUBLISH news a", "PING", "EXEC"])[3].to_string(),
        "[1, +PONG]"
    );
    assert_eq!(next(&mut c), ">['message', 'news', 'a']");
}

#[test]
fn a_subscriber_that_does_not_read_is_cut_off() {
    let server = Server::with("--client-output-buffer-limit pubsub 1mb 0 0");
    let (mut deaf, mut c) = (server.client(), server.client());
    deaf.ok("SUBSCRIBE news");
    let mut published =
        (0..1000).map(|_| c.run(cmd!["PUBLISH", "news", "x".repeat(100_000)]).int());
    assert!(published.any(|listeners| listeners == 0));
    assert_eq!(c.info("client_output_buffer_limit_disconnections"), "1");
}

#[test]
fn writes_and_expiry_are_announced() {
    let server = Server::with("--notify-keyspace-events EAnm");
    let (mut listener, mut c) = (server.client(), server.client());
    listener.ok("PSUBSCRIBE __keyevent@0__:*");
    for (command, events) in [
        ("SET a 1 EX 10", "new a, set a, expire a"),
        ("RENAME a b", "rename_from a, new b, rename_to b"),
        ("GET nothing", "keymiss nothing"),
        ("SADD s x", "new s, sadd s"),
        ("SADD s x", ""),
        ("SREM s x", "srem s, del s"),
        ("DEBUG ADVANCE-CLOCK 11000", "expired b"),
    ] {
        c.ok(command);
        for event in events.split_terminator(", ") {
            let message = listener.read().texts();
            assert_eq!(format!("{} {}", message[2], message[3]), format!("__keyevent@0__:{event}"));
        }
    }
    assert!(listener.is_silent());
}

#[test]
fn a_script_that_floods_its_own_caller_has_it_cut_off() {
    let server = Server::start();
    let (mut caller, mut other) = (server.client(), server.client());
    caller.ok("HELLO 3");
    caller.ok("SUBSCRIBE news");
    let flood = "for _ = 1, 200 do redis.call('PUBLISH', 'news', ARGV[1]) end";
    caller.send(cmd!["EVAL", flood, 0, "x".repeat(1 << 20)]);
    assert!(caller.is_closed());
    assert_eq!(other.info("client_output_buffer_limit_disconnections"), "1");
}
