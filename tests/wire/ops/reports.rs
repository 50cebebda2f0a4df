//! INFO, MEMORY, and what the server says of itself.

use super::count;
use crate::support::{Client, Protocol, Server, cmd, wait_until};

fn titles(client: &mut Client, command: &str) -> String {
    let info = client.ok(command).text();
    Vec::from_iter(info.lines().filter_map(|line| line.strip_prefix("# "))).join(" ")
}

#[test]
fn it_answers_as_redis_and_gives_its_own_version_apart() {
    let server = Server::start();
    let mut c = server.client_in(Protocol::Resp3);
    let hello = c.run("HELLO");
    assert_eq!([hello.field("server").text(), hello.field("version").text()], ["redis", "7.4.0"]);
    assert_eq!(c.info("redis_version"), "7.4.0");
    assert_eq!(c.info("tessera_version"), env!("CARGO_PKG_VERSION"));
    assert_eq!(c.info("listener0"), format!("name=tcp,bind=127.0.0.1,port={}", server.port()));
    assert!(c.run("LOLWUT").text().ends_with("Redis ver. 7.4.0\n"));
    assert!(c.run("CLIENT MAINT_NOTIFICATIONS on").is_error());
    c.check("PING", "+PONG");
}

#[test]
fn sections_are_chosen_by_name() {
    let server = Server::start();
    let mut c = server.client();
    let usual = "Server Clients Memory Persistence Stats Replication CPU Modules";
    assert_eq!(titles(&mut c, "INFO"), format!("{usual} Errorstats Cluster Keyspace"));
    let all = format!("{usual} Commandstats Errorstats Latencystats Cluster Keyspace");
    assert_eq!(titles(&mut c, "INFO all"), all);
    assert_eq!(titles(&mut c, "INFO KEYSPACE none cpu cpu"), "CPU Keyspace");
    let info = c.run("INFO all").text();
    let mut names = Vec::from_iter(info.lines().filter_map(|line| Some(line.split_once(':')?.0)));
    names.sort_unstable();
    assert_eq!(names.windows(2).find(|pair| pair[0] == pair[1]), None);
}

#[test]
fn commands_errors_and_keys_are_counted_until_resetstat() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("CONFIG RESETSTAT");
    c.pipeline(["SET a 1", "SET b 1 EX 100", "GET a", "GET none", "GET", "LPOP a", "nonsense"]);
    c.pipeline(["MULTI", "GET b", "EXEC"]);
    assert_eq!(count(&mut c, "total_commands_processed"), 9);
    for (field, start, end) in [
        ("cmdstat_get", "calls=3,", "rejected_calls=1,failed_calls=0"),
        ("cmdstat_lpop", "calls=1,", "rejected_calls=0,failed_calls=1"),
        ("cmdstat_config|resetstat", "calls=1,", ""),
        ("errorstat_ERR", "count=2", ""),
        ("errorstat_WRONGTYPE", "count=1", ""),
        ("db0", "keys=2,expires=1,", "subexpiry=0"),
    ] {
        let value = c.info(field);
        assert!(value.starts_with(start) && value.ends_with(end), "{field} is {value}");
    }
    let fields = ["keyspace_hits", "keyspace_misses", "total_error_replies"];
    assert_eq!(fields.map(|field| count(&mut c, field)), [2, 1, 3]);
    c.ok("CONFIG RESETSTAT");
    assert_eq!(fields.map(|field| count(&mut c, field)), [0; 3]);
    assert!(!c.run("INFO all").text().contains("stat_get"));
}

#[test]
fn traffic_is_counted_to_the_byte() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("CONFIG RESETSTAT");
    c.send_raw(b"PING\r\nPING\r\n");
    c.read_raw(14);
    c.send_raw(b"INFO\r\n");
    let info = c.read().text();
    assert!(info.contains("total_net_input_bytes:18\r\ntotal_net_output_bytes:19\r\n"), "{info}");
    assert!(count(&mut c, "eventloop_cycles") >= 2);
}

#[test]
fn replication_traffic_is_counted_apart() {
    let servers = [Server::start(), Server::start()];
    let [mut primary, mut replica] = servers.each_ref().map(Server::client);
    replica.ok(cmd!["REPLICAOF", "127.0.0.1", servers[0].port()]);
    wait_until("the link is up", || replica.info("master_link_status") == "up");
    primary.pipeline(["SET k x\\{50000}", "GET k", "WAIT 1 0"]);
    assert!((50_000..55_000).contains(&count(&mut primary, "total_net_repl_output_bytes")));
    assert!((50_000..55_000).contains(&count(&mut replica, "total_net_repl_input_bytes")));
    assert_eq!(count(&mut primary, "total_net_repl_input_bytes"), 0);
}

#[test]
fn waiters_and_watchers_are_counted() {
    let server = Server::start();
    let mut c = server.client();
    c.pipeline(["XGROUP CREATE s g $ MKSTREAM", "WATCH a b"]);
    let waiters = ["BLPOP a b 1000", "BLPOP b 0", "XREADGROUP GROUP g c BLOCK 0 STREAMS s >"].map(
        |command| {
            let mut waiter = server.client();
            waiter.send(command);
            waiter
        },
    );
    c.wait_for_blocked(3);
    let fields = [
        "connected_clients",
        "clients_in_timeout_table",
        "total_blocking_keys",
        "total_blocking_keys_on_nokey",
        "watching_clients",
        "total_watched_keys",
    ];
    assert_eq!(fields.map(|field| count(&mut c, field)), [4, 1, 3, 1, 1, 2]);
    drop(waiters);
    wait_until("they have gone", || fields.map(|field| count(&mut c, field)) == [1, 0, 0, 0, 1, 2]);
}

#[test]
fn invented_error_codes_are_bounded_and_forge_no_field() {
    let server = Server::start();
    let mut c = server.client();
    let fail = |code: String| cmd!["EVAL", "return {err = ARGV[1]}", 0, code + " reason"];
    c.run(fail("a:1,b=2#".into()));
    assert_eq!(c.info("errorstat_a_1_b_2_"), "count=1");
    c.pipeline((0..200).map(|code| fail(format!("E{code}"))));
    assert_eq!(c.run("INFO errorstats").text().lines().count(), 1 + 128);
    assert_eq!(count(&mut c, "total_error_replies"), 201);
}

#[test]
fn memory_reports_follow_the_data() {
    const BYTES: u64 = 40 << 20;
    let server = Server::start();
    let mut c = server.client();
    c.pipeline((0..40).map(|key| cmd!["SET", key, vec![b'x'; 1 << 20]]));
    let stats = c.run("MEMORY STATS");
    assert_eq!(stats.field("keys.count").int(), 40);
    assert!((BYTES..BYTES + BYTES / 5).contains(&(stats.field("dataset.bytes").int() as u64)));
    assert!(count(&mut c, "used_memory_rss") > BYTES);
    c.pipeline(["FLUSHALL SYNC", "MEMORY PURGE"]);
    assert!(count(&mut c, "used_memory") < BYTES / 4 && count(&mut c, "used_memory_peak") > BYTES);
    assert!(c.run("MEMORY DOCTOR").text().contains("at the peak"));
}

#[test]
fn every_container_has_help_that_names_its_subcommands() {
    let server = Server::start();
    let mut c = server.client();
    let names = c.run("COMMAND LIST").texts();
    let subcommands = Vec::from_iter(names.iter().filter_map(|name| name.split_once('|')));
    assert!(subcommands.len() > 100);
    for (container, subcommand) in subcommands {
        let help = c.ok(cmd![container, "HELP"]).texts();
        let is_named = |line: &String| line.split(' ').next() == Some(&subcommand.to_uppercase());
        assert!(help.iter().any(is_named), "{container} HELP lacks {subcommand}");
    }
}

#[test]
fn the_commands_that_redis_lacks_are_documented() {
    let server = Server::start();
    let mut c = server.client();
    for name in ["bitopcount", "bitscan", "bitstreak", "pfintercount"] {
        let docs = c.run(cmd!["COMMAND", "DOCS", name]);
        assert!(!docs.field(name).field("arguments").items().is_empty());
    }
    for name in ["geosearch", "geosearchstore"] {
        assert!(c.run(cmd!["COMMAND", "DOCS", name]).to_string().contains("'BYPOLYGON'"));
    }
}
