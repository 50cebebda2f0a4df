//! An engine in this process, with no sockets, that is emptied after each input.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::io::IoSlice;
use std::sync::LazyLock;

use tessera_server::config;
use tessera_server::engine::{ClientId, Engine, Peer, State};
use tessera_server::protocol::encode_command;

use crate::{Reply, text};

/// Low limits let a short input reach every encoding.
const FLAGS: &str = "--appendonly no --save --proto-max-bulk-len 16mb --lazyfree-lazy-user-flush no \
    --enable-debug-command yes --notify-keyspace-events KEA --hash-max-listpack-entries 6 \
    --set-max-listpack-entries 6 --set-max-intset-entries 12 --zset-max-listpack-entries 6 \
    --list-max-listpack-size 5 --stream-node-max-entries 5 --hll-sparse-max-bytes 300";

thread_local! {
    static ENGINE: RefCell<Engine> = {
        let flags: Vec<_> = FLAGS.split(' ').map(Into::into).collect();
        RefCell::new(Engine::new(config::load(&flags).unwrap()).unwrap())
    };
}

/// The commands that an input may run, in lower case. None reaches a file or another server, or
/// changes a setting that the next input would meet.
pub fn data_commands() -> &'static BTreeSet<String> {
    static NAMES: LazyLock<BTreeSet<String>> = LazyLock::new(|| {
        let mut names = BTreeSet::from(["hello", "select", "ping", "memory"].map(String::from));
        Session::with(|session| {
            for category in ["read", "write", "transaction"] {
                let list = session.run_line(&format!("COMMAND LIST FILTERBY ACLCAT {category}"));
                let containers = list.texts().into_iter();
                names.extend(containers.map(|name| name.split('|').next().unwrap().to_owned()));
            }
        });
        names.retain(|name| !["migrate", "function"].contains(&name.as_str()));
        names
    });
    &NAMES
}

pub struct Session<'a> {
    engine: &'a mut Engine,
    /// The last one runs commands. The others were left blocked, for later commands to serve.
    clients: Vec<ClientId>,
}

impl Session<'_> {
    pub fn with<T>(work: impl FnOnce(&mut Session) -> T) -> T {
        ENGINE.with_borrow_mut(|engine| {
            let mut session = Session { engine, clients: Vec::new() };
            session.connect();
            let result = work(&mut session);
            session.engine.keep_house();
            session.connect();
            assert_eq!(session.run_line("FLUSHALL SYNC"), "+OK");
            session.clients.iter().for_each(|&id| session.engine.disconnect(id));
            session.engine.attention.clear();
            result
        })
    }

    fn connect(&mut self) {
        self.clients.push(self.engine.connect(Peer { is_local: true, ..Peer::default() }));
    }

    fn id(&self) -> ClientId {
        self.clients[self.clients.len() - 1]
    }

    /// Runs the whole requests at the start of `input`, as the server does. Gives how many bytes
    /// they took and their replies, which must be well formed.
    pub fn feed(&mut self, input: &[u8]) -> (usize, Vec<Reply>) {
        let (mut consumed, mut replies) = (0, Vec::new());
        loop {
            let progress = self.engine.run_input(self.id(), &input[consumed..]);
            consumed += progress.consumed;
            let output = self.take_output();
            let mut rest = &output[..];
            while !rest.is_empty() {
                replies.push(Reply::read(&mut rest).unwrap());
            }
            if !progress.gave_way {
                return (consumed, replies);
            }
        }
    }

    fn take_output(&mut self) -> Vec<u8> {
        self.engine.commit();
        let id = self.id();
        let (client, mut output) = (&mut self.engine.clients[id], Vec::new());
        while client.unsent_bytes() > 0 {
            let (mut slices, before) = ([IoSlice::new(&[]); 16], output.len());
            let count = client.reply.gather(client.sent, &mut slices);
            slices[..count].iter().for_each(|slice| output.extend_from_slice(slice));
            client.sent = client.reply.advance(client.sent, output.len() - before);
        }
        client.reply.discard(std::mem::take(&mut client.sent));
        output
    }

    /// Runs a command, which must give one reply or block.
    pub fn run(&mut self, words: &[impl AsRef<[u8]>]) -> Option<Reply> {
        let mut request = Vec::new();
        encode_command(&mut request, words);
        let (_, mut replies) = self.feed(&request);
        let is_blocked = self.engine.clients[self.id()].state.contains(State::BLOCKED);
        assert_eq!(replies.len(), usize::from(!is_blocked), "the number of replies");
        if is_blocked {
            self.connect();
        }
        replies.pop()
    }

    pub fn run_line(&mut self, line: &str) -> Reply {
        self.run(&text::split(line).unwrap()).expect("it does not block")
    }

    /// Lets time pass, so that keys and fields expire and waiters time out.
    pub fn wait(&mut self, milliseconds: u16) {
        self.engine.clock.advance(std::time::Duration::from_millis(milliseconds.into()));
        self.engine.keep_house();
    }
}
