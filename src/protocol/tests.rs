use fastrand::Rng;
use redis_protocol::resp2::{encode::encode, types::OwnedFrame};

use super::*;

const LIMITS: Limits = Limits { max_words: i32::MAX as usize, max_word_bytes: 512 << 20 };

/// The requests in `input`, when it arrives `step()` bytes at a time.
fn parse_all(
    input: &[u8],
    mut step: impl FnMut() -> usize,
) -> Result<Vec<Vec<Vec<u8>>>, ProtocolError> {
    let (mut parser, mut requests) = (Parser::default(), Vec::new());
    let (mut start, mut end) = (0, 0);
    loop {
        let mut words = Words::new();
        let (len, words) = match parser.parse(&input[start..end], LIMITS, &mut words)? {
            Parsed::Request(len) => (len, words.iter().map(|word| word.to_vec()).collect()),
            Parsed::Inline(len, words) => (len, words),
            Parsed::Incomplete if end == input.len() => return Ok(requests),
            Parsed::Incomplete => {
                assert!(words.is_empty());
                end = input.len().min(end + step());
                continue;
            }
        };
        requests.push(words);
        start += len;
    }
}

#[test]
fn reads_what_another_encoder_wrote_however_it_is_split() {
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let (mut requests, mut theirs, mut ours) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..5 {
            let mut words = vec![Vec::new(); rng.usize(1..14)];
            for word in &mut words {
                word.resize_with(rng.usize(..130), || rng.choice(*b"\r\n$*1a").unwrap());
            }
            let frame =
                OwnedFrame::Array(words.iter().cloned().map(OwnedFrame::BulkString).collect());
            let mut buffer = [0; 4096];
            let len = encode(&mut buffer, &frame, false).unwrap();
            theirs.extend_from_slice(&buffer[..len]);
            encode_command(&mut ours, &words);
            requests.push(words);
        }
        assert_eq!(ours, theirs, "seed {seed}");
        let most = [1, 7, 500][seed as usize % 3];
        assert_eq!(parse_all(&theirs, || rng.usize(1..=most)), Ok(requests), "seed {seed}");
    }
}

#[test]
fn reads_inline_and_empty_requests() {
    let requests = parse_all(b"*0\r\n*-5\r\n\r\nECHO \"a b\"\r\nPING\n", || 1).unwrap();
    let expected: [&[&[u8]]; 5] = [&[], &[], &[], &[b"ECHO", b"a b"], &[b"PING"]];
    assert_eq!(requests, expected);
}

#[test]
fn names_each_malformed_frame() {
    let endless = |start: &str| [start.as_bytes(), &[b'1'; 70_000]].concat();
    for (input, error) in [
        (b"*x\r\n".to_vec(), ProtocolError::BadCount),
        (b"*3000000000\r\n".to_vec(), ProtocolError::BadCount),
        (b"*1\r\n$-1\r\n".to_vec(), ProtocolError::BadLength),
        (b"*1\r\n$536870913\r\n".to_vec(), ProtocolError::BadLength),
        (b"*1\r\n:1\r\n".to_vec(), ProtocolError::ExpectedBulk(b':')),
        (b"GET \"a\r\n".to_vec(), ProtocolError::UnbalancedQuotes),
        (endless("*"), ProtocolError::CountLineTooLong),
        (endless("*1\r\n$"), ProtocolError::LengthLineTooLong),
        (endless(""), ProtocolError::InlineTooLong),
    ] {
        assert_eq!(parse_all(&input, || 1000), Err(error));
    }
}

#[test]
fn writes_each_meaning_in_both_protocols() {
    for (protocol, expected) in [
        (Protocol::Resp2, "*2\r\n$3\r\n1.5\r\n$-1\r\n*-1\r\n$2\r\nhi\r\n:1\r\n-ERR a  b\r\n"),
        (Protocol::Resp3, "%1\r\n,1.5\r\n_\r\n_\r\n=6\r\ntxt:hi\r\n#t\r\n-ERR a  b\r\n"),
    ] {
        let mut reply = Reply::default();
        reply.protocol = protocol;
        let place = reply.defer();
        reply.double(1.5);
        reply.null();
        reply.resolve(place, |reply| reply.map(1));
        reply.null_array();
        reply.text("hi");
        reply.boolean(true);
        reply.error(b"ERR a\r\nb");
        assert_eq!(reply.as_bytes(), expected.as_bytes());
    }
}
