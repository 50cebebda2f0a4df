//! Describing clients.

use crate::commands::{Args, Flags, Result};
use crate::engine::pubsub::Kind;
use crate::engine::{ADMIN, ANYTIME, ClientId, Command, Engine, State, command};

pub const COMMANDS: &[Command] = &[
    command("client|info", 2, ANYTIME.union(Flags::NOSCRIPT), info)
        .doc("", "Describes this connection."),
    command("client|list", -2, ADMIN, list).doc("", "Describes every connection."),
];

fn describe(engine: &Engine, id: ClientId) -> String {
    let (client, now_ms) = (&engine.clients[id], engine.now_ms());
    let letters = [
        ('P', client.state.contains(State::SUBSCRIBED)),
        ('x', client.state.contains(State::IN_MULTI)),
        ('b', client.state.contains(State::BLOCKED)),
        ('d', client.transaction.watched_key_changed),
        ('c', client.state.contains(State::CLOSING)),
        ('A', client.state.contains(State::KILLED)),
        ('T', client.state.contains(State::NO_TOUCH)),
    ];
    let flags: String = letters.iter().filter(|letter| letter.1).map(|letter| letter.0).collect();
    let (transaction, (input, input_room)) = (&client.transaction, client.input_bytes);
    let in_multi = client.state.contains(State::IN_MULTI);
    let text = |bytes| String::from_utf8_lossy(bytes);
    let fields: [(&str, &dyn std::fmt::Display); _] = [
        ("id", &client.number),
        ("addr", &client.peer.address),
        ("laddr", &client.peer.local_address),
        ("fd", &client.peer.descriptor),
        ("name", &text(&client.name)),
        ("age", &((now_ms - client.connected_ms) / 1000)),
        ("idle", &((now_ms - client.active_ms) / 1000)),
        ("flags", &if flags.is_empty() { "N" } else { &flags }),
        ("db", &client.db),
        ("sub", &client.subscriptions.of(Kind::Channel).len()),
        ("psub", &client.subscriptions.of(Kind::Pattern).len()),
        ("ssub", &client.subscriptions.of(Kind::Shard).len()),
        ("multi", &if in_multi { transaction.queued_commands() as i64 } else { -1 }),
        ("watch", &transaction.watched_keys()),
        ("qbuf", &input),
        ("qbuf-free", &(input_room - input)),
        ("multi-mem", &transaction.queued_bytes()),
        ("omem", &client.unsent_bytes()),
        ("tot-mem", &(input_room + transaction.queued_bytes() + client.reply.capacity())),
        ("cmd", &client.last_command.map_or("NULL", |row| row.spec.name)),
        ("user", &text(engine.user_name(id))),
        ("resp", &(client.reply.protocol as u8)),
        ("lib-name", &text(&client.library_name)),
        ("lib-ver", &text(&client.library_version)),
    ];
    fields.map(|(name, value)| format!("{name}={value}")).join(" ") + "\n"
}

fn info(engine: &mut Engine, id: ClientId, _: Args) -> Result {
    let line = describe(engine, id);
    engine.reply(id).text(line);
    Ok(())
}

fn list(engine: &mut Engine, id: ClientId, args: Args) -> Result {
    args.finish()?;
    let lines = engine.numbered.values().map(|&id| describe(engine, id));
    let lines: String = lines.collect();
    engine.reply(id).text(lines);
    Ok(())
}
