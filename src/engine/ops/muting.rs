//! CLIENT REPLY. A muted command writes its reply as usual, and it is then taken back.

use crate::commands::{Args, Flags, Result};
use crate::engine::connection::OWN;
use crate::engine::registry::Row;
use crate::engine::{Client, ClientId, Command, Engine, State, command};

pub const COMMANDS: &[Command] = &[command("client|reply", 3, OWN, reply)
    .doc("<ON | OFF | SKIP>", "Turns this connection's replies on or off, or skips the next.")];

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Replies {
    #[default]
    On,
    Off,
    /// Off for this request and the next.
    SkipTwo,
    SkipOne,
}

fn reply(engine: &mut Engine, id: ClientId, mut args: Args) -> Result {
    let asked =
        args.one_of(&[("ON", Replies::On), ("OFF", Replies::Off), ("SKIP", Replies::SkipTwo)])?;
    let client = &mut engine.clients[id];
    if (client.ops.replies, asked) != (Replies::Off, Replies::SkipTwo) {
        client.ops.replies = asked;
    }
    client.state.insert(State::WATCHED);
    engine.ok(id)
}

/// Takes back a muted reply, and says whether the next is muted too.
pub fn after_request(client: &mut Client, row: Option<&Row>, reply_start: usize) -> bool {
    let replies = client.ops.replies;
    // A subscription is confirmed by a message, and messages are never muted.
    let is_message = row.is_some_and(|row| row.is(Flags::PUBSUB) && row.is(Flags::SUBSCRIBED))
        && matches!(client.reply.as_bytes().get(reply_start), Some(b'*' | b'>'));
    if replies != Replies::On && !is_message {
        client.reply.truncate(reply_start);
    }
    client.ops.replies = match replies {
        Replies::SkipTwo => Replies::SkipOne,
        Replies::SkipOne => Replies::On,
        lasting => lasting,
    };
    client.ops.replies != Replies::On
}
