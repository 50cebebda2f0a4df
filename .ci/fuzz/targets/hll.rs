//! Any string as a HyperLogLog. Vector and scalar kernels must give the same replies and bytes.

#![no_main]

use libfuzzer_sys::fuzz_target;
use tessera_fuzz::{Reply, Session, seeds};

const DENSE_BYTES: usize = 16 + 12288;

const USES: &[&str] = &[
    "PFCOUNT h",
    "PFADD other a b c d e",
    "PFCOUNT h other",
    "PFMERGE merged h other",
    "GET merged",
    "PFDEBUG DECODE h",
    "PFADD h 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16",
    "GET h",
    "PFMERGE h other",
    "PFCOUNT h",
    "PFDEBUG TODENSE h",
    "GET h",
];

fn sketches() -> Vec<Vec<u8>> {
    Session::with(|session| {
        let grown = (0..120).map(|element| {
            session.run_line(&format!("PFADD h {element} {element}-more"));
            let sketch = session.run_line("GET h");
            sketch.bytes().iter().copied().take(400).collect()
        });
        grown.collect()
    })
}

fn replies(sketch: &[u8], simd: &str) -> Vec<Reply> {
    Session::with(|session| {
        session.run_line(&format!("PFDEBUG SIMD {simd}"));
        session.run(&[b"SET", &b"h"[..], sketch]);
        if simd == "ON" && sketch.len().is_multiple_of(8) {
            session.run_line("PFADD few a b c");
            session.run_line("PFINTERCOUNT h few");
        }
        USES.iter().map(|line| session.run_line(line)).collect()
    })
}

fuzz_target!(init: seeds::plant(sketches), |input: &[u8]| {
    let mut sketch = input.to_vec();
    // Chance seldom finds the one length that a dense sketch may have.
    if input.len() > 32 && input[4] == 0 {
        sketch.extend(input[16..].iter().cycle().take(DENSE_BYTES.saturating_sub(input.len())));
    }
    assert_eq!(replies(&sketch, "ON"), replies(&sketch, "OFF"));
});
