//! Holds the command table to Redis's, as far as access rules depend on it.

use std::collections::BTreeSet;

use crate::random::{Gen, REDIS_FAMILIES};
use crate::support::{Client, Form, Launcher, Program, Reply, Server, cmd};

fn start() -> ([Server; 2], [Client; 2]) {
    let servers = [Program::Tessera, Program::Redis].map(|program| Launcher::new(program).start());
    let clients = servers.each_ref().map(Server::client);
    (servers, clients)
}

fn names(client: &mut Client) -> BTreeSet<String> {
    client.ok("COMMAND LIST").texts().into_iter().collect()
}

fn assert_none(differences: &BTreeSet<String>) {
    assert!(differences.is_empty(), "{differences:#?}");
}

#[test]
#[ignore = "needs Redis"]
fn rows_have_the_categories_and_key_ranges_of_redis() {
    let (_servers, mut clients) = start();
    let [ours, theirs] = clients.each_mut().map(names);
    let mut differences = BTreeSet::new();
    for name in ours.intersection(&theirs) {
        let [ours, theirs] = clients.each_mut().map(|client| {
            let info = &client.ok(cmd!["COMMAND", "INFO", name])[0];
            let is_relevant = |flag: &String| {
                ["write", "readonly", "admin", "noscript", "no_auth", "movablekeys"]
                    .contains(&&flag[..])
            };
            let flags: BTreeSet<_> = info[2].texts().into_iter().filter(is_relevant).collect();
            format!("{} {flags:?} {:?} {}", info[1], &info.items()[3..6], info[6]).replace('"', "")
        });
        if ours != theirs {
            differences.insert(format!("{name}: {ours}, but in Redis {theirs}"));
        }
    }
    assert_none(&differences);
}

#[test]
#[ignore = "needs Redis"]
fn requests_have_the_keys_and_uses_that_redis_finds() {
    let (servers, mut clients) = start();
    let theirs = names(&mut clients[1]);
    let forms = Form::all(&servers[0]).into_iter().filter(|form| theirs.contains(&form.name));
    let samples = forms.map(|form| (form.request(|at| format!("k{at}")), true));
    let random = Gen::new(1, REDIS_FAMILIES).steps(5000).into_iter().map(|s| (s.command, false));
    let mut differences = BTreeSet::new();
    for (request, is_valid) in samples.chain(random) {
        let [ours, theirs] = clients.each_mut().map(|client| {
            let reply = client.run(cmd!["COMMAND", "GETKEYSANDFLAGS", &request]);
            let describe = |pair: &Reply| {
                let mut uses = pair[1].texts();
                uses.retain(|usage| usage != "variable_flags" && usage != "incomplete");
                format!("{} {}", pair[0], uses.join(" "))
            };
            reply.as_items().map(|keys| keys.iter().map(describe).collect::<Vec<_>>())
        });
        // Redis finds no keys in a malformed request, where Tessera checks those it can find.
        if ours != theirs && (is_valid || theirs.is_some()) {
            differences.insert(format!("{request}: {ours:?}, but in Redis {theirs:?}"));
        }
    }
    assert_none(&differences);
}

#[test]
#[ignore = "needs Redis"]
fn a_rule_may_name_any_command_or_category_of_redis() {
    let (_servers, [mut ours, mut theirs]) = start();
    let categories = theirs.ok("ACL CAT").texts().into_iter().map(|name| format!("@{name}"));
    let mut refused: BTreeSet<_> = categories.chain(names(&mut theirs)).collect();
    refused.retain(|name| ours.run(format!("ACL SETUSER u +{name} -{name}")).is_error());
    assert_none(&refused);
}
