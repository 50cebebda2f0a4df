//! DUMP, RESTORE and the digests, as a client sees them.

mod migrate;

use crate::random::dump::seal;
use crate::random::{self, specimens};
use crate::support::{Client, Command, LARGE_ENCODINGS, Server, cmd};

fn dump(client: &mut Client, key: &str) -> Vec<u8> {
    client.ok(cmd!["DUMP", key]).bytes().to_vec()
}

fn digest(server: &Server) -> String {
    server.client().ok("DEBUG DIGEST").text()
}

#[test]
fn each_sample_gives_the_data_that_was_saved() {
    let read = specimens::SAMPLES.map(|(name, _)| {
        let server = specimens::holding_sample(name);
        let mut c = server.client();
        c.check("GET str:int32", "'-2000000001'");
        c.check("BITCOUNT bitmap:thin", "3");
        c.check("PFCOUNT hll:dense hll:empty", "20311");
        c.check("LLEN list:compressed", "400");
        c.check("SMEMBERS set:int64", "['-1', '5000000000']");
        c.check("ZMSCORE zset:small low tenth huge", "['-inf', '0.1', '1e+300']");
        c.check("PEXPIRETIME hash:small", "4102444800001");
        assert_eq!(c.ok("XPENDING stream:orders packers")[0], "9");
        digest(&server)
    });
    // The tests beside the peers show that this is what they read too.
    assert_eq!(read, specimens::SAMPLES.map(|(_, digest)| digest));
}

#[test]
fn every_type_comes_back_the_same_in_either_form() {
    let servers = ["", LARGE_ENCODINGS, "--rdbcompression no"].map(Server::with);
    specimens::run(&servers[0], [specimens::commands(), specimens::field_deadlines()].concat());
    let items: Command = (0..3000).collect();
    let filters = ["BF.RESERVE vast 0.01 100000000", "BF.ADD vast a", "BF.RESERVE unused 0.1 10"];
    specimens::run(&servers[0], filters.map(Command::from).into());
    servers[0].client().ok(cmd!["BF.MADD", "grown", &items]);
    let probe = |server: &Server| {
        let groups = server.client().ok("XINFO STREAM stream FULL").field("groups").clone();
        (digest(server), groups, server.client().ok(cmd!["BF.MEXISTS", "grown", &items, "a", "b"]))
    };
    let expected = probe(&servers[0]);
    for (from, to) in [(0, 1), (1, 2), (2, 0)] {
        specimens::copy(&servers[from], &servers[to]);
        assert!(probe(&servers[to]) == expected, "from {from} to {to}");
    }
}

#[test]
fn random_data_comes_back_the_same_in_the_other_form() {
    let families = [random::REDIS_FAMILIES, &[&random::bloom::FAMILY]].concat();
    let (small, large) = (Server::start(), Server::with(LARGE_ENCODINGS));
    for (from, to) in [(&small, &large), (&large, &small)] {
        specimens::copy_random_data(&families, 6, from, to);
        assert_eq!(digest(from), digest(to));
    }
}

#[test]
fn a_stream_whose_blocks_share_long_names_comes_back() {
    let server = Server::with("--stream-node-max-entries 0 --stream-node-max-bytes 0");
    let (mut c, name) = (server.client(), vec![b'n'; 30_000]);
    c.pipeline((0..1600).map(|_| cmd!["XADD", "s", "*", &name, 1]));
    let payload = dump(&mut c, "s");
    c.ok(cmd!["RESTORE", "copy", 0, payload]);
    let digests = c.ok("DEBUG DIGEST-VALUE s copy");
    assert_eq!(digests[0], digests[1]);
    assert!(c.ok("MEMORY USAGE copy").int() < 200_000);
}

#[test]
fn a_thin_bitmap_is_never_laid_out() {
    let server = Server::with("--rdbcompression no");
    let mut c = server.client();
    c.pipeline(["SETBIT thin 4294967295 1", "SETBIT thin 12345 1", "BITOP NOT full thin"]);
    for key in ["thin", "full"] {
        let payload = dump(&mut c, key);
        assert!(payload.len() < (512 << 20) / 87);
        c.ok(cmd!["RESTORE", "copy", 0, payload, "REPLACE"]);
        let digests = c.ok(cmd!["DEBUG", "DIGEST-VALUE", key, "copy"]);
        assert_eq!(digests[0], digests[1]);
        assert!(c.ok("MEMORY USAGE copy").int() < 10_000);
    }
    assert!(server.peak_resident_bytes() < 128 << 20);
}

#[test]
fn restore_takes_a_deadline_and_a_record_of_use() {
    let server = Server::start();
    let (mut c, payload) = (server.client(), seal(b"\x00\x01v"));
    let restore =
        |ttl: i64, options: &str| cmd!["RESTORE", "k", ttl, &payload, Command::from(options)];
    c.check(restore(100_000, "IDLETIME 1000"), "+OK");
    assert!((1000..1060).contains(&c.ok("OBJECT IDLETIME k").int()));
    assert!((40..=100).contains(&c.ok("TTL k").int()));
    c.check(restore(0, ""), "-BUSYKEY Target key name already exists.");
    c.check(restore(i64::MAX, "REPLACE"), "-ERR invalid expire time in 'restore' command");
    c.check(restore(4_200_000_000_000, "REPLACE ABSTTL"), "+OK");
    c.check("PEXPIRETIME k", "4200000000000");
    c.ok("CONFIG SET maxmemory-policy allkeys-lfu lfu-decay-time 0");
    c.check(restore(0, "REPLACE FREQ 100"), "+OK");
    c.check("OBJECT FREQ k", "100");
    c.check("TTL k", "-1");
    c.check(restore(1, "REPLACE ABSTTL"), "+OK");
    c.check("DBSIZE", "0");
}

#[test]
fn a_replayed_log_has_the_same_deadlines_and_moves_nothing_again() {
    let (mut server, target) = (Server::with("--appendonly yes"), Server::start());
    let (mut c, payload) = (server.client(), seal(b"\x00\x01v"));
    c.ok("MSET moved 1 copied 2 replaced 3");
    c.ok(cmd!["RESTORE", "timed", 1_000_000, &payload]);
    c.ok(cmd!["RESTORE", "replaced", 1, &payload, "REPLACE", "ABSTTL"]);
    c.ok(cmd!["MIGRATE", "127.0.0.1", target.port(), "moved", 0, 30_000]);
    c.ok(cmd!["MIGRATE", "127.0.0.1", target.port(), "copied", 0, 30_000, "COPY"]);
    target.client().ok("FLUSHALL");
    let before = digest(&server);
    server.restart();
    assert_eq!(digest(&server), before);
    server.client().check("DBSIZE", "2");
    target.client().check("DBSIZE", "0");
}

#[test]
fn a_restored_key_wakes_waiters_is_announced_and_loses_fields_on_time() {
    let server = Server::with("--notify-keyspace-events Kg");
    let [mut c, mut waiter, mut listener] = [(); 3].map(|()| server.client());
    listener.ok("SUBSCRIBE __keyspace@0__:q");
    waiter.send("BLPOP q 0");
    c.wait_for_blocked(1);
    c.ok(cmd!["RESTORE", "q", 0, seal(b"\x01\x01\x01a")]);
    assert_eq!(waiter.read(), "['q', 'a']");
    assert_eq!(listener.read()[2], "'restore'");

    c.pipeline(["HSET h a 1 b 2", "HEXPIRE h 1000 FIELDS 1 a"]);
    let payload = dump(&mut c, "h");
    assert_eq!(payload[payload.len() - 10], 12, "the version");
    c.ok(cmd!["RESTORE", "before", 0, &payload]);
    c.advance_clock(1_001_000);
    c.ok(cmd!["RESTORE", "after", 0, payload]);
    c.check("HKEYS before", "['b']");
    c.check("HKEYS after", "['b']");
}

#[test]
fn a_payload_that_breaks_a_rule_of_its_type_changes_nothing() {
    let score = |score: f64| score.to_le_bytes();
    let unsound: [&[&[u8]]; 13] = [
        &[b"\x01\x00"],
        &[b"\x02\x00"],
        &[b"\x04\x00"],
        &[b"\x05\x00"],
        &[b"\x02\x02\x01a\x01a"],
        &[b"\x02\x02\x017\xc0\x07"],
        &[b"\x04\x02\x01a\x01x\x01a\x01y"],
        &[b"\x05\x02\x017", &score(1.0), b"\xc0\x07", &score(2.0)],
        &[b"\x05\x01\x01a", &score(f64::NAN)],
        // An intset out of order, and a listpack of a field with no value.
        &[b"\x0b\x0c\x02\0\0\0\x02\0\0\0\x02\0\x01\0"],
        &[b"\x10\x09\x09\0\0\0\x01\0\x05\x01\xff"],
        // A list that claims 2^62 elements, and a string with a byte after it.
        &[b"\x01\x81\x40\0\0\0\0\0\0\0\x01a"],
        &[b"\x00\x01ab"],
    ];
    for flags in ["", LARGE_ENCODINGS] {
        let server = Server::with(flags);
        let mut c = server.client();
        c.ok("SET k old");
        for body in unsound {
            c.check(
                cmd!["RESTORE", "k", 0, seal(&body.concat()), "REPLACE"],
                "-ERR Bad data format",
            );
        }
        let mut altered = seal(b"\x00\x01a");
        altered[2] = b'b';
        c.check(
            cmd!["RESTORE", "k", 0, altered, "REPLACE"],
            "-ERR DUMP payload version or checksum are wrong",
        );
        c.check("GET k", "'old'");
    }
}

#[test]
fn whatever_an_altered_payload_builds_can_be_used() {
    let server = Server::with("--stream-node-max-entries 2");
    let (mut c, mut rng) = (server.client(), fastrand::Rng::with_seed(1));
    let stream = "XADD k 1-1 a 1|XADD k 1-2 b 2|XADD k 2-1 a 3|XGROUP CREATE k g 0|\
        XREADGROUP GROUP g c COUNT 2 STREAMS k >|XDEL k 1-2";
    let stream_uses = "XINFO STREAM k FULL|XINFO CONSUMERS k g|XINFO GROUPS k|XPENDING k g - + 9|\
        XREVRANGE k + -|XREADGROUP GROUP g c STREAMS k 0|XREADGROUP GROUP g d STREAMS k >|\
        XAUTOCLAIM k g e 0 0|XCLAIM k g c 0 1-1|XACK k g 1-1|XADD k * a 1|XDEL k 2-1|\
        XTRIM k MAXLEN 1|XGROUP DELCONSUMER k g c";
    for (making, uses) in [
        (stream, stream_uses),
        (
            "ZADD k 1 a 2.5 b inf c",
            "ZADD k 2 d|ZRANK k b|ZCOUNT k -inf 2|ZINCRBY k 1 a|ZPOPMIN k 9",
        ),
        ("HSET k a 1 b 2 c 3|HEXPIRE k 999 FIELDS 2 a b", "HTTL k FIELDS 1 a|HSET k b 5|HDEL k a"),
        ("SADD k 1 2 a", "SADD k 3|SREM k 1|SPOP k 9"),
        (
            "BF.RESERVE k 0.1 2|BF.MADD k a b c",
            "BF.INFO k|BF.MEXISTS k a z|BF.MADD k d e f g h i j",
        ),
    ] {
        c.ok("DEL k");
        making.split('|').for_each(|command| _ = c.ok(command));
        let (payload, mut accepted) = (dump(&mut c, "k"), 0);
        for _ in 0..500 {
            let mut body = payload[..payload.len() - 10].to_vec();
            let at = rng.usize(1..body.len());
            body[at] =
                [0, 1, 0x7f, 0x80, 0xff, body[at].wrapping_add(1), rng.u8(..)][rng.usize(..7)];
            if !c.run(cmd!["RESTORE", "k", 0, seal(&body), "REPLACE"]).is_error() {
                accepted += 1;
                c.pipeline(uses.split('|').chain(["DEBUG DIGEST", "DUMP k"]));
            }
        }
        assert!((1..500).contains(&accepted), "{accepted} accepted after {making}");
    }
}

#[test]
fn the_digest_sees_every_change_and_nothing_else() {
    let server = Server::start();
    let (mut c, mut seen) = (server.client(), vec!["0".repeat(40)]);
    assert_eq!(digest(&server), seen[0]);
    let changes = "SET k a|APPEND k \\x00|SETBIT k 100000 0|SETBIT k 70000 1|RENAME k j|\
        PEXPIREAT j 4200000000000|PEXPIREAT j 4200000000001|MOVE j 1|RPUSH l a b|LMOVE l l LEFT RIGHT|\
        SADD s 1|SADD s a|ZADD z 1 a|ZADD z 2 a|HSET h a 1|HSET h a 2|\
        HPEXPIREAT h 4200000000000 FIELDS 1 a|XADD x 1-1 a 1|XSETID x 2-1|XGROUP CREATE x g 0|\
        XREADGROUP GROUP g c STREAMS x >|XCLAIM x g c 0 1-1|XACK x g 1-1|BF.ADD f a|BF.ADD f b";
    for change in changes.split('|') {
        c.ok(change);
        assert!(!seen.contains(&digest(&server)), "{change}");
        seen.push(digest(&server));
    }
    c.pipeline([
        "DEBUG SET-ACTIVE-EXPIRE 0",
        "SET gone v EX 1",
        "HSET h b 1",
        "HEXPIRE h 1 FIELDS 1 b",
    ]);
    c.advance_clock(2000);
    assert_eq!(&digest(&server), seen.last().unwrap());

    // One is stored as bytes, and the other as a list of its bits.
    c.pipeline(["SET flat x\\{3000}", "SETRANGE flat 1 \\x00\\{2999}"]);
    c.pipeline(["SETBIT thin 23999 0", "SETRANGE thin 0 x"]);
    let digests = c.ok("DEBUG DIGEST-VALUE flat thin missing").texts();
    assert_eq!([&digests[0], &digests[2]], [&digests[1], &seen[0]]);
}
