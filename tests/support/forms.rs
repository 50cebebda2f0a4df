//! Sample requests for every command, made from the syntax in COMMAND DOCS. They owe nothing to
//! the key positions in the command table, and so can check them.

use super::{Command, Reply, Server, cmd};

#[derive(Clone, PartialEq)]
pub enum Word {
    Key,
    Channel,
    KeyCount,
    Token(String),
    Value(String),
}

/// One way to write a command.
pub struct Form {
    /// As in `config|get`.
    pub name: String,
    pub words: Vec<Word>,
}

impl Form {
    /// For each command: its shortest form, one for each option, and the same with lists doubled.
    pub fn all(server: &Server) -> Vec<Form> {
        let (mut client, mut forms) = (server.client(), Vec::new());
        for name in client.ok("COMMAND LIST").texts() {
            let docs = &client.ok(cmd!["COMMAND", "DOCS", &name])[1];
            let arity = client.ok(cmd!["COMMAND", "INFO", &name])[0][1].int();
            if optional(docs, "subcommands").is_some() && arity != -1 {
                continue;
            }
            let is_pubsub = docs.field("group").text() == "pubsub";
            let speller = |repeats| Speller { repeats, is_pubsub, port: server.port() };
            let mut all: Vec<_> =
                [1, 2].into_iter().flat_map(|n| speller(n).sequence(docs)).collect();
            let least = arity.unsigned_abs() as usize - name.split('|').count();
            // A command that is only there to be refused states no syntax.
            if all.iter().all(|words| words.len() < least) {
                all = vec![vec![Word::Value("1".into()); least]];
            }
            all.retain(|words| words.len() >= least);
            for (nth, words) in all.iter().enumerate() {
                if !all[..nth].contains(words) {
                    forms.push(Form { name: name.clone(), words: words.clone() });
                }
            }
        }
        forms
    }

    /// The request, in which `name` names the key or channel at each position of `words`.
    pub fn request(&self, name: impl Fn(usize) -> String) -> Command {
        let lists_keys = self.words.contains(&Word::Token("KEYS".into()));
        let words = self.words.iter().enumerate().map(|(at, word)| match word {
            Word::Key | Word::Channel => name(at),
            Word::KeyCount => {
                self.words[at..].iter().filter(|w| **w == Word::Key).count().to_string()
            }
            Word::Token(text) | Word::Value(text) => text.clone(),
        });
        let mut request: Command = self.name.split('|').map(String::from).chain(words).collect();
        if self.name == "migrate" && lists_keys {
            request.0[3].clear();
        }
        request
    }
}

fn optional<'a>(map: &'a Reply, name: &str) -> Option<&'a Reply> {
    map.items().chunks(2).find(|pair| pair[0].text() == name).map(|pair| &pair[1])
}

struct Speller {
    repeats: usize,
    is_pubsub: bool,
    /// Any address in a sample is that of the server itself.
    port: u16,
}

/// The first is the shortest.
type Spellings = Vec<Vec<Word>>;

impl Speller {
    /// Varies one of `parent`'s arguments at a time.
    fn sequence(&self, parent: &Reply) -> Spellings {
        let arguments = optional(parent, "arguments").map_or(&[][..], Reply::items);
        let parts: Vec<Spellings> = arguments.iter().map(|part| self.argument(part)).collect();
        let shortest: Spellings = parts.iter().map(|part| part[0].clone()).collect();
        let mut all = vec![shortest.concat()];
        for (at, part) in parts.iter().enumerate() {
            let with = |words: &Vec<Word>| {
                [shortest[..at].concat(), words.clone(), shortest[at + 1..].concat()].concat()
            };
            all.extend(part[1..].iter().map(with));
        }
        all
    }

    fn argument(&self, argument: &Reply) -> Spellings {
        let flags = optional(argument, "flags").map(Reply::texts).unwrap_or_default();
        let has = |flag: &str| flags.iter().any(|found| found == flag);
        let name = argument.field("name").text();
        let bodies = match &argument.field("type").text()[..] {
            "block" => self.sequence(argument),
            "oneof" => argument
                .field("arguments")
                .items()
                .iter()
                .flat_map(|part| self.argument(part))
                .collect(),
            "pure-token" => vec![vec![]],
            "key" => vec![vec![Word::Key]],
            _ => vec![vec![self.value(&name)]],
        };
        let token = optional(argument, "token").map(|token| Word::Token(token.text()));
        let spell = |body: Vec<Word>| {
            let mut words = Vec::new();
            for nth in 0..if has("multiple") { self.repeats } else { 1 } {
                words.extend(token.clone().filter(|_| nth == 0 || has("multiple_token")));
                words.extend(body.clone());
            }
            words
        };
        has("optional").then(Vec::new).into_iter().chain(bodies.into_iter().map(spell)).collect()
    }

    fn value(&self, name: &str) -> Word {
        match name {
            "numkeys" => Word::KeyCount,
            "channel" | "shardchannel" | "pattern" if self.is_pubsub => Word::Channel,
            "host" => Word::Value("127.0.0.1".into()),
            "port" => Word::Value(self.port.to_string()),
            _ => Word::Value("1".into()),
        }
    }
}
