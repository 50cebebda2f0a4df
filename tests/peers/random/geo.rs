//! Random commands of the geo family.
//!
//! Searched members and centres keep clear of the poles and of the border of the map, where Redis
//! misses members. Members rarely share a position, as Redis breaks ties at random under `COUNT`.

use super::{Family, Gen};
use crate::support::Mark::Exact;
use crate::support::{Command, cmd};

/// One town lies across the date line, and one where the four quarters of the map meet.
const TOWNS: [(f64, f64); 4] = [(13.4, 52.5), (180.0, -16.8), (0.0, 0.0), (-70.9, -53.2)];

#[rustfmt::skip]
pub const FAMILY: Family = Family { name: "geo", wrong_type: "SET other text", rules: &[
    (10, Exact, |g| cmd![
        "GEOADD", g.key(), g.many(0..=2, |g| g.maybe("NX|XX|CH|ch")),
        g.many(1..=6, |g| cmd![place(g), g.member()]),
    ]),
    (1, Exact, |g| cmd!["GEOADD", g.key(), g.many(50..=150, |g| cmd![place(g), g.int(0..=999)])]),
    (1, Exact, |g| cmd!["GEOADD", "geo:odd", g.float(), g.float(), g.member()]),
    (1, Exact, |g| cmd!["ZADD", "geo:odd", g.float(), g.member(), g.rng.f64() * 2e16, g.member()]),
    (1, Exact, |g| cmd![g.one_of("DEL|ZCARD|ZCARD"), g.key()]),
    (4, Exact, |g| cmd![g.one_of("GEOPOS|GEOHASH"), any_key(g), g.many(0..=4, Gen::member)]),
    (4, Exact, |g| cmd!["GEODIST", any_key(g), g.member(), g.member(), g.maybe("m|KM|ft|mi|yd")]),
    (14, Exact, |g| cmd!["GEOSEARCH", g.key(), area(g), selection(g), fields(g)]),
    (3, Exact, |g| cmd![
        "GEOSEARCHSTORE", "geo:out", g.key(), area(g), selection(g), g.maybe("STOREDIST|STOREDIST|WITHDIST"),
    ]),
    (4, Exact, |g| cmd![
        g.one_of("GEORADIUS|GEORADIUS_RO"), g.key(), place(g), sizes(g, 1), selection(g), output(g),
    ]),
    (4, Exact, |g| cmd![
        g.one_of("GEORADIUSBYMEMBER|GEORADIUSBYMEMBER_RO"), g.key(), g.member(), sizes(g, 1),
        selection(g), output(g),
    ]),
    (3, Exact, |_| cmd!["ZRANGE", "geo:out", 0, -1, "WITHSCORES"]),
]};

fn any_key(g: &mut Gen) -> String {
    if g.chance(25) { "geo:odd".to_owned() } else { g.key() }
}

fn place(g: &mut Gen) -> Command {
    let (lon, lat) = g.pick(&TOWNS);
    let spread = g.pick(&[0.05, 0.5, 5.0]);
    let lon = lon + (g.rng.f64() - 0.5) * spread;
    cmd![if lon > 180.0 { lon - 360.0 } else { lon }, lat + (g.rng.f64() - 0.5) * spread]
}

/// `count` lengths of up to 1,000 km, and their unit.
fn sizes(g: &mut Gen, count: usize) -> Command {
    let (unit, unit_m) = g.pick(&[("m", 1.0), ("km", 1e3), ("FT", 0.3), ("mi", 1.6e3)]);
    cmd![g.many(count..=count, |g| 10f64.powf(3.0 + 3.0 * g.rng.f64()) / unit_m), unit]
}

fn area(g: &mut Gen) -> Command {
    let centre =
        if g.chance(30) { cmd!["FROMMEMBER", g.member()] } else { cmd!["FROMLONLAT", place(g)] };
    let shape =
        if g.chance(50) { cmd!["BYRADIUS", sizes(g, 1)] } else { cmd!["BYBOX", sizes(g, 2)] };
    if g.chance(80) { cmd![centre, shape] } else { cmd![shape, centre] }
}

fn selection(g: &mut Gen) -> Command {
    let count = g.sometimes(|g| cmd!["COUNT", g.int(0..=20), g.maybe("ANY")]);
    cmd![g.one_of("ASC|DESC|"), count]
}

fn fields(g: &mut Gen) -> Command {
    g.many(0..=3, |g| g.one_of("WITHDIST|WITHCOORD|WITHHASH"))
}

fn output(g: &mut Gen) -> Command {
    cmd![g.maybe("STORE geo:out|STOREDIST geo:out"), g.sometimes(fields)]
}
