//! Describing clients, and closing those that fit a description.

use crate::base::number::parse_i64;
use crate::commands::{Args, Error, Keyword, Result};
use crate::engine::pubsub::Kind;
use crate::engine::{ADMIN, Client, ClientId, ClientKind, Command, Engine, Peer, State, command};

pub const COMMANDS: &[Command] = &[
    command("client|info", 2, super::OWN, info).doc("", "Describes this connection."),
    command("client|list", -2, ADMIN, list).doc(
        "[TYPE <NORMAL | MASTER | REPLICA | PUBSUB> | ID client-id [client-id ...]]",
        "Describes connections.",
    ),
    command("client|kill", -3, ADMIN, kill).doc(
        "[address] [ID client-id] [TYPE <NORMAL | MASTER | REPLICA | PUBSUB>] [USER username] \
         [ADDR ip:port] [LADDR ip:port] [SKIPME <YES | NO>] [MAXAGE seconds]",
        "Closes the connection from an address, or those that pass every filter.",
    ),
];

impl Peer {
    /// The path of the Unix socket that it came over.
    pub(in crate::engine) fn socket_path(&self) -> Option<&str> {
        self.address.strip_suffix(":0")
    }
}

impl Client {
    /// The memory of its buffers.
    pub(in crate::engine) fn buffer_bytes(&self) -> usize {
        self.input_bytes.1 + self.transaction.queued_bytes() + self.reply.capacity()
    }

    fn letters(&self) -> String {
        let is = |state| self.state.intersects(state);
        let role = [
            ('O', is(State::LISTENS)),
            ('S', is(State::REPLICA)),
            ('M', is(State::PRIMARY)),
            ('P', is(State::SUBSCRIBED)),
            ('x', is(State::IN_MULTI)),
            ('b', is(State::BLOCKED | State::HELD)),
        ];
        let tracking = self.ops.tracking.iter().flat_map(|tracking| tracking.letters());
        let rest = [
            ('d', self.transaction.watched_key_changed),
            ('c', is(State::CLOSING)),
            ('U', self.peer.socket_path().is_some()),
            ('e', self.ops.no_evict),
            ('T', is(State::NO_TOUCH)),
        ];
        let all = role.into_iter().chain(tracking).chain(rest);
        let letters: String =
            all.filter_map(|(letter, applies)| applies.then_some(letter)).collect();
        if letters.is_empty() { "N".into() } else { letters }
    }
}

impl Engine {
    /// The client with this number, unless it is on its way out.
    pub(in crate::engine) fn open_client(&self, number: u64) -> Option<ClientId> {
        let is_open = |&id: &_| !self.clients[id].state.intersects(State::KILLED | State::CLOSING);
        self.numbered.get(&number).copied().filter(is_open)
    }

    /// Connections, oldest first, less those that have been killed and not yet removed.
    pub(in crate::engine) fn connections(&self) -> impl Iterator<Item = (ClientId, &Client)> {
        let all = self.numbered.values().map(|&id| (id, &self.clients[id]));
        all.filter(|(_, client)| !client.state.contains(State::KILLED))
    }

    /// A client's line in CLIENT LIST, without its line end.
    pub(in crate::engine) fn describe_client(&self, id: ClientId) -> String {
        let (client, now_ms) = (&self.clients[id], self.now_ms());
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
            ("flags", &client.letters()),
            ("db", &client.db),
            ("sub", &client.subscriptions.of(Kind::Channel).len()),
            ("psub", &client.subscriptions.of(Kind::Pattern).len()),
            ("ssub", &client.subscriptions.of(Kind::Shard).len()),
            ("multi", &if in_multi { transaction.queued_commands() as i64 } else { -1 }),
            ("watch", &transaction.watched_keys()),
            ("qbuf", &input),
            ("qbuf-free", &(input_room - input)),
            // Arguments are views of the input, and output is one buffer with no list behind it.
            ("argv-mem", &0),
            ("multi-mem", &transaction.queued_bytes()),
            ("rbs", &client.reply.capacity()),
            ("rbp", &client.peak_output_bytes.max(client.reply.len())),
            ("obl", &client.unsent_bytes()),
            ("oll", &0),
            ("omem", &client.unsent_bytes()),
            ("tot-mem", &(size_of::<Client>() + client.buffer_bytes())),
            ("events", &if client.sent > 0 { "rw" } else { "r" }),
            ("cmd", &client.last_command.map_or("NULL", |row| row.spec.name)),
            ("user", &text(self.user_name(id))),
            ("redir", &client.redirection()),
            ("resp", &(client.reply.protocol as u8)),
            ("lib-name", &text(&client.library_name)),
            ("lib-ver", &text(&client.library_version)),
        ];
        fields.map(|(name, value)| format!("{name}={value}")).join(" ")
    }
}

fn describe(engine: &mut Engine, id: ClientId, clients: &[ClientId]) -> Result {
    let lines: String = clients.iter().map(|&id| engine.describe_client(id) + "\n").collect();
    engine.reply(id).text(lines);
    Ok(())
}

fn info(engine: &mut Engine, id: ClientId, _: Args) -> Result {
    describe(engine, id, &[id])
}

fn kind(word: &[u8]) -> Result<ClientKind> {
    match Keyword::new(word).as_bytes() {
        b"NORMAL" => Ok(ClientKind::Normal),
        b"PUBSUB" => Ok(ClientKind::PubSub),
        b"REPLICA" | b"SLAVE" => Ok(ClientKind::Replica),
        b"MASTER" => Ok(ClientKind::Primary),
        _ => Err(Error::quoting("ERR Unknown client type '", word, "'")),
    }
}

#[derive(Default)]
struct Filter<'a> {
    number: Option<u64>,
    kind: Option<ClientKind>,
    user: Option<&'a [u8]>,
    address: Option<&'a [u8]>,
    local_address: Option<&'a [u8]>,
    min_age_seconds: Option<i64>,
    spared: Option<ClientId>,
}

impl<'a> Filter<'a> {
    fn parse(engine: &Engine, id: ClientId, mut args: Args<'a>) -> Result<Filter<'a>> {
        const BAD_ID: Error = Error::new("ERR client-id should be greater than 0");
        const BAD_AGE: Error = Error::new("ERR maxage is not an integer or out of range");
        let mut filter = Filter { spared: Some(id), ..Filter::default() };
        while let Some(option) = args.keyword() {
            match option.as_bytes() {
                b"ID" => filter.number = Some(args.int_or(1..=i64::MAX, BAD_ID)? as u64),
                b"TYPE" => filter.kind = Some(kind(args.word()?)?),
                b"ADDR" => filter.address = Some(args.word()?),
                b"LADDR" => filter.local_address = Some(args.word()?),
                b"SKIPME" => filter.spared = args.one_of(&[("YES", Some(id)), ("NO", None)])?,
                b"USER" => match args.word()? {
                    name if engine.has_user(name) => filter.user = Some(name),
                    name => return Err(Error::quoting("ERR No such user '", name, "'")),
                },
                b"MAXAGE" => match args.int_or(i64::MIN..=i64::MAX, BAD_AGE)? {
                    ..=0 => return Err(Error::new("ERR maxage should be greater than 0")),
                    seconds => filter.min_age_seconds = Some(seconds),
                },
                _ => return Err(Error::SYNTAX),
            }
        }
        Ok(filter)
    }

    fn clients(&self, engine: &Engine) -> Vec<ClientId> {
        let passes = |&(id, client): &(ClientId, &Client)| {
            let age_seconds = (engine.now_ms() - client.connected_ms) / 1000;
            self.spared != Some(id)
                && self.number.is_none_or(|number| number == client.number)
                && self.kind.is_none_or(|kind| kind == client.kind())
                && self.user.is_none_or(|user| user == engine.user_name(id))
                && self.address.is_none_or(|it| it == client.peer.address.as_bytes())
                && self.local_address.is_none_or(|it| it == client.peer.local_address.as_bytes())
                && self.min_age_seconds.is_none_or(|least| age_seconds >= least)
        };
        engine.connections().filter(passes).map(|(id, _)| id).collect()
    }
}

fn list(engine: &mut Engine, id: ClientId, args: Args) -> Result {
    let clients = match args.rest() {
        [] => Filter::default().clients(engine),
        [option, word] if option.eq_ignore_ascii_case(b"TYPE") => {
            Filter { kind: Some(kind(word)?), ..Filter::default() }.clients(engine)
        }
        [option, words @ ..] if option.eq_ignore_ascii_case(b"ID") && !words.is_empty() => {
            let numbers: Option<Vec<i64>> = words.iter().map(|word| parse_i64(word)).collect();
            let numbers = numbers.ok_or(Error::new("ERR Invalid client ID"))?;
            numbers.into_iter().filter_map(|number| engine.open_client(number as u64)).collect()
        }
        _ => return Err(Error::SYNTAX),
    };
    describe(engine, id, &clients)
}

fn kill(engine: &mut Engine, id: ClientId, args: Args) -> Result {
    let is_old_form = args.len() == 1;
    let filter = match is_old_form {
        true => Filter { address: args.peek(), ..Filter::default() },
        false => Filter::parse(engine, id, args)?,
    };
    let victims = filter.clients(engine);
    match victims.len() {
        0 if is_old_form => return Err(Error::new("ERR No such client")),
        _ if is_old_form => engine.reply(id).ok(),
        count => engine.reply(id).count(count),
    }
    for victim in victims {
        if victim == id {
            engine.clients[id].state.insert(State::CLOSING);
        } else {
            engine.kill(victim);
        }
    }
    Ok(())
}
