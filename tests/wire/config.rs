//! Configuration files, flags, CONFIG and `rename-command`.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use tempfile::TempDir;
use tessera_server::config::{self, Config, SETTINGS};

use crate::support::{Launcher, Program, Server, cmd};

/// A `redis.conf` in a folder of its own. `HOME` in a file's text stands for that folder.
struct Conf(TempDir);

impl Conf {
    fn new(text: &str) -> Conf {
        Conf(tempfile::tempdir().unwrap()).with("redis.conf", text)
    }

    fn with(self, name: &str, text: &str) -> Conf {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text.replace("HOME", self.0.path().to_str().unwrap())).unwrap();
        self
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("redis.conf")
    }

    fn text(&self) -> String {
        fs::read_to_string(self.path()).unwrap()
    }

    fn launcher(&self) -> Launcher {
        Launcher::new(Program::Tessera).flags(self.path().to_str().unwrap())
    }

    fn load(&self, flags: &[&str]) -> Result<Config, String> {
        let flags = flags.iter().map(Into::into);
        config::load(&[self.path().into()].into_iter().chain(flags).collect::<Vec<_>>())
    }

    /// The line that the server gives for not starting, with the folder as `HOME`.
    fn refusal(&self) -> String {
        let log = self.launcher().try_start().err().expect("the server refuses");
        log.lines().last().unwrap().replace(self.0.path().to_str().unwrap(), "HOME")
    }
}

/// Each setting that does not have its default, as `name=value`.
fn changes(config: &Config) -> Vec<String> {
    let default = Config::default();
    let changed = SETTINGS.iter().filter(|setting| setting.get(config) != setting.get(&default));
    let mut changes: Vec<_> = changed
        .map(|setting| format!("{}={}", setting.name, setting.get(config).escape_ascii()))
        .collect();
    changes.sort();
    changes
}

#[test]
fn the_example_holds_the_defaults_and_starts_the_server() {
    let conf = Conf::new(include_str!("../../redis.conf.example"));
    assert_eq!(changes(&conf.load(&[]).unwrap()), [""; 0]);
    let server = conf.launcher().start();
    server.client().check("PING", "+PONG");
    assert!(!server.log().contains("no effect"));
}

#[test]
fn a_stock_file_starts_the_server_and_one_line_names_what_has_no_effect() {
    let server = Conf::new(include_str!("../configs/stock.conf")).launcher().start();
    server.client().check("CONFIG GET tcp-backlog", "['tcp-backlog', '511']");
    let log = server.log();
    let lines: Vec<_> = log.lines().filter(|line| line.contains("no effect")).collect();
    assert_eq!(lines.len(), 1, "{log}");
    for name in ["activerehashing", "list-compress-depth", "oom-score-adj-values"] {
        assert!(lines[0].contains(name), "{name}");
    }
    assert!(!lines[0].contains("hll-sparse-max-bytes"));
}

#[test]
fn a_file_means_the_same_however_it_was_saved() {
    let plain = "maxmemory 1gb\n# a comment\n\nappendonly no\nsave 9 1\nsave 5 2\nhz 7\n";
    for text in [
        plain.to_string(),
        plain.replace('\n', "\r\n"),
        plain.replace('\n', "\r"),
        plain.replace(' ', "\t"),
        plain.replace('\n', " \t\n  "),
        plain.to_uppercase(),
        plain.trim_end().to_string(),
        format!("\u{feff}{plain}"),
        plain.replace("hz", "\u{feff}hz"),
        "maxmemory \"1GB\"\n'appendonly' 'no'\nsave \"9 1 5 2\"\nhz \"\\x37\"".to_string(),
        "maxmemory 1\nmaxmemory 1024Mb\nappendonly no\nsave 1 1\nsave ''\nsave 9 1 5 2\nhz 7"
            .into(),
    ] {
        let expected = ["appendonly=no", "hz=7", "maxmemory=1073741824", "save=9 1 5 2"];
        assert_eq!(changes(&Conf::new(&text).load(&[]).unwrap()), expected, "{text:?}");
    }
    let utf16 = Conf::new("h\0z\0").refusal();
    assert!(utf16.ends_with("save it as UTF-8"), "{utf16}");
}

#[test]
fn a_bare_save_drops_only_the_default_rules() {
    for (text, rules) in [("save", "save="), ("save 9 1\nsave", "save=9 1")] {
        assert_eq!(changes(&Conf::new(text).load(&[]).unwrap()), [rules]);
    }
}

#[test]
fn flags_come_after_the_file() {
    let conf = Conf::new("hz 7\nsave 9 1\ntimeout 3");
    let with = |flags| changes(&conf.load(flags).unwrap()).join(", ");
    assert_eq!(with(&["--hz", "8", "--save", ""]), "hz=8, save=, timeout=3");
    assert_eq!(with(&["--save", "--HZ=8", "--timeout 4"]), "hz=8, save=, timeout=4");
    assert_eq!(with(&["--save", "5", "2", "--hz", "10"]), "save=9 1 5 2, timeout=3");
    assert_eq!(conf.load(&["--requirepass", "--x y"]).unwrap().requirepass, b"--x y");
    assert_eq!(
        conf.load(&["--requirepass"]).err().unwrap(),
        "--requirepass: wrong number of arguments"
    );
}

#[test]
fn included_files_are_read_in_place_and_in_order() {
    let conf = Conf::new("hz 1\ntimeout 1\ninclude HOME/d/*.conf\ninclude HOME/none/*\ntimeout 4")
        .with("d/2.conf", "hz 3\ntimeout 3")
        .with("d/1.conf", "hz 2\r\ninclude HOME/inner\r\n")
        .with("d/.hidden.conf", "nonsense")
        .with("d/3.conf.bak", "nonsense")
        .with("inner", "maxclients 5");
    assert_eq!(changes(&conf.load(&[]).unwrap()), ["hz=3", "maxclients=5", "timeout=4"]);

    let relative = Conf::new("dir HOME/d\ninclude extra").with("d/extra", "hz 2");
    assert_eq!(relative.load(&[]).unwrap().hz, 2);

    assert!(Conf::new("include HOME/missing").refusal().contains("cannot read HOME/missing"));
    assert!(Conf::new("include HOME/redis.conf").refusal().ends_with("files include each other"));
    let inner = Conf::new("\ninclude HOME/inner").with("inner", "\n\nhz x").refusal();
    assert!(inner.contains("HOME/redis.conf:2: include: HOME/inner:3: hz: "), "{inner}");
}

#[test]
fn a_mistake_is_placed_and_no_value_is_shown() {
    for (line, reason) in [
        ("maxmemroy 1gb", "maxmemroy: unknown directive; the nearest is 'maxmemory'"),
        ("requirpass hunter2", "requirpass: unknown directive; the nearest is 'requirepass'"),
        ("requirepass=hunter2", "requirepass: only a plain space or a tab may come between"),
        ("requirepass\u{a0}hunter2", "requirepass: only a plain space or a tab may come between"),
        ("requirepass hunter2 # x", "requirepass: wrong number of arguments (a comment needs"),
        ("requirepass \"hunter2", "unbalanced quotes"),
        ("my-own-hunter2-password", "unknown directive"),
        ("maxmemory 1.5gb", "maxmemory: argument must be a memory value"),
        ("appendonly true", "appendonly: argument must be 'yes' or 'no'"),
        ("save 60", "save: Invalid save parameters"),
        ("dbfilename ../dump.rdb", "dbfilename: argument must be a file name, not a path"),
        ("rename-command hunter2", "rename-command: wrong number of arguments"),
        ("rename-command hunter2 x", "rename-command number 1: there is no such command"),
        ("user app on hunter2", "user app: Syntax error"),
        ("user app >hunter2 # x", "user app: Syntax error at '#' (a comment needs a line"),
        ("user app >hunter2 #note", "user app: Syntax error at '#' (a comment needs a line"),
        ("user app #abc123", "user app: The password hash must be"),
        ("\x1b[0mhz 10", "a directive must start with a letter, not the byte 0x1b"),
        ("!hunter2", "a directive must start with a letter"),
        ("activerehashing 1", "activerehashing: argument must be 'yes' or 'no'"),
    ] {
        let refusal = Conf::new(&format!("# first\n\n{line}\n")).refusal();
        assert!(refusal.contains(&format!("HOME/redis.conf:3: {reason}")), "{refusal}");
        assert!(!refusal.contains("hunter2"), "{refusal}");
    }
}

#[test]
fn a_bad_user_is_placed_among_several_sources() {
    let conf = Conf::new("user gone on\nuser ''\nuser a on\ninclude HOME/inner\nuser c on");
    let refusal = conf.with("inner", "\nuser b bad").refusal();
    assert!(refusal.ends_with("HOME/inner:2: user b: Syntax error"), "{refusal}");
    let log = Launcher::new(Program::Tessera).flags("--user b bad").try_start().err().unwrap();
    assert!(log.contains("--user b: Syntax error"), "{log}");
}

#[test]
fn utf_16_on_standard_input_gets_advice() {
    let conf = Conf::new("");
    let text: Vec<_> = "\u{feff}bad\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    fs::write(conf.path(), text).unwrap();
    let mut server = std::process::Command::new(Program::Tessera.locate().unwrap());
    let output = server.arg("-").stdin(fs::File::open(conf.path()).unwrap()).output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(said.contains("standard input holds NUL bytes, as UTF-16 does: save it"), "{said}");
}

#[test]
fn a_guard_that_cannot_be_honoured_is_refused() {
    let server = Server::start();
    for line in [
        "cluster-enabled yes",
        "loadmodule search.so",
        "tls-key-file-pass x",
        "aof-timestamp-enabled yes",
        "shutdown-on-sigterm nosave",
    ] {
        assert!(Conf::new(line).refusal().contains("not supported: "), "{line}");
        assert!(server.client().run(format!("CONFIG SET {line}")).is_error(), "{line}");
    }
    let harmless = Conf::new("cluster-enabled no\nrdma-port 0mb").load(&[]).unwrap();
    assert_eq!(harmless.without_effect(), [""; 0]);
}

#[test]
fn config_set_takes_a_foreign_directive_only_if_no_client_could_tell() {
    let server = Server::start();
    let mut c = server.client();
    c.check("CONFIG SET list-compress-depth 2 lazyfree-lazy-server-del YES io-threads 1", "+OK");
    c.check(
        "CONFIG GET list-compress-depth lazyfree-lazy-server-del",
        "['list-compress-depth', '2', 'lazyfree-lazy-server-del', 'yes']",
    );
    for refused in ["list-compress-depth x", "io-threads 4", "rdbchecksum no"] {
        assert!(c.run(format!("CONFIG SET {refused}")).is_error(), "{refused}");
    }
}

#[test]
fn config_get_gives_each_name_once_and_no_secret_line() {
    let server = Conf::new("rename-command KEYS hunter2").launcher().start();
    let mut c = server.client();
    c.check("CONFIG GET HZ hz h? nothing", "['HZ', '10']");
    c.check("CONFIG GET SLAVE-PRIO*", "['slave-priority', '100']");
    c.check("CONFIG GET rename-command user", "[]");
    assert!(!c.run("CONFIG GET *").to_string().contains("hunter2"));
}

#[test]
fn where_files_go_cannot_change_unless_enabled() {
    let server = Server::start();
    for change in ["dir .", "dbfilename x.rdb"] {
        let reply = server.client().run(format!("CONFIG SET {change}"));
        assert!(reply.text().ends_with("can't set protected config"), "{reply}");
    }
    assert!(server.client().run("CONFIG SET logfile x").text().ends_with("immutable config"));

    let server = Server::with("--enable-protected-configs local");
    let (mut c, inner) = (server.client(), server.dir().canonicalize().unwrap().join("inner"));
    assert!(c.run("CONFIG SET hz 5 dir inner").is_error());
    c.check("CONFIG GET hz", "['hz', '10']");
    fs::create_dir(&inner).unwrap();
    c.ok("CONFIG SET dir inner");
    assert_eq!(c.run("CONFIG GET dir")[1].text(), inner.to_str().unwrap());
}

#[test]
fn rewrite_changes_only_what_differs() {
    let kept = "# ours\r\nMAXMEMORY\t1GB\r\nactiverehashing yes\r\n";
    let conf = Conf::new(&format!("hz 1\r\n{kept}save 9 1\r\nhz 2\r\nsave 8 1\r\n# end"));
    let mut config = conf.load(&["--hz", "3", "--timeout", "4", "--save", ""]).unwrap();
    config::rewrite(&conf.path(), &config).unwrap();
    let once = format!("{kept}hz 3\r\nsave \"\"\r\n# end\r\n# Generated by CONFIG REWRITE\r\n");
    assert_eq!(conf.text(), format!("{once}timeout 4\r\n"));
    config.maxclients = 5;
    config::rewrite(&conf.path(), &config).unwrap();
    assert_eq!(conf.text(), format!("{once}timeout 4\r\nmaxclients 5\r\n"));
}

#[test]
fn rewrite_overrides_an_included_file_and_leaves_it_alone() {
    let included = "hz 2\nsave 9 1\nreplicaof 127.0.0.1 1";
    let conf = Conf::new("hz 1\ninclude HOME/inner\n").with("inner", included);
    let flags = ["--hz", "3", "--save", "", "--save", "5 2", "--replicaof", "no", "one"];
    config::rewrite(&conf.path(), &conf.load(&flags).unwrap()).unwrap();
    assert_eq!(changes(&conf.load(&[]).unwrap()), ["hz=3", "save=5 2"]);
    assert_eq!(fs::read_to_string(conf.0.path().join("inner")).unwrap(), included);
}

#[test]
fn any_bytes_survive_a_rewrite_and_a_restart() {
    let conf = Conf::new("");
    let mut server = conf.launcher().start();
    let values: [&[u8]; 6] = [
        &(0..=255).collect::<Vec<u8>>(),
        b"x\nrequirepass injected",
        br"#\x41\",
        b" it's \"so\" ",
        "\u{feff}é".as_bytes(),
        b"",
    ];
    for value in values {
        let mut c = server.client();
        c.ok(cmd!["CONFIG", "SET", "masterauth", value, "repl-diskless-load", value]);
        c.check("CONFIG REWRITE", "+OK");
        server.restart();
        let read = server.client().run("CONFIG GET masterauth repl-diskless-load");
        assert_eq!([read[1].bytes(), read[3].bytes()], [value; 2]);
    }
}

#[test]
fn rewrite_keeps_a_link_and_a_mode_and_spares_a_file_it_cannot_read() {
    let conf = Conf::new("").with("real", "hz 2\n");
    let real = conf.0.path().join("real");
    fs::set_permissions(&real, Permissions::from_mode(0o640)).unwrap();
    fs::remove_file(conf.path()).unwrap();
    symlink(&real, conf.path()).unwrap();
    let server = conf.launcher().start();
    let mut c = server.client();
    c.ok("CONFIG SET hz 3");
    c.ok("CONFIG REWRITE");
    assert!(conf.path().is_symlink() && conf.text().starts_with("hz 3\n"));
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);

    fs::write(&real, "half an edit").unwrap();
    assert!(c.run("CONFIG REWRITE").text().contains("redis.conf:1: half: unknown"));
    assert_eq!(conf.text(), "half an edit");
    let without = Server::start().client().run("CONFIG REWRITE");
    assert_eq!(without.text(), "ERR The server is running without a config file");
}

#[test]
fn a_renamed_command_answers_only_to_its_new_name() {
    let conf = Conf::new(
        "rename-command FLUSHALL \"\"\nrename-command config Hunter2\nrename-command CLUSTER ''\n\
         rename-command GET a\nrename-command SET get\nrename-command a set\n",
    );
    let mut server = conf.launcher().start();
    let mut c = server.client();
    for gone in ["FLUSHALL", "CONFIG GET hz", "a k"] {
        assert!(c.run(gone).text().starts_with("ERR unknown command"), "{gone}");
    }
    c.check("GET k v", "+OK");
    c.check("SET k", "'v'");
    c.check("COMMAND LIST FILTERBY PATTERN flush*", "['flushdb']");
    assert!(c.run("HUNTER2 HELP")[0].text().starts_with("CONFIG <subcommand>"));
    c.ok("hunter2 SET slowlog-log-slower-than 0");
    assert_eq!(c.run("SLOWLOG GET 1")[0][3][0].text(), "config");
    c.ok("hunter2 REWRITE");
    server.restart();
    assert!(server.client().run("FLUSHALL").is_error());
}

#[test]
fn the_log_loads_whatever_is_renamed() {
    let mut server = Server::with("--appendonly yes --rename-command SET put");
    let mut c = server.client();
    c.pipeline(["PUT a 1", "PUT b 2", "DEL b"]);
    c.check("EVAL 'return redis.call(\"PUT\", \"c\", 3)' 0", "+OK");
    assert!(c.run("EVAL 'return redis.call(\"SET\", \"c\", 4)' 0").is_error());
    server
        .restart_with("--appendonly yes --rename-command SET '' --rename-command DEL ''")
        .unwrap();
    server.client().check("MGET a b c", "['1', nil, '3']");
}

#[test]
fn a_renaming_that_cannot_be_done_stops_the_start() {
    for (line, reason) in
        [("FLUSHAL ''", "there is no such command"), ("DEL get", "is already a command's")]
    {
        let refusal =
            Conf::new(&format!("rename-command KEYS ''\nrename-command {line}")).refusal();
        assert!(
            refusal.contains("rename-command number 2") && refusal.ends_with(reason),
            "{refusal}"
        );
    }
}

#[test]
fn a_command_that_only_redis_has_may_be_taken_away() {
    let conf = "rename-command XDELEX ''\nrename-command JSON.DEL ''\nrename-command HOTKEYS ''";
    Conf::new(conf).launcher().start().client().check("PING", "+PONG");
}
