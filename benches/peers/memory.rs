//! The resident memory that one more copy of a dataset takes.
//!
//! The first copy is not counted. It pays for code, buffers and statistics that a server sets up
//! once, and it fills the huge pages that an empty server already holds. Later copies go into
//! databases of their own until they outweigh the part of a huge page that may lie unused.

use std::time::{Duration, Instant};

use crate::driver::{Driver, Result, Role, Script};
use crate::support::{Program, Server, cmd};

/// Every server has this many databases beside the first.
const MOST_COPIES: usize = 15;
/// More copies make a figure more exact, so they are added for this long in any case.
const LEAST_TIME: Duration = Duration::from_millis(300);
/// Time for a server to finish rehashing and freeing.
const SETTLE: Duration = Duration::from_millis(400);

pub struct Scale {
    server: Server,
    driver: Driver,
    enough_bytes: u64,
    before: u64,
    copies: usize,
}

impl Scale {
    pub fn new(program: Program, server: Server) -> Result<Self> {
        // The peers use no huge pages, and are slower to fill.
        let enough_bytes = if program == Program::Tessera { 80 << 20 } else { 20 << 20 };
        let driver = Driver::new([(Role::Worker, server.client())])?;
        Ok(Self { server, driver, enough_bytes, before: 0, copies: 0 })
    }

    fn add_copy(&mut self, scripts: &[Script]) -> Result<()> {
        let select = Script::render([vec![cmd!["SELECT", self.copies]]].into_iter(), 1);
        let mut scripts = std::iter::once(&select).chain(scripts);
        scripts.try_for_each(|script| self.driver.run(script, Duration::MAX).map(drop))
    }

    fn growth(&self) -> u64 {
        self.server.resident_bytes().saturating_sub(self.before)
    }

    pub fn bytes_per_copy(&self) -> f64 {
        self.growth() as f64 / self.copies as f64
    }
}

/// Loads all the servers, which settle side by side.
pub fn weigh(scales: &mut [Vec<Scale>], scripts: &[Script]) -> Result<()> {
    scales.iter_mut().flatten().try_for_each(|scale| scale.add_copy(scripts))?;
    std::thread::sleep(SETTLE);
    for scale in scales.iter_mut().flatten() {
        scale.before = scale.server.resident_bytes();
        let start = Instant::now();
        while scale.copies < MOST_COPIES
            && (scale.growth() < scale.enough_bytes || start.elapsed() < LEAST_TIME)
        {
            scale.copies += 1;
            scale.add_copy(scripts)?;
        }
    }
    std::thread::sleep(SETTLE);
    Ok(())
}
