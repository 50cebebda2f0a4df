//! A server process on a free loopback port, with a directory of its own.

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{self, Child, ExitStatus, Stdio};

use tempfile::TempDir;

use super::client::info_field;
use super::{Client, Command, Program, Protocol, wait_until};

/// Flags that put even the smallest collection in its large form.
pub const LARGE_ENCODINGS: &str = "--hash-max-listpack-entries 0 --set-max-listpack-entries 0 \
    --set-max-intset-entries 0 --zset-max-listpack-entries 0 --list-max-listpack-size 1 \
    --stream-node-max-entries 2 --hll-sparse-max-bytes 0";

const DEFAULT_FLAGS: [(&str, &str); 4] = [
    ("--bind", "127.0.0.1"),
    ("--save", ""),
    ("--appendonly", "no"),
    ("--enable-debug-command", "local"),
];

/// How to start a server. It persists nothing unless the flags say so.
pub struct Launcher {
    program: Program,
    flags: Vec<String>,
    wrapper: Vec<String>,
    /// Holds the log and the data directory.
    home: TempDir,
}

impl Launcher {
    pub fn new(program: Program) -> Self {
        let home = tempfile::tempdir().unwrap();
        let launcher = Self { program, flags: Vec::new(), wrapper: Vec::new(), home };
        fs::create_dir(launcher.dir()).unwrap();
        launcher
    }

    /// Replaces the extra arguments, given as a command line. A config file comes first.
    pub fn flags(mut self, flags: &str) -> Self {
        self.flags = words(flags);
        self
    }

    /// Runs the server through a command that then becomes it, such as `taskset -c 0`.
    pub fn wrapper(mut self, wrapper: &str) -> Self {
        self.wrapper = words(wrapper);
        self
    }

    /// The data directory.
    pub fn dir(&self) -> PathBuf {
        self.home.path().join("data")
    }

    /// What the latest run wrote to its standard output and error.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log_path()).unwrap_or_default()).into_owned()
    }

    #[track_caller]
    pub fn start(self) -> Server {
        self.try_start().unwrap_or_else(|log| panic!("the server did not start:\n{log}"))
    }

    /// Returns once the server answers and has loaded its data, or with its log if it exits.
    pub fn try_start(self) -> Result<Server, String> {
        let (process, port) = self.launch()?;
        Ok(Server { process, port, launcher: self })
    }

    fn log_path(&self) -> PathBuf {
        self.home.path().join("log")
    }

    fn launch(&self) -> Result<(Process, u16), String> {
        let binary = self.program.locate()?;
        // A port is free only until it is released, so another test may get there first.
        for _ in 0..3 {
            let port = free_port();
            let mut process = self.spawn(&binary, port)?;
            wait_until("the server starts", || process.status().is_some() || process.serves(port));
            if process.status().is_none() {
                return Ok((process, port));
            }
            if !self.log().contains("in use") {
                break;
            }
        }
        Err(self.log())
    }

    fn spawn(&self, binary: &Path, port: u16) -> Result<Process, String> {
        let mut line = self.wrapper.iter().map(Path::new).chain([binary]);
        let mut command = process::Command::new(line.next().unwrap());
        command.args(line).args(&self.flags);
        for (flag, value) in DEFAULT_FLAGS {
            if !self.flags.iter().any(|given| given == flag) {
                command.args([flag, value]);
            }
        }
        command.args(["--port", &port.to_string(), "--dir"]).arg(self.dir());
        let log = File::create(self.log_path()).unwrap();
        command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log);
        command.spawn().map(Process).map_err(|error| format!("{command:?}: {error}"))
    }
}

pub fn free_port() -> u16 {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
    listener.and_then(|listener| listener.local_addr()).unwrap().port()
}

fn words(line: &str) -> Vec<String> {
    Command::from(line).0.into_iter().map(|word| String::from_utf8(word).unwrap()).collect()
}

/// Killed when dropped.
struct Process(Child);

impl Process {
    fn status(&mut self) -> Option<ExitStatus> {
        self.0.try_wait().unwrap()
    }

    fn serves(&self, port: u16) -> bool {
        let Ok(reply) = Client::connect(port).and_then(|mut client| client.try_run("INFO")) else {
            return false;
        };
        // An error, such as a demand for a password, has neither field and counts as an answer.
        let info = reply.text();
        info_field(&info, "process_id").is_none_or(|id| id == self.0.id().to_string())
            && info_field(&info, "loading") != Some("1")
    }

    fn kill(&mut self) {
        // Both fail only if the process is gone already.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// A running server. Dropping it kills it and removes its directory.
pub struct Server {
    process: Process,
    port: u16,
    launcher: Launcher,
}

impl Server {
    /// Tessera, with default settings.
    #[track_caller]
    pub fn start() -> Self {
        Self::with("")
    }

    /// Tessera, with extra flags such as `"--maxmemory 1mb"`.
    #[track_caller]
    pub fn with(flags: &str) -> Self {
        Launcher::new(Program::Tessera).flags(flags).start()
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn pid(&self) -> u32 {
        self.process.0.id()
    }

    pub fn dir(&self) -> PathBuf {
        self.launcher.dir()
    }

    pub fn log(&self) -> String {
        self.launcher.log()
    }

    /// A new connection, in RESP2.
    #[track_caller]
    pub fn client(&self) -> Client {
        Client::connect(self.port).expect("the server accepts a connection")
    }

    /// A new connection that has sent `command` and is blocked, as the `nth` to be so.
    #[track_caller]
    pub fn waiter(&self, command: &str, nth: usize) -> Client {
        let mut client = self.client();
        client.send(command);
        self.client().wait_for_blocked(nth);
        client
    }

    #[track_caller]
    pub fn client_in(&self, protocol: Protocol) -> Client {
        let mut client = self.client();
        if protocol == Protocol::Resp3 {
            client.ok("HELLO 3");
        }
        client
    }

    /// Resident memory, as Linux counts it.
    pub fn resident_bytes(&self) -> u64 {
        self.memory_figure("smaps_rollup", "Rss")
    }

    pub fn peak_resident_bytes(&self) -> u64 {
        self.memory_figure("status", "VmHWM")
    }

    fn memory_figure(&self, file: &str, field: &str) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/{file}", self.pid())).unwrap();
        let kib = info_field(&status, field).unwrap().trim().trim_end_matches(" kB");
        kib.parse::<u64>().unwrap() * 1024
    }

    /// Sends a signal by name, such as `"TERM"`.
    pub fn signal(&self, name: &str) {
        let script = format!("kill -s {name} {}", self.pid());
        assert!(process::Command::new("sh").args(["-c", &script]).status().unwrap().success());
    }

    #[track_caller]
    pub fn wait_for_exit(&mut self) -> ExitStatus {
        wait_until("the server exits", || self.process.status().is_some());
        self.process.status().unwrap()
    }

    /// Stops the server as `kill -9` does, and keeps its directory.
    pub fn kill(&mut self) {
        self.process.kill();
    }

    /// Kills the server if it still runs, and starts it on the same directory and a new port.
    #[track_caller]
    pub fn restart(&mut self) {
        self.try_restart().unwrap_or_else(|log| panic!("the server did not restart:\n{log}"));
    }

    /// Kills the server if it still runs, and starts it where others expect it.
    #[track_caller]
    pub fn restart_in_place(&mut self) {
        self.kill();
        let binary = self.launcher.program.locate().unwrap();
        self.process = self.launcher.spawn(&binary, self.port).unwrap();
        wait_until("the server starts", || self.process.serves(self.port));
    }

    /// A restart with other flags, which gives the log if the server refuses to start.
    pub fn restart_with(&mut self, flags: &str) -> Result<(), String> {
        self.launcher.flags = words(flags);
        self.try_restart()
    }

    fn try_restart(&mut self) -> Result<(), String> {
        self.kill();
        (self.process, self.port) = self.launcher.launch()?;
        Ok(())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if std::thread::panicking() && self.launcher.program == Program::Tessera {
            eprintln!("the server's log:\n{}", self.log());
        }
    }
}
