//! The log, snapshots, and what a server makes of them when it starts.

mod failures;
mod kills;
mod log;
mod replay;
mod samples;
mod snapshots;
mod startup;

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{Client, Server, cmd};

const LOGGING: &str = "--appendonly yes";

fn log_dir(server: &Server) -> PathBuf {
    server.dir().join("appendonlydir")
}

fn dump(server: &Server) -> PathBuf {
    server.dir().join("dump.rdb")
}

/// The files that the manifest names, in order.
fn log_files(server: &Server) -> Vec<PathBuf> {
    let manifest = fs::read_to_string(log_dir(server).join("appendonly.aof.manifest")).unwrap();
    manifest.lines().map(|line| log_dir(server).join(line.split(' ').nth(1).unwrap())).collect()
}

fn last_log_file(server: &Server) -> PathBuf {
    log_files(server).pop().unwrap()
}

/// Every file under `dir`, with its contents.
fn contents(dir: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let mut files = Vec::new();
    for path in fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()) {
        match path.is_dir() {
            true => files.extend(contents(&path)),
            false => files.push((path.clone(), fs::read(path).unwrap())),
        }
    }
    files.sort();
    files
}

fn digest(client: &mut Client) -> String {
    client.ok("DEBUG DIGEST").text()
}

fn fill(client: &mut Client, prefix: &str, count: usize) {
    client.pipeline((0..count).map(|i| cmd!["SET", format!("{prefix}{i}"), i]));
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in: {text}"));
}

/// Kills and restarts the server, which must come back with the same data.
#[track_caller]
fn assert_survives_kill(server: &mut Server) {
    let before = digest(&mut server.client());
    server.restart();
    assert_eq!(digest(&mut server.client()), before);
}

#[track_caller]
fn shut_down(server: &mut Server, command: &str) {
    let reply = server.client().try_run(command);
    assert!(reply.is_err(), "{command} gave {}", reply.unwrap());
    assert!(server.wait_for_exit().success());
}

/// A start with these flags must be refused with these words, and must change no file.
#[track_caller]
fn assert_refuses(server: &mut Server, flags: &str, words: &[&str]) {
    server.kill();
    let before = contents(&server.dir());
    assert_has(&server.restart_with(flags).expect_err("the server must not start"), words);
    let after = contents(&server.dir());
    assert!(before.iter().all(|file| after.contains(file)), "a refused start changed a file");
}
