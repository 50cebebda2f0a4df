//! MONITOR, SLOWLOG and LATENCY.

use crate::support::{Client, Server, cmd};

fn monitored() -> (Server, Client, Client) {
    let server = Server::start();
    let (client, mut monitor) = (server.client(), server.client());
    monitor.check("MONITOR", "+OK");
    (server, client, monitor)
}

/// The monitor's lines so far, without their times, and with `c` for the client's address.
fn seen(client: &mut Client, monitor: &mut Client) -> Vec<String> {
    client.ok("ECHO end");
    let address = client.socket().local_addr().unwrap().to_string();
    let lines = std::iter::repeat_with(|| monitor.read().text()).map(|line| {
        let (time, rest) = line.split_once(' ').unwrap();
        assert!(time.parse::<f64>().unwrap() > 1e9);
        rest.replace(&address, "c")
    });
    lines.take_while(|line| !line.ends_with(r#""ECHO" "end""#)).collect()
}

#[test]
fn a_monitor_sees_each_command_that_runs_on_one_line() {
    let (_server, mut c, mut monitor) = monitored();
    c.pipeline([
        "SELECT 2",
        r#"SET 'a "b"' \x0d\x0a\x00\xff"#,
        "nonsense",
        "CONFIG GET port",
        "MULTI",
        "INCR n",
        "EXEC",
        r#"EVAL "redis.call('get','n')" 0"#,
        "BLPOP list 0.001",
    ]);
    let expected = [
        r#"[2 c] "SELECT" "2""#,
        r#"[2 c] "SET" "a \"b\"" "\r\n\x00\xff""#,
        r#"[2 c] "MULTI""#,
        r#"[2 c] "INCR" "n""#,
        r#"[2 c] "EXEC""#,
        r#"[2 c] "EVAL" "redis.call('get','n')" "0""#,
        r#"[2 lua] "get" "n""#,
        r#"[2 c] "BLPOP" "list" "0.001""#,
    ];
    assert_eq!(seen(&mut c, &mut monitor), expected);
    monitor.check("RESET", "+RESET");
    c.ok("PING");
    monitor.check("ECHO quiet", "'quiet'");
}

#[test]
fn no_password_reaches_a_monitor_the_slow_log_or_the_log() {
    let (server, mut c, mut monitor) = monitored();
    c.ok("CONFIG SET slowlog-log-slower-than 0 loglevel debug");
    let commands = [
        "AUTH s3cret",
        "AUTH default s3cret",
        "HELLO 2 AUTH default s3cret SETNAME app",
        "HELLO 9 AUTH default s3cret",
        "ACL SETUSER app on >s3cret",
        "ACL SETUSER app <s3cret-unknown",
        "CONFIG SET masterauth s3cret",
        "CONFIG SET hz 10 tls-key-file-pass s3cret",
        "CONFIG SET tls-client-key-file-pass s3cret",
        &format!("MIGRATE 127.0.0.1 {} none 0 1 AUTH s3cret", server.port()),
        &format!("MIGRATE 127.0.0.1 {} '' 0 1 COPY AUTH2 app s3cret KEYS none", server.port()),
        "CONFIG SET REQUIREPASS s3cret",
    ];
    c.pipeline(commands);
    let slow = c.run("SLOWLOG GET -1");
    assert!(slow.items().len() > commands.len());
    let lines = seen(&mut c, &mut monitor).join("\n");
    assert!(lines.contains(r#""AUTH" "(redacted)""#), "{lines}");
    for text in [slow.to_string(), lines, server.log(), c.run("ACL LOG").to_string()] {
        assert!(!text.contains("s3cret"), "{text}");
    }
}

#[test]
fn the_slow_log_keeps_the_latest_slow_commands_abridged() {
    let server = Server::with("--slowlog-log-slower-than 100000 --slowlog-max-len 2");
    let mut c = server.client();
    c.pipeline(["CLIENT SETNAME app", "DEBUG SLEEP 0.1"]);
    let slow = c.run("SLOWLOG GET 1");
    let [_, _, micros, words, address, name] = slow.items()[0].items() else { panic!("{slow}") };
    assert!(micros.int() >= 100_000);
    assert_eq!(words.texts(), ["DEBUG", "SLEEP", "0.1"]);
    assert_eq!(address.text(), c.socket().local_addr().unwrap().to_string());
    assert_eq!(name.text(), "app");

    c.ok("CONFIG SET slowlog-log-slower-than 0");
    c.ok((0..40).fold(cmd!["SADD", "k".repeat(130)], |command, member| command.arg(member)));
    let words = c.run("SLOWLOG GET").items()[0].items()[3].texts();
    assert_eq!(words[1], "k".repeat(128) + "... (2 more bytes)");
    assert_eq!(words[31..], ["... (11 more arguments)"]);
    c.check("SLOWLOG LEN", "2");
    c.pipeline(["CONFIG SET slowlog-log-slower-than -1", "SLOWLOG RESET", "PING"]);
    c.check("SLOWLOG LEN", "0");
}

#[test]
fn a_scripts_own_work_is_not_charged_to_its_commands() {
    let server = Server::start();
    let mut c = server.client();
    c.ok(r#"EVAL "for i = 1, 3e6 do end redis.call('ping')" 0"#);
    let [script, ping] = ["cmdstat_eval", "cmdstat_ping"]
        .map(|name| c.info(name).split([',', '=']).nth(3).unwrap().parse::<u64>().unwrap());
    assert!(ping < script / 2, "{ping} of {script} microseconds");
}

#[test]
fn spikes_are_recorded_by_event() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("DEBUG SLEEP 0.01");
    c.check("LATENCY LATEST", "[]");
    c.pipeline(["CONFIG SET latency-monitor-threshold 10", "DEBUG SLEEP 0.03"]);
    c.advance_clock(5000);
    c.ok("DEBUG SLEEP 0.01");
    let history = c.run("LATENCY HISTORY command");
    let [first, .., last] = history.items() else { panic!("{history}") };
    assert!(first.items()[1].int() >= 30 && last.items()[0].int() >= first.items()[0].int() + 4);
    assert!(c.run("LATENCY LATEST").items()[0].items()[3].int() >= 30);
    assert!(c.run("LATENCY DOCTOR").text().contains("SLOWLOG"));
    assert!(c.run("LATENCY GRAPH command").text().starts_with("command - high "));
    c.check("LATENCY RESET command none", "1");
}

#[test]
fn a_long_eviction_is_a_spike() {
    let server = Server::with("--latency-monitor-threshold 1 --maxmemory-policy allkeys-lru");
    let mut c = server.client();
    c.ok((0..40_000).fold(cmd!["MSET"], |command, word| command.arg(word)));
    c.pipeline(["CONFIG SET maxmemory 1", "PING"]);
    assert!(!c.run("LATENCY HISTORY eviction-cycle").items().is_empty());
}

#[test]
fn histograms_count_every_call_while_tracking_is_on() {
    let server = Server::with("--latency-tracking-info-percentiles 0 100");
    let mut c = server.client();
    c.pipeline([
        "DEBUG SLEEP 0",
        "DEBUG SLEEP 0.01",
        "CONFIG SET latency-tracking no",
        "DEBUG SLEEP 0",
    ]);
    let histograms = c.run("LATENCY HISTOGRAM debug none");
    let sleep = histograms.field("debug|sleep");
    assert_eq!(sleep.field("calls").int(), 2);
    let [.., micros, total] = sleep.field("histogram_usec").items() else { panic!("{sleep}") };
    assert!(micros.int() >= 10_000 && total.int() == 2, "{sleep}");
    c.ok("CONFIG SET latency-tracking yes");
    let line = c.info("latency_percentiles_usec_debug|sleep");
    let longest = line.strip_prefix("p0=").unwrap().split_once(",p100=").unwrap().1;
    assert!(longest.parse::<f64>().unwrap() >= 10_000.0);
}
