//! The `tessera-server` program.

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{Arg, Command, value_parser};
use tessera_server::base::memory::CountingAllocator;
use tessera_server::config::{self, Config, SETTINGS};
use tessera_server::server;

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

fn main() -> ExitCode {
    let directives = SETTINGS.iter().map(|setting| {
        format!("  --{} (default: {:?})\n      {}\n", setting.name, setting.default, setting.about)
    });
    let matches = Command::new(env!("CARGO_PKG_NAME"))
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .override_usage("tessera-server [redis.conf] [--directive value ...]")
        .after_help(format!("Directives:\n{}", directives.collect::<String>()))
        .disable_version_flag(true)
        .arg(
            Arg::new("version")
                .short('v')
                .long("version")
                .action(clap::ArgAction::Version)
                .help("Print version"),
        )
        .arg(
            Arg::new("settings")
                .num_args(0..)
                .allow_hyphen_values(true)
                .trailing_var_arg(true)
                .value_parser(value_parser!(OsString))
                .hide(true),
        )
        .get_matches();
    let arguments: Vec<OsString> =
        matches.get_many("settings").unwrap_or_default().cloned().collect();
    match config::load(&arguments).and_then(serve) {
        Ok(()) => ExitCode::SUCCESS,
        Err(reason) => {
            eprintln!("tessera-server: {reason}");
            ExitCode::FAILURE
        }
    }
}

fn serve(config: Config) -> Result<(), String> {
    let logs_to_file = !config.logfile.as_os_str().is_empty();
    server::run(config).inspect_err(|reason| {
        if logs_to_file {
            tracing::error!("{reason}");
        }
    })
}
