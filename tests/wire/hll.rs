//! HyperLogLogs, as a client sees them.

use std::ops::Range;

use crate::support::{Client, Command, Server, cmd};

const DAMAGED: &str = "-INVALIDOBJ Corrupted HLL object detected";
const NOT_A_SKETCH: &str = "-WRONGTYPE Key is not a valid HyperLogLog string value.";

fn add_range(client: &mut Client, key: &str, elements: Range<u32>) {
    client.ok(cmd!["PFADD", key, Command::from_iter(elements)]);
}

#[test]
fn an_intersection_is_estimated_with_its_error() {
    let server = Server::start();
    let mut c = server.client();
    add_range(&mut c, "monday", 0..30_000);
    add_range(&mut c, "tuesday", 20_000..50_000);
    add_range(&mut c, "few", 29_700..30_200);
    let before = c.run("MGET monday tuesday few");
    for (keys, truth, largest_error) in
        [("monday tuesday", 10_000, 200), ("few monday", 300, 30), ("monday monday", 30_000, 250)]
    {
        let reply = c.run(format!("PFINTERCOUNT {keys}"));
        let (size, error) = (reply[0].int(), reply[1].int());
        assert!((1..=largest_error).contains(&error), "{keys}: {reply}");
        assert!((size - truth).abs() <= 3 * error, "{keys}: {reply}");
    }
    assert!(c.run("MGET monday tuesday few") == before);
}

#[test]
fn small_missing_and_wrong_keys_in_an_intersection() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("PFADD x ant bee cat");
    c.ok("PFADD y bee cat dog");
    c.ok("PFADD z elk");
    c.check("PFINTERCOUNT x y", "[2, 0]");
    c.check("PFINTERCOUNT x z", "[0, 0]");
    c.check("PFINTERCOUNT x none", "[0, 0]");
    c.check("PFINTERCOUNT none none", "[0, 0]");
    c.ok("SET text words");
    c.check("PFINTERCOUNT none text", NOT_A_SKETCH);
    c.ok("APPEND y junk");
    c.check("PFINTERCOUNT x y", DAMAGED);
    c.check("PFINTERCOUNT x y z", "-ERR wrong number of arguments for 'pfintercount' command");
}

/// Redis reads only as far as the element's register, and writes into what it finds.
#[test]
fn adding_to_a_damaged_sketch_is_refused() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("PFADD h a b c");
    c.ok("APPEND h junk");
    let before = c.run("GET h");
    c.check("PFADD h a", DAMAGED);
    c.check("PFADD h d e f", DAMAGED);
    assert_eq!(c.run("GET h"), before);
}

/// Redis answers with the lowest 64-bit integer.
#[test]
fn a_count_beyond_64_bits_is_refused() {
    let server = Server::start();
    let mut c = server.client();
    c.ok(r"SET h HYLL\x00\{11}\x80\xff\{12288}");
    c.check("PFCOUNT h", DAMAGED);
    c.check("PFCOUNT h h", DAMAGED);
}

#[test]
fn a_huge_thin_string_is_refused_without_being_inflated() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("SETBIT bits 4294967295 1");
    c.ok("PFADD h a");
    c.ok("SETBIT h 4294967295 1");
    for command in ["PFADD KEY x", "PFCOUNT KEY", "PFMERGE KEY", "PFINTERCOUNT KEY KEY"] {
        c.check(command.replace("KEY", "bits"), NOT_A_SKETCH);
        c.check(command.replace("KEY", "h"), DAMAGED);
    }
    assert!(server.resident_bytes() < 100 << 20);
}

#[test]
fn a_sketch_that_was_built_by_string_commands_works() {
    let server = Server::start();
    let mut c = server.client();
    c.ok(r"SETRANGE thin 12303 \x00");
    c.ok("SETRANGE thin 0 HYLL");
    c.ok("PFADD plain");
    c.ok("PFDEBUG TODENSE plain");
    for key in ["thin", "plain"] {
        c.check(cmd!["PFCOUNT", key, key], "0");
        add_range(&mut c, key, 0..100);
        c.check(cmd!["PFCOUNT", key], "100");
    }
    assert!(c.run("GET thin") == c.run("GET plain"));
}

#[test]
fn every_register_can_be_listed() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("PFADD h a b c");
    let registers = c.run("PFDEBUG GETREG h");
    let values = registers.items().iter().map(|value| value.int());
    assert_eq!(values.len(), 16_384);
    let set = Vec::from_iter(values.enumerate().filter(|(_, value)| *value != 0));
    assert_eq!(set, [(8436, 1), (12_711, 2), (15_780, 1)]);
    c.check("PFDEBUG ENCODING h", "+dense");
    // Redis sends a second reply after this error.
    c.check("PFDEBUG SIMD maybe", "-ERR Argument must be ON or OFF");
    c.check("PING", "+PONG");
}

#[test]
fn only_a_change_disturbs_a_watcher() {
    let server = Server::start();
    let (mut watcher, mut c) = (server.client(), server.client());
    c.ok("PFADD h a");
    for (command, outcome) in
        [("PFADD h a", "[]"), ("PFADD h b", "nil[]"), ("PFCOUNT h", "nil[]"), ("PFCOUNT h", "[]")]
    {
        watcher.ok("WATCH h");
        c.ok(command);
        watcher.ok("MULTI");
        watcher.check("EXEC", outcome);
    }
}
