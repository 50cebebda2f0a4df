//! The DEBUG command, for tests.

use std::time::Duration;

use crate::commands::{Args, Error, KeyUse, Keys, Keyword, Result, encoding_of};
use crate::engine::{ClientId, Command, DEBUG, Engine, command};
use crate::persistence::rdb::payload;

pub const COMMANDS: &[Command] = &[
    command("debug|advance-clock", 3, DEBUG, advance_clock)
        .doc("milliseconds", "Moves the server's clock ahead."),
    command("debug|digest", 2, DEBUG, digest)
        .doc("", "Gives a digest of all keys, values and deadlines, to compare two servers by."),
    command("debug|digest-value", -2, DEBUG, digest_values)
        .keys(Keys::from(2), KeyUse::READS)
        .doc("[key ...]", "Gives a digest of each key's value."),
    command("debug|object", 3, DEBUG, object)
        .keys(Keys::at(2), KeyUse::PEEKS)
        .doc("key", "Describes how a key is stored."),
    command("debug|protocol", 3, DEBUG, protocol)
        .doc("type", "Answers with a sample of a type of reply, for testing a client library."),
    command("debug|set-active-expire", 3, DEBUG, set_active_expire)
        .doc("enabled", "With 0, leaves expired keys in place until they are asked for."),
    command("debug|sleep", 3, DEBUG, sleep).doc("seconds", "Stalls the whole server."),
];

fn advance_clock(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    engine.clock.advance(Duration::from_millis(args.int_in(0..=1 << 40)? as u64));
    engine.read_clock();
    engine.ok(id)
}

/// Padded to the length of Redis's, whose zeros also stand for no data.
fn digest_text(digest: u128) -> String {
    format!("{digest:040x}")
}

fn digest(engine: &mut Engine, id: ClientId, _: Args) -> Result {
    let digest = engine.keyspace.digest();
    engine.reply(id).status(digest_text(digest));
    Ok(())
}

fn digest_values(engine: &mut Engine, id: ClientId, args: Args) -> Result {
    let (keyspace, reply) = (&engine.keyspace, &mut engine.clients[id].reply);
    reply.array(args.len());
    for key in args.rest() {
        let digest = keyspace.peek(key).and_then(|entry| keyspace.digest_of_value(entry));
        reply.status(digest_text(digest.unwrap_or(0)));
    }
    Ok(())
}

fn object(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    let keyspace = &engine.keyspace;
    let entry = keyspace.peek(args.word()?).ok_or(Error::NO_SUCH_KEY)?;
    let mut line =
        format!("Value at:{:p} refcount:1 encoding:{}", entry.key().as_ptr(), encoding_of(entry));
    line += &format!(" serializedlength:{}", payload::encoded_len(entry.value(), &engine.config));
    if let Some(idle_ms) = keyspace.idle_ms(entry) {
        let used_ms = keyspace.now_ms() - idle_ms as i64;
        line += &format!(" lru:{} lru_seconds_idle:{}", super::lru_clock(used_ms), idle_ms / 1000);
    }
    engine.reply(id).status(line);
    Ok(())
}

/// The samples are those that client libraries' tests expect.
fn protocol(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    const BIG_NUMBER: &str = "1234567999999999999999999999999999999";
    let reply = engine.reply(id);
    match Keyword::new(args.word()?).as_bytes() {
        b"STRING" => reply.bulk("Hello World"),
        b"INTEGER" => reply.int(12345),
        b"DOUBLE" => reply.double_text(b"3.141"),
        b"BIGNUM" if reply.is_resp3() => reply.raw(format!("({BIG_NUMBER}\r\n").as_bytes()),
        b"BIGNUM" => reply.bulk(BIG_NUMBER),
        b"NULL" => reply.null(),
        kind @ (b"ARRAY" | b"SET") => {
            if kind == b"SET" {
                reply.set(3)
            } else {
                reply.array(3)
            }
            (0..3).for_each(|number| reply.int(number));
        }
        b"MAP" => {
            reply.map(3);
            for number in 0..3 {
                reply.int(number);
                reply.boolean(number == 1);
            }
        }
        b"VERBATIM" => reply.text("This is a verbatim\nstring"),
        kind @ (b"TRUE" | b"FALSE") => reply.boolean(kind == b"TRUE"),
        _ => {
            return Err(Error::new(
                "ERR Wrong protocol type name. Please use one of the following: \
                 string|integer|double|bignum|null|array|set|map|verbatim|true|false",
            ));
        }
    }
    Ok(())
}

fn set_active_expire(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    engine.chores.active_expiry_off = args.int()? == 0;
    engine.ok(id)
}

fn sleep(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    std::thread::sleep(
        Duration::try_from_secs_f64(args.float()?).map_err(|_| Error::OUT_OF_RANGE)?,
    );
    engine.ok(id)
}
