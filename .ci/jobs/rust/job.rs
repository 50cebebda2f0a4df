//! Everyday jobs through the `redis` crate, in both protocols. SERVER_PORT names the server's
//! port on loopback.

use std::collections::HashMap;

use redis::geo::{Coord, RadiusOptions, Unit};
use redis::{Client, RedisResult, Script, TypedCommands};

#[test]
fn everyday_jobs() -> RedisResult<()> {
    let port = std::env::var("SERVER_PORT").expect("SERVER_PORT is set");
    for protocol in ["resp2", "resp3"] {
        let client = Client::open(format!("redis://127.0.0.1:{port}/1?protocol={protocol}"))?;
        let (mut c, mut other) = (client.get_connection()?, client.get_connection()?);
        c.flushall()?;

        let mut marks = redis::pipe();
        for user in 0..1000 {
            marks.setbit("seen", user * 7, true).ignore();
        }
        marks.exec(&mut c)?;
        assert_eq!(c.bitcount("seen")?, 1000);
        c.pfadd("visitors", &["ann", "bob", "ann"])?;
        assert_eq!(c.pfcount("visitors")?, 2);
        let shops = [(Coord::lon_lat(5, 45), "here"), (Coord::lon_lat(9, 45), "far")];
        c.geo_add("shops", &shops)?;
        let near =
            c.geo_radius("shops", 5.1, 45., 20., Unit::Kilometers, RadiusOptions::default())?;
        assert_eq!(near.iter().map(|shop| &shop.name).collect::<Vec<_>>(), ["here"]);
        c.hset("user", "name", "Ann")?;
        assert_eq!(c.hgetall("user")?, HashMap::from([("name".into(), "Ann".into())]));
        assert_eq!(c.incr("user", 1).unwrap_err().code(), Some("WRONGTYPE"));

        let add = Script::new("return redis.call('INCRBY', KEYS[1], ARGV[1])");
        assert_eq!(add.key("stock").arg(5).invoke::<i64>(&mut c)?, 5);
        let mut attempts = 0;
        let (stock,): (i64,) = redis::transaction(&mut c, &["stock"], |c, pipe| {
            attempts += 1;
            if attempts == 1 {
                other.decr("stock", 1)?;
            }
            pipe.decr("stock", 1).query(c)
        })?;
        assert_eq!((stock, attempts), (3, 2));

        let mut listener = other.as_pubsub();
        listener.subscribe("news")?;
        assert_eq!(c.publish("news", "hello")?, 1);
        assert_eq!(listener.get_message()?.get_payload::<String>()?, "hello");
    }
    Ok(())
}
