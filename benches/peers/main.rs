//! Times Tessera beside Redis and Valkey. `cargo bench -- --help` gives the options.

#[path = "../../tests/support/mod.rs"]
mod support;

mod chart;
mod driver;
mod figure;
mod load;
mod machine;
mod measure;
mod report;
mod scanner;
mod workload;
mod workloads;

use std::fs;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use clap::{ArgMatches, arg, value_parser};

use crate::driver::Result;
use crate::figure::Figure;
use crate::machine::Machine;
use crate::measure::{Bench, Method};
use crate::support::Program;
use crate::workload::Dataset;

/// Rendering millions of requests is mostly allocation.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn options() -> ArgMatches {
    clap::Command::new("peers")
        .bin_name("cargo bench --")
        .about("Times Tessera beside Redis and Valkey")
        .args([
            arg!([NAME] ... "Run only the rows whose name contains one of these"),
            arg!(--skip <NAME> ... "Leave out the rows whose name contains this"),
            arg!(--list "Print the rows and stop"),
            arg!(--quick "Short runs, one run for memory and pauses, and no peers for pauses"),
            arg!(--alone "Leave the peers out"),
            arg!(--runs <N> "Runs of each row")
                .value_parser(value_parser!(u8).range(3..))
                .default_value("3"),
            arg!(--seconds <S> "The longest that a run may take [default: 0.4]")
                .value_parser(value_parser!(f64)),
            arg!(--publish "Update docs/performance.md and docs/headline.svg")
                .conflicts_with_all(["NAME", "skip", "quick", "alone"]),
            arg!(--bench).hide(true),
        ])
        .get_matches()
}

fn main() -> Result<ExitCode> {
    let options = options();
    let datasets = selected_datasets(&options)?;
    // Cargo passes --bench unless it runs this as a test, on a build not worth timing.
    if options.get_flag("list") || !options.get_flag("bench") {
        let rows = datasets.iter().flat_map(|dataset| &dataset.rows);
        rows.for_each(|row| println!("{:32}{}", row.id, row.title));
        return Ok(ExitCode::SUCCESS);
    }

    let method = method(&options)?;
    println!("{}\n{}", method.machine.describe(), report::progress_heading(&method));
    let (mut figures, mut failures) = (Vec::new(), 0);
    for dataset in &datasets {
        let mut bench = Bench::new(&method, dataset);
        for row in &dataset.rows {
            match bench.measure(row) {
                Ok(measured) => {
                    measured.iter().for_each(|f| println!("{}", report::progress_line(&method, f)));
                    figures.extend(measured);
                }
                Err(error) => {
                    println!("{:32}FAILED: {error}", row.id);
                    failures += 1;
                }
            }
        }
    }
    let missed = figures.iter().filter(|figure| figure.misses_target()).count();
    println!("\n{} figures, {missed} targets missed, {failures} rows failed", figures.len());

    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    write_results(&root.join("target/bench"), &method, &figures)?;
    if failures > 0 {
        return Ok(ExitCode::FAILURE);
    }
    if options.get_flag("publish") {
        write_results(&root.join("docs"), &method, &figures)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn selected_datasets(options: &ArgMatches) -> Result<Vec<Dataset>> {
    let matches = |option, id: &str| {
        options.get_many::<String>(option).map(|mut names| names.any(|name| id.contains(name)))
    };
    let mut datasets = workloads::all();
    for Dataset { rows, .. } in &mut datasets {
        rows.retain(|row| {
            matches("NAME", &row.id).unwrap_or(true) && !matches("skip", &row.id).unwrap_or(false)
        });
    }
    if datasets.iter().all(|dataset| dataset.rows.is_empty()) {
        return Err("no row has such a name; --list shows them".into());
    }
    Ok(datasets)
}

fn method(options: &ArgMatches) -> Result<Method> {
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
    let seconds = options.get_one("seconds").copied().unwrap_or(if is_quick { 0.12 } else { 0.4 });
    Ok(Method {
        programs,
        machine: Machine::claim(),
        runs: options.get_one::<u8>("runs").copied().map(usize::from).expect("it has a default"),
        run_time: Duration::try_from_secs_f64(seconds)?,
        is_quick,
    })
}

fn write_results(dir: &Path, method: &Method, figures: &[Figure]) -> Result<()> {
    fs::create_dir_all(dir)?;
    let path = dir.join("performance.md");
    let page = fs::read_to_string(&path).unwrap_or_default();
    fs::write(&path, report::splice(&page, &report::markdown(method, figures)))?;
    println!("Wrote {}", path.display());
    if let Some(chart) = chart::draw(method, figures) {
        fs::write(dir.join("headline.svg"), chart)?;
    }
    Ok(())
}
