//! Bloom filters, as a client sees them. No peer has them, so the replies here are those that
//! RedisBloom documents.

use crate::support::{Command, Protocol, Server, cmd};

const WRONG_TYPE: &str = "-WRONGTYPE Operation against a key holding the wrong kind of value";

#[test]
fn items_are_added_and_found() {
    let server = Server::start();
    let mut c = server.client();
    c.check("BF.EXISTS f ant", "0");
    c.check("BF.MEXISTS f ant bee", "[0, 0]");
    c.check("BF.CARD f", "0");
    c.check("BF.INFO f", "-ERR not found");
    c.check("EXISTS f", "0");
    c.check("BF.ADD f ant", "1");
    c.check("BF.ADD f ant", "0");
    c.check("BF.MADD f bee ant '' bee", "[1, 0, 1, 0]");
    c.check("BF.INSERT f ITEMS cat ITEMS", "[1, 1]");
    c.check("BF.EXISTS f bee", "1");
    c.check("BF.MEXISTS f cat dog ''", "[1, 0, 1]");
    c.check("BF.CARD f", "5");
    c.check("TYPE f", "+MBbloom--");
    let size = c.run("BF.INFO f SIZE")[0].int();
    assert!((120..500).contains(&size), "{size}");
    let info = "[+Capacity, 100, +Size, #, +Number of filters, 1, +Number of items inserted, 5, \
                +Expansion rate, 2]";
    c.check("BF.INFO f", &info.replace('#', &size.to_string()));
    c.check("BF.INFO f items", "[5]");
    c.check("BF.INFO f colour", "-Invalid information value");
    c.check("BF.INFO f ITEMS SIZE", "-ERR wrong number of arguments for 'bf.info' command");
}

#[test]
fn resp3_has_booleans_and_maps() {
    let server = Server::start();
    let mut c = server.client_in(Protocol::Resp3);
    c.check("BF.ADD f ant", "true");
    c.check("BF.MADD f ant bee", "[false, true]");
    c.check("BF.EXISTS f cat", "false");
    c.check("BF.MEXISTS f bee cat", "[true, false]");
    c.check("BF.INFO f CAPACITY", "{+Capacity: 100}");
    assert_eq!(c.run("BF.INFO f").field("Number of items inserted").int(), 2);
}

#[test]
fn options_shape_a_new_filter_only() {
    let server = Server::start();
    let mut c = server.client();
    c.check("BF.RESERVE f 0.0001 2 expansion 3", "+OK");
    c.check("BF.RESERVE f 0.01 100", "-ERR item exists");
    c.check("BF.INSERT f CAPACITY 1000 NONSCALING ITEMS a b c", "[1, 1, 1]");
    c.check("BF.INFO f CAPACITY", "[8]");
    c.check("BF.INFO f FILTERS", "[2]");
    c.check("BF.INSERT f NOCREATE ITEMS c d", "[0, 1]");
    c.check("BF.INSERT g NOCREATE ITEMS a", "-ERR not found");
    c.check("BF.INSERT g NOCREATE CAPACITY 5 ITEMS a", "-ERR not found");
    c.check(
        "BF.INSERT f NOCREATE CAPACITY 5 ITEMS e",
        "-ERR NOCREATE cannot be used together with CAPACITY or ERROR",
    );
    c.check("BF.INSERT g error 1e-9 capacity 1000 expansion 7 items a", "[1]");
    c.check("BF.INFO g EXPANSION", "[7]");
    assert!(c.run("BF.INFO g SIZE")[0].int() > 5000);
}

#[test]
fn a_fixed_filter_refuses_new_items_when_full() {
    const FULL: &str = "-ERR non scaling filter is full";
    let server = Server::start();
    let mut c = server.client();
    c.ok("BF.RESERVE f 0.001 2 NONSCALING");
    c.ok("BF.RESERVE g 0.001 2 EXPANSION 0");
    c.ok("BF.INSERT h NONSCALING EXPANSION 2 CAPACITY 2 ITEMS a");
    for key in ["f", "g", "h"] {
        c.ok(cmd!["BF.ADD", key, "a"]);
        c.check(cmd!["BF.MADD", key, "b", "c", "a"], &format!("[1, {FULL}, 0]"));
        c.check(cmd!["BF.ADD", key, "c"], FULL);
        c.check(cmd!["BF.CARD", key], "2");
        c.check(cmd!["BF.INFO", key, "EXPANSION"], "[nil]");
    }
}

#[test]
fn bad_arguments_create_nothing() {
    const RATE: &str = "-ERR error rate must be in the range (0.000000, 1.000000)";
    const CAPACITY: &str = "-ERR capacity must be in the range [1, 1073741824]";
    const EXPANSION: &str = "-ERR expansion must be in the range [0, 32768]";
    const TOO_LARGE: &str = "-ERR could not create filter: it would be larger than 4 GiB";
    const ARITY: &str = "-ERR wrong number of arguments for 'bf.insert' command";
    let server = Server::start();
    let mut c = server.client();
    for (command, error) in [
        ("BF.RESERVE f x 100", "-ERR bad error rate"),
        ("BF.RESERVE f nan 100", "-ERR bad error rate"),
        ("BF.RESERVE f 0 100", RATE),
        ("BF.RESERVE f 1 100", RATE),
        ("BF.RESERVE f 0.01 1.5", "-ERR bad capacity"),
        ("BF.RESERVE f 0.01 0", CAPACITY),
        ("BF.RESERVE f 0.01 -1", CAPACITY),
        ("BF.RESERVE f 0.01 9223372036854775807", CAPACITY),
        ("BF.RESERVE f 1e-300 1000000000", TOO_LARGE),
        ("BF.RESERVE f 0.01 100 EXPANSION", "-ERR no expansion"),
        ("BF.RESERVE f 0.01 100 EXPANSION x", "-ERR bad expansion"),
        ("BF.RESERVE f 0.01 100 EXPANSION -1", EXPANSION),
        ("BF.RESERVE f 0.01 100 EXPANSION 4294967298", EXPANSION),
        ("BF.RESERVE f 0.01 100 EXPANSION 2 NONSCALING", "-Nonscaling filters cannot expand"),
        ("BF.RESERVE f 0.01 100 QUICKLY", "-ERR syntax error"),
        ("BF.INSERT f CAPACITY 0 ITEMS a", "-Bad capacity"),
        ("BF.INSERT f CAPACITY 1073741825 ITEMS a", "-Bad capacity"),
        ("BF.INSERT f ERROR 2 ITEMS a", "-Bad error rate"),
        ("BF.INSERT f EXPANSION 32769 ITEMS a", "-Bad expansion"),
        ("BF.INSERT f ERROR 1e-300 CAPACITY 1000000000 ITEMS a", TOO_LARGE),
        ("BF.INSERT f QUICKLY ITEMS a", "-Unknown argument received"),
        ("BF.INSERT f CAPACITY 10", ARITY),
        ("BF.INSERT f NONSCALING ITEMS", ARITY),
        ("BF.INSERT f NONSCALING ERROR", ARITY),
    ] {
        c.check(command, error);
    }
    c.check("DBSIZE", "0");
}

#[test]
fn other_types_are_left_alone() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("SET s text");
    for command in [
        "BF.RESERVE s 0.01 100",
        "BF.ADD s a",
        "BF.MADD s a",
        "BF.INSERT s ITEMS a",
        "BF.CARD s",
        "BF.INFO s",
    ] {
        c.check(command, WRONG_TYPE);
    }
    c.check("BF.EXISTS s a", "0");
    c.check("BF.MEXISTS s a b", "[0, 0]");
    c.check("GET s", "'text'");
    c.ok("BF.ADD f a");
    c.check("GET f", WRONG_TYPE);
}

#[test]
fn a_copy_is_independent() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("BF.ADD f ant");
    c.check("COPY f g", "1");
    c.ok("BF.ADD g bee");
    c.check("BF.MEXISTS f ant bee", "[1, 0]");
    c.check("BF.MEXISTS g ant bee", "[1, 1]");
}

#[test]
fn the_rate_holds_after_twentyfold_growth() {
    let server = Server::start();
    let mut c = server.client();
    let mut count_ones = |command: &str, items| {
        let replies = c.run(cmd![command, "f", Command::from_iter(items)]);
        replies.items().iter().map(|reply| reply.int()).sum::<i64>()
    };
    let added = count_ones("BF.MADD", 0..2_000);
    assert_eq!(count_ones("BF.MEXISTS", 0..2_000), 2_000);
    assert!(count_ones("BF.MEXISTS", 2_000..32_000) <= 300);
    assert_eq!(c.run("BF.CARD f").int(), added);
    c.check("BF.INFO f FILTERS", "[5]");
}

#[test]
fn a_large_filter_takes_memory_as_it_is_used_and_stops_at_the_limit() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("BF.RESERVE large 0.01 1073741824");
    c.check("BF.ADD large ant", "1");
    assert!(server.resident_bytes() < 100 << 20);

    c.ok("BF.RESERVE steep 1e-9 30000 EXPANSION 32768");
    c.ok(cmd!["BF.MADD", "steep", Command::from_iter(0..30_000)]);
    c.check(
        "BF.ADD steep ant",
        "-ERR filter is full: it cannot grow past 4 GiB or 1024 sub-filters",
    );
    c.check("BF.INFO steep FILTERS", "[1]");
}
