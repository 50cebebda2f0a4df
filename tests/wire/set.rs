//! Sets, as a client sees them.

use std::collections::BTreeSet;

use crate::support::{Client, Command, Server, cmd};

/// Fills `key` with `len` members and returns them.
fn fill(c: &mut Client, key: &str, prefix: &str, len: usize) -> BTreeSet<String> {
    let members: BTreeSet<_> = (0..len).map(|n| format!("{prefix}{n}")).collect();
    c.ok(cmd!["SADD", key, members.iter().cloned().collect::<Command>()]);
    members
}

#[test]
fn random_members_come_from_the_set_in_every_form() {
    let server = Server::start();
    let mut c = server.client();
    for (prefix, len, encoding) in
        [("", 100, "intset"), ("m", 100, "listpack"), ("m", 900, "hashtable")]
    {
        let mut members = fill(&mut c, "s", prefix, len);
        assert_eq!(c.ok("OBJECT ENCODING s").text(), encoding);
        for count in [1, 10, len - 1] {
            let sample = BTreeSet::from_iter(c.ok(cmd!["SRANDMEMBER", "s", count]).texts());
            assert!(sample.len() == count && sample.is_subset(&members), "{encoding}");
        }
        assert_eq!(BTreeSet::from_iter(c.ok("SRANDMEMBER s -30000").texts()), members);
        assert!(members.remove(&c.ok("SPOP s").text()));
        for count in [1, 70, len] {
            let popped = c.ok(cmd!["SPOP", "s", count]).texts();
            assert_eq!(popped.len(), count.min(members.len()));
            assert!(popped.iter().all(|member| members.remove(member)), "{encoding}");
            assert_eq!(BTreeSet::from_iter(c.ok("SMEMBERS s").texts()), members);
        }
        c.check("EXISTS s", "0");
    }
}

#[test]
fn a_stored_union_shares_no_later_change_with_its_source() {
    let server = Server::start();
    let mut c = server.client();
    fill(&mut c, "large", "m", 2000);
    c.ok("SADD small m1 extra");
    c.check("SUNIONSTORE both small large", "2001");
    c.ok("SREM large m2");
    c.ok("SREM both m3");
    c.check("SMISMEMBER large m2 m3 extra", "[0, 1, 0]");
    c.check("SMISMEMBER both m2 m3 extra", "[1, 0, 1]");
}

#[test]
fn a_key_may_be_named_many_times() {
    let server = Server::start();
    let mut c = server.client();
    let members = fill(&mut c, "s", "m", 5000);
    let keys: Command = (0..20_000).map(|_| "s").collect();
    for command in ["SINTER", "SUNION"] {
        assert_eq!(BTreeSet::from_iter(c.ok(cmd![command, keys.clone()]).texts()), members);
    }
    c.check(cmd!["SDIFF", keys], "[]");
}

#[test]
fn absurd_samples_are_refused() {
    let server = Server::start();
    let mut c = server.client();
    c.ok(cmd!["SADD", "s", vec![b'm'; 1 << 20]]);
    c.check("SRANDMEMBER s -9223372036854775807", "-ERR value is out of range");
    c.check("SRANDMEMBER s -3000", "-ERR reply would exceed 2 GB");
    c.check("SCARD s", "1");
}
