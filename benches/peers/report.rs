//! Figures as lines of progress and as Markdown.

use crate::figure::{Figure, Table, show_ratio};
use crate::measure::Method;

const TABLES: [(Table, &str, &str); 5] = [
    (Table::Speed, "Speed", "Clients are connections × pipeline depth."),
    (Table::Latency, "Latency", "The round trip of one request, with 50 connections at full rate."),
    (Table::Memory, "Memory", "The growth of resident memory on a fresh server."),
    (Table::Pauses, "Pauses", "The longest wait of another client. Each peer is run once."),
    (Table::RedisBenchmark, "redis-benchmark", "This client saturates before a fast server does."),
];

const START_MARKER: &str = "<!-- benchmark:start -->";
const END_MARKER: &str = "<!-- benchmark:end -->";

pub fn progress_heading(method: &Method) -> String {
    let names = method.programs.iter().map(|program| format!("{program:?}"));
    progress("", names.chain(["ratio".to_owned()]), "target")
}

pub fn progress_line(method: &Method, figure: &Figure) -> String {
    let label = match figure.table {
        Table::Latency => format!("  {}", figure.title.rsplit(' ').next().unwrap_or_default()),
        _ => figure.id.clone(),
    };
    let target = figure.target_text().unwrap_or_default();
    progress(&label, values(method, figure), &format!("{target:18}{}", figure.diagnosis))
}

fn progress(label: &str, cells: impl Iterator<Item = String>, rest: &str) -> String {
    let cells: String = cells.map(|cell| format!("{cell:>10}")).collect();
    format!("{label:32}{cells}  {}", rest.trim_end())
}

/// A cell for each program, and one for the ratio.
fn values(method: &Method, figure: &Figure) -> impl Iterator<Item = String> {
    let value = |index| figure.values.get(index).map(|&value| figure.unit.show(value));
    let cells = (0..method.programs.len()).map(value).chain([figure.ratio().map(show_ratio)]);
    cells.map(|cell| cell.unwrap_or_else(|| "-".to_owned()))
}

pub fn markdown(method: &Method, figures: &[Figure]) -> String {
    let mut text = format!(
        "Measured by `cargo bench` on {}, over loopback. Each figure is the median of {} \
         interleaved runs, and each ratio is to the better peer. `cargo bench -- NAME` runs one row.\n",
        method.machine.describe(),
        method.runs,
    );
    for (table, heading, note) in TABLES {
        let rows: Vec<_> = figures.iter().filter(|figure| figure.table == table).collect();
        let Some(first) = rows.first() else { continue };
        let mut columns = vec!["Name".to_owned(), "Workload".to_owned()];
        columns.extend(first.clients.as_ref().map(|_| "Clients".to_owned()));
        columns.extend(method.programs.iter().map(|program| program.title()));
        columns.extend(["Ratio", "Target"].map(String::from));
        let rule = format!("| --- | --- |{}", " ---: |".repeat(columns.len() - 2));
        text += &format!("\n### {heading}\n\n{note}\n\n| {} |\n{rule}\n", columns.join(" | "));
        for figure in rows {
            let mut cells = vec![format!("`{}`", figure.id), figure.title.clone()];
            cells.extend(figure.clients.clone());
            cells.extend(values(method, figure));
            cells.push(figure.target_text().unwrap_or_else(|| "-".to_owned()));
            text += &format!("| {} |\n", cells.join(" | "));
        }
    }
    text
}

/// `page` with `tables` between its markers, which are added at the end if it has none.
pub fn splice(page: &str, tables: &str) -> String {
    let (before, rest) = page.split_once(START_MARKER).unwrap_or((page, ""));
    let after = rest.split_once(END_MARKER).map_or("\n", |(_, after)| after);
    format!("{before}{START_MARKER}\n{tables}{END_MARKER}{after}")
}
