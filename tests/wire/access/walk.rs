//! No command gets past authentication or a rule: alone, in a transaction, or in a script. The
//! server lists the commands itself, so a new one is covered as soon as it has a row.

use crate::support::{Client, Command, Form, Server, Word, cmd};

/// They need no permission, as a client must be able to log in and to leave.
const OPEN: [&str; 4] = ["auth", "hello", "quit", "reset"];

/// They name channels, but neither send on them nor start to listen.
const HARMLESS: [&str; 4] = ["unsubscribe", "punsubscribe", "sunsubscribe", "pubsub|"];

const FREE: &str = "reset on nopass ~* &* +@all";

struct Walk {
    forms: Vec<Form>,
    admin: Client,
    user: Client,
    server: Server,
}

impl Walk {
    fn new() -> Walk {
        let server = Server::start();
        let (mut admin, mut user) = (server.client(), server.client());
        admin.ok(format!("ACL SETUSER u {FREE}"));
        user.ok("AUTH u any");
        let mut forms = Form::all(&server);
        forms.retain(|form| !OPEN.contains(&&form.name[..]));
        assert!(forms.len() > 500);
        Walk { forms, admin, user, server }
    }

    /// `rules` refuse each request, with an error that holds `reason`.
    fn check(&mut self, rules: &str, requests: &[Command], reason: &str) {
        let restrict = format!("ACL SETUSER u reset on nopass {rules}");
        for request in requests {
            let name = request.name();
            let is_refused = |text: String| text.contains(reason);
            self.admin.ok(&restrict);
            let reply = self.user.run(request);
            assert!(reply.is_error() && is_refused(reply.text()), "{request}: {reply}");

            let script = cmd!["EVAL", "return redis.pcall(unpack(ARGV))", 0, request];
            let reply = self.user.run(script).text();
            let is_barred = reply.contains("not allowed from script");
            assert!(is_barred || is_refused(reply.clone()), "{request} in a script: {reply}");

            self.user.ok("MULTI");
            let reply = self.user.run(request).text();
            assert!(is_refused(reply.clone()), "{request} in MULTI: {reply}");
            self.user.run("EXEC");
            self.reconnect();

            // The rules may also arrive between a command and its EXEC.
            self.admin.ok(format!("ACL SETUSER u {FREE}"));
            if !["MULTI", "EXEC", "DISCARD", "WATCH"].contains(&&name[..])
                && self.user.pipeline([cmd!["MULTI"], request.clone()])[1] == "+QUEUED"
            {
                self.admin.ok(format!("{restrict} +exec"));
                let reply = self.user.run("EXEC");
                assert!(reply[0].text().starts_with("NOPERM"), "{request} in EXEC: {reply}");
            }
            self.reconnect();
        }
        assert_eq!(self.admin.info("rdb_changes_since_last_save"), "0");
    }

    fn reconnect(&mut self) {
        self.user.pipeline(["RESET", "AUTH u any"]);
    }

    /// For each word of this kind in each form, a request in which that word alone is forbidden.
    fn with_one_forbidden(&self, kind: &Word) -> Vec<Command> {
        let mut requests = Vec::new();
        for form in
            self.forms.iter().filter(|f| !HARMLESS.iter().any(|name| f.name.starts_with(name)))
        {
            for forbidden in (0..form.words.len()).filter(|&at| form.words[at] == *kind) {
                requests.push(
                    form.request(|at| if at == forbidden { "private" } else { "own" }.into()),
                );
            }
        }
        requests.retain(|request| request.0.contains(&b"private".to_vec()));
        requests
    }
}

#[test]
fn no_command_runs_before_authentication() {
    let mut walk = Walk::new();
    walk.admin.ok("CONFIG SET requirepass secret");
    for form in &walk.forms {
        let (mut stranger, request) = (walk.server.client(), form.request(|_| "k".into()));
        let reply = stranger.run(&request).text();
        let expected = if request.0.len() > 10 { "unauthenticated multibulk" } else { "NOAUTH" };
        assert!(reply.contains(expected), "{request}: {reply}");
    }
}

#[test]
fn no_command_runs_without_its_permission() {
    let mut walk = Walk::new();
    let mut forms = std::mem::take(&mut walk.forms);
    forms.dedup_by(|one, other| one.name == other.name);
    for form in forms {
        // The walk itself needs these three, so they are tried afterwards.
        if !["multi", "eval", "exec"].contains(&&form.name[..]) {
            let request = form.request(|_| "k".into());
            walk.check("~* &* +multi +eval", &[request], "has no permissions to run");
        }
    }
    walk.admin.ok("ACL SETUSER u -@all");
    for request in ["MULTI", "EXEC", "EVAL return 0"] {
        assert!(walk.user.run(request).text().contains("has no permissions to run"));
    }
}

#[test]
fn no_command_reaches_a_forbidden_key() {
    let mut walk = Walk::new();
    let requests = walk.with_one_forbidden(&Word::Key);
    assert!(requests.len() > 500);
    walk.check("~own &* +@all", &requests, "No permissions to access a key");
}

#[test]
fn a_count_of_keys_that_runs_past_the_end_reaches_none() {
    let mut walk = Walk::new();
    walk.admin.ok("ACL SETUSER u resetkeys ~own");
    for form in walk.forms.iter_mut().filter(|form| form.words.contains(&Word::KeyCount)) {
        let count = form.words.iter().position(|word| *word == Word::KeyCount).unwrap();
        form.words[count] = Word::Value((form.words.len() - count).to_string());
        let request = form.request(|at| if at < count { "own" } else { "private" }.into());
        assert!(walk.user.run(&request).is_error(), "{request}");
    }
}

#[test]
fn no_command_reaches_a_forbidden_channel() {
    let mut walk = Walk::new();
    let requests = walk.with_one_forbidden(&Word::Channel);
    assert!(requests.len() >= 11);
    walk.check("~* &own +@all", &requests, "No permissions to access a channel");
}
