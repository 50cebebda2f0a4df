//! Disks that fail, and come back.

use super::*;
use crate::support::wait_until;

const LOG_FAILED: &str = "MISCONF Errors writing to the AOF file";

#[track_caller]
fn assert_only_reads_work(client: &mut Client, error: &str) {
    assert_has(&client.run("SET refused 1").text(), &[error]);
    client.check("EXISTS before refused", "1");
}

/// Mends the disk, and moves the clock past any wait between attempts.
fn recover(client: &mut Client) {
    client.ok("DEBUG FAIL-DISK NONE");
    wait_until("writes are taken again", || {
        client.advance_clock(5000);
        !client.run("SET after 1").is_error()
    });
}

#[test]
fn on_a_full_disk_writes_fail_and_reads_go_on() {
    let mut server = Server::with(LOGGING);
    let mut client = server.client();
    client.pipeline([
        "DEBUG SET-ACTIVE-EXPIRE 0",
        "SET before 1",
        "PFADD hll a",
        "SET brief 1 EX 9",
    ]);
    client.advance_clock(10_000);
    client.ok("DEBUG FAIL-DISK WRITE");
    let replies = client.pipeline(["SET torn 1", "EXISTS before brief", "INCR torn"]);
    assert_has(&replies[0].text(), &[LOG_FAILED, "No space left"]);
    assert_eq!(replies[1].int(), 1);
    assert_has(&replies[2].text(), &[LOG_FAILED]);
    assert_only_reads_work(&mut client, LOG_FAILED);
    client.check("PFCOUNT hll", "1");
    assert_eq!(client.info("aof_last_write_status"), "err");
    recover(&mut client);
    assert_eq!(client.info("aof_last_write_status"), "ok");
    assert_survives_kill(&mut server);
}

#[test]
fn a_kill_while_the_disk_is_full_keeps_what_was_acknowledged() {
    let mut server = Server::with(LOGGING);
    server.client().ok("SET before 1");
    server.client().pipeline(["DEBUG FAIL-DISK WRITE", "SET torn 1"]);
    server.restart();
    server.client().check("EXISTS before torn", "1");
}

#[test]
fn after_a_failed_sync_only_a_new_base_is_trusted() {
    for policy in ["always", "everysec"] {
        let mut server = Server::with(&format!("{LOGGING} --appendfsync {policy}"));
        let (mut client, doubtful) = (server.client(), last_log_file(&server));
        client.ok("SET before 1");
        client.ok("DEBUG FAIL-DISK SYNC");
        let is_refused = client.run("INCR n").is_error();
        assert!(is_refused || policy == "everysec");
        wait_until("a new base fails too", || client.info("aof_last_bgrewrite_status") == "err");
        assert_only_reads_work(&mut client, LOG_FAILED);
        recover(&mut client);
        assert!(!doubtful.exists());
        assert_survives_kill(&mut server);
    }
}

#[test]
fn a_rewrite_that_fails_at_either_stage_leaves_the_log_whole() {
    for fault in ["WRITE", "SYNC", "RENAME"] {
        let mut server = Server::with("--appendonly yes --appendfsync no");
        let mut client = server.client();
        fill(&mut client, "key", 100);
        client.ok(cmd!["DEBUG", "FAIL-DISK", fault]);
        client.run_and_settle("BGREWRITEAOF");
        assert_eq!(client.info("aof_last_bgrewrite_status"), "err");

        client.pipeline(["DEBUG FAIL-DISK NONE", "DEBUG SNAPSHOT-STEPS 0", "BGREWRITEAOF"]);
        wait_until("the walk starts", || {
            client.info("current_save_keys_total") == "100"
                && client.info("aof_pending_bio_fsync") == "0"
        });
        client.ok("INCR key1");
        client.ok(cmd!["DEBUG", "FAIL-DISK", fault]);
        client.run_and_settle("DEBUG SNAPSHOT-STEPS -1");
        assert_eq!(client.info("aof_rewrites_consecutive_failures"), "2");
        client.ok("DEBUG FAIL-DISK NONE");
        client.check("INCR key1", "3");
        assert_survives_kill(&mut server);
    }
}

#[test]
fn a_log_that_cannot_be_started_refuses_writes_until_it_is_turned_off() {
    let server = Server::start();
    let mut client = server.client();
    client.pipeline(["SET before 1", "DEBUG FAIL-DISK RENAME", "CONFIG SET appendonly yes"]);
    wait_until("the base fails", || client.info("aof_last_bgrewrite_status") == "err");
    assert_only_reads_work(&mut client, LOG_FAILED);
    client.check("SHUTDOWN", "-ERR Errors trying to SHUTDOWN. Check logs.");
    client.ok("CONFIG SET appendonly no");
    client.ok("SET after 1");
}

#[test]
fn a_failed_save_keeps_the_old_dump_and_stops_writes_until_one_succeeds() {
    const SAVE_FAILED: &str = "MISCONF Redis is configured to save RDB snapshots";
    for fault in ["WRITE", "SYNC", "RENAME"] {
        let mut server = Server::with("--save '3600 1'");
        let mut client = server.client();
        client.pipeline(["SET before 1", "SAVE", "SET unsaved 1"]);
        let files = contents(&server.dir());
        client.ok(cmd!["DEBUG", "FAIL-DISK", fault]);
        client.run_and_settle("BGSAVE");
        assert_eq!(client.info("rdb_last_bgsave_status"), "err");
        assert_only_reads_work(&mut client, SAVE_FAILED);
        client.ok("CONFIG SET stop-writes-on-bgsave-error no");
        client.ok("SET allowed 1");
        client.ok("CONFIG SET stop-writes-on-bgsave-error yes");
        assert!(client.run("SAVE").is_error() && client.run("SHUTDOWN").is_error());
        assert!(contents(&server.dir()) == files);
        recover(&mut client);
        server.restart();
        server.client().check("EXISTS before unsaved allowed", "3");
    }
}

#[test]
fn force_stops_a_server_that_cannot_save() {
    let mut server = Server::with("--save '3600 1'");
    server.client().ok("DEBUG FAIL-DISK WRITE");
    server.signal("TERM");
    wait_until("the signal is refused", || server.log().contains("not stopping"));
    shut_down(&mut server, "SHUTDOWN FORCE");
}

#[test]
fn a_transaction_during_which_the_log_fails_is_not_acknowledged() {
    let server = Server::with(LOGGING);
    let mut client = server.client();
    client.pipeline(["DEBUG SET-ACTIVE-EXPIRE 0", "SET brief 1 EX 9"]);
    client.advance_clock(10_000);
    client.ok("DEBUG FAIL-DISK WRITE");
    // The read's DEL is what meets the full disk, at the commit that CONFIG SET makes.
    let replies = client.pipeline(["GET brief", "MULTI", "CONFIG SET hz 10", "SET late 1", "EXEC"]);
    assert!(replies[4].is_error(), "{}", replies[4]);
}
