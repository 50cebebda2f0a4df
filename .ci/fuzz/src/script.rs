//! Commands as lines of text, so that seeds and findings can be read.
//!
//! Words are quoted as in an inline request. A line that starts with a number is run that many
//! times, with each `%` replaced by a counter, and a number alone lets that many milliseconds pass.

use tessera_server::base::words;

use crate::{Session, Words, data_commands};

/// Commands that one script may run.
const BUDGET: usize = 1500;

/// Makes a value of each type in each of its forms.
pub const FIXTURES: &[&str] = &[
    "SET s hello\nSET n 10\nSET f 1.5\n40 APPEND long 0123456789abcdef%\nSET t v PX 500",
    "300 SETBIT thin %%1 1\nSETBIT far 134217000 1\n600 SETBIT dense %3 1\nBITOP NOT full dense",
    "5 PFADD sparse %\n300 PFADD dense % a% b%",
    "4 ZADD z % m%\n400 ZADD big %.5 member%\n40 ZADD lex 0 w%",
    "4 GEOADD g 13.% 38.% p%\n200 GEOADD city 2.3% 48.8% p%\nGEOADD edge 180 85.05 a -180 -85 b",
    "3 HSET h f% %\n150 HSET big f% v%\n20 HSET timed f% v\n9 HPEXPIRE timed 1%00 FIELDS 1 f%",
    "3 RPUSH l e%\n200 RPUSH big e% %\n20 LPUSH numbers -%",
    "4 SADD s m%\n9 SADD ints %\n200 SADD big m%\n200 SADD numbers %%",
    "40 XADD x 1-% f v%\nXGROUP CREATE x g 0\nXREADGROUP GROUP g c COUNT 9 STREAMS x >\nXDEL x 1-3",
    "BF.RESERVE b 0.01 10\n50 BF.ADD b i%\nBF.RESERVE fixed 0.1 5 NONSCALING",
];

pub fn parse(text: &[u8]) -> Vec<Words> {
    let lines = text.split(|&byte| byte == b'\n').filter_map(words::split);
    lines.filter(|words| !words.is_empty()).collect()
}

pub fn render(lines: &[Words]) -> Vec<u8> {
    let quoted = |word: &Vec<u8>| {
        let is_plain = |byte: &u8| byte.is_ascii_graphic() && !b"\"'\\".contains(byte);
        if !word.is_empty() && word.iter().all(is_plain) {
            return word.clone();
        }
        let escaped = word.iter().map(|byte| match is_plain(byte) {
            true => char::from(*byte).to_string(),
            false => format!("\\x{byte:02x}"),
        });
        format!("\"{}\"", escaped.collect::<String>()).into_bytes()
    };
    let line = |words: &Words| words.iter().map(quoted).collect::<Vec<_>>().join(&b' ');
    lines.iter().map(line).collect::<Vec<_>>().join(&b'\n')
}

/// The commands of a script, with repeats written out. `Err` is a wait.
pub fn steps(text: &[u8]) -> impl Iterator<Item = Result<Words, u16>> {
    let expand = |line: Words| -> Box<dyn Iterator<Item = _>> {
        match number::<u16>(&line[0]) {
            None => Box::new([Ok(line)].into_iter()),
            Some(milliseconds) if line.len() == 1 => Box::new([Err(milliseconds)].into_iter()),
            Some(times) => Box::new((1..=times).map(move |counter| {
                let counter = counter.to_string().into_bytes();
                let fill = |word: &Vec<u8>| {
                    word.split(|&byte| byte == b'%').collect::<Vec<_>>().join(&counter[..])
                };
                Ok(line[1..].iter().map(fill).collect())
            })),
        }
    };
    parse(text).into_iter().flat_map(expand).take(BUDGET)
}

pub fn run(session: &mut Session, text: &[u8]) {
    for step in steps(text) {
        match step {
            Ok(words) if may_run(&words) => drop(session.run(&words)),
            Ok(_) => {}
            Err(milliseconds) => session.wait(milliseconds),
        }
    }
}

pub fn may_run(words: &[impl AsRef<[u8]>]) -> bool {
    let Some(name) = words.first() else { return true };
    let name = String::from_utf8_lossy(name.as_ref()).to_ascii_lowercase();
    // Millions of random draws are within the server's limits, and only slow the fuzzer down.
    let count = words.get(2).and_then(|word| number::<i64>(word.as_ref()));
    let is_slow = name.contains("rand") && count.is_some_and(|n| (-1 << 24..-2000).contains(&n));
    !is_slow && data_commands().contains(&name)
}

fn number<N: std::str::FromStr>(word: &[u8]) -> Option<N> {
    str::from_utf8(word).ok()?.parse().ok()
}
