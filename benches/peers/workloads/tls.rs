//! The cost of encryption and of access rules.

use fastrand::Rng;

use super::{MILLION, any, name, text};
use crate::load::Load;
use crate::support::{Command, cmd};
use crate::workload::{Dataset, Row};

#[rustfmt::skip]
pub fn datasets() -> Vec<Dataset> {
    vec![
        Dataset::new(fill, [
            Row::rate("tls/get", "GET over TLS", get).tls(),
            Row::rate("tls/get-unpipelined", "GET over TLS, no pipeline", get).tls().clients(50, 1),
            Row::rate("acl/get", "GET by a user with command and key rules", get).opening("AUTH app secret"),
        ]),
    ]
}

fn fill(load: &mut Load) {
    load.run("ACL SETUSER app on >secret ~session:* %R~key:* +@read +@write -@dangerous");
    load.each(MILLION, |r, i| cmd!["SET", name("key:", i), text(r, 24)]);
}

fn get(r: &mut Rng) -> Command {
    cmd!["GET", any(r, "key:", MILLION)]
}
