//! Geo behaviour that Redis cannot vouch for: polygons, and the members that it misses.

use crate::support::{Client, LARGE_ENCODINGS, Server, cmd};

/// Runs a test on a set that is scanned whole, and on one that is searched cell by cell.
fn on_small_and_large_sets(test: impl Fn(&mut Client)) {
    test(&mut Server::start().client());
    let server = Server::with(LARGE_ENCODINGS);
    let mut client = server.client();
    client.pipeline((0..500).map(|i| cmd!["GEOADD", "g", -60.0 + f64::from(i) / 1e3, -40, i]));
    test(&mut client);
}

#[test]
fn a_search_that_reaches_over_a_pole_misses_nobody() {
    on_small_and_large_sets(|c| {
        c.ok("GEOADD g 0.01 79.5 near 179 85 beyond");
        c.check("GEOSEARCH g FROMLONLAT -0.01 79.5 BYRADIUS 1200 km", "['near']");
        c.check("GEOSEARCH g FROMLONLAT -0.01 79.5 BYRADIUS 1800 km ASC", "['near', 'beyond']");
        c.check("GEOSEARCH g FROMLONLAT -0.01 79.5 BYBOX 2400 2400 km ASC", "['near', 'beyond']");
    });
}

#[test]
fn members_on_the_border_of_the_map_are_found() {
    on_small_and_large_sets(|c| {
        c.ok("GEOADD g 180 10 east 10 85.05112878 north 180 85.05112878 corner");
        c.check("GEOSEARCH g FROMLONLAT 179.999 10 BYRADIUS 1 km", "['east']");
        c.check("GEOSEARCH g FROMLONLAT -179.999 10 BYBOX 1 1 km COUNT 1", "['east']");
        c.check("GEOSEARCH g FROMLONLAT 10 85.05 BYRADIUS 1 km COUNT 1 ANY", "['north']");
        c.check("GEOSEARCH g BYPOLYGON 3 170 5 180 5 180 15", "['east']");
        c.ok("ZADD g -1 stray");
        c.check("GEOSEARCH g FROMLONLAT -180 85.05 BYRADIUS 1 km ASC", "['stray', 'corner']");
    });
}

#[test]
fn a_polygon_may_be_concave_or_cross_the_date_line() {
    on_small_and_large_sets(|c| {
        c.ok("GEOADD g 1 3 left 3 3 notch 5.5 3 right 179.5 0 east -179 0 west 0 0.5 greenwich");
        let horseshoe = "BYPOLYGON 8 0.5 1 6 1 6 4 4 4 4 2 2 2 2 4 0.5 4";
        c.check(format!("GEOSEARCH g {horseshoe} ASC"), "['left', 'right']");
        c.check(format!("GEOSEARCH g DESC COUNT 1 {horseshoe}"), "['right']");
        c.check("GEOSEARCH g BYPOLYGON 4 178 -1 -178 -1 -178 1 178 1 ASC", "['east', 'west']");
    });
}

/// The expected replies are those of Valkey 9.1.
#[test]
fn a_polygon_measures_metres_from_the_mean_of_its_vertices() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("GEOADD g 5 45 a 5.1 45 b 9 9 c");
    c.check(
        "GEOSEARCH g BYPOLYGON 3 4 44 6 44 5 47 WITHDIST",
        "[['a', '317.8413'], ['b', '7870.9388']]",
    );
    c.check("GEOSEARCHSTORE out g BYPOLYGON 3 4 44 6 44 5 47 STOREDIST", "2");
    c.check("ZRANGE out 0 -1 WITHSCORES", "['a', '317.8413017892326', 'b', '7870.938846823796']");
    c.check("GEOSEARCH g BYPOLYGON 3 5 45 5 45 5 45", "[]");
    c.check("GEOSEARCH none BYPOLYGON 3 4 44 6 44 5 47", "[]");
}

#[test]
fn a_bad_polygon_is_refused() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("GEOADD g 5 45 a");
    let too_few = "-ERR GEOSEARCH BYPOLYGON must have at least 3 vertices";
    for (options, error) in [
        ("BYPOLYGON 2 4 44 6 44", too_few),
        ("BYPOLYGON -1 4 44 6 44 5 47", too_few),
        ("BYPOLYGON 2147483647 4 44 6 44 5 47", too_few),
        ("BYPOLYGON 2147483648 4 44 6 44 5 47", "-ERR invalid number of vertices"),
        ("BYPOLYGON x 4 44 6 44 5 47", "-ERR invalid number of vertices"),
        ("BYPOLYGON 3 4 44 6 44 5 x", "-ERR value is not a valid float"),
        ("BYPOLYGON 3 4 44 6 44 5 97", "-ERR invalid longitude,latitude pair 5.000000,97.000000"),
        ("BYPOLYGON 3 4 44 6 44 5 47 km", "-ERR syntax error"),
        ("BYPOLYGON 3 4 44 6 44 5 47 FROMMEMBER a", "-ERR syntax error"),
        ("BYPOLYGON 3 4 44 6 44 5 47 BYBOX 1 1 m", "-ERR syntax error"),
        ("FROMLONLAT 1 1 BYPOLYGON 3 4 44 6 44 5 47", "-ERR syntax error"),
        ("BYRADIUS 1 m BYPOLYGON 3 4 44 6 44 5 47", "-ERR syntax error"),
        ("ASC ASC ASC BYPOLYGON 3", "-ERR syntax error"),
    ] {
        c.check(format!("GEOSEARCH g {options}"), error);
    }
}
