//! Redis's own tools for failover, sharding and backup, unmodified.

use std::path::{Path, PathBuf};
use std::process::{self, Child, Stdio};
use std::{env, fs};

use super::assert_same;
use crate::support::{Client, Launcher, Program, Server, cmd, following, free_port, wait_until};

/// A program that listens on a port. It is killed when dropped.
struct Tool(Child, u16);

impl Tool {
    fn start(command: &mut process::Command, port: u16) -> Tool {
        let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let tool = Tool(child.unwrap_or_else(|error| panic!("{command:?}: {error}")), port);
        wait_until("the tool listens", || Client::connect(port).is_ok());
        tool
    }

    fn client(&self) -> Client {
        Client::connect(self.1).unwrap()
    }
}

impl Drop for Tool {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

fn beside_redis(name: &str) -> PathBuf {
    Program::Redis.locate().unwrap().with_file_name(name)
}

fn sentinel(dir: &Path, primary: &Server) -> Tool {
    let (port, watched) = (free_port(), primary.port());
    let path = dir.join(format!("sentinel-{port}.conf"));
    let settings = format!(
        "port {port}\nbind 127.0.0.1\nsentinel monitor main 127.0.0.1 {watched} 2\n\
         sentinel down-after-milliseconds main 1500\nsentinel failover-timeout main 4000\n"
    );
    fs::write(&path, settings).unwrap();
    Tool::start(process::Command::new(beside_redis("redis-sentinel")).arg(path), port)
}

#[test]
#[ignore = "needs Redis"]
fn sentinel_promotes_a_replica_and_the_old_primary_rejoins() {
    let dir = tempfile::tempdir().unwrap();
    let start = |name: &str, flags: &str| {
        let path = dir.path().join(name);
        fs::write(&path, "appendonly yes\n").unwrap();
        Server::with(&format!("{path:?} --appendonly yes {flags}"))
    };
    let mut old = start("old.conf", "");
    let new = start("new.conf", &format!("{} --replica-priority 1", following(old.port())));
    let other = start("other.conf", &following(old.port()));
    assert_eq!(old.client().pipeline(["SETBIT seen 7 1", "WAIT 2 0"]), ["0", "2"]);
    let sentinels = [(); 3].map(|()| sentinel(dir.path(), &old));
    let all_see = |what: &str, field: &str, value: &str| {
        let sees =
            |tool: &Tool| tool.client().ok("SENTINEL MASTER main").field(field).text() == value;
        wait_until(what, || sentinels.iter().all(sees));
    };
    all_see("they find each other", "num-other-sentinels", "2");
    all_see("they find the replicas", "num-slaves", "2");

    old.kill();
    all_see("they promote the preferred replica", "port", &new.port().to_string());
    new.client().check("SETBIT seen 7 0", "1");
    assert_same(&other, &new);
    assert_eq!(new.syncs()[0], 0);
    let saved = |name| fs::read_to_string(dir.path().join(name)).unwrap();
    assert!(!saved("new.conf").contains("replicaof"));
    assert!(saved("other.conf").contains(&format!("replicaof 127.0.0.1 {}", new.port())));

    old.restart_in_place();
    assert_same(&old, &new);
}

#[test]
#[ignore = "needs nutcracker"]
fn twemproxy_shards_bitmaps_sketches_and_places() {
    let (shards, dir, port) =
        ([Server::start(), Server::start()], tempfile::tempdir().unwrap(), free_port());
    let [first, second] = shards.each_ref().map(Server::port);
    let settings = format!(
        "pool:\n  listen: 127.0.0.1:{port}\n  redis: true\n  hash: murmur\n  hash_tag: \"{{}}\"\n  \
         servers:\n    - 127.0.0.1:{first}:1 one\n    - 127.0.0.1:{second}:1 two\n"
    );
    let path = dir.path().join("nutcracker.yml");
    fs::write(&path, settings).unwrap();
    let mut command =
        process::Command::new(env::var_os("NUTCRACKER").unwrap_or("nutcracker".into()));
    command.arg("-c").arg(path).args(["-a", "127.0.0.1", "-s", &free_port().to_string()]);
    command.arg("-o").arg(dir.path().join("log")).arg("-p").arg(dir.path().join("pid"));
    let proxy = Tool::start(&mut command, port);
    let mut client = proxy.client();
    for city in 0..20 {
        for (command, expected) in [
            ("SETBIT #:mon 4000000 1", "0"),
            ("BITFIELD #:mon INCRBY u8 0 3", "[3]"),
            ("BITCOUNT #:mon", "3"),
            // The proxy has no BITOP of its own.
            (
                r#"EVAL "return redis.call('BITOP', 'OR', unpack(KEYS))" 3 #:both #:mon #:tue"#,
                "500001",
            ),
            ("DEL #:both", "1"),
            ("BITPOS #:mon 1", "6"),
            ("PFADD #:a x y", "1"),
            ("PFADD #:b y z", "1"),
            ("PFMERGE #:both #:a #:b", "+OK"),
            ("PFCOUNT #:both", "3"),
            ("GEOADD #:cars 13.36 38.11 near 15.08 37.50 far", "2"),
            ("GEOSEARCH #:cars FROMLONLAT 13 38 BYRADIUS 50 km", "['near']"),
        ] {
            client.check(command.replace('#', &format!("{{city{city}}}")), expected);
        }
    }
    let sizes = shards.each_ref().map(|shard| shard.client().ok("DBSIZE").int());
    assert!(sizes[0] > 0 && sizes[1] > 0 && sizes[0] + sizes[1] == 100, "{sizes:?}");
}

#[test]
#[ignore = "needs Redis"]
fn redis_cli_fetches_a_snapshot_that_redis_loads() {
    let (server, redis) = (Server::start(), Launcher::new(Program::Redis));
    server.client().pipeline((0..1000).map(|n| cmd!["SETBIT", n % 7, n * 1000, 1]));
    let output = process::Command::new(beside_redis("redis-cli"))
        .args(["-h", "127.0.0.1", "-p", &server.port().to_string(), "--rdb"])
        .arg(redis.dir().join("dump.rdb"))
        .output();
    assert!(output.unwrap().status.success());
    assert!(crate::random::compare::datasets([&server, &redis.start()]).is_ok());
}
