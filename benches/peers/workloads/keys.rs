//! The key table and expiry, and the figures of `redis-benchmark`.

use std::time::{Duration, SystemTime};

use super::{MILLION, name};
use crate::load::Load;
use crate::support::cmd;
use crate::workload::{Dataset, Row};

#[rustfmt::skip]
pub fn datasets() -> Vec<Dataset> {
    vec![
        Dataset::empty([
            Row::pause("keys/pause-growth", "Growing to 20M keys", |load| {
                load.each(20 * MILLION, |_, i| cmd!["SET", name("key:", i), "v"]);
            }),
        ]),
        Dataset::new(keys_with_one_deadline, [
            Row::pause("keys/pause-expiry", "1M keys that expire in the same millisecond", |load| load.until("DBSIZE", "0")),
        ]),
        Dataset::empty([
            Row::redis_benchmark("redis-benchmark/set-1", "-t set -r 100000 -n 50000"),
            Row::redis_benchmark("redis-benchmark/set-16", "-t set -r 100000 -n 500000 -P 16"),
            Row::redis_benchmark("redis-benchmark/set-64", "-t set -r 100000 -n 800000 -P 64"),
            Row::redis_benchmark("redis-benchmark/get-1", "-t get -r 100000 -n 50000"),
            Row::redis_benchmark("redis-benchmark/get-16", "-t get -r 100000 -n 500000 -P 16"),
            Row::redis_benchmark("redis-benchmark/get-64", "-t get -r 100000 -n 800000 -P 64"),
            Row::redis_benchmark("redis-benchmark/pfadd-64", "-r 100000 -n 800000 -P 64 PFADD uv __rand_int__"),
        ]),
    ]
}

fn keys_with_one_deadline(load: &mut Load) {
    let deadline = SystemTime::UNIX_EPOCH.elapsed().unwrap() + Duration::from_secs(4);
    let deadline_ms = deadline.as_millis() as u64;
    load.each(MILLION, |_, i| cmd!["SET", name("key:", i), "v", "PXAT", deadline_ms]);
    // Fails the row on a machine so slow that keys expired before all were written.
    load.until("DBSIZE", &MILLION.to_string());
}
