//! Changes to a script that follow each command's syntax, as COMMAND DOCS gives it. A new
//! command is therefore fuzzed as soon as it has a row.

use std::sync::LazyLock;

use fastrand::Rng;

use crate::{Reply, Session, Words, data_commands};

const SMALL: &str = "0 0 1 1 1 2 2 3 5 7 8 10 64 100 -1 -1 -2 -5";
const INTEGERS: &str = "63 65 127 128 255 256 4095 8191 8192 65535 65536 65537 -65536 134217727 \
    134217728 2147483647 2147483648 -2147483648 -2147483649 4294967295 4294967296 9007199254740993 \
    9223372036854775 281474976710655 4611686018427387904 9223372036854775806 9223372036854775807 \
    -9223372036854775807 -9223372036854775808 9223372036854775808 18446744073709551615 -0 +1 01";
const FLOATS: &str = "0.5 -0.0 1e-320 1e-9 0.999999 1e17 1e308 -1e308 1e4932 inf -inf +inf nan 0x1p3 \
    2.35 48.85 13.3 38.2 180 -180 179.999999 85.05112878 -85.05112878 90 20038 40076";
const OTHERS: &str = "* ** ? [a-z]* [^ \\ # #1 #2147483647 - + ( [ (1 (inf [m (w2 $ > = ~ 0-0 0-1 1-5 \
    1-* (1-1 18446744073709551615-18446744073709551615 18446744073709551615-* 1-18446744073709551615 \
    u1 u8 i8 u63 i64 u64 i0 *->f1 nosort GETREG DECODE TODENSE g c string zset";

/// For each command, its leading words and its arguments.
static SYNTAX: LazyLock<Vec<(Words, Vec<Reply>)>> = LazyLock::new(|| {
    let (names, mut all) = (data_commands(), Vec::new());
    let docs = Session::with(|session| session.run_line("COMMAND DOCS"));
    let commands = docs.items().chunks(2).filter(|pair| names.contains(&pair[0].text()));
    for command in commands {
        for pair in field(&command[1], "subcommands").map_or(command, Reply::items).chunks(2) {
            let words = pair[0].text().split('|').map(Vec::from).collect();
            all.push((words, field(&pair[1], "arguments").map_or(&[][..], Reply::items).to_vec()));
        }
    }
    all
});

fn field<'a>(map: &'a Reply, name: &str) -> Option<&'a Reply> {
    map.items().chunks(2).find(|pair| pair[0].bytes() == name.as_bytes()).map(|pair| &pair[1])
}

/// Adds a command to `script`, or changes a word of it.
pub fn mutate(script: &mut Vec<Words>, rng: &mut Rng) {
    let mut writer = Writer { script, rng, words: Vec::new() };
    if script.is_empty() || writer.rng.u8(..4) > 0 {
        writer.command();
        let line = writer.words;
        // Later lines meet more data.
        script.insert(rng.usize(..=2 * script.len()).min(script.len()), line);
    } else {
        let (word, line) = (writer.wild(), rng.usize(..script.len()));
        let place = rng.usize(..script[line].len());
        script[line][place] = word;
    }
}

struct Writer<'a> {
    script: &'a [Words],
    rng: &'a mut Rng,
    words: Words,
}

impl Writer<'_> {
    fn command(&mut self) {
        // Commands of a family mostly share an initial, and suit the data that is there.
        let initial = self.script_word(0).and_then(|name| name.first().map(u8::to_ascii_lowercase));
        let related = SYNTAX.iter().filter(|(name, _)| name[0].first() == initial.as_ref());
        let related: Vec<_> = related.filter(|_| self.rng.bool()).collect();
        let any = &SYNTAX[self.rng.usize(..SYNTAX.len())];
        let (name, arguments) = self.rng.choice(related).filter(|_| self.rng.bool()).unwrap_or(any);
        self.words.clone_from(name);
        self.sequence(arguments);
    }

    fn sequence(&mut self, arguments: &[Reply]) {
        // A count must mostly match what follows it, or little gets past the parser.
        let mut counted = None;
        for argument in arguments {
            let flags = field(argument, "flags").map(Reply::texts).unwrap_or_default();
            let has = |flag: &str| flags.iter().any(|given| given == flag);
            if has("optional") && self.rng.u8(..5) > 1 {
                continue;
            }
            let times = match has("multiple") {
                true => counted.take().unwrap_or(self.rng.usize(1..4)),
                false => 1,
            };
            for time in 0..times {
                let token = field(argument, "token").filter(|_| time == 0 || has("multiple_token"));
                self.words.extend(token.map(|token| token.bytes().to_vec()));
                if argument.field("name").bytes().starts_with(b"num") && self.is_tame() {
                    let count = *counted.insert(self.rng.usize(1..5));
                    self.words.push(count.to_string().into_bytes());
                } else {
                    self.value(argument);
                }
            }
        }
    }

    fn value(&mut self, argument: &Reply) {
        let parts = field(argument, "arguments").map_or(&[][..], Reply::items);
        let word = match argument.field("type").bytes() {
            b"pure-token" => return,
            b"block" => return self.sequence(parts),
            b"oneof" => {
                let choice = self.rng.usize(..parts.len());
                return self.sequence(&parts[choice..=choice]);
            }
            b"key" if self.is_tame() => self.script_word(1).unwrap_or_else(|| "k".into()),
            b"integer" if self.is_tame() => self.one_of(SMALL),
            b"integer" | b"unix-time" => self.one_of(INTEGERS),
            b"double" if self.is_tame() => self.one_of(FLOATS),
            _ => self.wild(),
        };
        self.words.push(word);
    }

    fn is_tame(&mut self) -> bool {
        self.rng.u8(..5) > 0
    }

    fn wild(&mut self) -> Vec<u8> {
        match self.rng.u8(..16) {
            0..4 => self.one_of(SMALL),
            4..7 => self.one_of(INTEGERS),
            7 => self.one_of(FLOATS),
            8..11 => self.one_of(OTHERS),
            11 => vec![self.rng.u8(..); [0, 1, 65, 300][self.rng.usize(..4)]],
            _ => {
                let place = self.rng.usize(2..5);
                self.script_word(place).unwrap_or_else(|| self.one_of(SMALL))
            }
        }
    }

    fn one_of(&mut self, words: &str) -> Vec<u8> {
        self.rng.choice(words.split(' ').collect::<Vec<_>>()).unwrap().into()
    }

    /// The word at `place` in one of the script's commands.
    fn script_word(&mut self, place: usize) -> Option<Vec<u8>> {
        let line = self.rng.choice(self.script)?;
        let is_repeated = line[0].first().is_some_and(u8::is_ascii_digit);
        let word = line.get(place + usize::from(is_repeated))?;
        let digit = self.rng.u8(b'1'..=b'9');
        Some(word.iter().map(|&byte| if byte == b'%' { digit } else { byte }).collect())
    }
}
