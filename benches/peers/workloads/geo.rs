//! Geo search. The city is 1M points spread evenly over about 34 by 33 km.

use fastrand::Rng;

use super::{MILLION, any, name};
use crate::support::{Command, cmd};
use crate::workload::{Dataset, Row};

#[rustfmt::skip]
pub fn datasets() -> Vec<Dataset> {
    vec![
        Dataset::new(|load| load.items("GEOADD city", MILLION, |r, i| cmd![place(r), name("p", i)]), [
            Row::rate("geo/geoadd", "GEOADD, moving members of a 1M-point city", relocate)
                .target(3.0).headline("GEOADD, 1M points"),
            Row::rate("geo/zrank", "ZRANK in that city", |r| cmd!["ZRANK", "city", any(r, "p", MILLION)]).target(3.0),
            Row::time("geo/radius", "GEOADD, then GEOSEARCH by radius, about 100 results", |r| search(r, "BYRADIUS 190 m"))
                .target(5.0).headline("GEOSEARCH, 100 results"),
            Row::time("geo/box", "GEOADD, then GEOSEARCH by box, about 100 results", |r| search(r, "BYBOX 336 336 m"))
                .target(5.0),
            Row::time("geo/nearest", "GEOADD, then GEOSEARCH for the nearest 10 within 5 km", |r| search(r, "BYRADIUS 5 km ASC COUNT 10"))
                .clients(2, 8).target(200.0).headline("GEOSEARCH, nearest 10"),
            Row::memory("geo/memory", "A point with a 7-byte name, of 1M", MILLION).target(1.6).headline("Memory: geo points"),
        ]),
    ]
}

fn place(r: &mut Rng) -> Command {
    cmd![format!("{:.6}", 116.2 + 0.4 * r.f64()), format!("{:.6}", 39.75 + 0.3 * r.f64())]
}

fn relocate(r: &mut Rng) -> Command {
    cmd!["GEOADD", "city", place(r), any(r, "p", MILLION)]
}

fn search(r: &mut Rng, shape: &str) -> [Command; 2] {
    [relocate(r), cmd!["GEOSEARCH", "city", "FROMLONLAT", place(r), Command::from(shape)]]
}
