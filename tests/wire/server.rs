//! Starting, stopping and describing the server.

use std::net::TcpListener;
use std::process::Command;

use crate::support::{Server, cmd};

/// The one line that the server gives for not starting.
fn refusal(arguments: &[&str]) -> String {
    let dir = tempfile::tempdir().unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_tessera-server"))
        .args(arguments)
        .current_dir(&dir)
        .output()
        .unwrap();
    let reason = String::from_utf8(output.stderr).unwrap();
    assert_eq!((output.status.code(), reason.lines().count()), (Some(1), 1), "{reason}");
    reason
}

#[test]
fn a_taken_port_or_a_bad_setting_is_named() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    assert!(refusal(&["--bind", "127.0.0.1", "--port", &port]).contains("in use"));
    assert!(refusal(&["--port", "70000"]).contains("between 0 and 65535"));
    assert!(refusal(&["--prot", "1"]).contains("'port'"));
    assert!(refusal(&["--port", &port, "--dir", "no/such\ndirectory"]).contains("directory"));
    assert!(refusal(&["missing.conf"]).contains("missing.conf"));
}

#[test]
fn signals_and_shutdown_stop_it_cleanly() {
    for signal in ["TERM", "INT"] {
        let mut server = Server::start();
        server.signal(signal);
        assert!(server.wait_for_exit().success());
    }
    let mut server = Server::start();
    server.client().send("SHUTDOWN");
    assert!(server.wait_for_exit().success());
}

#[test]
fn config_set_changes_all_or_nothing() {
    let server = Server::start();
    let mut c = server.client();
    c.check("CONFIG SET zset-max-ziplist-entries 7 MAXMEMORY 1GB", "+OK");
    assert!(c.run("CONFIG SET maxmemory 2gb hz x").text().contains("argument 'hz'"));
    c.check("CONFIG GET zset-max-listpack-entries", "['zset-max-listpack-entries', '7']");
    c.check("CONFIG GET maxmemory", "['maxmemory', '1073741824']");
}

#[test]
fn debug_is_off_unless_enabled() {
    let server = Server::with("--enable-debug-command no");
    assert!(
        server.client().run("DEBUG SLEEP 0").text().starts_with("ERR DEBUG command not allowed")
    );
}

#[test]
fn every_command_is_described() {
    let server = Server::start();
    let mut c = server.client();
    assert_eq!(c.run("COMMAND").items().len() as i64, c.run("COMMAND COUNT").int());
    for name in c.run("COMMAND LIST").texts() {
        let docs = c.run(cmd!["COMMAND", "DOCS", &name]);
        assert!(docs[1].field("summary").text().ends_with('.'), "{name}");
        let info = c.run(cmd!["COMMAND", "INFO", &name]);
        let has_keys = info[0][3].int() > 0 && !info[0][8].to_string().contains("not_key");
        assert!(!has_keys || docs.to_string().contains("'type', 'key'"), "{docs}");
        let own_words = 1 + i64::from(name.contains('|'));
        let has_arguments = docs[1].to_string().contains("'arguments'");
        assert!(
            has_arguments || info[0][1].int().abs() <= own_words || !info[0][9].items().is_empty(),
            "{name}"
        );
    }
}

#[test]
fn info_counts_what_happened() {
    let server = Server::start();
    let mut c = server.client();
    c.pipeline(["CONFIG RESETSTAT", "SET a 1 EX 100", "GET a", "GET b", "LPUSH a x", "GET"]);
    assert_eq!([c.info("keyspace_hits"), c.info("keyspace_misses")], ["1", "1"]);
    assert_eq!([c.info("errorstat_WRONGTYPE"), c.info("total_error_replies")], ["count=1", "2"]);
    assert!(c.info("db0").starts_with("keys=1,expires=1,"));
    let gets = c.info("cmdstat_get");
    assert!(
        gets.starts_with("calls=2,") && gets.ends_with("rejected_calls=1,failed_calls=0"),
        "{gets}"
    );
}
