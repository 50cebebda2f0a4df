//! Channels, patterns, shard channels and keyspace notifications.

use std::collections::BTreeSet;

use smallvec::SmallVec;

use super::interest::Interest;
use super::registry::Row;
use super::{ANYTIME, ClientId, Command, Engine, State, command};
use crate::base::glob;
use crate::commands::{Args, Error, Flags, KeyUse, Keys, Result, common};
use crate::config::Events;
use crate::keyspace::{Change, Key};
use crate::protocol::{Protocol, Reply};

const QUERY: Flags = ANYTIME.union(Flags::PUBSUB);
const LISTEN: Flags = QUERY.union(Flags::NOSCRIPT).union(Flags::SUBSCRIBED);
const SEND: Flags = QUERY.union(Flags::FAST).union(Flags::MAY_REPLICATE);

pub const COMMANDS: &[&[Command]] = &[&[
    command("subscribe", -2, LISTEN, |e, id, args| subscribe(e, id, args, Kind::Channel))
        .doc("channel [channel ...]", "Listens to channels."),
    command("psubscribe", -2, LISTEN, |e, id, args| subscribe(e, id, args, Kind::Pattern))
        .doc("pattern [pattern ...]", "Listens to every channel that matches a pattern."),
    command("ssubscribe", -2, LISTEN, |e, id, args| subscribe(e, id, args, Kind::Shard))
        .keys(Keys::from(1), KeyUse::NOT_KEY)
        .doc("shardchannel [shardchannel ...]", "Listens to shard channels."),
    command("unsubscribe", -1, LISTEN, |e, id, args| unsubscribe(e, id, args, Kind::Channel))
        .doc("[channel [channel ...]]", "Stops listening to some channels, or to all."),
    command("punsubscribe", -1, LISTEN, |e, id, args| unsubscribe(e, id, args, Kind::Pattern))
        .doc("[pattern [pattern ...]]", "Stops listening to some patterns, or to all."),
    command("sunsubscribe", -1, LISTEN, |e, id, args| unsubscribe(e, id, args, Kind::Shard))
        .keys(Keys::from(1), KeyUse::NOT_KEY)
        .doc(
            "[shardchannel [shardchannel ...]]",
            "Stops listening to some shard channels, or to all.",
        ),
    command("publish", 3, SEND, |e, id, args| publish(e, id, args, Kind::Channel))
        .doc("channel message", "Sends a message, and counts those who got it."),
    command("spublish", 3, SEND, |e, id, args| publish(e, id, args, Kind::Shard))
        .key(KeyUse::NOT_KEY)
        .doc("shardchannel message", "Sends a message on a shard channel."),
    command("pubsub|channels", -2, QUERY, |e, id, args| channels(e, id, args, Kind::Channel))
        .doc("[pattern]", "Lists the channels that have listeners."),
    command("pubsub|shardchannels", -2, QUERY, |e, id, args| channels(e, id, args, Kind::Shard))
        .doc("[pattern]", "Lists the shard channels that have listeners."),
    command("pubsub|numsub", -2, QUERY, |e, id, args| listeners(e, id, args, Kind::Channel))
        .doc("[channel [channel ...]]", "Counts the listeners of channels."),
    command("pubsub|shardnumsub", -2, QUERY, |e, id, args| listeners(e, id, args, Kind::Shard))
        .doc("[shardchannel [shardchannel ...]]", "Counts the listeners of shard channels."),
    command("pubsub|numpat", 2, QUERY, patterns)
        .doc("", "Counts the patterns that have listeners."),
]];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Channel,
    Pattern,
    Shard,
}

impl Kind {
    pub const ALL: [Kind; 3] = [Kind::Channel, Kind::Pattern, Kind::Shard];

    /// The words for subscribing, for unsubscribing, and for a message.
    fn words(self) -> [&'static str; 3] {
        match self {
            Kind::Channel => ["subscribe", "unsubscribe", "message"],
            Kind::Pattern => ["psubscribe", "punsubscribe", "pmessage"],
            Kind::Shard => ["ssubscribe", "sunsubscribe", "smessage"],
        }
    }
}

/// The channels that a command would send on or start listening to.
pub fn channels_used<'w, 'a>(row: &Row, words: &'w [&'a [u8]]) -> (Kind, &'w [&'a [u8]]) {
    match row.spec.name {
        "subscribe" | "ssubscribe" => (Kind::Channel, &words[1..]),
        "psubscribe" => (Kind::Pattern, &words[1..]),
        "publish" | "spublish" => (Kind::Channel, &words[1..2]),
        _ => (Kind::Channel, &[]),
    }
}

/// One client's.
#[derive(Default)]
pub struct Subscriptions([BTreeSet<Key>; 3]);

impl Subscriptions {
    pub fn of(&self, kind: Kind) -> &BTreeSet<Key> {
        &self.0[kind as usize]
    }
}

/// Everyone's.
#[derive(Default)]
pub struct Subscribers {
    by_kind: [Interest; 3],
    /// The message being sent, encoded once for all who speak the same protocol.
    message: Reply,
}

impl Subscribers {
    pub fn of(&self, kind: Kind) -> &Interest {
        &self.by_kind[kind as usize]
    }
}

impl Engine {
    fn set_subscribed(&mut self, id: ClientId, kind: Kind, name: &[u8], subscribed: bool) {
        let client = &mut self.clients[id];
        let (own, all) = (
            &mut client.subscriptions.0[kind as usize],
            &mut self.subscribers.by_kind[kind as usize],
        );
        if subscribed && own.insert(name.into()) {
            all.add(name, id);
        } else if !subscribed && own.remove(name) {
            all.remove(name, id);
        }
        client
            .state
            .set(State::SUBSCRIBED, client.subscriptions.0.iter().any(|own| !own.is_empty()));
    }

    pub(super) fn unsubscribe_from_all(&mut self, id: ClientId) {
        for kind in Kind::ALL {
            while let Some(name) = self.clients[id].subscriptions.of(kind).first().cloned() {
                self.set_subscribed(id, kind, &name, false);
            }
        }
    }

    fn confirm(&mut self, id: ClientId, kind: Kind, word: &str, name: Option<&[u8]>) {
        let client = &mut self.clients[id];
        let count = |kind| client.subscriptions.of(kind).len();
        let left = if kind == Kind::Shard {
            count(kind)
        } else {
            count(Kind::Channel) + count(Kind::Pattern)
        };
        client.reply.push(3);
        client.reply.bulk(word);
        client.reply.bulk_or_null(name);
        client.reply.count(left);
    }

    /// Returns how many subscriptions got the message.
    pub(super) fn publish(&mut self, kind: Kind, channel: &[u8], payload: &[u8]) -> usize {
        let all = std::mem::take(&mut self.subscribers.by_kind);
        let message = [kind.words()[2].as_bytes(), channel, payload];
        let mut count = self.broadcast(all[kind as usize].clients(channel).iter(), &message);
        if kind == Kind::Channel {
            for (pattern, clients) in all[Kind::Pattern as usize].iter() {
                if glob::matches(pattern, channel) {
                    let message = [Kind::Pattern.words()[2].as_bytes(), pattern, channel, payload];
                    count += self.broadcast(clients.iter(), &message);
                }
            }
        }
        self.subscribers.by_kind = all;
        count
    }

    fn broadcast<'a>(
        &mut self,
        clients: impl ExactSizeIterator<Item = &'a ClientId>,
        parts: &[&[u8]],
    ) -> usize {
        let (count, mut message) = (clients.len(), std::mem::take(&mut self.subscribers.message));
        let mut encoded_for: Option<Protocol> = None;
        for &id in clients {
            let protocol = self.clients[id].reply.protocol;
            if encoded_for.replace(protocol) != Some(protocol) {
                message.truncate(0);
                message.protocol = protocol;
                message.push(parts.len());
                parts.iter().for_each(|part| message.bulk(part));
            }
            self.deliver(id, message.as_bytes());
        }
        if message.len() < 64 * 1024 {
            self.subscribers.message = message;
        }
        count
    }

    #[inline]
    pub(super) fn publish_event(&mut self, change: &Change) {
        let wanted = self.config.notify_keyspace_events;
        let is_unheard = self.subscribers.by_kind.iter().all(Interest::is_empty);
        if is_unheard || !wanted.intersects(change.class) || change.event.is_empty() {
            return;
        }
        let (key, event) = (&change.key[..], change.event.as_bytes());
        let mut db = itoa::Buffer::new();
        let db = db.format(change.db).as_bytes();
        for (form, prefix, subject, payload) in [
            (Events::KEYSPACE, b"__keyspace@", key, event),
            (Events::KEYEVENT, b"__keyevent@", event, key),
        ] {
            if wanted.contains(form) {
                let mut channel = SmallVec::<u8, 96>::new();
                [prefix, db, b"__:", subject]
                    .iter()
                    .for_each(|part| channel.extend_from_slice_copy(part));
                self.publish(Kind::Channel, &channel, payload);
            }
        }
    }
}

fn subscribe(engine: &mut Engine, id: ClientId, args: Args, kind: Kind) -> Result {
    if kind == Kind::Pattern {
        args.rest().iter().try_for_each(|word| common::pattern(word).map(drop))?;
    }
    for name in args.rest() {
        engine.set_subscribed(id, kind, name, true);
        engine.confirm(id, kind, kind.words()[0], Some(name));
    }
    Ok(())
}

fn unsubscribe(engine: &mut Engine, id: ClientId, args: Args, kind: Kind) -> Result {
    let names: Vec<Key> = match args.rest() {
        [] => engine.clients[id].subscriptions.of(kind).iter().cloned().collect(),
        names => names.iter().map(|&name| Key::from(name)).collect(),
    };
    for name in &names {
        engine.set_subscribed(id, kind, name, false);
        engine.confirm(id, kind, kind.words()[1], Some(name));
    }
    if names.is_empty() {
        engine.confirm(id, kind, kind.words()[1], None);
    }
    Ok(())
}

fn publish(engine: &mut Engine, id: ClientId, mut args: Args, kind: Kind) -> Result {
    let (channel, payload) = (args.word()?, args.word()?);
    let count = engine.publish(kind, channel, payload);
    engine.replicate_message(id, args.all());
    engine.reply(id).count(count);
    Ok(())
}

fn channels(engine: &mut Engine, id: ClientId, mut args: Args, kind: Kind) -> Result {
    let pattern = common::pattern(args.optional().unwrap_or(b"*"))?;
    args.finish().map_err(|_| Error::subcommand_syntax(args.all()))?;
    let names = engine.subscribers.of(kind).iter().map(|(name, _)| name);
    engine.clients[id]
        .reply
        .bulks(names.filter(|name| glob::matches(pattern, name)).collect::<Vec<_>>());
    Ok(())
}

fn listeners(engine: &mut Engine, id: ClientId, args: Args, kind: Kind) -> Result {
    let reply = &mut engine.clients[id].reply;
    reply.array(args.len() * 2);
    for name in args.rest() {
        reply.bulk(name);
        reply.count(engine.subscribers.of(kind).clients(name).len());
    }
    Ok(())
}

fn patterns(engine: &mut Engine, id: ClientId, _: Args) -> Result {
    engine.clients[id].reply.count(engine.subscribers.of(Kind::Pattern).len());
    Ok(())
}
