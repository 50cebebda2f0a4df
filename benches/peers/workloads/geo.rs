//! Geo search. The city is 1M points spread evenly over about 34 by 33 km.

use fastrand::Rng;

use super::{MILLION, any, name};
use crate::load::Load;
use crate::support::{Command, cmd};
use crate::workload::{Dataset, Row};

const SMALL_SETS: usize = 10_000;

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
            Row::time("geo/distances", "The radius search with ASC WITHDIST", |r| search(r, "BYRADIUS 190 m ASC WITHDIST"))
                .target(5.0),
            Row::time("geo/coordinates", "The radius search with ASC WITHDIST WITHCOORD", |r| search(r, "BYRADIUS 190 m ASC WITHDIST WITHCOORD"))
                .target(5.0),
            Row::slow("geo/farthest", "GEOADD, then GEOSEARCH for the farthest 10 within 5 km", |r| search(r, "BYRADIUS 5 km DESC COUNT 10")),
            Row::time("geo/polygon", "GEOADD, then GEOSEARCH by a polygon of 50 vertices, about 100 results", polygon)
                .alone(),
            Row::memory("geo/memory", "A point with a 7-byte name, of 1M", MILLION).target(1.6).headline("Memory: geo points"),
        ]),
        Dataset::new(|load| load.items("GEOADD city", 10 * MILLION, |r, i| cmd![place(r), name("p", i)]), [
            Row::time("geo/huge-radius", "GEOADD, then GEOSEARCH by radius in 10M points, about 100 results", |r| search(r, "BYRADIUS 60 m")),
        ]),
        Dataset::new(fill_world, [
            Row::rate("geo/small", "GEOSEARCH with ASC WITHDIST in a set of 10", |r| {
                cmd!["GEOSEARCH", any(r, "shops", SMALL_SETS), "FROMLONLAT", place(r), "BYRADIUS", 15, "km", "ASC", "WITHDIST"]
            }),
            Row::time("geo/towns", "GEOSEARCH for the nearest 10 within 50 km, 200k points in 200 towns", |r| {
                cmd!["GEOSEARCH", "towns", "FROMLONLAT", in_a_town(r), "BYRADIUS", 50, "km", "COUNT", 10]
            }),
            Row::time("geo/border", "GEOSEARCH within 100 km near a pole or the date line, 200k points worldwide", |r| {
                cmd!["GEOSEARCH", "world", "FROMLONLAT", near_the_border(r), "BYRADIUS", 100, "km"]
            }),
        ]),
    ]
}

fn position(lon: f64, lat: f64) -> Command {
    cmd![format!("{lon:.6}"), format!("{lat:.6}")]
}

fn in_the_city(r: &mut Rng) -> (f64, f64) {
    (116.2 + 0.4 * r.f64(), 39.75 + 0.3 * r.f64())
}

pub fn place(r: &mut Rng) -> Command {
    let (lon, lat) = in_the_city(r);
    position(lon, lat)
}

fn relocate(r: &mut Rng) -> Command {
    cmd!["GEOADD", "city", place(r), any(r, "p", MILLION)]
}

fn search(r: &mut Rng, shape: &str) -> [Command; 2] {
    [relocate(r), cmd!["GEOSEARCH", "city", "FROMLONLAT", place(r), Command::from(shape)]]
}

/// A jagged ring, from 150 to 230 m from its middle.
fn polygon(r: &mut Rng) -> [Command; 2] {
    const VERTICES: u32 = 50;
    let (lon, lat) = in_the_city(r);
    let vertices = (0..VERTICES).map(|i| {
        let (sin, cos) = (std::f64::consts::TAU * f64::from(i) / f64::from(VERTICES)).sin_cos();
        let radius_m = 150.0 + 80.0 * r.f64();
        position(lon + radius_m * cos / 85e3, lat + radius_m * sin / 111e3)
    });
    let search = cmd!["GEOSEARCH", "city", "BYPOLYGON", VERTICES, vertices.collect::<Command>()];
    [relocate(r), search]
}

fn fill_world(load: &mut Load) {
    load.each(SMALL_SETS, |r, i| {
        let shops: Command = (0..10).map(|shop| cmd![place(r), name("p", shop)]).collect();
        cmd!["GEOADD", name("shops", i), shops]
    });
    load.items("GEOADD towns", 200_000, |r, i| cmd![in_a_town(r), name("p", i)]);
    load.items("GEOADD world", 200_000, |r, i| {
        cmd![position(360.0 * r.f64() - 180.0, 170.0 * r.f64() - 85.0), name("p", i)]
    });
}

/// Towns thin out from their middles, over about 50 km.
fn in_a_town(r: &mut Rng) -> Command {
    let mut town = Rng::with_seed(r.u64(..200));
    let mut coordinate = |span: f64| span * (town.f64() - 0.5) + (r.f64() - 0.5) * r.f64().powi(3);
    position(coordinate(350.0), coordinate(120.0))
}

fn near_the_border(r: &mut Rng) -> Command {
    let side = if r.bool() { 1.0 } else { -1.0 };
    if r.bool() {
        position(360.0 * r.f64() - 180.0, side * (85.0 - r.f64()))
    } else {
        position(side * (180.0 - r.f64()), 160.0 * r.f64() - 80.0)
    }
}
