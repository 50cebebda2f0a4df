//! Setting up the process: its directory, its log and its limits.

use tracing::level_filters::LevelFilter;

use crate::base::cpu::Simd;
use crate::config::Config;

/// Descriptors for listeners, files and the event loop.
const OWN_DESCRIPTORS: u64 = 32;

pub fn prepare(config: &mut Config) -> Result<(), String> {
    Simd::choose()?;
    config.dir = std::env::set_current_dir(&config.dir)
        .and_then(|()| std::env::current_dir())
        .map_err(|error| format!("cannot use the directory {:?}: {error}", config.dir))?;
    tracing_subscriber::fmt()
        .with_max_level(LevelFilter::from(config.loglevel))
        .with_target(false)
        .init();
    let wanted = config.maxclients as u64 + OWN_DESCRIPTORS;
    let granted = rlimit::increase_nofile_limit(wanted)
        .map_err(|error| format!("cannot read the limit on open files: {error}"))?;
    if granted < wanted {
        config.maxclients = granted.saturating_sub(OWN_DESCRIPTORS).max(1) as usize;
        tracing::warn!("maxclients is {}, as only {granted} files may be open", config.maxclients);
    }
    Ok(())
}

/// The data is loaded.
pub fn ready(_config: &Config) {
    tracing::info!("Tessera {} is ready to accept connections", env!("CARGO_PKG_VERSION"));
}

pub fn finish(_config: &Config) {
    tracing::info!("stopped");
}
