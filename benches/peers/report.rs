//! Figures as lines of progress and as Markdown.

use crate::figure::{Figure, Table, show_ratio};
use crate::method::Method;

const TABLES: [(Table, &str, &str); 6] = [
    (Table::Speed, "Speed", "Clients are connections × pipeline depth."),
    (
        Table::Latency,
        "Latency",
        "The round trip of one request, on 50 connections, at full rate unless a rate is given.",
    ),
    (
        Table::Memory,
        "Memory",
        "The resident memory that another copy of the data takes. Each peer is run once.",
    ),
    (Table::Pauses, "Pauses", "The longest wait of another client."),
    (
        Table::Jobs,
        "Whole jobs",
        "Each run starts its own servers. With millions of keys, each peer is run once.",
    ),
    (Table::RedisBenchmark, "redis-benchmark", "This client saturates before a fast server does."),
];

/// `columns` name a figure's values.
pub fn progress_heading(columns: &[String]) -> String {
    progress("", columns.iter().cloned().chain(["ratio".to_owned()]), "target")
}

pub fn progress_line(columns: &[String], figure: &Figure) -> String {
    let label = match figure.table {
        Table::Latency => {
            format!("{} {}", figure.id, figure.title.rsplit(' ').next().unwrap_or_default())
        }
        _ => figure.id.clone(),
    };
    let target = figure.target_text().unwrap_or_default();
    progress(&label, values(columns, figure), &format!("{target:26} {}", figure.diagnosis))
}

fn progress(label: &str, cells: impl Iterator<Item = String>, rest: &str) -> String {
    let cells: String = cells.map(|cell| format!("{cell:>14}")).collect();
    format!("{label:36}{cells}  {}", rest.trim_end())
}

/// A cell for each column, and one for the ratio.
fn values(columns: &[String], figure: &Figure) -> impl Iterator<Item = String> {
    let value = |index| figure.values.get(index).map(|&value| figure.unit.show(value));
    let cells = (0..columns.len()).map(value).chain([figure.ratio().map(show_ratio)]);
    cells.map(|cell| cell.unwrap_or_else(|| "-".to_owned()))
}

/// How the figures beside the peers were taken.
pub fn provenance(command: &str, method: &Method) -> String {
    format!(
        "Measured by `{command}` on {}, over loopback. Each figure is the median of at least \
         {} interleaved runs, and each ratio is to the better peer.",
        method.machine.describe(),
        method.runs,
    )
}

pub fn markdown(method: &Method, columns: &[String], figures: &[Figure]) -> String {
    let mut text = provenance("cargo bench", method) + " `cargo bench -- NAME` runs one row.\n";
    for (kind, heading, note) in TABLES {
        let rows: Vec<_> = figures.iter().filter(|figure| figure.table == kind).collect();
        if !rows.is_empty() {
            text += &format!("\n### {heading}\n\n{note}\n\n{}", table(columns, &rows));
        }
    }
    text
}

pub fn table(columns: &[String], rows: &[&Figure]) -> String {
    let has_clients = rows.iter().any(|figure| figure.clients.is_some());
    let mut headings = vec!["Name", "Workload"];
    headings.extend(has_clients.then_some("Clients"));
    headings.extend(columns.iter().map(String::as_str).chain(["Ratio", "Target"]));
    let rule = " ---: |".repeat(headings.len() - 2);
    let mut text = format!("| {} |\n| --- | --- |{rule}\n", headings.join(" | "));
    for figure in rows {
        let mut cells = vec![format!("`{}`", figure.id), figure.title.clone()];
        cells.extend(figure.clients.clone());
        cells.extend(values(columns, figure));
        cells.push(figure.target_text().unwrap_or_else(|| "-".to_owned()));
        text += &format!("| {} |\n", cells.join(" | "));
    }
    text
}

/// `page` with `text` between the markers of `part`, which are added at the end if it has none.
pub fn splice(page: &str, part: &str, text: &str) -> String {
    let (start, end) = (format!("<!-- {part}:start -->"), format!("<!-- {part}:end -->"));
    let (before, rest) = page.split_once(&start).unwrap_or((page, ""));
    let after = rest.split_once(&end).map_or("\n", |(_, after)| after);
    format!("{before}{start}\n{text}{end}{after}")
}
