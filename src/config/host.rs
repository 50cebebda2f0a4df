//! Settings that act on the process itself, at start-up and again on CONFIG SET.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{Registry, fmt, reload};

use super::{Config, LogLevel, file};

/// Descriptors for listeners, files and the event loop.
const OWN_DESCRIPTORS: u64 = 32;

static LOG_LEVEL: OnceLock<reload::Handle<LevelFilter, Registry>> = OnceLock::new();

/// Makes `dir` the working directory, and gives its full path.
pub fn enter(dir: &Path) -> io::Result<PathBuf> {
    std::env::set_current_dir(dir)?;
    std::env::current_dir()
}

/// Raises the limit on open files to suit `maxclients`, and says how many of them fit.
pub fn make_room_for(maxclients: usize) -> Result<usize, String> {
    let granted = rlimit::increase_nofile_limit(maxclients as u64 + OWN_DESCRIPTORS)
        .map_err(|error| format!("cannot raise the limit on open files: {error}"))?;
    Ok(granted.saturating_sub(OWN_DESCRIPTORS).clamp(1, maxclients as u64) as usize)
}

/// The log file is opened for each message, so it can be rotated without a signal.
pub fn start_logging(config: &Config) -> Result<(), String> {
    let open = |path: &Path| File::options().append(true).create(true).open(path);
    let path = (!config.logfile.as_os_str().is_empty()).then(|| config.dir.join(&config.logfile));
    if let Some(path) = &path {
        open(path)
            .map_err(|why| format!("cannot open the logfile {}: {why}", file::shown(path)))?;
    }
    let writer = move || -> Box<dyn Write> {
        match path.as_deref().map(open) {
            Some(Ok(file)) => Box::new(file),
            _ => Box::new(io::stdout()),
        }
    };
    let (level, handle) = reload::Layer::new(LevelFilter::from(config.loglevel));
    // Reporting a failed write on standard error would panic if that is closed too.
    let output = fmt::layer().with_target(false).log_internal_errors(false).with_writer(writer);
    tracing_subscriber::registry().with(level).with(output).init();
    LOG_LEVEL.get_or_init(|| handle);
    Ok(())
}

pub fn set_log_level(level: LogLevel) {
    if let Some(handle) = LOG_LEVEL.get() {
        handle.reload(level).expect("the logger lasts as long as the process");
    }
}

impl super::Config {
    /// Whether systemd is waiting to hear from the server.
    pub fn is_supervised(&self) -> bool {
        self.supervised != super::Supervisor::Nobody && std::env::var_os("NOTIFY_SOCKET").is_some()
    }
}
