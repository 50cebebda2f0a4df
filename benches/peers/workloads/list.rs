//! Lists, and SORT.

use fastrand::Rng;

use super::{MILLION, any, name, text};
use crate::load::Load;
use crate::support::{Command, cmd};
use crate::workload::{Dataset, Row};

const QUEUES: usize = 1000;
const SMALL_LISTS: usize = 200_000;
const LONG: usize = 10 * MILLION;

#[rustfmt::skip]
pub fn datasets() -> Vec<Dataset> {
    vec![
        Dataset::new(queues, [
            Row::rate("list/lrange", "LRANGE of 10 from anywhere in 1,000 lists of 1,000", |r| {
                let start = r.usize(..990);
                cmd!["LRANGE", any(r, "queue:", QUEUES), start, start + 9]
            }).target(2.0),
            Row::rate("list/lrange-100", "LRANGE of the first 100 of those", |r| {
                cmd!["LRANGE", any(r, "queue:", QUEUES), 0, 99]
            }).target(2.0),
            Row::memory("list/memory", "A 16-byte element of those lists", MILLION),
        ]),
        Dataset::empty([
            Row::rate("list/lpush", "LPUSH to 1,000 lists", |r| cmd!["LPUSH", any(r, "queue:", QUEUES), text(r, 16)])
                .fixed_run(MILLION, |load| load.run("FLUSHALL SYNC")).target(2.0),
            Row::rate("list/lpop", "LPOP from 1,000 lists", |r| cmd!["LPOP", any(r, "queue:", QUEUES)])
                .fixed_run(800_000, queues).target(2.0),
        ]),
        Dataset::new(|load| small(load, |r| cmd![text(r, 16)]), [
            Row::memory("list/memory-small", "A list of five 16-byte elements", SMALL_LISTS),
            Row::rate("list/capped", "LPUSH and LTRIM to 5, on 200,000 lists", |r| {
                let key = any(r, "recent:", SMALL_LISTS);
                [cmd!["LPUSH", &key, text(r, 16)], cmd!["LTRIM", &key, 0, 4]]
            }).target(2.0),
        ]),
        Dataset::new(|load| small(load, |r| cmd![r.u32(..100_000)]), [
            Row::memory("list/memory-small-integers", "A list of five integers", SMALL_LISTS),
        ]),
        Dataset::new(|load| load.items("RPUSH long", LONG, |r, _| cmd![r.u32(..)]), [
            Row::memory("list/memory-integers", "A 32-bit integer in a list of 10 million", LONG),
            Row::time("list/lindex", "LINDEX anywhere in that list", |r| cmd!["LINDEX", "long", r.usize(..LONG)]).target(2.0),
            Row::rate("list/lmove", "LMOVE that rotates that list", |_| cmd!["LMOVE", "long", "long", "LEFT", "RIGHT"]).target(2.0),
        ]),
        Dataset::new(weighted, [
            Row::time("list/lpos", "LPOS in a list of 1,000", |r| cmd!["LPOS", "users", any(r, "user:", 1000)]).target(2.0),
            Row::slow("list/sort", "SORT of 10,000 integers", |_| cmd!["SORT", "ids"]).target(2.0),
            Row::slow("list/sort-by", "The first 100 of those BY a key, with GET", |_| {
                cmd!["SORT", "ids", "BY", "weight:*", "LIMIT", 0, 100, "GET", "weight:*"]
            }).target(2.0),
        ]),
    ]
}

fn small(load: &mut Load, element: fn(&mut Rng) -> Command) {
    load.each(SMALL_LISTS, |r, index| {
        cmd!["RPUSH", name("recent:", index), (0..5).map(|_| element(r)).collect::<Command>()]
    });
}

fn weighted(load: &mut Load) {
    load.items("RPUSH users", 1000, |_, index| cmd![name("user:", index)]);
    load.items("RPUSH ids", 10_000, |r, _| cmd![r.usize(..100_000)]);
    load.each(100_000, |r, id| cmd!["SET", format!("weight:{id}"), r.u32(..)]);
}

fn queues(load: &mut Load) {
    load.run("FLUSHDB SYNC");
    for queue in 0..QUEUES {
        load.items(&format!("RPUSH {}", name("queue:", queue)), 1000, |r, _| cmd![text(r, 16)]);
    }
}
