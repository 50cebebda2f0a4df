//! Full and partial syncs.

use super::{assert_same, distant_replica_of, fill, replica_of};
use crate::support::{Authority, Relay, Server, cmd, following, wait_until};

#[test]
fn writes_go_on_during_a_full_sync_and_old_data_is_served_until_it_is_whole() {
    let (primary, replica) = (Server::start(), Server::start());
    fill(&primary, 3000, 8000);
    let (mut writer, mut reader) = (primary.client(), replica.client());
    reader.ok("SET old 1");
    let relay = Relay::to(primary.port());
    let start_and_stall = || {
        let before = relay.passed();
        relay.stall_after(100_000);
        replica.follow(relay.port());
        wait_until("the snapshot stalls", || relay.passed() == before + 100_000);
        replica.wait_for_info("master_sync_in_progress", "1");
    };
    start_and_stall();
    reader.check("MGET old key:1", "['1', nil]");
    relay.cut();
    replica.wait_for_info("master_sync_in_progress", "0");
    reader.check("DBSIZE", "1");

    reader.ok("REPLICAOF NO ONE");
    relay.open(primary.port());
    start_and_stall();
    writer.pipeline((0..3000).step_by(7).map(|n| cmd!["APPEND", format!("key:{n}"), "more"]));
    writer.pipeline(["DEL key:1", "SWAPDB 0 3", "SELECT 3", "INCR new"]);
    reader.check("GET old", "'1'");
    relay.open(primary.port());
    assert_same(&replica, &primary);
    reader.check("GET old", "nil");
}

#[test]
fn replicas_that_come_together_or_during_a_save_all_get_the_data() {
    let primary = Server::start();
    fill(&primary, 2000, 1000);
    let replicas = [(); 3].map(|()| Server::start());
    primary.client().ok("BGSAVE");
    for replica in &replicas {
        replica.follow(primary.port());
        primary.client().ok("INCR n");
    }
    replicas.iter().for_each(|replica| assert_same(replica, &primary));
}

#[test]
fn a_cut_link_resumes_while_the_backlog_reaches() {
    let primary = Server::with("--repl-backlog-size 100kb");
    let (replica, relay) = distant_replica_of(&primary, "");
    let mut client = primary.client();
    client.pipeline(["SELECT 5", "INCR n"]);
    replica.catch_up_with(&primary);
    // The cut falls inside the transaction, of which nothing may show or count.
    let before = relay.passed();
    relay.stall_after(50);
    client.pipeline(["MULTI", "INCR n", "INCR n", "INCR n", "EXEC"]);
    wait_until("the stream stalls", || relay.passed() == before + 50);
    relay.cut();
    replica.wait_for_info("master_link_status", "down");
    assert_eq!(replica.client().pipeline(["SELECT 5", "GET n"])[1], "'1'");
    relay.open(primary.port());
    assert_same(&replica, &primary);
    assert_eq!(primary.syncs(), [1, 1]);

    relay.cut();
    primary.wait_for_info("connected_slaves", "0");
    fill(&primary, 200, 1000);
    relay.open(primary.port());
    assert_same(&replica, &primary);
    assert_eq!(primary.syncs(), [2, 1]);
}

#[test]
fn a_chain_shares_one_stream_and_survives_a_promotion() {
    let top = Server::start();
    let middle = replica_of(&top, "");
    let mut client = top.client();
    client.pipeline(["SELECT 7", "SET a 1"]);
    middle.catch_up_with(&top);
    // No SELECT follows, so the database has to come with the snapshot.
    let bottom = replica_of(&middle, "");
    client.ok("SET b 2");
    assert_same(&bottom, &top);

    middle.client().ok("REPLICAOF NO ONE");
    middle.client().ok("SET c 3");
    top.follow(middle.port());
    [&top, &bottom].into_iter().for_each(|server| assert_same(server, &middle));
    assert_eq!(middle.syncs(), [1, 2]);
}

#[test]
fn a_primary_that_wrote_past_the_promotion_gets_a_full_sync() {
    let old = Server::start();
    let new = replica_of(&old, "");
    new.client().ok("REPLICAOF NO ONE");
    new.client().ok("SET written-on-the-new-primary 1");
    let demotion = format!("REPLICAOF 127.0.0.1 {}", new.port());
    old.client().pipeline(["MULTI", &demotion, "SET lost 1", "EXEC"]);
    assert_same(&old, &new);
    assert_eq!(new.syncs(), [1, 0]);
}

#[test]
fn clean_restarts_resume_from_a_log_or_a_snapshot() {
    for storage in ["--appendonly yes", "--save 3600 1"] {
        let mut primary = Server::with(storage);
        primary.client().ok("SET first 1");
        let (mut replica, relay) = distant_replica_of(&primary, storage);
        let mut client = primary.client();
        client.pipeline(["SELECT 2", "INCR n"]);
        replica.catch_up_with(&primary);
        replica.signal("TERM");
        replica.wait_for_exit();
        client.ok("INCR n");
        replica.restart();
        assert_same(&replica, &primary);
        assert_eq!(primary.syncs(), [1, 1], "{storage}");

        relay.cut();
        primary.signal("TERM");
        primary.wait_for_exit();
        primary.restart();
        primary.client().ok("INCR n");
        relay.open(primary.port());
        assert_same(&replica, &primary);
        assert_eq!(primary.syncs(), [0, 1], "{storage}");
    }
}

#[test]
fn killed_servers_come_back_with_their_data() {
    let mut primary = Server::with("--appendonly yes");
    fill(&primary, 100, 10);
    let (mut replica, relay) = distant_replica_of(&primary, "--appendonly yes");
    primary.client().ok("INCR n");
    relay.cut();
    primary.restart();
    relay.open(primary.port());
    primary.client().ok("INCR n");
    assert_same(&replica, &primary);
    replica.client().check("DBSIZE", "101");

    primary.client().check("WAITAOF 0 1 0", "[1, 1]");
    relay.cut();
    replica.restart();
    assert_eq!(
        replica.client().ok("DEBUG DIGEST").text(),
        primary.client().ok("DEBUG DIGEST").text()
    );
}

#[test]
fn a_slow_replica_is_cut_off_and_costs_no_keys() {
    let primary = Server::with(
        "--client-output-buffer-limit 'replica 16mb 0 0' --repl-backlog-size 1mb \
         --maxmemory 12mb --maxmemory-policy allkeys-random",
    );
    let (replica, relay) = distant_replica_of(&primary, "");
    relay.stall_after(0);
    wait_until("the replica is cut off", || {
        fill(&primary, 10, 100_000);
        primary.link_info("connected_slaves") == "0"
    });
    assert_eq!(primary.link_info("client_output_buffer_limit_disconnections"), "1");
    assert_eq!(primary.link_info("evicted_keys"), "0");
    assert!(primary.link_info("repl_backlog_histlen").parse::<usize>().unwrap() < 2 << 20);
    relay.open(primary.port());
    assert_same(&replica, &primary);
}

#[test]
fn an_output_limit_below_the_backlog_does_not_prevent_resuming() {
    let primary = Server::with("--client-output-buffer-limit 'replica 100kb 0 0'");
    let (replica, relay) = distant_replica_of(&primary, "");
    relay.cut();
    fill(&primary, 20, 100_000);
    relay.open(primary.port());
    assert_same(&replica, &primary);
    assert_eq!(primary.syncs(), [1, 1]);
}

#[test]
fn a_replica_whose_disk_fails_waits_and_then_resumes() {
    let primary = Server::start();
    let replica = replica_of(&primary, "--appendonly yes");
    let mut client = primary.client();
    client.check("WAITAOF 0 1 0", "[0, 1]");
    replica.client().ok("DEBUG FAIL-DISK WRITE");
    wait_until("it gives up the link", || {
        client.ok("INCR n");
        replica.link_info("master_link_error").contains("MISCONF")
    });
    replica.client().ok("DEBUG FAIL-DISK NONE");
    assert_same(&replica, &primary);
    assert_eq!(primary.syncs()[0], 1);
}

#[test]
fn functions_come_with_the_snapshot_and_the_stream_and_outlast_a_busy_script() {
    let library = |name| {
        let source = format!(
            "#!lua name={name}\nredis.register_function{{function_name='{name}', \
             callback=function() return 7 end, flags={{'no-writes'}}}}"
        );
        cmd!["FUNCTION", "LOAD", source]
    };
    let primary = Server::start();
    primary.client().ok(library("early"));
    let replica = replica_of(&primary, "--busy-reply-threshold 1");
    let (mut client, mut spinner) = (replica.client(), replica.client());
    spinner.send(cmd!["EVAL", "while true do end", 0]);
    wait_until("it is busy", || client.run("PING").is_error());
    assert_eq!(primary.client().pipeline([library("late"), "WAIT 1 50".into()])[1], "0");
    client.ok("SCRIPT KILL");
    assert!(spinner.read().is_error());
    replica.catch_up_with(&primary);
    assert_eq!(client.pipeline(["FCALL early 0", "FCALL late 0"]), ["7", "7"]);
    assert_eq!(primary.syncs(), [1, 0]);
}

#[test]
fn a_silent_link_is_dropped_at_both_ends() {
    let primary = Server::start();
    let (replica, relay) = distant_replica_of(&primary, "");
    relay.stall_after(0);
    replica.client().advance_clock(62_000);
    replica.wait_for_info("master_link_status", "down");
    relay.open(primary.port());
    replica.catch_up_with(&primary);
    replica.signal("STOP");
    wait_until("the primary gives up", || {
        primary.client().advance_clock(62_000);
        primary.link_info("connected_slaves") == "0"
    });
}

#[test]
fn a_thin_bitmap_travels_as_its_bits() {
    let primary = Server::start();
    let mut client = primary.client();
    client.ok("SELECT 4");
    client.pipeline(
        (0..1000u64).map(|n| cmd!["SETBIT", format!("bits:{}", n % 5), n * 4_000_003, 1]),
    );
    client.ok("EXPIRE bits:0 100000");
    let (replica, relay) = distant_replica_of(&primary, "");
    assert_same(&replica, &primary);
    assert!(relay.passed() < 60_000, "{} bytes", relay.passed());
}

#[test]
fn a_link_logs_in_over_tls() {
    let authority = Authority::new();
    let [(port, tls), (replica_port, replica_tls)] = [(); 2].map(|()| authority.flags());
    let primary = Server::with(&tls);
    fill(&primary, 300, 1000);
    let mut client = primary.client();
    client.ok("ACL SETUSER copier on >secret +psync +replconf +ping");
    let login = "--tls-replication yes --masteruser copier --masterauth wrong";
    let replica = Server::with(&format!("{} {replica_tls} {login}", following(port)));
    wait_until("it is refused", || replica.link_info("master_link_error").contains("WRONGPASS"));
    let mut own_client = replica.client();
    own_client.ok("ACL SETUSER default -@write");
    own_client.ok("CONFIG SET masterauth secret");
    replica.catch_up_with(&primary);
    client.ok("SET later 1");
    assert_same(&replica, &primary);
    assert!(primary.link_info("slave0").contains(&format!("port={replica_port},")));
}

#[test]
fn a_replica_promoted_just_after_a_full_sync_keeps_everything_through_a_kill() {
    let primary = Server::start();
    fill(&primary, 100, 10);
    let mut replica = Server::with("--appendonly yes");
    replica.client().ok("DEBUG SNAPSHOT-STEPS 0");
    replica.follow(primary.port());
    replica.catch_up_with(&primary);
    replica.client().pipeline(["MULTI", "REPLICAOF NO ONE", "EXEC", "INCR n", "INCR n"]);
    replica.restart();
    assert_eq!(replica.client().pipeline(["DBSIZE", "GET n"]), ["101", "'2'"]);
}

#[test]
fn replicas_follow_a_primary_that_goes_back_to_an_old_log() {
    let primary = Server::with("--appendonly yes");
    let replica = replica_of(&primary, "");
    primary.client().pipeline(["INCR n", "CONFIG SET appendonly no", "INCR n", "DEBUG LOADAOF"]);
    assert_same(&replica, &primary);
    replica.client().check("GET n", "'1'");
}

#[test]
fn a_replica_with_lower_limits_takes_what_its_primary_took() {
    let primary = Server::start();
    let mut c = primary.client();
    c.ok("SETBIT before 80000000 1");
    let replica = replica_of(&primary, "--proto-max-bulk-len 1mb --client-query-buffer-limit 1mb");
    c.pipeline(["SETBIT after 80000000 1", "SETRANGE r 3000000 x", "APPEND r y"]);
    let part = vec![b'v'; 1_100_000];
    let push = || cmd!["RPUSH", "list", &part, &part, &part];
    c.pipeline([cmd!["MULTI"], push(), push(), cmd!["EXEC"]]);
    assert_same(&replica, &primary);
    assert_eq!(primary.syncs(), [1, 0]);
}

#[test]
fn a_paused_replica_leaves_the_excess_with_its_primary() {
    let primary = Server::start();
    let replica = replica_of(&primary, "--client-query-buffer-limit 1mb");
    let mut watcher = replica.client();
    watcher.ok("CLIENT PAUSE 1000000 WRITE");
    let value = vec![b'v'; 100_000];
    primary.client().pipeline((0..100).map(|key| cmd!["SET", key, &value]));
    let mut waiting = || -> usize {
        let link = watcher.ok("CLIENT LIST TYPE MASTER").to_string();
        link.split(' ').find_map(|field| field.strip_prefix("qbuf=")).unwrap().parse().unwrap()
    };
    wait_until("the limit is reached", || waiting() > 1 << 20);
    assert!((0..100).all(|_| waiting() < 3 << 20));
    watcher.ok("CLIENT UNPAUSE");
    assert_same(&replica, &primary);
    assert_eq!(primary.syncs(), [1, 0]);
}
