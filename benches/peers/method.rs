//! What all rows have in common: which servers run, where, how often, and in what order.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::driver::Result;
use crate::machine::Machine;
use crate::support::{Launcher, Program, Server};

pub struct Method {
    /// Tessera comes first.
    pub programs: Vec<Program>,
    pub machine: Machine,
    pub runs: usize,
    pub run_time: Duration,
    pub is_quick: bool,
    pub has_peer_pauses: bool,
}

impl Method {
    /// Starts a server on its core. `environment` is `NAME=value` words.
    pub fn start(&self, program: Program, flags: &str, environment: &str) -> Result<Server> {
        let launcher = Launcher::new(program);
        let flags = format!("{flags} --unixsocket '{}'", unix_socket(&launcher.dir()).display());
        let wrapper = format!("env {environment} {}", self.machine.server_wrapper());
        Ok(launcher.wrapper(&wrapper).flags(&flags).try_start()?)
    }

    /// For each server, a sample from each run. Within a run every server has a turn, and each
    /// run starts with the next server. `sample` is given the turn and the server's index.
    pub fn interleave<T>(
        &self,
        servers: usize,
        mut sample: impl FnMut(usize, usize) -> Result<T>,
    ) -> Result<Vec<Vec<T>>> {
        let mut samples: Vec<_> = (0..servers).map(|_| Vec::new()).collect();
        for run in 0..self.runs {
            for turn in 0..servers {
                let index = (run + turn) % servers;
                samples[index].push(sample(turn, index)?);
            }
        }
        Ok(samples)
    }

    /// For rows that are slow to fill, and in which a peer's figure hardly varies or decides nothing.
    pub fn runs_of(&self, program: Program) -> usize {
        if program == Program::Tessera { self.runs } else { 1 }
    }
}

/// The socket of the server with this data directory.
pub fn unix_socket(dir: &Path) -> PathBuf {
    dir.with_file_name("socket")
}

pub fn medians<T>(samples: &[Vec<T>], value: impl Fn(&T) -> f64) -> Vec<f64> {
    let median = |samples: &Vec<T>| {
        let mut values: Vec<_> = samples.iter().map(&value).collect();
        values.sort_by(f64::total_cmp);
        values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
    };
    samples.iter().map(median).collect()
}
