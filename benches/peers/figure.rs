//! One measured quantity on each server, and how it stands against its target.

use crate::workload::Row;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Table {
    Speed,
    Latency,
    Memory,
    Pauses,
    RedisBenchmark,
    Jobs,
    Sweep,
    Growth,
}

impl Table {
    pub const ALL: [Self; 8] = {
        use Table::*;
        [Speed, Latency, Memory, Pauses, RedisBenchmark, Jobs, Sweep, Growth]
    };
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unit {
    PerSecond,
    Seconds,
    Bytes,
    Fraction,
}

#[derive(Clone, Copy)]
pub enum Target {
    None,
    Ratio(f64),
    /// A bound on Tessera's own value.
    Under(f64),
    /// A bound on the second value over the first.
    Growth(f64),
}

#[derive(Clone)]
pub struct Figure {
    pub id: String,
    pub title: String,
    pub table: Table,
    pub unit: Unit,
    /// Tessera's, then those of the peers that ran. For growth, Tessera's at each size.
    pub values: Vec<f64>,
    pub target: Target,
    pub headline: Option<String>,
    /// Connections and pipeline depth.
    pub clients: Option<String>,
    /// Shown while the benchmark runs, to tell a bound client or unequal work.
    pub diagnosis: String,
}

impl Figure {
    pub fn new(row: &Row, table: Table, unit: Unit, values: Vec<f64>) -> Self {
        Self {
            target: Target::Ratio(row.target),
            headline: row.headline.clone(),
            ..Self::named(&row.id, &row.title, table, unit, values)
        }
    }

    pub fn named(id: &str, title: &str, table: Table, unit: Unit, values: Vec<f64>) -> Self {
        Self {
            id: id.to_owned(),
            title: title.to_owned(),
            table,
            unit,
            values,
            target: Target::None,
            headline: None,
            clients: None,
            diagnosis: String::new(),
        }
    }

    /// How many times better Tessera is than the better peer.
    pub fn ratio(&self) -> Option<f64> {
        let (ours, peers) = self.values.split_first()?;
        let ratio = |peer| if self.unit == Unit::PerSecond { ours / peer } else { peer / ours };
        peers.iter().map(ratio).reduce(f64::min)
    }

    pub fn misses_target(&self) -> bool {
        match self.target {
            Target::None => false,
            Target::Ratio(target) => self.ratio().is_some_and(|ratio| ratio < target),
            Target::Under(bound) => self.values[0] >= bound,
            Target::Growth(bound) => self.ratio().is_some_and(|growth| growth > bound),
        }
    }

    pub fn target_text(&self) -> Option<String> {
        let target = match self.target {
            Target::None => return None,
            Target::Ratio(target) => self.ratio().map(|_| format!("{target}x"))?,
            Target::Under(bound) => format!("under {}", self.unit.show(bound)),
            Target::Growth(bound) => format!("at most {bound}x"),
        };
        Some(if self.misses_target() { format!("{target}, **missed**") } else { target })
    }
}

impl Unit {
    pub const ALL: [Self; 4] = [Self::PerSecond, Self::Seconds, Self::Bytes, Self::Fraction];

    pub fn show(self, value: f64) -> String {
        let scales: &[_] = match self {
            Self::PerSecond => &[(1.0, "/s"), (1e3, "k/s"), (1e6, "M/s")],
            Self::Seconds => &[(1e-9, " ns"), (1e-6, " µs"), (1e-3, " ms"), (1.0, " s")],
            Self::Bytes => &[(1.0, " B"), (1e3, " kB"), (1e6, " MB"), (1e9, " GB")],
            Self::Fraction => &[(0.01, "%")],
        };
        let (scale, suffix) =
            scales.iter().rfind(|(scale, _)| value >= *scale).unwrap_or(&scales[0]);
        format!("{}{suffix}", three_digits(value / scale))
    }
}

pub fn show_ratio(ratio: f64) -> String {
    format!("{}x", three_digits(ratio))
}

fn three_digits(value: f64) -> String {
    let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
    format!("{value:.decimals$}")
}
