//! The ways in: TLS, Unix sockets and IPv6, and the limits on connections.

use std::fs;
use std::io::{BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;

use tokio_rustls::rustls::{CipherSuite, ProtocolVersion};

use crate::support::{Authority, Launcher, Program, Reply, Server, ask, cmd, wait_until};

fn start(flags: &str) -> (Server, Authority, u16) {
    let authority = Authority::new();
    let (port, tls) = authority.flags();
    (Server::with(&format!("{tls} {flags}")), authority, port)
}

fn refusal(flags: &str) -> String {
    Launcher::new(Program::Tessera).flags(flags).try_start().err().expect("the server refuses")
}

#[test]
fn large_values_and_pipelines_cross_tls() {
    let (server, authority, port) = start("");
    let mut stream = authority.connect(port, Some(&authority)).unwrap();
    let value: Vec<u8> = (0..8u32 << 20).map(|n| (n % 251) as u8).collect();
    assert_eq!(ask(&mut stream, cmd!["SET", "k", &value]).unwrap(), "+OK");
    assert!(ask(&mut stream, "GET k").unwrap().bytes() == value);
    assert!(server.client().run("GET k").bytes() == value);

    stream.write_all(("INCR n\r\n".repeat(20_000) + "QUIT\r\n").as_bytes()).unwrap();
    let mut replies = BufReader::new(stream);
    (1..=20_000).for_each(|n| assert_eq!(Reply::read(&mut replies).unwrap().int(), n));
    let mut rest = String::new();
    replies.read_to_string(&mut rest).expect("the server says goodbye in TLS");
    assert_eq!(rest, "+OK\r\n");
}

#[test]
fn client_certificates_are_checked_as_the_setting_says() {
    let (server, authority, port) = start("");
    let other = Authority::new();
    for (setting, expected) in [
        ("yes", [true, false, false]),
        ("optional", [true, true, false]),
        ("no", [true, true, true]),
    ] {
        server.client().ok(cmd!["CONFIG", "SET", "tls-auth-clients", setting]);
        let served = [Some(&authority), None, Some(&other)].map(|signer| {
            authority.connect(port, signer).and_then(|mut stream| ask(&mut stream, "PING")).is_ok()
        });
        assert_eq!(served, expected, "{setting}");
    }
    assert!(server.log().contains("certificate was refused"));
}

#[test]
fn a_stalled_or_plain_client_holds_up_nobody() {
    let (server, authority, port) = start("");
    let mut stalled = TcpStream::connect(("127.0.0.1", port)).unwrap();
    stalled.write_all(b"\x16\x03\x01\x02\x00\x01").unwrap();
    let mut plain = TcpStream::connect(("127.0.0.1", port)).unwrap();
    assert!(ask(&mut plain, "SET k v").is_err());
    let mut stream = authority.connect(port, Some(&authority)).unwrap();
    assert_eq!(ask(&mut stream, "EXISTS k").unwrap(), "0");
    server.client().check("PING", "+PONG");
}

#[test]
fn a_certificate_is_renewed_without_a_restart() {
    let (server, authority, port) = start("");
    let connect = || authority.connect(port, Some(&authority)).unwrap();
    let shown = || connect().conn.peer_certificates().unwrap()[0].to_vec();
    let (mut c, mut old, first) = (server.client(), connect(), shown());
    let set = |setting, name| cmd!["CONFIG", "SET", setting, authority.path(name).to_str()];

    authority.issue("server");
    c.check(set("tls-cert-file", "server.crt"), "+OK");
    let second = shown();
    assert_ne!(second, first);
    assert_eq!(ask(&mut old, "PING").unwrap(), "+PONG");

    authority.issue("other");
    for (setting, name, why) in [
        ("tls-key-file", "other.key", "is not the key"),
        ("tls-key-file", "ca.crt", "no unencrypted private key"),
        ("tls-cert-file", "missing", "cannot read"),
        ("tls-ca-cert-file", "other.key", "no certificate"),
    ] {
        assert!(c.run(set(setting, name)).text().contains(why), "{why}");
    }
    assert!(c.run("CONFIG GET tls-key-file")[1].text().ends_with("server.key"));
    assert_eq!(shown(), second);
}

#[test]
fn versions_suites_and_a_directory_of_authorities_are_honoured() {
    let (server, authority, port) = start("--tls-protocols TLSv1.2");
    let session = || authority.connect(port, Some(&authority)).unwrap().conn;
    assert_eq!(session().protocol_version(), Some(ProtocolVersion::TLSv1_2));
    let mut c = server.client();
    c.ok("CONFIG SET tls-protocols TLSv1.3 tls-ciphersuites TLS_CHACHA20_POLY1305_SHA256");
    let suite = session().negotiated_cipher_suite().unwrap().suite();
    assert_eq!(suite, CipherSuite::TLS13_CHACHA20_POLY1305_SHA256);
    assert!(c.run("CONFIG SET tls-protocols TLSv1.1").is_error());
    assert!(c.run("CONFIG SET tls-ciphersuites NONE").is_error());

    let other = Authority::new();
    c.ok(cmd!["CONFIG", "SET", "tls-ca-cert-dir", other.path("").to_str()]);
    assert_eq!(ask(&mut authority.connect(port, Some(&other)).unwrap(), "PING").unwrap(), "+PONG");
}

#[test]
fn tls_without_its_files_stops_the_start() {
    let (port, flags) = Authority::new().flags();
    assert!(refusal(&flags).contains("cannot read"));
    assert!(refusal(&format!("--tls-port {port}")).contains("tls-cert-file"));
}

#[test]
fn a_unix_socket_has_its_permissions_and_outlives_no_server() {
    let mut server = Server::with("--unixsocket s.sock --unixsocketperm 660");
    let path = server.dir().join("s.sock");
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o660);
    let describe = || ask(&mut UnixStream::connect(&path).unwrap(), "CLIENT INFO").unwrap().text();
    assert!(describe().contains(" flags=U "));

    assert!(refusal(&format!("--unixsocket {path:?}")).contains("cannot listen"));
    // A killed server leaves the file behind.
    server.restart();
    assert!(describe().contains("addr=s.sock:0 "));
    server.signal("TERM");
    assert!(server.wait_for_exit().success() && !path.exists());

    fs::write(&path, "data").unwrap();
    assert!(refusal(&format!("--unixsocket {path:?}")).contains("cannot listen"));
    assert_eq!(fs::read(&path).unwrap(), b"data");
}

#[test]
fn ipv6_is_served_where_the_machine_has_it() {
    let server = Server::with("--bind 127.0.0.1 -::1");
    if TcpListener::bind("[::1]:0").is_ok() {
        let mut stream = TcpStream::connect(("::1", server.port())).unwrap();
        assert!(ask(&mut stream, "CLIENT INFO").unwrap().text().contains(" addr=[::1]:"));
    } else {
        assert!(refusal("--bind 127.0.0.1 ::1").contains("cannot listen on ::1"));
    }
}

#[test]
fn listeners_cannot_change_at_run_time() {
    let server = Server::start();
    for setting in ["port 1", "tls-port 1", "bind 127.0.0.1", "unixsocket s", "aclfile a"] {
        let reply = server.client().run(format!("CONFIG SET {setting}"));
        assert!(reply.text().ends_with("can't set immutable config"), "{reply}");
    }
    for setting in ["dir .", "dbfilename other.rdb"] {
        let reply = server.client().run(format!("CONFIG SET {setting}"));
        assert!(reply.text().ends_with("can't set protected config"), "{reply}");
    }
}

#[test]
fn one_client_too_many_is_told_so_over_tls() {
    let (server, authority, port) = start("");
    let mut c = server.client();
    c.ok("CONFIG SET maxclients 1");
    let stream = authority.connect(port, Some(&authority)).unwrap();
    let reply = Reply::read(&mut BufReader::new(stream)).unwrap();
    assert_eq!(reply, "-ERR max number of clients reached");
    assert_eq!(c.info("rejected_connections"), "1");
}

#[test]
fn an_idle_client_is_closed_unless_it_waits_or_listens() {
    let server = Server::with("--timeout 1000");
    let [mut idle, mut waiter, mut listener, mut c] = [(); 4].map(|()| server.client());
    idle.ok("PING");
    listener.ok("SUBSCRIBE news");
    waiter.send("BLPOP list 0");
    c.wait_for_blocked(1);
    c.advance_clock(600_000);
    c.advance_clock(600_000);
    assert!(idle.is_closed());
    c.check("PUBLISH news x", "1");
    assert_eq!(c.info("blocked_clients"), "1");
}

#[test]
#[cfg(target_os = "linux")]
fn keepalive_follows_its_setting() {
    let server = Server::start();
    for (seconds, timer) in [(0, "00:"), (60, "02:")] {
        server.client().ok(cmd!["CONFIG", "SET", "tcp-keepalive", seconds]);
        let mut c = server.client();
        c.ok("PING");
        // The kernel lists each socket's two ends, state, queues and then its running timer.
        let client_port = c.socket().local_addr().unwrap().port();
        let ends = format!(":{:04X} 0100007F:{client_port:04X} ", server.port());
        wait_until("the socket has the right timer", || {
            let table = fs::read_to_string("/proc/net/tcp").unwrap();
            let fields = table.split_once(&ends).map(|(_, rest)| rest.split(' ').nth(2).unwrap());
            fields.is_some_and(|field| field.starts_with(timer))
        });
    }
}

#[test]
fn a_replica_follows_only_a_primary_that_its_authority_signed() {
    let (primary, authority, port) = start("--tls-auth-clients no");
    primary.client().ok("SET k v");
    let (replica, _other, _) =
        start(&format!("--tls-replication yes --replicaof 127.0.0.1 {port}"));
    wait_until("the primary is refused", || replica.log().contains("certificate was refused"));
    let mut c = replica.client();
    c.check("GET k", "nil");
    c.ok(cmd!["CONFIG", "SET", "tls-ca-cert-file", authority.path("ca.crt").to_str()]);
    wait_until("the data arrives", || c.run("GET k") == "'v'");
}
