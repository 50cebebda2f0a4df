//! The process as its surroundings see it: its directory, log, limits, pid file and supervisor.

mod daemon;

use std::fs;

use sd_notify::NotifyState;

use crate::base::cpu::Simd;
use crate::config::{Config, Supervisor, host};

/// It may fork, so it must come before any thread is started.
pub fn prepare(config: &mut Config) -> Result<(), String> {
    Simd::choose()?;
    config.dir = host::enter(&config.dir)
        .map_err(|error| format!("cannot use the directory {:?}: {error}", config.dir))?;
    host::start_logging(config)?;
    if config.daemonize && !config.is_supervised() {
        daemon::fork().map_err(|error| format!("cannot move to the background: {error}"))?;
    }
    if config.supervised == Supervisor::Systemd && !config.is_supervised() {
        tracing::warn!("supervised is systemd, but NOTIFY_SOCKET is not set");
    }
    let without_effect = config.without_effect();
    if !without_effect.is_empty() {
        tracing::info!("directives with no effect in Tessera: {}", without_effect.join(", "));
    }
    let room = host::make_room_for(config.maxclients)?;
    if room < config.maxclients {
        config.maxclients = room;
        tracing::warn!("maxclients is {room}, as the limit on open files allows no more");
    }
    if !config.pidfile.as_os_str().is_empty() {
        // Fixed now, as `dir` may change before the file is removed.
        config.pidfile = config.dir.join(&config.pidfile);
    }
    Ok(())
}

/// The data is loaded. The pid file waits until now so that a second server, which fails on the
/// port or the lock, leaves the first one's alone.
pub fn ready(config: &Config) {
    if !config.pidfile.as_os_str().is_empty()
        && let Err(error) = fs::write(&config.pidfile, pid_line())
    {
        tracing::warn!("cannot write the pidfile {:?}: {error}", config.pidfile);
    }
    tracing::info!("Tessera {} is ready to accept connections", env!("CARGO_PKG_VERSION"));
    notify(config, &[NotifyState::Status("Ready to accept connections"), NotifyState::Ready]);
    if let Err(error) = daemon::detach() {
        tracing::warn!("cannot leave the terminal: {error}");
    }
}

pub fn finish(config: &Config) {
    notify(config, &[NotifyState::Stopping]);
    if fs::read(&config.pidfile).is_ok_and(|line| line == pid_line().as_bytes())
        && let Err(error) = fs::remove_file(&config.pidfile)
    {
        tracing::warn!("cannot remove the pidfile {:?}: {error}", config.pidfile);
    }
    tracing::info!("stopped");
}

fn pid_line() -> String {
    format!("{}\n", std::process::id())
}

fn notify(config: &Config, states: &[NotifyState]) {
    if config.is_supervised()
        && let Err(error) = sd_notify::notify(states)
    {
        tracing::warn!("cannot notify systemd: {error}");
    }
}
