//! Bitmaps, as a client sees them.

use std::collections::BTreeSet;

use fastrand::Rng;

use crate::support::{Server, cmd};

#[test]
fn the_highest_bit_and_its_inverse_stay_small() {
    let server = Server::start();
    let mut client = server.client();
    client.check("SETBIT k 4294967295 1", "0");
    client.check("BITOP NOT inverse k", "536870912");
    for key in ["k", "inverse"] {
        assert!(client.run(cmd!["MEMORY", "USAGE", key]).int() < 1024);
    }
    client.check("GETRANGE k -2 -1", r"'\x00\x01'");
    client.check("GETRANGE inverse -2 -1", r"'\xff\xfe'");
    client.check("BITCOUNT inverse", "4294967295");
    client.check("BITPOS inverse 0", "4294967295");
    client.check("BITSTREAK inverse 4294967294", "4294967295");
    client.check("BITOPCOUNT OR k inverse", "4294967296");
    client.check("BITSCAN k 0", "['0', [4294967295]]");
    client.check("BITSCAN inverse 4294967292 COUNT 2", "['4294967294', [4294967292, 4294967293]]");
    assert!(server.resident_bytes() < 100 << 20);
}

#[test]
fn a_field_may_not_be_written_past_the_longest_string() {
    let server = Server::start();
    let mut client = server.client();
    let refusal = "-ERR bit offset is not an integer or out of range";
    client.check("BITFIELD k SET u8 0 1 SET u8 4294967289 1", refusal);
    client.check("BITFIELD k GET u8 '#2305843009213693952'", refusal);
    client.check("EXISTS k", "0");
    client.check("BITFIELD k SET u8 4294967288 255 GET u8 4294967295", "[0, 128]");
}

#[test]
fn saturation_picks_the_nearer_bound() {
    let server = Server::start();
    let mut client = server.client();
    client.check("BITFIELD f OVERFLOW SAT SET u8 0 300 SET u8 0 -5 GET u8 0", "[0, 255, 0]");
    client.check("BITFIELD f OVERFLOW SAT SET i8 0 -9223372036854775808 GET i8 0", "[0, -128]");
}

#[test]
fn streaks_count_back_from_an_offset() {
    let server = Server::start();
    let mut client = server.client();
    client.check("BITSTREAK days 0", "0");
    client.ok(r"SET days '\xcf\xf0'");
    for (offset, streak) in [(0, 1), (1, 2), (2, 0), (4, 1), (11, 8), (12, 0), (999, 0)] {
        assert_eq!(client.run(cmd!["BITSTREAK", "days", offset]).int(), streak, "at {offset}");
    }
}

#[test]
fn scans_and_counts_agree_with_sets_in_every_form() {
    let server = Server::start();
    let mut client = server.client();
    for (seed, range) in [(1, 500), (2, 30_000), (3, 200_000), (4, 1u64 << 32)] {
        let mut rng = Rng::with_seed(seed);
        client.ok("DEL a b");
        let [in_a, in_b] = ["a", "b"].map(|key| {
            let offsets: BTreeSet<u64> = (0..1000).map(|_| rng.u64(..range)).collect();
            client.pipeline(offsets.iter().map(|&offset| cmd!["SETBIT", key, offset, 1]));
            offsets
        });
        let (mut scanned, mut cursor) = (Vec::new(), "0".to_owned());
        while scanned.is_empty() || cursor != "0" {
            let page = client.run(cmd!["BITSCAN", "a", &cursor, "COUNT", 100]);
            assert!((1..=100).contains(&page[1].items().len()), "seed {seed}");
            scanned.extend(page[1].items().iter().map(|offset| offset.int() as u64));
            cursor = page[0].text();
        }
        assert!(scanned.iter().eq(&in_a), "seed {seed}");
        for (operator, expected) in [
            ("AND", &in_a & &in_b),
            ("OR", &in_a | &in_b),
            ("XOR", &in_a ^ &in_b),
            ("DIFF", &in_a - &in_b),
            ("DIFF1", &in_b - &in_a),
            ("ANDOR", &in_a & &in_b),
            ("ONE", &in_a ^ &in_b),
        ] {
            let count = client.run(cmd!["BITOPCOUNT", operator, "a", "b"]).int();
            assert_eq!(count, expected.len() as i64, "{operator}, seed {seed}");
        }
        let zeros = client.run("STRLEN a").int() * 8 - in_a.len() as i64;
        assert_eq!(client.run("BITOPCOUNT NOT a").int(), zeros, "seed {seed}");
        client.check("DBSIZE", "2");
    }
}

#[test]
fn our_own_commands_check_their_arguments() {
    let server = Server::start();
    let mut client = server.client();
    client.ok(r"SET k '\xff\xff'");
    client.ok("RPUSH list item");
    for (command, reply) in [
        ("BITSCAN k 0", "['10', [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]]"),
        ("BITSCAN k 14 COUNT 9223372036854775807", "['0', [14, 15]]"),
        ("BITSCAN k 18446744073709551615", "['0', []]"),
        ("BITSCAN none 0", "['0', []]"),
        ("BITSCAN k -1", "-ERR invalid cursor"),
        ("BITSCAN k 0 COUNT 0", "-ERR syntax error"),
        ("BITSCAN k 0 COUNT", "-ERR syntax error"),
        ("BITSCAN k 0 MATCH *", "-ERR syntax error"),
        ("BITSTREAK k -1", "-ERR bit offset is not an integer or out of range"),
        ("BITOPCOUNT AND k none", "0"),
        ("BITOPCOUNT NOT none", "0"),
        ("BITOPCOUNT NAND k k", "-ERR syntax error"),
        ("BITOPCOUNT NOT k k", "-ERR BITOPCOUNT NOT must be called with a single source key."),
        ("BITOPCOUNT diff k", "-ERR BITOPCOUNT DIFF must be called with at least two source keys."),
    ] {
        client.check(command, reply);
    }
    for command in ["BITSCAN list 0", "BITSTREAK list 0", "BITOPCOUNT OR k list"] {
        client.check(command, "-WRONGTYPE Operation against a key holding the wrong kind of value");
    }
}

#[test]
fn reusing_a_result_leaves_its_copies_and_sources_alone() {
    let server = Server::start();
    let mut client = server.client();
    client.ok(cmd!["MSET", "a", vec![0x0f_u8; 50_000], "b", vec![0x3c_u8; 50_000]]);
    client.ok("BITOP OR out a");
    client.ok("BITOP AND out a b");
    client.ok("COPY out kept");
    client.ok("BITOP OR out a b");
    client.ok("RPUSH list item");
    assert!(client.run("BITOP XOR out a list").is_error());
    for (key, ones) in [("a", 200_000), ("kept", 100_000), ("out", 300_000)] {
        let counted: u32 =
            client.run(cmd!["GET", key]).bytes().iter().map(|byte| byte.count_ones()).sum();
        assert_eq!(counted, ones, "{key}");
    }
}
