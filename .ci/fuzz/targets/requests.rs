//! Bytes from a client. They parse alike however they are split, and the engine survives them.

#![no_main]

use libfuzzer_sys::fuzz_target;
use tessera_fuzz::{Session, Words, allocator, data_commands, script, seeds};
use tessera_server::protocol::{self, Limits, Parsed, Parser, ProtocolError};

const LIMITS: Limits = Limits { max_words: i32::MAX as usize, max_word_bytes: 512 << 20 };

fn start() {
    allocator::allow(1 << 30);
    data_commands();
    seeds::plant(|| {
        let both = |case: Vec<Words>| {
            let (inline, framed) = case[..case.len().min(4)].split_at(1);
            [script::render(inline), b"\r\n".into(), seeds::as_requests(framed)].concat()
        };
        seeds::cases().into_iter().map(both).collect()
    });
}

/// The requests in `input` when it arrives `piece` bytes at a time, and the error that ends them.
fn parse(input: &[u8], piece: usize) -> (Vec<Words>, Option<ProtocolError>) {
    let (mut parser, mut requests) = (Parser::default(), Vec::new());
    let (mut start, mut end) = (0, 0);
    loop {
        let mut words = protocol::Words::new();
        let (len, request) = match parser.parse(&input[start..end], LIMITS, &mut words) {
            Ok(Parsed::Request(len)) => (len, words.iter().map(|word| word.to_vec()).collect()),
            Ok(Parsed::Inline(len, words)) => (len, words),
            Ok(Parsed::Incomplete) if end < input.len() => {
                end = input.len().min(end + piece);
                continue;
            }
            ending => return (requests, ending.err()),
        };
        start += len;
        requests.push(request);
    }
}

fuzz_target!(init: start(), |input: &[u8]| {
    let (whole, piece) = (parse(input, input.len()), 1 + input.len() % 23);
    assert_eq!(whole, parse(input, piece));
    if whole.0.iter().all(|words| script::may_run(words)) {
        Session::with(|session| {
            let mut start = 0;
            for end in (0..input.len()).step_by(piece * 8).chain([input.len()]) {
                start += session.feed(&input[start..end]).0;
            }
        });
    }
});
