//! Times Tessera beside Redis and Valkey, and runs the checks that need a release build.
//! `cargo bench -- --help` gives the options.

#[path = "../../tests/support/mod.rs"]
mod support;

mod chart;
mod driver;
mod figure;
mod growth;
mod load;
mod machine;
mod measure;
mod memory;
mod method;
mod race;
mod report;
mod results;
mod scanner;
mod session;
mod soak;
mod sweep;
mod workload;
mod workloads;

use std::fs;
use std::process::ExitCode;
use std::time::Duration;

use clap::{ArgMatches, arg, value_parser};

use crate::driver::Result;
use crate::machine::Machine;
use crate::method::Method;
use crate::results::Results;
use crate::session::{Part, Session, project_path};
use crate::support::Program;

/// Rendering millions of requests is mostly allocation.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const CHECKS: &str = "\
Checks, which run in place of the default rows:
  sweep   Every data command on a small and a large value, worst first
  growth  Time and memory at ten times the size, idle cost and fairness
  soak    Mixed load on a primary and a replica for --seconds [default: 1200]";

fn options() -> ArgMatches {
    clap::Command::new("peers")
        .about("Times Tessera beside Redis and Valkey")
        .override_usage("cargo bench -- [CHECK] [OPTIONS] [NAME]...")
        .after_help(CHECKS)
        .args([
            arg!([NAME] ... "Run only the rows whose name contains one of these"),
            arg!(--skip <NAME> ... "Leave out the rows whose name contains this"),
            arg!(--list "Print the rows and stop"),
            arg!(--quick "One short run of each row, and a fiftieth of the data for growth"),
            arg!(--alone "Leave the peers out"),
            arg!(--"peer-pauses" "Measure the peers' pauses too, which takes minutes"),
            arg!(--runs <N> "Runs of each row")
                .value_parser(value_parser!(u8).range(3..))
                .default_value("3"),
            arg!(--seconds <S> "The length of a run [default: 0.1, or 0.05 in the sweep]")
                .value_parser(value_parser!(f64)),
            arg!(--publish "Then update docs/performance.md with the latest figures of every row")
                .conflicts_with_all(["quick", "alone"]),
            arg!(--bench).hide(true),
        ])
        .get_matches()
}

fn main() -> Result<ExitCode> {
    let options = options();
    let words = |option| options.get_many::<String>(option).unwrap_or_default().map(String::as_str);
    let (names, skipped): (Vec<_>, Vec<_>) = (words("NAME").collect(), words("skip").collect());
    let (part, names, seconds): (Box<dyn Part>, _, _) = match &names[..] {
        ["soak"] => {
            let seconds = options.get_one("seconds").copied().unwrap_or(1200.0);
            return soak::run(Duration::try_from_secs_f64(seconds)?).map(|()| ExitCode::SUCCESS);
        }
        ["sweep", names @ ..] => (Box::new(sweep::Sweep::new()), names, 0.05),
        ["growth", names @ ..] => (Box::new(growth::Growth), names, 0.3),
        names => (Box::new(measure::Workloads(workloads::all())), names, 0.1),
    };
    let has_any = |id: &str, names: &[&str]| names.iter().any(|name| id.contains(name));
    let mut rows = part.rows();
    rows.retain(|(id, _)| names.is_empty() || has_any(id, names));
    if rows.is_empty() {
        return Err("no row has such a name; --list shows them".into());
    }
    rows.retain(|(id, _)| !has_any(id, &skipped));
    // Cargo passes --bench unless it runs this as a test, on a build not worth timing.
    if options.get_flag("list") || !options.get_flag("bench") {
        rows.iter().for_each(|(id, title)| println!("{id:36}{title}"));
        return Ok(ExitCode::SUCCESS);
    }

    // Some rows hold 5,000 connections to each of three servers.
    rlimit::increase_nofile_limit(u64::MAX)?;
    fs::create_dir_all(project_path("target/bench"))?;
    let method = method(&options, seconds)?;
    println!("{}", method.machine.describe());
    let is_full = !method.is_quick && method.programs.len() == 3;
    let results = is_full.then(|| Results::open(&project_path("target/bench/results.json")));
    let wanted = rows.into_iter().map(|(id, _)| id).collect();
    let mut session = Session::new(wanted, part.columns(&method), results.transpose()?);
    part.run(&method, &mut session)?;
    session.finish(&*part, &method)?;
    if session.failures > 0 {
        return Ok(ExitCode::FAILURE);
    }
    if options.get_flag("publish") {
        session.publish(&*part, &method)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn method(options: &ArgMatches, usual_seconds: f64) -> Result<Method> {
    let mut programs = vec![Program::Tessera];
    for peer in [Program::Redis, Program::Valkey].into_iter().filter(|_| !options.get_flag("alone"))
    {
        match peer.locate() {
            Ok(_) => programs.push(peer),
            Err(advice) if options.get_flag("publish") => return Err(advice.into()),
            Err(advice) => println!("{advice}"),
        }
    }
    let is_quick = options.get_flag("quick");
    let usual_seconds = if is_quick { usual_seconds * 0.7 } else { usual_seconds };
    let seconds = options.get_one("seconds").copied().unwrap_or(usual_seconds);
    let runs = options.get_one::<u8>("runs").copied().expect("it has a default");
    Ok(Method {
        programs,
        machine: Machine::claim(),
        runs: if is_quick { 1 } else { runs.into() },
        run_time: Duration::try_from_secs_f64(seconds)?,
        is_quick,
        has_peer_pauses: options.get_flag("peer-pauses"),
    })
}
