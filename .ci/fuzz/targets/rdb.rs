//! RDB files, and RESTORE payloads without their version and checksum. A value that is accepted
//! must survive another DUMP and RESTORE, and then commands of its type.

#![no_main]

use libfuzzer_sys::fuzz_target;
use tessera_fuzz::{Session, data_commands, script, seeds};
use tessera_server::config::Config;
use tessera_server::persistence::rdb::{Loader, Record};

/// A checksum of zero is not checked.
const SEALS: [&[u8]; 2] = [b"\x0e\0\0\0\0\0\0\0\0\0", b"\x50\0\0\0\0\0\0\0\0\0"];
const FILE_END: &[u8] = b"\xff\0\0\0\0\0\0\0\0";

thread_local! {
    static CONFIG: Config = Config::default();
}

fn uses(kind: &str) -> &'static str {
    match kind {
        "string" => "BITCOUNT k\nBITPOS k 1\nAPPEND k x\nGET k\nPFCOUNT k",
        "list" => "LRANGE k 0 -1\nLPUSH k a\nLREM k 0 a\nLINDEX k 3\nRPOP k 9",
        "set" => "SMEMBERS k\nSADD k 1 a\nSINTER k k\nSPOP k 9",
        "zset" => {
            "ZRANGE k 0 -1\nZADD k 1 a\nZRANK k a\nGEOSEARCH k FROMMEMBER a BYBOX 9 9 km\nZPOPMIN k 9"
        }
        "hash" => "HGETALL k\nHSET k a 1\nHPEXPIRE k 1 FIELDS 1 a\n2\nHRANDFIELD k -3\nHLEN k",
        "stream" => {
            "XINFO STREAM k FULL\nXINFO GROUPS k\nXINFO CONSUMERS k g\nXREVRANGE k + -\nXADD k * a 1\n\
             XREADGROUP GROUP g c STREAMS k 0\nXREADGROUP GROUP g c STREAMS k >\n\
             XAUTOCLAIM k g d 0 0\nXPENDING k g\nXTRIM k MAXLEN 2\nXGROUP DELCONSUMER k g c"
        }
        _ => "BF.INFO k\nBF.EXISTS k a\n30 BF.ADD k %",
    }
}

fn own_payloads() -> Vec<Vec<u8>> {
    let payloads = |fixture: &&str| {
        Session::with(|session| {
            script::run(session, fixture.as_bytes());
            let keys = session.run_line("KEYS *").texts();
            let dumps = keys.iter().map(|key| session.run_line(&format!("DUMP {key}")));
            dumps.map(|dump| dump.bytes()[..dump.bytes().len() - 10].to_vec()).collect::<Vec<_>>()
        })
    };
    script::FIXTURES.iter().flat_map(payloads).collect()
}

/// Each record of the sample files as a file of its own, and each plain key's value as a payload.
fn sample_records(config: &Config) -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for file in seeds::files(".", ".rdb") {
        let Ok(mut loader) = Loader::new(&file[..], config) else { continue };
        let header = &file[..loader.offset() as usize];
        let mut start = header.len();
        while let Ok(Some(_)) = loader.read() {
            let record = &file[start..loader.offset() as usize];
            start += record.len();
            seeds.push([header, record, FILE_END].concat());
            if let [kind @ ..0xf0, key_len @ ..64, rest @ ..] = record {
                seeds.push([&[*kind], &rest[usize::from(*key_len)..]].concat());
            }
        }
    }
    seeds
}

fn load(file: &[u8], config: &Config) {
    let Ok(mut loader) = Loader::new(file, config) else { return };
    loop {
        match loader.read() {
            Ok(Some(Record::Entry(entry))) => assert!(entry.db < config.databases),
            Ok(Some(_)) => {}
            Ok(None) => return,
            Err(error) => return assert!(!error.to_string().contains(['\r', '\n']), "{error}"),
        }
    }
}

fn restore(session: &mut Session, key: &str, payload: &[u8]) -> bool {
    !session.run(&[b"RESTORE", key.as_bytes(), b"0", payload]).unwrap().is_error()
}

fn check_round_trip(session: &mut Session) {
    let dump = session.run_line("DUMP k");
    if !dump.is_nil() {
        assert!(restore(session, "copy", dump.bytes()), "RESTORE refuses what DUMP gave");
        let digests = session.run_line("DEBUG DIGEST-VALUE k copy");
        assert_eq!(digests[0], digests[1]);
        session.run_line("DEL copy");
    }
}

fn start() {
    data_commands();
    seeds::plant(|| [own_payloads(), CONFIG.with(sample_records)].concat());
}

fuzz_target!(init: start(), |input: &[u8]| {
    if input.starts_with(b"REDIS") || input.starts_with(b"VALKEY") {
        return CONFIG.with(|config| load(input, config));
    }
    Session::with(|session| {
        if SEALS.iter().any(|seal| restore(session, "k", &[input, seal].concat())) {
            check_round_trip(session);
            let kind = session.run_line("TYPE k").text();
            script::run(session, uses(&kind).as_bytes());
            check_round_trip(session);
        }
    });
});
