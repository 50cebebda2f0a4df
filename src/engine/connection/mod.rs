//! Commands on the connection itself.

mod client;
mod listing;

use super::{ANYTIME, ClientId, Command, Engine, REDIS_VERSION, State, command};
use crate::commands::{Args, Error, Flags, Result, db_index};
use crate::protocol::Protocol;

/// For a subcommand of CLIENT that concerns only the connection that sends it.
pub const OWN: Flags = ANYTIME.union(Flags::NOSCRIPT);
pub const ON_OFF: [(&str, bool); 2] = [("ON", true), ("OFF", false)];

const QUICK: Flags = ANYTIME.union(Flags::FAST);
const GREETING: Flags = QUICK.union(Flags::NOSCRIPT).union(Flags::NO_AUTH).union(Flags::ALLOW_BUSY);
const PARTING: Flags = GREETING.union(Flags::UNQUEUED).union(Flags::SUBSCRIBED);

pub const COMMANDS: &[&[Command]] = &[
    BASICS,
    client::COMMANDS,
    listing::COMMANDS,
    super::acl::CONNECTION_COMMANDS,
    super::admin::CLUSTER_CONNECTION,
    super::ops::MUTING_COMMANDS,
    super::ops::PAUSE_COMMANDS,
    super::ops::TRACKING_COMMANDS,
];

const BASICS: &[Command] = &[
    command("ping", -1, Flags::FAST.union(Flags::SUBSCRIBED), ping)
        .doc("[message]", "Answers PONG, or the message."),
    command("echo", 2, QUICK, echo).doc("message", "Answers with the message."),
    command("select", 2, QUICK, select)
        .doc("index", "Chooses the database that later commands use."),
    command("hello", -1, GREETING, hello).doc(
        "[protover [AUTH username password] [SETNAME clientname]]",
        "Chooses the protocol, and describes the server.",
    ),
    command("quit", -1, PARTING, quit).doc("", "Closes the connection once its replies are sent."),
    command("reset", 1, PARTING, reset).doc("", "Returns the connection to how it started."),
];

fn ping(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    let (client, message) = (&mut engine.clients[id], args.optional());
    args.finish().map_err(|_| Error::arity("ping"))?;
    match message {
        _ if client.only_listens() => client.reply.bulks([b"pong", message.unwrap_or_default()]),
        Some(message) => client.reply.bulk(message),
        None => client.reply.status("PONG"),
    }
    Ok(())
}

fn echo(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    engine.reply(id).bulk(args.word()?);
    Ok(())
}

fn select(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    engine.clients[id].db = db_index(&mut args, &engine.keyspace)?;
    engine.ok(id)
}

fn hello(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    const BAD_VERSION: Error = Error::new("ERR Protocol version is not an integer or out of range");
    let protocol =
        match args.peek().map(|_| args.int_or(i64::MIN..=i64::MAX, BAD_VERSION)).transpose()? {
            None => engine.reply(id).protocol,
            Some(2) => Protocol::Resp2,
            Some(3) => Protocol::Resp3,
            Some(_) => return Err(Error::new("NOPROTO unsupported protocol version")),
        };
    let (mut name, mut credentials) = (None, None);
    while let Some(option) = args.peek() {
        if args.len() > 1 && args.take("SETNAME") {
            name = Some(client::checked_name(args.word()?)?);
        } else if args.len() > 2 && args.take("AUTH") {
            credentials = Some([args.word()?, args.word()?]);
        } else {
            return Err(Error::quoting("ERR Syntax error in HELLO option '", option, "'"));
        }
    }
    engine.authenticate_hello(id, credentials)?;
    let role = engine.role();
    let client = &mut engine.clients[id];
    if let Some(name) = name {
        client.name = name.into();
    }
    let reply = &mut client.reply;
    reply.protocol = protocol;
    reply.map(7);
    ["server", "redis", "version", REDIS_VERSION, "proto"].iter().for_each(|word| reply.bulk(word));
    reply.int(protocol as i64);
    reply.bulk("id");
    reply.int(client.number as i64);
    ["mode", "standalone", "role", role, "modules"].iter().for_each(|word| reply.bulk(word));
    reply.array(0);
    Ok(())
}

fn quit(engine: &mut Engine, id: ClientId, _: Args) -> Result {
    engine.clients[id].state.insert(State::CLOSING);
    engine.ok(id)
}

fn reset(engine: &mut Engine, id: ClientId, _: Args) -> Result {
    engine.reset_client(id);
    engine.reply(id).status("RESET");
    Ok(())
}
