//! Unusual values, which must come back from the log as they were.

use super::*;
use crate::support::Command;

#[test]
fn fields_that_expired_before_a_move_stay_gone() {
    let mut server = Server::with(LOGGING);
    for verb in ["RENAMENX", "COPY", "MOVE", "RESTORE"] {
        let mut c = server.client();
        c.pipeline(["DEBUG SET-ACTIVE-EXPIRE 0", "FLUSHALL", "SET new v EX 10", "SELECT 1"]);
        c.pipeline(["HSETEX new EX 10 FIELDS 1 f 10", "SET old v EX 10"]);
        let payload = c.ok("DUMP new").bytes().to_vec();
        c.advance_clock(10_001);
        let (db, key, command) = match verb {
            "MOVE" => (0, "new", cmd![verb, "new", 0]),
            "RESTORE" => {
                c.ok("SELECT 0");
                (0, "new", cmd![verb, "new", 0, payload])
            }
            _ => (1, "old", cmd![verb, "new", "old"]),
        };
        c.ok(command);
        c.ok(cmd!["SELECT", db]);
        c.check(cmd!["HINCRBY", key, "f", 1], "1");
        server.restart();
        let mut c = server.client();
        c.ok(cmd!["SELECT", db]);
        assert_eq!(c.run(cmd!["HGET", key, "f"]).to_string(), "'1'", "after {verb}");
    }
}

/// A payload of version 12, with no checksum.
fn payload(parts: &[&[u8]]) -> Vec<u8> {
    [&parts.concat()[..], &[12, 0], &[0; 8]].concat()
}

#[test]
fn what_only_restore_can_make_is_logged_in_a_form_that_replays() {
    let mut server = Server::with(LOGGING);
    let mut c = server.client();
    let far_ms = 1i64 << 47;
    c.ok(cmd![
        "RESTORE",
        "h",
        0,
        payload(&[b"\x18", &far_ms.to_le_bytes(), b"\x01\x01\x01f\x011"])
    ]);
    c.check("HINCRBYFLOAT h f 1", "'2'");
    assert!(c.run(cmd!["HPEXPIREAT", "h", far_ms, "FIELDS", 1, "f"]).is_error());

    c.pipeline(["XADD s 1 f v", "XGROUP CREATE s g 0"]);
    c.ok(cmd!["XCLAIM", "s", "g", "ann", 0, 1, "FORCE", "RETRYCOUNT", i64::MAX]);
    let mut dumped = c.ok("DUMP s").bytes().to_vec();
    let count = [&[0x81][..], &i64::MAX.to_be_bytes()].concat();
    let at = dumped.windows(count.len()).position(|bytes| bytes == count).unwrap();
    dumped[at + 1] = 0xff;
    c.ok(cmd!["RESTORE", "s", 0, payload(&[&dumped[..dumped.len() - 10]]), "REPLACE"]);
    c.check("XCLAIM s g bo 0 1 JUSTID", "['1-0']");
    assert_survives_kill(&mut server);
    server.client().check("HPEXPIRETIME h FIELDS 1 f", &format!("[{far_ms}]"));
}

#[test]
fn a_long_consumer_name_is_not_repeated_for_each_entry() {
    const NAME_BYTES: usize = 1 << 20;
    let mut server = Server::with(LOGGING);
    let mut c = server.client();
    let (name, ids) = (vec![b'n'; NAME_BYTES], (1..=3000).collect::<Command>());
    c.pipeline((1..=3000).map(|id| cmd!["XADD", "s", id, "f", "v"]));
    c.pipeline(["XGROUP CREATE s g 0", "XREADGROUP GROUP g ann STREAMS s >", "XDEL s 7 9"]);
    c.ok("XCLAIM s g ann 0 2 4 4 6");
    c.ok(cmd!["XCLAIM", "s", "g", &name, 0, &ids]);
    c.ok(cmd!["XREADGROUP", "GROUP", "g", &name, "STREAMS", "s", 0]);
    assert!(fs::metadata(last_log_file(&server)).unwrap().len() < 10 * NAME_BYTES as u64);
    for listing in ["XPENDING s g - + 3000", "XINFO STREAM s FULL COUNT 0"] {
        c.check(listing, "-ERR reply would exceed 2 GB");
    }
    assert_eq!(c.ok("XPENDING s g 4 4 1")[0][3].int(), 5);
    assert_survives_kill(&mut server);
}

#[test]
fn lower_limits_do_not_stop_a_replay() {
    let mut server = Server::with(LOGGING);
    let mut c = server.client();
    let library = "#!lua name=big\nlocal text = 'x' for i = 1, 21 do text = text .. text end \
                   redis.register_function('len', function() return #text end)";
    c.ok(cmd!["FUNCTION", "LOAD", library]);
    for write in ["SETBIT b 80000000 1", "BITFIELD f SET u8 #9000000 7", "SETRANGE r 3000000 x"] {
        c.ok(write);
    }
    c.ok("APPEND r y");
    c.ok(cmd!["SET", "long", vec![b'v'; 2 << 20]]);
    server.kill();
    // Redis 6 could log a script in place of its effects.
    let script = format!("redis.call('setbit', 's', 8e7, 1) return '{}'", "x".repeat(2 << 20));
    let mut log = fs::read(last_log_file(&server)).unwrap();
    cmd!["EVAL", script, 0].encode(&mut log);
    fs::write(last_log_file(&server), log).unwrap();

    let strict = format!("{LOGGING} --proto-max-bulk-len 1mb --lua-memory-limit 1mb");
    for _from in ["commands", "a base"] {
        server.restart_with(&strict).unwrap();
        let mut c = server.client();
        let lens = c.pipeline(["b", "f", "r", "long", "s"].map(|key| cmd!["STRLEN", key]));
        let lens: Vec<_> = lens.iter().map(|len| len.int()).collect();
        assert_eq!(lens, [10_000_001, 9_000_001, 3_000_002, 2 << 20, 10_000_001]);
        assert!(c.run("SETBIT b 80000000 0").is_error());
        c.ok("CONFIG SET lua-memory-limit 1gb");
        c.check("FCALL len 0", "2097152");
        c.run_and_settle("BGREWRITEAOF");
    }
}
