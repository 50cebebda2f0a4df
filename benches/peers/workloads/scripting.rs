//! Lua scripts and functions.

use super::geo::place;
use super::{any, name, text};
use crate::load::Load;
use crate::support::{Command, cmd};
use crate::workload::{Dataset, Row};

/// A fixed window: ARGV holds its length in seconds and the requests that it allows.
const LIMITER: &str = "local count = redis.call('INCR', KEYS[1])
if count == 1 then redis.call('EXPIRE', KEYS[1], ARGV[1]) end
if count > tonumber(ARGV[2]) then return 0 end
return 1";

const SETBIT: &str = "return redis.call('SETBIT', KEYS[1], ARGV[1], 1)";
const PFADD: &str = "return redis.call('PFADD', KEYS[1], ARGV[1])";
const NEARBY: &str = "return redis.call('GEOSEARCH', KEYS[1], 'FROMLONLAT', ARGV[1], ARGV[2], \
                      'BYRADIUS', 600, 'm', 'ASC', 'COUNT', 10)";
const JSON: &str = "local job = cjson.decode(ARGV[1])
job.attempts = job.attempts + 1
return redis.call('SET', KEYS[1], cjson.encode(job))";

const JOB: &str = r#"{"name":"resize","attempts":0,"at":1700000000000,"tags":["image","small"]}"#;

#[rustfmt::skip]
pub fn datasets() -> Vec<Dataset> {
    let [limiter, setbit, pfadd, nearby, json] = [LIMITER, SETBIT, PFADD, NEARBY, JSON].map(evalsha);
    vec![
        Dataset::new(fill, [
            Row::rate("scripting/limiter", "EVALSHA of a rate limiter over 100k keys", move |r| {
                cmd![limiter.clone(), any(r, "rate:", 100_000), 60, 100]
            }).target(1.5),
            Row::rate("scripting/fcall", "The same by FCALL", |r| {
                cmd!["FCALL", "limit", 1, any(r, "rate:", 100_000), 60, 100]
            }).target(1.5),
            Row::rate("scripting/setbit", "SETBIT from a script, over 100k keys", move |r| {
                cmd![setbit.clone(), any(r, "signin:", 100_000), r.usize(..31)]
            }).target(1.5),
            Row::rate("scripting/pfadd", "PFADD from a script, to 100 keys", move |r| {
                cmd![pfadd.clone(), any(r, "uv:", 100), text(r, 12)]
            }).target(1.5),
            Row::time("scripting/geosearch", "GEOSEARCH from a script, the nearest 10 of about 100", move |r| {
                cmd![nearby.clone(), "city", place(r)]
            }).target(1.5),
            Row::rate("scripting/json", "A script that decodes, changes, encodes and stores JSON", move |r| {
                cmd![json.clone(), any(r, "job:", 100_000), JOB]
            }),
        ]),
    ]
}

/// The start of a request for a script that takes one key.
fn evalsha(script: &str) -> Command {
    cmd!["EVALSHA", sha1_smol::Sha1::from(script).digest().to_string(), 1]
}

fn fill(load: &mut Load) {
    for script in [LIMITER, SETBIT, PFADD, NEARBY, JSON] {
        load.run(cmd!["SCRIPT", "LOAD", script]);
    }
    let library = format!(
        "#!lua name=rates\nredis.register_function('limit', function(KEYS, ARGV) {LIMITER} end)"
    );
    load.run(cmd!["FUNCTION", "LOAD", library]);
    load.items("GEOADD city", 100_000, |r, i| cmd![place(r), name("p", i)]);
}
