//! One invocation: which rows it wants, and what becomes of their figures.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use crate::driver::Result;
use crate::figure::Figure;
use crate::method::Method;
use crate::results::Results;
use crate::{chart, report};

/// A set of rows with a section of its own in `docs/performance.md`.
pub trait Part {
    /// Names the section's markers.
    fn name(&self) -> &'static str;

    /// The name and title of each row.
    fn rows(&self) -> Vec<(String, String)>;

    /// The headings of a figure's values.
    fn columns(&self, method: &Method) -> Vec<String> {
        method.programs.iter().map(|program| program.title()).collect()
    }

    /// Measures the rows that `session` wants, and records each there.
    fn run(&self, method: &Method, session: &mut Session) -> Result<()>;

    fn markdown(&self, method: &Method, figures: &[Figure]) -> String;
}

pub struct Session {
    wanted: Vec<String>,
    pub columns: Vec<String>,
    pub figures: Vec<Figure>,
    pub failures: usize,
    /// `None` if this run's figures are not fit to publish.
    results: Option<Results>,
    started: Instant,
    row_started: Instant,
}

pub fn project_path(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

impl Session {
    pub fn new(wanted: Vec<String>, columns: Vec<String>, results: Option<Results>) -> Self {
        println!("{}", report::progress_heading(&columns));
        let started = Instant::now();
        let (figures, failures) = (Vec::new(), 0);
        Self { wanted, columns, figures, failures, results, started, row_started: started }
    }

    pub fn wants(&self, id: &str) -> bool {
        self.wanted.iter().any(|wanted| wanted == id)
    }

    pub fn record(&mut self, id: &str, measured: Result<Vec<Figure>>) -> Result<()> {
        let seconds = std::mem::replace(&mut self.row_started, Instant::now()).elapsed().as_secs();
        match measured {
            Ok(figures) => {
                figures
                    .iter()
                    .for_each(|f| println!("{}", report::progress_line(&self.columns, f)));
                if seconds >= 10 {
                    println!("  (that took {seconds} s)");
                }
                self.results.as_mut().map_or(Ok(()), |results| results.keep(id, &figures))?;
                self.figures.extend(figures);
            }
            Err(error) => {
                println!("{id:36}FAILED: {error}");
                self.failures += 1;
            }
        }
        Ok(())
    }

    /// Writes this run's figures under `target`.
    pub fn finish(&self, part: &dyn Part, method: &Method) -> Result<()> {
        let missed = self.figures.iter().filter(|figure| figure.misses_target()).count();
        println!(
            "\n{} figures in {} s, {missed} targets missed, {} rows failed",
            self.figures.len(),
            self.started.elapsed().as_secs(),
            self.failures
        );
        write(&project_path("target/bench"), part, method, &self.figures)
    }

    /// Writes the latest figures of every row of `part`, from this run or an earlier one, to `docs`.
    pub fn publish(&self, part: &dyn Part, method: &Method) -> Result<()> {
        let results =
            self.results.as_ref().ok_or("only full runs beside both peers are published")?;
        let ids: Vec<_> = part.rows().into_iter().map(|(id, _)| id).collect();
        write(&project_path("docs"), part, method, &results.gather(&ids))
    }
}

fn write(dir: &Path, part: &dyn Part, method: &Method, figures: &[Figure]) -> Result<()> {
    let path = dir.join("performance.md");
    let page = fs::read_to_string(&path).unwrap_or_default();
    fs::write(&path, report::splice(&page, part.name(), &part.markdown(method, figures)))?;
    println!("Wrote {}", path.display());
    if let Some(chart) = chart::draw(method, figures) {
        fs::write(dir.join("headline.svg"), chart)?;
    }
    Ok(())
}
