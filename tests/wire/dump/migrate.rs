//! MIGRATE, between two servers and to targets that misbehave.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener};

use crate::random::specimens;
use crate::support::{Command, Server, cmd, wait_until};

/// `rest` is the key, the database, the timeout and the options.
fn migrate(port: u16, rest: &str) -> Command {
    cmd!["MIGRATE", "127.0.0.1", port, Command::from(rest)]
}

fn refusal(text: &str) -> String {
    format!("-ERR Target instance replied with error: {text}")
}

#[test]
fn moves_or_copies_a_key_with_its_deadline() {
    let (from, to) = (Server::with("--notify-keyspace-events Kg"), Server::start());
    let (mut source, mut target, mut listener) = (from.client(), to.client(), from.client());
    source.ok("SET k v EX 1000");
    listener.ok("SUBSCRIBE __keyspace@0__:k");
    source.check(migrate(to.port(), "k 3 30000 COPY"), "+OK");
    target.ok("SELECT 3");
    assert!((900..=1000).contains(&target.ok("TTL k").int()));
    source.ok("SET k w");
    source.check(
        migrate(to.port(), "k 3 30000"),
        &refusal("BUSYKEY Target key name already exists."),
    );
    source.check(migrate(to.port(), "k 3 30000 REPLACE"), "+OK");
    assert_eq!(listener.read()[2], "'del'");
    source.check(migrate(to.port(), "k 3 30000"), "+NOKEY");
    target.check("GET k", "'w'");
    target.check("TTL k", "-1");
}

#[test]
fn of_many_keys_only_those_that_were_refused_stay() {
    let (from, to) = (Server::start(), Server::with("--rdbcompression no"));
    let (mut source, mut target) = (from.client(), to.client());
    specimens::run(&from, specimens::commands());
    target.ok("MSET set taken hash taken");
    let (keys, count) = (specimens::keys(&mut source), source.ok("DBSIZE"));
    let command = cmd![migrate(to.port(), "'' 0 30000 KEYS missing"), keys];
    source.check(command, &refusal("BUSYKEY Target key name already exists."));
    source.check("EXISTS set hash", "2");
    source.check("DBSIZE", "2");
    assert_eq!(target.ok("DBSIZE"), count);
}

#[test]
fn a_wrong_database_sends_nothing() {
    let (from, to) = (Server::start(), Server::start());
    let mut source = from.client();
    source.ok("SET k v");
    source.check(migrate(to.port(), "k 99 30000"), &refusal("ERR DB index is out of range"));
    source.check("GET k", "'v'");
    to.client().check("DBSIZE", "0");
}

#[test]
fn logs_in_without_showing_the_password_or_lending_the_link() {
    let (from, to) =
        (Server::with("--slowlog-log-slower-than 0"), Server::with("--requirepass s3cret"));
    let (mut source, mut target, mut monitor) = (from.client(), to.client(), from.client());
    target.pipeline(["AUTH s3cret", "ACL SETUSER mover on >s3cret2 ~* +@all"]);
    source.ok("MSET a 1 b 2 c 3");
    monitor.ok("MONITOR");
    source.check(migrate(to.port(), "a 0 30000 AUTH s3cret"), "+OK");
    source.check(migrate(to.port(), "'' 0 30000 AUTH2 mover s3cret2 KEYS b"), "+OK");
    source.check(migrate(to.port(), "c 0 30000"), &refusal("NOAUTH Authentication required."));
    assert!(source.run(migrate(to.port(), "c 0 30000 AUTH s3cret3")).text().contains("WRONGPASS"));
    source.check("KEYS *", "['c']");
    target.check("DBSIZE", "2");
    let seen: String = (0..4).map(|_| monitor.read().text()).collect();
    for shown in [seen, source.ok("SLOWLOG GET").to_string()] {
        assert!(shown.matches("MIGRATE").count() == 4 && !shown.contains("s3cret"), "{shown}");
    }
}

#[test]
fn a_link_is_reused_replaced_when_closed_and_let_go_when_idle() {
    let (from, to) = (Server::start(), Server::start());
    let (mut source, mut target) = (from.client(), to.client());
    source.ok("MSET a 1 b 2 c 3");
    source.check(migrate(to.port(), "a 0 30000"), "+OK");
    let connections = target.info("total_connections_received");
    source.check(migrate(to.port(), "b 1 30000"), "+OK");
    assert_eq!(target.info("total_connections_received"), connections);
    target.check("CLIENT KILL TYPE normal", "1");
    wait_until("the link closes", || target.info("connected_clients") == "1");
    source.check(migrate(to.port(), "c 1 30000"), "+OK");
    target.check("KEYS *", "['a']");
    assert_eq!(source.info("migrate_cached_sockets"), "1");
    source.advance_clock(11_000);
    wait_until("the link is let go", || target.info("connected_clients") == "1");
    assert_eq!(source.info("migrate_cached_sockets"), "0");
}

#[test]
fn a_target_that_is_silent_or_speaks_another_protocol_takes_nothing() {
    const NO_ANSWER: &str = "-IOERR error or timeout reading to target instance";
    let server = Server::start();
    let mut c = server.client();
    c.ok("SET k v");
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let port = listener.local_addr().unwrap().port();
    for answers in [&b"HTTP/1.1 200 OK\r\n\r\n"[..], b"+OK\r\n+QUEUED\r\n", &[b'-'; 5000]] {
        c.send(migrate(port, "k 0 30000"));
        let (mut link, _) = listener.accept().unwrap();
        link.read_exact(&mut [0]).unwrap();
        link.write_all(answers).unwrap();
        assert_eq!(c.read(), NO_ANSWER);
    }
    c.check(migrate(port, "k 0 20"), NO_ANSWER);
    c.check(migrate(server.port(), "k 1 20"), NO_ANSWER);
    c.check("MIGRATE 127.0.0.1 70000 k 0 20", "-IOERR error or timeout connecting to the client");
    c.check("GET k", "'v'");
}

#[test]
fn the_keys_are_found_past_a_password_that_looks_like_an_option() {
    let server = Server::start();
    let mut c = server.client();
    let keys_of = |rest| cmd!["COMMAND", "GETKEYS", migrate(server.port(), rest)];
    c.check(keys_of("k 0 1 AUTH KEYS"), "['k']");
    c.check(keys_of("'' 0 1 AUTH2 KEYS KEYS KEYS a COPY"), "['a', 'COPY']");
    c.check(migrate(server.port(), "k 0 1 AUTH2 user"), "-ERR syntax error");
    assert!(c.run(migrate(server.port(), "k 0 1 KEYS a")).text().ends_with("the empty string"));
}
