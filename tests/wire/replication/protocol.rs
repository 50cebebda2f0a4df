//! The bytes on a link, with the test as the other end.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};

use crate::support::{Command, PATIENCE, Reply, Server, following, wait_until};

const ID: &str = "0123456789012345678901234567890123456789";

/// An RDB that sets `k` to `v`, with no checksum.
const SNAPSHOT: &[u8] = b"REDIS0011\xfe\x00\x00\x01k\x01v\xff\0\0\0\0\0\0\0\0";

fn encoded(commands: &[&str]) -> Vec<u8> {
    let mut bytes = Vec::new();
    commands.iter().for_each(|&command| Command::from(command).encode(&mut bytes));
    bytes
}

/// A primary's end of a link.
struct Link(BufReader<TcpStream>);

impl Link {
    /// Answers a replica up to its PSYNC, which it returns.
    fn accept(listener: &TcpListener) -> (Link, String) {
        let socket = listener.accept().unwrap().0;
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        let mut link = Link(BufReader::new(socket));
        loop {
            match link.read() {
                psync if psync.starts_with("PSYNC") => return (link, psync),
                ping if ping == "PING" => link.send(b"+PONG\r\n"),
                _ => link.send(b"-ERR unknown option\r\n"),
            }
        }
    }

    fn read(&mut self) -> String {
        Reply::read(&mut self.0).unwrap().texts().join(" ")
    }

    fn send(&mut self, bytes: &[u8]) {
        self.0.get_mut().write_all(bytes).unwrap();
    }

    /// Sends a full sync at offset 100, with `commands` hard on its heels.
    fn sync(&mut self, commands: &[&str]) {
        let header = format!("\n+FULLRESYNC {ID} 100\r\n\n\n${}\r\n", SNAPSHOT.len());
        self.send(&[header.as_bytes(), SNAPSHOT, &encoded(commands)].concat());
    }
}

fn replica_of_the_test() -> (TcpListener, Server) {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let replica = Server::with(&following(listener.local_addr().unwrap().port()));
    (listener, replica)
}

#[test]
fn a_replica_counts_every_byte_and_answers_only_getack() {
    let (listener, replica) = replica_of_the_test();
    let (mut link, psync) = Link::accept(&listener);
    assert_eq!(psync, "PSYNC ? -1");
    let writes = ["select 1", "ping", "set a 1"];
    link.sync(&[&writes[..], &["REPLCONF GETACK *"]].concat());
    assert_eq!(link.read(), "REPLCONF ACK 100");
    let expected = format!("REPLCONF ACK {}", 100 + encoded(&writes).len());
    wait_until("it answers", || link.read() == expected);
    let offset: u64 = replica.link_info("master_repl_offset").parse().unwrap();
    drop(link);

    let (mut link, psync) = Link::accept(&listener);
    assert_eq!(psync, format!("PSYNC {ID} {}", offset + 1));
    link.send(&[&b"+CONTINUE\r\n"[..], &encoded(&["incr a"])].concat());
    let mut client = replica.client();
    client.check("GET k", "'v'");
    client.ok("SELECT 1");
    wait_until("it goes on in the same database", || client.ok("GET a") == "'2'");
}

#[test]
fn what_redis_sends_has_the_result_that_it_had_there() {
    let (listener, replica) = replica_of_the_test();
    let (mut link, _) = Link::accept(&listener);
    link.sync(&[
        "bitfield b overflow sat set u8 0 -1 set i8 8 -200 set i8 16 -9223372036854775681",
        "xadd s 1-1 a b",
        "xadd s maxlen = 1 limit 100 2-1 a b",
    ]);
    let mut client = replica.client();
    wait_until("it has all", || client.ok("XRANGE s - +") == "[['2-1', ['a', 'b']]]");
    client.check("BITFIELD_RO b GET u8 0 GET i8 8 GET i8 16", "[255, -128, 127]");
}

#[test]
fn a_command_that_cannot_be_applied_stops_the_link_until_it_is_restarted() {
    let (listener, replica) = replica_of_the_test();
    for (bad, reason) in [
        (&["NOVELTY secret"][..], "unknown command 'NOVELTY'"),
        (&["LPUSH k 1"], "WRONGTYPE"),
        (&["MULTI", "INCR k", "EXEC"], "not an integer"),
        (&["SELECT 99"], "out of range"),
        (&["CONFIG SET maxmemory 1"], "does not send"),
    ] {
        let (mut link, psync) = Link::accept(&listener);
        assert_eq!(psync, "PSYNC ? -1");
        link.sync(&[&["SET before 1"], bad, &["SET after 1"]].concat());
        replica.wait_for_info("master_link_stopped", "1");
        assert!(replica.link_info("master_link_error").contains(reason), "{bad:?}");
        assert!(replica.log().contains(reason) && !replica.log().contains("secret"));
        replica.client().check("MGET before after", "['1', nil]");
        replica.follow(listener.local_addr().unwrap().port());
    }
}

#[test]
fn a_bad_snapshot_leaves_the_old_data() {
    let start = format!("+FULLRESYNC {ID} 0\r\n");
    let marked = [format!("{start}$EOF:{ID}\r\n").as_bytes(), SNAPSHOT].concat();
    let (replica, listener) =
        (Server::start(), TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap());
    let mut client = replica.client();
    client.ok("SET old 1");
    for (answer, reason) in [
        (b"+CONTINUE\r\n".to_vec(), "nothing to resume"),
        (b"+FULLRESYNC short 0\r\n".to_vec(), "it answered PSYNC"),
        (b"*1000000000\r\n".to_vec(), "not Redis's protocol"),
        (format!("{start}-ERR no room\r\n").into_bytes(), "no room"),
        (format!("{start}$9\r\nREDIS0099").into_bytes(), "cannot be loaded"),
        ([format!("{start}$99\r\n").as_bytes(), SNAPSHOT].concat(), "does not end"),
        ([&marked[..], b"another mark"].concat(), "does not end"),
        ([marked.clone(), encoded(&["SETBIT k x 1"])].concat(), "cannot be built"),
    ] {
        replica.follow(listener.local_addr().unwrap().port());
        let (mut link, _) = Link::accept(&listener);
        link.send(&answer);
        wait_until(reason, || replica.link_info("master_link_error").contains(reason));
        client.check("KEYS *", "['old']");
        client.ok("REPLICAOF NO ONE");
        listener.set_nonblocking(true).unwrap();
        while listener.accept().is_ok() {}
        listener.set_nonblocking(false).unwrap();
    }
}

#[test]
fn sync_gives_a_length_a_snapshot_and_then_effects() {
    let primary = Server::start();
    let (mut client, follower) = (primary.client(), primary.client());
    client.ok("SADD s a");
    let mut link = Link(BufReader::new(follower.socket().try_clone().unwrap()));
    link.send(b"SYNC\r\n");
    let header = (&mut link.0).lines().map(Result::unwrap).find(|line| !line.is_empty()).unwrap();
    let mut snapshot = vec![0; header.strip_prefix('$').unwrap().parse().unwrap()];
    link.0.read_exact(&mut snapshot).unwrap();
    assert!(snapshot.starts_with(b"REDIS0011"));
    client.pipeline([
        "GET nothing",
        "SPOP s",
        "PUBLISH c m",
        "MULTI",
        "SET a 1",
        "SET b 2",
        "EXEC",
    ]);
    for expected in ["SELECT 0", "SREM s a", "PUBLISH c m", "MULTI", "SET a 1", "SET b 2", "EXEC"] {
        assert_eq!(link.read(), expected);
    }
    link.send(b"GET a\r\n");
    assert_eq!(link.0.read(&mut [0]).unwrap(), 0, "a reply would have spoiled the stream");
}

#[test]
fn a_snapshot_loads_whatever_size_it_claims() {
    const KEYS: u32 = 3000;
    for claimed in [0, 20_000, 90_000, u32::MAX] {
        let mut rdb = [b"REDIS0011\xfe\x00\xfb\x80", &claimed.to_be_bytes()[..], b"\0"].concat();
        rdb.extend((0..KEYS).flat_map(|n| format!("\0\x04{n:04}\x01v").into_bytes()));
        rdb.extend(b"\xff\0\0\0\0\0\0\0\0");
        let (listener, replica) = replica_of_the_test();
        let (mut link, _) = Link::accept(&listener);
        link.send(
            &[format!("+FULLRESYNC {ID} 0\r\n${}\r\n", rdb.len()).into_bytes(), rdb].concat(),
        );
        replica.wait_for_info("master_link_status", "up");
        let keys: Command = (0..KEYS).map(|n| format!("{n:04}")).collect();
        let mut client = replica.client();
        client.check(Command::from("EXISTS").arg(keys), &KEYS.to_string());
        assert!(client.info("used_memory").parse::<usize>().unwrap() < 20 << 20);
    }
}
