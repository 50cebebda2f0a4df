//! Writing, rewriting and replaying the log.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::support::{Command, wait_until};

fn append(path: &Path, bytes: &[u8]) {
    fs::File::options().append(true).open(path).unwrap().write_all(bytes).unwrap();
}

fn encode(line: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    Command::from(line).encode(&mut bytes);
    bytes
}

fn len(path: &Path) -> u64 {
    fs::metadata(path).unwrap().len()
}

#[test]
fn every_sync_policy_keeps_writes_through_a_kill() {
    for policy in ["always", "everysec", "no"] {
        let mut server = Server::with(&format!("{LOGGING} --appendfsync {policy}"));
        for round in 0..2 {
            server.client().pipeline(["INCR a", "SELECT 3", "INCR b", "SET c 1 EX 1000"]);
            assert_survives_kill(&mut server);
            assert_eq!(server.client().ok("GET a").text(), (round + 1).to_string());
        }
    }
}

#[test]
fn a_log_cut_at_any_byte_gives_the_whole_units_before_the_cut() {
    let mut server = Server::with(LOGGING);
    let (mut client, path) = (server.client(), last_log_file(&server));
    let mut states = vec![(0, digest(&mut client))];
    for unit in [&["INCR a"][..], &["MULTI", "INCR a", "INCR b", "EXEC"]] {
        client.pipeline(unit.iter().copied());
        states.push((len(&path) as usize, digest(&mut client)));
    }
    // The first write is preceded by a SELECT.
    states.insert(1, (encode("SELECT 0").len(), states[0].1.clone()));
    let (whole, side) = (fs::read(&path).unwrap(), path.with_extension("aof.torn-1"));
    for cut in 0..=whole.len() {
        server.kill();
        fs::write(&path, &whole[..cut]).unwrap();
        server.restart();
        let (end, expected) = states.iter().rfind(|state| state.0 <= cut).unwrap();
        assert_eq!(&digest(&mut server.client()), expected, "cut at {cut}");
        assert_eq!(fs::read(&path).unwrap(), whole[..*end]);
        assert_eq!(fs::read(&side).unwrap_or_default(), whole[*end..cut]);
        _ = fs::remove_file(&side);
    }
}

#[test]
fn a_tail_of_zeros_is_set_aside_unless_that_is_forbidden() {
    let mut server = Server::with(LOGGING);
    server.client().ok("SET a 1");
    let path = last_log_file(&server);
    let (end, tail) = (len(&path), [&b"*3\r\n$3\r\nSET\r\n$1\r"[..], &[0; 40_000]].concat());
    append(&path, &tail);
    let offset = format!("offset {end}");
    assert_refuses(&mut server, "--appendonly yes --aof-load-truncated no", &[&offset]);
    server.restart_with(LOGGING).unwrap();
    assert_has(&server.log(), &["torn", &offset, "incr.aof.torn-1"]);
    assert_eq!(fs::read(path.with_extension("aof.torn-1")).unwrap(), tail);
    server.client().check("INCR a", "2");
    assert_survives_kill(&mut server);
}

#[test]
fn damage_stops_the_start_with_the_file_the_offset_and_what_to_do() {
    let mut server = Server::with(LOGGING);
    server.client().ok("SET a 1");
    let [base, path] = &log_files(&server)[..] else { panic!("a new log has two files") };
    let (good, after) = (fs::read(path).unwrap(), [encode("INCR a"), encode("INCR a")].concat());
    for (damage, why) in [
        (vec![0; 9], "something other than a command"),
        (b"*1\r\n$999\r\nPING\r\n".to_vec(), "a length runs past"),
        (encode("NOTHING a"), "unknown"),
        (encode("SHUTDOWN NOSAVE"), "no place in a log"),
        (encode("SET a"), "no place in a log"),
        (encode("LPUSH a 1"), "WRONGTYPE"),
        (encode("SELECT 16"), "out of range"),
    ] {
        fs::write(path, [&good[..], &damage, &after].concat()).unwrap();
        let offset = format!("offset {}", good.len());
        assert_refuses(&mut server, LOGGING, &[path.to_str().unwrap(), &offset, why, "truncate"]);
    }
    fs::write(path, &good).unwrap();
    let whole = fs::read(base).unwrap();
    fs::write(base, &whole[..whole.len() - 3]).unwrap();
    assert_refuses(&mut server, LOGGING, &["base.rdb", "offset", "ends too soon"]);
    fs::remove_file(base).unwrap();
    assert_refuses(&mut server, LOGGING, &["base.rdb", "backup"]);
    fs::write(base, whole).unwrap();
    let manifest = log_dir(&server).join("appendonly.aof.manifest");
    fs::rename(&manifest, server.dir().join("aside")).unwrap();
    assert_refuses(&mut server, LOGGING, &["manifest", "missing"]);
    fs::rename(server.dir().join("aside"), manifest).unwrap();
    server.restart();
    server.client().check("INCR a", "2");
}

#[test]
fn nothing_expires_during_a_replay() {
    let mut server = Server::with(LOGGING);
    let path = last_log_file(&server);
    server.kill();
    let lines =
        ["SET kept 1 PXAT 1000", "INCR kept", "PERSIST kept", "SET gone 1 PXAT 1000", "INCR gone"];
    lines.iter().for_each(|line| append(&path, &encode(line)));
    server.restart();
    let mut client = server.client();
    client.check("INCR kept", "3");
    client.check("INCR gone", "1");
    assert_survives_kill(&mut server);
}

#[test]
fn served_waiters_and_evictions_are_logged() {
    let mut server = Server::with("--appendonly yes --maxmemory-policy allkeys-random");
    let (mut client, mut waiter) = (server.client(), server.client());
    waiter.send("BLMOVE from to LEFT LEFT 0");
    client.wait_for_blocked(1);
    client.ok("RPUSH from a b");
    waiter.read();
    assert_survives_kill(&mut server);

    let mut client = server.client();
    let limit = client.info("used_memory").parse::<usize>().unwrap() + (1 << 20);
    client.ok(cmd!["CONFIG", "SET", "maxmemory", limit]);
    (0..200).for_each(|i| _ = client.ok(cmd!["SET", i, [b'v'; 10_000]]));
    client.ok("CONFIG SET maxmemory 0");
    assert_ne!(client.info("evicted_keys"), "0");
    assert_survives_kill(&mut server);
}

#[test]
fn a_renamed_command_is_logged_under_its_own_name() {
    let mut server =
        Server::with("--appendonly yes --rename-command SET PUT --rename-command INCR ''");
    server.client().ok("PUT a 1");
    append(&last_log_file(&server), &encode("INCR a"));
    server.restart();
    server.client().check("INCRBY a 1", "3");
    server.restart_with(LOGGING).unwrap();
    server.client().check("INCR a", "4");
}

#[test]
fn a_rewrite_keeps_the_writes_made_meanwhile_and_removes_the_old_files() {
    let mut server = Server::with(LOGGING);
    let (mut client, old_files) = (server.client(), log_files(&server));
    fill(&mut client, "key", 2000);
    client.ok("DEBUG SNAPSHOT-STEPS 10");
    client.check("BGREWRITEAOF", "+Background append only file rewriting started");
    client.check("BGREWRITEAOF", "-ERR Background append only file rewriting already in progress");
    wait_until("the walk starts", || client.info("current_save_keys_total") == "2000");
    client.pipeline((0..2000).map(|i| format!("INCR key{i}")));
    client.check("BGSAVE", "+Background saving scheduled");
    client.run_and_settle("DEBUG SNAPSHOT-STEPS -1");
    assert!(old_files.iter().all(|file| !file.exists()) && dump(&server).exists());
    let bytes: u64 = log_files(&server).iter().map(|file| len(file)).sum();
    assert_eq!(client.info("aof_current_size"), bytes.to_string());
    assert_survives_kill(&mut server);
}

#[test]
fn a_log_is_rewritten_once_it_has_grown() {
    let server = Server::with(
        "--appendonly yes --auto-aof-rewrite-min-size 10kb --auto-aof-rewrite-percentage 0",
    );
    let mut client = server.client();
    client.pipeline(["INCR a"; 1000]);
    client.settle();
    assert_eq!(client.info("aof_rewrites"), "0");
    client.run_and_settle("CONFIG SET auto-aof-rewrite-percentage 100");
    assert_eq!(len(&last_log_file(&server)), 0);
    client.pipeline(["INCR a"; 100]);
    client.advance_clock(60_000);
    client.settle();
    assert_eq!(client.info("aof_rewrites"), "1");
}

#[test]
fn a_rewritten_log_holds_thin_bitmaps_in_proportion_to_their_bits() {
    let mut server = Server::with(LOGGING);
    let mut client = server.client();
    client.pipeline((0..1000u64).map(|i| cmd!["SETBIT", "wide", i * 4_000_037, 1]));
    client.pipeline([
        "SELECT 2",
        "SETBIT last 4294967295 0",
        "SETRANGE last 70000 text",
        "EXPIRE last 9999",
    ]);
    client.run_and_settle("BGREWRITEAOF");
    let bytes = len(&log_files(&server)[0]);
    assert!(bytes < 50_000, "{bytes} bytes");
    assert_survives_kill(&mut server);
    assert!(server.client().info("used_memory").parse::<u64>().unwrap() < 10 << 20);
}

#[test]
fn the_log_can_be_turned_on_and_off() {
    let mut server = Server::start();
    let mut client = server.client();
    client.ok("INCR a");
    for _ in 0..2 {
        client.pipeline(["MULTI", "INCR a", "CONFIG SET appendonly no", "INCR a", "EXEC"]);
        client.pipeline([
            "MULTI",
            "INCR a",
            "CONFIG SET appendonly yes",
            "INCR a",
            "EXEC",
            "INCR a",
        ]);
        client.settle();
    }
    client.check("INCR a", "12");
    server.restart_with(LOGGING).unwrap();
    server.client().check("INCR a", "13");
}

#[test]
fn data_files_are_private() {
    let server = Server::with(LOGGING);
    server.client().pipeline(["SET a 1", "SAVE"]);
    let files = contents(&server.dir()).into_iter().map(|file| file.0);
    for path in files.chain([log_dir(&server)]) {
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}

#[test]
fn a_long_load_answers_loading_and_shows_its_progress() {
    let server = Server::with(LOGGING);
    let (mut loader, mut other) = (server.client(), server.client());
    fill(&mut loader, "key", 20_000);
    wait_until("a load is seen in progress", || {
        loader.send("DEBUG LOADAOF");
        let mut replies = other.pipeline(["GET key7", "INFO persistence"]);
        while replies[0].is_error() && replies[1].text().contains("loading_loaded_bytes:0\r") {
            replies = other.pipeline(["GET key7", "INFO persistence"]);
        }
        assert_eq!(loader.read().to_string(), "+OK");
        let is_seen = replies[0].is_error() && replies[1].text().contains("loading_loaded_perc:");
        assert!(
            ["7", "LOADING Redis is loading the dataset in memory"].contains(&&*replies[0].text())
        );
        is_seen
    });
    other.check("DBSIZE", "20000");
}

#[test]
fn a_script_is_logged_as_one_unit_and_libraries_survive_a_rewrite() {
    let mut server = Server::with(LOGGING);
    let mut client = server.client();
    let twice = "redis.call('INCR', 'a') return redis.call('INCR', 'a')";
    let library =
        format!("#!lua name=kept\nredis.register_function('twice', function() {twice} end)");
    client.ok(cmd!["FUNCTION", "LOAD", library]);
    client.run_and_settle("BGREWRITEAOF");
    client.pipeline([cmd!["FCALL", "twice", 0], cmd!["EVAL", twice, 0]]);
    server.kill();
    let path = last_log_file(&server);
    fs::File::options().write(true).open(&path).unwrap().set_len(len(&path) - 1).unwrap();
    server.restart();
    server.client().check("FCALL twice 0", "4");
}

#[test]
fn waitaof_does_not_take_a_write_beside_the_first_base_to_be_in_it() {
    let server = Server::with("--appendfsync no");
    let (mut client, mut other) = (server.client(), server.client());
    client.pipeline(["DEBUG SNAPSHOT-STEPS 0", "CONFIG SET appendonly yes"]);
    let draft = log_dir(&server).join("appendonly.aof.1.base.rdb.tmp");
    wait_until("the snapshot has been taken", || draft.exists());
    client.ok("SET late 1");
    let number = client.ok("CLIENT ID").int();
    client.send("WAITAOF 1 0 0");
    other.wait_for_blocked(1);
    other.run_and_settle("DEBUG SNAPSHOT-STEPS -1");
    other.ok(cmd!["CLIENT", "UNBLOCK", number]);
    assert_eq!(client.read(), "[0, 0]");
    other.ok("CONFIG SET appendfsync everysec");
    client.check("WAITAOF 1 0 0", "[1, 0]");
}

#[test]
fn a_transaction_that_turns_the_log_off_leaves_nothing_for_the_next_log() {
    let mut server = Server::with(LOGGING);
    let (mut client, primary) = (server.client(), Server::start());
    let follow = format!("REPLICAOF 127.0.0.1 {}", primary.port());
    let detour = ["CONFIG SET appendonly no", &follow, "REPLICAOF NO ONE"];
    client.pipeline([&["MULTI", "INCR n"][..], &detour, &["EXEC"]].concat());
    client.run_and_settle("CONFIG SET appendonly yes");
    client.check("INCR n", "2");
    assert_survives_kill(&mut server);
}
