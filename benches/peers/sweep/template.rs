//! Commands with placeholders, rendered straight to the wire. `recipes.txt` lists the placeholders.

use std::time::SystemTime;

use fastrand::Rng;

/// Keys for results.
pub const SCRATCH_KEYS: usize = 16;
/// Added to the number in a name, so that names are as long as each other and sort by number.
const NAME_BASE: u64 = 100_000;

#[derive(Clone, Copy)]
pub struct Size {
    pub name: &'static str,
    pub keys: usize,
    pub elements: usize,
    pub text_bytes: usize,
    pub line_bytes: usize,
}

type Fill = fn(&mut Draw, &mut Vec<u8>);

/// A name that starts with another comes before it.
const PLACEHOLDERS: &[(&str, Fill)] = &[
    ("key2", |draw, out| name(out, "key:", draw.keys[1])),
    ("key3", |draw, out| name(out, "key:", draw.keys[2])),
    ("key", |draw, out| name(out, "key:", draw.keys[0])),
    ("out", |draw, out| name(out, "out:", draw.keys[2] % SCRATCH_KEYS)),
    ("index", |draw, out| number(out, draw.indexes[0])),
    ("id", |draw, out| number(out, draw.indexes[0] + 1)),
    ("until", |draw, out| number(out, draw.indexes[0] + 9)),
    ("len", |draw, out| number(out, draw.size.elements)),
    ("top", |draw, out| number(out, draw.size.elements - 1)),
    ("member2", |draw, out| name(out, "m", draw.indexes[1])),
    ("member", |draw, out| name(out, "m", draw.indexes[0])),
    ("last", |draw, out| name(out, "m", draw.indexes[0] + 9)),
    ("either", |draw, out| {
        name(out, "m", draw.indexes[0]);
        out.push(b'a' + (draw.bit % 2) as u8);
    }),
    ("new", |draw, out| name(out, "n", draw.serial)),
    ("serial", |draw, out| number(out, draw.size.elements + draw.serial)),
    ("text", |draw, out| out.extend_from_slice(&draw.letters[draw.bit..][..draw.size.text_bytes])),
    ("line", |draw, out| {
        out.extend_from_slice(&draw.letters[draw.start..][..draw.size.line_bytes])
    }),
    ("offset", |draw, out| number(out, draw.bit / 8)),
    ("bit", |draw, out| number(out, draw.bit)),
    ("dump", |draw, out| out.extend_from_slice(&draw.dump)),
    ("future_ms", |draw, out| number(out, draw.future * 1000 + draw.start)),
    ("future", |draw, out| number(out, draw.future + draw.start)),
    ("word", |draw, out| out.extend_from_slice(&draw.letters[draw.rng.usize(..STARTS)..][..12])),
    ("number", |draw, out| number(out, draw.rng.u32(100_000..1_000_000))),
    ("float", |draw, out| decimal(out, "1.", draw.rng.u32(100..1000))),
    ("lon", |draw, out| decimal(out, "2.3", draw.rng.u32(10_000..100_000))),
    ("lat", |draw, out| decimal(out, "48.8", draw.rng.u32(10_000..100_000))),
];

/// The places in [`Draw::letters`] at which a value may start.
const STARTS: usize = 1 << 18;

fn number(out: &mut Vec<u8>, number: impl itoa::Integer) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

fn decimal(out: &mut Vec<u8>, prefix: &str, digits: impl itoa::Integer) {
    out.extend_from_slice(prefix.as_bytes());
    number(out, digits);
}

fn name(out: &mut Vec<u8>, prefix: &str, index: usize) {
    decimal(out, prefix, NAME_BASE + index as u64);
}

/// The values of the placeholders for one operation.
pub struct Draw {
    pub size: Size,
    pub dump: Vec<u8>,
    rng: Rng,
    letters: Vec<u8>,
    future: usize,
    keys: [usize; 3],
    indexes: [usize; 2],
    bit: usize,
    start: usize,
    serial: usize,
    /// Room in which to put a word together.
    word: Vec<u8>,
}

impl Draw {
    pub fn new(size: Size) -> Self {
        let mut rng = Rng::with_seed(1);
        let letters = (0..STARTS + size.text_bytes + size.line_bytes).map(|_| rng.u8(b'a'..=b'z'));
        Self {
            size,
            dump: Vec::new(),
            letters: letters.collect(),
            rng,
            future: SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() as usize + 86_400,
            keys: [0; 3],
            indexes: [0; 2],
            bit: 0,
            start: 0,
            serial: 0,
            word: Vec::new(),
        }
    }

    /// Draws new values.
    pub fn any(&mut self) -> &mut Self {
        self.keys = [(); 3].map(|()| self.rng.usize(..self.size.keys));
        self.indexes = [(); 2].map(|()| self.rng.usize(..self.size.elements));
        self.bit = self.rng.usize(..8 * self.size.text_bytes);
        self.start = self.rng.usize(..STARTS);
        self.serial += 1;
        self
    }

    /// Draws new values, but for `$key` and `$index`.
    pub fn at(&mut self, key: usize, index: usize) -> &mut Self {
        self.any();
        (self.keys[0], self.indexes[0]) = (key, index);
        self
    }
}

struct Word {
    prefix: &'static str,
    fill: Option<Fill>,
    suffix: &'static str,
}

impl Word {
    fn parse(word: &'static str) -> Self {
        match word.split_once('$') {
            None | Some((_, "")) => Self { prefix: word, fill: None, suffix: "" },
            Some((prefix, rest)) => {
                let found = PLACEHOLDERS.iter().find(|(name, _)| rest.starts_with(name));
                let (name, fill) =
                    found.unwrap_or_else(|| panic!("{word} has no known placeholder"));
                Self { prefix, fill: Some(*fill), suffix: &rest[name.len()..] }
            }
        }
    }
}

/// One operation.
pub struct Template {
    pub text: &'static str,
    commands: Vec<Vec<Word>>,
}

impl Template {
    pub fn parse(text: &'static str) -> Self {
        let words = |command: &'static str| command.split(' ').map(Word::parse).collect();
        Self { text, commands: text.split("; ").map(words).collect() }
    }

    /// Appends the requests, and says how many they are.
    pub fn write(&self, draw: &mut Draw, out: &mut Vec<u8>) -> usize {
        let mut bytes = std::mem::take(&mut draw.word);
        for command in &self.commands {
            decimal(out, "*", command.len());
            for word in command {
                bytes.clear();
                bytes.extend_from_slice(word.prefix.as_bytes());
                if let Some(fill) = word.fill {
                    fill(draw, &mut bytes);
                    bytes.extend_from_slice(word.suffix.as_bytes());
                }
                decimal(out, "\r\n$", bytes.len());
                out.extend_from_slice(b"\r\n");
                out.extend_from_slice(&bytes);
            }
            out.extend_from_slice(b"\r\n");
        }
        draw.word = bytes;
        self.commands.len()
    }
}
