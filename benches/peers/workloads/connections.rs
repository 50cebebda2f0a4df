//! The same SET and GET over other kinds and numbers of connections, and with options turned on.

use fastrand::Rng;

use super::{any, name, text};
use crate::load::Load;
use crate::support::{Command, cmd};
use crate::workload::{Dataset, Row};

const KEYS: usize = 100_000;

#[rustfmt::skip]
pub fn datasets() -> Vec<Dataset> {
    vec![
        Dataset::new(keys, [
            Row::rate("connections/one", "GET over 100k keys, on one connection", get).clients(1, 64),
            Row::rate("connections/one-unpipelined", "The same with no pipeline", get).clients(1, 1),
            Row::rate("connections/5000", "GET on 5,000 connections", get).clients(5000, 16),
            Row::rate("connections/5000-unpipelined", "The same with no pipeline", get).clients(5000, 1),
            Row::rate("connections/unix", "GET over a Unix socket", get).unix_socket(),
            Row::rate("connections/unix-unpipelined", "The same with no pipeline", get).unix_socket().clients(50, 1),
            Row::rate("connections/set-resp3", "SET in RESP3", set).resp3(),
            Row::rate("connections/paced", "SET or GET at a fixed 50k a second", |r| if r.bool() { set(r) } else { get(r) })
                .paced(50_000),
        ]),
        Dataset::new(keys, [
            Row::rate("options/notifications", "SET with keyspace notifications on", set).target(2.0),
            Row::rate("options/notifications-heard", "The same with a subscriber to them", set)
                .subscribers(1, "PSUBSCRIBE __keyevent@0__:*").target(2.0),
        ]).flags("--notify-keyspace-events KEA"),
    ]
}

fn keys(load: &mut Load) {
    load.each(KEYS, |r, i| cmd!["SET", name("key:", i), text(r, 24)]);
}

fn set(r: &mut Rng) -> Command {
    cmd!["SET", any(r, "key:", KEYS), text(r, 24)]
}

fn get(r: &mut Rng) -> Command {
    cmd!["GET", any(r, "key:", KEYS)]
}
