//! Values carried both ways between Tessera and the other servers.

use std::fs;

use crate::random::{self, specimens};
use crate::support::{LARGE_ENCODINGS, Launcher, Program, Server, cmd};

fn start(program: Program, flags: &str) -> Server {
    Launcher::new(program).flags(flags).start()
}

fn migrate_all(from: &Server, to: &Server) {
    let mut client = from.client();
    let keys = specimens::keys(&mut client);
    client.check(cmd!["MIGRATE", "127.0.0.1", to.port(), "", 0, 30_000, "KEYS", keys], "+OK");
    client.check("DBSIZE", "0");
}

fn exchange_every_type(peer: Program) {
    for flags in ["", LARGE_ENCODINGS] {
        let (original, theirs) = (start(peer, flags), start(peer, flags));
        let (ours, returned) = (Server::with(flags), Server::with(flags));
        specimens::run(&original, specimens::commands());
        // Valkey refuses the version that field deadlines need.
        if peer == Program::Redis {
            specimens::run(&original, specimens::field_deadlines());
        }
        specimens::copy(&original, &ours);
        specimens::copy(&ours, &theirs);
        migrate_all(&theirs, &returned);
        specimens::assert_equal(&returned, &original);
        migrate_all(&ours, &theirs);
        specimens::assert_equal(&theirs, &original);

        let groups = |server: &Server| {
            server.client().ok("XINFO STREAM stream FULL COUNT 0").field("groups").clone()
        };
        assert_eq!(groups(&theirs), groups(&original));
    }
}

#[test]
#[ignore = "needs Redis"]
fn every_type_goes_to_redis_and_back() {
    exchange_every_type(Program::Redis);
}

#[test]
#[ignore = "needs Valkey"]
fn every_type_goes_to_valkey_and_back() {
    exchange_every_type(Program::Valkey);
}

#[test]
#[ignore = "needs Redis"]
fn random_data_goes_to_redis_and_comes_from_it() {
    for flags in ["", LARGE_ENCODINGS] {
        let (ours, theirs) = (Server::with(flags), start(Program::Redis, flags));
        specimens::copy_random_data(random::REDIS_FAMILIES, 12, &ours, &theirs);
        specimens::copy_random_data(random::REDIS_FAMILIES, 12, &theirs, &ours);
    }
}

#[test]
#[ignore = "needs Valkey"]
fn field_deadlines_come_from_valkey_and_stay_when_it_refuses_them() {
    let (ours, theirs) = (Server::start(), start(Program::Valkey, ""));
    specimens::run(&theirs, specimens::field_deadlines());
    specimens::copy(&theirs, &ours);
    ours.client().check(
        cmd!["MIGRATE", "127.0.0.1", theirs.port(), "timed:small", 0, 30_000, "REPLACE"],
        "-ERR Target instance replied with error: ERR DUMP payload version or checksum are wrong",
    );
    specimens::assert_equal(&ours, &theirs);
}

#[test]
#[ignore = "needs Redis and Valkey"]
fn a_bloom_filter_is_refused_by_the_others_and_stays() {
    let ours = Server::start();
    let mut client = ours.client();
    client.ok("BF.ADD filter a");
    for peer in [Program::Redis, Program::Valkey] {
        let theirs = start(peer, "");
        client.check(
            cmd!["MIGRATE", "127.0.0.1", theirs.port(), "filter", 0, 30_000],
            "-ERR Target instance replied with error: ERR Bad data format",
        );
        client.check("BF.EXISTS filter a", "1");
    }
}

#[test]
#[ignore = "needs Redis"]
fn a_module_value_is_refused_by_the_name_of_its_type() {
    let (ours, theirs) = (Server::start(), start(Program::Redis, ""));
    let mut client = theirs.client();
    client.ok("VADD vectors VALUES 2 1 0 a");
    ours.client().check(
        cmd!["RESTORE", "vectors", 0, client.ok("DUMP vectors").bytes()],
        "-ERR Bad data format: this server cannot hold a value of the module type vectorset",
    );
}

#[test]
#[ignore = "needs Redis and Valkey"]
fn each_sample_reads_as_it_does_on_the_server_that_can_load_it() {
    for (name, _) in specimens::SAMPLES {
        let peer = if name.starts_with("valkey") { Program::Valkey } else { Program::Redis };
        let launcher = Launcher::new(peer);
        fs::write(launcher.dir().join("dump.rdb"), specimens::sample(name)).unwrap();
        specimens::assert_equal(&specimens::holding_sample(name), &launcher.start());
    }
}
