//! The processor, and the cores that servers and client are kept on.

use std::fs;
use std::process::{self, Command};
use std::time::Duration;

pub struct Machine {
    /// `None` where processes cannot be pinned to two cores.
    server_core: Option<usize>,
}

impl Machine {
    /// Pins this process to one core, and sets another aside for servers.
    pub fn claim() -> Self {
        let server_core = two_cores().filter(|&(_, client)| pin_self(client)).map(|cores| cores.0);
        Self { server_core }
    }

    /// The words that start a server on its core.
    pub fn server_wrapper(&self) -> String {
        self.server_core.map_or(String::new(), |core| format!("taskset -c {core}"))
    }

    pub fn describe(&self) -> String {
        let model = proc_field("/proc/cpuinfo", "model name");
        let flags = proc_field("/proc/cpuinfo", "flags").unwrap_or_default();
        let vectors = [("avx512bw", " with AVX-512"), ("avx2", " with AVX2")]
            .into_iter()
            .find_map(|(flag, text)| flags.contains(flag).then_some(text));
        let placement = match self.server_core {
            Some(_) => "server and client on a core each",
            None => "processes NOT pinned (that needs taskset and two cores)",
        };
        let model = model.as_deref().unwrap_or(std::env::consts::ARCH);
        format!("{model}{}, {placement}", vectors.unwrap_or_default())
    }
}

/// How long the living threads of a process have run.
pub fn cpu_time(pid: u32) -> Duration {
    let of_thread = |thread: fs::DirEntry| {
        let stat = fs::read_to_string(thread.path().join("schedstat")).ok()?;
        Some(Duration::from_nanos(stat.split(' ').next()?.parse().ok()?))
    };
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    threads.filter_map(of_thread).sum()
}

fn proc_field(path: &str, name: &str) -> Option<String> {
    let text = fs::read_to_string(path).ok()?;
    let line = text.lines().find(|line| line.starts_with(name))?;
    Some(line.split_once(':')?.1.trim().to_owned())
}

/// The first two cores that this process may use.
fn two_cores() -> Option<(usize, usize)> {
    let allowed = proc_field("/proc/self/status", "Cpus_allowed_list")?;
    let ranges = allowed.split(',').filter_map(|range| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        Some(first.parse().ok()?..=last.parse().ok()?)
    });
    let mut cores = ranges.flatten();
    cores.next().zip(cores.next())
}

fn pin_self(core: usize) -> bool {
    let args = ["-p", "-c", &core.to_string(), &process::id().to_string()];
    Command::new("taskset").args(args).output().is_ok_and(|output| output.status.success())
}
