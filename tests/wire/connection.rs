//! Framing, pipelines and the life of a connection.

use std::io::Write;
use std::net::Shutdown;

use crate::support::{Client, Server, cmd, wait_until};

#[test]
fn a_malformed_frame_closes_only_its_own_connection() {
    let server = Server::start();
    let mut bystander = server.client();
    for (frame, reason) in [
        ("*x\r\n", "invalid multibulk length"),
        ("*2147483648\r\n", "invalid multibulk length"),
        ("*1\r\n$-3\r\n", "invalid bulk length"),
        ("*1\r\n$536870913\r\n", "invalid bulk length"),
        ("*1\r\nGET\r\n", "expected '$', got 'G'"),
        ("SET \"a\r\n", "unbalanced quotes in request"),
    ] {
        let mut c = server.client();
        c.send_raw(format!("PING\r\n{frame}PING\r\n").as_bytes());
        assert_eq!(c.read().to_string(), "+PONG");
        assert_eq!(c.read().text(), format!("ERR Protocol error: {reason}"));
        assert!(c.is_closed(), "{frame:?}");
        bystander.check("PING", "+PONG");
    }
}

#[test]
fn requests_may_arrive_a_byte_at_a_time() {
    let server = Server::start();
    let (mut c, mut other) = (server.client(), server.client());
    for byte in b"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$4\r\na\r\nb\r\n\r\n*0\r\nGET 'k'\n" {
        c.send_raw(&[*byte]);
        // A round trip on another connection lets the server see each byte alone.
        other.ok("PING");
    }
    assert_eq!(c.read().to_string(), "+OK");
    assert_eq!(c.read().text(), "a\r\nb");
}

#[test]
fn a_declared_length_reserves_nothing() {
    let server = Server::start();
    let mut c = server.client();
    let before: usize = c.info("used_memory").parse().unwrap();
    let mut liar = server.client();
    liar.send_raw(b"*2000000000\r\n$500000000\r\nabc");
    assert!(liar.is_silent());
    assert!(c.info("used_memory").parse::<usize>().unwrap() < before + 200_000);
}

#[test]
fn a_million_arguments_arrive_in_small_pieces() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("SET k v");
    let request =
        [&b"*1000001\r\n$6\r\nEXISTS\r\n"[..], &b"$1\r\nk\r\n".repeat(1_000_000)].concat();
    request.chunks(4096).for_each(|piece| c.send_raw(piece));
    assert_eq!(c.read().int(), 1_000_000);
}

#[test]
fn a_client_may_send_everything_before_it_reads() {
    let server = Server::start();
    let mut c = server.client();
    let word = "w".repeat(100);
    c.send_raw(&format!("*2\r\n$4\r\nECHO\r\n$100\r\n{word}\r\n").into_bytes().repeat(200_000));
    let reply = format!("$100\r\n{word}\r\n").into_bytes();
    assert!(c.read_raw(reply.len() * 200_000) == reply.repeat(200_000));
}

#[test]
fn unread_replies_stop_piling_up_and_none_is_lost() {
    const VALUE: usize = 16 << 20;
    let server = Server::start();
    let (mut c, mut other) = (server.client(), server.client());
    c.ok(cmd!["SETRANGE", "thin", VALUE - 1, "x"]);
    c.send_raw(&b"GET thin\r\nINCR done\r\n".repeat(24));
    wait_until("output backs up", || {
        other.run("GET done").to_string().as_str() >= "'15'" && other.run("STRLEN done").int() == 2
    });
    (0..20).for_each(|_| _ = other.ok("PING"));
    assert!(other.run("GET done").text().parse::<u32>().unwrap() < 20);
    for nth in 1..=24 {
        assert!(c.read_raw("$16777216\r\n\r\n".len() + VALUE).ends_with(b"x\r\n"));
        assert_eq!(c.read().int(), nth);
    }
}

#[test]
fn buffers_shrink_after_a_burst() {
    let server = Server::start();
    let (mut c, mut observer) = (server.client(), server.client());
    let before: usize = observer.info("used_memory").parse().unwrap();
    assert_eq!(c.run(cmd!["ECHO", vec![b'x'; 8 << 20]]).bytes().len(), 8 << 20);
    wait_until("the buffers shrink", || {
        observer.advance_clock(1100);
        observer.info("used_memory").parse::<usize>().unwrap() < before + 300_000
    });
    c.check("PING", "+PONG");
}

#[test]
fn requests_sent_before_a_half_close_are_answered() {
    let server = Server::start();
    let mut c = server.client();
    c.send_raw(&b"INCR n\r\n".repeat(20_000));
    c.socket().shutdown(Shutdown::Write).unwrap();
    (1..=20_000).for_each(|nth| assert_eq!(c.read().int(), nth));
    assert!(c.is_closed());
}

#[test]
fn nothing_runs_after_quit() {
    let server = Server::start();
    let mut c = server.client();
    c.send_raw(b"QUIT\r\nSET k v\r\n");
    assert_eq!(c.read().to_string(), "+OK");
    assert!(c.is_closed());
    server.client().check("EXISTS k", "0");
}

#[test]
fn the_body_of_an_http_request_does_not_run() {
    let server = Server::start();
    let mut c = server.client();
    c.send_raw(b"POST / HTTP/1.1\r\nHost: example\r\n\r\nSET k v\r\n");
    assert!(c.is_closed());
    server.client().check("EXISTS k", "0");
}

#[test]
fn input_past_its_limit_closes_the_connection() {
    let server = Server::with("--client-query-buffer-limit 1mb");
    let mut c = server.client();
    // The write fails if the server has closed by then.
    _ = c.socket().write_all(&[&b"*1\r\n$9000000\r\n"[..], &vec![b'x'; 2 << 20]].concat());
    assert!(c.is_closed());
    assert_eq!(server.client().info("client_query_buffer_limit_disconnections"), "1");
}

#[test]
fn ten_thousand_clients_are_served_and_one_more_is_refused() {
    assert!(rlimit::increase_nofile_limit(12_000).unwrap() >= 12_000, "raise ulimit -n");
    let server = Server::start();
    let mut clients: Vec<_> = (0..10_000).map(|_| server.client()).collect();
    clients.iter_mut().for_each(|c| c.send("INCR n"));
    assert_eq!(clients.iter_mut().map(|c| c.read().int()).max(), Some(10_000));
    let mut extra = server.client();
    assert_eq!(extra.read().text(), "ERR max number of clients reached");
    assert!(extra.is_closed());
}

#[test]
fn idle_clients_time_out_unless_they_wait_or_listen() {
    let server = Server::with("--timeout 10");
    let [mut idle, mut waiter, mut listener, mut c] = [(); 4].map(|()| server.client());
    idle.ok("PING");
    listener.ok("SUBSCRIBE news");
    waiter.send("BLPOP q 0");
    c.wait_for_blocked(1);
    c.advance_clock(6000);
    c.advance_clock(6000);
    assert!(idle.is_closed());
    assert_eq!(c.info("connected_clients"), "3");
}

#[test]
fn a_client_times_out_only_once_it_stops_reading_a_long_reply() {
    const PIECE_BYTES: usize = 8 << 20;
    let server = Server::with("--timeout 10");
    let (mut reader, mut c) = (server.client(), server.client());
    c.ok(cmd!["SETRANGE", "long", 12 * PIECE_BYTES, "x"]);
    reader.send_raw(b"GET long\r\nQUIT\r\n");
    let pass_time = |c: &mut Client| {
        c.advance_clock(4000);
        // Housekeeping has run by the second answer.
        c.ok("PING");
        c.info("connected_clients")
    };
    for _ in 0..6 {
        reader.read_raw(PIECE_BYTES);
        assert_eq!(pass_time(&mut c), "2");
    }
    assert!((0..10).any(|_| pass_time(&mut c) == "1"));
}

#[test]
fn hello_names_the_release_that_libraries_look_for() {
    let server = Server::start();
    let mut c = server.client();
    let hello = c.ok("HELLO 3 SETNAME app");
    assert_eq!(
        (hello.field("server").text(), hello.field("version").text()),
        ("redis".into(), "7.4.0".into())
    );
    c.check("CLIENT GETNAME", "'app'");
    c.check("GET missing", "null");
    c.check("RESET", "+RESET");
    c.check("CLIENT GETNAME", "nil");
}
