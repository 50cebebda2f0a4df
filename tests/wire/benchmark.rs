//! The benchmark's reply scanner: its figures are only as true as its count of replies.

#[path = "../../benches/peers/scanner.rs"]
mod scanner;

use scanner::Scanner;

#[test]
fn a_batch_ends_at_its_last_byte_however_it_is_split() {
    let replies = b"+OK\r\n$-1\r\n*-1\r\n*2\r\n%1\r\n,1.5\r\n_\r\n~0\r\n$10\r\n-ERR\r\n:1\r\n\r\n";
    for piece_len in 1..=replies.len() {
        let mut scanner = Scanner::default();
        scanner.expect(5);
        for piece in replies.chunks(piece_len) {
            assert!(!scanner.is_done(), "in pieces of {piece_len}");
            scanner.feed(piece).unwrap();
        }
        assert!(scanner.is_done(), "in pieces of {piece_len}");
    }
}

#[test]
fn an_error_or_a_stray_reply_stops_a_run() {
    let feed = |bytes: &[u8]| {
        let mut scanner = Scanner::default();
        scanner.expect(1);
        scanner.feed(bytes).unwrap_err()
    };
    assert_eq!(feed(b"*2\r\n:1\r\n-ERR inside EXEC\r\n"), "-ERR inside EXEC");
    assert_eq!(feed(b":1\r\n:2\r\n"), "more replies than requests");
}
