//! Tessera as the primary and as the replica of Redis and of Valkey.

use super::{Workload, assert_same, start};
use crate::random::REDIS_FAMILIES;
use crate::support::{Program, Relay, Server, cmd, following, wait_until};

/// A replica of the primary's own kind, which ours must equal. It is fairer than the primary,
/// since Redis does not pass on all that it does: a consumer that claims nothing, for one.
fn witness_of(primary: &Server, program: Program) -> Server {
    let witness = start(program, &following(primary.port()));
    witness.catch_up_with(primary);
    witness
}

/// Follows through a full sync and a cut link, and then changes places.
fn change_places(first: Program, second: Program) {
    let mut workload = Workload::new(REDIS_FAMILIES);
    workload.suits_valkey = [first, second].contains(&Program::Valkey);
    let (old, new) = (start(first, ""), start(second, ""));
    let mut client = old.client();
    workload.run(&mut client, 2000);
    if second == Program::Valkey {
        // Valkey has no RDB form for field deadlines in common with Redis.
        remove_field_deadlines(&old);
    }
    let (witness, relay) = (witness_of(&old, first), Relay::to(old.port()));
    new.follow(relay.port());
    new.catch_up_with(&old);
    for round in 0..20 {
        if round == 10 {
            relay.cut();
        }
        workload.run(&mut client, 300);
        relay.open(old.port());
        witness.catch_up_with(&old);
        assert_same(&new, &witness);
    }
    assert_eq!(old.syncs(), [2, 1]);
    client.check("WAIT 2 0", "2");

    client.ok(cmd!["FAILOVER", "TO", "127.0.0.1", new.port()]);
    old.catch_up_with(&new);
    new.client().ok("SET after 1");
    old.catch_up_with(&new);
    old.client().check("GET after", "'1'");
    assert_eq!(new.syncs(), [0, 1]);
    assert!(matches!(&new.link_info("unexpected_error_replies")[..], "" | "0"), "{}", new.log());
}

fn remove_field_deadlines(server: &Server) {
    let script = "for db = 0, 1 do redis.call('SELECT', db) for _, key in ipairs(redis.call('KEYS', '*')) do \
        if redis.call('TYPE', key).ok == 'hash' then for _, field in ipairs(redis.call('HKEYS', key)) do \
        redis.call('HPERSIST', key, 'FIELDS', 1, field) end end end end";
    server.client().ok(cmd!["EVAL", script, 0]);
}

#[test]
#[ignore = "needs Redis"]
fn redis_is_followed() {
    change_places(Program::Redis, Program::Tessera);
}

#[test]
#[ignore = "needs Redis"]
fn redis_follows() {
    change_places(Program::Tessera, Program::Redis);
}

#[test]
#[ignore = "needs Valkey"]
fn valkey_is_followed() {
    change_places(Program::Valkey, Program::Tessera);
}

#[test]
#[ignore = "needs Valkey"]
fn valkey_follows() {
    change_places(Program::Tessera, Program::Valkey);
}

#[test]
#[ignore = "needs Redis"]
fn a_chain_passes_through_tessera_unchanged() {
    let mut workload = Workload::new(REDIS_FAMILIES);
    let top = start(Program::Redis, "--repl-diskless-sync no");
    let mut client = top.client();
    workload.run(&mut client, 1000);
    client.pipeline(["SELECT 0", "SET saturated x"]);
    let middle = start(Program::Tessera, &following(top.port()));
    middle.catch_up_with(&top);
    let bottom = start(Program::Redis, &following(middle.port()));
    bottom.catch_up_with(&top);
    let witness = witness_of(&top, Program::Redis);
    workload.run(&mut client, 1000);
    client.ok("BITFIELD saturated OVERFLOW SAT SET u8 0 -1 SET i8 8 -9223372036854775808");
    witness.catch_up_with(&top);
    [&middle, &bottom].into_iter().for_each(|server| assert_same(server, &witness));
}

#[test]
#[ignore = "needs Redis"]
fn redis_stores_what_our_geo_search_found() {
    let primary = start(Program::Tessera, "");
    let replica = witness_of(&primary, Program::Redis);
    let mut client = primary.client();
    client.pipeline((0..50).map(|n| cmd!["GEOADD", "tied", 0.1, 0.1, format!("m{n}")]));
    client.ok("GEOSEARCHSTORE nearest tied FROMLONLAT 0 0 BYRADIUS 60 km COUNT 5");
    client.ok("GEOADD arctic 0.01 79.5 m");
    client.check("GEORADIUS arctic -0.01 79.5 1200 km STORE polar", "1");
    assert_same(&replica, &primary);
}

#[test]
#[ignore = "needs Redis"]
fn we_store_what_the_geo_search_of_redis_found_or_stop() {
    let primary = start(Program::Redis, "");
    let replica = witness_of(&primary, Program::Tessera);
    let mut client = primary.client();
    client.ok("GEOADD arctic 0.01 79.5 missed -0.02 79.5 near -0.02 79.5 twin -3 79.5 far");
    client.check("GEORADIUS arctic -0.01 79.5 1200 km STORE polar", "3");
    client.check("GEORADIUS arctic -0.01 79.5 1200 km COUNT 2 STOREDIST two", "2");
    replica.catch_up_with(&primary);
    assert_same(&replica, &primary);
    client.check("GEORADIUS arctic -0.01 79.5 1200 km COUNT 1 STORE tied", "1");
    wait_until("the link stops", || replica.link_info("master_link_error").contains("COUNT cuts"));
    replica.client().check("EXISTS tied", "0");
}
