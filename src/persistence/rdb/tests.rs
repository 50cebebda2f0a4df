use std::io::{BufReader, Read};

use fastrand::Rng;

use super::input::Reader;
use super::lzf::Compressor;
use super::payload::{self, Payload};
use super::*;
use crate::config::Config;
use crate::keyspace::ValueRef;
use crate::types::string::{Builder, Piece, Str};

const HEADER_BYTES: usize = 9;

fn sample(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/samples/{name}.rdb", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// The records after a header, with an end mark and no checksum.
fn file_of(header: &[u8], records: &[u8]) -> Vec<u8> {
    [&header[..HEADER_BYTES], records, &[0xff], &[0; 8]].concat()
}

/// Counts the keys, each of whose values must survive being written and read again.
fn load(file: &[u8], config: &Config) -> Result<usize, LoadError> {
    let (mut loader, mut keys) = (Loader::new(file, config)?, 0);
    while let Some(record) = loader.read()? {
        if let Record::Entry(entry) = record {
            let value = entry.value.into_value();
            let payload = payload::of_value(value.view(), config, usize::MAX).unwrap();
            Payload::open(&payload).unwrap().value(config).unwrap();
            keys += 1;
        }
    }
    Ok(keys)
}

/// Each short record of a sample, as a file of its own.
fn short_files(name: &str) -> Vec<Vec<u8>> {
    let (file, mut files) = (sample(name), Vec::new());
    let mut loader = Loader::new(&file[..], &Config::default()).unwrap();
    let mut start = HEADER_BYTES;
    while loader.read().unwrap().is_some() {
        let end = loader.offset() as usize;
        files.extend((end - start < 400).then(|| file_of(&file, &file[start..end])));
        start = end;
    }
    files
}

fn short_files_of_each_age() -> Vec<Vec<u8>> {
    ["redis-6.2.6", "redis-8.8.0", "valkey-9.1.0"].map(short_files).concat()
}

#[test]
fn a_file_cut_at_any_byte_is_refused() {
    let config = Config::default();
    for file in short_files_of_each_age() {
        load(&file, &config).unwrap();
        for len in 0..file.len() {
            let error = load(&file[..len], &config).unwrap_err();
            assert!(matches!(error.problem, Problem::Truncated), "{error}");
        }
    }
}

#[test]
fn an_altered_record_is_refused_or_gives_a_sound_value() {
    let (config, mut rng, mut refused) = (Config::default(), Rng::with_seed(1), 0);
    for file in short_files_of_each_age() {
        for _ in 0..file.len() * 2 {
            let mut altered = file.clone();
            for _ in 0..rng.usize(1..=3) {
                let byte = &mut altered[rng.usize(HEADER_BYTES..file.len() - 9)];
                *byte = [0, 0x80, 0x81, 0xff, *byte ^ 1, rng.u8(..)][rng.usize(..6)];
            }
            refused += usize::from(load(&altered, &config).is_err());
        }
    }
    assert!(refused > 1000, "{refused}");
}

#[test]
fn the_checksum_catches_an_altered_value() {
    let mut file = sample("redis-8.8.0");
    let at = memchr::memmem::find(&file, b"redis-ver").unwrap();
    file[at] ^= 1;
    let error = load(&file, &Config::default()).unwrap_err();
    assert!(error.to_string().ends_with("(the checksum does not match)"), "{error}");
}

#[test]
fn what_cannot_be_held_is_named_with_its_key() {
    let (file, config) = (sample("redis-8.8.0-extras"), Config::default());
    for (key, what) in [
        ("array:mixed", "an array"),
        ("array:cursor", "an array"),
        ("stream:idmp", "a stream with the ids of idempotent producers (XADD IDMP)"),
        ("stream:nacked", "a stream with entries released by XNACK"),
    ] {
        // The type and the key's length come before it.
        let start = memchr::memmem::find(&file, key.as_bytes()).unwrap() - 2;
        let error = load(&file_of(&file, &file[start..]), &config).unwrap_err().to_string();
        assert!(
            error.ends_with(&format!("key '{key}': this server cannot hold {what}")),
            "{error}"
        );
    }
    for (file, what) in [
        (file_of(b"REDIS0015", b""), "data of the RDB version REDIS0015"),
        (file_of(b"REDIS0011", b"\xfe\x10"), "database 16 while `databases` is set to 16"),
        (file_of(b"REDIS0014", b"\xf3\x01abcd\x02\x07\x00\x00\x01k\x01v"), "a module's metadata"),
    ] {
        let error = load(&file, &config).unwrap_err().to_string();
        assert!(error.ends_with(what), "{error}");
    }
}

#[test]
fn a_file_reads_back_however_it_arrives_and_leaves_what_follows() {
    let long = Str::from_bytes(&(0..300_000u32).flat_map(u32::to_le_bytes).collect::<Vec<_>>());
    for (compress, block_bytes) in [(true, 7), (false, 1 << 20)] {
        let mut writer = Writer::new(Vec::new(), Version::Plain, compress);
        writer.aux("name", b"value").unwrap();
        writer.function(b"source").unwrap();
        writer.select(3).unwrap();
        writer.sizes(2, 1).unwrap();
        writer.entry(b"long", ValueRef::Str(long.view()), Some(7)).unwrap();
        let mut batch = Vec::new();
        encode_entry(&mut batch, b"short", ValueRef::Str(Str::from_bytes(b"-5").view()), None);
        writer.batch(&batch).unwrap();
        let file = [writer.finish().unwrap(), b"rest".into()].concat();

        let mut source = BufReader::with_capacity(block_bytes, &file[..]);
        let mut loader = Loader::new(&mut source, &Config::default()).unwrap();
        assert!(matches!(loader.read(), Ok(Some(Record::Aux { name: b"name", value: b"value" }))));
        assert!(matches!(loader.read(), Ok(Some(Record::Function(b"source")))));
        assert!(matches!(loader.read(), Ok(Some(Record::Sizes { db: 3, keys: 2, .. }))));
        for expected in
            [(&b"long"[..], Some(7), long.view().to_bytes()), (b"short", None, b"-5".into())]
        {
            let Ok(Some(Record::Entry(entry))) = loader.read() else { panic!("a key is missing") };
            let value = entry.value.into_value();
            let ValueRef::Str(string) = value.view() else { panic!("not a string") };
            assert!((entry.key, entry.deadline_ms, string.to_bytes()) == expected);
        }
        assert!(matches!(loader.read(), Ok(None)));
        let mut rest = String::new();
        source.read_to_string(&mut rest).unwrap();
        assert_eq!(rest, "rest");
    }
}

#[test]
fn a_payload_holds_functions_and_keeps_to_its_limit() {
    let sources = [b"first".to_vec(), vec![b'x'; 5000]];
    let payload = payload::of_functions(&sources);
    assert_eq!(Payload::open(&payload).unwrap().functions().unwrap(), sources);

    let (string, config) = (Str::from_bytes(b"value"), Config::default());
    let within = |limit| payload::of_value(ValueRef::Str(string.view()), &config, limit);
    assert_eq!([17, 16].map(|limit| within(limit).map(|payload| payload.len())), [Some(17), None]);
}

#[test]
fn a_length_that_just_fills_two_bytes_is_read_in_both_spellings() {
    let text = [b'x'; 16_378];
    for back in [&[0x7f, 0xff][..], &[0, 0xff, 0xff]] {
        let total = (text.len() + back.len() + 12) as u32;
        let head = [&total.to_le_bytes()[..], &[1, 0, 0xf0], &16_378u32.to_le_bytes()].concat();
        let mut cells = Vec::new();
        listpack::unpack(&[&head[..], &text, back, &[0xff]].concat(), 0, &mut cells).unwrap();
        assert!(matches!(&cells[..], [elements::Cell::Text(range)] if range.len() == text.len()));
    }
}

/// Runs, noise and repeats, of lengths on both sides of what a copy can span.
fn patchy_string(rng: &mut Rng) -> Str {
    let mut builder = Builder::default();
    for _ in 0..rng.usize(1..30) {
        let most = [4, 300, 9000, 40_000][rng.usize(..4)];
        let len = rng.usize(1..most);
        let pattern: Vec<u8> = (0..rng.usize(1..=len)).map(|_| rng.u8(..)).collect();
        let bytes: Vec<u8> = pattern.into_iter().cycle().take(len).collect();
        let pieces = [Piece::Zeros(len * 4), Piece::Ones(len * 4), Piece::Bytes(&bytes)];
        assert!(builder.push(pieces[rng.usize(..3)]));
    }
    builder.finish()
}

#[test]
fn compression_agrees_with_a_library() {
    for seed in 0..24 {
        let string = patchy_string(&mut Rng::with_seed(seed));
        let (bytes, mut ours) = (string.view().to_bytes(), Vec::new());
        Compressor::run(string.view(), seed % 2 == 0, &mut |part| ours.extend_from_slice(part));
        assert!(::lzf::decompress(&ours, bytes.len()).unwrap() == *bytes, "seed {seed}");
        for compressed in [Some(ours), ::lzf::compress(&bytes).ok()].into_iter().flatten() {
            let mut input = Reader::new(&compressed[..]);
            let read = input.long_compressed(compressed.len() as u64, bytes.len()).unwrap();
            assert!(read.view().to_bytes() == bytes, "seed {seed}");
        }
    }
}

#[test]
fn a_stream_node_may_be_longer_than_a_string() {
    let long = [&[0x80][..], &(1u32 << 30).to_be_bytes()].concat();
    let problem = |record: &[u8]| {
        load(&file_of(b"REDIS0011", &[record, &long].concat()), &Config::default())
            .unwrap_err()
            .problem
    };
    assert!(matches!(problem(b"\x00\x01k"), Problem::Unsupported(_)));
    // The length is believed, so the bytes are missed.
    let node = [&b"\x15\x01k\x01\x10"[..], &[0; 16]].concat();
    assert!(matches!(problem(&node), Problem::Truncated));
}
