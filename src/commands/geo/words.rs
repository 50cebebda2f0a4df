//! Positions, units and distances as commands read and write them.

use crate::base::number::DoubleText;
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
    // Copying digits that have only just been stored stalls, so both are spelled first.
    let (mut lon, mut lat) = (DoubleText::default(), DoubleText::default());
    let (lon, lat) = (lon.format(point.lon()), lat.format(point.lat()));
    reply.array(2);
    reply.double_text(lon);
    reply.double_text(lat);
}

/// A distance is a bulk string with four decimals, in RESP3 too.
#[inline]
pub fn write_distance(reply: &mut Reply, ten_thousandths: u64) {
    let mut whole = itoa::Buffer::new();
    let whole = whole.format((ten_thousandths / 10_000) as u32).as_bytes();
    let decimal = |place: u32| b'0' + ((ten_thousandths % 10_000) as u32 / place % 10) as u8;
    reply.bulk_with(whole.len() + 5, |out| {
        out.extend(whole.iter().copied());
        out.extend([b'.', decimal(1000), decimal(100), decimal(10), decimal(1)]);
    });
}
