//! The log's cost, and snapshots: their time, their memory and their pauses.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{fs, thread};

use fastrand::Rng;

use super::bitmap::{setbit, small_bitmaps};
use super::geo::place;
use super::{MILLION, any, name, noise, text};
use crate::driver::{Driver, Result, Role, Script};
use crate::figure::Unit;
use crate::load::Load;
use crate::measure::Trial;
use crate::support::{Command, Program, Server, cmd};
use crate::workload::{Dataset, Row};

const OUR_DEFAULTS: &str = "--appendonly yes --save '3600 1 300 100 60 10000'";
const OVERWRITTEN_KEYS: usize = 3 * MILLION;
const MIXED_KEYS: usize = 5 * MILLION;
const POINTS: usize = 10 * MILLION;
const MEGABYTE: usize = 1 << 20;

#[rustfmt::skip]
pub fn datasets() -> Vec<Dataset> {
    vec![
        logged("default", "our defaults against peers that persist nothing", 1.5).our_flags(OUR_DEFAULTS),
        logged("everysec", "the log synced every second", 2.5).flags("--appendonly yes --appendfsync everysec"),
        logged("always", "the log synced before each reply", 1.0).flags("--appendonly yes --appendfsync always"),
        Dataset::new(|load| strings(load, OVERWRITTEN_KEYS), [
            Row::trial("persistence/snapshot-memory", "Extra memory during BGSAVE of 3M keys under overwrites", Unit::Bytes, snapshot_memory)
                .slow_to_fill().target(4.0),
            pause("keys", "BGSAVE of 3M keys under overwrites", |r| set(r, OVERWRITTEN_KEYS)),
        ]),
        Dataset::new(|load| load.items("GEOADD city", POINTS, |r, i| cmd![place(r), name("p", i)]), [
            pause("geo", "BGSAVE while members of a 10M-point geo key move", |r| {
                cmd!["GEOADD", "city", place(r), any(r, "p", POINTS)]
            }),
        ]),
        Dataset::new(dense_bitmap, [
            pause("bitmap", "BGSAVE while bits of a dense 512 MB bitmap change", |r| cmd!["SETBIT", "dense", r.u32(..), r.u8(..2)]),
        ]),
        Dataset::new(|load| load.each(MIXED_KEYS, mixed_key), save_and_load()),
    ]
}

fn set(r: &mut Rng, keys: usize) -> Command {
    cmd!["SET", any(r, "key:", keys), text(r, 24)]
}

fn strings(load: &mut Load, keys: usize) {
    load.each(keys, |r, i| cmd!["SET", name("key:", i), text(r, 24)]);
}

pub(super) fn dense_bitmap(load: &mut Load) {
    (0..512).for_each(|at| {
        load.each(1, |r, _| cmd!["SETRANGE", "dense", at * MEGABYTE, noise(r, MEGABYTE)])
    });
}

/// Half are strings, some of them with deadlines, and the rest small values of the other types.
fn mixed_key(r: &mut Rng, index: usize) -> Command {
    let key = name("key:", index);
    match index % 10 {
        0..4 => cmd!["SET", key, text(r, 24)],
        4 => cmd!["SET", key, r.u32(..), "EX", 100_000],
        5 => cmd!["SETBIT", key, r.usize(..256), 1],
        6 => cmd!["HSET", key, "name", text(r, 8), "visits", r.u16(..)],
        7 => cmd!["RPUSH", key, text(r, 8), text(r, 8), text(r, 8)],
        8 => cmd!["SADD", key, r.u16(..), r.u16(..), r.u16(..)],
        _ => cmd!["GEOADD", key, place(r), "home", place(r), "work"],
    }
}

fn logged(id: &str, how: &str, target: f64) -> Dataset {
    let row = |command: &str, operation: fn(&mut Rng) -> Command| {
        let id = format!("persistence/{}-{id}", command.to_lowercase());
        Row::rate(&id, &format!("{command} over 100k keys, {how}"), operation).target(target)
    };
    let fill = |load: &mut Load| {
        strings(load, MILLION / 10);
        small_bitmaps(load);
    };
    Dataset::new(fill, [row("SET", |r| set(r, MILLION / 10)), row("SETBIT", setbit)])
}

fn pause(id: &str, title: &str, write: fn(&mut Rng) -> Command) -> Row {
    Row::pause(&format!("persistence/pause-{id}"), title, move |load| {
        load.run("BGSAVE");
        load.each(MILLION / 2, |r, _| write(r));
        // A second save is refused until the first has ended.
        load.until("BGSAVE", "+Background saving started");
    })
}

fn save_and_load() -> [Row; 2] {
    // Each program is filled once. Between runs it is stopped, and its data waits in its dump.
    let stopped = Rc::new(RefCell::new(Vec::<(Program, Server)>::new()));
    let row = |id, title, times_save: bool| {
        let stopped = Rc::clone(&stopped);
        let measure = move |trial: &Trial| {
            let mut stopped = stopped.borrow_mut();
            let known = stopped.extract_if(.., |(program, _)| *program == trial.program).next();
            let is_new = known.is_none();
            let mut server = known.map_or_else(|| trial.start_filled(""), |known| Ok(known.1))?;
            let seconds = match (times_save, is_new) {
                (true, true) => time_save(&server),
                (true, false) => time_start(&mut server).map(|_| time_save(&server))?,
                (false, _) => {
                    is_new.then(|| time_save(&server));
                    time_start(&mut server)?
                }
            };
            server.kill();
            stopped.push((trial.program, server));
            Ok(seconds)
        };
        Row::trial(id, title, Unit::Seconds, measure).slow_to_fill().target(2.0)
    };
    [
        row("persistence/save", "SAVE of 5M mixed keys", true),
        row("persistence/load", "Starting from a dump of 5M mixed keys", false),
    ]
}

fn time_save(server: &Server) -> f64 {
    let (mut client, start) = (server.client(), Instant::now());
    client.ok("SAVE");
    start.elapsed().as_secs_f64()
}

fn time_start(server: &mut Server) -> Result<f64> {
    server.kill();
    let start = Instant::now();
    server.restart();
    let seconds = start.elapsed().as_secs_f64();
    match server.client().ok("DBSIZE").int() as usize {
        MIXED_KEYS => Ok(seconds),
        keys => Err(format!("only {keys} keys were loaded").into()),
    }
}

/// The memory of a process and its children, with the pages that they share counted once.
fn proportional_bytes(pid: u32) -> u64 {
    let read =
        |pid: &str, file| fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
    let field = |text: String, name| {
        text.lines()
            .find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok())
    };
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
    let others = processes.filter_map(|entry| entry.file_name().into_string().ok());
    let children =
        others.filter(|other| field(read(other, "status"), "PPid:") == Some(u64::from(pid)));
    let family = children.chain([pid.to_string()]);
    family.filter_map(|pid| field(read(&pid, "smaps_rollup"), "Pss:")).sum::<u64>() * 1024
}

fn snapshot_memory(trial: &Trial) -> Result<f64> {
    const SCRIPTS: usize = 30;
    let (server, mut rng) = (trial.start_filled("")?, Rng::with_seed(1));
    let mut render = |_| {
        let writes = (0..OVERWRITTEN_KEYS / SCRIPTS).map(|_| vec![set(&mut rng, OVERWRITTEN_KEYS)]);
        Script::render(writes, 64)
    };
    let scripts: Vec<_> = (0..SCRIPTS).map(&mut render).collect();
    let mut driver = Driver::new((0..50).map(|_| (Role::Worker, server.client())))?;
    // The connections' buffers are not the snapshot's.
    driver.run(&scripts[0], Duration::MAX)?;
    let (mut client, pid) = (server.client(), server.pid());
    let before = proportional_bytes(pid);
    let (saving, saved) = mpsc::channel::<()>();
    let gauge = thread::spawn(move || {
        let mut peak = 0;
        while saved.recv_timeout(Duration::from_millis(20)) == Err(RecvTimeoutError::Timeout) {
            peak = peak.max(proportional_bytes(pid));
        }
        peak.max(proportional_bytes(pid))
    });
    client.ok("BGSAVE");
    for script in
        scripts.iter().cycle().take_while(|_| client.info("rdb_bgsave_in_progress") == "1")
    {
        driver.run(script, Duration::MAX)?;
    }
    drop(saving);
    let peak = gauge.join().expect("the gauge never panics");
    // Memory comes in pages, and a ratio needs a divisor.
    Ok(peak.saturating_sub(before).max(4096) as f64)
}
