//! The examples in the README and the guide give the replies that they show.

use crate::support::{Reply, Server};

/// A reply as redis-cli prints it on a terminal, with later lines indented by `indent`.
fn as_redis_cli_prints(reply: &Reply, indent: usize) -> String {
    match reply {
        Reply::Int(number) => format!("(integer) {number}"),
        Reply::Bulk(_) => format!("{:?}", reply.text()),
        Reply::NilBulk => "(nil)".into(),
        Reply::Array(items) => (1..)
            .zip(items)
            .map(|(place, item)| format!("{place}) {}", as_redis_cli_prints(item, indent + 3)))
            .collect::<Vec<_>>()
            .join(&format!("\n{:indent$}", "")),
        other => format!("{other:?}"),
    }
}

fn check_examples(page: &str, prompt: &str) {
    let server = Server::start();
    let mut client = server.client();
    let examples: Vec<_> = page.split("```console\n").skip(1).collect();
    assert!(!examples.is_empty());
    for example in examples {
        let shown = &example[..example.find("```").unwrap()];
        client.ok("FLUSHALL");
        let played: String = (shown.lines().filter_map(|line| line.strip_prefix(prompt)))
            .map(|line| format!("{prompt}{line}\n{}\n", as_redis_cli_prints(&client.run(line), 0)))
            .collect();
        assert!(played == shown, "the server says:\n{played}");
    }
}

#[test]
fn the_readme_example_is_true() {
    check_examples(include_str!("../../README.md"), "$ redis-cli ");
}

#[test]
fn the_guide_examples_are_true() {
    check_examples(include_str!("../../docs/guide.md"), "> ");
}
