//! The log's files of commands, and its manifest. What is left when a torn end is cut off must
//! read as the same commands, with nothing more to cut.

#![no_main]

use libfuzzer_sys::fuzz_target;
use tessera_fuzz::{Words, data_commands, script, seeds};
use tessera_server::persistence::log::{Damage, Manifest, read_commands};

const MANIFEST: &[u8] = b"file appendonly.aof.1.base.rdb seq 1 type b\n# note\n\
    file \"a b\\xff\" seq 1 type h\nfile appendonly.aof.2.incr.aof seq 2 type i startoffset 0\n";

fn start() {
    data_commands();
    seeds::plant(|| {
        let [multi, exec] = [b"MULTI", &b"EXEC"[..]].map(|l| seeds::as_requests(&script::parse(l)));
        let log = |case: Vec<Words>| {
            let (first, unit) = case[..case.len().min(4)].split_at(1);
            let [first, unit] = [first, unit].map(seeds::as_requests);
            [&first[..], b"#TS:1\r\n", &multi, &unit, &exec].concat()
        };
        seeds::cases().into_iter().map(log).chain([MANIFEST.into()]).collect()
    });
}

/// The commands that would be replayed, and where they end.
fn read(log: &[u8]) -> Result<(Vec<Words>, u64), Damage> {
    let mut replayed = Vec::new();
    let end = read_commands(log, 0, |commands| {
        let copy = |(_, words): (u64, &[&[u8]])| words.iter().map(|word| word.to_vec()).collect();
        replayed.extend(commands.iter().map(copy));
        Ok(())
    })?;
    Ok((replayed, end))
}

fuzz_target!(init: start(), |input: &[u8]| {
    match read(input) {
        Ok((commands, end)) => assert_eq!(read(&input[..end as usize]), Ok((commands, end))),
        Err(Damage { offset, .. }) => assert_eq!(read(&input[..offset as usize]).unwrap().1, offset),
    }
    if let Ok(manifest) = Manifest::parse(input) {
        assert_eq!(Manifest::parse(manifest.render().as_bytes()), Ok(manifest));
    }
});
