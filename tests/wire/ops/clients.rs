//! Listing, closing, muting and limiting clients.

use super::count;
use crate::support::{Client, Protocol, Server, cmd, wait_until};

/// A field of the line in CLIENT LIST for the client with this number.
fn listed(admin: &mut Client, number: i64, name: &str) -> String {
    let line = admin.ok(cmd!["CLIENT", "LIST", "ID", number]).text();
    let mut fields = line.split_whitespace().filter_map(|field| field.split_once('='));
    fields.find(|field| field.0 == name).unwrap_or_else(|| panic!("no {name}: {line}")).1.into()
}

fn numbered(server: &Server) -> (Client, i64) {
    let mut client = server.client();
    let number = client.run("CLIENT ID").int();
    (client, number)
}

#[test]
fn the_list_shows_what_each_client_is_doing() {
    let server = Server::start();
    let mut admin = server.client();
    for (commands, expected) in [
        ("PING", "flags=N cmd=ping multi=-1 resp=2 redir=-1 user=default"),
        ("SELECT 3;CLIENT SETNAME app;CLIENT SETINFO lib-name py", "db=3 name=app lib-name=py"),
        ("SUBSCRIBE a;PSUBSCRIBE b*", "flags=P sub=1 psub=1 ssub=0"),
        ("WATCH a b;MULTI;GET a", "flags=x multi=1 watch=2"),
        ("HELLO 3;CLIENT TRACKING on BCAST", "flags=tB resp=3 redir=0 cmd=client|tracking"),
        ("CLIENT NO-EVICT on;CLIENT NO-TOUCH on", "flags=eT"),
        ("CLIENT NO-EVICT on;CLIENT TRACKING on;MONITOR;RESET", "flags=N"),
        ("MONITOR", "flags=O"),
    ] {
        let (mut client, number) = numbered(&server);
        for command in commands.split(';') {
            client.send(command);
        }
        let last = commands.rsplit(';').next().unwrap().split(' ').next().unwrap().to_lowercase();
        wait_until(commands, || {
            let mut fields = expected.split(' ').filter_map(|field| field.split_once('='));
            listed(&mut admin, number, "cmd").starts_with(&last)
                && fields.all(|(name, value)| listed(&mut admin, number, name) == value)
        });
    }
    let (mut waiter, number) = numbered(&server);
    waiter.send("BLPOP list 0");
    admin.wait_for_blocked(1);
    admin.advance_clock(7000);
    assert_eq!(listed(&mut admin, number, "flags"), "b");
    assert!(listed(&mut admin, number, "idle").parse::<u64>().unwrap() >= 7);
    assert_eq!(
        listed(&mut admin, number, "addr"),
        waiter.socket().local_addr().unwrap().to_string()
    );
}

#[test]
fn kill_closes_just_the_clients_that_pass_its_filters() {
    let server = Server::start();
    let mut admin = server.client();
    admin.ok("ACL SETUSER app on nopass +@all");
    let (mut old, _) = numbered(&server);
    admin.advance_clock(100_000);
    let [mut by_id, mut by_address, mut by_old_form, mut subscriber, mut app, mut last] =
        [(); 6].map(|()| numbered(&server).0);
    subscriber.ok("SUBSCRIBE news");
    app.ok("AUTH app any");
    let address = |client: &Client| client.socket().local_addr().unwrap();

    // The admin is as old, but is spared unless it says otherwise.
    admin.check("CLIENT KILL MAXAGE 90", "1");
    admin.check("CLIENT KILL TYPE pubsub USER app", "0");
    admin.check(format!("CLIENT KILL ID {}", by_id.run("CLIENT ID")), "1");
    admin.check(format!("CLIENT KILL ADDR {}", address(&by_address)), "1");
    admin.check(format!("CLIENT KILL {}", address(&by_old_form)), "+OK");
    admin.check("CLIENT KILL TYPE pubsub", "1");
    admin.check("CLIENT KILL USER app", "1");
    for victim in
        [&mut old, &mut by_id, &mut by_address, &mut by_old_form, &mut subscriber, &mut app]
    {
        assert!(victim.is_closed());
    }
    last.check("PING", "+PONG");
    admin.check(format!("CLIENT KILL LADDR 127.0.0.1:{} SKIPME no", server.port()), "2");
    assert!(last.is_closed() && admin.is_closed());
}

#[test]
fn a_killed_waiter_takes_no_element() {
    let server = Server::start();
    let (mut admin, (mut waiter, number)) = (server.client(), numbered(&server));
    waiter.send("BLPOP list 0");
    admin.wait_for_blocked(1);
    admin.pipeline([&format!("CLIENT KILL ID {number}")[..], "RPUSH list a"]);
    admin.check("LLEN list", "1");
}

#[test]
fn muted_commands_run_and_send_nothing() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("SET long x\\{100000}");
    c.send_raw(b"CLIENT REPLY SKIP\r\nINCR n\r\nINCR n\r\n");
    assert_eq!(c.read().int(), 2);
    for command in [
        "CLIENT REPLY OFF",
        "INCR n",
        "nonsense",
        "LPOP n",
        "GET long",
        "CLIENT REPLY SKIP",
        "MULTI",
        "INCR n",
        "EXEC",
        "BLPOP none 0.001",
        "EVAL 'return 1' 0",
        "WAITAOF 0 0 1",
    ] {
        c.send(command);
    }
    c.check("CLIENT REPLY ON", "+OK");
    c.check("GET n", "'4'");
}

#[test]
fn a_muted_client_gets_messages_but_not_what_it_waited_for() {
    let server = Server::start();
    let (mut admin, mut c) = (server.client(), server.client_in(Protocol::Resp3));
    c.send("CLIENT REPLY OFF");
    c.check("SUBSCRIBE news", ">['subscribe', 'news', 1]");
    c.send("BLPOP list 0");
    admin.wait_for_blocked(1);
    admin.pipeline(["RPUSH list a", "PUBLISH news b"]);
    assert_eq!(c.read().to_string(), ">['message', 'news', 'b']");
    c.check("RESET", "+RESET");
    c.check("LLEN list", "0");
}

#[test]
fn no_touch_leaves_a_key_idle() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("SET k v");
    c.advance_clock(100_000);
    c.pipeline(["CLIENT NO-TOUCH on", "GET k"]);
    assert!(c.run("OBJECT IDLETIME k").int() >= 99);
    c.ok("TOUCH k");
    assert!(c.run("OBJECT IDLETIME k").int() < 99);
}

#[test]
fn the_heaviest_client_goes_when_all_together_hold_too_much() {
    for flags in ["--maxmemory-clients 1mb", "--maxmemory 100mb --maxmemory-clients 1%"] {
        let server = Server::with(flags);
        let [mut exempt, mut heavy, mut light] = [(); 3].map(|()| server.client());
        exempt.ok("CLIENT NO-EVICT on");
        for (client, kilobytes) in [(&mut exempt, 2000), (&mut heavy, 700), (&mut light, 400)] {
            client.ok("MULTI");
            client.pipeline((0..kilobytes / 10).map(|_| "SET k x\\{10000}"));
        }
        assert!(heavy.is_closed());
        light.ok("EXEC");
        exempt.ok("EXEC");
        assert_eq!(count(&mut light, "evicted_clients"), 1);
        light
            .send_raw(&[&b"*2\r\n$4\r\nECHO\r\n$2000000\r\n"[..], &[b'x'; (1 << 20) + 1]].concat());
        assert!(light.is_closed());
    }
}

#[test]
fn a_client_that_reads_its_replies_is_not_closed_for_a_pipeline() {
    for flags in ["--maxmemory-clients 1mb", "--client-output-buffer-limit 'normal 512kb 0 0'"] {
        let server = Server::with(flags);
        let mut c = server.client();
        c.ok("SET k x\\{100000}");
        assert_eq!(c.pipeline(["GET k"; 12]).len(), 12, "{flags}");
    }
}
