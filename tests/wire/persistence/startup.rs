//! Choosing between the dump and the log.

use std::time::{Duration, SystemTime};

use super::*;
use crate::support::{Launcher, Program};

const BOTH: &str = "--appendonly yes --save '3600 1'";
const DUMP_ONLY: &str = "--save '3600 1'";
const FOREIGN_DUMP: &[&str] = &["did not come from the log", "appendonlydir away", "dump.rdb away"];
const NEWER_LOG: &[&str] = &["appendonly is no", "start with appendonly yes", "appendonlydir away"];

#[track_caller]
fn assert_starts_with(server: &mut Server, flags: &str, count: &str) {
    server.restart_with(flags).unwrap();
    assert_eq!(server.client().ok("GET count").text(), count);
}

#[test]
fn a_dump_with_no_log_becomes_the_base() {
    let mut server = Server::start();
    server.client().pipeline(["INCR count", "SAVE"]);
    assert_starts_with(&mut server, LOGGING, "1");
    server.client().ok("INCR count");
    assert_starts_with(&mut server, LOGGING, "2");
    fs::remove_file(dump(&server)).unwrap();
    assert_starts_with(&mut server, LOGGING, "2");
}

#[test]
fn the_log_wins_over_a_dump_that_was_saved_beside_it() {
    let mut server = Server::with(BOTH);
    server.client().pipeline(["INCR count", "SAVE", "INCR count"]);
    assert_starts_with(&mut server, BOTH, "2");
    assert_ne!(server.client().info("rdb_changes_since_last_save"), "0");
    server.client().run_and_settle("BGREWRITEAOF");
    assert_starts_with(&mut server, BOTH, "2");
    shut_down(&mut server, "SHUTDOWN");
    assert_starts_with(&mut server, BOTH, "2");
    assert_eq!(server.client().info("rdb_changes_since_last_save"), "0");
    assert!(!server.log().contains("comparing"));
}

#[test]
fn a_restored_backup_beside_a_log_needs_a_choice() {
    let mut server = Server::with(BOTH);
    server.client().pipeline(["INCR count", "SAVE"]);
    let backup = fs::read(dump(&server)).unwrap();
    server.client().ok("INCR count");
    shut_down(&mut server, "SHUTDOWN");
    fs::write(dump(&server), &backup).unwrap();
    assert_refuses(&mut server, BOTH, FOREIGN_DUMP);

    fs::remove_file(dump(&server)).unwrap();
    assert_starts_with(&mut server, BOTH, "2");
    fs::write(dump(&server), &backup).unwrap();
    assert_refuses(&mut server, BOTH, FOREIGN_DUMP);
    fs::remove_dir_all(log_dir(&server)).unwrap();
    assert_starts_with(&mut server, BOTH, "1");
}

#[test]
fn a_later_run_with_the_log_off_needs_a_choice_if_it_wrote() {
    let mut server = Server::with(BOTH);
    server.client().ok("INCR count");
    for flags in [DUMP_ONLY, BOTH, DUMP_ONLY] {
        shut_down(&mut server, "SHUTDOWN");
        assert_starts_with(&mut server, flags, "1");
    }
    server.client().ok("INCR count");
    shut_down(&mut server, "SHUTDOWN");
    assert_refuses(&mut server, BOTH, FOREIGN_DUMP);
    assert_starts_with(&mut server, DUMP_ONLY, "2");
    server.client().run_and_settle("CONFIG SET appendonly yes");
    server.client().ok("INCR count");
    assert_starts_with(&mut server, BOTH, "3");
}

#[test]
fn a_log_with_newer_data_is_not_passed_over() {
    let mut server = Server::with(BOTH);
    server.restart_with(DUMP_ONLY).expect("an empty log has nothing to lose");
    server.restart_with(BOTH).unwrap();
    server.client().ok("INCR count");
    assert_refuses(&mut server, DUMP_ONLY, NEWER_LOG);
    assert_starts_with(&mut server, BOTH, "1");
    server.client().pipeline(["SAVE", "INCR count"]);
    assert_refuses(&mut server, "", NEWER_LOG);

    assert_starts_with(&mut server, BOTH, "2");
    server.client().pipeline(["CONFIG SET appendonly no", "INCR count", "SAVE"]);
    assert_refuses(&mut server, BOTH, FOREIGN_DUMP);
    assert_starts_with(&mut server, DUMP_ONLY, "3");
}

#[test]
fn a_stop_finishes_the_first_base() {
    let mut server = Server::start();
    server.client().pipeline(["INCR count", "DEBUG SNAPSHOT-STEPS 0", "CONFIG SET appendonly yes"]);
    shut_down(&mut server, "SHUTDOWN");
    assert_starts_with(&mut server, LOGGING, "1");
}

#[test]
fn a_log_in_a_single_file_is_imported() {
    let mut server = Server::start();
    let commands = "*3\r\n$3\r\nset\r\n$5\r\ncount\r\n$1\r\n7\r\n";
    fs::write(server.dir().join("appendonly.aof"), commands).unwrap();
    assert_starts_with(&mut server, LOGGING, "7");
    let kept = log_dir(&server).join("appendonly.aof.imported-1");
    assert_eq!(fs::read_to_string(kept).unwrap(), commands);
    server.client().ok("INCR count");
    assert_starts_with(&mut server, LOGGING, "8");
}

#[test]
fn a_damaged_dump_is_left_alone() {
    let mut server = Server::start();
    server.client().pipeline(["SET count value", "SAVE"]);
    let mut bytes = fs::read(dump(&server)).unwrap();
    let in_value = bytes.len() - 11;
    bytes[in_value] ^= 1;
    fs::write(dump(&server), bytes).unwrap();
    for flags in [BOTH, DUMP_ONLY] {
        assert_refuses(&mut server, flags, &["dump.rdb", "offset", "checksum", "backup"]);
    }
}

#[test]
fn the_files_have_the_names_that_are_set() {
    let flags =
        "--appendonly yes --appenddirname logs --appendfilename 'my log' --dbfilename my.rdb";
    let mut server = Server::with(flags);
    server.client().pipeline(["INCR count", "SAVE", "INCR count"]);
    assert_starts_with(&mut server, flags, "2");
    assert!(["my.rdb", "logs/my log.manifest"].iter().all(|name| server.dir().join(name).exists()));
}

#[test]
fn two_servers_cannot_share_files() {
    for flags in [LOGGING, DUMP_ONLY] {
        let first = Server::with(flags);
        let beside = |flags| {
            let second = Launcher::new(Program::Tessera).flags(flags);
            fs::remove_dir(second.dir()).unwrap();
            std::os::unix::fs::symlink(first.dir(), second.dir()).unwrap();
            second.try_start()
        };
        assert_has(&beside(flags).err().expect("it must not start"), &["another server"]);
        if flags == DUMP_ONLY {
            let second = beside("").unwrap();
            assert_has(&second.client().run("SAVE").text(), &["another server"]);
        }
    }
}

#[test]
fn with_no_ledger_the_dates_of_a_copy_do_not_make_a_stale_log_win() {
    let mut server = Server::with(BOTH);
    server.client().pipeline(["INCR count", "CONFIG SET appendonly no", "INCR count", "SAVE"]);
    server.kill();
    fs::remove_file(log_dir(&server).join("appendonly.aof.ledger")).unwrap();
    let copied = SystemTime::now() + Duration::from_secs(3600);
    for path in log_files(&server) {
        fs::File::open(path).unwrap().set_modified(copied).unwrap();
    }
    assert_refuses(&mut server, BOTH, FOREIGN_DUMP);
}

#[test]
fn with_no_ledger_an_older_dump_yields_to_the_log_unless_it_was_copied_there() {
    let mut server = Server::with(BOTH);
    server.client().pipeline(["INCR count", "SAVE", "INCR count"]);
    server.kill();
    fs::remove_file(log_dir(&server).join("appendonly.aof.ledger")).unwrap();
    let (file, later) = (fs::File::open(dump(&server)).unwrap(), Duration::from_secs(3600));
    let saved = file.metadata().unwrap().modified().unwrap();
    fs::File::open(last_log_file(&server)).unwrap().set_modified(saved + later).unwrap();
    file.set_modified(saved + later * 2).unwrap();
    assert_refuses(&mut server, BOTH, FOREIGN_DUMP);
    file.set_modified(saved).unwrap();
    assert_starts_with(&mut server, BOTH, "2");
}
