//! The log, the pid file, the background and systemd.

use std::fs;
use std::os::unix::net::UnixDatagram;
use std::process::Command;

use crate::support::{Client, Launcher, PATIENCE, Program, Server, free_port, wait_until};

#[test]
fn the_logfile_can_be_rotated_and_the_level_changed() {
    let mut server = Server::with("--logfile server.log");
    let (path, rotated) = (server.dir().join("server.log"), server.dir().join("server.log.1"));
    server.client().ok("PING");
    fs::rename(&path, &rotated).unwrap();
    assert!(fs::read_to_string(rotated).unwrap().contains("listening on"));
    server.signal("TERM");
    server.wait_for_exit();
    assert!(fs::read_to_string(&path).unwrap().ends_with("stopped\n"));
    assert_eq!(server.log(), "");

    server.restart_with("").unwrap();
    server.client().ok("CONFIG SET loglevel warning");
    server.signal("TERM");
    server.wait_for_exit();
    assert!(server.log().contains("ready") && !server.log().contains("stopped"));

    let refusal = server.restart_with("--logfile no/such/file").unwrap_err();
    assert!(refusal.contains("cannot open the logfile"), "{refusal}");
}

#[test]
fn the_pidfile_lasts_as_long_as_the_server() {
    let mut server = Server::with("--pidfile server.pid");
    let path = server.dir().join("server.pid");
    wait_until("the pid is written", || fs::read(&path).is_ok_and(|line| !line.is_empty()));
    assert_eq!(fs::read_to_string(&path).unwrap(), format!("{}\n", server.pid()));
    server.signal("TERM");
    server.wait_for_exit();
    assert!(!path.exists());
}

#[test]
fn systemd_hears_when_the_server_is_ready_and_when_it_stops() {
    let home = tempfile::tempdir().unwrap();
    let path = home.path().join("notify");
    let systemd = UnixDatagram::bind(&path).unwrap();
    systemd.set_read_timeout(Some(PATIENCE)).unwrap();
    let hear = |state: &str| {
        let mut message = [0; 256];
        let len = systemd.recv(&mut message).unwrap();
        assert!(str::from_utf8(&message[..len]).unwrap().lines().any(|line| line == state));
    };
    // Debian's file says `daemonize yes`, which would make systemd lose sight of the server.
    let server = Launcher::new(Program::Tessera)
        .wrapper(&format!("env NOTIFY_SOCKET={}", path.display()))
        .flags("--supervised auto --daemonize yes")
        .start();
    hear("READY=1");
    server.signal("TERM");
    hear("STOPPING=1");
}

/// Asks a server that is not our child to stop, even if the test fails.
struct Daemon(Client);

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.0.try_run("SHUTDOWN NOSAVE");
    }
}

#[test]
fn a_daemon_returns_once_it_is_ready_or_has_failed() {
    let mut first = Server::start();
    let (port, dir) = (first.port(), tempfile::tempdir().unwrap());
    let daemonize = || {
        let flags = format!("--daemonize yes --pidfile pid --bind 127.0.0.1 --port {port}");
        let mut command = Command::new(Program::Tessera.locate().unwrap());
        command.args(flags.split(' ')).current_dir(&dir).output().unwrap()
    };
    let failure = daemonize();
    assert!(!failure.status.success() && !dir.path().join("pid").exists());
    assert!(String::from_utf8_lossy(&failure.stderr).contains("in use"));

    first.kill();
    assert!(daemonize().status.success());
    let mut daemon = Daemon(Client::connect(port).unwrap());
    let pid = fs::read_to_string(dir.path().join("pid")).unwrap();
    assert_eq!(pid.trim_end(), daemon.0.info("process_id"));
}

/// Scripts wait for the port and then go, which works with Redis while there is little to load.
#[test]
fn a_new_server_serves_its_very_first_client() {
    let (port, dir) = (free_port(), tempfile::tempdir().unwrap());
    let mut process = Command::new(Program::Tessera.locate().unwrap())
        .args(["--bind", "127.0.0.1", "--port", &port.to_string(), "--loglevel", "nothing"])
        .current_dir(&dir)
        .spawn()
        .unwrap();
    let mut reply = None;
    while reply.is_none() && process.try_wait().unwrap().is_none() {
        reply = Client::connect(port).ok().map(|mut client| client.try_run("SET a 1"));
    }
    process.kill().unwrap();
    process.wait().unwrap();
    assert_eq!(reply.unwrap().unwrap().to_string(), "+OK");
}
