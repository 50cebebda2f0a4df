//! The latest figures of each row, kept between runs so that a part can be rerun alone.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::driver::Result;
use crate::figure::{Figure, Table, Target, Unit};
use crate::support::Program;

/// A figure's title, table, unit, values, target, headline and clients.
type Stored = (String, String, String, Vec<f64>, (char, f64), Option<String>, Option<String>);

pub struct Results {
    path: PathBuf,
    /// A hash of the server's binary.
    build: u64,
    /// By the row's name: the build that was measured, and the figures.
    rows: BTreeMap<String, (u64, Vec<Stored>)>,
}

impl Results {
    /// Starts afresh if the file is missing or in another format.
    pub fn open(path: &Path) -> Result<Self> {
        let rows = serde_json::from_slice(&fs::read(path).unwrap_or_default()).unwrap_or_default();
        let build = xxhash_rust::xxh3::xxh3_64(&fs::read(Program::Tessera.locate()?)?);
        Ok(Self { path: path.to_owned(), build, rows })
    }

    pub fn keep(&mut self, id: &str, figures: &[Figure]) -> Result<()> {
        self.rows.insert(id.to_owned(), (self.build, figures.iter().map(store).collect()));
        Ok(fs::write(&self.path, serde_json::to_vec(&self.rows)?)?)
    }

    /// The figures of these rows. Names each row that has none, or has those of another build.
    pub fn gather(&self, ids: &[String]) -> Vec<Figure> {
        let (mut figures, mut missing, mut stale) = (Vec::new(), Vec::new(), Vec::new());
        for id in ids {
            let Some((build, stored)) = self.rows.get(id) else {
                missing.push(id.as_str());
                continue;
            };
            stale.extend((*build != self.build).then_some(id.as_str()));
            figures.extend(stored.iter().filter_map(|stored| restore(id, stored.clone())));
        }
        for (ids, what) in [(missing, "never measured"), (stale, "measured on another build")] {
            if !ids.is_empty() {
                println!("Warning: {} rows were {what}: {}", ids.len(), ids.join(" "));
            }
        }
        figures
    }
}

fn store(figure: &Figure) -> Stored {
    let Figure { title, table, unit, values, target, headline, clients, .. } = figure.clone();
    let target = match target {
        Target::None => ('-', 0.0),
        Target::Ratio(ratio) => ('x', ratio),
        Target::Under(bound) => ('<', bound),
        Target::Growth(bound) => ('g', bound),
    };
    (title, format!("{table:?}"), format!("{unit:?}"), values, target, headline, clients)
}

fn restore(id: &str, stored: Stored) -> Option<Figure> {
    let (title, table, unit, values, target, headline, clients) = stored;
    let table = Table::ALL.into_iter().find(|known| format!("{known:?}") == table)?;
    let unit = Unit::ALL.into_iter().find(|known| format!("{known:?}") == unit)?;
    let target = match target {
        ('x', ratio) => Target::Ratio(ratio),
        ('<', bound) => Target::Under(bound),
        ('g', bound) => Target::Growth(bound),
        _ => Target::None,
    };
    Some(Figure { target, headline, clients, ..Figure::named(id, &title, table, unit, values) })
}
