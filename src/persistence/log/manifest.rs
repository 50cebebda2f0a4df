//! The manifest: one line for each file, such as `file appendonly.aof.2.base.rdb seq 2 type b`.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use crate::base::number::parse_i64;
use crate::base::words;
use crate::config;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    pub name: OsString,
    pub sequence: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Manifest {
    pub base: Option<Part>,
    pub increments: Vec<Part>,
}

impl Manifest {
    pub fn parse(text: &[u8]) -> Result<Manifest, String> {
        let mut manifest = Manifest::default();
        for (number, line) in config::numbered(text) {
            manifest.add_line(line).map_err(|why| format!("line {number} {why}"))?;
        }
        if manifest.parts().next().is_none() {
            Err("it names no file".into())
        } else {
            Ok(manifest)
        }
    }

    fn add_line(&mut self, line: &[u8]) -> Result<(), &'static str> {
        const MALFORMED: &str = "is not of the form `file NAME seq NUMBER type b|i|h`";
        let words = words::split(line).ok_or(MALFORMED)?;
        let (pairs, []) = words.as_chunks::<2>() else { return Err(MALFORMED) };
        let field = |name: &[u8]| {
            let pair = pairs.iter().find(|pair| pair[0].eq_ignore_ascii_case(name));
            pair.map(|pair| &pair[1][..]).ok_or(MALFORMED)
        };
        let name = field(b"file")?;
        if matches!(name, b"" | b"." | b"..") || name.contains(&b'/') || name.contains(&0) {
            return Err("does not name a file in the directory");
        }
        let sequence = parse_i64(field(b"seq")?).and_then(|number| number.try_into().ok());
        let part =
            Part { name: OsString::from_vec(name.into()), sequence: sequence.ok_or(MALFORMED)? };
        match field(b"type")? {
            // History: a file that was about to be removed.
            b"h" => {}
            _ if self.parts().any(|known| known.name == part.name) => return Err("repeats a file"),
            b"b" if self.base.is_some() => return Err("names a second base"),
            b"b" => self.base = Some(part),
            b"i" if self.increments.last().is_some_and(|last| last.sequence >= part.sequence) => {
                return Err("is out of sequence");
            }
            b"i" => self.increments.push(part),
            _ => return Err(MALFORMED),
        }
        Ok(())
    }

    pub fn render(&self) -> String {
        let line = |part: &Part, kind| {
            let name = words::quote_if_needed(part.name.as_encoded_bytes());
            format!("file {name} seq {} type {kind}\n", part.sequence)
        };
        let base = self.base.iter().map(|part| line(part, 'b'));
        base.chain(self.increments.iter().map(|part| line(part, 'i'))).collect()
    }

    /// In the order of replay.
    pub fn parts(&self) -> impl Iterator<Item = &Part> {
        self.base.iter().chain(&self.increments)
    }

    pub fn last_sequence(&self) -> u64 {
        self.parts().map(|part| part.sequence).max().unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn skips_what_it_does_not_need_and_reads_what_it_writes() {
        let text = "\u{feff}# note\r\nfile old seq 1 type h\nfile \"a b\" seq 2 type b\n\
                    type i seq 3 file c startoffset 536\n";
        let manifest = Manifest::parse(text.as_bytes()).unwrap();
        assert_eq!(manifest.render(), "file \"a b\" seq 2 type b\nfile c seq 3 type i\n");
        assert_eq!(Manifest::parse(manifest.render().as_bytes()), Ok(manifest));
    }

    #[test]
    fn refuses_a_manifest_that_is_not_one_history() {
        for text in [
            "",
            "file a seq 1",
            "file a seq -1 type i",
            "file a seq 1 type x",
            "file ../a seq 1 type b",
            "file .. seq 1 type b",
            "file '' seq 1 type i",
            "file \"a\\x00\" seq 1 type i",
            "file a seq 1 type b\nfile b seq 2 type b",
            "file a seq 2 type i\nfile b seq 1 type i",
            "file a seq 1 type i\nfile a seq 2 type i",
        ] {
            assert!(Manifest::parse(text.as_bytes()).is_err(), "{text}");
        }
    }
}
