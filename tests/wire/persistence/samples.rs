//! Directories that Redis and the first release of Tessera wrote.

use super::*;
use crate::support::{Launcher, Program, copy_dir};

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples").join(name)
}

fn start_on(sample_name: &str, place: &str, flags: &str) -> Server {
    let launcher = Launcher::new(Program::Tessera).flags(flags);
    copy_dir(&sample(sample_name), &launcher.dir().join(place));
    launcher.start()
}

/// Each line is a command, ` => ` and its reply as text.
fn check_all(server: &Server, lines: &str) {
    let mut client = server.client();
    for (command, expected) in lines.lines().filter_map(|line| line.split_once(" => ")) {
        assert_eq!(client.ok(command).to_string().trim_matches('\''), expected, "{command}");
    }
}

#[test]
fn a_log_of_redis_8_is_replayed_and_carried_on() {
    let mut server = start_on("redis-8.8.0-appendonlydir", "appendonlydir", LOGGING);
    check_all(
        &server,
        "GET incr:float => 1.25
        HGET hash:small score => 0.5
        HPEXPIRETIME hash:small FIELDS 1 token => [3799087048885]
        PEXPIRETIME incr:m2 => 3799087048885
        XLEN stream:orders => 150
        EXISTS incr:gone str:int8 => 0
        INCR incr:script => 3",
    );
    assert_survives_kill(&mut server);
}

#[test]
fn a_dump_with_a_value_that_cannot_be_held_stops_the_start() {
    let mut server = Server::start();
    fs::copy(sample("redis-8.8.0-extras.rdb"), dump(&server)).unwrap();
    assert_refuses(&mut server, LOGGING, &["dump.rdb", "in key '", "cannot hold"]);
}

/// Never write `tessera-0.1.0` anew: every later release must open it as it is.
#[test]
fn the_files_of_the_first_release_open() {
    let from_both = "GET text => plain
        PEXPIRETIME text => 4200000000000
        BITCOUNT thin => 2
        STRLEN thin => 125001
        PFCOUNT visitors => 3
        GEOHASH places Palermo => ['sqc8b49rny0']
        LRANGE list 0 -1 => ['a', '2']
        SISMEMBER set b => 1
        HPEXPIRETIME hash FIELDS 2 kept timed => [-1, 4200000000000]
        XACK stream group 1-1 => 1
        BF.MEXISTS filter seen unseen => [1, 0]
        SELECT 3 => +OK";
    let server = start_on("tessera-0.1.0", "", LOGGING);
    assert!(!server.log().contains("comparing"));
    check_all(&server, &format!("{from_both}\nGET count => 3"));

    let mut server = Server::start();
    fs::copy(sample("tessera-0.1.0/dump.rdb"), dump(&server)).unwrap();
    server.restart();
    check_all(&server, &format!("{from_both}\nGET count => 1"));
}
