//! Passwords, users and their rules. The replies of ACL itself are in `tests/cases/acl-*`.

mod walk;

use std::fs;
use std::io::Write;

use crate::support::{Client, Launcher, Program, Server, cmd};

const NOAUTH: &str = "-NOAUTH Authentication required.";
const WRONGPASS: &str = "-WRONGPASS invalid username-password pair or user is disabled.";
const NO_KEY: &str = "-NOPERM No permissions to access a key";

fn log_in(server: &Server, credentials: &str) -> Client {
    let mut client = server.client();
    client.check(format!("AUTH {credentials}"), "+OK");
    client
}

/// A connection as a new user with these rules.
fn user(server: &Server, name: &str, rules: &str) -> Client {
    server.client().ok(format!("ACL SETUSER {name} reset on >secret {rules}"));
    log_in(server, &format!("{name} secret"))
}

#[test]
fn requirepass_guards_new_connections_and_reset_ones() {
    let server = Server::start();
    let mut early = server.client();
    early.ok("CONFIG SET requirepass secret");
    early.check("PING", "+PONG");
    let mut c = server.client();
    c.check("GET k", NOAUTH);
    c.check("AUTH wrong", WRONGPASS);
    c.check("HELLO 3 AUTH default wrong", WRONGPASS);
    assert!(c.run("HELLO 3").text().starts_with("NOAUTH HELLO must be"));
    assert_eq!(c.ok("HELLO 3 AUTH default secret").field("proto").int(), 3);
    c.check("AUTH wrong", WRONGPASS);
    c.check("GET k", "null");
    c.check("RESET", "+RESET");
    c.check("GET k", NOAUTH);
    early.ok("CONFIG SET requirepass ''");
    c.check("GET k", "nil");
    assert_eq!(c.info("acl_access_denied_auth"), "3");
}

#[test]
fn a_stranger_may_send_little() {
    let server = Server::with("--requirepass secret");
    for (frame, what) in [("*11\r\n", "multibulk"), ("*1\r\n$16385\r\n", "bulk")] {
        let mut c = server.client();
        c.send_raw(frame.as_bytes());
        assert_eq!(c.read().text(), format!("ERR Protocol error: unauthenticated {what} length"));
        assert!(c.is_closed());
    }
    let pipeline = [cmd!["AUTH", "secret"], cmd!["APPEND", "k", vec![b'x'; 2 << 20]]];
    assert_eq!(server.client().pipeline(pipeline)[1].int(), 2 << 20);
}

#[test]
fn a_stranger_cannot_pile_up_input_or_output() {
    let server = Server::with("--requirepass secret");
    let is_cut_off = |c: Client, line: &str| {
        let megabyte = line.repeat((1 << 20) / line.len());
        (0..64).any(|_| c.socket().write_all(megabyte.as_bytes()).is_err())
    };
    assert!(is_cut_off(server.client(), "PING\r\n"));
    log_in(&server, "secret").ok("CLIENT PAUSE 600000");
    assert!(is_cut_off(server.client(), "AUTH wrong\r\n"));
}

#[test]
fn clients_lose_what_their_user_loses() {
    let server = Server::start();
    let mut admin = server.client();
    let mut kept = user(&server, "u", "~* &a* &b +@all");
    let [mut lost, mut pattern, mut queued, mut waiter] =
        [(); 4].map(|()| log_in(&server, "u secret"));
    kept.ok("SUBSCRIBE a1");
    lost.ok("SSUBSCRIBE b");
    pattern.ok("PSUBSCRIBE a*");
    queued.pipeline(["MULTI", "SET k v"]);
    waiter.send("BLPOP list 0");
    admin.wait_for_blocked(1);

    admin.ok("ACL SETUSER u resetkeys resetchannels &a1");
    assert!(lost.is_closed() && pattern.is_closed());
    assert!(queued.run("EXEC")[0].text().starts_with("NOPERM ACLs rules changed"));
    admin.ok("RPUSH list x");
    assert_eq!(waiter.read(), NO_KEY);
    admin.check("EXISTS k list", "1");
    admin.check("PUBLISH a1 x", "1");

    admin.check("ACL DELUSER u nobody", "1");
    assert_eq!(kept.read(), "['message', 'a1', 'x']");
    assert!(kept.is_closed() && queued.is_closed() && waiter.is_closed());
}

#[test]
fn a_user_that_deletes_itself_gets_its_reply_and_no_more() {
    let server = Server::start();
    let mut c = user(&server, "u", "~* &* +@all");
    let replies = c.pipeline(["MULTI", "ACL DELUSER u", "SET k v", "EXEC"]);
    assert!(replies[3][0] == "1" && replies[3][1].is_error() && c.is_closed());
    server.client().check("EXISTS k", "0");
}

#[test]
fn the_log_groups_refusals_and_stays_short() {
    let server = Server::with("--acllog-max-len 3");
    let (mut admin, mut c) = (server.client(), user(&server, "u", "~a +get +multi +publish"));
    c.pipeline(["PING", "AUTH v x", "GET b", "PUBLISH news x", "GET b", "MULTI", "SET a 1"]);
    let log = admin.run("ACL LOG");
    let fields = ["count", "reason", "context", "object", "username"];
    let brief = |nth: usize| fields.map(|name| log[nth].field(name).to_string()).join(" ");
    assert_eq!(log.items().len(), 3);
    assert_eq!(brief(0), "1 'command' 'multi' 'set' 'u'");
    assert_eq!(brief(1), "2 'key' 'toplevel' 'b' 'u'");
    assert_eq!(brief(2), "1 'channel' 'toplevel' 'news' 'u'");
    assert!(log[0].field("client-info").text().contains(" user=u "));
    assert_eq!(admin.info("acl_access_denied_key"), "2");
    admin.ok("ACL LOG RESET");
    admin.check("ACL LOG", "[]");
}

#[test]
fn passwords_are_shown_nowhere() {
    let server = Server::with("--slowlog-log-slower-than 0 --loglevel debug");
    let (mut c, mut monitor) = (server.client(), server.client());
    monitor.ok("MONITOR");
    c.pipeline([
        "ACL SETUSER u on >hunter2 +@all",
        "ACL SETUSER u <hunter2x",
        "CONFIG SET hz 10 masterauth hunter2 REQUIREPASS hunter2",
        "AUTH u hunter2x",
        "HELLO 2 SETNAME auth AUTH u hunter2",
        "MULTI",
        "AUTH hunter2",
        "EXEC",
        &format!("MIGRATE 127.0.0.1 {} missing 0 1 AUTH2 u hunter2", server.port()),
        "ECHO end",
    ]);
    let mut shown = ["SLOWLOG GET -1", "ACL LOG", "ACL LIST", "CLIENT LIST", "INFO everything"]
        .map(|command| c.ok(command).to_string())
        .concat();
    assert!(shown.contains("'hz', '10', 'masterauth', '(redacted)'"), "{shown}");
    while !shown.ends_with("\"end\"") {
        shown += &monitor.read().text();
    }
    assert!(shown.contains(r#""AUTH" "(redacted)""#));
    assert!(!(shown.clone() + &server.log()).contains("hunter2"), "{shown}");
}

/// A directory that holds `text` in a file, and that file's path.
fn file(text: &str) -> (tempfile::TempDir, std::path::PathBuf) {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("file");
    fs::write(&path, text).unwrap();
    (dir, path)
}

const USERS: &str = "user default on >root ~* &* +@all
user app on >it's\"quoted ~app:* +@read (%W~log:* +set)
";

#[test]
fn an_acl_file_is_read_however_an_editor_saved_it() {
    let (_dir, path) = file(USERS);
    let server = Server::with(&format!("--aclfile {path:?}"));
    let (mut admin, mut app) = (log_in(&server, "root"), server.client());
    app.ok(cmd!["AUTH", "app", "it's\"quoted"]);
    app.check("SET log:1 v", "+OK");
    app.check("GET log:1", NO_KEY);
    let users = admin.run("ACL LIST");
    for text in [
        USERS.replace('\n', "\r\n"),
        USERS.replace('\n', "\r"),
        USERS.replace(' ', "\t "),
        USERS.replace('\n', " \n\n  # a comment\n").replace("user", "USER"),
        format!("\u{feff}{}", USERS.trim_end()),
    ] {
        fs::write(&path, &text).unwrap();
        admin.ok("ACL SETUSER extra");
        admin.ok("ACL LOAD");
        assert_eq!(admin.run("ACL LIST"), users, "{text:?}");
    }
    app.check("GET app:1", "nil");
}

#[test]
fn an_acl_file_is_loaded_whole_or_not_at_all() {
    let (_dir, path) = file(USERS);
    let mut server = Server::with(&format!("--aclfile {path:?}"));
    let mut admin = log_in(&server, "root");
    admin.ok("ACL SETUSER new on >secret &news:* +@all -config +config|get (~x) (+select|1)");
    admin.ok("ACL SAVE");
    let users = admin.run("ACL LIST");
    server.restart();
    let (mut admin, mut new) = (log_in(&server, "root"), log_in(&server, "new secret"));
    assert_eq!(admin.run("ACL LIST"), users);

    for line in ["user x +gett", "user app", "user x (~a", "hunter2", "user x hunter2"] {
        fs::write(&path, format!("{USERS}{line}")).unwrap();
        let reason = admin.run("ACL LOAD").text();
        assert!(reason.contains("file:3") && !reason.contains("hunter2"), "{reason}");
        assert_eq!(admin.run("ACL LIST"), users);
    }
    fs::write(&path, USERS).unwrap();
    admin.ok("ACL LOAD");
    assert!(new.is_closed());
}

#[test]
fn bad_users_stop_the_start() {
    let (_dir, path) = file("user x +gett");
    for (flags, reason) in [
        (format!("--aclfile {path:?}"), "file:1"),
        ("--aclfile missing.acl".into(), "missing.acl"),
        (format!("--aclfile {path:?} --user a on"), "not both"),
        ("--user a +gett".into(), "'+gett'"),
        ("--user a on --user a off".into(), "Duplicate user 'a'"),
    ] {
        let log = Launcher::new(Program::Tessera).flags(&flags).try_start().err().unwrap();
        assert!(log.contains(reason), "{log}");
    }
}

#[test]
fn requirepass_holds_beside_users_that_leave_the_default_open() {
    let (_dir, path) = file("user app on nopass +ping");
    for source in [format!("--aclfile {path:?}"), "--user default on nopass ~* +@all".into()] {
        let server = Server::with(&format!("--requirepass secret {source}"));
        server.client().check("PING", NOAUTH);
        log_in(&server, "secret").check("PING", "+PONG");
    }
}

#[test]
fn config_rewrite_keeps_users() {
    let (_dir, path) = file("requirepass root\nuser gone on nopass\nuser app on >a (~x +get)\n");
    let mut server = Server::with(&format!("{path:?}"));
    for change in
        ["ACL DELUSER gone", r#"ACL SETUSER "q'\"" on >b ~"#, "ACL SETUSER default nopass"]
    {
        let mut admin = log_in(&server, "root");
        admin.ok(change);
        admin.ok("CONFIG REWRITE");
        let users = admin.run("ACL LIST");
        server.restart();
        assert_eq!(log_in(&server, "default root").run("ACL LIST"), users, "{change}");
    }
    assert!(!fs::read_to_string(&path).unwrap().contains("user default"));
}

#[test]
fn rules_may_name_what_only_redis_has() {
    let server = Server::start();
    let mut c = user(&server, "u", "-@all +@json +ft.search +vadd -module|load +debug|segfault");
    assert!(c.run("PING").text().starts_with("NOPERM"));
    for rule in ["+ft.", "+vaddx", "+@jsn", "'+json.a b'"] {
        assert!(server.client().run(format!("ACL SETUSER u {rule}")).is_error(), "{rule}");
    }
}

#[test]
fn an_option_cannot_pass_for_a_key() {
    let server = Server::start();
    server.client().pipeline(["XADD private 1 f v", "XGROUP CREATE private g 0", "RPUSH S 1"]);
    let mut c = user(&server, "u", "~S* +@all");
    c.check("XREADGROUP COUNT 1 GROUP g STREAMS STREAMS private >", NO_KEY);
    c.check("SORT S STORE S1 STORE private", NO_KEY);
    c.check("SORT S BY STORE STORE private", NO_KEY);
    c.check("GEORADIUS S 0 0 1 m STORE S1 STORE private", NO_KEY);
    c.check(
        "XREADGROUP COUNT 1 GROUP STREAMS c STREAMS S >",
        "-WRONGTYPE Operation against a key holding the wrong kind of value",
    );
}

#[test]
fn a_pattern_that_would_stall_the_server_is_refused() {
    let server = Server::start();
    let (mut c, pattern) = (server.client(), format!("*{}", "a".repeat(5000)));
    for start in ["ACL SETUSER u ~", "ACL SETUSER u &", "PSUBSCRIBE a ", "PUBSUB CHANNELS "] {
        assert!(c.run(format!("{start}{pattern}")).text().contains("4096 bytes"), "{start}");
    }
    c.check("PUBSUB NUMPAT", "0");
}

#[test]
fn a_script_has_the_rights_of_its_caller() {
    let server = Server::start();
    let mut admin = server.client();
    admin.pipeline(["RPUSH own 1", "SET private1 v"]);
    let body = "return redis.call('SORT', 'own', 'GET', 'private*')";
    let library = format!("#!lua name=l\nredis.register_function('f', function() {body} end)");
    admin.ok(cmd!["FUNCTION", "LOAD", library]);
    let mut c = user(&server, "u", "~own +@all");
    for request in [cmd!["EVAL", body, 0], cmd!["FCALL", "f", 0]] {
        admin.check(&request, "['v']");
        assert!(c.run(&request).text().contains("insufficient ACL permissions"));
    }
}
