//! Every data command beside the peers, on a small and a large value.

mod recipes;
mod template;

use std::time::Duration;

use crate::driver::{Driver, Result, Role, Script};
use crate::figure::{Figure, Table, Target, Unit, show_ratio};
use crate::method::Method;
use crate::race::Race;
use crate::report;
use crate::session::{Part, Session};
use crate::support::{Client, Program, Server};
use recipes::{Recipe, Section};
use template::{Draw, Size};

/// A large collection is past every server's compact form.
const SIZES: [Size; 2] = [
    Size { name: "small", keys: 10_000, elements: 8, text_bytes: 24, line_bytes: 24 },
    Size { name: "large", keys: 64, elements: 2000, text_bytes: 20_000, line_bytes: 300 },
];
const PIPELINE: usize = 64;
/// A row takes the most that its slowest server can serve a few times over in a run.
const CONNECTIONS: [usize; 4] = [1, 2, 8, 50];
const MEAN_TARGET: f64 = 2.5;
const PUBLISHED_ROWS: usize = 20;

pub struct Sweep(Vec<Section>);

impl Sweep {
    pub fn new() -> Self {
        Self(recipes::sections())
    }

    fn datasets(&self) -> impl Iterator<Item = (&Section, Size)> {
        self.0.iter().flat_map(|section| section.sizes(SIZES).map(move |size| (section, size)))
    }
}

impl Part for Sweep {
    fn name(&self) -> &'static str {
        "sweep"
    }

    fn rows(&self) -> Vec<(String, String)> {
        let rows = self.datasets().flat_map(|(section, size)| {
            section.recipes.iter().map(move |recipe| (recipe.id(size), title(section, recipe)))
        });
        rows.collect()
    }

    fn run(&self, method: &Method, session: &mut Session) -> Result<()> {
        let mut fleet = Fleet::start(method)?;
        for (section, size) in self.datasets() {
            let (mut draw, mut is_filled) = (Draw::new(size), false);
            for recipe in &section.recipes {
                let id = recipe.id(size);
                if !session.wants(&id) {
                    continue;
                }
                if !std::mem::replace(&mut is_filled, true) {
                    fleet.fill(section, &mut draw)?;
                }
                let figure = fleet.time(section, recipe, &mut draw);
                // After a failure, connections may still be owed replies.
                if figure.is_err() {
                    (fleet, is_filled) = (Fleet::start(method)?, false);
                }
                session.record(&id, figure.map(|figure| vec![figure]))?;
            }
        }
        println!("\nWorst first:\n{}", report::progress_heading(&session.columns));
        for figure in worst_first(&session.figures) {
            let figure = Figure { diagnosis: figure.title.clone(), ..figure.clone() };
            println!("{}", report::progress_line(&session.columns, &figure));
        }
        println!("\n{}", summary(&session.figures));
        Ok(())
    }

    fn markdown(&self, method: &Method, figures: &[Figure]) -> String {
        let [small, large] = SIZES;
        let mut worst = worst_first(figures);
        worst.truncate(PUBLISHED_ROWS);
        format!(
            "{} Small values are {} keys of {} elements or {} bytes, and large ones {} keys of {} \
             elements or {} bytes. Commands in one row count as one operation.\n\n{}\n\n\
             The rows with the lowest ratios:\n\n{}",
            report::provenance("cargo bench -- sweep", method),
            small.keys,
            small.elements,
            small.text_bytes,
            large.keys,
            large.elements,
            large.text_bytes,
            summary(figures),
            report::table(&self.columns(method), &worst),
        )
    }
}

fn title(section: &Section, recipe: &Recipe) -> String {
    format!("`{}` on {}", recipe.template.text, section.name)
}

fn worst_first(figures: &[Figure]) -> Vec<&Figure> {
    let mut compared: Vec<_> = figures.iter().filter_map(|f| Some((f.ratio()?, f))).collect();
    compared.sort_by(|a, b| a.0.total_cmp(&b.0));
    compared.into_iter().map(|(_, figure)| figure).collect()
}

fn summary(figures: &[Figure]) -> String {
    let ratios: Vec<_> = figures.iter().filter_map(Figure::ratio).collect();
    let alone = figures.len() - ratios.len();
    if ratios.is_empty() {
        return format!("{alone} rows were timed alone.");
    }
    let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
    let below = |bound: f64| ratios.iter().filter(|&&ratio| ratio < bound).count();
    format!(
        "The geometric mean of {} ratios is **{}**, against a target of {MEAN_TARGET}x. Of those \
         rows, {} are slower than the better peer, {} are from 1x to 2x, and {} are 2x or more. \
         Another {alone} have commands that no peer has.",
        ratios.len(),
        show_ratio(mean),
        below(1.0),
        below(2.0) - below(1.0),
        ratios.len() - below(2.0),
    )
}

/// The servers and their connections, which last for the whole sweep.
struct Fleet<'a> {
    method: &'a Method,
    servers: Vec<Server>,
    clients: Vec<Client>,
    /// The data commands of each server.
    commands: Vec<Vec<String>>,
    /// For each of [`CONNECTIONS`], a driver for each server.
    drivers: Vec<Vec<Driver>>,
}

impl<'a> Fleet<'a> {
    fn start(method: &'a Method) -> Result<Self> {
        let start = |&program: &Program| method.start(program, "", "");
        let servers = method.programs.iter().map(start).collect::<Result<Vec<_>>>()?;
        let mut clients: Vec<_> = servers.iter().map(Server::client).collect();
        let commands = clients.iter_mut().map(recipes::data_commands).collect();
        let connect = |&count: &usize| {
            let driver =
                |server: &Server| Driver::new((0..count).map(|_| (Role::Worker, server.client())));
            servers.iter().map(driver).collect()
        };
        let drivers = CONNECTIONS.iter().map(connect).collect::<Result<_>>()?;
        Ok(Self { method, servers, clients, commands, drivers })
    }

    /// How many servers, from the first, have the commands of a recipe. Valkey has none of ours
    /// that Redis lacks.
    fn able(&self, recipe: &Recipe) -> usize {
        let has_all =
            |known: &&Vec<String>| recipe.commands().all(|c| known.iter().any(|k| k == c));
        self.commands.iter().take_while(has_all).count().max(1)
    }

    fn fill(&mut self, section: &Section, draw: &mut Draw) -> Result<()> {
        let mut script = Script::default();
        section.fill(draw, |template, draw| script.push(1024, |out| template.write(draw, out)));
        let able = section.recipes.iter().map(|recipe| self.able(recipe)).max().unwrap_or(0);
        for driver in &mut self.drivers[0][..able] {
            driver.run(&script, Duration::MAX)?;
        }
        recipes::take_dump(&mut self.clients[0], draw);
        Ok(())
    }

    fn time(&mut self, section: &Section, recipe: &Recipe, draw: &mut Draw) -> Result<Figure> {
        let (able, id) = (self.able(recipe), recipe.id(draw.size));
        for (client, program) in self.clients[..able].iter_mut().zip(&self.method.programs) {
            recipe.rehearse(client, draw).map_err(|error| format!("{program:?}: {error}"))?;
        }
        let mut render = |count| {
            let mut script = Script::default();
            (0..count)
                .for_each(|_| script.push(PIPELINE, |out| recipe.template.write(draw.any(), out)));
            script
        };
        let choice = if recipe.is_serial { 0 } else { self.choose(able, &render(PIPELINE))? };
        let race = Race {
            method: self.method,
            servers: &self.servers[..able],
            drivers: &mut self.drivers[choice][..able],
            window: CONNECTIONS[choice] * PIPELINE,
            render: &mut render,
        };
        let outcomes = race.for_time(self.method.run_time)?;
        let title = title(section, recipe);
        Ok(Figure {
            target: Target::Ratio(1.0),
            clients: Some(format!("{} × {PIPELINE}", CONNECTIONS[choice])),
            diagnosis: outcomes.diagnosis(),
            ..Figure::named(&id, &title, Table::Sweep, Unit::PerSecond, outcomes.rates())
        })
    }

    /// Picks from [`CONNECTIONS`], by how long one batch takes. Two keep a server busy at least.
    fn choose(&mut self, able: usize, batch: &Script) -> Result<usize> {
        let mut slowest = Duration::ZERO;
        for driver in &mut self.drivers[0][..able] {
            slowest = slowest.max(driver.run(batch, Duration::MAX)?.elapsed);
        }
        let fits = |&count: &usize| slowest * 4 * count as u32 <= self.method.run_time;
        Ok(CONNECTIONS.iter().rposition(fits).unwrap_or(0).max(1))
    }
}
