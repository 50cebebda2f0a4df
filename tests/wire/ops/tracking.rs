//! Client-side caching.

use super::count;
use crate::support::{Client, Protocol, Server, cmd};

/// A server, a client that writes, and one that caches.
fn caching(options: &str) -> (Server, Client, Client) {
    let server = Server::start();
    let (writer, mut cache) = (server.client(), server.client_in(Protocol::Resp3));
    cache.ok(format!("CLIENT TRACKING on {options}"));
    (server, writer, cache)
}

/// The keys that the client has been told of since it last asked; `*` stands for all.
fn told(cache: &mut Client) -> String {
    let mut keys = Vec::new();
    // Broadcasts go out at the end of a turn, which the first PING may share with the write.
    for _ in 0..2 {
        cache.send("PING");
        while let Some([kind, named]) = cache.read().as_items() {
            assert_eq!(kind.text(), "invalidate");
            keys.extend(if named.is_nil() { vec!["*".into()] } else { named.texts() });
        }
    }
    keys.sort();
    keys.join(" ")
}

#[test]
fn a_reader_is_told_once_of_each_change() {
    let (_server, mut writer, mut cache) = caching("");
    for (read, write, expected) in [
        ("GET a", "SET a 1", "a"),
        ("PING", "SET a 2", ""),
        ("MGET a b c", "MSET a 1 b 2 d 3", "a b"),
        ("GET a", "SETNX a 2", ""),
        ("PING", "EXPIRE a 100", "a"),
        ("GET b", "RENAME b c", "b c"),
        ("GETBIT bits 7", "SETBIT bits 7 1", "bits"),
        ("HGET h f", "HSET h f v", "h"),
        ("EVAL 'return redis.call(\"GET\", \"s\")' 1 unread", "MSET s 1 unread 1", "s"),
        ("GET s", "EVAL 'redis.call(\"DEL\", \"s\")' 0", "s"),
        ("INCR own", "INCR own", ""),
        ("GET a", "FLUSHALL", "*"),
        ("GET a", "FLUSHDB", "*"),
        ("PING", "SET a 1", ""),
        ("GET a", "SWAPDB 0 1", "*"),
    ] {
        cache.ok(read);
        writer.ok(write);
        assert_eq!(told(&mut cache), expected, "{read}, then {write}");
    }
}

#[test]
fn a_full_sync_invalidates_what_an_empty_replica_lacked() {
    let (primary, (replica, _, mut cache)) = (Server::start(), caching(""));
    primary.client().ok("SET k v");
    assert!(cache.ok("GET k").is_nil());
    replica.follow(primary.port());
    replica.catch_up_with(&primary);
    assert_eq!(told(&mut cache), "*");
}

#[test]
fn expiry_and_eviction_invalidate() {
    for options in ["NOLOOP", "BCAST NOLOOP"] {
        let (_server, mut admin, mut cache) = caching(options);
        cache.pipeline(["SET brief v EX 100", "SET other v", "HSETEX h EX 300 FIELDS 1 f v"]);
        cache.pipeline(["MGET brief other", "HGET h f"]);
        for key in ["brief", "h"] {
            admin.advance_clock(200_000);
            assert_eq!(cache.read().to_string(), format!(">['invalidate', ['{key}']]"));
        }
        admin.ok("CONFIG SET maxmemory-policy allkeys-lru maxmemory 1");
        assert_eq!(told(&mut cache), "other");
    }
}

#[test]
fn an_eviction_is_told_before_the_reply_that_it_made_room_for() {
    let (_server, _, mut cache) = caching("");
    cache.pipeline(["SET k v", "GET k"]);
    let replies =
        cache.pipeline(["CONFIG SET maxmemory-policy allkeys-lru maxmemory 1", "EXISTS k"]);
    assert_eq!(replies[1].to_string(), ">['invalidate', ['k']]");
    assert_eq!(cache.read().int(), 0);
}

#[test]
fn its_own_write_is_told_after_the_reply_unless_it_says_noloop() {
    let (_server, _, mut cache) = caching("");
    assert_eq!(cache.pipeline(["MULTI", "GET k", "SET k v", "GET x", "EXEC"])[4].items().len(), 3);
    assert_eq!(told(&mut cache), "k");
    cache.pipeline(["CLIENT TRACKING on NOLOOP", "GET k", "SET k w"]);
    assert_eq!(told(&mut cache), "");
}

#[test]
fn caching_makes_an_exception_of_the_next_command_or_transaction() {
    for (mode, answer, expected) in [("OPTIN", "yes", "b d e"), ("OPTOUT", "no", "a c f")] {
        let (_server, mut writer, mut cache) = caching(mode);
        let exception = &format!("CLIENT CACHING {answer}")[..];
        cache.pipeline(["GET a", exception, "GET b", "GET c"]);
        cache.pipeline([exception, "MULTI", "GET d", "GET e", "EXEC", "GET f"]);
        writer.ok("MSET a 1 b 1 c 1 d 1 e 1 f 1");
        assert_eq!(told(&mut cache), expected);
    }
}

#[test]
fn a_broadcast_covers_every_key_under_its_prefixes() {
    let (_server, mut writer, mut cache) = caching("BCAST PREFIX user: PREFIX u2");
    writer.ok("MSET user:1 a user:2 b u2 c user d u3 e");
    assert_eq!(told(&mut cache), "u2 user:1 user:2");
    assert_eq!(count(&mut writer, "tracking_total_prefixes"), 2);
    cache.ok("CLIENT TRACKING off");
    writer.ok("SET user:1 b");
    assert_eq!(told(&mut cache), "");
    assert_eq!(count(&mut writer, "tracking_total_prefixes"), 0);
}

#[test]
fn messages_can_go_to_a_resp2_subscriber() {
    let (server, mut writer, mut cache) = caching("");
    let mut listener = server.client();
    let number = listener.run("CLIENT ID").int();
    listener.ok("SUBSCRIBE __redis__:invalidate");
    cache.ok(cmd!["CLIENT", "TRACKING", "on", "REDIRECT", number]);
    cache.ok("MGET a b");
    writer.ok("SET a 1");
    assert_eq!(listener.read().to_string(), "['message', '__redis__:invalidate', ['a']]");
    writer.pipeline([cmd!["CLIENT", "KILL", "ID", number], cmd!["SET", "b", 1]]);
    assert_eq!(cache.read().to_string(), format!(">['tracking-redir-broken', {number}]"));
}

#[test]
fn keys_past_the_limit_are_invalidated_and_forgotten() {
    let (_server, mut admin, mut cache) = caching("");
    admin.ok("CONFIG SET tracking-table-max-keys 100");
    cache.ok((0..300).fold(cmd!["MGET"], |command, key| command.arg(key)));
    assert_eq!(told(&mut cache).split(' ').count(), 200);
    assert_eq!(count(&mut admin, "tracking_total_keys"), 100);
    admin.ok("CONFIG SET tracking-table-max-keys 10");
    assert_eq!(told(&mut cache).split(' ').count(), 90);
    cache.ok("RESET");
    assert_eq!(count(&mut admin, "tracking_total_items"), 0);
}
