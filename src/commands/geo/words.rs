//! Positions, units and distances as commands read and write them.

use crate::commands::{Args, Error, Keyword, Result, args};
use crate::protocol::Reply;
use crate::types::geo::Point;

#[inline]
pub fn parse_point(lon: &[u8], lat: &[u8]) -> Result<Point> {
    let (lon, lat) = (args::float(lon)?, args::float(lat)?);
    Point::new(lon, lat)
        .ok_or_else(|| format!("ERR invalid longitude,latitude pair {lon:.6},{lat:.6}").into())
}

pub fn take_point(args: &mut Args) -> Result<Point> {
    parse_point(args.word()?, args.word()?)
}

/// The metres in a unit.
pub fn parse_unit(word: &[u8]) -> Result<f64> {
    match Keyword::new(word).as_bytes() {
        b"M" => Ok(1.0),
        b"KM" => Ok(1000.0),
        b"FT" => Ok(0.3048),
        // Redis's mile, which is 4 mm short.
        b"MI" => Ok(1609.34),
        _ => Err(Error::new("ERR unsupported unit provided. please use M, KM, FT, MI")),
    }
}

#[inline]
pub fn write_point(reply: &mut Reply, point: Point) {
    reply.array(2);
    reply.double(point.lon());
    reply.double(point.lat());
}

/// A distance is a bulk string with four decimals, in RESP3 too.
#[inline]
pub fn write_distance(reply: &mut Reply, ten_thousandths: u64) {
    let (mut whole, mut decimals) = (itoa::Buffer::new(), itoa::Buffer::new());
    let whole = whole.format(ten_thousandths / 10_000).as_bytes();
    // The leading 1 keeps the zeros after it.
    let decimals = &decimals.format(10_000 + ten_thousandths % 10_000).as_bytes()[1..5];
    reply.bulk_with(whole.len() + 5, |out| {
        out.extend_from_slice(whole);
        out.push(b'.');
        out.extend_from_slice(decimals);
    });
}
