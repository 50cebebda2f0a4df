//! How costs grow from a usual size to ten times it, and what a large server costs at rest.

use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::driver::{Driver, Result, Role, Script};
use crate::figure::{Figure, Table, Target, Unit};
use crate::load::Load;
use crate::machine;
use crate::method::Method;
use crate::race::Race;
use crate::report;
use crate::session::{Part, Session};
use crate::support::{Command, Program, Server, cmd, wait_until};
use crate::workloads::geo::place;
use crate::workloads::{MILLION, any, name, text};

/// Larger data misses more caches, and some structures are a level deeper.
const MOST_TIME_GROWTH: f64 = 2.0;
/// A table may be caught just before or just after it doubles.
const MOST_MEMORY_GROWTH: f64 = 1.3;
const IDLE_TIME: Duration = Duration::from_secs(3);
const RELEASE_TIME: Duration = Duration::from_secs(5);
const MOST_KEPT: f64 = 0.1;
/// A few huge pages, which any data at all may leave behind.
const SLACK_BYTES: f64 = 12e6;

const BITS_PER_BITMAP: usize = 10_000;

type Operation = fn(&mut Rng, usize) -> Command;

struct Subject {
    id: &'static str,
    item: &'static str,
    /// How many items there are at ten times the usual size.
    items: usize,
    fill: fn(&mut Load, usize),
    /// Gives the number of items.
    count: &'static str,
    operations: &'static [(&'static str, Operation)],
    delete: fn(&mut Load, usize),
    /// Saved by rewriting the log, as `dump.rdb` must hold these values as whole strings.
    is_saved_in_log: bool,
}

#[rustfmt::skip]
const SUBJECTS: [Subject; 4] = [
    Subject {
        id: "growth/keys", item: "key", items: 20 * MILLION, count: "DBSIZE", is_saved_in_log: false,
        fill: |load, n| load.each(n, |r, i| cmd!["SET", name("key:", 10 * n + i), text(r, 24)]),
        operations: &[
            ("SET", |r, n| cmd!["SET", name("key:", 10 * n + r.usize(..n)), text(r, 24)]),
            ("GET", |r, n| cmd!["GET", name("key:", 10 * n + r.usize(..n))]),
        ],
        delete: |load, n| load.items("DEL", n, |_, i| cmd![name("key:", 10 * n + i)]),
    },
    Subject {
        id: "growth/geo", item: "point", items: 20 * MILLION, count: "ZCARD city", is_saved_in_log: false,
        fill: |load, n| load.items("GEOADD city", n, |r, i| cmd![place(r), name("p", i)]),
        operations: &[
            ("GEOADD", |r, n| cmd!["GEOADD", "city", place(r), any(r, "p", n)]),
            ("GEOSEARCH for the nearest 10", |r, _| {
                cmd!["GEOSEARCH", "city", "FROMLONLAT", place(r), "BYRADIUS", 5, "km", "ASC", "COUNT", 10]
            }),
        ],
        delete: |load, _| load.run("DEL city"),
    },
    Subject {
        id: "growth/bitmaps", item: "thin bitmap", items: 1000, count: "DBSIZE", is_saved_in_log: true,
        fill: |load, n| load.each(n * BITS_PER_BITMAP, |_, i| set_high_bit(i % n, i / n, 1)),
        operations: &[
            ("SETBIT", |r, n| set_high_bit(r.usize(..n), r.usize(..BITS_PER_BITMAP), u8::from(r.u8(..8) > 0))),
            ("BITOP OR of two", |r, n| cmd!["BITOP", "OR", name("out:", 0), any(r, "day:", n), any(r, "day:", n)]),
        ],
        delete: |load, _| load.run("FLUSHALL"),
    },
    Subject {
        id: "growth/stream", item: "entry", items: 10 * MILLION, count: "XLEN log", is_saved_in_log: false,
        fill: |load, n| load.each(n, |r, i| cmd!["XADD", "log", i + 1, "action", text(r, 12)]),
        operations: &[
            ("XRANGE of 10", |r, n| cmd!["XRANGE", "log", r.usize(..n), "+", "COUNT", 10]),
            ("XADD with MAXLEN", |r, n| cmd!["XADD", "log", "MAXLEN", n, "*", "action", text(r, 12)]),
        ],
        delete: |load, _| load.run("XTRIM log MAXLEN 0"),
    },
];

const PIPELINE_ID: &str = "growth/pipeline";
const PIPELINE_TITLE: &str = "The longest wait of a client beside one pipeline of 3M commands";

/// Each bitmap has offsets of its own in the last sixteenth of the range.
fn set_high_bit(bitmap: usize, nth: usize, bit: u8) -> Command {
    let below_end = Rng::with_seed((bitmap * BITS_PER_BITMAP + nth) as u64).u32(..1 << 28);
    cmd!["SETBIT", name("day:", bitmap), u32::MAX - below_end, bit]
}

pub struct Growth;

impl Part for Growth {
    fn name(&self) -> &'static str {
        "growth"
    }

    fn rows(&self) -> Vec<(String, String)> {
        let row = |s: &Subject| (s.id.into(), format!("Costs for each {}, of {}", s.item, s.items));
        SUBJECTS.iter().map(row).chain([(PIPELINE_ID.into(), PIPELINE_TITLE.into())]).collect()
    }

    fn columns(&self, _: &Method) -> Vec<String> {
        vec!["Value".into(), "At 10x".into()]
    }

    fn run(&self, method: &Method, session: &mut Session) -> Result<()> {
        for subject in &SUBJECTS {
            if session.wants(subject.id) {
                session.record(subject.id, subject.figures(method))?;
            }
        }
        if session.wants(PIPELINE_ID) {
            session.record(PIPELINE_ID, wait_beside_pipeline(method))?;
        }
        Ok(())
    }

    fn markdown(&self, method: &Method, figures: &[Figure]) -> String {
        format!(
            "Measured by `cargo bench -- growth` on {}. The larger sizes are 20M keys, 20M geo \
             points, 1,000 bitmaps of {BITS_PER_BITMAP} bits near offset 2^32, and a stream of 10M \
             entries. A row with one value was measured at that size, and a row with two also at \
             a tenth of it. A replica shares its primary's core.\n\n{}",
            method.machine.describe(),
            report::table(&self.columns(method), &figures.iter().collect::<Vec<_>>()),
        )
    }
}

fn figure(id: &str, title: &str, unit: Unit, values: Vec<f64>, target: Target) -> Figure {
    let figure = Figure::named(id, title, Table::Growth, unit, values);
    Figure { target, diagnosis: title.to_owned(), ..figure }
}

fn scaled(method: &Method, count: usize) -> usize {
    if method.is_quick { count / 50 } else { count }
}

fn seconds(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    work().map(|()| start.elapsed().as_secs_f64())
}

type Costs = Vec<(String, Unit, f64)>;

impl Subject {
    fn figures(&self, method: &Method) -> Result<Vec<Figure>> {
        let items = scaled(method, self.items);
        let (usual, _) = self.costs(method, items / 10)?;
        let (tenfold, server) = self.costs(method, items)?;
        let compared =
            usual.into_iter().zip(tenfold).map(|((title, unit, usual), (.., tenfold))| {
                let most = if unit == Unit::Bytes { MOST_MEMORY_GROWTH } else { MOST_TIME_GROWTH };
                figure(self.id, &title, unit, vec![usual, tenfold], Target::Growth(most))
            });
        let mut figures: Vec<_> = compared.collect();
        let mut add = |title: &str, unit, value, target| {
            figures.push(figure(self.id, title, unit, vec![value], target));
        };
        let empty_bytes = method.start(Program::Tessera, "", "")?.resident_bytes();
        let held = || server.resident_bytes().saturating_sub(empty_bytes) as f64;
        let full = held();
        let title = format!("Resident memory after the restart, for each {}", self.item);
        add(&title, Unit::Bytes, full / items as f64, Target::None);
        let idle = idle_share(&server);
        add("Use of a core with 100 idle clients", Unit::Fraction, idle, Target::Under(0.005));
        Load::fill(&server, &|load| (self.delete)(load, items))?;
        std::thread::sleep(RELEASE_TIME);
        let most = Target::Under(SLACK_BYTES.max(full * MOST_KEPT));
        add("Resident memory kept 5 s after a mass delete", Unit::Bytes, held(), most);
        Ok(figures)
    }

    /// Gives the server too, as it is after a restart.
    fn costs(&self, method: &Method, items: usize) -> Result<(Costs, Server)> {
        let mut server = method.start(Program::Tessera, "", "")?;
        // The smaller sizes are too few huge pages for resident memory to tell.
        let used = |server: &Server| server.client().info("used_memory").parse::<f64>();
        let empty_bytes = used(&server)?;
        Load::fill(&server, &|load| (self.fill)(load, items))?;
        let bytes = used(&server)? - empty_bytes;
        let mut costs = Costs::new();
        for &(title, operation) in self.operations {
            let time = time_operation(method, &server, |rng| operation(rng, items))?;
            costs.push((title.into(), Unit::Seconds, time));
        }

        let count = server.client().ok(self.count);
        let check = |server: &Server| match server.client().run(self.count) {
            found if found == count => Ok(()),
            found => Err(format!("{} gives {found} where it gave {count}", self.count).into()),
        };
        let sync = full_sync(method, &server, check)?;
        let save = seconds(|| self.save(&server))?;
        server.kill();
        let flags = if self.is_saved_in_log { "--appendonly yes" } else { "" };
        let restart = seconds(|| Ok(server.restart_with(flags)?))?;
        check(&server)?;
        let totals = [
            ("Allocated memory", Unit::Bytes, bytes),
            (if self.is_saved_in_log { "Rewriting the log" } else { "SAVE" }, Unit::Seconds, save),
            ("A restart", Unit::Seconds, restart),
            ("A full sync", Unit::Seconds, sync),
        ];
        costs.extend(totals.map(|(what, unit, total)| {
            (format!("{what}, for each {}", self.item), unit, total / items as f64)
        }));
        Ok((costs, server))
    }

    fn save(&self, server: &Server) -> Result<()> {
        let mut client = server.client();
        client.ok(if self.is_saved_in_log { "CONFIG SET appendonly yes" } else { "SAVE" });
        let mut is_done = |field| client.info(field) == "0";
        wait_until("the rewrite ends", || {
            is_done("aof_rewrite_scheduled") && is_done("aof_rewrite_in_progress")
        });
        Ok(())
    }
}

fn time_operation(
    method: &Method,
    server: &Server,
    operation: impl Fn(&mut Rng) -> Command,
) -> Result<f64> {
    const CONNECTIONS: usize = 8;
    const PIPELINE: usize = 64;
    let mut rng = Rng::with_seed(1);
    let race = Race {
        method,
        servers: std::slice::from_ref(server),
        drivers: &mut [Driver::new((0..CONNECTIONS).map(|_| (Role::Worker, server.client())))?],
        window: CONNECTIONS * PIPELINE,
        render: &mut |count| {
            Script::render((0..count).map(|_| vec![operation(&mut rng)]), PIPELINE)
        },
    };
    Ok(race.for_time(method.run_time)?.rates()[0].recip())
}

fn full_sync(
    method: &Method,
    primary: &Server,
    check: impl Fn(&Server) -> Result<()>,
) -> Result<f64> {
    let replica = method.start(Program::Tessera, "", "")?;
    let mut client = replica.client();
    let time = seconds(|| {
        client.ok(cmd!["REPLICAOF", "127.0.0.1", primary.port()]);
        wait_until("the replica is in step", || client.info("master_link_status") == "up");
        Ok(())
    })?;
    check(&replica).map(|()| time)
}

fn idle_share(server: &Server) -> f64 {
    let mut clients: Vec<_> = (0..100).map(|_| server.client()).collect();
    clients.iter_mut().for_each(|client| client.check("PING", "+PONG"));
    let before = machine::cpu_time(server.pid());
    std::thread::sleep(IDLE_TIME);
    machine::cpu_time(server.pid()).saturating_sub(before).div_duration_f64(IDLE_TIME)
}

fn wait_beside_pipeline(method: &Method) -> Result<Vec<Figure>> {
    let (server, count) = (method.start(Program::Tessera, "", "")?, scaled(method, 3 * MILLION));
    let mut rng = Rng::with_seed(1);
    let commands = (0..count).map(|_| vec![cmd!["INCR", any(&mut rng, "key:", MILLION)]]);
    let script = Script::render(commands, count);
    let mut driver =
        Driver::new([Role::Worker, Role::Bystander].map(|role| (role, server.client())))?;
    let wait = driver.run(&script, Duration::MAX)?.worst_bystander_wait.as_secs_f64();
    Ok(vec![figure(PIPELINE_ID, PIPELINE_TITLE, Unit::Seconds, vec![wait], Target::Under(0.005))])
}
