//! The notation that every other test relies on to tell replies apart.

use crate::support::{Command, Mark, Reply, cmd};

fn reply(bytes: &str) -> Reply {
    Reply::read(&mut bytes.as_bytes()).unwrap()
}

#[test]
fn a_command_reads_back_from_its_line() {
    let command = cmd!["SET", "", "a b", "it's \"\\", [0u8; 40], b"\xff\r\n", "#1", -1.5];
    let line = r#"SET '' 'a b' 'it\'s "\\' '\x00\{40}' '\xff\r\n' #1 -1.5"#;
    assert_eq!(command.to_string(), line);
    assert_eq!(Command::from(line), command);
}

#[test]
fn replies_that_differ_in_bytes_render_differently() {
    let nulls = reply("*5\r\n$-1\r\n*-1\r\n_\r\n*0\r\n$0\r\n\r\n");
    assert_eq!(nulls, "[nil, nil[], null, [], '']");
    let ones = reply("~4\r\n:1\r\n,1\r\n$1\r\n1\r\n+1\r\n");
    assert_eq!(ones, "~[1, double(1), '1', +1]");
    assert_eq!(reply("%1\r\n+a, +b\r\n#t\r\n"), "{+'a, +b': true}");
}

#[test]
fn other_spellings_are_refused() {
    for bytes in [":+1\r\n", ":01\r\n", "+OK\n", "$1\r\nab\r\n", "$2\r\na", "*2\r\n:1\r\n"] {
        assert!(Reply::read(&mut bytes.as_bytes()).is_err(), "{bytes:?}");
    }
}

#[test]
fn marks_forgive_only_what_they_name() {
    let flat = "*4\r\n:3\r\n:2\r\n:1\r\n:4\r\n";
    let normalise = |mark: Mark, name: &str, bytes: &str| mark.normalise(&cmd![name], reply(bytes));
    assert_eq!(normalise(Mark::Unordered, "KEYS", flat), "[1, 2, 3, 4]");
    assert_eq!(normalise(Mark::Pairs, "HGETALL", flat), "[1, 4, 3, 2]");
    assert_eq!(
        normalise(Mark::Pairs, "HSCAN", &format!("*2\r\n:9\r\n{flat}")),
        "[9, [1, 4, 3, 2]]"
    );
    assert_eq!(normalise(Mark::Shape, "TIME", "*2\r\n:1\r\n$-1\r\n"), "[<integer>, nil]");
    assert_eq!(normalise(Mark::Any, "GET", "-ERR no\r\n"), "-ERR no");
    assert!(Mark::Near(1.0).agree(&reply(":5\r\n"), &reply(":6\r\n")));
    assert!(!Mark::Near(1.0).agree(&reply(":5\r\n"), &reply(":7\r\n")));
    assert!(!Mark::Near(1.0).agree(&reply(":5\r\n"), &reply(",5\r\n")));
}
